"""Vectors, one a row, in any of the files in which people keep them."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._kernels.arrays import Array
from ..._util.memory import require_memory
from ..._util.threads import chunks
from ..files import FileFormatError, PathLike, Source, open_unpacked, starts_with, suffix_of
from ._arrays import BINS, MAX_DIMENSIONS, NPY, VECS, holds_array, in_file, read_array, read_header
from ._features import Features

BLOCK_VALUES = 2**20


def read_vectors(path: PathLike, *, columns: list[str] | None = None, mmap: bool = False) -> Any:
    """Read vectors from `.npy`, `.npz`, `.fvecs`, `.fbin` and their like, or from a table.

    A table is CSV or its like, word2vec's or GloVe's text, JSON Lines, Feather, or Parquet in a
    file or a folder of parts. It has a column for each feature, or one column of lists, bytes or
    base64. A column of ids or labels is left out, with a warning. A file is gzipped if its name
    ends in `.gz`.

    Parameters
    ----------
    path : str or Path
    columns : list of str, optional
        The features, in this order, of a table that names its columns; or the array of a `.npz`.
    mmap : bool
        Leave a plain array in its file, which must then not change while the result is in use.

    Returns
    -------
    vectors : array or CSR matrix of shape (n, n_features)

    Raises
    ------
    FileFormatError
        With the line or row, for a file that is malformed or ambiguous.
    """
    path = Source.of(path).changed(mapped=True) if mmap else Source.of(path)
    if suffix_of(path) in VECS:
        with open_unpacked(path) as file:
            record, n_rows = _vecs_layout(path, file)
            records = in_file(path, file, record, (n_rows,))
        for rows in chunks(n_rows, BLOCK_VALUES // record.itemsize):
            _vecs_values(path, records[rows], rows.start)
        return records["values"]
    if holds_array(path):
        array = read_array(path, 2, [*path.keep, *(columns or ())])
        _check_layout(path, array.shape, array.dtype)
        return array
    blocks, n_bytes = [], 0
    for block in vector_blocks(path, columns):
        blocks.append(block)
        require_memory(2 * (n_bytes := n_bytes + block.nbytes), f"Reading {path} whole")
    return np.concatenate(blocks)


def vector_blocks(path: PathLike, columns: list[str] | None = None) -> Iterator[Any]:
    """The same rows, a few megabytes at a time, in at least one block."""
    if suffix_of(path) in VECS:
        with open_unpacked(path) as file:
            record, n_rows = _vecs_layout(path, file)
            for rows in chunks(n_rows, 4 * BLOCK_VALUES // record.itemsize):
                yield _vecs_values(path, _next(file, record, rows.stop - rows.start), rows.start)
    elif starts_with(path, NPY) or suffix_of(path) in BINS:
        with open_unpacked(path) as file:
            yield from _npy_blocks(path, file)
    elif holds_array(path):
        yield read_vectors(path, columns=columns)
    elif suffix_of(path) in (".npy", ".npz"):
        raise FileFormatError(f"{path} is not a {suffix_of(path)} file, or its start is damaged.")
    else:
        yield from Features(path, columns).blocks()


def feature_names(path: PathLike) -> list[str]:
    """Those of a file that has been read, if it names them."""
    if holds_array(path):
        return []
    with warnings.catch_warnings(action="ignore"):  # they were given then
        return Features(path).names


def _next(file: Any, dtype: np.dtype[Any], count: int) -> Array:
    return np.frombuffer(file.read(count * dtype.itemsize), dtype, count)


def _check_layout(path: PathLike, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) != 2 or not shape[1]:
        raise FileFormatError(f"{path} must hold a 2-D array, but has shape {shape}.")
    if dtype.kind not in "biuf":
        raise FileFormatError(f"{path} must hold real numbers, but has dtype {dtype}.")


def _npy_blocks(path: PathLike, file: Any) -> Iterator[Array]:
    shape, fortran, dtype = read_header(path, file)
    _check_layout(path, shape, dtype)
    (n_rows, width), start = shape, file.tell()
    if not n_rows:
        yield np.empty(shape, dtype)
    for rows in chunks(n_rows, BLOCK_VALUES // width):
        count = rows.stop - rows.start
        if not fortran:
            yield _next(file, dtype, count * width).reshape(count, width)
            continue
        block = np.empty((width, count), dtype)
        for column in range(width):
            file.seek(start + (column * n_rows + rows.start) * dtype.itemsize)
            block[column] = _next(file, dtype, count)
        yield block.T


def _vecs_layout(path: PathLike, file: Any) -> tuple[np.dtype[Any], int]:
    """Each record is its number of values, as a little-endian int32, and then those values."""
    width, size = int.from_bytes(file.read(4), "little"), os.fstat(file.fileno()).st_size
    file.seek(0)
    if not 0 < width <= MAX_DIMENSIONS:
        raise FileFormatError(
            f"{path} claims {width:,} dimensions, and may have 1 to {MAX_DIMENSIONS:,}. "
            f"Is it a {suffix_of(path)} file?"
        )
    record = np.dtype([("width", "<i4"), ("values", VECS[suffix_of(path)], (width,))])
    if size % record.itemsize:
        raise FileFormatError(
            f"{path} ends inside row {size // record.itemsize}, if each has {width:,} dimensions."
        )
    return record, size // record.itemsize


def _vecs_values(path: PathLike, records: Array, first_row: int) -> Array:
    width = records["values"].shape[1]
    if (wrong := records["width"] != width).any():
        row = first_row + wrong.argmax()
        raise FileFormatError(f"{path}: row {row} does not have the first's {width:,} dimensions.")
    return records["values"]
