"""Checks of the vectors that users pass."""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles, Floats, Longs
from .._util.threads import chunks
from .._util.validation import as_real_matrix, check_finite


def as_vectors(vectors: ArrayLike, dim: int, name: str) -> Array:
    """A matrix of the right width, not copied."""
    matrix = as_real_matrix(vectors, name)
    if matrix.shape[1] != dim:
        raise ValueError(
            f"{name} has {matrix.shape[1]:,} dimensions, but the index has {dim:,}. "
            "Pass vectors from the model that the index was made for, one a row."
        )
    return matrix


def _longest(metric: str) -> float:
    """Squares of lengths must fit float32, but a cosine is taken after dividing by the length."""
    return 1e30 if metric == "cosine" else 1e15


def checked_rows(
    vectors: Array, rows: slice | Longs, metric: str, name: str
) -> tuple[Floats, Doubles]:
    """Some of the vectors as contiguous float32, and their lengths."""
    given = vectors[rows]
    with np.errstate(all="ignore"):
        floats = np.require(given, np.float32, ["C", "A"])
        lengths = np.sqrt(np.einsum("ij,ij->i", floats, floats, dtype=np.float64))
    fine = (lengths >= 1 / _longest(metric)) & (lengths <= _longest(metric))
    if not fine.all():
        if metric != "cosine":
            fine |= ~given.any(axis=1)
        for row in np.arange(len(vectors))[rows][~fine]:
            refuse(vectors, int(row), metric, name)
    return floats, lengths


def check_vectors(vectors: ArrayLike, dim: int, metric: str, name: str) -> Array:
    """`as_vectors`, with every value looked at too."""
    matrix = as_vectors(vectors, dim, name)
    for part in chunks(len(matrix), 2**20 // dim):
        checked_rows(matrix, part, metric, name)
    return matrix


def refuse(vectors: Array, row: int, metric: str, name: str) -> NoReturn:
    check_finite(vectors[row : row + 1], name, row)
    if not vectors[row].any():
        raise ValueError(
            f"Row {row} of {name} is all zeros, which has no cosine with anything. Drop that row."
        )
    largest = np.abs(vectors[row]).max()
    raise ValueError(
        f"Row {row} of {name} has values up to {largest:.3g}, but a vector's length must be from "
        f"{1 / _longest(metric):g} to {_longest(metric):g}. "
        f"Scale the vectors {'up' if largest < 1 else 'down'}, or drop that row."
    )
