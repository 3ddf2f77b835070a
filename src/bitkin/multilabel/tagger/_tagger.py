"""The recommended tagger."""

import warnings
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import add_and_select
from ..._linalg.rows import lowest
from ..._util.blas import one_blas_thread
from ..._util.estimators import generator_from, unchanged_on_error
from ..._util.labels import as_labels, decode_labels, encode_labels, joined_classes
from ..._util.threads import resolve_threads
from ..._util.validation import check_int, check_penalty, check_real, is_auto
from ...io.format import Dense, Field, Saved
from ...metrics import propensities_of_counts
from ..core import Scorer, WeighingTagger, best_cut, check_any_label, choose_weighting
from ._explanation import Explanation, as_one_row, reasons
from ._fitting import Naming, Past, RerankerSample, learn
from ._model import Items, Model
from ._proposals import is_empty
from ._reranker import Reranker, fit_reranker, log_odds, sigmoid
from ._sparse import as_sparse
from ._training import PENALTY, OutOfFold, Training


class Tagger(WeighingTagger, name="Tagger"):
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

    _model_: Annotated[Model, Field("model", Saved)]
    _sample_: Annotated[RerankerSample, Field("sample", optional=True)]
    # The best out-of-fold candidates: their log-odds, their rarity, and whether each is right.
    _outcomes_: Annotated[
        Floats, Field("outcomes", Dense(np.float32, 3, "sampled", "best"), optional=True)
    ]
    _reranker_: Annotated[Reranker | None, Field("reranker")]  # None if no row had a feature
    # How many of a row's labels are not among its candidates, on average.
    _missed_: Annotated[float, Field("missed", optional=True)]
    # For each label: its log-odds in a row with no known feature, and its log inverse propensity.
    _prior_: Annotated[Floats, Field("prior", Dense(np.float32, "labels"))]
    _rarity_: Annotated[Floats, Field("rarity", Dense(np.float32, "labels"))]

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

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Learn from more rows, which may have new labels, in a fraction of a whole fit's time.

        Each time that the rows have grown by a quarter, it fits all afresh. After an error the
        model is as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : labels
            As for `fit`. A matrix of labels may have more columns than before.
        classes : ignored
            Unlike scikit-learn's classifiers, it need not know all the labels in advance.

        Returns
        -------
        self
        """
        if not hasattr(self, "classes_"):
            return self.fit(X, y)
        return self._update(Items(self._check(X)), y, None, afresh=False)

    def _fit(self, X: Matrix, Y: Sparse, n_threads: int) -> None:
        self._learn(Items(X), Y, None, None)

    def _update(self, items: Items, y: Any, naming: Naming | None, afresh: bool) -> Self:
        """`fit` or `partial_fit`, on checked rows. New words may have widened them."""
        self._check_params()
        model = None if afresh else self._model_.updatable()
        form, given, Y = encode_labels(y, items.shape[0])
        if afresh:
            check_any_label(Y.nnz)
        elif not Y.shape[0]:
            form = self._form_
        elif (form in ("sets", "classes")) != (self._form_ in ("sets", "classes")):
            raise ValueError("Give the labels as at first: as names, or as a 0/1 matrix.")
        named = [*naming.plain] if naming else []
        classes, (places, _, old) = joined_classes(given, named, [] if afresh else self.classes_)
        if form not in ("sets", "classes") and not np.array_equal(classes, np.arange(len(classes))):
            raise ValueError("y is a matrix, so label_names must name its columns, by number.")
        Y = scipy.sparse.csr_array(
            (Y.data, places[Y.indices], Y.indptr), (Y.shape[0], len(classes))
        )
        with unchanged_on_error(self), one_blas_thread():
            self._form_ = form if afresh or self._form_ == "classes" else self._form_
            self.classes_, self.n_features_in_ = classes, items.shape[1]
            self._learn(items, Y, naming, Past(model, self._sample_, old) if model else None)
        return self

    def _learn(self, items: Items, Y: Sparse, naming: Naming | None, past: Past | None) -> None:
        rng, n_threads = generator_from(self.random_state), resolve_threads(self.n_threads)
        if past:
            self._weighting_ = self._weighting_.extended(items.X)
        else:
            self._weighting_ = choose_weighting(items.X, Y, n_threads, rng)
            self._reranker_, self.threshold_ = None, 0.5
            self.__dict__.pop("_outcomes_", None)
        items = replace(items, X=self._weighting_(items.X))
        alpha = None if is_auto(self.alpha) else float(self.alpha)
        training = Training(items.X, Y, None, alpha, n_threads, rng, self.verbose)
        self._model_, self._sample_, held_out, chosen = learn(
            items, Y, self.classes_, naming, past, training
        )
        self.alpha_ = chosen or alpha or PENALTY

        # A row with no known feature gets the labels of such rows, or failing those of all rows.
        voters, counts = self._model_.voters, self._model_.counts
        n_rows, empty = voters.labels.shape[0], voters.labels[is_empty(voters.rows.rows)]
        overall = (counts + 0.01) / (n_rows + 0.02)
        self._prior_ = log_odds(
            ((empty.sum(axis=0) + 2 * overall) / (empty.shape[0] + 2)).astype("f")
        )
        rarity = -np.log(propensities_of_counts(counts, n_rows)).astype(np.float32)
        if held_out is not None:
            self._calibrate(held_out, rarity, rng)
        elif past:
            self._rarity_ = rarity - np.mean(rarity[past.places] - self._rarity_)
        else:
            self._rarity_ = rarity

    def _calibrate(self, held_out: OutOfFold, rarity: Floats, rng: np.random.Generator) -> None:
        self._reranker_ = reranker = fit_reranker(
            held_out.names, held_out.features, held_out.truth, rng
        )
        self._missed_ = float(held_out.n_true - held_out.truth.sum() + 1) / len(held_out.truth)
        logits = np.vstack(
            [*map(reranker, np.array_split(held_out.features, len(held_out.features) // 512 + 1))]
        )
        best = (
            np.arange(len(logits))[:, None],
            np.argsort(-logits)[:, : 10 + 2 * held_out.n_true // len(logits)],
        )
        labels = held_out.candidates[best]
        # Rarity counts from that of a typical suggestion, so scores stay calibrated overall.
        self._rarity_ = rarity - rarity[labels[:, :5]].mean()
        self._outcomes_ = np.stack([logits[best], self._rarity_[labels], held_out.truth[best]])
        self.threshold_ = float(
            np.clip(best_cut(*self._out_of_fold_scores(), held_out.n_true), 0.02, 0.5)
        )

    def _out_of_fold_scores(self) -> tuple[Floats, Floats]:
        logits, rarity, truth = self._outcomes_
        return self._chances(logits + self.tail_weight * rarity).ravel(), truth.ravel()

    def threshold_for(self, precision: float = 0.9) -> float:
        """The lowest threshold at which this share of the suggested labels is right.

        It is measured on training rows, each scored as if it were new.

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
        scores, truth = self._out_of_fold_scores()
        order = np.argsort(-scores, kind="stable")
        scores = np.append(scores[order], 0)
        # One miss is added, so that a few lucky suggestions promise nothing.
        reached = (
            truth[order].cumsum(dtype=float)
            / np.arange(2, len(order) + 2)
            * (scores[:-1] > scores[1:])
        )
        if reached.max() < precision:
            raise ValueError(
                f"No threshold reaches a precision of {precision}. "
                f"The best is {np.floor(1000 * reached.max()) / 1000}."
            )
        last = np.flatnonzero(reached >= precision)[-1]
        return float(scores[last] + scores[last + 1]) / 2

    def _encode(self, y: Any, n_rows: int) -> Sparse:
        labels = super()._encode(y, n_rows)
        if self._form_ == "classes" and as_labels(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return labels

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
        k = min(check_int(k, "k", 1), len(self.classes_))
        limits = check_int(n_features, "n_features", 0), check_int(n_neighbors, "n_neighbors", 0)
        names = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        if names is not None and np.shape(names) != X.shape[1:]:
            raise ValueError(f"feature_names must name each of the {X.shape[1]:,} features.")
        scores, labels = self._scorer(X).score(X, k)
        x = self._weighting_(X.X if isinstance(X, Items) else X)
        weights, (near, rows), votes = self._model_.reasons(x, labels[0])
        voters = near * ~is_empty(x), rows
        found = reasons(x, weights, voters, votes[rows.clip(0)][:, labels[0]], names, limits)
        listed = zip(self.classes_[labels[0]].tolist(), scores[0].tolist(), found, strict=True)
        return [Explanation(label, score, *why) for label, score, why in listed]

    def _cut(self) -> float:
        return self.threshold_ if is_auto(self.threshold) else float(self.threshold)

    def _scorer(self, X: Matrix) -> Scorer:
        self._check_params()
        return self._scorer_at(self.tail_weight)

    def _check(self, X: Any) -> Matrix:
        return X if isinstance(X, Items) else super()._check(X)

    def _scorer_at(self, tail_weight: float) -> Scorer:
        def score(block: Matrix, k: int) -> tuple[Floats, Places]:
            items = block if isinstance(block, Items) else Items(block)
            items = replace(items, X=self._weighting_(items.X))
            if self._reranker_:
                return self._ranked(items, self._reranker_, np.float32(tail_weight), k)
            logits = self._prior_ + np.float32(tail_weight) * self._rarity_
            return add_and_select(self._chances(np.tile(logits, (items.shape[0], 1))), k)

        width = self._model_.width if self._reranker_ else max(4096, len(self.classes_))
        return Scorer(score, width, 2e-4)

    def _ranked(
        self, items: Items, reranker: Reranker, tail_weight: Any, k: int
    ) -> tuple[Floats, Places]:
        model = self._model_
        candidates, logits, empty = model.logits(items, reranker)
        logits[empty] = self._prior_[candidates[empty]]
        chances = sigmoid(logits + tail_weight * self._rarity_[candidates])
        # All the labels share those that the candidates miss in an average row.
        share = np.float32(min(0.5, self._missed_ / len(self.classes_))) * ~empty[:, None]
        total = np.float32(1)
        if self._form_ == "classes":  # the candidates' add up to 1
            share *= 1e-7
            total = chances.sum(axis=1, keepdims=True)
        chances += share * (1 - chances)
        if 0 < k <= model.n_candidates:
            scores, places = lowest([(-chances / total, candidates)], k)
            return -scores, places
        common = sigmoid(self._prior_)  # it orders the other labels, all below the candidates
        everything = np.where(empty[:, None], common, share * (0.9 + 0.09 * common))
        if self._form_ == "classes":
            everything[empty] *= 1e-7
        np.put_along_axis(everything, candidates, chances, 1)
        return add_and_select(np.divide(everything, total, dtype=np.float32), k)

    def _chances(self, logits: Floats) -> Floats:
        """Where each row has one label, they add up to 1."""
        chances = sigmoid(logits)
        return chances / chances.sum(axis=1, keepdims=True) if self._form_ == "classes" else chances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # That tag would promise that `predict` is `decision_function` cut at 0.
        tags.target_tags.multi_output = False
        return tags
