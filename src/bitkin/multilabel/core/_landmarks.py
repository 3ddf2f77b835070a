"""Kernel ridge regression on a sample of landmark rows (the Nystrom method)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.linalg

from ..._kernels.arrays import Doubles, Floats, Matrix, Places, Sparse
from ..._linalg.products import Operator
from ..._util.estimators import sample_rows
from ..._util.threads import checkpoint, chunks
from ...io.format import Dense, Field, Saved
from ._similarities import TrainingRows

_MAX_LANDMARKS = 3072
_MAX_WEIGHTS = 2**23
_SKETCH = 32  # random mixtures of the labels, which stand in for all while alpha is chosen


@dataclass(frozen=True)
class Landmarks(Saved, name="Landmarks"):
    rows: Annotated[Places, Field("rows", Dense(np.int64, "landmarks"))]
    weights: Annotated[Floats, Field("weights", Dense(np.float32, "landmarks", "labels"))]
    intercept: Annotated[Floats, Field("intercept", Dense(np.float32, "labels"))]

    def scores(self, similarities: Floats) -> Floats:
        """From the similarities to the landmarks."""
        return _kernel(similarities) @ self.weights + self.intercept


def _kernel(similarities: Floats) -> Floats:
    """Gaussian in the distance, since a similarity is 1 less half its square."""
    return np.exp(2 * np.maximum(similarities - 1, -30))


def n_landmarks(n_rows: int, n_features: int, n_labels: int) -> int:
    """0 where those that can be afforded would say less than the features themselves."""
    n = min(n_rows, _MAX_LANDMARKS, _MAX_WEIGHTS // n_labels)
    return n if n >= min(n_rows, 2 * n_features) else 0


class LandmarkFit:
    """Minimises |Y - mean - KW|^2 + alpha W'CW, where K has the kernel between the rows and the
    landmarks, and C that among the landmarks. Alpha has the least leave-one-out error."""

    def __init__(self, X: Matrix, unit: bool, Y: Sparse, n: int, rng: np.random.Generator) -> None:
        self._X, self._Y, chosen = X, Y, sample_rows(X.shape[0], n, rng)
        self.landmarks, mean = TrainingRows.of(X[chosen], unit), Y.mean(axis=0).astype(np.float32)
        gram, moments, totals = np.zeros((n, n), order="F"), np.zeros((Y.shape[1], n)), np.zeros(n)
        for rows in chunks(X.shape[0], 768):
            checkpoint()
            K = self._kernel_of(rows)
            gram = scipy.linalg.blas.dsyrk(1, K.T, 1, gram, lower=True, overwrite_c=True)
            moments += Y[rows].T @ K
            totals += K.sum(axis=0)
        moments -= np.outer(mean, totals)
        among = self._kernel_of(chosen) + 1e-4 * np.eye(n)  # repeated rows make it singular
        factor = self._best_factor(gram, among, moments.T, mean, rng)
        weights = scipy.linalg.cho_solve((factor, True), moments.T, check_finite=False)
        self._whitener = scipy.linalg.lapack.dtrtri(factor, lower=True)[0].astype(np.float32)
        self.model = Landmarks(chosen, weights.astype(np.float32, order="C"), mean)

    def _kernel_of(self, rows: slice | Places) -> Doubles:
        return _kernel(self.landmarks.similarities(self._X[rows])).astype(np.float64)

    def _best_factor(
        self, gram: Matrix, among: Matrix, moments: Matrix, mean: Floats, rng: np.random.Generator
    ) -> Matrix:
        """The Cholesky factor of the system, for the power of 3 that is the best alpha."""
        mixtures = rng.choice([-1.0, 1.0], (len(mean), _SKETCH))
        rows = sample_rows(self._X.shape[0], 512, rng)
        K, sketch = self._kernel_of(rows), moments @ mixtures
        truth = Operator(self._Y[rows]) @ mixtures - mean @ mixtures

        def attempt(power: int) -> tuple[float, Matrix]:
            checkpoint()
            system = gram + 3.0**power * among.T  # in LAPACK's order; only the lower half counts
            factor = scipy.linalg.cholesky(system, True, overwrite_a=True, check_finite=False)
            whitened = _whitened(factor, K.T)
            residuals = truth - whitened.T @ _whitened(factor, sketch)
            return float(np.square(residuals / _slack(whitened)).sum()), factor

        power, best = 0, attempt(0)
        for step in -1, 1:
            while abs(power + step) < 6 and (new := attempt(power + step))[0] < best[0]:
                power, best = power + step, new
            if power:
                break
        return best[1]

    def left_out_scores(self, rows: Places, hidden: Sparse) -> Floats:
        """As if the fit had left out each row's `hidden` ones: itself, and any copies."""
        K, mean = _kernel(self.landmarks.similarities(self._X[rows])), self.model.intercept
        scores, whitened = K @ self.model.weights, K @ self._whitener.T
        leverage, others = np.zeros((len(rows), 1), np.float32), np.unique(hidden.indices)
        for some in (others[part] for part in chunks(len(others), 1024)):
            theirs = whitened
            if not np.array_equal(some, rows):
                theirs = _kernel(self.landmarks.similarities(self._X[some])) @ self._whitener.T
            shares = whitened @ theirs.T * hidden[:, some].toarray()
            scores -= shares @ self._Y[some]
            leverage += shares.sum(axis=1, keepdims=True)
        return np.add(mean, (scores + leverage * mean) / (1 - leverage).clip(1e-3), dtype="f4")


def _whitened(factor: Matrix, columns: Matrix) -> Matrix:
    return scipy.linalg.solve_triangular(factor, columns, lower=True, check_finite=False)


def _slack(whitened: Matrix) -> Matrix:
    """1 less each row's leverage, as a column. A residual over this is that of a fit without the
    row."""
    return np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 1e-3)[:, None]
