"""The recommended tagger."""

import warnings
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import add_and_select
from ..._util.estimators import generator_from
from ..._util.labels import as_labels
from ..._util.validation import check_int, check_penalty, check_real, is_auto
from ...io.format import Dense, Field, without_underscores
from ...metrics import propensities_of_counts
from ..core import BUDGET, Problem, Scorer, WeighingTagger, best_cut, choose_weighting
from ._evidence import Evidence, Sources
from ._explanation import Explanation, as_one_row, reasons
from ._reranker import Reranker, fit_reranker, sigmoid
from ._training import Training, is_empty

# The reranker scores only the candidates. Among the other labels, the log-odds fall by this much
# for each unit by which a label's blended score is below the last candidate's.
_FALL = 20


class Tagger(WeighingTagger, name="Tagger"):
    """The recommended tagger, with nothing to tune. Its scores are calibrated probabilities.

    Ridge regression and two votes of neighbouring training rows pick a few dozen candidate labels
    for a row, and a small model then reranks them. It chooses its own feature weighting, so X may
    hold counts, 0 and 1, tf-idf weights, embeddings or measurements.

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
        The ridge penalty, on the weighted features. "auto" validates it on held-out rows.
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

    _sources_: Annotated[Sources, Field("sources")]
    _reranker_: Annotated[Reranker | None, Field("reranker")]  # None if no row had a feature
    # How many of a row's labels are not among its candidates, on average.
    _missed_: Annotated[float, Field("missed", optional=True)]
    # For each label: its log-odds in a row with no known feature, and its log inverse propensity.
    _prior_: Annotated[Floats, Field("prior", Dense(np.float32, "labels"))]
    _rarity_: Annotated[Floats, Field("rarity", Dense(np.float32, "labels"))]
    _migrations = {1: without_underscores("_sources_ _reranker_ _missed_ _prior_ _rarity_")}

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

    def _fit(self, X: Matrix, Y: Sparse, n_threads: int) -> None:
        rng = generator_from(self.random_state)
        self._weighting_ = weighting = choose_weighting(X, Y, n_threads, rng)
        X = weighting(X)
        problem = Problem.of(X, Y, "auto", BUDGET, n_threads, rng)
        self.alpha_ = max(problem.ridge_alpha(), 0.01) if is_auto(self.alpha) else float(self.alpha)
        training = Training(X, weighting.unit, problem, self.alpha_, self.verbose)
        self._sources_, trials = training.sources, training.trials()

        # A row with no known feature gets the labels of such rows, or failing those of all rows.
        counts, empty = training.sources.counts, Y[is_empty(X)]
        overall = (counts + 0.01) / (Y.shape[0] + 0.02)
        chances = (empty.sum(axis=0) + 2 * overall) / (empty.shape[0] + 2)
        self._prior_ = _log_odds(chances.astype(np.float32))
        self._rarity_ = -np.log(propensities_of_counts(counts, Y.shape[0])).astype(np.float32)
        self._reranker_, self.threshold_ = None, 0.5
        if trials is not None:
            self._reranker_ = fit_reranker(trials.clues, trials.truth, rng)
            self._missed_ = float(trials.n_true - trials.truth.sum() + 1) / len(trials.truth)
            logits = self._reranker_(trials.clues)
            top = np.take_along_axis(trials.candidates, np.argsort(-logits)[:, :5], 1)
            # Rarity counts from that of a typical suggestion, so scores stay calibrated overall.
            self._rarity_ -= self._rarity_[top].mean()
            scores = self._chances(logits + self.tail_weight * self._rarity_[trials.candidates])
            cut = best_cut(scores.ravel(), trials.truth.ravel(), trials.n_true)
            self.threshold_ = float(np.clip(cut, 0.02, 0.5))

    def _encode(self, y: Any, n_rows: int) -> Sparse:
        labels = super()._encode(y, n_rows)
        if self._form_ == "classes" and as_labels(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Every label's probability, of shape (n, n_labels), with no regard to `tail_weight`."""
        X = self._check(X)
        return self._all_scores(X, self._scorer_at(0))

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

        Examples
        --------
        >>> X, tags = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 10, [["a"], ["b"], ["c"]] * 10
        >>> why = Tagger(random_state=0).fit(X, tags).explain([0, 1, 0], k=1)[0]
        >>> why.label, [column for column, _ in why.features], [row for row, _ in why.neighbors]
        ('b', [1], [1, 4, 7])
        """
        X = self._check(as_one_row(x))
        k = min(check_int(k, "k", 1), len(self.classes_))
        limits = check_int(n_features, "n_features", 0), check_int(n_neighbors, "n_neighbors", 0)
        names = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        if names is not None and np.shape(names) != X.shape[1:]:
            raise ValueError(f"feature_names must name each of the {X.shape[1]:,} features.")
        scores, labels = self._scorer(X).score(X, k)
        found = reasons(self._sources_, self._weighting_(X), labels[0], names, *limits)
        listed = zip(self.classes_[labels[0]].tolist(), scores[0].tolist(), found, strict=True)
        return [Explanation(label, score, *why) for label, score, why in listed]

    def _cut(self) -> float:
        return self.threshold_ if is_auto(self.threshold) else float(self.threshold)

    def _scorer(self, X: Matrix) -> Scorer:
        self._check_params()
        return self._scorer_at(self.tail_weight)

    def _scorer_at(self, tail_weight: float) -> Scorer:
        # What `tail_weight` adds to the log-odds of each label.
        tilt = np.float32(tail_weight) * self._rarity_

        def score(block: Matrix, k: int) -> tuple[Floats, Places]:
            logits = self._logits(self._weighting_(block))
            logits += tilt
            if self._form_ == "classes":
                return add_and_select(self._chances(logits), k)
            best, places = add_and_select(logits, k)
            return self._chances(best), places

        width = max(self._sources_.labels.shape)
        return Scorer(score, width, 1e-4 + 3e-9 * width)

    def _logits(self, X: Matrix) -> Floats:
        if self._reranker_ is None:
            return np.tile(self._prior_, (X.shape[0], 1))
        seen = self._sources_.evidence(X)
        logits = _beyond_candidates(seen, self._reranker_(seen.clues), self._missed_)
        logits[is_empty(X)] = self._prior_
        return logits

    def _chances(self, logits: Floats) -> Floats:
        """Where each row has one label, they add up to 1."""
        chances = sigmoid(logits)
        return chances / chances.sum(axis=1, keepdims=True) if self._form_ == "classes" else chances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # That tag would promise that `predict` is `decision_function` cut at 0.
        tags.target_tags.multi_output = False
        return tags


def _beyond_candidates(seen: Evidence, reranked: Floats, missed: float) -> Floats:
    """Every label's log-odds. The others share the labels that the candidates miss in an average
    row, and stay below the weakest candidate."""
    rows, logits = np.arange(len(reranked))[:, None], seen.blend
    logits -= logits[rows, seen.candidates[:, -1:]]
    logits *= _FALL
    logits[rows, seen.candidates] = 0
    total = np.exp(np.maximum(logits, -50)).sum(axis=1, keepdims=True) - (reranked.shape[1] - 1)
    logits += np.minimum(np.log(missed / total), reranked.min(axis=1, keepdims=True) - 0.1)
    logits[rows, seen.candidates] = reranked
    return logits


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-9, 1 - 1e-6)
    return np.log(chances / (1 - chances))
