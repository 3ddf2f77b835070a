"""Finds the copies of training rows, which must not vouch for each other in a trial."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._linalg.rows import squared_lengths
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ._neighbors import NeighborIndex
from ._sparse import as_sparse, csr_of

_NEAR, _FAR = 10, 40  # the neighbours whose distances say how near a row comes by chance
_MAX_RATIO = 0.35  # of a near copy's squared distance to that of the usual tenth neighbour


class Trials(NamedTuple):
    """Training rows that are scored as if they had been left out."""

    places: Places  # among the sample
    hidden: Sparse  # for each, the training rows that are left out, with itself
    is_new: Array  # False for one that a near copy may vouch for


def trials_of(
    index: NeighborIndex, Y: Sparse, rows: Places, n_threads: int, rng: np.random.Generator
) -> Trials:
    """Each distinct row of the sample is tried once, without its exact copies.

    Half of those that have near copies keep them, so that the reranker learns what a close match
    is worth. Such a trial counts towards the precision only if no near copy has much the same
    labels, as a record that was entered twice would.
    """
    X = index.rows
    mixture = np.random.default_rng(0).standard_normal(X.shape[1])
    keys = X @ mixture if scipy.sparse.issparse(X) else np.einsum("ij,j->i", X, mixture)
    groups = np.unique(keys, return_inverse=True)[1]
    if groups.max() < max(20, min(100, len(groups) / 4)):  # new rows will repeat these few too
        groups = np.arange(len(groups))
    places = np.sort(np.unique(groups[rows], return_index=True)[1])
    ones = np.ones(len(groups), np.float32)
    members = csr_of(ones, groups, np.ones(len(groups), int), groups.max() + 1)
    own = members[rows[places]]
    near, is_alone = (
        _near_copies(index, rows[places], groups, n_threads),
        rng.random(len(places)) < 0.5,
    )
    hidden = (
        own + scipy.sparse.diags_array(is_alone.astype(np.float32)) @ near @ members
    ) @ members.T
    trials, copies = near.nonzero()
    ours, theirs = Y[rows[places][trials]], Y[copies]
    are_alike = 8 * (ours * theirs).sum(axis=1) > 3 * (ours + theirs).sum(
        axis=1
    )  # Jaccard over 0.6
    is_new = is_alone | (np.bincount(trials[are_alike], minlength=len(places)) == 0)
    hidden = scipy.sparse.csr_array(hidden > 0, dtype=np.float32).sorted_indices()
    return Trials(places, hidden, is_new)


def _near_copies(index: NeighborIndex, rows: Places, groups: Places, n_threads: int) -> Sparse:
    """Rows far nearer than a row would come by chance, in as many dimensions as these fill."""
    X: Matrix = index.rows
    if groups.max() < 2 * _FAR:
        return scipy.sparse.csr_array((len(rows), X.shape[0]), dtype=np.float32)
    halves = squared_lengths(X) / 2 if scipy.sparse.issparse(X) else np.full(len(X), 0.5)

    def nearest(part: slice) -> tuple[Floats, Places]:
        similarities, found = index.find(X[rows[part]], _FAR + 1, 3000, _FAR + 1)
        return (halves[rows[part], None] + halves[found] - similarities).clip(1e-9), found

    parts = map_chunks(nearest, chunks(len(rows), 256), n_threads, "copies", False, "rows")
    distances, found = map(np.vstack, zip(*parts, strict=True))
    # Within a squared distance, the number of rows grows as its power of half the dimensions.
    growth = np.median(np.log(distances[:, _FAR] / distances[:, _NEAR])) / np.log(_FAR / _NEAR)
    bar = np.median(distances[:, _NEAR]) * min(_MAX_RATIO, (0.001 / _NEAR) ** growth)
    is_near = (distances < bar) & (groups[found] != groups[rows, None])
    return as_sparse((is_near.astype(np.float32), found), X.shape[0])
