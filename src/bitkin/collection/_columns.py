"""One field of every row, as arrays that a filter can test at once. A column never changes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Array, Longs
from ._values import Kind

Mask = NDArray[np.bool_]
Comparison = Callable[[Any, Any], Any]

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_MISSING = -1


class Edit(NamedTuple):
    """From one version of a column to the next."""

    stays: Mask  # for each old row
    size: int  # the new rows come after those that stay
    cleared: Longs  # the rows that lose their values
    places: Longs  # and the rows that then get the new ones

    def of(self, old: Array, values: Any, missing: Any) -> Array:
        kept = old[self.stays]
        new = np.empty(self.size, np.result_type(old, values))
        new[: len(kept)] = kept
        new[len(kept) :] = new[self.cleared] = missing
        new[self.places] = values
        return new


@dataclass(frozen=True)
class Numbers:
    """Also booleans and dates. A missing value is NaN.

    Where a whole number is too large for a float, the column is complex, with what rounding lost
    as the imaginary part. NumPy orders complex numbers by one part and then the other.
    """

    kind: Kind | None
    values: Array = field(default_factory=lambda: np.empty(0, np.float32))
    is_bloated = False

    def _exact(self, stored: list[Any]) -> Array:
        given = [*map(_microseconds, stored)] if self.kind == "date" else stored
        if all(type(each) is int and -(2**24) < each < 2**24 for each in given):
            return np.array(given, np.float32)  # half as much to scan
        numbers = np.array(given, float)
        large = np.flatnonzero((np.abs(numbers) >= 2**53) & np.isfinite(numbers))
        if any(lost := [int(given[place]) - int(numbers[place]) for place in large]):
            numbers = numbers.astype(complex)
            numbers.imag[large] = lost
        return numbers

    def edited(self, edit: Edit, stored: list[Any]) -> Self:
        return replace(self, values=edit.of(self.values, self._exact(stored), np.nan))

    def missing(self) -> Mask:
        return np.isnan(self.values)

    def among(self, stored: list[Any]) -> Mask:
        return np.isin(self.values, self._exact(stored))

    def compared(self, comparison: Comparison, stored: Any) -> Mask:
        if self.values.dtype == np.float32 and type(stored) is int and abs(stored) < 2**24:
            return comparison(self.values, stored)
        with np.errstate(invalid="ignore"):  # for a complex NaN
            return comparison(self.values, self._exact([stored])[0])


def _microseconds(text: str) -> int:
    time = datetime.fromisoformat(text)
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def _no_codes() -> Array:
    return np.empty(0, np.int32)


@dataclass(frozen=True)
class Texts:
    """Each distinct text has a code. Later columns share the dictionary, and only add to it."""

    values: Array = field(default_factory=_no_codes)
    codes: dict[str, int] = field(default_factory=dict)

    @property
    def is_bloated(self) -> bool:
        """Whether most of the dictionary is of texts that have gone."""
        return len(self.codes) > 2 * len(self.values) + 1000

    def coded(self, texts: list[str]) -> Array:
        codes = self.codes
        return np.array([codes.setdefault(text, len(codes)) for text in texts], np.int32)

    def edited(self, edit: Edit, stored: list[str]) -> Self:
        return replace(self, values=edit.of(self.values, self.coded(stored), _MISSING))

    def missing(self) -> Mask:
        return self.values == _MISSING

    def among(self, stored: list[str]) -> Mask:
        codes = [code for code in map(self.codes.get, stored) if code is not None]
        if len(codes) == 1:
            return self.values == codes[0]
        is_wanted = np.zeros(len(self.codes) + 1, bool)  # the last is for a missing value
        is_wanted[codes] = True
        return is_wanted.take(self.values)

    def compared(self, comparison: Comparison, stored: str) -> Mask:
        are_true = [comparison(text, stored) for text in self.codes.copy()]
        return np.array([*are_true, False]).take(self.values)


@dataclass(frozen=True)
class Lists:
    """The members of all the lists, each with the place of its row."""

    is_present: Mask = field(default_factory=lambda: np.empty(0, bool))
    members: Texts = field(default_factory=Texts)
    owners: Array = field(default_factory=_no_codes)

    @property
    def is_bloated(self) -> bool:
        return self.members.is_bloated

    def edited(self, edit: Edit, stored: list[str]) -> Self:
        lists = json.loads(f"[{','.join(stored)}]")
        is_cleared = np.zeros(edit.size + 1, bool)
        is_cleared[edit.cleared] = True
        owners = (np.cumsum(edit.stays) - 1)[self.owners]
        kept = edit.stays[self.owners] & ~is_cleared[owners]
        added = self.members.coded([text for each in lists for text in each])
        return replace(
            self,
            is_present=edit.of(self.is_present, np.ones(len(lists), bool), False),
            members=replace(self.members, values=np.append(self.members.values[kept], added)),
            owners=np.append(owners[kept], edit.places.repeat([*map(len, lists)])),
        )

    def missing(self) -> Mask:
        return ~self.is_present

    def containing(self, stored: str) -> Mask:
        mask = np.zeros(len(self.is_present), bool)
        mask[self.owners[self.members.among([stored])]] = True
        return mask


Column = Numbers | Texts | Lists


def empty_column(kind: Kind | None) -> Column:
    return Texts() if kind == "text" else Lists() if kind == "list" else Numbers(kind)
