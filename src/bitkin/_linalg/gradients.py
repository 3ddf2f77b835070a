"""Conjugate gradients, on a block of columns in step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.arrays import Floats
from .._kernels.linalg.linear import add_shifts, step_direction, step_residual
from .._util.memory import aligned
from .._util.threads import checkpoint


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    diagonal: Floats,
    B: Floats,
    shifts: Floats,
    tol: float,
    start: Floats | None = None,
    max_rounds: int = 500,
) -> tuple[Floats, bool]:
    """Solve (A + shift) W = B, with a shift for each column, and say whether that reached `tol`.

    `times` multiplies by the positive semi-definite A, whose `diagonal` is the preconditioner.
    `tol` is relative to the residual at the start.
    """
    n, residual = B.shape[1], np.array(B, np.float32, order="C")
    if start is None:
        solution = np.multiply(residual, 0, out=aligned(B.shape, np.float32))
    else:
        solution = np.positive(start, out=aligned(B.shape, np.float32))
        residual -= times(solution) + shifts * solution
    direction = np.divide(residual, diagonal[:, None] + shifts, out=aligned(B.shape, np.float32))
    size = np.einsum("ij,ij->j", residual, direction)
    first_size = size
    for _ in range(max_rounds):
        # Each column's squared residual, as a share of its first. One that is far past the
        # tolerance stops moving, before its steps are ratios of mere rounding errors.
        left = _ratio(size, first_size, True)
        active = left > tol**2 / 100
        if left.mean() <= tol**2 and left.max() <= 4 * tol**2:
            return solution, True
        checkpoint()
        image, curvature = times(direction), np.zeros(n, np.float32)
        add_shifts(image, direction, shifts, curvature)
        steps, new_size = _ratio(size, curvature, active), np.zeros(n, np.float32)
        step_residual(residual, image, steps, diagonal, shifts, new_size)
        ratios, size = _ratio(new_size, size, active), new_size
        step_direction(solution, direction, residual, steps, ratios, diagonal, shifts)
    return solution, False


def _ratio(top: Floats, bottom: Floats, active: Any) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=active & (bottom > 0))
