"""Columns of groups, and columns of numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Doubles
from ..files import PathLike
from ._cells import as_texts
from ._numbers import as_arrow, as_numpy, read_numbers
from ._table import Table
from ._text import nfc

_NUMERAL = re.compile(r"[-+−]?[\d.,][\d.,\s]*([eE][-+]?\d+)?%?")
_TOTAL = re.compile(r"(?i)(?:(.+) )??(?:grand |sub-?)?(?:totals?|sum):?")


@dataclass(frozen=True)
class GroupedValues:
    groups: list[tuple[Array, Array]]  # sorted texts, or None; and each row's place among them
    values: list[Doubles]  # with NaN for an empty cell
    place: Callable[[int], str]  # names a row as the file has it
    covariates: list[Doubles | tuple[Array, Array]]  # as values if they are numbers, or as groups


def read_grouped(
    path: PathLike, values: list[str], groups: list[str], covariates: Sequence[str] = ()
) -> GroupedValues:
    """Groups are texts, so that every kind of file gives the same ones."""
    n = len(values)
    table = Table(path, *((name,) for name in [*values, *groups, *covariates]), n_numeric=n)
    blocks = [
        (lines, read_numbers(table, lines, columns[:n], gaps=True), *map(as_arrow, columns[n:]))
        for lines, columns in table.blocks()
    ]
    if not blocks:
        raise ValueError(f"No row of {path} has both a group and a value.")
    places, parts, *columns = zip(*blocks, strict=True)
    lines, numbers = np.concatenate(places), np.concatenate(parts)
    coded = [*map(_coded, columns)]
    coded, others = coded[: len(groups)], coded[len(groups) :]
    rows = slice(-1 if _ends_in_total(table, lines, numbers, coded) else None)
    read = [
        _covariate(path, name, *pair, rows) for name, pair in zip(covariates, others, strict=True)
    ]
    roles = {"groups": table.places[n : n + len(groups)], "values": table.places[:n]}
    for place, column in zip(table.places[n + len(groups) :], read, strict=True):
        roles.setdefault("categories" if isinstance(column, tuple) else "covariates", []).append(
            place
        )
    table.tell(**roles)
    coded = [(names, codes[rows]) for names, codes in coded]
    return GroupedValues(coded, [*numbers[rows].T], lambda row: table.where(lines[row]), read)


def _covariate(path: PathLike, name: str, texts: Array, codes: Array, rows: slice) -> Any:
    """It is of numbers if most of its texts are, and any other cell is then an error."""
    are_numbers = [bool(_NUMERAL.fullmatch(text)) for text in texts if text]
    if 2 * sum(are_numbers) <= len(are_numbers):
        return texts, codes[rows]
    table = Table(path, (name,), n_numeric=1)
    parts = [read_numbers(table, *block, gaps=True) for block in table.blocks()]
    return np.concatenate(parts)[rows, 0]


def _coded(parts: Any) -> tuple[Array, Array]:
    import pyarrow as pa

    if (
        len({part.type for part in parts}) > 1
        or parts[0].type.num_fields
        or parts[0].type in (pa.null(), pa.float16())
    ):
        parts = [as_arrow(as_texts(part)) for part in parts]  # a list is named as it prints
    wide = [part.cast("large_string") if part.type == pa.string() else part for part in parts]
    coded = pa.concat_arrays(wide).dictionary_encode("encode")
    texts = [nfc(text.strip()) for text in as_texts(coded.dictionary)]
    names = sorted({*texts})
    if all(re.fullmatch(r"(-?\d+(\.\d+)?)?", name) for name in names):
        names.sort(key=lambda name: float(name or 0))
    places = dict(zip(names, range(len(names)), strict=True))
    codes = np.array([places[text] for text in texts]).take(as_numpy(coded.indices))
    return np.array([name or None for name in names], object), codes


def _ends_in_total(table: Table, lines: Array, numbers: Doubles, coded: list[Any]) -> bool:
    """Whether the last row is called a total, and is the sum. Any other row that may be a total
    or a subtotal is refused, but one that is only called so is a group like the rest."""
    is_sum = False
    for names, codes in coded:
        known = {*names, None}
        for code, match in (
            (c, _TOTAL.fullmatch(n)) for c, n in enumerate(names) if n and n[-1] in "lLsSmM:"
        ):
            if not match or match[1] not in known:
                continue
            rows = np.flatnonzero(codes == code)
            if match[1] or "sub" in match[0].lower():
                raise table.error(lines[rows[0]], f"{match[0]!r} looks like a subtotal. Remove it.")
            others = np.ma.masked_invalid(numbers[codes != code])
            if len(rows) > 1 or not len(others):
                continue
            sums, means = (
                np.isclose(numbers[rows[0]], x, 5e-3, 0) for x in (others.sum(0), others.mean(0))
            )
            if sums.all() and rows[0] == len(codes) - 1 and len(others) > 1:
                table.source.tell(
                    f"{table.source}, {table.where(lines[-1])}: the total is left out."
                )
                is_sum = True
            elif (sums | means).any():
                cause = f"{match[0]!r} looks like a total of the other rows. Remove or rename it."
                raise table.error(lines[rows[0]], cause)
    return is_sum
