"""Binary files: NumPy's, SciPy's, and Parquet through pyarrow."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..._kernels.arrays import Array
from ..._util.memory import fits_easily, require_memory
from ..files import FileFormatError, PathLike, Source, atomic_write, open_unpacked, starts_with

NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"
_CURE = "Write it with numpy.save, or scipy.sparse.save_npz."


def is_array_file(path: PathLike) -> bool:
    return starts_with(path, NPY, _ZIP)


@contextmanager
def _as_format_error(path: PathLike) -> Iterator[None]:
    faults = ValueError, TypeError, EOFError, KeyError, SyntaxError, RuntimeError, OSError
    try:
        yield
    except (*faults, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).rstrip(".")[:200]
        raise FileFormatError(
            f"{path} is not one whole array of numbers or text: {cause}. {_CURE}"
        ) from error


def read_header(path: PathLike, file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """A `.npy` file's shape, whether it is in Fortran's order, and its type. The file must hold
    as much as they claim, and is left at the first value."""
    with _as_format_error(path):
        first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, fortran, dtype = read(file)
        if dtype.hasobject or not dtype.itemsize:
            raise ValueError(f"its type is {dtype}, and nothing is unpickled")
        left = os.fstat(file.fileno()).st_size - file.tell()
        if min(shape, default=0) < 0 or math.prod(max(n, 1) for n in shape) > 2**48:
            raise ValueError(f"its header claims the shape {shape}")
        if math.prod(shape) * dtype.itemsize != left:
            raise ValueError(f"its header claims {shape} of {dtype}, and {left:,} bytes follow")
    return shape, fortran, dtype


def read_array(path: PathLike) -> Any:
    """A `.npy` file, memory-mapped, or a sparse matrix from `scipy.sparse.save_npz`."""
    if not is_array_file(path):
        raise FileFormatError(f"{path} is not a .npy file. {_CURE}")
    plain = starts_with(path, NPY)
    with open_unpacked(path) as file:
        if plain:
            shape, fortran, dtype = read_header(path, file)
            if not math.prod(shape):
                return np.empty(shape, dtype)
            return in_file(path, file, dtype, shape, "F" if fortran else "C")
        import scipy.sparse

        with _as_format_error(path):
            sizes = (member.file_size for member in zipfile.ZipFile(file).infolist())
            require_memory(sum(sizes), str(path))
            file.seek(0)
            matrix = scipy.sparse.load_npz(file)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            require_memory(8 * matrix.shape[0], f"{path}, of shape {matrix.shape},")
            return matrix.tocsr()


def in_file(path: PathLike, file: Any, dtype: Any, shape: tuple[int, ...], order: Any = "C") -> Any:
    """The array that starts here. It is mapped, unless the source says not to and it is small."""
    count = math.prod(shape)
    if Source.of(path).mapped or not fits_easily(count * dtype.itemsize):
        return np.memmap(file, dtype, "r", file.tell(), shape, order)
    return np.fromfile(file, dtype, count).reshape(shape, order=order)


def write_blocks(path: PathLike, empty: Array, blocks: Iterable[Array]) -> None:
    """Write blocks of rows, which are like `empty`, as one `.npy` file."""
    header, n_rows = npy.header_data_from_array_1_0(empty), 0
    with atomic_write(path) as file:
        npy.write_array_header_1_0(file, header)  # NumPy pads it, so that the count can grow
        for block in blocks:
            file.write(block.tobytes())
            n_rows += len(block)
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (n_rows, *empty.shape[1:])})


def is_parquet(path: PathLike) -> bool:
    return starts_with(path, b"PAR1")


@contextmanager
def open_parquet(path: PathLike) -> Iterator[Any]:
    import pyarrow.parquet

    with open_unpacked(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise FileFormatError(f"{path} cannot be read as the table wanted: {error}") from error
