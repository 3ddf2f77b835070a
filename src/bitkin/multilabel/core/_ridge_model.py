"""One ridge regression a label, which is REML with no low-rank part and gamma = 0."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Parts
from ..._linalg.products import add_and_select, csr_parts, sparse_columns
from ..._util.locks import cached_property
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ...io.format import Dense, Field, Saved, dense_or_csr
from ._design import Labels
from ._ridge import RIDGE_TOL
from ._solvers import Solver

_PRUNE = 0.02  # as REMLClassifier's `prune`


@dataclass(frozen=True)
class Ridge(Saved, name="Ridge"):
    weights: Annotated[Matrix, Field("weights", *dense_or_csr("features", "labels"))]
    intercept: Annotated[Floats, Field("intercept", Dense(np.float32, "labels"))]

    @classmethod
    def fit(cls, solver: Solver, Y: Labels, alpha: float, sparse: bool, verbose: bool) -> Self:
        X, negligible = solver.X, solver.X.negligible(_PRUNE)

        def solve(labels: slice) -> Matrix:
            B = X.T @ Y.block(labels)
            W = solver.solve_block(B, np.full(B.shape[1], alpha, np.float32), RIDGE_TOL, None)
            return sparse_columns(W * (abs(W) > negligible)) if sparse else W

        blocks = chunks(Y.shape[1], solver.width)
        solved = map_chunks(solve, blocks, solver.n_threads, "linear model", verbose, "labels")
        if not sparse:
            W = np.hstack(solved)
            return cls(W[:-1], X.intercept * W[-1])
        W = scipy.sparse.hstack(solved, format="csc").tocsr()
        return cls(W[:-1], X.intercept * W[-1:].toarray()[0])

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.weights)

    def scores(self, X: Matrix) -> Floats:
        if isinstance(self.weights, np.ndarray):
            return X @ self.weights + self.intercept
        scores = np.tile(self.intercept, (X.shape[0], 1))
        return add_and_select(scores, 0, (csr_parts(X), self._parts))[0]
