"""Builds inverted lists for all the rows at once."""

import numpy as np

from .._kernels.arrays import Floats, Longs
from .._linalg.rows import squared_lengths
from ._centroids import NO_LIST, Assignments, Centroids, median_of
from ._clustering import Means, assign, kmeans, means_of, recentred
from ._codecs import Codec, blurred
from ._postings import InvertedLists, ListEditor
from ._stored import StoredVectors
from ._tuning import (
    BYTES_A_DIMENSION,
    LISTS_A_ROOT,
    MAX_LISTS,
    MIN_LIST_ROWS,
    ORIGIN_BLUR,
)
from ._work import Work


def n_lists_for(n_distinct: float) -> int:
    return int(max(1, min(LISTS_A_ROOT * n_distinct**0.5, n_distinct / MIN_LIST_ROWS, MAX_LISTS)))


def n_assignments_for(codec: Codec) -> int:
    if codec.kind in ("bits", "code"):  # whoever keeps only codes wants them small
        return 1
    row, posting = 9 * codec.width // 8 + 16, codec.width // 8 + 8
    # A large index has a centroid for every 35 rows or more.
    spare = BYTES_A_DIMENSION * codec.dim - row - (row + posting) / 35
    return min(int(spare // posting), 3) if spare >= posting else 2  # short vectors cannot fit


def origin_of(points: Floats) -> tuple[Floats, float]:
    """A point near the middle of these, and their typical squared distance from it."""
    middle = median_of(points)
    spread = float(np.median(squared_lengths(points - middle)))
    return blurred(middle[None], np.array([spread]), ORIGIN_BLUR)[0], spread


def build_lists(
    stored: StoredVectors, rows: Longs, work: Work, given: Assignments | None = None
) -> tuple[InvertedLists, float]:
    """The lists of these rows, and their spread. Assignments that are `given` save the clustering.
    Some rows may then have none."""
    distinct = stored.distinct(rows)[0]
    origin, spread = origin_of(stored.points(distinct[:: len(distinct) // 256 + 1]))
    if given is None or (given[:, 0] == NO_LIST).all():
        centroids = kmeans(stored, distinct, n_lists_for(len(distinct)), origin, work)
        assignments, squares = assign(
            stored, rows, centroids, n_assignments_for(stored.codec), work
        )
        means = recentred(stored, rows, assignments[:, 0].astype(int), centroids, squares, work)
    else:
        assignments, means = _completed(stored, rows, given, origin, spread, work)
    kept, numbers = _kept(means)
    centroids = Centroids.of(origin, means.points[kept], means.variances[kept])
    editor = ListEditor(InvertedLists.empty(centroids, assignments.shape[1]), 0, stored, work)
    editor.move(rows, numbers[assignments], np.arange(len(centroids)))
    return editor.finished(), spread


def _kept(means: Means) -> tuple[Longs, Assignments]:
    """The lists that have primary rows, and the number that each list then has."""
    kept, numbers = np.flatnonzero(means.counts), np.full(NO_LIST + 1, NO_LIST, np.uint16)
    numbers[kept] = np.arange(len(kept))
    return kept, numbers


def _completed(
    stored: StoredVectors,
    rows: Longs,
    given: Assignments,
    origin: Floats,
    spread: float,
    work: Work,
) -> tuple[Assignments, Means]:
    has_list = given[:, 0] != NO_LIST
    groups, assignments = given[has_list, 0].astype(int), given.copy()
    near, usual = np.tile(origin, (groups.max() + 1, 1)), np.full(groups.max() + 1, spread)
    means = means_of(stored, rows[has_list], groups, near, usual, work)
    kept = _kept(means)[0]
    centroids = Centroids.of(origin, means.points[kept], means.variances[kept])
    theirs = assign(stored, rows[~has_list], centroids, given.shape[1], work)[0]
    assignments[~has_list] = np.append(kept, NO_LIST)[np.minimum(theirs, len(kept))]
    return assignments, means
