"""Regression with an L1 term on what it predicts, by ADMM."""

import numpy as np

from ..._kernels.arrays import Floats
from ..._kernels.tagging.admm import admm_update
from ..._util.simd import wide_vectors
from ..._util.threads import checkpoint
from ._design import mapped, summed
from ._solvers import Solver

_RHO = 4.0  # the weight of the constraint Z = XH; a much smaller one can raise the objective
_MAX_STEPS = 30


def admm(
    solver: Solver,
    XtR: Floats,
    H: Floats,
    state: Floats | None,
    alpha: float,
    gamma: float,
    enough: float,
) -> tuple[Floats, Floats, bool]:
    """Minimise |R - XH|^2 + alpha |H|^2 + gamma |XH|_1 from this H, until a step is worth less
    than `enough`. Returns H, the state from which to go on, and whether it got there."""
    X, shifts = solver.X, np.full(H.shape[1], alpha * 2 / (2 + _RHO), np.float32)
    product, state, _ = mapped(_step, 3, X @ H, state, gamma / _RHO)
    for _ in range(_MAX_STEPS):
        checkpoint()
        B = X.T @ product
        B *= _RHO / (2 + _RHO)
        B += 2 / (2 + _RHO) * XtR
        H = solver.solve_block(B, shifts, 0.5, H)
        product, state, residuals = mapped(_step, 3, X @ H, state, gamma / _RHO)
        if _RHO * summed(np.sum, residuals) <= enough:
            return H, state, True
    return H, state, False


def _step(product: Floats, state: Floats | None, threshold: float) -> tuple[Floats, ...]:
    """The state is copied, since a cluster may have to take a step again."""
    state = (product if state is None else state).copy()
    residuals = admm_update(wide_vectors(), product.ravel(), state.ravel(), threshold)
    return product, state, np.array(residuals)
