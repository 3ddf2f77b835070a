"""Checks of arguments, with messages that name the cause."""

import math
import re
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array
from .arrays import as_numbers

Auto = Literal["auto"]


def check_int(value: Any, name: str, low: int, high: int | None = None) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    number = int(value)
    if number < low or (high is not None and number > high):
        bounds = f"at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be {bounds}, not {number:,}.")
    return number


def check_real(
    value: Any, name: str, low: float = 0, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number in [low, high], or with `above` in (low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        bounds = "" if low == -math.inf else f" {'above' if above else 'of at least'} {low:g}"
        bounds += "" if high == math.inf else f" and at most {high:g}"
        raise ValueError(f"{name} must be a finite number{bounds}, not {value!r}.")
    return number


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_2d(x: Array, name: str, row: str) -> None:
    if x.ndim != 2:
        cure = (
            f"For a {row} from each item, use numpy.reshape({name}, (len({name}), -1))."
            if x.ndim > 2
            else f"For a single {row}, use {name}.reshape(1, -1)."
        )
        raise ValueError(
            f"{name} must be 2-D, with one {row} a row, but has shape {x.shape}. {cure}"
        )


def as_real_matrix(x: ArrayLike, name: str) -> Array:
    """A 2-D array of booleans, integers or floats, not copied."""
    if hasattr(x, "toarray"):
        raise TypeError(f"{name} is sparse, but must be dense here. Call {name}.toarray() first.")
    x = as_numbers(x, name)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but has dtype {x.dtype}.")
    check_2d(x, name, "vector")
    return x


def check_finite(x: Array, name: str, first_row: int = 0) -> None:
    """Raise for the first row with NaN or infinity. `x` starts at row `first_row` of `name`."""
    if x.dtype.kind != "f" or (finite := np.isfinite(x)).all():
        return
    place = np.unravel_index(finite.argmin(), x.shape)
    raise not_finite(name, float(x[place]), first_row + int(place[0]))


def check_magnitude(x: Array, name: str) -> None:
    """Require values small enough that a sum of a whole row fits float32."""
    if not (float(x.min(initial=0)) >= -1e30 and float(x.max(initial=0)) <= 1e30):
        check_finite(x, name)
        raise ValueError(f"{name} holds a value beyond 1e30. Scale it down.")


def not_finite(name: str, value: float, row: int) -> ValueError:
    what = "NaN" if np.isnan(value) else "infinity"
    return ValueError(f"{name} contains {what} in row {row}. Drop that row or fill the value in.")


def counting_from(first_row: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on a chunk. An error then names a row by its number in the whole."""
    try:
        return function(*arguments)
    except ValueError as error:
        message = re.sub(r"(?<=\b[Rr]ow )\d+", lambda row: str(first_row + int(row[0])), str(error))
        raise ValueError(message) from error


def check_penalty(value: Any, name: str, *, above: bool = True) -> None:
    if not is_auto(value):
        check_real(value, name, 0, 1e30, above=above)
