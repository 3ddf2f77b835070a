"""Vectors in the rows of a text or Parquet table."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Doubles
from ..files import FileFormatError, PathLike
from ._text import Row, error_at, read_lines, read_rows, separator_of

BLOCK_VALUES = 2**20
_HEAD_ROWS = 50

_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.I)
_COMMENT = re.compile(r"#(\s|$)")  # unlike a spreadsheet's #DIV/0!
_THOUSANDS = re.compile(r"[-+]?([1-9]\d{0,2},\d{3}|\d+)")
_NOT_FEATURES = re.compile(r"|id|ids|idx|index|row|unnamed: 0|__index_level_\d+__|.*_id", re.I)
_LABELS = re.compile(r"labels?|class|target|category", re.I)


def is_feature(name: str) -> bool:
    return not (_NOT_FEATURES.fullmatch(name) or _LABELS.fullmatch(name))


def _features(path: PathLike, names: list[str], order: list[str] | None) -> list[int]:
    """The columns that are not ids or labels: in the given order, if they have just its names."""
    odd = [name for name in names if not is_feature(name)]
    if len(odd) == len(names):
        raise FileFormatError(f"{path} has no column of features. It has {names[:20]}.")
    if odd:
        warnings.warn(f"{path}: the columns {odd} are not taken as features.", stacklevel=2)
    places = [place for place, name in enumerate(names) if name not in odd]
    by_name = {names[place].casefold(): place for place in places}
    wanted = [name.casefold() for name in order or ()]
    return (
        [by_name[name] for name in wanted]
        if len(places) == len(by_name) and sorted(wanted) == sorted(by_name)
        else places
    )


def text_table(path: PathLike) -> tuple[list[str], int, Iterator[Row]]:
    """The columns' names, if they have any; how many they are; and the rows of numbers."""
    rows = _filled_rows(path)
    head = list(islice(rows, _HEAD_ROWS))
    n_heading = _count_heading(path, head)
    width = len(head[n_heading][1])
    header = head[n_heading - 1][1] if n_heading else []
    if len(header) == width - 1 > 1:  # R names no column for its row names
        header = ["", *header]
    return header if len(header) == width else [], width, chain(head[n_heading:], rows)


def text_blocks(path: PathLike, order: list[str] | None) -> Iterator[Doubles]:
    (header, width, rows), reader = text_table(path), _Numbers(path)
    kept = _features(path, header, order) if header else list(range(width))
    while batch := list(islice(rows, max(1, BLOCK_VALUES // 8 // width))):
        for line, cells in batch:
            if len(cells) != width:
                raise error_at(
                    path, line, f"it has {len(cells)} cells, but the first row has {width}."
                )
        yield np.array([reader.read(line, [cells[p] for p in kept]) for line, cells in batch])
    reader.finish()


def _filled_rows(path: PathLike) -> Iterator[Row]:
    """With no other separator, spaces part the cells, as in `numpy.savetxt`."""
    lines = (line for line in read_lines(path) if line.strip() and not _COMMENT.match(line))
    head = list(islice(lines, _HEAD_ROWS))
    spaced = bool(head) and bool(re.fullmatch(r"\s*[^\s,;|]+( +[^\s,;|]+)+\s*", head[-1]))
    for line, cells in read_rows(path, separator_of(head)):
        if cells and not _COMMENT.match(cells[0]):
            yield line, ",".join(cells).split() if spaced else cells


def _count_heading(path: PathLike, head: list[Row]) -> int:
    """The rows of title and header above the first vector."""
    shares = [np.mean([bool(_NUMBER.fullmatch(cell)) for cell in cells]) for _, cells in head]
    first = next((place for place, share in enumerate(shares) if share >= 0.5), None)
    if first is None:
        raise FileFormatError(f"{path} holds no row of numbers. Is it a table of vectors?")
    # pandas calls unnamed columns 0, 1, 2 and so on, perhaps beside an id.
    line, cells = head[first]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) < 2 or numbers != list(map(str, range(len(numbers)))) or not head[first + 1 :]:
        return first
    all_whole = all(cell.isdecimal() for _, row in head[first + 1 :] for cell in row)
    if all_whole and len(cells) == len(numbers) < 8:
        if first:
            return first
        raise error_at(path, line, "it could be a vector or a header. Put names above the columns.")
    return first + 1


class _Numbers:
    """Reads rows of cells. The whole file has one decimal mark."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._mark = path, ""
        self._doubt: tuple[int, str] | None = None
        self._certain = False

    def read(self, line: int, cells: list[str]) -> Doubles:
        text = "\0".join(cells).replace("\u2212", "-")
        for mark in ".,":
            if mark in text:
                if self._mark not in ("", mark):
                    raise error_at(self._path, line, "the file has both . and , in its numbers.")
                self._mark = mark
        if "," in text and not self._certain:
            self._certain = not all(map(_THOUSANDS.fullmatch, cells))
            self._doubt = self._doubt or (line, next(cell for cell in cells if "," in cell))
        try:
            values = np.array(text.replace(",", ".").split("\0"), np.float64)
            if np.isfinite(values).all() and "_" not in text:
                return values
        except ValueError:
            pass
        bad = next((c for c in cells if not _NUMBER.fullmatch(c) or c[-1].isalpha()), None)
        cause = "a number is too large." if bad is None else f"{bad[:40]!r} is not a finite number."
        raise error_at(self._path, line, cause)

    def finish(self) -> None:
        if self._doubt and not self._certain:
            cause = "has a decimal mark or a thousands mark. Write the numbers without commas."
            raise error_at(self._path, self._doubt[0], f"{self._doubt[1]} {cause}")


def parquet_blocks(path: PathLike, file: Any, order: list[str] | None) -> Iterator[Array]:
    """From the one column that holds lists, or else from a column for each feature."""
    schema = file.schema_arrow
    lists = [field.name for field in schema if hasattr(field.type, "value_field")]
    if len(lists) > 1:
        raise FileFormatError(f"{path} has several columns of lists, {lists[:20]}. Keep one.")
    names = lists or [schema.names[place] for place in _features(path, schema.names, order)]
    first_row, width = 0, None
    for batch in file.iter_batches(2048, columns=names):
        if lists:
            lengths = batch[0].value_lengths().fill_null(0).to_numpy()
            width = width or int(lengths[0])
            if (wrong := (lengths != width) | (lengths == 0)).any():
                row = first_row + wrong.argmax()
                raise FileFormatError(f"{path}: row {row} is empty, or unlike the first in length.")
        columns = [batch[0].flatten()] if lists else [batch[name] for name in names]
        arrays = [column.to_numpy(zero_copy_only=False) for column in columns]
        for name, array in zip(names, arrays, strict=True):
            if array.dtype.kind not in "biuf":
                raise FileFormatError(f"{path}: the column {name!r} does not hold only numbers.")
        yield np.column_stack(arrays).reshape(len(batch), -1)
        first_row += len(batch)
    if not first_row:
        raise FileFormatError(f"{path} holds no rows.")
