"""Leading eigenvectors of an operator, by subspace iteration (Halko and others, 2011)."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from .._kernels.arrays import Array, Floats

Apply = Callable[[Floats], Floats]  # multiplies some columns by a positive semi-definite matrix


def iterate(apply: Apply, basis: Floats, passes: Iterable[object], *, lean: bool = False) -> Floats:
    """An orthonormal basis, which each pass turns further towards the leading eigenvectors.

    NumPy's QR works in float64. With `lean` it is SciPy's, in half the time and memory.
    """
    qr: Any = (
        partial(scipy.linalg.qr, mode="economic", check_finite=False) if lean else np.linalg.qr
    )
    for _ in passes:
        basis = np.ascontiguousarray(qr(apply(basis))[0])
    return basis


def eigenpairs(overlap: Array, rank: int) -> tuple[Array, Array]:
    """From basis' @ apply(basis): the top eigenvalues, and their vectors in terms of the basis."""
    values, vectors = np.linalg.eigh((overlap + overlap.T) / 2)
    return np.maximum(values[::-1][:rank], 0), vectors[:, ::-1][:, :rank]
