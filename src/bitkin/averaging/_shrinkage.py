"""From means and their variances to estimates, for any kind of similarity."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles
from .._util.validation import check_choice, check_real, is_auto
from ._constant import constant_variance, estimated_variance, minimax_variance, shrink_together
from ._graph import Graph, as_similarity
from ._labelled import index_of, labels_of, places_of
from ._moments import as_values, check_not_negative


class Shrunk(NamedTuple):
    estimates: Doubles
    squared_errors: Doubles
    gamma: float
    constant: float  # the constant similarity; NaN for a matrix


class Shrinkage:
    """A checked similarity and gamma."""

    def __init__(self, similarity: Any, gamma: Any) -> None:
        self.gamma = None if is_auto(gamma) else check_real(gamma, "gamma", 0, 1e100)
        self.rule, self.matrix, self.labels = None, None, None
        if isinstance(similarity, str):
            self.rule = check_choice(similarity, "similarity", ("auto", "constant", "minimax"))
        else:
            self.labels, matrix = labels_of(similarity)
            self.matrix = as_similarity(matrix)

    def variances(self, kind: str) -> str:
        """The paper's rules take each group's own variance, unless another kind is asked for."""
        return "sample" if kind == "auto" and self.rule in ("constant", "minimax") else kind

    def for_groups(self, names: Array) -> Self:
        """With a labelled similarity put in the order of these groups."""
        if self.labels is None or self.matrix is None:
            return self
        ordered, places = copy.copy(self), places_of(names, self.labels, "The similarity")
        ordered.matrix, ordered.labels = self.matrix[np.ix_(places, places)], None
        return ordered

    @property
    def n_groups(self) -> int:
        """How many there must be: 0 unless a matrix gives them by their places."""
        return 0 if self.matrix is None or self.labels is not None else self.matrix.shape[0]

    def check_labels(self, names: Array) -> None:
        if self.labels is not None:
            places_of(names, self.labels, "The similarity")

    def check_size(self, n_groups: int) -> None:
        if self.matrix is not None and self.labels is None and self.n_groups != n_groups:
            raise ValueError(f"similarity has {self.n_groups:,} rows, for {n_groups:,} groups.")

    def __call__(
        self, means: Doubles, variances: Doubles, freedom: float = np.inf, errors: bool = True
    ) -> Shrunk:
        """For one column. `freedom` is that of the variances."""
        self.check_size(len(means))
        # Differences from a central value keep their digits, however large the values are.
        origin = np.median(means)
        if self.rule is None:
            graph, n = Graph(self.matrix, means - origin, variances), len(means)
            strength = graph.best_strength() if self.gamma is None else self.gamma / n
            squared = graph.squared_errors(strength) if errors else variances
            return Shrunk(graph.estimates(strength) + origin, squared, strength * n, np.nan)
        gamma, means = 1.0 if self.gamma is None else self.gamma, means - origin
        if len(means) < 2:
            between = np.inf
        elif self.rule == "auto":
            between = estimated_variance(means, variances, freedom)
        else:
            between = (
                constant_variance(means) if self.rule == "constant" else minimax_variance(means)
            )
        estimates, squared = shrink_together(means, variances, between / gamma if gamma else np.inf)
        return Shrunk(estimates + origin, squared, gamma, 1 / between if between else np.inf)


def multi_task_average(
    means: ArrayLike, variances: ArrayLike, similarity: Any = "auto", *, gamma: float | str = 1.0
) -> Doubles:
    """Multi-task averaging from summary statistics: (I + (gamma / T) diag(variances) L)^-1 means.

    Parameters
    ----------
    means : array-like of shape (T,) or (T, n_columns)
    variances : array-like of the same shape
        Those of the means: each group's variance divided by its number of rows.
    similarity, gamma : optional
        As in `MultiTaskAveraging`. A labelled similarity is matched to the index of `means`, if
        that is a pandas object.

    Returns
    -------
    float64 array of the shape of `means`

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
    shrinkage = Shrinkage(similarity, gamma)
    if (names := index_of(means)) is not None:
        if (others := index_of(variances)) is not None:
            v = v[places_of(names, others, "variances")]
        shrinkage = shrinkage.for_groups(names)
    shrinkage.labels = None  # with nothing to match them to, the rows are in the order of the means
    pairs = zip(y.reshape(len(y), -1).T, v.reshape(len(y), -1).T, strict=True)
    columns = [shrinkage(*pair, errors=False).estimates for pair in pairs]
    return np.column_stack(columns).reshape(y.shape)


def two_task_similarity(gap: float) -> Doubles:
    """The similarity with the least risk for two groups whose true means differ by `gap`.

    It is 2 / gap^2, whatever their variances, for gamma = 1.

    Parameters
    ----------
    gap : float

    Returns
    -------
    float64 array of shape (2, 2)

    Examples
    --------
    >>> two_task_similarity(2.0)
    array([[0. , 0.5],
           [0.5, 0. ]])
    """
    size = check_real(abs(gap), "The size of gap", 1e-50)
    return 2 / size / size * (1 - np.eye(2))
