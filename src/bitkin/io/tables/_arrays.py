"""Binary files of one array: NumPy's, SciPy's, and those of the benchmarks of vector search."""

import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..._kernels.arrays import Array
from ..._util.memory import fits_easily, require_memory
from ..files import (
    Access,
    FileFormatError,
    PathLike,
    Source,
    atomic_write,
    open_bytes,
    open_unpacked,
    starts_with,
    suffix_of,
)

NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"
MAX_DIMENSIONS = 2**24
# In the first kind, each row starts with its length. In the second, the file starts with its shape.
VECS = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}
BINS = {".fbin": "<f4", ".f16bin": "<f2", ".u8bin": "u1", ".i8bin": "i1", ".ibin": "<i4"}
_CURE = "Write it with numpy.save, or scipy.sparse.save_npz."


def is_array_file(path: PathLike) -> bool:
    """NumPy's or SciPy's. Any other zip archive is not."""
    if not starts_with(path, _ZIP):
        return starts_with(path, NPY)
    with open_bytes(path) as file:
        return b".npy" in file.read(300)


def holds_array(path: PathLike) -> bool:
    """Whether the file is one matrix, and no table."""
    return suffix_of(path) in VECS | BINS or is_array_file(path)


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
    """An array's shape, whether it is in Fortran's order, and its type. The file must hold as
    much as they claim, and is left at the first value."""
    with _as_format_error(path):
        if suffix_of(path) in BINS:
            shape, fortran = struct.unpack("<II", file.read(8).ljust(8, b"\1")), False
            dtype = np.dtype(BINS[suffix_of(path)])
        elif npy.read_magic(file) == (1, 0):
            shape, fortran, dtype = npy.read_array_header_1_0(file)
        else:
            shape, fortran, dtype = npy.read_array_header_2_0(file)
        if dtype.hasobject or not dtype.itemsize:
            raise ValueError(f"its type is {dtype}, and nothing is unpickled")
        left = os.fstat(file.fileno()).st_size - file.tell()
        if min(shape, default=0) < 0 or math.prod(max(n, 1) for n in shape) > 2**48:
            raise ValueError(f"its header claims the shape {shape}")
        if math.prod(shape) * dtype.itemsize != left:
            raise ValueError(f"its header claims {shape} of {dtype}, and {left:,} bytes follow")
    return shape, fortran, dtype


def read_array(path: PathLike, ndim: int | None = None, names: Sequence[str] = ()) -> Any:
    """A file's array or sparse matrix. Of several in a `.npz`, it is the one that has one of
    these names, or else so many axes."""
    with open_unpacked(path) as file:
        if not starts_with(path, _ZIP):
            shape, fortran, dtype = read_header(path, file)
            return in_file(path, file, dtype, shape, "F" if fortran else "C")
        with _as_format_error(path), zipfile.ZipFile(file) as archive:
            require_memory(sum(member.file_size for member in archive.infolist()), str(path))
            if "format.npy" in archive.namelist():
                return _sparse(path, file)
            shapes = {name[:-4]: _shape_in(archive, name) for name in archive.namelist()}
            chosen = [name for name in shapes if name.lower() in map(str.lower, names)]
            chosen = chosen or [name for name in shapes if ndim in (None, len(shapes[name]))]
            if len(chosen) == 1:
                return npy.read_array(archive.open(f"{chosen[0]}.npy"))
    flag = {1: "--id", 2: "--keep"}.get(ndim or 0, "--column")
    raise FileFormatError(f"{path} has the arrays {shapes}. Name the one to read, with {flag}.")


def _shape_in(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(name) as file:
        is_first = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)[0]


def _sparse(path: PathLike, file: Any) -> Any:
    import scipy.sparse

    file.seek(0)
    if hasattr(matrix := scipy.sparse.load_npz(file), "check_format"):
        matrix.check_format()
    require_memory(8 * matrix.shape[0], f"{path}, of shape {matrix.shape},")
    return matrix.tocsr()


def in_file(path: PathLike, file: Any, dtype: Any, shape: tuple[int, ...], order: Any = "C") -> Any:
    """The array that starts here, which is mapped only if the source says so."""
    count, mapped = math.prod(shape), Source.of(path).mapped
    if count and (mapped or (mapped is None and not fits_easily(count * dtype.itemsize))):
        return np.memmap(file, dtype, "r", file.tell(), shape, order)
    require_memory(count * dtype.itemsize, f"Without mmap=True, {path}")
    return np.fromfile(file, dtype, count).reshape(shape, order=order)


def write_blocks(
    path: PathLike, empty: Array, blocks: Iterable[Array], access: Access | None
) -> None:
    """Write blocks of rows, which are like `empty`, as one `.npy` file."""
    header, n_rows = npy.header_data_from_array_1_0(empty), 0
    with atomic_write(path, access) as file:
        npy.write_array_header_1_0(file, header)  # NumPy pads it, so that the count can grow
        for block in blocks:
            file.write(block.tobytes())
            n_rows += len(block)
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (n_rows, *empty.shape[1:])})
