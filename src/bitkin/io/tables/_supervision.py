"""Files that say which rows are alike: labels, and triplets."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike, Source
from ._arrays import is_array_file, is_parquet, read_array
from ._cells import Numbers, as_names
from ._labels import label_sets, warn_if_all_differ
from ._table import NoSuchColumn, Table, head_of, is_json
from ._text import Row, error_at, read_rows, separator_of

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
    if is_array_file(path := Source.of(path)):
        labels = read_array(path)
        if labels.shape[:1] != (n_rows,):
            raise FileFormatError(f"{path} has shape {labels.shape}, for {n_rows:,} vectors.")
        return labels
    if table := _table(path, column):
        lines, cells = _read_column(table, n_rows)
        if "" in cells:
            raise table.error(
                lines[cells.index("")], f"the {table.names[table.places[0]]!r} cell is empty."
            )
    else:
        rows = _one_a_row(path, list(read_rows(path, separator_of(head_of(path)))), n_rows)
        if all(len(cells) > 1 for _, cells in rows):
            raise error_at(path, rows[0][0], "it has several columns. Name one with --column.")
        cells = [",".join(cells) for _, cells in rows]
    warn_if_all_differ(path, [[name] for name in as_names(cells)])
    return np.array(as_names(cells), object)


def read_label_sets(path: PathLike, n_rows: int, column: str | None = None) -> list[list[str]]:
    """Several labels for each row: a list, or labels that , ; or | part."""
    if table := _table(path := Source.of(path), column):
        lines, cells = _read_column(table, n_rows)
    else:
        rows = list(read_rows(path, separator_of(head_of(path))))
        # Here a blank line can be a row with no label.
        rows = rows if len(rows) == n_rows else _one_a_row(path, rows, n_rows)
        lines, cells = [line for line, _ in rows], [",".join(cells) for _, cells in rows]
    sets = label_sets(
        cells, None, lambda row, cause: error_at(path, lines[row], cause), any_mark=True
    )
    warn_if_all_differ(path, sets)
    return sets


def _table(source: Source, column: str | None) -> Table | None:
    """None for a file with one row of labels a line."""
    if column is None and not is_parquet(source) and not is_json(source):
        return None
    return Table(source, (column,) if column else ("label", "labels"))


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


def _read_column(table: Table, n_rows: int) -> tuple[list[int], list[Any]]:
    lines, cells = table.column()
    if len(cells) != n_rows:
        raise FileFormatError(f"{table.source} has {len(cells):,} rows, for {n_rows:,} vectors.")
    table.tell(labels=table.places)
    return lines, cells


def read_triplets(path: PathLike, n_rows: int) -> Any:
    """Rows of (anchor, similar, dissimilar), counted from 0. A header may order the columns."""
    if is_array_file(path := Source.of(path)):
        return read_array(path)
    try:
        table = Table(path, *_TRIPLET_COLUMNS)
    except NoSuchColumn:
        table = Table(path.changed(header=False))  # a row of 0, 1, 2 is a triplet
        if len(table.names) != 3:
            raise FileFormatError(
                f"{path} has {len(table.names)} columns, but a triplet has 3."
            ) from None
    numbers, blocks = Numbers(table), []
    for lines, columns in table.blocks(places := table.places or [0, 1, 2]):
        values = numbers(lines, columns)
        if (wrong := ~((values >= 0) & (values < n_rows) & (values % 1 == 0))).any():
            cause = f"{values[wrong][0]:g} is not one of the rows, which are 0 to {n_rows - 1}."
            raise table.error(lines[wrong.any(axis=1).argmax()], cause)
        blocks.append(values.astype(np.int64))
    if not blocks:
        raise FileFormatError(f"{path} holds no triplet. Each line needs three row numbers.")
    table.tell(anchor=places[:1], similar=places[1:2], dissimilar=places[2:])
    return np.concatenate(blocks)
