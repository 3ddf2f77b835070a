"""Groups of any type, as numbers."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Array, Places
from .._kernels.averaging.groups import hash_texts, number_keys, number_objects
from .._util.threads import chunks


@dataclass(frozen=True)
class Numbered:
    """Row i has the group names[numbers[i]]. Names are in no order, and some may be unused."""

    names: Array
    numbers: Places

    def missing(self) -> NDArray[np.bool_]:
        """Which names are None, NaN, NaT or pandas' NA."""
        if self.names.dtype.kind != "O":
            return self.names != self.names
        if _all_text(self.names):
            return np.zeros(len(self.names), bool)
        # NA == NA is neither true nor false.
        return np.array([x is None or str(x == x) != "True" for x in self.names], bool)

    def used(self) -> NDArray[np.bool_]:
        flags = np.zeros(len(self.names), bool)
        flags[self.numbers] = True
        return flags


def number_groups(groups: Any, name: str) -> Numbered:
    if hasattr(groups, "columns") and groups.shape[1] == 1 and hasattr(groups, "iloc"):
        groups = groups.iloc[:, 0]
    if hasattr(groups, "factorize") and not isinstance(groups.dtype, np.dtype):
        # pandas numbers its own column types without making an object for each row.
        column = getattr(groups, "array", groups)
        if hasattr(column, "categories"):
            numbers, names = column.codes.astype(np.int64), column.categories
        elif (found := _number_arrow_text(column)) is not None:
            return found
        else:
            numbers, names = column.factorize()
        names = np.asarray(names)
        if (numbers < 0).any():
            numbers = np.where(numbers < 0, len(names), numbers)
            names = np.append(names.astype(object), np.array([None]))
        return Numbered(names, numbers.astype(np.int64, copy=False))
    array = np.asarray(groups)
    if array.dtype.kind == "U" and isinstance(groups, list | tuple):
        array = np.array(groups, object)  # or a NaN among the names would become "nan"
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must hold one group a row, but has shape {array.shape}.")
    array = array.ravel()
    if array.dtype.kind in "iu" and len(array):
        low, high = int(array.min()), int(array.max())
        if low >= 0 and high <= len(array) // 4:  # small integers are their own numbers
            return Numbered(
                np.arange(high + 1).astype(array.dtype), array.astype(np.int64, copy=False)
            )
    numbers = np.empty(len(array), np.int64)
    if array.dtype.kind in "biufmM":
        # Adding zero turns -0.0 into 0.0.
        is_float = array.dtype.kind == "f"
        wide = array.astype(np.float64) + 0 if is_float else array.astype(np.int64, copy=False)
        keys = number_keys(wide.view(np.uint64), numbers)
        return Numbered(keys.view(wide.dtype).astype(array.dtype), numbers)
    seen: dict[Any, int] = {}
    for rows in chunks(len(array), 2**16):
        try:
            number_objects(array[rows].tolist(), numbers[rows], seen)
        except TypeError as error:
            raise TypeError(
                f"The {name} argument must be all strings or numbers: {error}."
            ) from error
    return Numbered(np.fromiter(seen, object, len(seen)), numbers)


def _number_arrow_text(column: Any) -> Numbered | None:
    """Number pandas' default strings by hashes of their bytes. None if that cannot be done."""
    if getattr(column.dtype, "storage", None) != "pyarrow" or not len(column):
        return None
    text = column.__arrow_array__()
    if str(text.type) != "large_string" or text.null_count:
        return None
    text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    data = np.frombuffer(text.buffers()[2] or b"\0", np.uint8)
    keys, numbers = np.empty(len(text), np.uint64), np.empty(len(text), np.int64)
    hash_texts(offsets, data, keys)
    examples = np.empty(len(number_keys(keys, numbers)), np.int64)
    examples[numbers] = np.arange(len(text))
    names = text.take(examples)
    # Two texts could share a hash.
    return Numbered(names.to_numpy(False), numbers) if names.take(numbers).equals(text) else None


def _all_text(names: Array) -> bool:
    return all(issubclass(kind, str) for kind in set(map(type, names.tolist())))


def sorted_names(names: Array, what: str) -> tuple[Array, Places]:
    """The distinct names in order, none of them missing, and the place of each given one."""
    if names.dtype.kind == "O" and _all_text(names):
        ordered = sorted(dict.fromkeys(names.tolist()))  # several times as fast as NumPy
        lookup = dict(zip(ordered, range(len(ordered)), strict=True))
        return np.array(ordered, object), np.fromiter(map(lookup.get, names.tolist()), np.int64)
    if names.dtype.kind == "O":
        if not all(isinstance(name, Real | np.bool_) for name in names):
            kinds = sorted({type(name).__name__ for name in names})
            raise TypeError(
                f"The {what} argument must be uniformly strings or numbers, but holds {kinds}."
            )
        names = np.array(names.tolist())
    return np.unique(names, return_inverse=True)


def places_among(known: Array, names: Array) -> Places:
    """The place of each name in the sorted `known`, or -1."""
    if len(known) and known.dtype.kind != "O" and known.dtype.kind == names.dtype.kind:
        places = np.minimum(np.searchsorted(known, names), len(known) - 1)
        return np.where(known[places] == names, places, -1)
    lookup = {name: place for place, name in enumerate(known.tolist())}
    return np.array([lookup.get(name, -1) for name in names.tolist()], np.int64)


def holds_text(names: Array) -> bool:
    return len(names) > 0 and isinstance(names[0], str)
