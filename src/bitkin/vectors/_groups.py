"""The second level of the coarse quantiser: groups of near centroids, a block to each."""

from collections.abc import Callable

import numpy as np

from .._kernels.arrays import Floats, Longs
from .._linalg.kmeans import moved_centres, two_means
from .._linalg.rows import squared_lengths
from .._util.blas import one_blas_thread
from .._util.threads import chunks
from ._tuning import GROUP_FILL, VARIANCE_PENALTY

BLOCK_POSTINGS = 16  # see simd/tier.h


def grouped(points: Floats) -> Longs:
    """A place for each point, such that the points of one block are near each other. It is k-means,
    with no more points in a cluster than a block holds."""
    if len(points) <= 8 * BLOCK_POSTINGS:
        return np.arange(len(points))
    points = points - points.mean(axis=0)
    points /= np.abs(points).max() or 1
    n_groups, squares = int(np.ceil(len(points) / GROUP_FILL)), squared_lengths(points)
    means, variances = points[np.arange(n_groups) * len(points) // n_groups], np.zeros(n_groups)
    with one_blas_thread():
        for _ in range(3):
            offsets = (squared_lengths(means) / 2 + VARIANCE_PENALTY * variances).astype("f4")
            groups, lanes = divmod(_seated(points, squares, means, offsets), BLOCK_POSTINGS)
            means = moved_centres(means, [points], lambda _, own=groups: own.astype(np.int32))  # type: ignore[misc]
            sizes = np.bincount(groups, minlength=n_groups)
            totals = np.bincount(groups, squares, n_groups) - sizes * squared_lengths(means)
            variances = (totals + np.median(totals / sizes.clip(1))) / sizes.clip(1)
    return np.unique(groups, return_inverse=True)[1] * BLOCK_POSTINGS + lanes


def _seated(points: Floats, squares: Floats, means: Floats, offsets: Floats) -> Longs:
    """Each point asks for its best group that has room, and each group takes the best that ask."""
    places, sizes = np.empty(len(points), np.int64), np.zeros(len(means), np.int64)
    waiting = np.arange(len(points))
    for _ in range(12):
        free = np.flatnonzero(sizes < BLOCK_POSTINGS)
        groups, keys = np.empty(len(waiting), np.int64), np.empty(len(waiting))
        for part in chunks(len(waiting), 2**18 // len(free)):
            own = waiting[part]
            all_keys = offsets[free] - points[own] @ means[free].T
            best = all_keys.argmin(axis=1)
            groups[part] = free[best]
            keys[part] = all_keys[np.arange(len(own)), best] + squares[own] / 2
        order = np.lexsort([keys, groups])
        waiting, groups = waiting[order], groups[order]
        lanes = sizes[groups] + np.arange(len(groups)) - groups.searchsorted(groups)
        fits = lanes < BLOCK_POSTINGS
        places[waiting[fits]] = (BLOCK_POSTINGS * groups + lanes)[fits]
        sizes += np.bincount(groups[fits], minlength=len(sizes))
        if not len(waiting := waiting[~fits]):
            return places
    is_free = np.arange(BLOCK_POSTINGS) >= sizes[:, None]
    places[waiting] = np.flatnonzero(is_free)[: len(waiting)]
    return places


def with_more(places: Longs, neighbours: Longs, points_of: Callable[[Longs], Floats]) -> Longs:
    """With a place for each further point, in the block of its neighbour. As in a B-tree, a full
    block is first split in two."""
    table = np.full((places.max() // BLOCK_POSTINGS + 1 + len(neighbours), BLOCK_POSTINGS), -1)
    table.flat[places], places = np.arange(len(places)), np.append(places, neighbours)
    for number, neighbour in enumerate(neighbours.tolist(), len(places) - len(neighbours)):
        if (members := table[places[neighbour] // BLOCK_POSTINGS]).min() >= 0:
            leaves = two_means(points_of(members))
            if not 0 < leaves.sum() < BLOCK_POSTINGS:
                leaves = np.arange(BLOCK_POSTINGS) % 2 == 1
            empty = (table < 0).all(axis=1).argmax()
            table[empty, leaves], members[leaves] = members[leaves], -1
            places[table[empty, leaves]] = BLOCK_POSTINGS * empty + np.flatnonzero(leaves)
        group = places[neighbour] // BLOCK_POSTINGS
        places[number] = BLOCK_POSTINGS * group + table[group].argmin()
        table.flat[places[number]] = number
    return places


def packed(places: Longs, points_of: Callable[[Longs], Floats]) -> Longs:
    """With the last block's points moved into an empty one, and two of the sparsest joined, if the
    blocks have come to be under half full."""
    sizes = np.bincount(groups := places // BLOCK_POSTINGS)
    if 2 * len(places) >= BLOCK_POSTINGS * (len(sizes) - 1):
        return places
    places = places.copy()
    if sizes.min():
        own = np.flatnonzero(groups == sizes.argmin())
        others = np.flatnonzero(
            (sizes[groups] + len(own) <= BLOCK_POSTINGS) & (groups != sizes.argmin())
        )
        others = others[:: len(others) // 512 + 1]
        gaps = squared_lengths(points_of(others) - points_of(own).mean(axis=0))
        lanes = BLOCK_POSTINGS * groups[others[gaps.argmin()]] + np.arange(BLOCK_POSTINGS)
        places[own] = np.setdiff1d(lanes, places)[: len(own)]
    last = len(sizes) - 1
    places[places // BLOCK_POSTINGS == last] -= BLOCK_POSTINGS * (last - sizes.argmin())
    return places
