"""The columns that give `average` its values: raw rows, or totals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.arrays import Array, Doubles, Places
from ._moments import LIMIT, Moments

Given = dict[str, tuple[Hashable, Any]]  # by role: a column's name, and the column
_WAYS = ("value",), ("successes", "trials"), ("mean", "sd", "n")
_UNKNOWN = np.array([-np.inf, np.inf])


@dataclass(frozen=True)
class Values:
    moments: Callable[[Places, int], Moments]  # given each row's group, and how many there are
    are_missing: Callable[[], Array]  # for each row
    extremes: Doubles
    counts_are_whole: bool


def find_column(frame: Any, name: Hashable, role: str) -> int:
    places = [place for place, other in enumerate(frame.columns) if other == name]
    if len(places) != 1:
        raise ValueError(
            f"{role}={name!r} names {len(places) or 'no'} column{'s' * bool(places)}. "
            f"The columns are {list(frame.columns)[:20]}."
        )
    return places[0]


def check_roles(names: dict[str, Hashable], prefix: str = "") -> None:
    """`prefix` is "--" on the command line."""
    roles = tuple(role for way in _WAYS for role in way if role in names)
    if roles not in _WAYS or ("weight" in names and roles != ("value",)):
        ways = (" and ".join(prefix + role for role in way) for way in _WAYS)
        found = ", ".join(f"{prefix}{role}={name!r}" for role, name in names.items()) or "none"
        raise ValueError(
            "Give the values in one way: {}, with or without {}weight; {}; or {}. ".format(
                next(ways), prefix, *ways
            )
            + f"This has {found}."
        )


def values_of(given: Given, place: Callable[[int], str] = "row {}".format) -> Values:
    """`place` names a row in an error."""
    check_roles({role: name for role, (name, _) in given.items()})
    columns = {role: _as_floats(*pair) for role, pair in given.items()}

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
        return _of_rows(columns["value"], columns.get("weight"), extremes["value"])
    if "trials" in columns:
        hits, n = columns["successes"].astype(float), columns["trials"].astype(float)
        refuse(hits > n, "successes", f"which is more than its {given['trials'][0]!r}")
        means = np.divide(hits, n, out=np.zeros(len(n)), where=n > 0)
        return _of_totals(n, means, hits * (1 - means), np.array([0.0, 1.0]))
    means, sd, n = (columns[role].astype(float) for role in _WAYS[2])
    refuse((n > 0) & (n < 1), "n", "but must count rows")
    return _of_totals(n, means, np.where(n > 1, (n - 1) * sd**2, 0), _UNKNOWN)


def _as_floats(name: Hashable, column: Any) -> Array:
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


def _of_rows(values: Array, weights: Array | None, extremes: Doubles) -> Values:
    def are_missing() -> Array:
        return np.isnan(values if weights is None else values + weights)

    def moments(numbers: Places, count: int) -> Moments:
        kept = None
        if weights is not None or np.isnan(values.max(initial=0)):
            kept = np.where(are_missing(), 0, 1.0 if weights is None else weights.astype(float))
        return Moments.of_rows(numbers, count, values[:, None], kept)

    return Values(moments, are_missing, extremes, weights is None)


def _of_totals(n: Doubles, means: Doubles, squares: Doubles, extremes: Doubles) -> Values:
    missing = np.isnan(n + means + squares)
    totals = Moments.of_totals(*(np.where(missing, 0, each) for each in (n, means, squares)))
    return Values(totals.merged, lambda: missing, extremes, bool((totals.weight % 1 == 0).all()))
