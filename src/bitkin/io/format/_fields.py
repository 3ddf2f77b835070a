"""The fields of a saved state, and the types and shapes that their values may have.

A kind is a class or a union of classes, None, a `Dense`, a `Csr` or a `Size`; or, in a list or
a dictionary, the kinds of what such a container holds.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ._container import Streamed

Sizes = dict[str, int]  # the length of each named axis, as first seen

# A NumPy scalar serves as well as Python's.
_SCALARS = {int: Integral, float: Real, bool: bool | np.bool_}


class Field:
    """In `attribute: Annotated[type, Field(name, *kinds)]`, it saves the attribute under this name.

    The value must be of one of the kinds or, where none is given, of the annotated type. A saved
    object in the field shares the axes of the one that holds it, unless it stands `apart`.
    """

    def __init__(self, name: str, *kinds: Any, optional: bool = False, apart: bool = False) -> None:
        self.name, self.kinds, self.optional, self.apart = name, kinds, optional, apart


class Size:
    """A whole number that is the length of the axes with this name."""

    def __init__(self, axis: str) -> None:
        self.axis = axis

    def admits(self, value: Any, sizes: Sizes) -> bool:
        return isinstance(value, Integral) and sizes.setdefault(self.axis, int(value)) == value


class Dense:
    """An array of a NumPy type, such as np.float32 or np.floating, with named axes.

    Axes of one name have one length throughout an object and its parts. "rows+1" is one longer
    than "rows", and a number is that length.
    """

    def __init__(self, dtype: type[np.generic], *axes: str | int) -> None:
        self.dtype, self.axes = dtype, axes

    def admits(self, value: Any, sizes: Sizes) -> bool:
        return isinstance(value, np.ndarray | Streamed) and self._has_form(value, sizes)

    def _has_form(self, value: Any, sizes: Sizes) -> bool:
        if not np.issubdtype(value.dtype, self.dtype) or value.ndim != len(self.axes):
            return False
        for axis, length in zip(self.axes, value.shape, strict=True):
            name, _, more = str(axis).partition("+")
            length -= int(more or 0)
            if length != (axis if isinstance(axis, int) else sizes.setdefault(name, length)):
                return False
        return True


class Csr(Dense):
    """The same, in SciPy's CSR form."""

    def admits(self, value: Any, sizes: Sizes) -> bool:
        return getattr(value, "format", None) == "csr" and self._has_form(value, sizes)


def is_of(kind: Any, value: Any, sizes: Sizes) -> bool:
    """Whether the value is of this kind. Axes that are new are entered in `sizes`."""
    if isinstance(kind, list):  # each item may have lengths of its own
        return isinstance(value, list) and all(is_of(kind[0], item, dict(sizes)) for item in value)
    if isinstance(kind, dict):
        same_keys = isinstance(value, dict) and value.keys() == kind.keys()
        return same_keys and all(is_of(kind[key], value[key], sizes) for key in kind)
    if isinstance(kind, Dense | Size):
        return kind.admits(value, sizes)
    return value is None if kind is None else isinstance(value, _SCALARS.get(kind, kind))


def dense_or_csr(*axes: str) -> tuple[Dense, Dense]:
    return Dense(np.float32, *axes), Csr(np.float32, *axes)
