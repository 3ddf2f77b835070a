"""Cells as numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Doubles
from ._cells import MISSING, THOUSANDS, as_texts, number_pattern
from ._table import Table

Refuse = Callable[[Array, str], Exception]  # from a flag for each cell, and a cause


def as_arrow(column: Any) -> Any:
    import pyarrow as pa

    if not isinstance(column, list):
        return column
    with suppress(pa.ArrowTypeError, pa.ArrowInvalid, UnicodeError):
        return pa.array(column, pa.string())
    return pa.array([text.encode(errors="replace") for text in as_texts(column)], pa.string())


def as_numpy(values: Any) -> Array:
    """Of numbers with no null. Arrow's own `to_numpy` would import pandas, which is slow."""
    dtype = np.dtype(values.type.to_pandas_dtype())
    return np.frombuffer(
        values.buffers()[1] or b"", dtype, len(values), values.offset * dtype.itemsize
    )


def read_numbers(table: Table, lines: Any, columns: list[Any], gaps: bool = False) -> Array:
    """A row for each line. With `gaps`, what is missing is NaN."""
    import pyarrow as pa

    columns = [*map(as_arrow, columns)]
    if table.dialect.form in ("Parquet", "Feather"):
        return np.column_stack([numbers_in(table, lines, column, gaps) for column in columns])
    cells = pa.concat_arrays(columns)
    values = numbers_in(table, np.tile(lines, len(columns)), cells, gaps)
    return np.ascontiguousarray(values.reshape(len(columns), -1).T)


def numbers_in(table: Table, lines: Any, cells: Any, gaps: bool = False, mark: str = "") -> Array:
    """Of one Arrow array, with a line for each cell. `mark` is in place of the table's."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def refuse(is_wrong: Array, cause: str) -> Exception:
        place = min(np.flatnonzero(is_wrong), key=lambda place: lines[place])
        return table.error(lines[place], f"{as_texts(cells[place:][:1])[0][:40]!r} {cause}")

    if pa.types.is_string(kind := cells.type) or pa.types.is_large_string(kind):
        mark, is_european = mark or table.dialect.decimal, table.dialect.separator == ";"
        if (mark == "." or not (mark or is_european)) and not cells.null_count:
            with suppress(pa.ArrowException):  # plain numbers are by far the commonest
                if np.isfinite(values := as_numpy(cells.cast("f8"))).all():
                    return values
        return _of_texts(
            pc.utf8_trim_whitespace(cells.fill_null("")), mark, is_european, gaps, refuse
        )
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if not (is_plain or pa.types.is_decimal(kind) or kind in (pa.bool_(), pa.null())):
        raise refuse(np.ones(1), f"is a {kind}, and not a number. Convert that column.")
    if cells.null_count and not gaps:
        raise refuse(np.asarray(cells.is_null()), "is missing.")
    if is_plain and not gaps:
        return as_numpy(cells)
    return cells.cast("f8", safe=False).to_numpy(zero_copy_only=False)


def _of_texts(cells: Any, mark: str, is_european: bool, gaps: bool, refuse: Refuse) -> Doubles:
    """Where the decimal mark is not known, a cell must have only one reading."""
    import pyarrow.compute as pc

    def matches(pattern: str) -> Array:
        found = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)
        return as_numpy(found.cast("u1")).view(bool)

    def read(mark: str) -> Doubles:
        values = np.full(len(cells), np.nan)
        texts = cells.filter(fits := matches(number_pattern(mark)))
        for old, new in (
            *((each, "") for each in ",."[mark == ","] + THOUSANDS),
            (mark, "."),
            ("\u2212", "-"),
        ):
            texts = pc.replace_substring(texts, old, new)
        values[fits] = texts.cast("f8")
        return values

    values = read(mark or ".")
    if not mark:
        others = read(",")
        # Programs that write 1.234 for a thousand part their cells with semicolons.
        if (differ := (np.abs(values - others) > 0) & (is_european | matches(".*,.*"))).any():
            raise refuse(
                differ, "has a decimal mark or a thousands mark. Say which, with --decimal."
            )
        values = np.where(np.isnan(values), others, values)
    if not np.isfinite(values).all():
        values[matches("true")], values[matches("false")] = 1, 0
        is_gap = gaps & matches("|".join(map(re.escape, MISSING)))
        if (is_wrong := ~(np.isfinite(values) | is_gap)).any():
            raise refuse(is_wrong, "is not a finite number, or not written like those above it.")
    return values
