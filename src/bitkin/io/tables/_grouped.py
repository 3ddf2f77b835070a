"""A column of groups and a column of numbers, from CSV, TSV or Parquet."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from ..._kernels.arrays import Array, Doubles
from ..files import FileFormatError, PathLike
from ._arrays import is_parquet, open_parquet
from ._text import column_at, error_at, read_columns, read_lines, separator_of

_EMPTY = {"", "na", "n/a", "#n/a", "null"}
_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass(frozen=True)
class GroupedValues:
    groups: Array
    values: Doubles
    n_skipped: int  # rows with an empty cell in either column


def read_grouped(
    path: PathLike, value: str, group: str, decimal: str | None = None
) -> GroupedValues:
    """Groups in a text file stay as typed. `decimal` settles numbers like 1,234."""
    if is_parquet(path):
        return _from_parquet(path, value, group)
    lines, groups, cells, n_skipped = [], [], [], 0
    for line, (cell, name) in read_columns(path, (value,), (group,)):
        if not name or cell.casefold() in _EMPTY:
            n_skipped += 1
        else:
            lines.append(line)
            groups.append(name)
            cells.append(cell)
    values = _numbers(path, lines, cells, decimal)
    if groups and groups[-1].casefold().rstrip(":") in _TOTALS and groups.count(groups[-1]) == 1:
        if not np.isclose(values[-1], values[:-1].sum(), rtol=1e-3):
            cause = f"{groups[-1]!r} looks like a total, but is not the sum. Remove or rename it."
            raise error_at(path, lines[-1], cause)
        warnings.warn(f"{path}, line {lines[-1]}: the total is left out.", stacklevel=2)
        groups, values = groups[:-1], values[:-1]
    return GroupedValues(np.array(groups, object), values, n_skipped)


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


def _from_parquet(path: PathLike, value: str, group: str) -> GroupedValues:
    with open_parquet(path) as file:
        header = file.schema_arrow.names
        names = []
        for name in value, group:
            if (place := column_at(path, 1, header, name)) is None:
                raise FileFormatError(
                    f"{path} has no column called {name!r}. It has {header[:20]}."
                )
            names.append(header[place])
        whole = file.read(sorted(set(names)))
        table = whole.drop_null()
        values = table[names[0]].cast("float64", safe=False).to_numpy()
        groups = table[names[1]].combine_chunks().to_numpy(zero_copy_only=False)
    return GroupedValues(groups, values, len(whole) - len(table))
