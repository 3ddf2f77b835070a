"""Lloyd's k-means. It needs only NumPy, and leaves finding the nearest centre to its caller."""

from collections.abc import Callable, Iterable

import numpy as np

from .._kernels.arrays import Array, Floats, Ints
from .._kernels.linalg.sums import add_by_group
from .rows import squared_lengths


def moved_centres(
    centres: Floats, pieces: Iterable[Floats], nearest: Callable[[Floats], Ints], least: int = 0
) -> Floats:
    """One round: each centre goes to the mean of its points, which come in pieces.

    `nearest` gives the number of a centre for each point. A centre with no point stays where it
    is, and one with fewer than `least` is dropped, if any has that many.
    """
    sums, counts = np.zeros(centres.shape), np.zeros(len(centres), np.int64)
    for points in pieces:
        add_by_group(points, groups := nearest(points), sums)
        counts += np.bincount(groups, minlength=len(centres))
    means = np.divide(sums, counts[:, None], out=centres.astype(float), where=counts[:, None] > 0)
    return means[counts >= min(least, counts.max())].astype(np.float32)


def two_means(points: Floats) -> Array:
    """Which of these distinct points go in the second of two clusters."""
    centred = points - points.mean(axis=0)
    centred /= np.abs(centred).max() or 1
    sides = centred @ centred[squared_lengths(centred).argmax()]
    for _ in range(3):  # towards the first principal component
        sides = centred @ (sides / (np.abs(sides).max() or 1) @ centred)
    second = sides > 0
    for _ in range(3):
        if second.all() or not second.any():
            break
        means = np.array([centred[~second].mean(axis=0), centred[second].mean(axis=0)])
        second = centred @ (means[1] - means[0]) > np.diff(squared_lengths(means))[0] / 2
    return second
