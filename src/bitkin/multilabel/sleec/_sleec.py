"""Sparse local embeddings for extreme classification."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Annotated, Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import add_and_select, as_parts, csr_parts, product_by_rows
from ..._linalg.rows import unit_rows
from ..._util.estimators import generator_from, sample_rows
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ..._util.validation import Auto, check_int, check_penalty, check_real, is_auto
from ...io.format import Csr, Dense, Field, Saved
from ..core import (
    BUDGET,
    Problem,
    Scorer,
    WeighingTagger,
    admm,
    best_cut,
    choose_weighting,
    left_out_scores,
)
from ._local import cluster, embed_labels, nearest_centre

_ROWS_A_CLUSTER = 4000
_VOTERS = 3, 5, 10, 15, 25, 40, 70, 120  # that "auto" chooses among
_MAX_TRIALS = 1500  # training rows on which those are compared


@dataclass(frozen=True)
class Cluster(Saved, name="Cluster"):
    rows: Annotated[Places, Field("rows", Dense(np.int64, "members"))]  # its training rows
    features: Annotated[Places, Field("features", Dense(np.integer, "used"))]  # that they have
    weights: Annotated[Floats, Field("weights", Dense(np.float32, "used", "rank"))]
    intercept: Annotated[Floats, Field("intercept", Dense(np.float32, "rank"))]
    points: Annotated[
        Floats, Field("points", Dense(np.float32, "rank", "members"))
    ]  # of unit length

    def nearest(self, points: Floats, k: int, without: Places | None = None) -> Places:
        """The training rows nearest to these points, and then -1."""
        similarities = product_by_rows(unit_rows(points), self.points)
        if without is not None:
            similarities[np.arange(len(without)), without] = -np.inf
        places = add_and_select(similarities, k)[1]
        return np.where(places < 0, -1, self.rows[places])

    def embed(self, X: Matrix) -> Floats:
        return product_by_rows(X[:, self.features], self.weights) + self.intercept


class SLEECClassifier(WeighingTagger, name="SLEECClassifier"):
    """Sparse local embeddings for extreme classification (Bhatia and others, 2015).

    Each learner clusters the rows. In a cluster it finds an embedding Z that keeps the cosines of
    the nearest label vectors, and regresses it on X by minimising

        `|Z - XV|^2 + alpha |V|^2 + gamma |XV|_1`

    A new row's score for a label is the share of its nearest rows in that embedding that have the
    label, averaged over the learners. The features are weighted as in `Tagger`.

    Parameters
    ----------
    rank : int or "auto"
        The embedding's dimensions. "auto" is 100.
    n_learners : int
        With one cluster, learners hardly differ, so only one is fitted.
    n_clusters : int or "auto"
        "auto" is one for every 4,000 rows, rounded up.
    n_label_neighbors : int or "auto"
        The label vectors whose cosines are kept, for each row. "auto" is a tenth of the cluster,
        from 30 to 200.
    n_neighbors : int or "auto"
        The rows that vote. "auto" is the most precise on training rows, each left out of the fit.
    alpha : float or "auto"
        "auto" comes from validating ridge regression on held-out training rows.
    gamma : float
        Relative to the root mean square of Z.
    n_threads, random_state, verbose : optional
        As in `Tagger`.

    Attributes
    ----------
    classes_, weighting_, alpha_, n_neighbors_ : the values used
    threshold_ : float
        `predict` gives the labels whose share is above it. Scores have it subtracted.

    Examples
    --------
    >>> X, tags = [[1, 0], [0, 1]] * 10, [["red", "round"], ["square"]] * 10
    >>> SLEECClassifier(random_state=0).fit(X, tags).predict([[1, 0]])
    [['red', 'round']]
    """

    _labels_: Annotated[Sparse, Field("labels", Csr(np.float32, "rows", "labels"))]
    _centres_: Annotated[
        list[Floats], Field("centres", [Dense(np.float32, "features", "clusters")])
    ]
    _clusters_: Annotated[list[list[Cluster]], Field("clusters", [[Cluster]])]  # each learner's
    n_neighbors_: Annotated[int, Field("n_neighbors")]

    def __init__(
        self,
        rank: int | Auto = "auto",
        *,
        n_learners: int = 5,
        n_clusters: int | Auto = "auto",
        n_label_neighbors: int | Auto = "auto",
        n_neighbors: int | Auto = "auto",
        alpha: float | Auto = "auto",
        gamma: float = 0.1,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def _check_params(self) -> None:
        for name in "rank", "n_clusters", "n_label_neighbors", "n_neighbors":
            if not is_auto(value := getattr(self, name)):
                check_int(value, name, 1)
        check_int(self.n_learners, "n_learners", 1)
        check_penalty(self.alpha, "alpha")
        check_real(self.gamma, "gamma", 0, 1e30)

    def _check_values(self) -> None:
        for each in chain(*getattr(self, "_clusters_", ())):
            check_int(each.rows.min(), "A cluster's first row", 0)
            check_int(each.rows.max(), "A cluster's last row", 0, self._labels_.shape[0] - 1)

    def _fit(self, X: Matrix, Y: Sparse, n_threads: int) -> None:
        rng, n = generator_from(self.random_state), X.shape[0]
        self._weighting_ = weighting = choose_weighting(X, Y, n_threads, rng)
        X, self._labels_ = weighting(X), Y
        whole = Problem.of(X, Y, "auto", BUDGET, n_threads, rng)
        self.alpha_ = whole.ridge_alpha() if is_auto(self.alpha) else float(self.alpha)
        n_clusters = _setting(self.n_clusters, -(-n // _ROWS_A_CLUSTER), n)
        n_learners = self.n_learners if n_clusters > 1 else 1
        self._centres_ = [cluster(X, n_clusters, rng) for _ in range(n_learners)]
        jobs = [
            (learner, np.flatnonzero(owners == number))
            for learner, owners in enumerate(nearest_centre(X, c) for c in self._centres_)
            for number in range(self._centres_[learner].shape[1])
        ]
        choices = _VOTERS if is_auto(self.n_neighbors) else (_setting(self.n_neighbors, 1, n),)
        sample, generators = sample_rows(n, _MAX_TRIALS, rng), rng.spawn(len(jobs))
        voters = np.full((len(sample), n_learners, max(choices)), -1)

        def work(job: slice) -> Cluster:
            learner, rows = jobs[job.start]
            _, own, trials = np.intersect1d(rows, sample, True, return_indices=True)
            fitted, left_out = self._embedded(X[rows], rows, own, generators[job.start])
            voters[trials, learner] = fitted.nearest(left_out, max(choices), own)
            return fitted

        each = chunks(len(jobs), 1)
        fitted = iter(map_chunks(work, each, n_threads, "embedding", self.verbose, "clusters"))
        self._clusters_ = [list(islice(fitted, centres.shape[1])) for centres in self._centres_]
        self._choose_vote(voters, Y[sample], choices)

    def _embedded(
        self, X: Matrix, rows: Places, own: Places, rng: np.random.Generator
    ) -> tuple[Cluster, Floats]:
        """A fitted cluster, and the points of some of its rows in a fit without them."""
        n, sparse = len(rows), scipy.sparse.issparse(X)
        features = np.union1d(X.indices, [0]) if sparse else np.arange(X.shape[1])
        n_kept = _setting(self.n_label_neighbors, min(max(n // 10, 30), 200), n)
        Z = embed_labels(self._labels_[rows], _setting(self.rank, 100, n), n_kept, rng)
        problem = Problem.of(X[:, features], Z, "auto", BUDGET, 1, rng)
        design, solver = problem.X, problem.solver(3 * Z.shape[1] + len(own))
        XtZ, size = design.T @ Z, float(np.square(Z).sum(dtype=float))
        V = solver.solve(XtZ, self.alpha_, 0.01)
        if gamma := self.gamma * (size / Z.size) ** 0.5:
            V = admm(solver, XtZ, V, None, self.alpha_, gamma, 1e-4 * size)[0]
        points = np.ascontiguousarray(unit_rows(design @ V).T)
        left_out = left_out_scores(solver, problem.Y, self.alpha_, own)
        return Cluster(rows, features, V[:-1], design.intercept * V[-1], points), left_out

    def _choose_vote(self, voters: Places, truth: Sparse, choices: tuple[int, ...]) -> None:
        n_listed = min(truth.shape[1], 8 + 3 * int(np.diff(truth.indptr).max()))
        results = []
        for k in choices:
            parts = chunks(len(voters), 2**21 // truth.shape[1])
            lists = [self._vote(voters[part, :, :k], n_listed, 0) for part in parts]
            shares, labels = map(np.vstack, zip(*lists, strict=True))
            hits = truth[np.arange(len(labels))[:, None], labels].toarray()
            gain = (hits[:, :5] / np.arange(1, 6)[:n_listed]).sum()
            results.append((-gain, k, best_cut(shares.ravel(), hits.ravel(), truth.nnz)))
        _, self.n_neighbors_, self.threshold_ = min(results)

    def _vote(self, voters: Places, k: int, threshold: float) -> tuple[Floats, Places]:
        """`voters` is rows by learners by neighbours."""
        present = voters >= 0
        weights = present / np.maximum(present.sum(axis=2, keepdims=True), 1) / voters.shape[1]
        votes = as_parts(weights.reshape(len(voters), -1), voters.reshape(len(voters), -1))
        scores = np.full((len(voters), self._labels_.shape[1]), -threshold, np.float32)
        return add_and_select(scores, k, (votes, csr_parts(self._labels_)))

    def _scorer(self, X: Matrix) -> Scorer:
        def score(block: Matrix, k: int) -> tuple[Floats, Places]:
            block = self._weighting_(block)
            voters = np.empty((block.shape[0], len(self._centres_), self.n_neighbors_), np.int64)
            for learner, clusters in enumerate(self._clusters_):
                owners = nearest_centre(block, self._centres_[learner])
                for number in np.unique(owners):
                    rows, home = np.flatnonzero(owners == number), clusters[number]
                    voters[rows, learner] = home.nearest(home.embed(block[rows]), self.n_neighbors_)
            return self._vote(voters, k, self.threshold_)

        return Scorer(score, max(len(self.classes_), 2048), 5e-5 * len(self._centres_))


def _setting(value: Any, automatic: int, at_most: int) -> int:
    return min(automatic if is_auto(value) else int(value), at_most)
