"""Files that say which rows are alike: labels, triplets, and the rows that queries should find."""

from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike, Source
from ._arrays import is_array_file, read_array
from ._cells import as_texts
from ._ids import read_ids
from ._labels import SEPARATORS, label_sets, warn_if_all_differ
from ._lists import read_list
from ._numbers import read_numbers
from ._records import record_form
from ._table import NoSuchColumn, Table
from ._text import cells_of, error_at, head_of, nfc, read_lines, separator_of

_LABEL_NAMES = "label", "labels", "class", "target", "category", "tags", "tag", "y"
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
        labels = read_array(path, None, [column] if column else _LABEL_NAMES)
        if labels.shape[:1] != (n_rows,):
            raise FileFormatError(f"{path} has shape {labels.shape}, for {n_rows:,} vectors.")
        return labels
    lines, cells, is_table = _cells(path, n_rows, column)
    if "" in (labels := [nfc(text.strip()) for text in as_texts(cells)]):
        raise error_at(path, lines[labels.index("")], "its label is empty.")
    if not is_table and labels and any(all(mark in x for x in labels) for mark in ",;\t"):
        raise error_at(path, lines[0], "it has several columns. Name one with --column.")
    warn_if_all_differ(path, [[label] for label in labels])
    return np.array(labels, object)


def read_label_sets(path: PathLike, n_rows: int, column: str | None = None) -> list[list[str]]:
    """Several labels for each row: a list, or labels that , ; or | part."""
    lines, cells, is_table = _cells(path := Source.of(path), n_rows, column, may_be_blank=True)
    if not is_table:
        separator = separator_of(head_of(path))
        cells = [",".join(cells_of(cell, separator, path.quotes)) for cell in cells]
    sets = label_sets(cells, None, lambda row, why: error_at(path, lines[row], why), SEPARATORS)[0]
    warn_if_all_differ(path, sets)
    return sets


def _cells(
    source: Source, n_rows: int, column: str | None, may_be_blank: bool = False
) -> tuple[list[int], list[Any], bool]:
    """The line and the cell for each row, and whether they are from a table with a header.

    A list has one only if its count of lines says so too.
    """
    if column or record_form(source):
        table: Table | None = Table(source, (column,) if column else _LABEL_NAMES[:2])
    else:
        lines, cells = read_list(source)
        if source.header:
            lines, cells = lines[1:], cells[1:]
        elif may_be_blank and len(whole := [*map(str.strip, read_lines(source))]) == n_rows:
            lines, cells = [*range(1, n_rows + 1)], whole
        table = None if source.header else Table.headed(source, _LABEL_NAMES)
        is_gap = bool(lines) and lines[-1] - lines[0] >= len(lines)
        if len(cells) == n_rows and not (table and is_gap):
            return lines, cells, False
    if table:
        lines, (cells,) = table.columns()
        if len(cells) < n_rows and len(table.names) == 1:  # a blank line is then an empty cell
            lines, (cells,) = table.columns(empty_rows=True)
        table.tell(labels=table.places)
    if len(cells) != n_rows:
        cure = "" if table else " For a heading, add --header or --column NAME."
        raise FileFormatError(f"{source} has {len(cells):,} labels, for {n_rows:,} vectors.{cure}")
    return lines, cells, True


def read_relevant(path: PathLike, n_queries: int, column: str | None = None) -> Any:
    """The row that each query should find."""
    source = Source.of(path).changed(id_column=column)
    return read_ids(source, int, n_queries, cure="Give each query's row, counted from 0.")


def read_triplets(path: PathLike, n_rows: int) -> Any:
    """Rows of (anchor, similar, dissimilar), counted from 0. A header may order the columns."""
    if is_array_file(path := Source.of(path)):
        return read_array(path, 2)
    try:
        table = Table(path, *_TRIPLET_COLUMNS, n_numeric=3)
    except NoSuchColumn:
        table = Table(path.changed(header=False))  # a row of 0, 1, 2 is a triplet
        if len(table.names) != 3:
            raise FileFormatError(
                f"{path} has {len(table.names)} columns, but a triplet has 3."
            ) from None
    blocks = []
    for lines, columns in table.blocks(places := table.places or [0, 1, 2]):
        values = read_numbers(table, lines, columns)
        if (wrong := ~((values >= 0) & (values < n_rows) & (values % 1 == 0))).any():
            cause = f"{values[wrong][0]:g} is not one of the rows, which are 0 to {n_rows - 1}."
            raise table.error(lines[wrong.any(axis=1).argmax()], cause)
        blocks.append(values.astype(np.int64))
    if not blocks:
        raise FileFormatError(f"{path} holds no triplet. Each line needs three row numbers.")
    table.tell(anchor=places[:1], similar=places[1:2], dissimilar=places[2:])
    return np.concatenate(blocks)
