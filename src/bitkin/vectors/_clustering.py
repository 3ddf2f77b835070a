"""k-means on stored rows."""

from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Doubles, Floats, Longs
from .._linalg.rows import squared_lengths
from .._util.simd import tier_number
from ._centroids import Assignments, Centroids
from ._codecs import blurred
from ._stored import StoredVectors
from ._tuning import CENTROID_BLUR, KMEANS_SAMPLES, OUTLIER_RATIO
from ._work import Work


class Means(NamedTuple):
    """Of some groups of rows."""

    points: Floats
    variances: Floats  # the mean squared residual
    counts: Doubles


def assign(
    stored: StoredVectors, rows: Longs, centroids: Centroids, n_assignments: int, work: Work
) -> tuple[Assignments, Floats]:
    """Each row's lists, and its squared residual from the first. Equal rows are assigned once."""
    distinct, places = stored.distinct(rows)
    assignments = np.empty((len(distinct), n_assignments), np.uint16)
    squares = np.empty(len(distinct), np.float32)

    def assign_some(part: slice) -> None:
        points = stored.points(distinct[part])
        assignments[part], squares[part] = centroids.assign(points, n_assignments)

    centroids.searched_by("euclidean")  # once, and not in each thread
    work.share(len(distinct), assign_some, centroids.seconds_a_point, "assigning", "rows")
    return assignments[places], squares[places]


def means_of(
    stored: StoredVectors, rows: Longs, groups: Longs, near: Floats, usual: Floats, work: Work
) -> Means:
    """The mean of each group's rows, blurred, which lies near the point given for it.

    `usual` has the squared residual to expect in each group. Rows far beyond that would drag the
    mean away from all the others, so they are left out, unless they are most of their group.
    """
    sizes = np.bincount(groups, minlength=len(near))
    sums, moments = np.zeros(near.shape), np.zeros((len(near), 2))
    caps = OUTLIER_RATIO * usual.astype(np.float64)

    def add(rows: Longs, groups: Longs) -> None:
        # Threads take whole groups, so that each sum is in one order.
        order = np.argsort(groups, kind="stable")
        rows, groups, ends = rows[order], groups[order], np.bincount(groups + 1).cumsum()

        def add_some(part: slice) -> None:
            some = slice(ends[part.start], ends[part.stop])
            reader = stored.reader
            reader.add_residuals(tier_number(), rows[some], groups[some], near, caps, sums, moments)

        seconds = 1e-9 * near.shape[1] * len(rows) / len(ends)
        work._replace(verbose=False).share(len(ends) - 1, add_some, seconds, "", "")

    if len(rows):
        add(rows, groups)
    if (is_wild := 2 * moments[:, 0] < sizes).any():
        sums[is_wild], moments[is_wild], caps[is_wild] = 0, 0, np.inf
        add(rows[is_wild[groups]], groups[is_wild[groups]])
    counts = np.maximum(moments[:, 0], 1)
    shifts = sums / counts[:, None]
    variances = np.maximum(moments[:, 1] / counts - squared_lengths(shifts), 0)
    points = blurred(near + shifts, variances, CENTROID_BLUR * (16 / counts).clip(1, 2))
    return Means(points, variances.astype(np.float32), moments[:, 0])


def recentred(
    stored: StoredVectors,
    rows: Longs,
    groups: Longs,
    centroids: Centroids,
    squares: Floats,
    work: Work,
) -> Means:
    """One step of Lloyd's algorithm, for rows with these squared residuals from their centroids."""
    usual = np.maximum(centroids.variances, np.quantile(squares[:: len(rows) // 999 + 1], 0.9))
    return means_of(stored, rows, groups, centroids.points(np.arange(len(centroids))), usual, work)


def kmeans(stored: StoredVectors, rows: Longs, count: int, origin: Floats, work: Work) -> Centroids:
    """At most `count` centroids, from samples of these distinct rows."""

    def sample(size: int) -> Longs:
        return np.sort(work.rng.choice(rows, min(len(rows), size), replace=False))

    starts = stored.points(sample(count))
    centroids = Centroids.of(origin, starts, np.zeros(len(starts), np.float32))
    for turn, (size, share) in enumerate(KMEANS_SAMPLES, 1):
        chosen = sample(int(min(size * count, max(share * len(rows), 8 * count))))
        assignments, squares = assign(stored, chosen, centroids, 1, work)
        groups = assignments[:, 0].astype(int)
        points, variances, sizes = recentred(stored, chosen, groups, centroids, squares, work)
        # A list of one row has no variance, and so no penalty, which would draw in too many.
        variances = (sizes * variances + np.median(variances)) / sizes.clip(1)
        # An empty cluster starts again beside a large one, a fifth of the way to one of its rows.
        kept = np.flatnonzero(sizes)
        seeds = _seeds(groups, sizes, (count - len(kept)) * (turn < len(KMEANS_SAMPLES)))
        more = 0.8 * points[groups[seeds]] + 0.2 * stored.points(chosen[seeds])
        variances = variances[np.append(kept, groups[seeds])]
        centroids = Centroids.of(origin, np.vstack([points[kept], more]), variances)
    return centroids


def _seeds(groups: Longs, sizes: Doubles, n: int) -> Longs:
    """The places of up to n rows, from the largest groups: one for each list to split off."""
    order = np.argsort(groups, kind="stable")
    ranks = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    shares = sizes[groups[order]] / (ranks + 1.5)
    best = np.argsort(-shares, kind="stable")[:n]
    return order[best[shares[best] >= 2]]
