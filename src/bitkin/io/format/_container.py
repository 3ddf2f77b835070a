"""Named arrays and a description, in the safetensors layout with checksums.

docs/file-format.md is the specification.
"""

import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._util.memory import allocate
from ..._util.threads import chunks
from ..files import FileFormatError, PathLike, atomic_write, check_regular

FORMAT_VERSION = 3
MAX_HEADER_BYTES = 100_000_000  # the limit of the safetensors reader

Arrays = dict[str, NDArray[Any]]

DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_PIECE_BYTES = 2**24


def write_container(path: PathLike, description: dict[str, str], arrays: Arrays) -> None:
    # Widest items first: safetensors allows no gaps, and this keeps every array aligned.
    arrays = {
        name: np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    }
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
        raise ValueError(
            f"Cannot write {path}: its header would be over {MAX_HEADER_BYTES:,} bytes."
        )
    with atomic_write(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in arrays.values():
            for piece in _pieces(array):
                file.write(piece.data)


def read_container(path: PathLike, *, mmap: bool, verify: bool) -> tuple[dict[str, str], Arrays]:
    """The metadata and the arrays. The header is always verified."""
    # One open file serves throughout, so a concurrent save cannot mix two versions.
    check_regular(path)
    with Path(path).open("rb") as file:
        return _read(path, file, mmap, verify)


def _read(path: PathLike, file: Any, mmap: bool, verify: bool) -> tuple[dict[str, str], Arrays]:
    """Without `mmap`, the map only lays the arrays out, and no page of it is touched."""
    if (start := file.read(9))[8:] != b"{":
        raise FileFormatError(f"{path} is not a .bitkin file, or its start is damaged.")
    whole = np.asarray(np.memmap(file, np.uint8, "r"))
    length = int.from_bytes(start[:8], "little")
    if length > min(MAX_HEADER_BYTES, len(whole) - 8):
        raise damaged(path, f"it claims a header of {length:,} bytes, in {len(whole):,} in all")
    file.seek(8)
    header = _parse_header(path, file.read(length))
    metadata = header.pop("__metadata__")
    try:
        arrays = _views(header, whole[8 + length :])
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, str(error)) from error
    for name, array in arrays.items():
        if not mmap:
            arrays[name] = allocate(array.shape, array.dtype, f"{name} in {path}")
            if any(file.readinto(piece) < len(piece) for piece in _pieces(arrays[name])):
                raise damaged(path, f"it is cut short, inside {name}")
        if verify and _crc(arrays[name]) != metadata.get(f"crc32:{name}"):
            raise damaged(path, f"the checksum of {name} is wrong")
    return metadata, arrays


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
    return header


def _views(entries: dict[str, Any], data: NDArray[np.uint8]) -> Arrays:
    """Cut the data into arrays, which must cover it exactly."""
    arrays, offset = {}, 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = DTYPES[entry["dtype"]], entry["shape"]
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has the shape {shape}")
        end = offset + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [offset, end]:
            raise ValueError(f"the offsets of {name} do not fit its shape")
        if end > len(data):
            raise ValueError(f"it is cut short, inside {name}")
        arrays[name], offset = data[offset:end].view(dtype).reshape(shape), end
    if offset != len(data):
        raise ValueError(f"{len(data) - offset:,} bytes follow its last array")
    return arrays


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    """The bytes of a contiguous array, in pieces between which Ctrl-C is answered."""
    raw = array.reshape(-1).view(np.uint8)
    return (raw[piece] for piece in chunks(len(raw), _PIECE_BYTES))


def _crc(array: NDArray[Any]) -> str:
    value = 0
    for piece in _pieces(array):
        value = zlib.crc32(piece.data, value)
    return f"{value:08x}"


def canonical(header: dict[str, Any]) -> bytes:
    return json.dumps(header, sort_keys=True, separators=(",", ":")).encode()


def _header_crc(header: dict[str, Any]) -> str:
    return f"{zlib.crc32(canonical(header)):08x}"
