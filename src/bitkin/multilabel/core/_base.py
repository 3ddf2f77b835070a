"""What every tagger does with its scores."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._learner import FeatureLearner
from ..._util.blas import one_blas_thread
from ..._util.estimators import check_features, unchanged_on_error, wild_rows
from ..._util.labels import Form, decode_labels, encode_labels
from ..._util.memory import allocate
from ..._util.threads import chunks, resolve_threads, run_tasks, useful_threads
from ..._util.validation import check_int
from ...io.format import Dense, Field
from ...metrics import precision_at_k
from ._design import check_range, largest_magnitude
from ._weighting import Weighting


def check_any_label(n_given: float) -> None:
    if not n_given:
        raise ValueError("No row of y has a label, so there is nothing to learn.")


@dataclass(frozen=True)
class Scorer:
    """How a model scores a block of rows, and what that costs."""

    score: Callable[[Matrix, int], tuple[Floats, Places]]  # the k best, or for k = 0 all in order
    width: int  # the floats that a row needs
    seconds_a_row: float


class BaseTagger(ClassifierMixin, FeatureLearner):
    """A subclass has `_check_params`, `_fit`, which sets `threshold_`, and `_scorer`."""

    classes_: Annotated[Array, Field("classes", Dense(np.generic, "labels"))]
    threshold_: Annotated[float, Field("threshold")]
    _form_: Annotated[Form, Field("form", str)]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the model, and the threshold of `predict`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : labels
            A 0/1 matrix, dense or sparse; a list of lists or sets of names; or one label a row.

        Returns
        -------
        self
        """
        with unchanged_on_error(self), one_blas_thread():
            X = self._check_training(X)
            self._fit(X, self._encode(y, X.shape[0]), resolve_threads(self.n_threads))
        return self

    def _check_training(self, X: Any) -> Matrix:
        self._check_params()
        X = check_features(self, X, reset=True, min_rows=1)
        check_range(largest_magnitude(X), training=True)
        if len(wild := wild_rows(X)):
            message = (
                f"Rows {wild[:5].tolist()} of X are far larger than the others, which may "
                "spoil the fit. Check their values."
            )
            warnings.warn(message, stacklevel=3)
        return X

    def _encode(self, y: Any, n_rows: int) -> Sparse:
        self._form_, self.classes_, labels = encode_labels(y, n_rows)
        check_any_label(labels.nnz)
        return labels

    def _check_params(self) -> None:
        raise NotImplementedError

    def _fit(self, X: Matrix, Y: Sparse, n_threads: int) -> None:
        raise NotImplementedError

    def predict_topk(self, X: Any, k: int) -> tuple[Floats, Array]:
        """Each row's k best labels. No matrix of all the scores is built.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        k : int

        Returns
        -------
        scores : float32 array of shape (n, k)
        labels : array of shape (n, k)
            Best first, with ties going to the first of `classes_`. They are names if the model
            was fitted on names. Past the number of labels, places hold -inf and -1, or None
            among text.
        """
        X, k = self._check(X), check_int(k, "k", 1)
        scores = allocate((X.shape[0], k), np.float32)
        labels = allocate(
            (X.shape[0], k), object if self._has_text() else np.result_type(self.classes_, np.int8)
        )
        found = min(k, self._n_suggestible())
        scores[:, found:], labels[:, found:] = -np.inf, None if self._has_text() else -1

        def keep(rows: slice, best: Floats, places: Places) -> None:
            scores[rows, :found], labels[rows, :found] = best, self.classes_[places]

        self._score(X, self._scorer(X), found, keep)
        return scores, labels

    def decision_function(self, X: Any) -> Floats:
        """Every label's score.

        They are the scores of `predict_topk`. After a fit on one label a row with two classes,
        it is the second's score less the first's.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_labels)
        """
        X = self._check(X)
        out = self._all_scores(X, self._scorer(X))
        return out[:, 1] - out[:, 0] if self._form_ == "classes" and out.shape[1] == 2 else out

    def predict(self, X: Any) -> Any:
        """The labels whose estimate is above `threshold_`, in the form that `fit` was given.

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
        if self._form_ == "classes":
            return self.predict_topk(X, 1)[1][:, 0].astype(self.classes_.dtype)
        X = self._check(X)
        scorer, cut = self._scorer(X), self._cut()
        parts = {-1: scipy.sparse.csr_array((0, len(self.classes_)), dtype=np.int64)}

        def keep(rows: slice, scores: Floats, *_: object) -> None:
            parts[rows.start] = scipy.sparse.csr_array(scores > cut, dtype=np.int64)

        self._score(X, scorer, 0, keep)
        chosen = scipy.sparse.vstack([parts[first] for first in sorted(parts)], format="csr")
        return decode_labels(self._form_, self.classes_, chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Precision at 1, which is the accuracy where each row has one label.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : labels
            As for `fit`.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        return precision_at_k(y, self.predict_topk(X, 1)[1], 1, sample_weight=sample_weight)

    def _n_suggestible(self) -> int:
        return len(self.classes_)

    def _has_text(self) -> bool:
        return self.classes_.dtype.kind in "OUS"

    def _check(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        check_range(largest_magnitude(X))
        return X

    def _cut(self) -> float:
        """The score above which `predict` gives a label."""
        return 0

    def _scorer(self, X: Matrix) -> Scorer:
        raise NotImplementedError

    def _all_scores(self, X: Matrix, scorer: Scorer) -> Floats:
        out = allocate((X.shape[0], len(self.classes_)), np.float32)
        self._score(X, scorer, 0, lambda rows, scores, _: out.__setitem__(rows, scores))
        return out

    def _score(
        self, X: Matrix, scorer: Scorer, k: int, keep: Callable[[slice, Floats, Places], None]
    ) -> None:
        """Call keep(rows, scores, places) on blocks of rows, with the k best, or for k = 0 all."""
        n_rows = X.shape[0]
        width = max(scorer.width, X.size // max(1, n_rows), k or len(self.classes_))
        blocks = list(chunks(n_rows, min(max(2**20 // width, 8), 1024)))
        n_threads = min(useful_threads(self.n_threads, n_rows * scorer.seconds_a_row), len(blocks))

        def score_block(rows: slice) -> None:
            keep(rows, *scorer.score(X if len(blocks) == 1 else X[rows], k))

        with one_blas_thread() if n_rows > 1 else nullcontext():
            run_tasks(score_block, blocks, n_threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_label = True
        return tags


class WeighingTagger(BaseTagger):
    """A tagger that chooses its own weighting of the features, and a ridge penalty on those."""

    _weighting_: Annotated[Weighting, Field("weighting")]
    alpha_: Annotated[float, Field("alpha")]

    @property
    def weighting_(self) -> str:
        return self._weighting_.name
