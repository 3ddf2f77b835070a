"""Checks of the ids that users pass."""

from collections.abc import Set
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.arrays import as_numbers, refuse_masked
from .._util.threads import in_one_piece
from .._util.validation import not_finite

Ids = NDArray[np.int64]
AnyIds = NDArray[Any]  # int64, or an object array of str. `as_ids` gives no ids as int64.
IdsLike = ArrayLike | Set[int] | Set[str]
IdType = type[int] | type[str] | None  # None for an index that has never held a row

MAX_ID = 2**63 - 1


def as_ids(ids: IdsLike, name: str, *, missing: bool = False) -> AnyIds:
    """With `missing`, the -1 or None of a search's empty places is let through or dropped."""
    refuse_masked(ids, name)
    array = _as_array(ids)
    if array.size and array.dtype.kind not in "iuO":
        if array.dtype.kind == "f":  # which is what a gap makes of a column of integers
            _check_present(array.ravel().tolist(), name)
        cure = " For a mask, use filter(mask=...) or ids[mask]." if array.dtype == bool else ""
        raise TypeError(
            f"{name} must hold 64-bit integers or text, but has dtype {array.dtype}.{cure}"
        )
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}.")
    if array.dtype == object:
        array = _of_one_type(array, name, missing)
        if len(array) and isinstance(array[0], str):
            return array
    low = -1 if missing else 0
    if array.size and (array.min() < low or array.max() > MAX_ID):
        bad = array.min() if array.min() < low else array.max()
        raise ValueError(f"{name} holds {bad}, but an id is from 0 to 2**63 - 1.")
    return np.require(array, np.int64, "A")


def as_new_ids(ids: IdsLike) -> AnyIds:
    """One for each new row, in the rows' order."""
    if isinstance(ids, set | frozenset) and len(ids) > 1:
        raise TypeError("ids is a set, which has no order. Pass a list, with an id for each row.")
    return as_ids(ids, "ids")


def refuse_mask(ids: AnyIds, n_ids: int, name: str) -> None:
    """`ids` are meant to choose among so many."""
    if len(ids) == n_ids > 2 and ids.dtype != object and 0 <= ids.min() <= ids.max() <= 1:
        raise ValueError(
            f"{name} has a 0 or a 1 for each row, so it is a mask and not ids. "
            f"Pass index.filter(mask={name} == 1)."
        )


def _as_array(ids: Any) -> AnyIds:
    """Texts become objects. NumPy's own form pads each to the longest, and drops trailing NULs."""
    ids = [ids] if isinstance(ids, str) else list(ids) if isinstance(ids, Set) else ids
    if isinstance(ids, list | tuple):
        are_texts = bool(ids) and isinstance(ids[0], str)
    else:  # a column of polars' would also choose that form
        are_texts = not isinstance(ids, np.ndarray) and str(getattr(ids, "dtype", "")) == "String"
    # NumPy makes floats of a list that has both signed and unsigned integers.
    kinds = (
        "UTf" if isinstance(ids, list | tuple) and ids and isinstance(ids[0], Integral) else "UT"
    )
    if are_texts or (array := np.atleast_1d(ids)).dtype.kind in kinds:
        return np.atleast_1d(np.array(ids, object))  # from `ids` again, where 7 is still not "7"
    return array


def _of_one_type(array: AnyIds, name: str, missing: bool) -> AnyIds:
    """An object array of plain str, or of whole numbers."""
    items = array.tolist()
    if (types := set(map(type, items))) == {str}:
        return array
    if missing:
        items, types = [item for item in items if item is not None], types - {type(None)}
    if all(issubclass(each, str) for each in types):
        return np.array(list(map(str.__str__, items)), object)
    if bool not in types and all(issubclass(each, Integral) for each in types):
        return np.array(list(map(int, items)), object)
    _check_present(array.tolist(), name, none_allowed=missing)
    first, *others = {type(item): item for item in items}.values()
    held = f"both {first!r:.60} and {others[0]!r:.60}" if others else f"{first!r:.60}"
    raise TypeError(
        f"{name} holds {held}, but ids must be all whole numbers or all text. "
        f"Pass [str(each) for each in {name}]."
    )


def _check_present(items: list[Any], name: str, none_allowed: bool = False) -> None:
    for row, item in enumerate(items):
        is_nan = isinstance(item, float | np.floating) and np.isnan(item)
        if is_nan or type(item).__name__ == "NAType" or (item is None and not none_allowed):
            raise ValueError(f"Row {row} of {name} is {item}. Give it an id, or leave it out.")


def as_sought(value: object, held: IdType) -> AnyIds | None:
    """One id in an array, or None if the value cannot be an id of this type."""
    if held is str:
        return as_ids(value, "id") if isinstance(value, str) else None
    if isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) <= MAX_ID:
        return np.array([int(value)], np.int64)
    return None


def check_type(ids: AnyIds, held: IdType, name: str) -> None:
    """Require ids of the type that an index holds."""
    if len(ids) and held is (int if ids.dtype == object else str):
        theirs = "whole numbers. Pass int" if held is int else "text. Pass str"
        raise TypeError(f"{name} holds {ids.item(0)!r:.60}, but this index's ids are {theirs} ids.")


def check_distinct(ids: AnyIds) -> None:
    if ids.dtype == object:
        seen: set[str] = set()
        for text in ids.tolist():
            if text in seen:
                raise ValueError(f"ids holds {text!r} more than once.")
            seen.add(text)
    elif not (ids[1:] > ids[:-1]).all():
        ordered = in_one_piece(len(ids), lambda: np.sort(ids))
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise ValueError(f"ids holds {repeated[0]} more than once.")


def check_countable(next_id: int, n_rows: int, held: IdType) -> None:
    """Require that so many new rows can have default ids."""
    if held is str:
        raise ValueError("This index's ids are text. Pass ids, with a text for each new row.")
    if next_id + n_rows - 1 > MAX_ID:
        raise ValueError("The default ids would pass 2**63 - 1. Pass ids of your own.")


def new_ids(ids: AnyIds | None, n_rows: int, next_id: int, held: IdType = None) -> AnyIds:
    """The ids for some new rows: the user's own, or else the next in the count."""
    if ids is None:
        check_countable(next_id, n_rows, held)
        return np.arange(n_rows) + min(next_id, MAX_ID)
    if len(ids) != n_rows:
        raise ValueError(f"There are {n_rows:,} rows but {len(ids):,} ids.")
    check_type(ids, held, "ids")
    check_distinct(ids)
    return ids


def best_first(prefer: ArrayLike | None, n_rows: int) -> Ids:
    """The places of the ids, from the most preferred. Of equals, the first added comes first."""
    if prefer is None:
        return np.arange(n_rows)
    values = as_numbers(prefer, "prefer")
    if values.dtype.kind not in "biufmM":
        raise TypeError(f"prefer must hold numbers or dates, but has dtype {values.dtype}.")
    if values.shape != (n_rows,):
        raise ValueError(
            f"prefer must have one number for each of the {n_rows:,} ids, "
            f"but has shape {values.shape}."
        )
    if (missing := values != values).any():
        raise not_finite("prefer", np.nan, int(missing.argmax()))
    # Sorting backwards keeps equals in order, where negating would wrap unsigned numbers round.
    return n_rows - 1 - np.argsort(values[::-1], kind="stable")[::-1]
