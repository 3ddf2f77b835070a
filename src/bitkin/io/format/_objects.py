"""Indexes and learners, to and from a JSON tree and named arrays. Nothing is unpickled."""

import json
import math
import os
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ... import __version__
from ..files import Access, FileFormatError, PathLike, atomic_write, origin_of
from ._container import (
    DTYPES,
    Arrays,
    Streamed,
    as_binary,
    damaged,
    read_container,
    read_metadata,
    shown,
    write_container,
)
from ._names import from_parts, parts_of
from ._state import Saved, blank, name_of, restore, state_of


def save(obj: object, path: PathLike | BinaryIO, *, force: bool = False) -> None:
    """Save an index or a fitted learner as a `.bitkin` file.

    A write to a path is atomic: after any failure, a file already at `path` is still whole.
    That file's mode and access list are kept. A new file is private if the object came from a
    private one.

    Parameters
    ----------
    obj : index or fitted learner
    path : str, Path or binary file object
        A file object is written from where it stands, and is left open. It need not seek.
    force : bool
        Replace the file even if that loses what someone else has saved.

    Raises
    ------
    FileExistsError
        If something else has been saved at `path` since this object was loaded or saved there.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from bitkin import FlatIndex
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(FlatIndex(64), pathlib.Path(folder, "index.bitkin"))
    ...     load(pathlib.Path(folder, "index.bitkin"))
    <FlatIndex of 0 codes of 64 bits>
    """
    if not isinstance(obj, Saved) or not (name := name_of(obj)):
        raise TypeError(
            f"save(obj, path) takes an index or a learner of bitkin's, not a {type(obj).__name__}."
        )
    if hasattr(obj, "get_params"):
        from sklearn.utils.validation import check_is_fitted  # loaded with the learner

        check_is_fitted(obj)
    arrays: Arrays = {}
    state = json.dumps(_encode(state_of(obj), "", arrays))
    description = {"class": name, "state": state, "written_by": f"bitkin {__version__}"}
    if not isinstance(path, (str, os.PathLike)):
        write_container(as_binary(path, "write"), description, arrays)
        return
    origin = origin_of(obj)
    with origin.guarding(path, _version_at, force):
        with atomic_write(path, origin.access) as file:
            version = write_container(file, description, arrays)
        origin.note(path, version)


def _version_at(path: PathLike) -> str | None:
    return read_metadata(path).get("header_crc32")


def load(path: PathLike | BinaryIO, *, mmap: bool = False, verify: bool = True) -> Any:
    """Load what `save` wrote.

    Parameters
    ----------
    path : str, Path or binary file object
        A file object is read from where it stands to the end of what was saved, and is left open.
    mmap : bool
        Use the arrays in place, read-only, instead of copying them into memory. A file object must
        then be a plain file from `open`.
    verify : bool
        Check each array's checksum, which reads the whole file. The header's is always checked.

    Returns
    -------
    index or learner

    Raises
    ------
    FileFormatError
        If the file is damaged, is not a `.bitkin` file, or needs a newer bitkin.
    """
    metadata, arrays = read_container(path, mmap=mmap, verify=verify)
    obj = _restored(shown(path), metadata, arrays)
    if isinstance(path, (str, os.PathLike)):
        origin_of(obj).note(path, metadata["header_crc32"])
        origin_of(obj).take_in(Access.of(path))
    return obj


def _restored(path: str, metadata: dict[str, str], arrays: Arrays) -> Any:
    try:
        tree = {"class": metadata["class"], "state": json.loads(metadata["state"])}
        return _decode(tree, arrays, int(metadata["format_version"]))
    except FileFormatError as error:
        raise FileFormatError(f"{path} {error}") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(path, f"its contents do not fit together ({error!r})") from error


def _encode(value: Any, name: str, arrays: Arrays) -> Any:
    """JSON for `value`, with its arrays moved into `arrays` under dotted names."""

    def child(item: Any, key: object) -> Any:
        return _encode(item, f"{name}.{key}" if name else str(key), arrays)

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no word for these
        return {"float": str(value)}
    if type(value).__name__ == "FrozenEstimator":
        return {"frozen": child(value.estimator, "frozen")}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list) and len(value) > 100 and all(type(item) is str for item in value):
        return {"list": _encode_array(np.array(value, object), name, arrays)}
    if isinstance(value, list):
        return [child(item, i) for i, item in enumerate(value)]
    if isinstance(value, tuple):
        return {"tuple": [child(item, i) for i, item in enumerate(value)]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: child(item, key) for key, item in value.items()}}
    if isinstance(value, np.ndarray | Streamed):
        return _encode_array(value, name, arrays)
    if isinstance(value, np.random.RandomState) and "MT19937" in repr(value):
        return {"random_state": child(value.get_state(), "state")}
    if hasattr(value, "tocsr"):
        value = value.tocsr()
        parts = value.data, value.indices, value.indptr
        return {"csr": child(parts, "csr"), "shape": [int(n) for n in value.shape]}
    if named := parts_of(value):
        return {"name": child(named, "name")}
    if hasattr(value, "iloc") and value.ndim == 2:
        return {
            "frame": child(
                [np.asarray(each) for each in (value, value.index, value.columns)], "frame"
            )
        }
    if name_of(value):
        return {"class": name_of(value), "state": _encode(state_of(value), name, arrays)}
    raise TypeError(
        f"{name} is a {type(value).__name__}, which a .bitkin file cannot hold, because loading "
        "one never runs code from elsewhere. Use pickle for this object."
    )


def _encode_array(array: Any, name: str, arrays: Arrays) -> Any:
    if array.dtype.newbyteorder("<") in DTYPES.values():
        name = next((known for known, other in arrays.items() if other is array), name)
        arrays[name] = array
        return {"array": name}
    if array.dtype.kind in "mM":
        counts = _encode_array(array.astype(np.int64), name, arrays)
        return {"times": counts, "dtype": array.dtype.str}
    # Text has no safetensors type, and could outgrow the header, so it is an array of JSON.
    flat = [_encode(item, name, arrays) for item in array.ravel().tolist()]
    items = np.fromiter(flat, object, len(flat)).reshape(array.shape).tolist()
    arrays[name] = np.frombuffer(json.dumps(items).encode(), np.uint8)
    return {"json_array": name, "dtype": array.dtype.str if array.dtype.kind == "U" else "O"}


def _decode(node: Any, arrays: Arrays, version: int) -> Any:
    decode = partial(_decode, arrays=arrays, version=version)
    match node:
        case list():
            return [decode(item) for item in node]
        case {"tuple": items}:
            return tuple(decode(items))
        case {"list": array}:
            return decode(array).tolist()
        case {"dict": items}:
            return {key: decode(item) for key, item in items.items()}
        case {"array": name}:
            return arrays[name]
        case {"json_array": name, "dtype": str(dtype)} if np.dtype(dtype).kind in "UO":
            array = np.array(json.loads(text := arrays[name].tobytes()), dtype)
            return np.frompyfunc(decode, 1, 1)(array) if dtype == "O" and b"{" in text else array
        case {"float": text}:
            return float(text)
        case {"frozen": estimator}:
            from sklearn.frozen import FrozenEstimator

            return FrozenEstimator(decode(estimator))
        case {"name": parts}:
            return from_parts(*decode(parts))
        case {"frame": parts}:
            from pandas import DataFrame

            return DataFrame(*decode(parts))
        case {"times": counts, "dtype": str(dtype)} if np.dtype(dtype).kind in "mM":
            return decode(counts).astype(dtype)
        case {"csr": parts, "shape": shape}:
            from scipy.sparse import csr_array

            matrix = csr_array(decode(parts), tuple(shape))
            matrix.check_format()  # the kernels trust these indices
            return matrix
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(decode(state))
            return generator
        case {"class": name, "state": state} | {"part": name, "fields": state}:
            return restore(blank(name), decode(state), version)
        case dict():
            raise ValueError(f"unknown entry {sorted(node)}")
    return node
