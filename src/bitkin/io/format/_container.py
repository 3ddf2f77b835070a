"""Named arrays and a description, in the safetensors layout with checksums.

docs/file-format.md is the specification.
"""

import io
import json
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..._util.memory import aligned, allocate
from ..._util.threads import chunks
from ..files import FileFormatError, PathLike, check_regular

FORMAT_VERSION = 3
MAX_HEADER_BYTES = 100_000_000  # the limit of the safetensors reader


@dataclass(frozen=True)
class Streamed:
    """An array to save that is made a piece at a time, and so need not fit in memory."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    pieces: Callable[[], Iterable[NDArray[Any]]]  # along the first axis; it may be called again

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    def whole(self) -> NDArray[Any]:
        array, first = allocate(self.shape, self.dtype), 0
        for piece in self.pieces():
            array[first : first + len(piece)] = piece
            first += len(piece)
        return array


Arrays = dict[str, Any]  # NumPy's, or streamed ones

DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_PIECE_BYTES = 2**24
_MODES = {"read": {*"r+"}, "write": {*"wax+"}}  # the letters, of which any allows it


def write_container(file: BinaryIO, description: dict[str, str], arrays: Arrays) -> str:
    """Returns the header's checksum, which covers those of the arrays."""
    # safetensors allows no gaps. Arrays of whole cache lines come first, and then those of the
    # widest items, which keeps each aligned.
    arrays = dict(
        sorted(arrays.items(), key=lambda item: (item[1].nbytes % 64 > 0, -item[1].itemsize))
    )
    for name, array in arrays.items():
        if not isinstance(array, Streamed):
            arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    metadata = {"format": "bitkin", "format_version": str(FORMAT_VERSION), **description}
    header: dict[str, Any] = {"__metadata__": metadata}
    offset = 0
    for name, array in arrays.items():
        kind, place = _DTYPE_NAMES[array.dtype], [offset, offset + array.nbytes]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": place}
        metadata[f"crc32:{name}"] = _crc(array)
        offset += array.nbytes
    metadata["header_crc32"] = _header_crc(header)
    text = canonical(header)
    text += b" " * (-(8 + len(text)) % 64)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"Cannot save it: its header would be over {MAX_HEADER_BYTES:,} bytes.")
    start = np.frombuffer(len(text).to_bytes(8, "little") + text, np.uint8)
    for array in start, *arrays.values():
        for piece in _pieces(array):
            while len(piece):  # an unbuffered file may take only a part
                piece = piece[file.write(piece.data) or len(piece) :]
    return metadata["header_crc32"]


def read_container(
    path: PathLike | BinaryIO, *, mmap: bool, verify: bool
) -> tuple[dict[str, str], Arrays]:
    """The metadata and the arrays. The header is always verified."""
    if not isinstance(path, (str, os.PathLike)):
        return _read(shown(path), as_binary(path, "read"), mmap, verify)
    # One open file serves throughout, so a concurrent save cannot mix two versions.
    check_regular(path)
    with Path(path).open("rb") as file:
        contents = _read(path, file, mmap, verify)
        if n_more := _bytes_left(file):
            raise damaged(path, f"{n_more:,} bytes follow its last array")
        return contents


def read_metadata(path: PathLike) -> dict[str, str]:
    """From the header alone. It is empty for any file that is not one of ours."""
    with Path(path).open("rb") as file, suppress(FileFormatError):
        return _read_header(path, file)["__metadata__"]
    return {}


def shown(path: Any) -> str:
    if isinstance(path, str | os.PathLike):
        return str(path)
    return name if isinstance(name := getattr(path, "name", None), str) else "The file object"


def as_binary(path: Any, method: str) -> Any:
    """The file object, if it can do this in binary."""
    # The wrappers of `tempfile` and `codecs` are no TextIOBase.
    if isinstance(path, io.TextIOBase) or getattr(path, "encoding", None):
        raise TypeError(f"A .bitkin file is binary. Open it with mode '{method[0]}b'.")
    if isinstance(path, bytes | bytearray | memoryview) or not hasattr(path, method):
        raise TypeError("path must be a str, a Path or a file object. Wrap bytes in io.BytesIO.")
    if isinstance(mode := getattr(path, "mode", None), str) and not {*mode} & _MODES[method]:
        raise ValueError(f"Cannot {method} {shown(path)}. Open it with mode '{method[0]}b'.")
    return path


def _bytes_left(file: Any) -> int | None:
    """Only a plain file can tell. Another object's descriptor may be that of a compressed file."""
    if isinstance(getattr(file, "raw", file), io.FileIO) and file.seekable():
        return os.fstat(file.fileno()).st_size - file.tell()
    return None


def _filled(path: PathLike, file: Any, array: NDArray[Any], where: str) -> NDArray[Any]:
    if not _fill(file, array):
        raise damaged(path, f"it is cut short, inside {where}")
    return array


def _read_header(path: PathLike, file: Any) -> dict[str, Any]:
    if not _fill(file, start := np.empty(9, np.uint8)) or start[8] != ord("{"):
        raise FileFormatError(f"{path} is not a .bitkin file, or its start is damaged.")
    length, n_left = int.from_bytes(start[:8].tobytes(), "little"), _bytes_left(file)
    if not 0 < length <= min(MAX_HEADER_BYTES, math.inf if n_left is None else n_left + 1):
        raise damaged(path, f"it claims a header of {length:,} bytes")
    text = _filled(path, file, np.empty(length - 1, np.uint8), "its header").tobytes()
    return _parse_header(path, b"{" + text)


def _read(path: PathLike, file: Any, mmap: bool, verify: bool) -> tuple[dict[str, str], Arrays]:
    header = _read_header(path, file)
    metadata, n_left = header.pop("__metadata__"), _bytes_left(file)
    try:
        layout = _layout(header, math.inf if n_left is None else n_left)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, str(error)) from error
    if mmap:
        if n_left is None or (first := file.tell()) % 8:
            raise ValueError("mmap=True needs a path, or a plain file at a multiple of 8 bytes.")
        data = np.asarray(np.memmap(file, np.uint8, "r"))[first:]
        file.seek(first + max((place.stop for *_, place in layout.values()), default=0))
    arrays = {}
    for name, (dtype, shape, place) in layout.items():
        if mmap:
            arrays[name] = data[place].view(dtype).reshape(shape)
        else:
            arrays[name] = _filled(path, file, aligned(shape, dtype, f"{name} in {path}"), name)
        if verify and _crc(arrays[name]) != metadata.get(f"crc32:{name}"):
            raise damaged(path, f"the checksum of {name} is wrong")
    return metadata, arrays


def _fill(file: Any, array: NDArray[Any]) -> bool:
    """A pipe or a socket may give less than it is asked for. Returns whether there was enough."""
    for piece in _pieces(array):
        while len(piece):
            if hasattr(file, "readinto"):
                n_read = file.readinto(piece.data)
            else:
                n_read = len(chunk := file.read(len(piece)))
                piece[:n_read] = np.frombuffer(chunk, np.uint8)
            if not n_read:
                return False
            piece = piece[n_read:]
    return True


def damaged(path: PathLike, cause: str) -> FileFormatError:
    return FileFormatError(f"{path} is damaged: {cause}. Restore it from a copy, or save it again.")


def check_version(path: PathLike, version: object) -> None:
    if str(version).isdecimal() and float(str(version)) > FORMAT_VERSION:
        raise FileFormatError(
            f"{path} has format version {version}, which is newer than this bitkin reads "
            f"({FORMAT_VERSION}). Upgrade bitkin."
        )


def _parse_header(path: PathLike, text: bytes) -> dict[str, Any]:
    try:
        header = json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        raise damaged(path, "its header is not valid JSON") from error
    metadata = header.get("__metadata__")
    if not isinstance(metadata, dict) or metadata.get("format") != "bitkin":
        raise FileFormatError(f"{path} was not saved by bitkin, or its header is damaged.")
    check_version(path, metadata.get("format_version"))
    claimed = metadata.pop("header_crc32", None)
    if claimed != _header_crc(header):
        raise damaged(path, "the checksum of its header is wrong")
    metadata["header_crc32"] = claimed
    return header


def _layout(entries: dict[str, Any], n_bytes: float) -> dict[str, tuple[Any, Any, slice]]:
    """Each array's type, shape and bytes. They must follow each other with no gap."""
    layout, offset = {}, 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = DTYPES[entry["dtype"]], entry["shape"]
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has the shape {shape}")
        end = offset + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [offset, end]:
            raise ValueError(f"the offsets of {name} do not fit its shape")
        if end > n_bytes:
            raise ValueError(f"it is cut short, inside {name}")
        np.broadcast_to(False, shape)  # NumPy has limits of its own, even with no element
        layout[name], offset = (dtype, tuple(shape), slice(offset, end)), end
    return layout


def _pieces(array: NDArray[Any] | Streamed) -> Iterator[NDArray[np.uint8]]:
    """The bytes of a contiguous array, in pieces between which Ctrl-C is answered."""
    if isinstance(array, Streamed):
        return (piece for part in array.pieces() for piece in _pieces(part))
    raw = array.reshape(-1).view(np.uint8)
    return (raw[piece] for piece in chunks(len(raw), _PIECE_BYTES))


def _crc(array: NDArray[Any] | Streamed) -> str:
    value = 0
    for piece in _pieces(array):
        value = zlib.crc32(piece.data, value)
    return f"{value:08x}"


def canonical(header: dict[str, Any]) -> bytes:
    return json.dumps(header, sort_keys=True, separators=(",", ":")).encode()


def _header_crc(header: dict[str, Any]) -> str:
    return f"{zlib.crc32(canonical(header)):08x}"
