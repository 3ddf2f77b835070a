"""Columns of groups, and columns of numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..files import PathLike
from ._cells import Numbers, as_cells, as_names
from ._table import Table


@dataclass(frozen=True)
class GroupedValues:
    groups: list[Any]  # a column for each name, with None for an empty cell
    values: list[Any]  # likewise, with NaN
    place: Callable[[int], str]  # names a row as the file has it


def read_grouped(path: PathLike, values: list[str], groups: list[str]) -> GroupedValues:
    """Groups in a text file stay as typed."""
    table, n = Table(path, *((name,) for name in [*values, *groups])), len(values)
    if not (blocks := list(table.blocks())):
        raise ValueError(f"No row of {path} has both a group and a value.")
    lines: Sequence[int] = range(table.n_rows)
    if not table.is_typed:
        lines = _joined([each for each, _ in blocks])
    columns = [_joined(parts) for parts in zip(*(each for _, each in blocks), strict=True)]
    numbers = Numbers(table, gaps=True)
    read = numbers(lines, columns[:n])
    if table.total:
        line, cells = table.total
        total = numbers([line], [[cells[place]] for place in table.places[:n]])
        if not np.isclose(total, [np.nansum(read, 0), np.nanmean(read, 0)], rtol=5e-3).any():
            raise table.error(
                line, "it looks like a total, but is not the sum. Remove or rename it."
            )
    names = [_groups(table, lines, column) for column in columns[n:]]
    table.tell(groups=table.places[n:], values=table.places[:n])
    return GroupedValues(names, [*read.T], lambda row: table.where(lines[row]))


def _joined(parts: Any) -> Any:
    if not hasattr(parts[0], "type"):
        return list(chain.from_iterable(parts))
    import pyarrow

    return pyarrow.chunked_array(parts)


def _groups(table: Table, lines: Sequence[int], column: Any) -> Any:
    if not hasattr(column, "type") or column.type.num_fields:  # a list is named as it prints
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in map(str, as_cells(column))])
        names = as_names(seen)
    elif "string" in str(column.type):
        coded = column.cast("large_string").combine_chunks().dictionary_encode("encode")
        codes, names = coded.indices.to_numpy(), as_names(coded.dictionary)
    else:
        return column
    known = {*names, None}
    for code, name in enumerate(names):
        subtotal = re.fullmatch(r"(?i)(.+) total|sub-?total:?", name)
        if subtotal and subtotal[1] in known:
            cause = f"{name!r} looks like a subtotal. Remove such rows."
            raise table.error(lines[int(np.argmax(codes == code))], cause)
    return np.array([name or None for name in names], object)[codes]
