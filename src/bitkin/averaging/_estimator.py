"""Multi-task averaging from rows of values and groups."""

import operator
import warnings
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._kernels.arrays import Array, Doubles
from .._learner import Learner
from .._util.validation import check_choice
from ..io.format import Dense, Field, State
from ._backlog import Backlog
from ._estimates import check_level, ends_of, estimate, warnings_for
from ._groups import number_groups
from ._moments import PER_CELL, PER_GROUP, Moments
from ._shrinkage import Shrinkage
from ._summary import Summary

_ESTIMATES = PER_GROUP, PER_CELL
_OF_COLUMNS = float, Dense(np.float64, "columns")
_ESTIMATED = {  # each attribute's field in `Estimates`
    "means_": "means",
    "std_errors_": "std_errors",
    "variances_": "variances",
    "_freedom_": "freedom",
    "gamma_": "gamma",
    "similarity_": "constant",
}


class MultiTaskAveraging(Learner, name="MultiTaskAveraging"):
    """Estimate each group's mean, borrowing from similar groups where its own rows are few.

    With T groups whose sample means y have variances v, and L the Laplacian of the similarity,
    the estimates are (I + (gamma / T) diag(v) L)^-1 y (Feldman, Gupta and Frigyik, 2012).

    Parameters
    ----------
    similarity : {"auto", "constant", "minimax"}, or a dense or sparse matrix of shape (T, T)
        The three names give every pair one similarity. "auto" estimates it as a mixed model
        would; the other two are the paper's rules, which shrink less. A matrix is not negative,
        and is in sorted order of the groups; a pandas frame is matched to them by its labels. See
        `neighbor_similarity` and `parent_similarity`.
    gamma : float or "auto"
        The strength of the shrinking. For a matrix, "auto" is the value with the greatest
        marginal likelihood; otherwise it is 1.
    variances : {"auto", "moderated", "sample"}
        "auto" suits values of any shape: a group's own variance counts only as far as its mean does
        not explain it. "moderated" blends each group's variance with the pooled one, which suits
        only bell curves. "sample" is the group's own, unless it has one row or no spread; the
        paper's two rules take "auto" to mean that.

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
    _extremes_: Annotated[Doubles, Field("extremes", Dense(np.float64, 2, "columns"))]
    # These wait until `partial_fit` has seen every group of a similarity matrix.
    sample_means_: Annotated[Doubles, Field("sample_means", *_ESTIMATES, optional=True)]
    variances_: Annotated[Doubles, Field("variances", *_ESTIMATES, optional=True)]
    means_: Annotated[Doubles, Field("means", *_ESTIMATES, optional=True)]
    std_errors_: Annotated[Doubles, Field("std_errors", *_ESTIMATES, optional=True)]
    _freedom_: Annotated[Doubles, Field("freedom", *_ESTIMATES, optional=True)]
    overall_mean_: Annotated[Any, Field("overall_mean", *_OF_COLUMNS, optional=True)]
    gamma_: Annotated[Any, Field("gamma", *_OF_COLUMNS, optional=True)]
    similarity_: Annotated[Any, Field("similarity", *_OF_COLUMNS, optional=True)]
    _forms_: Annotated[Doubles, Field("forms", Dense(np.float64, "columns", 2), optional=True)]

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
            Any that pandas can group by. Several columns of a frame are taken as tuples.
        sample_weight : array-like of shape (n,), optional
            A whole weight counts as that many rows. Weights of at most 1 only say how much each
            row matters, whatever their scale. A group with no weight is left out.

        Returns
        -------
        self
        """
        return self._fit(Summary.of(values, groups, sample_weight), *self._settings())

    def partial_fit(
        self, values: ArrayLike, groups: Any, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add more rows. The result is that of one `fit` on all the rows so far.

        The estimates are made when they are next asked for. With a similarity matrix, there are
        estimates once all of its groups have been seen.

        Parameters
        ----------
        values : array-like of shape (n,) or (n, n_columns)
        groups : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        self
        """
        summary, backlog = Summary.of(values, groups, sample_weight), vars(self).get("_backlog_")
        given = self.similarity, self.gamma, self.variances
        if not backlog or any(map(operator.is_not, backlog.given, given)):
            known = [self._summary()] if hasattr(self, "_moments_") else []
            backlog = Backlog(given, self._settings(), known)
        backlog.add(summary)
        self.__dict__ = self._unfitted() | {"_backlog_": backlog}
        return self

    def predict(self, groups: Any) -> Doubles:
        """The estimate for each given group. An unseen or missing one gets the overall mean.

        Parameters
        ----------
        groups : array-like of shape (n,)

        Returns
        -------
        float64 array of shape (n,) or (n, n_columns)
        """
        self._check_estimated()
        numbered = number_groups(groups, "groups")
        estimates = np.concatenate([self.means_, [self.overall_mean_]])
        return estimates[numbered.places_in(self.groups_)][numbered.numbers]

    def interval(self, level: float = 0.95) -> tuple[Doubles, Doubles]:
        """The low and high ends of an interval for each true mean.

        About that share of the intervals hold their true mean, counted over the groups. One group
        that is truly far from all the others is covered less often. Intervals of rates and
        amounts are lopsided, and stay within the range that the values can have.

        Parameters
        ----------
        level : float
            Between 0 and 1.

        Returns
        -------
        low, high : float64 arrays of shape (n_groups,) or (n_groups, n_columns)
        """
        self._check_estimated()
        level, shape = check_level(level), self.means_.shape
        arrays = (
            a.reshape(shape[0], -1).T for a in (self.means_, self.std_errors_, self._freedom_)
        )
        columns = zip(*arrays, self._forms_, self._extremes_.T, strict=True)
        low, high = np.stack([ends_of(level, *column) for column in columns], axis=2)
        return low.reshape(shape), high.reshape(shape)

    def _settings(self) -> tuple[Shrinkage, str]:
        kind = check_choice(self.variances, "variances", ("auto", "moderated", "sample"))
        return Shrinkage(self.similarity, self.gamma), kind

    def _fit(
        self, summary: Summary, shrinkage: Shrinkage, kind: str, partial: bool = False
    ) -> Self:
        """Replace every fitted attribute, all at once."""
        names, moments, shape = summary.names, summary.moments, summary.shape
        if not len(names):
            raise ValueError("There are no rows, or every sample_weight is zero.")
        fitted = {"groups_": names, "_moments_": moments, "_shape_": shape}
        fitted |= {"_weighted_": summary.weighted, "_extremes_": summary.extremes}
        fitted["counts_"] = moments.weight.astype(np.float64 if summary.weighted else np.int64)
        if not (partial and len(names) < shrinkage.n_groups):
            columns = estimate(moments, shrinkage.for_groups(names), kind)
            for message in {m: 0 for c in columns for m in warnings_for(c, names[c.outliers])}:
                warnings.warn(message, stacklevel=3)
            arrays = {"sample_means_": moments.means, "overall_mean_": moments.overall_mean}
            for attribute, field in _ESTIMATED.items():
                arrays[attribute] = np.stack([getattr(each, field) for each in columns], axis=-1)
            fitted |= {
                name: array if shape else array[..., 0][()] for name, array in arrays.items()
            }
            fitted["_forms_"] = np.array([each.form for each in columns], float)
        self.__dict__ = self._unfitted() | fitted
        return self

    def _unfitted(self) -> dict[str, Any]:
        mine = {name for name in self._fields if name.endswith("_")} | {"_backlog_"}
        return {name: value for name, value in vars(self).items() if name not in mine}

    def _summary(self) -> Summary:
        return Summary(self.groups_, self._moments_, self._shape_, self._weighted_, self._extremes_)

    def _catch_up(self) -> None:
        """Make the estimates that `partial_fit` has put off."""
        if backlog := vars(self).get("_backlog_"):
            shrinkage, kind = backlog.settings
            self._fit(backlog.total(), shrinkage, kind, partial=True)

    def __getattr__(self, name: str) -> Any:
        if name in self._fields and name.endswith("_"):
            self._catch_up()
        return object.__getattribute__(self, name)

    def _contents(self) -> State:
        self._catch_up()
        return super()._contents()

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
    estimator._fit(summary, *estimator._settings())
