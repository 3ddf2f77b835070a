"""Files that say which rows are alike: labels, and triplets."""

import re
import warnings
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike
from ._arrays import is_array_file, read_array
from ._text import Row, column_at, error_at, read_columns, read_rows

_MAX_HEADING_ROWS = 10
_TRIPLET_COLUMNS = (
    ("anchor", "query"),
    ("similar", "positive", "pos"),
    ("dissimilar", "negative", "neg"),
)


def read_labels(path: PathLike, n_rows: int, column: str | None = None) -> Any:
    """The class of each of `n_rows`: from an array, a file with one a line, or a table's column.

    An array file may also hold an indicator matrix. Text stays as typed, so 007 is not 7.
    """
    if is_array_file(path):
        labels = read_array(path)
        if labels.shape[:1] != (n_rows,):
            raise FileFormatError(f"{path} has shape {labels.shape}, for {n_rows:,} vectors.")
        return labels
    if column is not None:
        return np.array(_read_column(path, n_rows, column), object)
    rows = _one_a_row(path, list(read_rows(path)), n_rows)
    if all(len(cells) > 1 for _, cells in rows):
        raise error_at(path, rows[0][0], "it has several columns. Name one with --column.")
    return np.array([",".join(cells) for _, cells in rows], object)


def read_label_sets(path: PathLike, n_rows: int, column: str | None = None) -> list[list[str]]:
    """Several labels for each row: the cells of a line, or a cell split at , ; or |."""
    if column is not None:
        lines = [[cell] for cell in _read_column(path, n_rows, column, required=False)]
    else:
        rows = list(read_rows(path))
        # Here a blank line can be a row with no label.
        lines = [
            cells for _, cells in (rows if len(rows) == n_rows else _one_a_row(path, rows, n_rows))
        ]
    names = (
        (name.strip() for cell in cells for name in re.split("[,;|]", cell)) for cells in lines
    )
    return [[name for name in row if name] for row in names]


def _one_a_row(path: PathLike, rows: list[Row], n_rows: int) -> list[Row]:
    """Drop blank lines and a heading. Labels have no form of their own to tell a heading by, so
    it is the surplus lines at the top, provided that no other line repeats them."""
    filled = [row for row in rows if row[1]]
    n_surplus = len(filled) - n_rows
    counts = Counter(cell for _, cells in filled for cell in set(cells))
    unique = [all(counts[cell] == 1 for cell in cells) for _, cells in filled[:_MAX_HEADING_ROWS]]
    if not (n_rows and 0 <= n_surplus <= _MAX_HEADING_ROWS and all(unique[:n_surplus])):
        raise FileFormatError(
            f"{path} has {len(filled):,} lines that are not blank, for {n_rows:,} vectors. "
            "It needs one for each."
        )
    heading, labels = filled[:n_surplus], filled[n_surplus:]
    gaps = [line for line, cells in rows if not cells and line > labels[0][0]]
    if gaps and gaps[0] < labels[-1][0] and unique[n_surplus : n_surplus + 1] == [True]:
        raise error_at(
            path,
            gaps[0],
            f"it is blank, which could be a missing label if line {labels[0][0]} is a heading. "
            "Fill it in or remove it.",
        )
    if heading:
        text = " / ".join(",".join(cells) for _, cells in heading)
        warnings.warn(f"{path}: {text!r} is taken as a heading.", stacklevel=3)
    return labels


def _read_column(path: PathLike, n_rows: int, column: str, required: bool = True) -> list[str]:
    values = []
    for line, (cell,) in read_columns(path, (column,)):
        if required and not cell:
            raise error_at(path, line, f"the {column!r} cell is empty.")
        values.append(cell)
    if len(values) != n_rows:
        raise FileFormatError(f"{path} has {len(values):,} rows, for {n_rows:,} vectors.")
    return values


def read_triplets(path: PathLike, n_rows: int) -> Any:
    """Rows of (anchor, similar, dissimilar), counted from 0. A header may order the columns."""
    if is_array_file(path):
        return read_array(path)
    filled = ((line, cells) for line, cells in read_rows(path) if cells)
    rows = ((line, cells[0].split() if len(cells) == 1 else cells) for line, cells in filled)
    places: list[Any] = [0, 1, 2]
    width = 3
    for line, cells in rows:
        if re.match(r"[-+]?\d[\d.,eE+]*$", cells[0]) and len(cells) > 1:
            break
        named = [column_at(path, line, cells, *names) for names in _TRIPLET_COLUMNS]
        if None not in named:
            places, width = named, len(cells)
        elif sum(cell.isdecimal() for cell in cells) == len(cells) - 1 == width - 1:
            break  # a triplet with a slip in it, not a title
    else:
        raise FileFormatError(f"{path} holds no triplet. Each line needs three row numbers.")
    triplets = []
    for number, values in chain([(line, cells)], rows):
        if not max(places) < len(values) <= width:
            raise error_at(path, number, f"it has {len(values)} cells, not {width}.")
        triplets.append([_row_number(path, number, values[place], n_rows) for place in places])
    return np.array(triplets)


def _row_number(path: PathLike, line: int, cell: str, n_rows: int) -> int:
    # 3, 3.0, 3,00 and numpy.savetxt's 3.0e+00 are whole. 3.000 could be three thousand.
    if not re.fullmatch(r"\+?\d+([.,]0{1,2}|(\.\d+)?[eE]\+?\d+)?", cell):
        raise error_at(path, line, f"{cell!r} is not a row number. Write plain digits.")
    value = float(cell.replace(",", "."))
    if not value.is_integer() or value >= n_rows:
        raise error_at(path, line, f"{cell} is not one of the rows, which are 0 to {n_rows - 1}.")
    return int(value)
