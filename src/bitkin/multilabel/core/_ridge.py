"""What every model asks of ridge regression: a solver, a penalty, and scores left out."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import Operator, dense
from ..._util.threads import chunks
from ..._util.validation import is_auto
from ._design import Design, Labels
from ._solvers import Solver, make_solver
from ._tuning import choose_alpha

RIDGE_TOL = 0.04


@dataclass(frozen=True)
class Problem:
    """The training data, and the means to work on it."""

    X: Design
    Y: Labels
    solver_kind: str
    budget: int  # bytes of working memory
    n_threads: int
    rng: np.random.Generator

    @classmethod
    def of(
        cls, X: Matrix, Y: Matrix, kind: str, budget: int, n_threads: int, rng: np.random.Generator
    ) -> Self:
        return cls(Design.with_intercept(X), Labels(Y), kind, budget, n_threads, rng)

    @property
    def n_labels(self) -> int:
        return self.Y.shape[1]

    def solver(self, n_columns: int) -> Solver:
        return make_solver(self.X, self.solver_kind, n_columns, self.budget, self.n_threads)

    def ridge_alpha(self) -> float:
        return choose_alpha(self.X, self.Y, self.budget, self.n_threads, self.rng)[0]

    def rank(self, rank: Any, automatic: int) -> int:
        """No more components than the data can have."""
        return min(automatic if is_auto(rank) else rank, self.n_labels, *self.X.shape)


def left_out_scores(
    solver: Solver, Y: Operator, alpha: float, rows: Places, hidden: Sparse | None = None
) -> Floats:
    """For each of these training rows, the scores of a fit on all the others.

    A fit scores a row by a weighted sum of all the rows' labels. Its own are struck out of that
    sum, so that none of them shows through however inexact the solver is. `hidden` may give
    several to strike out, such as the row and its copies.
    """
    X, scores = solver.X, np.empty((len(rows), Y.matrix.shape[1]), np.float32)
    for part in chunks(len(rows), min(solver.width, 2**24 // X.shape[0])):
        n = part.stop - part.start
        own = (rows[part], np.arange(n)) if hidden is None else hidden[part].nonzero()[::-1]
        shifts = np.full(n, alpha, np.float32)
        shares = X @ solver.solve_block(dense(X.sample(rows[part])).T, shifts, RIDGE_TOL, None)
        leverage = np.bincount(own[1], shares[own], n).clip(0, 0.999).astype(np.float32)
        shares[own] = 0
        scores[part] = (Y.T @ shares / (1 - leverage)).T
    return scores


def warn_unconverged(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
