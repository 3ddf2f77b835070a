"""Each group's weight, mean and sum of squares, and the variance of its mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles, Places
from .._kernels.averaging.groups import add_moments
from .._util.arrays import as_numbers
from .._util.memory import require_memory
from .._util.threads import chunks
from .._util.validation import check_finite
from ..io.format import Dense, Field, Saved
from ._noise import PRIOR_ROWS

LIMIT = 1e100  # squares, and their sums, must fit float64
PER_GROUP, PER_CELL = Dense(np.float64, "groups"), Dense(np.float64, "groups", "columns")


def as_values(values: ArrayLike, name: str) -> Array:
    """Finite floats, as a vector or with several columns."""
    return values_and_extremes(values, name)[0]


def values_and_extremes(values: ArrayLike, name: str) -> tuple[Array, Doubles]:
    """The same, with the least and the greatest of each column."""
    array = as_numbers(values, name)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold numbers, but has dtype {array.dtype}.")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"{name} must be a vector or a matrix, but has shape {array.shape}.")
    if array.dtype not in (np.float32, np.float64):
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} holds a missing value or text: {error}.") from error
    ends = array.min(axis=0, initial=np.inf), array.max(axis=0, initial=-np.inf)
    extremes = np.array(ends, float).reshape(2, -1)
    if len(array) and not np.abs(extremes).max() <= LIMIT:
        check_finite(array, name)
        raise ValueError(f"{name} holds a value beyond {LIMIT:g}. Scale it down.")
    return np.require(array, requirements="A"), extremes


def check_not_negative(array: Array, name: str) -> None:
    if (negative := array < 0).any():
        row = np.unravel_index(negative.argmax(), array.shape)[0]
        raise ValueError(f"{name} is negative in row {row}.")


def as_weights(weights: ArrayLike | None, n_rows: int) -> Doubles | None:
    if weights is None:
        return None
    array = as_values(weights, "sample_weight").astype(np.float64, copy=False)
    if array.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {array.shape}, for {n_rows:,} rows.")
    check_not_negative(array, "sample_weight")
    return array


@dataclass(frozen=True)
class Moments(Saved, name="Moments"):
    """A row a group. The last three have a column for each column of values."""

    weight: Annotated[Doubles, Field("weight", PER_GROUP)]
    squared_weight: Annotated[Doubles, Field("squared_weight", PER_GROUP)]  # sums w * min(w, 1)
    origin: Annotated[Doubles, Field("origin", PER_CELL)]
    offset: Annotated[Doubles, Field("offset", PER_CELL)]  # the mean less the origin
    squares: Annotated[Doubles, Field("squares", PER_CELL)]

    @classmethod
    def of_rows(
        cls, numbers: Places, n_groups: int, values: Array, weights: Doubles | None
    ) -> "Moments":
        require_memory(8 * n_groups * (2 + 3 * values.shape[1]), "The table of groups")
        table = np.zeros((n_groups, 2 + 3 * values.shape[1]))
        for rows in chunks(len(numbers), 2**21 // values.shape[1]):
            add_moments(
                numbers[rows], values[rows], None if weights is None else weights[rows], table
            )
        return cls(table[:, 0], table[:, 1], table[:, 2::3], table[:, 3::3], table[:, 4::3])

    def take(self, groups: Any) -> "Moments":
        return Moments(*(array[groups] for array in vars(self).values()))

    def column(self, j: int) -> "Moments":
        cells = self.origin, self.offset, self.squares
        return Moments(self.weight, self.squared_weight, *(array[:, j : j + 1] for array in cells))

    @classmethod
    def of_totals(cls, n: Doubles, means: Doubles, squares: Doubles) -> "Moments":
        return cls(n, n, means[:, None], np.zeros((len(n), 1)), squares[:, None])

    @classmethod
    def stacked(cls, parts: Sequence["Moments"]) -> "Moments":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def merged(self, places: Places, n_groups: int) -> "Moments":
        """Each of these groups joins the one at its place (Chan, Golub and LeVeque, 1979)."""

        def sums(array: Doubles) -> Doubles:
            return np.column_stack([np.bincount(places, each, n_groups) for each in array.T])

        weights, origin = self.weight[:, None], np.zeros((n_groups, self.origin.shape[1]))
        origin[places[self.weight > 0]] = self.origin[self.weight > 0]
        gaps, total = self.origin - origin[places] + self.offset, sums(weights)
        offset = sums(weights * gaps) / np.where(total > 0, total, 1)
        squares = sums(self.squares + weights * (gaps - offset[places]) ** 2)
        squared_weight = sums(self.squared_weight[:, None])[:, 0]
        return Moments(total[:, 0], squared_weight, origin, offset, squares)

    @property
    def means(self) -> Doubles:
        return self.origin + self.offset

    @property
    def overall_mean(self) -> Doubles:
        return self.origin[0] + self.weight @ (self.means - self.origin[0]) / self.weight.sum()

    @property
    def sizes(self) -> Doubles:
        """How many plain rows each group is worth. A whole weight counts as that many rows, and
        weights up to 1 give Kish's effective size, which does not depend on their scale."""
        squared = np.where(self.squared_weight > 0, self.squared_weight, np.inf)
        return np.maximum(self.weight**2 / squared, 1)

    @property
    def plain_squares(self) -> Doubles:
        """The squares of that many plain rows."""
        return self.squares * (self.sizes / self.weight)[:, None]

    def variances(self, moderated: bool) -> tuple[Doubles, Doubles, float]:
        """The variance of each mean, its degrees of freedom, and those of the pooled variance.

        A moderated variance is as if the group had ten more rows with the pooled variance.
        Otherwise the pooled one serves only where a group shows no spread of its own.
        """
        sizes = self.sizes[:, None]
        squares, freedom = self.plain_squares, sizes - 1
        total = float(freedom.sum())
        if total > 1e-6:
            pooled = squares.sum(axis=0) / total
        else:  # with one row a group, all of the spread may be noise
            total = max(1.0, len(sizes) - 1)
            pooled = ((self.means - self.overall_mean) ** 2).sum(axis=0) / total
        prior = np.where(moderated | (squares <= 0) | (freedom < 0.5), PRIOR_ROWS, 0)
        variances = (squares + prior * pooled) / (freedom + prior) / sizes
        # Where the groups have one variance, a blend of estimates is steadier than either.
        share = prior / (freedom + prior)
        own = np.divide((1 - share) ** 2, freedom, out=np.zeros_like(share), where=freedom > 0)
        return variances, 1 / (own + share * (2 - share) / total), total
