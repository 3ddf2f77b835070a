"""What the linear taggers share."""

import warnings
from typing import Annotated, Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import Operator, add_and_select, csr_parts
from ..._util.blas import one_blas_thread
from ..._util.estimators import generator_from, unchanged_on_error
from ..._util.labels import Form
from ..._util.threads import resolve_threads
from ..._util.validation import check_choice, check_int, check_real, is_auto
from ...io.format import Dense, Field, Size, State, dense_or_csr
from ..core import (
    SOLVERS,
    BaseTagger,
    Design,
    Labels,
    Problem,
    Scorer,
    Solver,
    Weights,
    choose_threshold,
    warn_unconverged,
)


class LinearTagger(BaseTagger):
    """Scores are X @ encoder_ @ decoder_ + X @ tail_weights_ + intercept_ - threshold_.

    A subclass finds the weights in `_solve`.
    """

    rank_: Annotated[int, Field("rank", Size("rank"))]
    encoder_: Annotated[Floats, Field("encoder", Dense(np.float32, "features", "rank"))]
    decoder_: Annotated[Floats, Field("decoder", Dense(np.float32, "rank", "labels"))]
    _tail_: Annotated[Matrix, Field("tail_weights", *dense_or_csr("features", "labels"))]
    encoder_intercept_: Annotated[Floats, Field("encoder_intercept", Dense(np.float32, "rank"))]
    tail_intercept_: Annotated[Floats, Field("tail_intercept", Dense(np.float32, "labels"))]
    intercept_: Annotated[Floats, Field("intercept", Dense(np.float32, "labels"))]
    intercept_scale_: Annotated[float, Field("intercept_scale")]
    # Each model has some of these.
    alpha_: Annotated[float, Field("alpha", optional=True)]
    beta_: Annotated[float, Field("beta", optional=True)]
    gamma_: Annotated[float, Field("gamma", optional=True)]
    objective_history_: Annotated[Any, Field("objective_history", np.ndarray, optional=True)]
    n_iter_: Annotated[int, Field("n_iter", optional=True)]

    @property
    def tail_weights_(self) -> Sparse:
        """H, as a CSR array."""
        return scipy.sparse.csr_array(self._tail_)

    def _check_params(self) -> None:
        if not is_auto(self.rank):
            check_int(self.rank, "rank", 1)
        check_choice(self.solver, "solver", SOLVERS)
        check_real(self.memory_mb, "memory_mb", above=True)

    def _fit(self, X: Matrix, Y: Sparse, n_threads: int) -> None:
        design, used = Design.with_intercept(X), None
        squares = design.diagonal[:-1]
        if np.count_nonzero(squares) > 3 and squares.max() > 0.9999 * squares.sum(dtype=float):
            warnings.warn(
                f"Column {squares.argmax()} of X is far larger than the others, which may spoil "
                "the fit. Put the columns on one scale, as StandardScaler does, or use a Tagger.",
                stacklevel=3,
            )
        if design.sparse and len(squares) > max(1000, 1.5 * np.count_nonzero(design.diagonal)):
            design = Design(design.matrix[:, used := np.flatnonzero(design.diagonal)])
        self._fit_design(design, Labels(Y), n_threads)
        if used is not None:  # the columns that no row has get weights of zero
            ones, places = np.ones(len(used) - 1, np.float32), (used[:-1], np.arange(len(used) - 1))
            spread = scipy.sparse.csr_array((ones, places), (len(squares), len(ones)))
            self.encoder_, self._tail_ = (
                spread @ self.encoder_,
                _smaller(spread @ self.tail_weights_),
            )

    def _fit_design(self, X: Design, Y: Labels, n_threads: int) -> None:
        budget, rng = int(2**20 * self.memory_mb), generator_from(self.random_state)
        problem = Problem(X, Y, self.solver, budget, n_threads, rng)
        weights, solver = self._solve(problem)
        self._keep(weights.U, weights.V, weights.H, problem.X.intercept)
        self.threshold_ = choose_threshold(solver, problem.Y, weights, problem.rng)
        if not solver.converged:
            warn_unconverged(
                'The solver did not converge. Scale the features, or use solver="eigen".'
            )

    def _solve(self, problem: Problem) -> tuple[Weights, Solver]:
        raise NotImplementedError

    def _keep(self, U: Floats, V: Floats, H: Sparse, intercept: float) -> None:
        H = scipy.sparse.csr_array(H)
        self.encoder_, self.decoder_ = np.ascontiguousarray(U[:-1]), np.ascontiguousarray(V)
        self._tail_, self.rank_ = _smaller(H[:-1]), V.shape[0]
        self.encoder_intercept_ = intercept * U[-1]
        self.tail_intercept_ = intercept * H[-1:].toarray()[0]
        self.intercept_ = self.encoder_intercept_ @ V + self.tail_intercept_
        self.intercept_scale_ = intercept

    def _scorer(self, X: Matrix) -> Scorer:
        offsets = self.intercept_ - np.float32(self.threshold_)
        tail = self._tail_
        if scipy.sparse.issparse(tail) and self._is_quicker_dense(X):
            tail = tail.toarray()

        def score(block: Matrix, k: int) -> tuple[Floats, Places]:
            block = block.astype(np.float32)
            scores = (Operator(block) @ self.encoder_) @ self.decoder_
            scores += offsets
            if isinstance(tail, np.ndarray):
                scores += Operator(block) @ tail
            elif tail.nnz:
                return add_and_select(scores, k, (csr_parts(block), csr_parts(tail)))
            return add_and_select(scores, k)

        return Scorer(score, len(offsets), len(offsets) * (self.rank_ + 50) * 2e-11)

    def _is_quicker_dense(self, X: Matrix) -> bool:
        """Whether BLAS, which is some 30 times as fast for each weight, beats skipping zeros."""
        if scipy.sparse.issparse(X) or len(X) <= 32:
            return False
        share = self._tail_.size / np.prod(self._tail_.shape)
        return bool(share * np.count_nonzero(X[:32]) / X[:32].size > 1 / 30)


def _smaller(H: Sparse) -> Matrix:
    """CSR takes a column's number beside each value, and so twice the room."""
    return H.toarray() if 2 * H.nnz > np.prod(H.shape) else H


def fit_prepared(
    tagger: LinearTagger, X: Design, Y: Labels, columns: State, form: Form, classes: Any
) -> None:
    """As `fit`, on checked rows that may be anywhere. `columns` is the attributes that
    scikit-learn would note of X, and `form` and `classes` are those of `encode_labels`."""
    with unchanged_on_error(tagger), one_blas_thread():
        tagger.__dict__.pop("feature_names_in_", None)
        tagger.__dict__.update(columns)
        tagger._form_, tagger.classes_ = form, classes
        tagger._fit_design(X, Y, resolve_threads(tagger.n_threads))
