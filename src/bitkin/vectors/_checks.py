"""Checks of the vectors that users pass."""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles, Floats, Longs
from .._linalg.rows import squared_lengths
from .._util.threads import chunks
from .._util.validation import as_real_matrix, check_finite
from ..search import as_batch
from ._tuning import ROUNDING_NEIGHBOURS, ROUNDING_PROBES


def as_vectors(vectors: ArrayLike, dim: int, name: str) -> tuple[Array, int | slice]:
    """A matrix of the right width, not copied, and what `as_batch` says to take of its results."""
    batch, shown = as_batch(vectors, dim, name)
    matrix = as_real_matrix(batch, name)
    if matrix.shape[1] != dim:
        raise ValueError(
            f"{name} has {matrix.shape[1]:,} dimensions, but the index has {dim:,}. "
            "Pass vectors from the model that the index was made for, one a row."
        )
    return matrix, shown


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
    matrix = as_vectors(vectors, dim, name)[0]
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


def is_far_out(vectors: Array, others: Array) -> bool:
    """Whether the rows lie so far from zero that their mean takes many of their digits."""
    sample = np.vstack([_probes(vectors), _probes(others)]).astype(float)
    return bool(np.abs(sample).max(axis=0).sum() > 16 * np.ptp(sample, axis=0).sum())


def rounding_share(vectors: Array, others: Array) -> float:
    """How far float32 moves a typical vector, over the distance to its near neighbours among these
    and the others, which are already rounded. Copies are not counted as neighbours."""
    probes = _probes(vectors).astype(float)
    with np.errstate(over="ignore", invalid="ignore"):  # such rows have an error of their own
        rounded = probes.astype(np.float32).astype(float)
        if not (errors := np.linalg.norm(probes - rounded, axis=1)).any():
            return 0.0
        nearest = [_squares(rounded, others)]
        for part in chunks(len(vectors), 2**20 // vectors.shape[1]):
            nearest = [np.sort(np.hstack([*nearest, _squares(probes, vectors[part])]))]
            nearest[0] = nearest[0][:, :ROUNDING_NEIGHBOURS]
        farthest = np.where(np.isfinite(nearest[0]), nearest[0], 0).max(axis=1)
        return float(np.median(errors / np.where(farthest > 0, np.sqrt(farthest), np.inf)))


def _probes(vectors: Array) -> Array:
    return vectors[:: len(vectors) // ROUNDING_PROBES + 1]


def _squares(probes: Doubles, rows: Array) -> Doubles:
    """Squared distances, from differences, as products would cancel. A copy's is infinite."""
    squares = np.array([squared_lengths(rows - probe) for probe in probes])
    return np.where(squares > 0, squares, np.inf)
