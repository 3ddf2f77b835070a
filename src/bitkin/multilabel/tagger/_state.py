"""What a `Tagger` holds, and the one path by which a fit or a correction changes it."""

import warnings
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._util.blas import one_blas_thread
from ..._util.estimators import generator_from, unchanged_on_error
from ..._util.labels import as_labels, encode_labels, joined_classes
from ..._util.threads import resolve_threads
from ..._util.validation import is_auto
from ...io.format import Dense, Field, Saved, state_of
from ...metrics import propensities_of_counts
from ...storage import AnyIds, IdsLike
from ..core import WeighingTagger, Weighting, best_cut, check_any_label, choose_weighting
from ._fitting import Naming, Past, learn
from ._model import Items, Model
from ._proposals import is_empty
from ._records import (
    MIN_WIDTH,
    are_among,
    in_columns,
    known_ids,
    narrowed,
    new_ids,
    used_columns,
    with_more,
)
from ._reranker import Reranker, fit_reranker, log_odds, sigmoid
from ._sample import RerankerSample
from ._sparse import csr_of
from ._training import PENALTY, OutOfFold, Training


class TaggerState(WeighingTagger):
    _model_: Annotated[Model, Field("model", Saved, apart=True)]
    _weighting_: Annotated[Weighting, Field("weighting", apart=True)]
    # The model has only the labels and the features that are in use, in the order that they came.
    # These are their places among the classes, and among the columns of X. Without one, it has all.
    _labels_: Annotated[Places, Field("labels", Dense(np.int64, "live labels"), optional=True)]
    _columns_: Annotated[
        Places | None, Field("columns", Dense(np.int64, "live"), None, optional=True)
    ]
    _ids_: Annotated[AnyIds, Field("ids", Dense(np.generic, "records"), optional=True)]
    _next_id_: Annotated[int, Field("next_id", optional=True)]
    _is_retired_: Annotated[Array, Field("retired", Dense(np.bool_, "labels"), optional=True)]
    _sample_: Annotated[RerankerSample, Field("sample", optional=True)]
    # The best out-of-fold candidates: their log-odds, their rarity, and whether each is right.
    _outcomes_: Annotated[
        Floats, Field("outcomes", Dense(np.float32, 3, "sampled", "best"), optional=True)
    ]
    _outcome_labels_: Annotated[
        Array, Field("outcome_labels", Dense(np.int32, "sampled", "best"), optional=True)
    ]
    _reranker_: Annotated[Reranker | None, Field("reranker")]  # None if no row had a feature
    # How many of a row's labels are not among its candidates, on average.
    _missed_: Annotated[float, Field("missed", optional=True)]
    # For each label: its log-odds in a row with no known feature, and its log inverse propensity.
    _prior_: Annotated[Floats, Field("prior", Dense(np.float32, "labels"))]
    _rarity_: Annotated[Floats, Field("rarity", Dense(np.float32, "labels"))]

    def _check_values(self) -> None:
        """The kernels trust these shapes."""
        if not hasattr(self, "_model_"):
            return
        columns, live = getattr(self, "_columns_", None), self._live
        width = self.n_features_in_ if columns is None else max(MIN_WIDTH, len(columns))
        sizes = {"labels": len(live), "features": width}
        sizes |= {"items": len(self._ids_)} if hasattr(self, "_ids_") else {}
        for part in self._model_, self._weighting_:
            state_of(part, sizes)
        if ((live < 0) | (live >= len(self.classes_))).any():
            raise ValueError("The model's labels are not among the classes.")

    @property
    def _live(self) -> Places:
        return self._labels_ if hasattr(self, "_labels_") else np.arange(len(self.classes_))

    @property
    def ids_(self) -> AnyIds:
        check_is_fitted(self)
        return self._ids_ if hasattr(self, "_ids_") else np.arange(self._model_.n_records)

    @property
    def retired_(self) -> Array:
        return self.classes_[getattr(self, "_is_retired_", slice(0))]

    def _forget(self, no_items: Items, ids: IdsLike, naming: Naming | None) -> Self:
        return self._learn(no_items, [], None, naming, False, known_ids(ids, self.ids_))

    def _learn(
        self,
        items: Items,
        y: Any,
        ids: IdsLike | None,
        naming: Naming | None,
        afresh: bool,
        forgotten: AnyIds | None = None,
    ) -> Self:
        """Every fit and every correction, on checked rows. New words may have widened them."""
        self._check_params()
        model = None if afresh else self._model_.updatable()
        with unchanged_on_error(self), one_blas_thread():
            if afresh:
                for name in "_outcomes_", "_outcome_labels_", "_is_retired_", "_next_id_":
                    self.__dict__.pop(name, None)
            Y, before = self._take_labels(y, items.shape[0], naming, afresh)
            kept = self._take_ids(ids, items.shape[0], forgotten, afresh)
            rng, n_threads = generator_from(self.random_state), resolve_threads(self.n_threads)
            if model:  # or each update would draw the same numbers
                rng = np.random.default_rng(
                    [int(rng.integers(2**62)), self._next_id_, len(self._ids_)]
                )
            items = replace(items, X=self._take_features(items, Y, n_threads, rng, afresh))
            alpha = None if is_auto(self.alpha) else float(self.alpha)
            past = Past(model, self._sample_, kept, self.alpha_) if model else None
            training = Training(items.X, Y, None, alpha, n_threads, rng, self.verbose)
            found = learn(items, Y, self.classes_[self._labels_], naming, past, training)
            self._model_, self._sample_ = found.model, found.sample
            known = self.alpha_ if model and found.model.regression else PENALTY
            self.alpha_ = found.ridge_alpha or alpha or known
            if afresh:
                self._reranker_, self.threshold_ = None, 0.5
            self._calibrate(found.held_out, before, rng)
        return self

    def _take_labels(
        self, y: Any, n_rows: int, naming: Naming | None, afresh: bool
    ) -> tuple[Sparse, tuple[Places, Floats] | None]:
        """Y in the model's columns, and the places and the rarities of the classes so far."""
        form, classes, Y = encode_labels(y, n_rows)
        if afresh:
            check_any_label(Y.nnz)
            if form == "classes" and as_labels(y).ndim == 2:
                message = "A column-vector y was passed when a 1d array was expected."
                warnings.warn(message, DataConversionWarning, stacklevel=4)
        elif not Y.shape[0]:
            form = self._form_
        elif (form in ("sets", "classes")) != (self._form_ in ("sets", "classes")):
            raise ValueError("Give the labels as at first: as names, or as a 0/1 matrix.")
        places, named, old = np.arange(len(classes)), *np.empty((2, 0), np.int64)
        if naming or not afresh:
            known, fresh = () if afresh else self.classes_, naming.fresh if naming else ()
            classes, (old, places, named) = joined_classes(known, classes, fresh)
        if form not in ("sets", "classes") and not np.array_equal(classes, np.arange(len(classes))):
            raise ValueError("y is a matrix, so label_names must name its columns, by number.")
        Y = csr_of(Y.data, places[Y.indices], np.diff(Y.indptr), len(classes))
        live = with_more(old if afresh else old[self._live], np.append(Y.indices, named))
        if hasattr(self, "_is_retired_"):
            self._is_retired_ = np.bincount(old[self._is_retired_], minlength=len(classes)) > 0
        self._form_ = form if afresh or self._form_ == "classes" else self._form_
        self.classes_, self._labels_ = classes, live
        return in_columns(Y, live, len(live)), None if afresh else (old, self._rarity_)

    def _take_ids(
        self, given: IdsLike | None, n_rows: int, forgotten: AnyIds | None, afresh: bool
    ) -> Places:
        """Returns the training rows that stay."""
        known = np.arange(0) if afresh else self.ids_
        next_id = getattr(self, "_next_id_", len(known))
        ids = new_ids(given, n_rows, known, next_id)
        kept = np.flatnonzero(~are_among(known, ids if forgotten is None else forgotten))
        if not len(kept) + len(ids):
            raise ValueError("That would forget every record. Fit a new model instead.")
        self._ids_ = np.concatenate([each for each in (known[kept], ids) if len(each)])
        self._next_id_ = next_id if ids.dtype == object else int(ids.max(initial=next_id - 1)) + 1
        return kept

    def _take_features(
        self, items: Items, Y: Sparse, n_threads: int, rng: np.random.Generator, afresh: bool
    ) -> Matrix:
        """Returns them weighted."""
        X, are_words = items.X, items.texts is not None
        self.n_features_in_ = X.shape[1]
        if afresh:
            self._columns_ = used_columns(X)
        elif (columns := getattr(self, "_columns_", None)) is not None:
            self._columns_ = with_more(columns, scipy.sparse.csr_array(X).indices)
        X = narrowed(X, getattr(self, "_columns_", None))
        self._weighting_ = (
            choose_weighting(X, Y, n_threads, rng, are_words)
            if afresh
            else self._weighting_.extended(X)
        )
        return self._weighting_(X)

    def _weighted(self, items: Items | Matrix) -> Items:
        items = items if isinstance(items, Items) else Items(items)
        return replace(items, X=self._weighting_(narrowed(items.X, vars(self).get("_columns_"))))

    def _counts(self) -> Floats:
        """The training rows of each class."""
        return np.bincount(self._live, self._model_.counts, len(self.classes_)).astype(np.float32)

    def _calibrate(
        self,
        held_out: OutOfFold | None,
        before: tuple[Places, Floats] | None,
        rng: np.random.Generator,
    ) -> None:
        # A row with no known feature gets the labels of such rows, or failing those of all rows.
        voters, counts, live = self._model_.voters, self._counts(), self._labels_
        n_rows, empty = voters.labels.shape[0], voters.labels[is_empty(voters.rows.rows)]
        overall = (counts + 0.01) / (n_rows + 0.02)
        theirs = np.bincount(live[empty.indices], minlength=len(counts))
        self._prior_ = log_odds(((theirs + 2 * overall) / (empty.shape[0] + 2)).astype("f"))
        self._rarity_ = rarity = -np.log(propensities_of_counts(counts, n_rows)).astype(np.float32)
        if held_out is None:
            self._rarity_ = rarity - (np.mean(rarity[before[0]] - before[1]) if before else 0)
            return
        candidates, names, features, truth, is_fair, n_true, n_fair = held_out
        self._reranker_, logits = fit_reranker(names, features, truth, rng)
        self._missed_ = float(n_true - truth.sum() + 1) / len(truth)
        if "name.floor" in names:
            logits = np.maximum(logits, log_odds(features[..., names.index("name.floor")]))
        logits[~is_fair] = -60
        rows = np.flatnonzero(is_fair.any(axis=1))
        best = rows[:, None], np.argsort(-logits[rows])[:, : 10 + 2 * n_true // len(logits)]
        self._outcome_labels_ = labels = candidates[best].astype(np.int32)
        # Rarity counts from that of a typical suggestion, so scores stay calibrated overall.
        self._rarity_ = rarity - rarity[live[labels[:, :5] if len(rows) else candidates]].mean()
        truth = truth[best] * is_fair[best]
        self._outcomes_ = np.stack([logits[best], self._rarity_[live[labels]], truth])
        self.threshold_ = float(np.clip(best_cut(*self._out_of_fold_scores(), n_fair), 0.02, 0.5))

    def _out_of_fold_scores(self) -> tuple[Floats, Floats]:
        logits, rarity, truth = self._outcomes_
        if not hasattr(self, "_outcome_labels_"):  # format version 2 kept only these
            return self._chances(logits + self.tail_weight * rarity).ravel(), truth.ravel()
        if hasattr(self, "_is_retired_"):
            is_retired = self._is_retired_[self._live].take(self._outcome_labels_, mode="clip")
            logits, truth = np.where(is_retired, -60, logits), truth * ~is_retired
        chances = self._chances(logits + self.tail_weight * rarity)
        chances += self._missed_share * (1 - chances) * (logits > -60)
        return chances.ravel(), truth.ravel()

    @property
    def _missed_share(self) -> np.float32:
        """All the labels share those that the candidates miss in an average row."""
        share = np.float32(min(0.5, self._missed_ / len(self.classes_)))
        return share * np.float32(1e-7 if self._form_ == "classes" else 1)

    def _n_suggestible(self) -> int:
        return len(self.classes_) - len(self.retired_)

    def _chances(self, logits: Floats) -> Floats:
        """Where each row has one label, they add up to 1."""
        chances = sigmoid(logits)
        return chances / chances.sum(axis=1, keepdims=True) if self._form_ == "classes" else chances
