"""Solvers of (X'X + shift) W = B, which is every linear system that these models have."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.arrays import Floats
from ..._linalg.gradients import conjugate_gradients
from ..._util.memory import require_memory
from ..._util.threads import chunks, run_tasks
from ._design import Design

SOLVERS = ("auto", "eigen", "cg")


class Solver(ABC):
    width: int  # how many columns it best takes at a time
    exact: bool

    def __init__(self, X: Design, n_threads: int) -> None:
        self.X, self.n_threads = X, n_threads
        self.converged = True

    @abstractmethod
    def solve_block(self, B: Floats, shifts: Floats, tol: float, start: Floats | None) -> Floats:
        """On one thread. `tol` is relative to the residual at the start; nothing is changed."""

    def solve(
        self, B: Floats, shifts: ArrayLike, tol: float, start: Floats | None = None
    ) -> Floats:
        """Any number of columns, each with its own shift, on threads."""
        each = np.broadcast_to(shifts, B.shape[1]).astype(np.float32)
        out = np.empty(B.shape, np.float32)

        def solve_part(part: slice) -> None:
            begin = None if start is None else start[:, part]
            out[:, part] = self.solve_block(B[:, part], each[part], tol, begin)

        run_tasks(solve_part, list(chunks(B.shape[1], self.width)), self.n_threads)
        return out


class EigenSolver(Solver):
    """One eigendecomposition, of X'X or of XX' where that is smaller, serves every shift."""

    width, exact = 128, True

    def __init__(self, X: Design, n_threads: int) -> None:
        super().__init__(X, n_threads)
        self._of_rows = X.in_memory and X.shape[0] < X.shape[1]
        require_memory(32 * X.shape[0 if self._of_rows else 1] ** 2, 'solver="eigen"')
        values, self._vectors = np.linalg.eigh(X.gram(self._of_rows))
        self._values = np.maximum(values, 0)[:, None]
        # The form with XX' subtracts nearly equal numbers, so it needs X in float64.
        self._rows: Any = X.matrix.astype(np.float64) if self._of_rows else None

    def solve_block(self, B: Floats, shifts: Floats, tol: float, start: Floats | None) -> Floats:
        inner = self._rows @ B if self._of_rows else B
        solved = self._vectors @ (self._vectors.T @ inner / (self._values + shifts))
        if self._of_rows:
            solved = (B - self._rows.T @ solved) / shifts
        return solved.astype(np.float32, order="C")


class InverseSolver(Solver):
    """For very many columns that all have one shift, where X has few features."""

    width, exact = 128, True

    def __init__(self, X: Design, n_threads: int, shift: float) -> None:
        super().__init__(X, n_threads)
        system = X.gram(of_rows=False) + shift * np.eye(X.shape[1])
        self._inverse = np.linalg.inv(system).astype(np.float32)

    def solve_block(self, B: Floats, shifts: Floats, tol: float, start: Floats | None) -> Floats:
        return self._inverse @ B.astype(np.float32, copy=False)


class ConjugateGradientSolver(Solver):
    """For X that is too large to decompose."""

    width, exact = 32, False

    def solve_block(self, B: Floats, shifts: Floats, tol: float, start: Floats | None) -> Floats:
        X = self.X
        solution, converged = conjugate_gradients(X.gram_times, X.diagonal, B, shifts, tol, start)
        if not converged:
            self.converged = False
        return solution


class PreciseGradientSolver(ConjugateGradientSolver):
    """Stands in for the eigendecomposition of XX', which needs all the rows in one place."""

    width, exact = EigenSolver.width, True

    def solve_block(self, B: Floats, shifts: Floats, tol: float, start: Floats | None) -> Floats:
        return super().solve_block(B, shifts, 1e-5, start)


def make_solver(X: Design, kind: str, n_columns: int, budget: int, n_threads: int) -> Solver:
    """`"auto"` takes the eigendecomposition where it fits the budget and is the cheaper for
    solving about `n_columns` columns, counted in multiply-adds."""
    if kind == "auto":
        side = min(X.shape)
        eigen = 8 * side**3 + 4 * n_columns * side**2 + (0 if X.sparse else side * X.n_values)
        iterations = 5 * n_columns * (8 * X.n_values if X.sparse else 4 * X.n_values)
        fits = 32 * side**2 <= budget
        kind = "eigen" if fits and (side <= 600 or eigen < iterations) else "cg"
    if kind == "eigen" and not X.in_memory and X.shape[1] > max(X.shape[0], (budget / 32) ** 0.5):
        return PreciseGradientSolver(X, n_threads)
    return (EigenSolver if kind == "eigen" else ConjugateGradientSolver)(X, n_threads)
