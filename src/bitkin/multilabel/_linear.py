"""The `fit` that the linear taggers share."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from .._util.estimators import check_features, generator_from, unchanged_on_error
from .._util.labels import encode_labels
from .._util.threads import resolve_threads
from .._util.validation import check_choice, check_int, check_real, is_auto
from ._base import LinearTagger
from ._design import Design, Floats, Operator, Sparse
from ._solvers import SOLVERS, Solver, make_solver
from ._tuning import Weights, choose_alpha, choose_threshold


@dataclass(frozen=True)
class Problem:
    """The training data, and the means to work on it."""

    X: Design
    Y: Operator
    solver_kind: str
    budget: int  # bytes of working memory
    n_threads: int
    rng: np.random.Generator

    @property
    def n_labels(self) -> int:
        return self.Y.matrix.shape[1]

    def solver(self, n_columns: int) -> Solver:
        return make_solver(self.X, self.solver_kind, n_columns, self.budget, self.n_threads)

    def ridge_alpha(self) -> float:
        # Rankings are best with less shrinkage than squared error asks for.
        return 0.55 * choose_alpha(self.X, self.Y, self.budget, self.n_threads, self.rng)

    def rank(self, rank: Any, automatic: int) -> int:
        """No more components than the data can have."""
        return min(automatic if is_auto(rank) else rank, self.n_labels, *self.X.shape)


class FittedBySolver(LinearTagger):
    """A subclass checks its parameters in `_check_params`, and finds the weights in `_solve`."""

    rank: Any
    solver: str
    memory_mb: float
    random_state: Any

    def fit(self, X: Any, y: Any = None, *, Y: Any = None) -> Self:
        """Learn the weights, and the threshold of `predict`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            Text does best as tf-idf rows of unit length.
        y : labels
            A 0/1 matrix, dense or sparse; a list of lists or sets of names; or one label a row.
        Y : labels
            Another name for `y`.
        """
        if y is not None and Y is not None:
            raise TypeError("y and Y are two names for the labels. Give one.")
        if not is_auto(self.rank):
            check_int(self.rank, "rank", 1)
        self._check_params()
        kind = check_choice(self.solver, "solver", SOLVERS)
        budget = int(2**20 * check_real(self.memory_mb, "memory_mb", above=True))
        n_threads = resolve_threads(self.n_threads)
        with unchanged_on_error(self), threadpool_limits(1, "blas"):
            X = check_features(self, X, reset=True, min_rows=1)
            self._form_, self.classes_, labels = encode_labels(y if Y is None else Y, X.shape[0])
            if not labels.nnz:
                raise ValueError("No row of y has a label, so there is nothing to learn.")
            design, rng = Design.with_intercept(X), generator_from(self.random_state)
            problem = Problem(design, Operator(labels), kind, budget, n_threads, rng)
            weights, solver = self._solve(problem)
            self._keep(weights.U, weights.V, weights.H, design.intercept)
            self.threshold_ = choose_threshold(solver, labels, weights, rng)
            if not solver.converged:
                warn_unconverged(
                    'The solver did not converge. Scale the features, or use solver="eigen".'
                )
        return self

    def _check_params(self) -> None:
        raise NotImplementedError

    def _solve(self, problem: Problem) -> tuple[Weights, Solver]:
        raise NotImplementedError

    def _keep(self, U: Floats, V: Floats, H: Sparse, intercept: float) -> None:
        H = scipy.sparse.csr_array(H)
        self.encoder_, self.decoder_ = np.ascontiguousarray(U[:-1]), np.ascontiguousarray(V)
        self.tail_weights_, self.rank_ = H[:-1], V.shape[0]
        self.encoder_intercept_, self.tail_intercept_ = (
            intercept * U[-1],
            intercept * H[-1:].toarray()[0],
        )
        self.intercept_ = self.encoder_intercept_ @ V + self.tail_intercept_
        self.intercept_scale_ = intercept


def check_penalty(value: Any, name: str, *, above: bool = True) -> None:
    if not is_auto(value):
        check_real(value, name, 0, 1e30, above=above)


def warn_unconverged(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
