"""How good each row's top k labels are.

`Y_true` is a 0/1 matrix, a list of collections of labels, or one label a row. `labels` is what
`predict_topk` gives: columns of the matrix, or names. A row with no true label scores 0.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.validation import check_2d, check_choice, check_int, check_real
from ..io.format import Field, Saved

Propensities = ArrayLike | Mapping[Any, float]


@dataclass(frozen=True)
class _Ranking:
    truth: Any  # CSR
    names: NDArray[Any] | None  # of its columns, where the labels were not given as a matrix
    places: NDArray[np.int64]  # the column of each predicted label, or -1
    hits: NDArray[np.bool_]

    @property
    def sizes(self) -> NDArray[Any]:
        return np.diff(self.truth.indptr)


def _as_truth(Y: Any) -> tuple[NDArray[Any] | None, Any]:
    from .._util.labels import encode_labels  # loads SciPy

    # A matrix of one column would make no sense, so such lists are of label numbers.
    is_column = isinstance(Y, list | tuple) and all(
        isinstance(r, list | tuple) and len(r) == 1 for r in Y
    )
    form, names, matrix = encode_labels(list(map(set, Y)) if is_column else Y, None)
    return names if form in ("sets", "classes") else None, matrix


def _rank(Y_true: Any, labels: ArrayLike, k: int) -> _Ranking:
    names, truth = _as_truth(Y_true)
    if (
        names is None
        and truth.shape[1] == 2
        and isinstance(Y_true, list)
        and (np.diff(truth.indptr) == 1).all()
    ):
        warnings.warn(
            "Y_true is taken as a 0/1 matrix. If its rows list labels, pass sets.", stacklevel=3
        )
    top = np.asarray(labels)
    check_2d(top, "labels", "item")
    if len(top) != truth.shape[0] or not len(top):
        raise ValueError(f"Y_true has {truth.shape[0]:,} rows, and labels has {len(top):,}.")
    top = top[:, : check_int(k, "k", 1, top.shape[1])]
    if names is None:
        if top.dtype.kind not in "iu":
            raise TypeError(
                f"Y_true is a matrix, so labels must be its columns, but has dtype {top.dtype}. "
                "Pass the second array that predict_topk returns, or give Y_true as names."
            )
        if top.max() >= truth.shape[1]:
            raise ValueError(f"labels holds {top.max()}, but Y_true has {truth.shape[1]} columns.")
        places = np.maximum(top.astype(np.int64), -1)
    else:
        if len(names) and isinstance(names[0], str) != isinstance(top[0, 0], str):
            raise TypeError("One of Y_true and labels holds text, and the other numbers.")
        lookup = {name: place for place, name in enumerate(names.tolist())}
        places = np.array([[lookup.get(name, -1) for name in row] for row in top.tolist()])
    ordered = np.sort(places, axis=1)
    twice = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    if (repeated := twice.any(axis=1)).any():
        raise ValueError(f"Row {repeated.argmax()} of labels holds a label twice.")
    rows, width = np.arange(len(top)), truth.shape[1] + 1
    true_pairs = np.repeat(rows, np.diff(truth.indptr)) * width + truth.indices
    return _Ranking(truth, names, places, np.isin(rows[:, None] * width + places, true_pairs))


def precision_at_k(
    Y_true: Any, labels: ArrayLike, k: int, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of the top k labels that are true.

    Parameters
    ----------
    Y_true : labels
        A 0/1 matrix, a list of collections of labels, or one label a row. A row with none scores 0.
    labels : array-like of shape (n, k or more)
        From `predict_topk`: columns of the matrix, or names.
    k : int
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> precision_at_k([["a"], ["b", "c"]], [["a", "b"], ["c", "b"]], 2)
    0.75
    """
    shares = _rank(Y_true, labels, k).hits.mean(axis=1)
    weights = None if sample_weight is None else np.asarray(sample_weight)
    return float(np.average(shares, weights=weights))


def recall_at_k(Y_true: Any, labels: ArrayLike, k: int) -> float:
    """The share of a row's true labels that are in its top k, averaged over the rows.

    Parameters
    ----------
    Y_true : labels
        A 0/1 matrix, a list of collections of labels, or one label a row. A row with none scores 0.
    labels : array-like of shape (n, k or more)
        From `predict_topk`: columns of the matrix, or names.
    k : int

    Returns
    -------
    float

    Examples
    --------
    >>> recall_at_k([["a"], ["b", "c"]], [["a"], ["c"]], 1)
    0.75
    """
    ranking = _rank(Y_true, labels, k)
    return float(np.mean(ranking.hits.sum(axis=1) / np.maximum(ranking.sizes, 1)))


def ndcg_at_k(Y_true: Any, labels: ArrayLike, k: int) -> float:
    """Normalised discounted cumulative gain: a true label at rank r gains 1 / log2(r + 1).

    Parameters
    ----------
    Y_true : labels
        A 0/1 matrix, a list of collections of labels, or one label a row. A row with none scores 0.
    labels : array-like of shape (n, k or more)
        From `predict_topk`: columns of the matrix, or names.
    k : int

    Returns
    -------
    float

    Examples
    --------
    >>> round(ndcg_at_k([["a"]], [["b", "a"]], 2), 3)
    0.631
    """
    ranking = _rank(Y_true, labels, k)
    gains = 1 / np.log2(np.arange(2, k + 2))
    return float(np.mean(ranking.hits @ gains / gains.cumsum()[np.clip(ranking.sizes, 1, k) - 1]))


def coverage_at_k(Y_true: Any, labels: ArrayLike, k: int) -> float:
    """The share of the labels in `Y_true` that are rightly in the top k of at least one row.

    Parameters
    ----------
    Y_true : labels
        A 0/1 matrix, a list of collections of labels, or one label a row. A row with none scores 0.
    labels : array-like of shape (n, k or more)
        From `predict_topk`: columns of the matrix, or names.
    k : int

    Returns
    -------
    float

    Examples
    --------
    >>> coverage_at_k([["a"], ["a", "b"]], [["a"], ["a"]], 1)
    0.5
    """
    ranking = _rank(Y_true, labels, k)
    n_found = len(np.unique(ranking.places[ranking.hits]))
    return n_found / max(1, len(np.unique(ranking.truth.indices)))


def psprecision_at_k(Y_true: Any, labels: ArrayLike, k: int, propensities: Propensities) -> float:
    """Propensity-scored precision, in which a rare label counts for more.

    It is the sum over all rows of 1 / p for the true labels in the top k, divided by the largest
    such sum possible. `propensities` comes from `label_propensities`. A name that it lacks gets
    its least value.

    Parameters
    ----------
    Y_true : labels
        A 0/1 matrix, a list of collections of labels, or one label a row. A row with none scores 0.
    labels : array-like of shape (n, k or more)
        From `predict_topk`: columns of the matrix, or names.
    k : int
    propensities : array-like of shape (n_labels,), or mapping

    Returns
    -------
    float

    Examples
    --------
    >>> psprecision_at_k([["a", "b"]], [["a"]], 1, {"a": 1.0, "b": 0.25})
    0.25
    """
    ranking = _rank(Y_true, labels, k)
    gains, truth = 1 / _by_column(propensities, ranking), ranking.truth
    rows = np.repeat(np.arange(truth.shape[0]), ranking.sizes)
    best_first = gains[truth.indices][np.lexsort((-gains[truth.indices], rows))]
    best = best_first[np.arange(truth.nnz) - truth.indptr[rows] < k].sum()
    return float(gains[ranking.places[ranking.hits]].sum() / best) if best else 0.0


def _by_column(propensities: Propensities, ranking: _Ranking) -> NDArray[np.float64]:
    n_labels = ranking.truth.shape[1]
    names = np.arange(n_labels) if ranking.names is None else ranking.names
    if isinstance(propensities, Mapping):
        least = min(propensities.values())
        values = np.array([propensities.get(name, least) for name in names.tolist()], float)
    elif names.dtype.kind not in "iu":
        raise TypeError("Y_true holds names, so propensities must map names to numbers.")
    else:
        values = np.asarray(propensities, float)
        by_column = ranking.names is None
        fits = len(values) == n_labels if by_column else len(values) > names.max(initial=-1)
        if values.ndim != 1 or not fits:
            raise ValueError(f"propensities has shape {values.shape}, not one value a label.")
        values = values[names]
    if not ((values > 0) & (values <= 1)).all():
        raise ValueError("Propensities must be above 0 and at most 1. Are these their inverses?")
    return values


def label_propensities(Y_train: Any, *, A: float = 0.55, B: float = 1.5) -> Any:
    """Each label's chance of being given where it applies (Jain, Prabhu and Varma, 2016).

    With N rows, of which n have the label, 1 / p = 1 + (ln N - 1) ((B + 1) / (n + B))^A.

    Parameters
    ----------
    Y_train : labels
        A 0/1 matrix, a list of collections of labels, or one label a row.
    A, B : float

    Returns
    -------
    array of shape (n_labels,), or dict
        A dictionary where `Y_train` holds names.

    Examples
    --------
    >>> label_propensities([[1, 0]] * 99 + [[0, 1]]).round(2)
    array([0.68, 0.22])
    """
    A, B = check_real(A, "A"), check_real(B, "B", above=True)
    names, matrix = _as_truth(Y_train)
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    values = propensities_of_counts(counts, matrix.shape[0], A, B)
    return values if names is None else dict(zip(names.tolist(), values.tolist(), strict=True))


def propensities_of_counts(
    counts: NDArray[Any], n_rows: int, A: float = 0.55, B: float = 1.5
) -> NDArray[np.float64]:
    return 1 / (1 + max(0, np.log(max(1, n_rows)) - 1) * ((B + 1) / (counts + B)) ** A)


MEASURES: dict[str, Any] = {
    "precision": precision_at_k,
    "recall": recall_at_k,
    "ndcg": ndcg_at_k,
    "coverage": coverage_at_k,
    "psprecision": psprecision_at_k,
}


@dataclass(frozen=True)
class _Scorer(Saved, name="TopKScorer"):
    measure: Annotated[str, Field("measure")]
    k: Annotated[int, Field("k")]
    extra: Annotated[tuple[Any, ...], Field("extra", tuple)]

    def __call__(self, estimator: Any, X: Any, Y: Any) -> float:
        while not hasattr(estimator, "predict_topk"):
            if hasattr(estimator, "best_estimator_"):
                estimator = estimator.best_estimator_
            elif hasattr(estimator, "steps"):
                X = estimator[:-1].transform(X) if len(estimator) > 1 else X
                estimator = estimator[-1]
            else:
                raise TypeError(f"{type(estimator).__name__} has no predict_topk.")
        return MEASURES[self.measure](Y, estimator.predict_topk(X, self.k)[1], self.k, *self.extra)


def topk_scorer(
    measure: str = "precision", k: int = 5, propensities: Propensities | None = None
) -> Any:
    """A `scoring` for `GridSearchCV` and the like, for a tagger or a `Pipeline` that ends in one.

    Parameters
    ----------
    measure : {"precision", "recall", "ndcg", "coverage", "psprecision"}
    k : int
    propensities : optional
        For "psprecision", from `label_propensities`.

    Returns
    -------
    callable
    """
    check_choice(measure, "measure", MEASURES)
    if (measure == "psprecision") == (propensities is None):
        raise ValueError('propensities are needed for "psprecision", and only for it.')
    return _Scorer(measure, check_int(k, "k", 1), () if propensities is None else (propensities,))
