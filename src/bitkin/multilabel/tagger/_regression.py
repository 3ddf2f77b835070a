"""Regressions that score every label. The best source, but only a small problem can afford it."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import Operator, add_and_select
from ..._linalg.rows import squared_lengths, unit_rows
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ...io.format import Dense, Field, Saved
from ..core import (
    BUDGET,
    InverseSolver,
    LandmarkFit,
    Landmarks,
    Problem,
    Ridge,
    Solver,
    TrainingRows,
    idf_weights,
    left_out_scores,
    n_landmarks,
    warn_unconverged,
)
from ._neighbors import NeighborIndex
from ._patches import with_width
from ._proposals import N_PROPOSED, Features, Proposal, lead
from ._sparse import as_sparse
from ._votes import NeighborVotes

_WIDTH = 256
_MAX_WORK = 2e10  # the values of X times the labels
_MAX_SCORES = 3e8  # the rows, or the features, times the labels


def is_affordable(X: Matrix, Y: Sparse) -> bool:
    n_used = np.count_nonzero(np.bincount(Y.indices))
    return bool(
        0 < X.size * n_used <= _MAX_WORK
        and max(X.shape[0], min(X.shape[1], X.size)) * n_used <= _MAX_SCORES
    )


@dataclass(frozen=True, eq=False)
class Regression(Saved, name="Regression"):
    """Rows with like predictions also vote, which brings in the labels that go together."""

    ridge: Annotated[Ridge, Field("ridge")]
    kernel: Annotated[Landmarks | None, Field("kernel")]
    landmarks: Annotated[TrainingRows | None, Field("landmarks", apart=True)]
    frequencies: Annotated[Floats, Field("frequencies", Dense(np.float32, "labels"))]
    # A direction for each label, the longer the rarer it is.
    directions: Annotated[Floats, Field("directions", Dense(np.float32, "labels", "directions"))]
    voters: Annotated[NeighborVotes | None, Field("voters", apart=True)] = None
    # The model's labels that it scores, which are those with rows. None is all.
    used: Annotated[
        Places | None, Field("used", Dense(np.int64, "labels"), None, optional=True)
    ] = None
    # For each of those, the share of its rows that have not been forgotten since. None is all.
    trust: Annotated[
        Floats | None, Field("trust", Dense(np.float32, "labels"), None, optional=True)
    ] = None

    def patched(self, remaining: Floats) -> "Regression":
        """For a model whose labels, some of them new, keep these shares of their rows."""
        used = np.arange(len(self.frequencies)) if self.used is None else self.used
        if voters := self.voters:
            labels = with_width(voters.labels, len(remaining)).copy()
            labels.data *= remaining[labels.indices]
            voters = replace(voters, labels=labels)
        trust = remaining[used] * (1 if self.trust is None else self.trust)
        return replace(self, voters=voters, used=used, trust=trust)

    def fits(self, n_labels: int, n_features: int) -> bool:
        used = np.arange(len(self.frequencies)) if self.used is None else self.used
        has_voters = not self.voters or self.voters.labels.shape[1] == n_labels
        is_within = ((used >= 0) & (used < n_labels)).all()
        return bool(has_voters and is_within and self.ridge.weights.shape[0] <= n_features)

    def scores(self, X: Matrix) -> list[Floats]:
        X = with_width(X, self.ridge.weights.shape[0])
        scores = [self.ridge.scores(X)]
        if self.kernel and self.landmarks:
            scores.append(self.kernel.scores(self.landmarks.similarities(X)))
        return scores if self.trust is None else [each * self.trust for each in scores]

    def points(self, scores: Floats) -> Floats:
        """The sum of the directions of the labels that score most above their frequencies."""
        best = add_and_select(scores - self.frequencies, min(N_PROPOSED, scores.shape[1]))
        return unit_rows(Operator(as_sparse(best, scores.shape[1])) @ self.directions)

    def propose(
        self, scores: list[Floats], n_labels: int, hidden: Sparse | None
    ) -> dict[str, Proposal]:
        """From the ridge regression's scores, and then any kernel regression's."""
        mean = np.asarray(np.mean(scores, axis=0, dtype=np.float32))
        points = self.points(mean)
        if self.used is not None and len(self.used) < n_labels:
            wide = np.zeros((1 + len(scores), len(mean), n_labels), np.float32)
            wide[:, :, self.used] = mean, *scores
            mean, *scores = wide

        def features(candidates: Places) -> Features:
            both, ridge, kernel = (
                np.take_along_axis(each, candidates, 1).clip(-0.5, 1.5)
                for each in (mean, scores[0], scores[-1])
            )
            return {
                "score": both,
                "ridge": ridge,
                "kernel": kernel,
                "log_ridge": np.log(0.02 + ridge.clip(0)),
                "log_kernel": np.log(0.02 + kernel.clip(0)),
                "lead": lead(both),
                "log_total": np.log(0.1 + both.clip(0).sum(1, keepdims=True)),
            }

        best = add_and_select(mean, min(2 * N_PROPOSED, mean.shape[1]))[1]
        proposals = {"regression": Proposal(best, features)}
        if self.voters:
            proposals["regression.vote"] = self.voters.propose(points, hidden)
        return proposals


class RegressionFit:
    def __init__(
        self,
        X: Matrix,
        Y: Sparse,
        alpha: float | None,
        n_sampled: int,
        n_threads: int,
        rng: np.random.Generator,
        verbose: bool,
    ) -> None:
        sparse, all_labels = scipy.sparse.issparse(X), Y
        Y = Y[:, labels := np.flatnonzero(np.bincount(Y.indices))]
        used = np.union1d(X.indices, [0]) if sparse else np.arange(X.shape[1])
        self._problem = problem = Problem.of(X[:, used], Y, "auto", BUDGET, n_threads, rng)
        self.alpha = alpha or max(problem.ridge_alpha(), 0.01)
        if len(used) < min(X.shape[0], 3000) and self.alpha >= 0.01:
            self._solver: Solver = InverseSolver(problem.X, n_threads, self.alpha)
        else:
            self._solver = problem.solver(Y.shape[1] + n_sampled)
        ridge = Ridge.fit(self._solver, problem.Y, self.alpha, sparse, verbose)
        if not self._solver.converged:
            warn_unconverged("The linear model did not converge. Raise alpha.")
        if sparse:  # the columns that no row has get weights of zero
            spread = scipy.sparse.eye_array(X.shape[1], dtype=np.float32, format="csc")[:, used]
            ridge = Ridge((spread @ ridge.weights).tocsr(), ridge.intercept)
        n = n_landmarks(X.shape[0], len(used), Y.shape[1])
        self._kernel = kernel = (
            LandmarkFit(
                X,
                sparse and np.allclose(squared_lengths(X)[np.diff(X.indptr) > 0], 1, 1e-3),
                Y,
                n,
                rng,
            )
            if n
            else None
        )
        counts, n_labels = problem.Y.counts, Y.shape[1]
        signs = np.eye(n_labels) if n_labels <= _WIDTH else rng.choice([-1, 1], (n_labels, _WIDTH))
        by_label = counts / X.shape[0], signs * idf_weights(counts, X.shape[0])[:, None]
        curved = (kernel.model, kernel.landmarks) if kernel else (None, None)
        model = Regression(ridge, *curved, *(each.astype(np.float32) for each in by_label))

        def place(rows: slice) -> Floats:
            return model.points(np.mean(model.scores(X[rows]), axis=0, dtype=np.float32))

        points = np.vstack(
            map_chunks(place, chunks(X.shape[0], 256), n_threads, "placing", verbose, "rows")
        )
        voters = NeighborVotes(NeighborIndex.of(points, n_threads), all_labels)
        self.model = replace(model, voters=voters, used=labels)

    def scores_without(self, rows: Places, hidden: Sparse) -> list[Floats]:
        """Of these training rows, each as if the fit had left out its `hidden` ones."""
        scores = [left_out_scores(self._solver, self._problem.Y, self.alpha, rows, hidden)]
        return scores + ([self._kernel.left_out_scores(rows, hidden)] if self._kernel else [])
