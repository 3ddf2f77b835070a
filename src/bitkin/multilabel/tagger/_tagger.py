"""The recommended tagger."""

from typing import Any, Literal, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Floats, Matrix, Places
from ..._linalg.products import add_and_select
from ..._linalg.rows import lowest
from ..._util.estimators import unchanged_on_error
from ..._util.labels import decode_labels
from ..._util.validation import check_int, check_penalty, check_real, is_auto
from ...storage import IdsLike
from ..core import Scorer
from ._explanation import Explanation, as_one_row, reasons
from ._model import Items, Model
from ._records import (
    are_among,
)
from ._reranker import Reranker, sigmoid
from ._sparse import as_sparse
from ._state import TaggerState
from ._thresholds import threshold_at


class Tagger(TaggerState, name="Tagger"):
    """The recommended tagger, with nothing to tune. Its scores are calibrated probabilities.

    Neighbouring training rows and a linear model for each label pick up to 100 candidate labels for
    a row, and a small model then reranks them. So a prediction never looks at every label. It
    chooses its own feature weighting, so X may hold counts, 0 and 1, tf-idf weights, embeddings or
    measurements.

    Parameters
    ----------
    tail_weight : float
        From 0, the most precise, to 1, which finds the most rare labels. It multiplies a label's
        odds by its inverse propensity to this power, relative to a typical suggestion's. Past 1,
        rare labels are favoured more than they repay. Changing it needs no new fit.
    threshold : float or "auto"
        `predict` gives the labels that score above it. "auto" is `threshold_`. Changing it needs
        no new fit.
    alpha : float or "auto"
        The penalty of the linear models, on the weighted features. For the ridge regression of a
        small problem, "auto" validates it on held-out rows.
    n_threads : int, optional
        The default is every CPU that the process may use. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    classes_ : array of shape (n_labels,)
    weighting_ : str
        The feature weighting that validated best.
    ids_ : array
        Those of the training records.
    retired_ : array
        The labels that are never suggested.
    alpha_ : float
    threshold_ : float
        The threshold with the best F1 on training rows, each scored as if it were new.

    Examples
    --------
    >>> X = [[1, 0], [0, 1], [1, 1]] * 10
    >>> tags = [["red"], ["round"], ["red", "round"]] * 10
    >>> Tagger(random_state=0).fit(X, tags).predict([[0, 1], [1, 1]])
    [['round'], ['red', 'round']]
    """

    def __init__(
        self,
        *,
        tail_weight: float = 0.2,
        threshold: float | Literal["auto"] = "auto",
        alpha: float | Literal["auto"] = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def _check_params(self) -> None:
        check_real(self.tail_weight, "tail_weight", 0, 10)
        check_penalty(self.alpha, "alpha")
        if not is_auto(self.threshold):
            check_real(self.threshold, "threshold", 0, 1)

    def fit(self, X: Any, y: Any = None, ids: IdsLike | None = None) -> Self:
        """Learn the model, and the threshold of `predict`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : labels
            A 0/1 matrix, dense or sparse; a list of lists or sets of names; or one label a row.
        ids : array-like of int or of str, optional
            The records' ids, for corrections and explanations. The default counts from 0.

        Returns
        -------
        self
        """
        with unchanged_on_error(self):
            return self._learn(Items(self._check_training(X)), y, ids, None, afresh=True)

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, ids: IdsLike | None = None
    ) -> Self:
        """Learn from more rows, which may have new labels, in a fraction of a whole fit's time.

        Each time that a quarter of the rows have been added or forgotten, it fits all afresh.
        After an error the model is as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : labels
            As for `fit`. A matrix of labels may have more columns than before.
        classes : ignored
            Unlike scikit-learn's classifiers, it need not know all the labels in advance.
        ids : array-like of int or of str, optional
            A known id replaces that record. The default counts on.

        Returns
        -------
        self
        """
        if not hasattr(self, "classes_"):
            return self.fit(X, y, ids)
        return self._learn(Items(self._check(X)), y, ids, None, afresh=False)

    def forget(self, ids: IdsLike) -> Self:
        """Remove training records. The guide says which weights they shape until the next fit.

        Parameters
        ----------
        ids : array-like of int or of str
            An unknown id is an error.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self._model_.updatable()
        return self._forget(Items(scipy.sparse.csr_array((0, self.n_features_in_))), ids, None)

    def retire(self, labels: Any) -> Self:
        """Never suggest these labels again, until the next `fit`. Their records stay.

        Parameters
        ----------
        labels : a label, or several
            An unknown one is an error.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        is_one = isinstance(labels, str) or not np.iterable(labels)
        given = np.array([labels] if is_one else [*labels], object)
        if len(unknown := given[~are_among(given, self.classes_)]):
            raise ValueError(f"The model has no label {unknown[0]!r}.")
        is_retired = are_among(self.classes_, given) | getattr(self, "_is_retired_", False)
        if is_retired.all():
            raise ValueError("That would retire every label. Keep at least one.")
        self._is_retired_ = is_retired
        return self

    def threshold_for(self, precision: float = 0.9) -> float:
        """The lowest threshold at which this share of the suggested labels is right.

        It is measured on training rows, each scored as if it and its copies were new. Where few
        suggestions score so high, it allows for chance.

        Parameters
        ----------
        precision : float

        Returns
        -------
        threshold : float

        Raises
        ------
        ValueError
            If no threshold reaches that precision. The message gives the best that one does.
        """
        check_is_fitted(self)
        check_real(precision, "precision", 0, 1, above=True)
        if not hasattr(self, "_outcomes_"):
            raise ValueError(
                "This model has no out-of-fold predictions. Fit it again, on rows with features."
            )
        return threshold_at(precision, *self._out_of_fold_scores())

    def predict_proba(self, X: Any) -> Floats:
        """Every label's probability, with no regard to `tail_weight`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_labels)
        """
        X = self._check(X)
        return self._all_scores(X, self._scorer_at(0))

    def predict(self, X: Any) -> Any:
        """The labels that score above the threshold, in the form that `fit` was given.

        After a fit on one label a row, it is each row's best.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        labels
            A 0/1 matrix of shape (n, n_labels), a list of lists, or an array of shape (n,).
        """
        check_is_fitted(self)
        if self._form_ == "classes" or self._cut() < 1e-3:
            return super().predict(X)
        X, width = self._check(X), len(self.classes_)
        parts = {-1: scipy.sparse.csr_array((0, width), dtype=np.int64)}

        def keep(rows: slice, scores: Floats, places: Places) -> None:
            parts[rows.start] = as_sparse(((scores > self._cut()).astype(np.int64), places), width)

        self._score(X, self._scorer(X), self._model_.n_candidates, keep)
        chosen = scipy.sparse.vstack([parts[first] for first in sorted(parts)], "csr")
        return decode_labels(self._form_, self.classes_, chosen.sorted_indices())

    def explain(
        self,
        x: Any,
        k: int = 5,
        *,
        n_features: int = 5,
        n_neighbors: int = 3,
        feature_names: ArrayLike | None = None,
    ) -> list[Explanation]:
        """The features and the neighbouring training rows behind each of one row's k best labels.

        Parameters
        ----------
        x : one row of features
        k : int
        n_features, n_neighbors : int
            The most of each to list for a label.
        feature_names : sequence of str, optional
            The default is a data frame's column names, or else the columns' numbers.

        Returns
        -------
        list of Explanation

        Examples
        --------
        >>> X, tags = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 10, [["a"], ["b"], ["c"]] * 10
        >>> why = Tagger(random_state=0).fit(X, tags).explain([0, 1, 0], k=1)[0]
        >>> why.label, [column for column, _ in why.features], [row for row, _ in why.neighbors]
        ('b', [1], [1, 4, 7])
        """
        X = self._check(x if isinstance(x, Items) else as_one_row(x))
        k = min(check_int(k, "k", 1), self._n_suggestible())
        limits = check_int(n_features, "n_features", 0), check_int(n_neighbors, "n_neighbors", 0)
        names = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        if names is not None and np.shape(names) != X.shape[1:]:
            raise ValueError(f"feature_names must name each of the {X.shape[1]:,} features.")
        scores, (labels,) = self._scorer(X).score(X, k)
        columns = vars(self).get("_columns_")
        columns = np.arange(X.shape[1]) if columns is None else columns
        shown = columns if names is None else np.asarray(names, object)[columns]
        places = np.full(len(self.classes_), -1)
        places[self._live] = np.arange(len(self._live))
        live = places[labels][places[labels] >= 0]
        found = iter(reasons(self._model_, self._weighted(X), live, shown, self.ids_, limits))
        explanations = []
        for label, score in zip(labels, scores[0].tolist(), strict=True):
            features, records = next(found) if places[label] >= 0 else ([], [])
            is_common = not (features or records) and isinstance(self._model_, Model)
            count = int(self._counts()[label]) if is_common else 0
            name = self.classes_[[label]].tolist()[0]
            explanations.append(Explanation(name, score, features, records, (), count))
        return explanations

    def _cut(self) -> float:
        return self.threshold_ if is_auto(self.threshold) else float(self.threshold)

    def _scorer(self, X: Matrix) -> Scorer:
        self._check_params()
        return self._scorer_at(self.tail_weight)

    def _check(self, X: Any) -> Matrix:
        return X if isinstance(X, Items) else super()._check(X)

    def _scorer_at(self, tail_weight: float) -> Scorer:
        def score(block: Matrix, k: int) -> tuple[Floats, Places]:
            items = self._weighted(block)
            if self._reranker_:
                return self._ranked(items, self._reranker_, np.float32(tail_weight), k)
            logits = self._prior_ + np.float32(tail_weight) * self._rarity_
            return self._selected(self._chances(np.tile(logits, (items.shape[0], 1))), k)

        width = self._model_.width if self._reranker_ else max(4096, len(self.classes_))
        return Scorer(score, width, 2e-4)

    def _ranked(
        self, items: Items, reranker: Reranker, tail_weight: Any, k: int
    ) -> tuple[Floats, Places]:
        model = self._model_
        candidates, logits, empty = model.logits(items, reranker)
        candidates = self._labels_[candidates] if hasattr(self, "_labels_") else candidates
        logits[empty] = self._prior_[candidates[empty]]
        chances = sigmoid(logits + tail_weight * self._rarity_[candidates])
        is_retired = np.zeros(candidates.shape, bool)
        if hasattr(self, "_is_retired_"):
            chances[is_retired := self._is_retired_[candidates]] = 0
        share, total = self._missed_share * ~empty[:, None], np.float32(1)
        if self._form_ == "classes":  # the candidates' add up to 1
            total = chances.sum(axis=1, keepdims=True) + is_retired.all(axis=1, keepdims=True)
        chances += share * (1 - chances)
        if 0 < k <= model.n_candidates - is_retired.sum(axis=1).max(initial=0):
            scores, places = lowest([(np.where(is_retired, 1, -chances / total), candidates)], k)
            return -scores, places
        common = sigmoid(self._prior_)  # it orders the other labels, all below the candidates
        everything = np.where(empty[:, None], common, share * (0.9 + 0.09 * common))
        if self._form_ == "classes":
            everything[empty] *= 1e-7
        np.put_along_axis(everything, candidates, chances, 1)
        return self._selected(np.divide(everything, total, dtype=np.float32), k)

    def _selected(self, chances: Floats, k: int) -> tuple[Floats, Places]:
        """Of every label's."""
        chances[:, getattr(self, "_is_retired_", slice(0))] = -1 if k else 0
        return add_and_select(chances, k)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # That tag would promise that `predict` is `decision_function` cut at 0.
        tags.target_tags.multi_output = False
        return tags
