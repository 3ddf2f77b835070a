"""A column of groups and a column of numbers, from CSV, TSV or Parquet."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels.arrays import Doubles
from ..files import FileFormatError, PathLike
from ._arrays import is_parquet, open_parquet
from ._text import column_at, error_at, read_columns, read_lines, separator_of

_EMPTY = {"", "na", "n/a", "#n/a", "null"}
_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass(frozen=True)
class GroupedValues:
    groups: list[Any]  # a column for each name, with None for an empty cell
    values: list[Any]  # likewise, with NaN
    place: Callable[[int], str]  # names a row as the file has it


def read_grouped(
    path: PathLike, values: list[str], groups: list[str], decimal: str | None = None
) -> GroupedValues:
    """Groups in a text file stay as typed. `decimal` settles numbers like 1,234."""
    if is_parquet(path):
        return _from_parquet(path, values, groups)
    rows = list(read_columns(path, *((name,) for name in [*values, *groups])))
    lines = np.array([line for line, _ in rows], int)
    cells = (
        np.array([row for _, row in rows], object).reshape(len(rows), len(values) + len(groups)).T
    )
    numbers, names = np.full((len(values), len(rows)), np.nan), cells[len(values) :]
    for column, out in zip(cells, numbers, strict=False):
        filled = np.array([cell.casefold() not in _EMPTY for cell in column], bool)
        out[filled] = _numbers(path, lines[filled].tolist(), column[filled].tolist(), decimal)
    if (
        rows
        and (last := names[0, -1]).casefold().rstrip(":") in _TOTALS
        and last not in names[0, :-1]
    ):
        if not np.isclose(numbers[:, -1], np.nansum(numbers[:, :-1], axis=1), rtol=1e-3).any():
            cause = f"{last!r} looks like a total, but is not the sum. Remove or rename it."
            raise error_at(path, lines[-1], cause)
        warnings.warn(f"{path}, line {lines[-1]}: the total is left out.", stacklevel=2)
        names, numbers = names[:, :-1], numbers[:, :-1]
    names[names == ""] = None
    return GroupedValues([*names], [*numbers], lambda row: f"line {lines[row]}")


def _pattern(decimal: str) -> re.Pattern[str]:
    marks = "[" + ("," if decimal == "." else ".") + " '\u00a0\u202f]"
    whole, point = rf"(\d+|[1-9]\d{{0,2}}({marks}\d{{3}})+)", re.escape(decimal)
    return re.compile(rf"[-+\u2212]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?", re.ASCII)


def _numbers(path: PathLike, lines: list[int], cells: list[str], decimal: str | None) -> Doubles:
    """The whole column has one decimal mark: the one with which every cell is a number."""
    readings, failures = {}, []
    for mark in decimal or ".,":
        is_number = _pattern(mark).fullmatch
        bad = next((i for i, cell in enumerate(cells) if not is_number(cell)), None)
        if bad is not None:
            failures.append(bad)
            continue
        table = str.maketrans({**dict.fromkeys(",. '\u00a0\u202f"), mark: ".", "\u2212": "-"})
        readings[mark] = np.array([float(cell.translate(table)) for cell in cells])
    if not readings:
        bad = max(failures)
        raise error_at(
            path, lines[bad], f"{cells[bad]!r} is not a number, or not written like those above it."
        )
    if len(readings) == 2 and (differs := readings["."] != readings[","]).any():
        cell = cells[differs.argmax()]
        # Programs that write 1.234 for a thousand do not separate cells with commas or tabs.
        if "," in cell or separator_of(read_lines(path)) == ";":
            cause = f"{cell} has a decimal mark or a thousands mark. Say which, with --decimal."
            raise error_at(path, lines[differs.argmax()], cause)
    values = next(iter(readings.values()))
    if not (finite := np.isfinite(values)).all():
        raise error_at(path, lines[finite.argmin()], f"{cells[finite.argmin()]} is too large.")
    return values


def _from_parquet(path: PathLike, values: list[str], groups: list[str]) -> GroupedValues:
    with open_parquet(path) as file:
        header, names = file.schema_arrow.names, []
        for name in *values, *groups:
            if (place := column_at(path, 1, header, name)) is None:
                raise FileFormatError(
                    f"{path} has no column called {name!r}. It has {header[:20]}."
                )
            names.append(header[place])
        table = file.read(sorted(set(names)))
        numbers = [table[n].cast("float64", safe=False).to_numpy() for n in names[: len(values)]]
    return GroupedValues([table[n] for n in names[len(values) :]], numbers, "row {}".format)
