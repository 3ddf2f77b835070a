"""The columns that give `average` its values: raw rows, or totals."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.arrays import Array, Doubles
from ._moments import LIMIT

Given = dict[str, tuple[Hashable, Any]]  # by role: a column's name, and the column
_WAYS = {
    "values": ("value",),
    "weighted": ("value", "weight"),
    "repeats": ("value", "n"),
    "rates": ("successes", "trials"),
    "events": ("events", "exposure"),
    "summaries": ("mean", "sd", "n"),
    "errors": ("mean", "std_error"),
}
_UNKNOWN = np.array([-np.inf, np.inf])


@dataclass(frozen=True)
class Values:
    """Each row's mean, whose variance is inversely as its size."""

    kind: str  # one of `_WAYS`
    means: Array
    sizes: Doubles | None
    extremes: Doubles  # of the single values, where they are known
    squares: Doubles | None = None  # within each row, for summaries
    are_single: bool = False  # whether rates came one trial a row

    def are_missing(self) -> Array | bool:
        parts = [each for each in (self.means, self.sizes, self.squares) if each is not None]
        gaps = [np.isnan(each) for each in parts if np.isnan(each.max(initial=0))]
        return np.any(gaps, axis=0) if gaps else False

    def are_empty(self) -> Array | bool:
        return self.sizes is not None and self.sizes == 0

    def take(self, rows: Any) -> "Values":
        sizes, squares = (
            None if each is None else each[rows] for each in (self.sizes, self.squares)
        )
        return replace(self, means=self.means[rows], sizes=sizes, squares=squares)

    def as_rates(self) -> "Values":
        """Raw values that are all 0 or 1 become successes."""
        if self.kind not in ("values", "repeats") or self.extremes.tolist() != [0, 1]:
            return self
        if (self.means % 1).any():
            return self
        sizes = np.ones(len(self.means)) if self.sizes is None else self.sizes
        return replace(self, kind="rates", sizes=sizes, are_single=True)


def find_column(frame: Any, name: Hashable, role: str) -> int:
    places = [place for place, other in enumerate(frame.columns) if other == name]
    if len(places) != 1:
        raise ValueError(
            f"{role}={name!r} names {len(places) or 'no'} column{'s' * bool(places)}. "
            f"The columns are {list(frame.columns)[:20]}."
        )
    return places[0]


def check_roles(names: dict[str, Hashable], prefix: str = "") -> str:
    """Returns the kind of values. `prefix` is "--" on the command line."""
    for kind, roles in _WAYS.items():
        if {*roles} == {*names}:
            return kind
    ways = "; ".join(" and ".join(_shown(role, prefix) for role in way) for way in _WAYS.values())
    found = ", ".join(f"{_shown(role, prefix)}={name!r}" for role, name in names.items()) or "none"
    raise ValueError(f"Give the values in one way: {ways}. This has {found}.")


def _shown(role: str, prefix: str) -> str:
    return prefix + (role.replace("_", "-") if prefix else role)


def check_other_column(
    name: Hashable, role: str, by: Sequence[Hashable], roles: dict[str, Hashable], prefix: str = ""
) -> None:
    outcomes = [roles.get(each) for each in ("value", "mean", "successes", "events")]
    if name in by or name in outcomes:
        what = "the groups" if name in by else "the values"
        raise ValueError(
            f"{_shown(role, prefix)} names {name!r}, which holds {what}. Name another."
        )


def values_of(given: Given, place: Callable[[int], str] = "row {}".format) -> Values:
    """`place` names a row in an error."""
    kind = check_roles({role: name for role, (name, _) in given.items()})
    columns = {role: as_floats(*pair) for role, pair in given.items()}

    def refuse(rows: Array, role: str, fault: str) -> None:
        if rows.any():
            value = columns[role][row := int(rows.argmax())]
            raise ValueError(f"Column {given[role][0]!r} has {value:g} in {place(row)}, {fault}.")

    extremes = {
        role: np.array(
            [np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)], float
        )
        for role, x in columns.items()
    }
    for role, (least, most) in extremes.items():
        if max(-least, most) > LIMIT:
            refuse(np.abs(columns[role]) > np.float64(LIMIT), role, "which is too large")
        if least < 0 and role not in ("value", "mean"):
            refuse(columns[role] < 0, role, "but cannot be negative")
    if "value" in columns:
        sizes = columns.get("weight", columns.get("n"))
        sizes = None if sizes is None else sizes.astype(float)
        if sizes is not None and kind == "repeats":
            refuse((sizes > 0) & (sizes < 1), "n", "but must count rows")
        return Values(kind, columns["value"], sizes, extremes["value"])
    first, second, *last = (columns[role].astype(float) for role in _WAYS[kind])
    if kind == "errors":
        refuse(second < 1 / LIMIT, "std_error", "but must be above 0")
        return Values(kind, first, second**-2, _UNKNOWN)
    if kind == "summaries":
        refuse((last[0] > 0) & (last[0] < 1), "n", "but must count rows")
        fault = (
            "where n is 1. For a standard error, use std_error (or --std-error) without sd and n"
        )
        refuse((last[0] == 1) & (second > 0), "sd", fault)
        return Values(
            kind, first, last[0], _UNKNOWN, np.where(last[0] > 1, (last[0] - 1) * second**2, 0)
        )
    if kind == "rates":
        refuse(first > second, "successes", f"which is more than its {given['trials'][0]!r}")
    else:
        refuse((first > 0) & (second == 0), "events", f"where {given['exposure'][0]!r} is 0")
        refuse(
            first > LIMIT * second, "events", f"which is too many for its {given['exposure'][0]!r}"
        )
    rates = np.divide(first, second, out=0 * first, where=second > 0)
    return Values(kind, rates, second, np.array([0, 1 if kind == "rates" else np.inf]))


def as_floats(name: Hashable, column: Any) -> Array:
    """With NaN for what is missing."""
    if not isinstance(column, np.ndarray) and not isinstance(
        getattr(column, "dtype", None), np.dtype
    ):
        series = nw.from_native(column, series_only=True)
        if not series.dtype.is_numeric() and series.dtype != nw.Boolean:
            raise TypeError(f"Column {name!r} must hold numbers, but its type is {series.dtype}.")
        column = (
            series.cast(nw.Float64).fill_null(np.nan).to_numpy()
            if not hasattr(column, "iloc")
            else column.to_numpy(float, na_value=np.nan)
        )
    elif column.dtype.kind == "O":
        column = column.to_numpy(na_value=np.nan)
        for row, cell in enumerate(column):
            if not isinstance(cell, Number | np.bool_):
                raise TypeError(
                    f"Column {name!r} has {cell!r} in row {row}, which is not a number."
                )
    elif column.dtype.kind not in "biuf":
        raise TypeError(f"Column {name!r} must hold numbers, but its type is {column.dtype}.")
    array = np.asarray(column)
    return np.require(array, np.float32 if array.dtype == np.float32 else np.float64, "A")
