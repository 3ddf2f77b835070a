"""Multi-task averaging from rows of values and groups."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.special
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._kernels.arrays import Array, Doubles
from .._learner import Learner
from .._util.estimators import unchanged_on_error
from .._util.validation import check_choice, check_real
from ..io.format import Dense, Field, State, blank, restore, without_underscores
from ._groups import number_groups, places_among
from ._moments import PER_CELL, PER_GROUP, Moments
from ._shrinkage import Shrinkage
from ._summary import Summary, check_same_kind

_ESTIMATES = PER_GROUP, PER_CELL
_OF_COLUMNS = float, Dense(np.float64, "columns")


def _from_version_1(state: State) -> State:
    if "_moments_" in state:
        state["_moments_"] = restore(blank("Moments"), state["_moments_"], 1)  # it was a dictionary
    estimated = "sample_means_ variances_ means_ std_errors_ overall_mean_ gamma_ similarity_"
    private = "_moments_ _shape_ _weighted_ _freedom_"
    return without_underscores(f"groups_ counts_ {private} {estimated}")(state)


class MultiTaskAveraging(Learner, name="MultiTaskAveraging"):
    """Estimate each group's mean, borrowing from similar groups where its own rows are few.

    With T groups whose sample means y have variances v, and L the Laplacian of the similarity,
    the estimates are (I + (gamma / T) diag(v) L)^-1 y (Feldman, Gupta and Frigyik, 2012).

    Parameters
    ----------
    similarity : {"auto", "constant", "minimax"}, or a dense or sparse matrix of shape (T, T)
        The three names give every pair one similarity. "auto" estimates it as a mixed model
        would; the other two are the paper's rules, which shrink less. A matrix is not negative,
        and is in sorted order of the groups. See `neighbor_similarity` and `parent_similarity`.
    gamma : float or "auto"
        The strength of the shrinking. For a matrix, "auto" is the value with the greatest
        marginal likelihood; otherwise it is 1.
    variances : {"auto", "moderated", "sample"}
        "moderated" blends each group's variance with the pooled one. "sample" is the group's own,
        unless it has one row or no spread. "auto" is "sample" for the paper's two rules.

    Attributes
    ----------
    groups_ : array of shape (T,), sorted
    means_, std_errors_ : arrays of shape (T,), or (T, n_columns) for several columns of values
        The estimates and their standard errors.
    sample_means_, variances_ : the same shape
        y and v.
    counts_ : array of shape (T,)
        The rows of each group or, with weights, their sum.
    overall_mean_ : the mean of all rows
    gamma_, similarity_ : the strength and the constant similarity used; that is NaN for a matrix

    Examples
    --------
    >>> values = [4, 6, 5, 7, 3, 5, 6, 4, 9]
    >>> model = MultiTaskAveraging().fit(values, list("aabbccdde"))
    >>> model.sample_means_
    array([5., 6., 4., 5., 9.])
    >>> bool(model.means_[-1] < 9)
    True
    """

    groups_: Annotated[Array, Field("groups", Dense(np.generic, "groups"))]
    counts_: Annotated[Array, Field("counts", Dense(np.number, "groups"))]
    _moments_: Annotated[Moments, Field("moments")]
    _shape_: Annotated[tuple[int, ...], Field("shape", tuple)]  # of one row's values
    _weighted_: Annotated[bool, Field("weighted")]
    # These wait until `partial_fit` has seen every group of a similarity matrix.
    sample_means_: Annotated[Doubles, Field("sample_means", *_ESTIMATES, optional=True)]
    variances_: Annotated[Doubles, Field("variances", *_ESTIMATES, optional=True)]
    means_: Annotated[Doubles, Field("means", *_ESTIMATES, optional=True)]
    std_errors_: Annotated[Doubles, Field("std_errors", *_ESTIMATES, optional=True)]
    _freedom_: Annotated[Doubles, Field("freedom", *_ESTIMATES, optional=True)]
    overall_mean_: Annotated[Any, Field("overall_mean", *_OF_COLUMNS, optional=True)]
    gamma_: Annotated[Any, Field("gamma", *_OF_COLUMNS, optional=True)]
    similarity_: Annotated[Any, Field("similarity", *_OF_COLUMNS, optional=True)]
    _migrations = {1: _from_version_1}

    def __init__(
        self,
        similarity: Any = "auto",
        *,
        gamma: float | Literal["auto"] = 1.0,
        variances: Literal["auto", "moderated", "sample"] = "auto",
    ):
        self._keep_parameters(locals())

    def fit(self, values: ArrayLike, groups: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the means.

        Parameters
        ----------
        values : array-like of shape (n,) or (n, n_columns)
        groups : array-like of shape (n,)
            Strings, numbers or a categorical.
        sample_weight : array-like of shape (n,), optional
            A whole weight counts as that many rows. Weights of at most 1 only say how much each
            row matters, whatever their scale. A group with no weight is left out.
        """
        return self._fit(Summary.of(values, groups, sample_weight), partial=False)

    def partial_fit(
        self, values: ArrayLike, groups: Any, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add more rows. The result is that of one `fit` on all the rows so far.

        With a similarity matrix, there are estimates once all of its groups have been seen.
        """
        return self._fit(Summary.of(values, groups, sample_weight), partial=True)

    def predict(self, groups: Any) -> Doubles:
        """The estimate for each given group. An unseen or missing one gets the overall mean."""
        self._check_estimated()
        numbered = number_groups(groups, "groups")
        check_same_kind(self.groups_, numbered.names[~numbered.missing()])
        estimates = np.concatenate([self.means_, [self.overall_mean_]])
        return estimates[places_among(self.groups_, numbered.names)][numbered.numbers]

    def interval(self, level: float = 0.95) -> tuple[Doubles, Doubles]:
        """The low and high ends of an interval for each true mean.

        About that share of the intervals hold their true mean, counted over the groups. One group
        that is truly far from all the others is covered less often.
        """
        self._check_estimated()
        if check_real(level, "level", 0, 1, above=True) == 1:
            raise ValueError("level must be below 1.")
        half = scipy.special.stdtrit(self._freedom_, (1 + level) / 2) * self.std_errors_
        return self.means_ - half, self.means_ + half

    def _fit(self, summary: Summary, partial: bool) -> Self:
        shrinkage = Shrinkage(self.similarity, self.gamma)
        kind = check_choice(self.variances, "variances", ("auto", "moderated", "sample"))
        if partial and hasattr(self, "_moments_"):
            summary = Summary(self.groups_, self._moments_, self._shape_, self._weighted_) + summary
        names, moments = summary.names, summary.moments
        if not len(names):
            raise ValueError("There are no rows, or every sample_weight is zero.")
        with unchanged_on_error(self):
            self._moments_, self._shape_ = moments, summary.shape
            self.groups_, self._weighted_ = names, summary.weighted
            self.counts_ = moments.weight.astype(np.float64 if summary.weighted else np.int64)
            if partial and shrinkage.matrix is not None and len(names) < shrinkage.matrix.shape[0]:
                self.__dict__.pop("means_", None)
            else:
                papers = shrinkage.rule in ("constant", "minimax")
                self._estimate(
                    moments, shrinkage, kind == "moderated" or (kind == "auto" and not papers)
                )
        return self

    def _estimate(self, moments: Moments, shrinkage: Shrinkage, moderated: bool) -> None:
        variances, freedom, pooled_freedom = moments.variances(moderated)
        shrunk = shrinkage(moments.means, variances, pooled_freedom)

        def shaped(array: Doubles) -> Any:
            return array if self._shape_ else array[..., 0][()]

        self.sample_means_, self.variances_ = shaped(moments.means), shaped(variances)
        self.means_ = shaped(shrunk.estimates)
        self.std_errors_ = shaped(np.sqrt(shrunk.squared_errors))
        self.gamma_, self.similarity_ = shaped(shrunk.gamma), shaped(shrunk.constant)
        self.overall_mean_, self._freedom_ = shaped(moments.overall_mean), shaped(freedom)

    def _check_estimated(self) -> None:
        check_is_fitted(self)
        if not hasattr(self, "means_"):
            raise NotFittedError(
                f"Only {len(self.groups_):,} of the similarity's groups have been seen so far."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        tags.target_tags.required = True
        return tags


def fit_summary(estimator: MultiTaskAveraging, summary: Summary) -> None:
    """As `fit`, on rows that have been summed up elsewhere."""
    estimator._fit(summary, partial=False)
