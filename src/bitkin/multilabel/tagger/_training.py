"""Trains a Tagger's sources, and gathers the evidence from which its reranker learns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places
from ..._linalg.rows import squared_lengths
from ..._util.estimators import sample_rows
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ..core import Problem, Rows, left_out_scores, warn_unconverged
from ._associations import Associations
from ._evidence import Sources, averaged
from ._landmarks import LandmarkFit, n_landmarks
from ._neighbors import N_BITS, Projection, Space, quantised
from ._ridge import Ridge

_MAX_TRIALS = 5000  # training rows from which the reranker learns


@dataclass(frozen=True)
class Trials:
    """Some training rows, each judged by sources that had not seen it."""

    candidates: Places
    clues: Floats
    truth: Floats  # whether each candidate is right
    n_true: int  # the rows' labels, candidates or not


class Training:
    def __init__(
        self, X: Matrix, unit: bool, problem: Problem, alpha: float, verbose: bool
    ) -> None:
        """`X` is the weighted features, and `unit` whether its rows have unit length."""
        self.X, self.Y, self.problem = X, problem.Y.matrix, problem
        self.alpha, self.verbose = alpha, verbose
        Y, rng, sparse = self.Y, problem.rng, scipy.sparse.issparse(X)
        filled = np.flatnonzero(~is_empty(X))
        self.sample = filled[sample_rows(len(filled), _MAX_TRIALS, rng)]
        self.solver = problem.solver(Y.shape[1] + len(self.sample))
        ridge = Ridge.fit(self.solver, problem.Y, alpha, sparse, verbose)
        if not self.solver.converged:
            warn_unconverged("The linear model did not converge. Raise alpha.")
        rows = Rows.of(X, unit)
        n_used = np.count_nonzero(np.diff(rows.columns.indptr)) if sparse else X.shape[1]
        n = n_landmarks(X.shape[0], int(n_used), Y.shape[1])
        self.kernel = LandmarkFit(X, unit, Y, n, rng) if n else None
        projection = Projection.of(Y, rng)
        landmarks = self.kernel.model if self.kernel else None
        space = self._space(ridge, projection)
        pairs = Associations.of(rows.columns, Y) if sparse else None
        n_candidates = min(Y.shape[1], int(np.clip(24 + 2 * Y.nnz / Y.shape[0], 32, 128)))
        self.sources = Sources(ridge, landmarks, rows, Y, projection, space, pairs, n_candidates)

    def _space(self, ridge: Ridge, projection: Projection) -> Space:
        vectors = np.empty((self.X.shape[0], N_BITS), np.int8)

        def place(rows: slice) -> None:
            scores = [ridge.scores(self.X[rows])]
            if self.kernel:
                scores.append(self.kernel.scores(rows))
            vectors[rows] = quantised(projection(averaged(scores)))

        blocks = chunks(len(vectors), min(256, 2**21 // self.Y.shape[1]))
        map_chunks(place, blocks, self.problem.n_threads, "learned space", self.verbose, "rows")
        return Space.of(vectors)

    def trials(self) -> Trials | None:
        """None where no row has a feature."""

        def judge(part: slice) -> tuple[Places, Floats, Floats]:
            own = self.sample[part]
            scores = [left_out_scores(self.solver, self.problem.Y, self.alpha, own)]
            if self.kernel:
                scores.append(self.kernel.left_out_scores(own))
            seen = self.sources.evidence_without(own, self.X[own], scores)
            truth = np.take_along_axis(self.Y[own].toarray(), seen.candidates, 1)
            return seen.candidates, seen.clues, truth

        blocks = chunks(len(self.sample), min(256, 2**22 // max(self.Y.shape)))
        found = map_chunks(judge, blocks, self.problem.n_threads, "reranking", self.verbose, "rows")
        if not found:
            return None
        candidates, clues, truth = map(np.concatenate, zip(*found, strict=True))
        return Trials(candidates, clues, truth, self.Y[self.sample].nnz)


def is_empty(X: Matrix) -> Matrix:
    """Which weighted rows have no feature that was seen in training."""
    return squared_lengths(X) == 0 if scipy.sparse.issparse(X) else np.zeros(len(X), bool)
