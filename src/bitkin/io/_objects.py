"""Indexes and learners, to and from a JSON tree and named arrays. Nothing is unpickled."""

import dataclasses
import importlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import __version__
from ._atomic import PathLike
from ._container import DTYPES, Arrays, damaged, read_container, write_container
from ._errors import FileFormatError

# The only classes that a file can name, each with the package that has it.
_CLASSES = {
    "FlatIndex": "bitkin.search",
    "MultiIndex": "bitkin.search",
    "HDMLHasher": "bitkin.hashing",
    "HammingNeighborsClassifier": "bitkin.hashing",
    "ITQHasher": "bitkin.hashing",
    "LSHHasher": "bitkin.hashing",
    "CPLSTClassifier": "bitkin.multilabel",
    "DivideAndConquerREML": "bitkin.multilabel",
    "LEMLClassifier": "bitkin.multilabel",
    "PLSTClassifier": "bitkin.multilabel",
    "REMLClassifier": "bitkin.multilabel",
    "MTATargetEncoder": "bitkin.averaging",
    "MultiTaskAveraging": "bitkin.averaging",
    "SLEECClassifier": "bitkin.multilabel",
    "TagPipeline": "bitkin.multilabel",
    "Tagger": "bitkin.multilabel",
    "TextTagger": "bitkin.multilabel",
}
# Dataclasses that those hold, which are saved field by field.
_PARTS = {
    "Associations": "bitkin.multilabel._associations",
    "Cluster": "bitkin.multilabel._sleec",
    "Landmarks": "bitkin.multilabel._landmarks",
    "Projection": "bitkin.multilabel._neighbors",
    "Reranker": "bitkin.multilabel._reranker",
    "Ridge": "bitkin.multilabel._ridge",
    "Rows": "bitkin.multilabel._neighbors",
    "Sources": "bitkin.multilabel._evidence",
    "Space": "bitkin.multilabel._neighbors",
    "Vocabulary": "bitkin.multilabel._text",
    "Weighting": "bitkin.multilabel._weighting",
}


def save(obj: object, path: PathLike) -> None:
    """Save an index or a fitted learner as a `.bitkin` file.

    The write is atomic: after any failure, a file already at `path` is still whole.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from bitkin import FlatIndex
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(FlatIndex(64), pathlib.Path(folder, "index.bitkin"))
    ...     load(pathlib.Path(folder, "index.bitkin"))
    <FlatIndex of 0 codes of 64 bits>
    """
    if not _is_ours(obj):
        raise TypeError(
            f"save(obj, path) takes one of {', '.join(_CLASSES)}, not a {type(obj).__name__}."
        )
    if hasattr(obj, "get_params"):
        from sklearn.utils.validation import check_is_fitted  # loaded with the learner

        check_is_fitted(obj)
    arrays: Arrays = {}
    state = _encode(_state_of(obj), "", arrays)
    description = {
        "class": type(obj).__name__,
        "state": json.dumps(state),
        "written_by": f"bitkin {__version__}",
    }
    write_container(path, description, arrays)


def load(path: PathLike, *, mmap: bool = False, verify: bool = True) -> Any:
    """Load what `save` wrote.

    Parameters
    ----------
    path : str or Path
    mmap : bool
        Use the arrays in place, read-only, instead of copying them into memory.
    verify : bool
        Check each array's checksum, which reads the whole file. The header's is always checked.

    Raises
    ------
    FileFormatError
        If the file is damaged, is not a `.bitkin` file, or needs a newer bitkin.
    """
    metadata, arrays = read_container(path, mmap=mmap, verify=verify)
    try:
        return _build(metadata["class"], _decode(json.loads(metadata["state"]), arrays))
    except FileFormatError as error:
        raise FileFormatError(f"{path} {error}") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damaged(path, f"its contents do not fit together ({error!r})") from error


def _class_named(name: str, homes: dict[str, str] = _CLASSES) -> Any:
    if name not in homes:
        raise FileFormatError(f"holds a {name}, which this bitkin does not know. Upgrade bitkin.")
    return getattr(importlib.import_module(homes[name]), name)


def _is_ours(obj: object, homes: dict[str, str] = _CLASSES) -> bool:
    name = type(obj).__name__
    return name in homes and type(obj) is _class_named(name, homes)


def _is_saved(attribute: str) -> bool:
    return attribute.endswith("_") or attribute == "_sklearn_output_config"  # from set_output


def _state_of(obj: Any) -> Any:
    """An index saves what it pickles. A learner saves its parameters and what `fit` set."""
    if not hasattr(obj, "get_params"):
        return obj.__getstate__()
    fitted = {name: value for name, value in vars(obj).items() if _is_saved(name)}
    return {"params": obj.get_params(deep=False), **fitted}


def _build(name: str, state: dict[str, Any]) -> Any:
    cls = _class_named(name)
    if hasattr(cls, "get_params"):
        obj = cls(**state.pop("params"))
        vars(obj).update({key: value for key, value in state.items() if _is_saved(key)})
    else:
        obj = cls.__new__(cls)
        obj.__setstate__(state)
    return obj


def _encode(value: Any, name: str, arrays: Arrays) -> Any:
    """JSON for `value`, with its arrays moved into `arrays` under dotted names."""

    def child(item: Any, key: object) -> Any:
        return _encode(item, f"{name}.{key}" if name else str(key), arrays)

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [child(item, i) for i, item in enumerate(value)]
    if isinstance(value, tuple):
        return {"tuple": [child(item, i) for i, item in enumerate(value)]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: child(item, key) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        return _encode_array(value, name, arrays)
    if (
        isinstance(value, np.random.RandomState)
        and value.get_state(False)["bit_generator"] == "MT19937"
    ):
        return {"random_state": child(value.get_state(), "state")}
    if hasattr(value, "tocsr"):
        value = value.tocsr()
        return {
            "csr": child((value.data, value.indices, value.indptr), "csr"),
            "shape": [int(n) for n in value.shape],
        }
    if _is_ours(value):
        return {"class": type(value).__name__, "state": _encode(_state_of(value), name, arrays)}
    if _is_ours(value, _PARTS):
        fields = {f.name: child(getattr(value, f.name), f.name) for f in dataclasses.fields(value)}
        return {"part": type(value).__name__, "fields": {"dict": fields}}
    raise TypeError(
        f"{name} is a {type(value).__name__}, which a .bitkin file cannot hold, because loading "
        "one never runs code from elsewhere. Use pickle for this object."
    )


def _encode_array(array: NDArray[Any], name: str, arrays: Arrays) -> Any:
    if array.dtype.newbyteorder("<") in DTYPES.values():
        name = next((known for known, other in arrays.items() if other is array), name)
        arrays[name] = array
        return {"array": name}
    if array.dtype.kind in "mM":
        return {
            "times": _encode_array(array.astype(np.int64), name, arrays),
            "dtype": array.dtype.str,
        }
    # Text has no safetensors type, and could outgrow the header, so it is an array of JSON.
    items = _encode(array.tolist(), name, arrays)
    arrays[name] = np.frombuffer(json.dumps(items).encode(), np.uint8)
    return {"json_array": name, "dtype": array.dtype.str if array.dtype.kind == "U" else "O"}


def _decode(node: Any, arrays: Arrays) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"array": name}:
            return arrays[name]
        case {"json_array": name, "dtype": str(dtype)} if np.dtype(dtype).kind in "UO":
            return np.array(json.loads(arrays[name].tobytes()), dtype)
        case {"times": counts, "dtype": str(dtype)} if np.dtype(dtype).kind in "mM":
            return _decode(counts, arrays).astype(dtype)
        case {"csr": parts, "shape": shape}:
            from scipy.sparse import csr_array

            matrix = csr_array(_decode(parts, arrays), tuple(shape))
            matrix.check_format()  # the kernels trust these indices
            return matrix
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(_decode(state, arrays))
            return generator
        case {"class": name, "state": state}:
            return _build(name, _decode(state, arrays))
        case {"part": name, "fields": fields}:
            return _class_named(name, _PARTS)(**_decode(fields, arrays))
        case dict():
            raise ValueError(f"unknown entry {sorted(node)}")
    return node
