"""Multi-task averaging along a similarity matrix.

With s the standard errors and strength = gamma / T, the closed form is solved as

    estimates = means + s u,    where (I + strength s L s) u = -strength s L means.

That matrix, M, is symmetric and positive definite even where a variance is zero.
"""

import warnings
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from sklearn.exceptions import ConvergenceWarning

from .._kernels.arrays import Doubles
from .._util.memory import require_memory

_MAX_ITERATIONS = 20_000


def as_similarity(matrix: Any) -> Any:
    """(A + A') / 2 without its diagonal, which has no effect: dense, or sparse in CSR form."""
    sparse = scipy.sparse.issparse(matrix)
    if not sparse:
        matrix = np.asarray(matrix)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"similarity must hold numbers, but has dtype {matrix.dtype}.")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"similarity must be a square matrix, but has shape {matrix.shape}.")
    if not sparse:
        require_memory(40 * matrix.size, "A dense similarity of this size")
    matrix = (
        scipy.sparse.csr_array(matrix, dtype=np.float64) if sparse else matrix.astype(np.float64)
    )
    values = matrix.data if sparse else matrix.ravel()
    if not (valid := (values >= 0) & (values <= 1e100)).all():
        place = valid.argmin()
        row = np.searchsorted(matrix.indptr, place, "right") - 1 if sparse else place // len(matrix)
        what = "negative" if values[place] < 0 else "NaN or too large"
        raise ValueError(f"similarity is {what} in row {row}: {values[place]}.")
    matrix = matrix + matrix.T
    matrix /= 2
    if not sparse:
        np.fill_diagonal(matrix, 0)
    elif matrix.diagonal().any():
        matrix = matrix - scipy.sparse.diags_array(matrix.diagonal())
    return matrix


class Graph:
    """The system for one column of means."""

    def __init__(self, similarity: Any, means: Doubles, variances: Doubles) -> None:
        self.similarity, self.means, self.variances = similarity, means, variances
        self.degrees, self.errors = similarity.sum(axis=1), np.sqrt(variances)
        self.sparse = scipy.sparse.issparse(similarity)

    def estimates(self, strength: float, tol: float = 1e-13) -> Doubles:
        right = -strength * self.errors * self._laplacian(self.means)
        return self.means + self.errors * self._solve(strength, right, tol)

    def squared_errors(self, strength: float) -> Doubles:
        """The posterior variances, reading the penalty as a prior."""
        return self.variances * self._inverse_diagonal(
            strength, max(8, min(64, 2**20 // len(self.means)))
        )

    def best_strength(self) -> float:
        """The strength with the greatest marginal likelihood, where (MacKay, 1992)

        strength * estimates' L estimates = trace(M^-1) - the number of connected parts.
        """
        linked = (self.degrees > 0) & (self.variances > 0)
        if not linked.any():
            return 0.0
        unit = 1 / np.median((self.degrees * self.variances)[linked])  # this pulls about halfway
        n_parts = scipy.sparse.csgraph.connected_components(self.similarity > 0, directed=False)[0]
        n_draws = max(1, min(16, 2**15 // len(self.means)))

        def excess(power: float) -> float:
            strength = unit * 4.0**power
            estimates = self.estimates(strength, 1e-5)
            freedom = self._inverse_diagonal(strength, n_draws).sum() - n_parts
            return float(strength * estimates @ self._laplacian(estimates) - freedom)

        # Walk from the middle to a change of sign, or to where more would change little.
        step = -1 if excess(0) > 0 else 1
        for power in range(step, 16 * step if step < 0 else 5, step):
            if excess(power) * step > 0:
                return float(
                    unit * 4.0 ** scipy.optimize.brentq(excess, power - step, power, xtol=0.02)
                )
        return float(unit * 4.0**power)

    def _laplacian(self, x: Doubles) -> Doubles:
        return self.degrees * x - self.similarity @ x

    def _diagonal(self, strength: float) -> Doubles:
        return 1 + strength * self.variances * self.degrees

    def _factor(self, strength: float) -> Any:
        matrix = -strength * self.errors[:, None] * self.similarity * self.errors
        np.fill_diagonal(matrix, self._diagonal(strength))
        try:
            return scipy.linalg.cho_factor(matrix, overwrite_a=True)
        except ValueError as error:  # which LinAlgError is too
            raise ValueError("gamma times the similarity is too large to solve for.") from error

    def _solve(self, strength: float, right: Doubles, tol: float) -> Doubles:
        if not self.sparse:
            return scipy.linalg.cho_solve(self._factor(strength), right)
        # Conjugate gradients, on M scaled to a diagonal of ones.
        scale = self._diagonal(strength) ** -0.5
        outer = np.sqrt(strength) * self.errors * scale
        operator = scipy.sparse.linalg.LinearOperator(
            self.similarity.shape,
            lambda x: x - outer * (self.similarity @ (outer * x)),
            dtype=float,
        )
        solution, failed = scipy.sparse.linalg.cg(
            operator, scale * right, rtol=tol, maxiter=_MAX_ITERATIONS
        )
        if failed:
            message = "The sparse solve did not converge. Lower gamma, or pass a dense similarity."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return scale * solution

    def _inverse_diagonal(self, strength: float, n_draws: int) -> Doubles:
        """The diagonal of M^-1: exact if M is dense, and otherwise from seeded draws.

        A draw x has covariance M^-1. Each element's variance given the others is known, so only
        the variance of its conditional mean is sampled (Siden and others, 2018).
        """
        n = len(self.means)
        if not self.sparse:
            return np.diag(scipy.linalg.cho_solve(self._factor(strength), np.eye(n)))
        edges, rng = scipy.sparse.triu(self.similarity, format="coo"), np.random.default_rng(0)
        roots, diagonal = np.sqrt(strength * edges.data), self._diagonal(strength)
        total = np.zeros(n)
        for _ in range(n_draws):
            flows = roots * rng.standard_normal(len(roots))
            noise = np.bincount(edges.row, flows, n) - np.bincount(edges.col, flows, n)
            x = self._solve(strength, rng.standard_normal(n) + self.errors * noise, 1e-3)
            expected = strength * self.errors * (self.similarity @ (self.errors * x)) / diagonal
            total += expected**2
        return np.minimum(1, 1 / diagonal + total / n_draws)
