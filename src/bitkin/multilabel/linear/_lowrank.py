"""Fitting X U V to labels, through products with a few columns. No N x L array is formed."""

import numpy as np

from ..._kernels.arrays import Array, Doubles, Floats, Sparse
from ..._linalg.products import Operator
from ..._linalg.subspace import Apply, eigenpairs, iterate
from ..._util.progress import counted
from ..._util.threads import chunks
from ..core import Design, Labels, Solver, summed

TOL = 0.01  # of the systems here, which have few columns


class Target:
    """R = Y - XH: what the sparse weights H, if any, leave for the low-rank part to explain."""

    def __init__(self, X: Design, Y: Labels, H: Sparse | None = None) -> None:
        self.X, self.Y, self.H = X, Y, None if H is None else Operator(H)
        self.n_labels = Y.shape[1]

    def times(self, columns: Floats) -> Floats:
        """R @ columns."""
        out = self.Y @ columns
        return out if self.H is None else out - self.X @ (self.H @ columns)

    def transposed_times(self, columns: Floats) -> Floats:
        """R' @ columns."""
        out = self.Y.T @ columns
        return out if self.H is None else out - self.H.T @ (self.X.T @ columns)


def inner(a: Floats, b: Floats) -> Doubles:
    """a'b, summed in float64."""
    return summed(_inner, a, b)


def _dot(a: Floats, b: Floats) -> float:
    return np.einsum("ij,ij->", a, b, dtype=float)


def _inner(a: Floats, b: Floats) -> Doubles:
    total = np.zeros((a.shape[1], b.shape[1]))
    for rows in chunks(len(a), 4096):
        total += a[rows].astype(float).T @ b[rows].astype(float)
    return total


def leading_directions(
    apply: Apply, size: int, rank: int, rng: np.random.Generator, passes: int, verbose: bool = False
) -> Floats:
    """The top eigenvectors of an operator. They are exact where the rank is near the size."""
    width = rank + max(8, rank // 4)
    if size <= 2 * width:
        basis = np.eye(size, dtype=np.float32)
    else:
        start = np.linalg.qr(rng.standard_normal((size, width), np.float32))[0]
        basis = iterate(apply, start, counted(passes - 1, "encoding labels", verbose, "passes"))
    return basis @ eigenpairs(inner(basis, apply(basis)), rank)[1].astype(np.float32)


def ridge_directions(
    solver: Solver, target: Target, alpha: float, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Ridge regression's weights, cut to this rank, as balanced factors U and V."""
    X = solver.X

    def weights_times(columns: Floats) -> Floats:
        return solver.solve(X.T @ target.times(columns), alpha, 3 * TOL)

    def apply(columns: Floats) -> Floats:
        return target.transposed_times(X @ solver.solve(weights_times(columns), alpha, 3 * TOL))

    directions = leading_directions(apply, target.n_labels, rank, rng, passes=3)
    return balanced(weights_times(directions), directions.T)


def balanced(U: Floats, V: Floats) -> tuple[Floats, Floats]:
    """The factors of UV with the least |U|^2 + |V|^2, strongest component first.

    Then U'U and VV' are both the diagonal matrix of its singular values.
    """
    roots, inverses = [], []
    for factor in U, V.T:
        values, vectors = np.linalg.eigh(inner(factor, factor))
        keep = values > 1e-12 * values[-1]
        lengths = np.sqrt(np.where(keep, values, 1))
        roots.append(vectors * (lengths * keep))
        inverses.append(vectors * (keep / lengths))
    left, singular, right = np.linalg.svd(roots[0].T @ roots[1])
    # A vanishing component is dropped before it reaches the slow subnormal numbers.
    scale = np.sqrt(singular * (singular > 1e-10 * singular[0]) * (singular > 1e-25))
    to_u, to_v = inverses[0] @ left * scale, inverses[1] @ right.T * scale
    return U @ to_u.astype(np.float32), to_v.T.astype(np.float32) @ V


def strengths(V: Floats) -> Doubles:
    """The singular values of balanced factors."""
    return np.einsum("ij,ij->i", V, V, dtype=float)


def cost(target: Target, U: Floats, V: Floats, beta: float) -> float:
    """|R - XUV|^2 - |R|^2 + beta (|U|^2 + |V|^2)."""
    P, outer = target.X @ U, inner(V.T, V.T)
    overlap = summed(_dot, P, target.times(V.T))
    penalty = _dot(U, U) + np.trace(outer)
    return float((inner(P, P) * outer).sum() - 2 * overlap + beta * penalty)


def best_decoder(target: Target, U: Floats, beta: float) -> Floats:
    """V = (U'X'XU + beta)^-1 U'X'R."""
    P = target.X @ U
    return _solve_small(inner(P, P), beta, target.transposed_times(P).T)


def alternate(solver: Solver, target: Target, U: Floats, beta: float) -> tuple[Floats, Floats]:
    """Minimise `cost` over V, and then over U.

    With VV' diagonal, U's equation X'X U VV' + beta U = X'RV' is a shifted system a column.
    """
    U, V = balanced(U, best_decoder(target, U, beta))
    weights = _nonzero(strengths(V))
    B = solver.X.T @ target.times(V.T / weights)
    return balanced(solver.solve(B, _bounded(beta / weights), 10 * TOL, start=U), V)


def alternate_beside_ridge(
    solver: Solver, target: Target, U: Floats, alpha: float, beta: float
) -> tuple[Floats, Floats, float]:
    """The same two steps for REML with gamma = 0, with H minimised out in closed form.

    Alternating with H itself creeps, since H and UV can explain the same things. With
    S = (X'X + alpha)^-1, what remains is tr(W'MW) - 2 alpha tr(W'SX'Y) for W = UV and
    M = alpha (1 - alpha S). The third result is that objective, less a constant, after V's step.
    """
    X, solved = solver.X, solver.solve(U, alpha, TOL)
    P = X @ solved
    # U'MU, as a sum of two positive semi-definite terms, so that nothing cancels.
    back = X.T @ P
    curvature = alpha * (inner(back, back) + alpha * inner(P, P))
    pull = alpha * target.transposed_times(P).T
    V = _solve_small(curvature, beta, pull)
    value = beta * np.square(U).sum(dtype=float) - (pull * V).sum(dtype=float)
    U, V = balanced(U, V)
    share = (alpha / (alpha * strengths(V) + beta)).astype(np.float32)
    return *balanced(solver.solve(X.T @ target.times(V.T * share), beta * share, TOL), V), value


def _solve_small(matrix: Doubles, shift: float, B: Array) -> Floats:
    return np.linalg.solve(matrix + shift * np.eye(len(matrix)), B).astype(np.float32)


def _nonzero(values: Doubles) -> Floats:
    return np.where(values > 0, values, 1).astype(np.float32)


def _bounded(shifts: Floats) -> Floats:
    return np.minimum(shifts, 1e30)
