"""Arrays in NumPy's and SciPy's files."""

import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ._atomic import PathLike, atomic_write
from ._errors import FileFormatError

_NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"


def starts_with(path: PathLike, *marks: bytes) -> bool:
    if Path(path).exists() and not Path(path).is_file():
        raise FileFormatError(f"{path} is not a regular file.")
    with Path(path).open("rb") as file:
        return file.read(8).startswith(marks)


def is_array_file(path: PathLike) -> bool:
    return starts_with(path, _NPY, _ZIP)


def read_array(path: PathLike) -> Any:
    """A `.npy` file, memory-mapped, or a sparse matrix from `scipy.sparse.save_npz`."""
    if not is_array_file(path):
        raise FileFormatError(
            f"{path} is not a .npy file. Write it with numpy.save, or scipy.sparse.save_npz."
        )
    try:
        if starts_with(path, _NPY):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        import scipy.sparse

        with Path(path).open("rb") as file:
            matrix = scipy.sparse.load_npz(file)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except (
        ValueError,
        EOFError,
        KeyError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise FileFormatError(
            f"{path} is not one whole array of numbers or text: {error}. "
            "Write it with numpy.save, or scipy.sparse.save_npz."
        ) from error


def read_matrix(path: PathLike) -> Any:
    """An array with one item a row."""
    array = read_array(path)
    if array.ndim != 2:
        raise FileFormatError(f"{path} must hold a 2-D array, but has shape {array.shape}.")
    return array


def write_array(path: PathLike, array: Any) -> None:
    with atomic_write(path) as file:
        np.save(file, array, allow_pickle=False)
