"""From means and their variances to estimates, for any kind of similarity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Doubles
from .._util.validation import check_choice, check_real, is_auto
from ._constant import constant_spread, estimated_spread, minimax_spread, shrink_together
from ._graph import Graph, as_similarity
from ._moments import as_values, check_not_negative


@dataclass(frozen=True)
class Shrunk:
    estimates: Doubles
    squared_errors: Doubles
    gamma: Doubles  # for each column
    constant: Doubles  # each column's constant similarity; NaN for a matrix


class Shrinkage:
    """A checked similarity and gamma."""

    def __init__(self, similarity: Any, gamma: Any) -> None:
        self.gamma = None if is_auto(gamma) else check_real(gamma, "gamma", 0, 1e100)
        self.rule, self.matrix = None, None
        if isinstance(similarity, str):
            self.rule = check_choice(similarity, "similarity", ("auto", "constant", "minimax"))
        else:
            self.matrix = as_similarity(similarity)

    def __call__(
        self, means: Doubles, variances: Doubles, freedom: float = np.inf, errors: bool = True
    ) -> Shrunk:
        """Each column alone. `freedom` is that of the variances."""
        if self.matrix is not None and self.matrix.shape[0] != len(means):
            raise ValueError(
                f"similarity has {self.matrix.shape[0]:,} rows, for {len(means):,} groups."
            )
        # Differences from a central value keep their digits, however large the values are.
        origin = np.median(means, axis=0)
        columns = [
            self._along_graph(y, v, errors) if self.rule is None else self._together(y, v, freedom)
            for y, v in zip((means - origin).T, variances.T, strict=True)
        ]
        estimates, *rest = (np.array(part).T for part in zip(*columns, strict=True))
        return Shrunk(estimates + origin, *rest)

    def _along_graph(self, means: Doubles, variances: Doubles, errors: bool) -> tuple[Any, ...]:
        graph, n = Graph(self.matrix, means, variances), len(means)
        strength = graph.best_strength() if self.gamma is None else self.gamma / n
        squared = graph.squared_errors(strength) if errors else variances
        return graph.estimates(strength), squared, strength * n, np.nan

    def _together(self, means: Doubles, variances: Doubles, freedom: float) -> tuple[Any, ...]:
        gamma = 1.0 if self.gamma is None else self.gamma
        if len(means) < 2:
            spread = np.inf
        elif self.rule == "auto":
            spread = estimated_spread(means, variances, freedom)
        else:
            spread = constant_spread(means) if self.rule == "constant" else minimax_spread(means)
        estimates, squared = shrink_together(means, variances, spread / gamma if gamma else np.inf)
        return estimates, squared, gamma, 1 / spread if spread else np.inf


def multi_task_average(
    means: ArrayLike, variances: ArrayLike, similarity: Any = "auto", *, gamma: float | str = 1.0
) -> Doubles:
    """Multi-task averaging from summary statistics: (I + (gamma / T) diag(variances) L)^-1 means.

    Parameters
    ----------
    means : array-like of shape (T,) or (T, n_columns)
    variances : array-like of the same shape
        Those of the means: each group's variance divided by its number of rows.
    similarity, gamma
        As in `MultiTaskAveraging`.

    Examples
    --------
    >>> multi_task_average([0, 3], [1, 1], [[0, 2], [2, 0]])
    array([1., 2.])
    """
    y, v = (
        as_values(*pair).astype(np.float64) for pair in [(means, "means"), (variances, "variances")]
    )
    if y.shape != v.shape or not len(y):
        raise ValueError(
            f"means has shape {y.shape} and variances {v.shape}. They must match, and not be empty."
        )
    check_not_negative(v, "variances")
    shrunk = Shrinkage(similarity, gamma)(
        y.reshape(len(y), -1), v.reshape(len(y), -1), errors=False
    )
    return shrunk.estimates.reshape(y.shape)


def two_task_similarity(gap: float) -> Doubles:
    """The similarity with the least risk for two groups whose true means differ by `gap`.

    It is 2 / gap^2, whatever their variances, for gamma = 1.

    Examples
    --------
    >>> two_task_similarity(2.0)
    array([[0. , 0.5],
           [0.5, 0. ]])
    """
    size = check_real(abs(gap), "The size of gap", 1e-50)
    return 2 / size / size * (1 - np.eye(2))
