"""What every tagger does with its scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from .._kernels.scoring import score_and_select
from .._util.estimators import Matrix, check_features
from .._util.labels import Form, decode_labels
from .._util.memory import allocate
from .._util.threads import chunks, run_tasks, useful_threads
from .._util.validation import check_int
from ..metrics import precision_at_k
from ._design import Floats, Operator, Sparse, check_range, csr_parts

Places = NDArray[np.int64]


class LinearTagger(ClassifierMixin, BaseEstimator):
    """Scores are X @ encoder_ @ decoder_ + X @ tail_weights_ + intercept_ - threshold_.

    A subclass's `fit` sets those four, `classes_`, `threshold_` and `_form_`.
    """

    n_threads: int | None
    classes_: NDArray[Any]
    encoder_: Floats
    decoder_: Floats
    tail_weights_: Sparse
    intercept_: Floats
    threshold_: float
    _form_: Form

    def predict_topk(self, X: Any, k: int) -> tuple[Floats, NDArray[Any]]:
        """Each row's k best labels. No matrix of all the scores is built.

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
        found = min(k, len(self.classes_))
        scores[:, found:], labels[:, found:] = -np.inf, None if self._has_text() else -1

        def keep(rows: slice, _: Floats, best: Floats, places: Places) -> None:
            scores[rows, :found], labels[rows, :found] = best, self.classes_[places]

        self._score(X, found, keep)
        return scores, labels

    def decision_function(self, X: Any) -> Floats:
        """Every label's score, of shape (n, n_labels).

        A score is the regression's estimate of the 0/1 label, less `threshold_`.

        After a fit on one label a row with two classes, it is the second's score less the first's.
        """
        X = self._check(X)
        out = allocate((X.shape[0], len(self.classes_)), np.float32)
        self._score(X, 0, lambda rows, scores, *_: out.__setitem__(rows, scores))
        return out[:, 1] - out[:, 0] if self._form_ == "classes" and out.shape[1] == 2 else out

    def predict(self, X: Any) -> Any:
        """The labels that score above 0, in the form that `fit` was given.

        After a fit on one label a row, it is each row's best.
        """
        check_is_fitted(self)
        if self._form_ == "classes":
            return self.predict_topk(X, 1)[1][:, 0].astype(self.classes_.dtype)
        parts = {-1: scipy.sparse.csr_array((0, len(self.classes_)), dtype=np.int64)}

        def keep(rows: slice, scores: Floats, *_: object) -> None:
            parts[rows.start] = scipy.sparse.csr_array(scores > 0, dtype=np.int64)

        self._score(self._check(X), 0, keep)
        chosen = scipy.sparse.vstack([parts[first] for first in sorted(parts)], format="csr")
        return decode_labels(self._form_, self.classes_, chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Precision at 1, which is the accuracy where each row has one label."""
        return precision_at_k(y, self.predict_topk(X, 1)[1], 1, sample_weight=sample_weight)

    def _has_text(self) -> bool:
        return self.classes_.dtype.kind in "OUS"

    def _check(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        check_range(X)
        return X

    def _score(
        self, X: Matrix, k: int, keep: Callable[[slice, Floats, Floats, Places], None]
    ) -> None:
        """Call keep(rows, all their scores, their k best scores, those labels), block by block."""
        n_rows, (rank, n_labels) = X.shape[0], self.decoder_.shape
        offsets = self.intercept_ - np.float32(self.threshold_)
        tail, dense_tail = csr_parts(self.tail_weights_), None
        if not scipy.sparse.issparse(X) and n_rows > 32 and self._tail_is_dense(X):
            dense_tail = self.tail_weights_.toarray()

        def score_block(rows: slice) -> None:
            block = X[rows].astype(np.float32)
            scores = (Operator(block) @ self.encoder_) @ self.decoder_
            scores += offsets
            if dense_tail is not None:
                scores += block @ dense_tail
            if dense_tail is not None or not self.tail_weights_.nnz:
                block = scipy.sparse.csr_array(block.shape, dtype=np.float32)
            best = np.empty((len(scores), k), np.float32)
            places = np.empty(best.shape, np.int64)
            score_and_select(*csr_parts(block), *tail, scores, best, places)
            keep(rows, scores, best, places)

        blocks = list(
            chunks(n_rows, np.clip(2**20 // max(n_labels, X.size // max(1, n_rows)), 8, 1024))
        )
        n_threads = useful_threads(self.n_threads, n_rows * n_labels * (rank + 50) * 2e-11)
        if min(n_threads, len(blocks)) < 2:
            run_tasks(score_block, blocks, 1)
            return
        with ThreadpoolController().limit(limits=1, user_api="blas"):
            run_tasks(score_block, blocks, n_threads)

    def _tail_is_dense(self, X: Matrix) -> bool:
        """Whether BLAS, which is some 30 times as fast for each weight, beats skipping zeros."""
        share = self.tail_weights_.nnz / np.prod(self.tail_weights_.shape)
        return bool(share * np.count_nonzero(X[:32]) / X[:32].size > 1 / 30)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_label = True
        return tags
