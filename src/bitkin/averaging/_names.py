"""The names of groups, of any type: their order, and finding one among others."""

import datetime
from numbers import Number, Real
from typing import Any

import numpy as np

from .._kernels.arrays import Array, Places


def all_text(names: Array) -> bool:
    return all(issubclass(kind, str) for kind in set(map(type, names.tolist())))


def sorted_names(names: Array, what: str) -> tuple[Array, Places]:
    """The distinct names in order, none of them missing, and the place of each given one."""
    if names.dtype.kind == "O":
        kinds = set(map(type, items := names.tolist()))
        are_plain = all(issubclass(kind, Real | np.bool_ | np.datetime64) for kind in kinds)
        if items and are_plain and ((plain := np.array(items)) == names).all():
            return np.unique(plain, return_inverse=True)
        try:
            ordered = sorted(dict.fromkeys(items))  # several times as fast as NumPy
        except TypeError as error:
            raise TypeError(
                f"The {what} argument must be uniformly strings or numbers, or of another type "
                f"that has an order, but holds {sorted(kind.__name__ for kind in kinds)}."
            ) from error
        lookup = dict(zip(ordered, range(len(ordered)), strict=True))
        places = np.fromiter(map(lookup.get, items), np.int64, len(items))
        return np.fromiter(ordered, object, len(ordered)), places
    return np.unique(names, return_inverse=True)


def _family(name: Any) -> Any:
    """Names of different families are never equal."""
    if isinstance(name, datetime.date | np.datetime64):
        return "times with a zone" if getattr(name, "tzinfo", None) else "times"
    if isinstance(name, datetime.timedelta | np.timedelta64):
        return "durations"
    if isinstance(name, tuple):
        return tuple(map(_family, name))
    if isinstance(name, Number | np.bool_):
        return Number
    return str if isinstance(name, str) else (type(name), getattr(name, "freqstr", None))


def like(known: Array, names: Array) -> Array:
    """The names, in a form that can be compared with the known ones. None may be missing."""
    if not len(known) or not len(names):
        return names
    if (family := _family(known[0])) != _family(names[0]):
        raise TypeError(
            f"The groups so far are like {known[0]!r}, but these are like {names[0]!r}. "
            "Convert them to that type."
        )
    if family in ("times", "durations"):
        if known.dtype.kind in "mM":
            return as_times(names)
        kind = (
            "m8[us]"
            if family == "durations"
            else "M8[D]"
            if type(known[0]) is datetime.date
            else "M8[us]"
        )
        times = as_times(names)
        return np.where(times == times.astype(kind), times.astype(kind).astype(object), names)
    if {known.dtype.kind, names.dtype.kind} in ({"i", "u"}, {"i", "f"}, {"u", "f"}):
        return names.astype(object)  # NumPy would compare them as floats
    return names


def as_times(names: Array) -> Array:
    """Dates or durations, as NumPy's. pandas' own conversion keeps the nanoseconds."""
    if names.dtype.kind in "mM":
        return names
    convert = np.timedelta64 if _family(names[0]) == "durations" else np.datetime64
    return np.array([n.to_numpy() if hasattr(n, "to_numpy") else convert(n) for n in names])


def places_among(known: Array, names: Array) -> Places:
    """The place of each name in the sorted `known`, or -1. None may be missing."""
    names = like(known, names)
    if len(known) and known.dtype.kind != "O" and known.dtype.kind == names.dtype.kind:
        places = np.minimum(np.searchsorted(known, names), len(known) - 1)
        return np.where(known[places] == names, places, -1)
    lookup = {name: place for place, name in enumerate(known.tolist())}
    return np.array([lookup.get(name, -1) for name in names.tolist()], np.int64)
