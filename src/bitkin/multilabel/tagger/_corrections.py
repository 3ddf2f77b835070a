"""The quick form of an update: it changes only what concerns a few rows, and their labels.

The regressions are not fitted again, and common labels and features keep what forgotten rows gave.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Matrix, Places, Sparse
from ._centroids import LabelCentroids, out_of_reach
from ._model import Meanings, Model
from ._names import Names
from ._patches import replacing, spliced, with_width
from ._sparse import as_sparse
from ._svms import OneVsRestSVMs, hard_negatives
from ._training import PENALTY, UPDATE_PENALTY, Training, counts_of
from ._votes import NeighborVotes

_RARE = 30  # rows, up to which a label or a feature is learned again from all of them
_N_RIVALS = 100  # the rows that it then learns to reject


def patched(old: Model, origins: Places, training: Training, names: Names | None) -> Model:
    """`training` has all the rows that there are now, and `origins` their places among the old."""
    X, Y, n_kept = training.X, training.Y, int((origins >= 0).sum())
    removed = np.flatnonzero(
        np.bincount(origins[:n_kept], minlength=old.voters.labels.shape[0]) == 0
    )
    lost, added = old.voters.labels[removed].indices, np.arange(len(old.counts), Y.shape[1])
    touched = np.unique(np.concatenate([lost, Y[n_kept:].indices, added]))
    members, counts = Y[:, touched], counts_of(Y)
    voters = NeighborVotes(old.voters.rows.patched(X, origins), Y)
    centroids = _centroids(old.centroids, X, members, touched, Y.shape[1])
    if pairs := old.associations:
        features = np.union1d(old.voters.rows.rows[removed].indices, X[n_kept:].indices)
        features, rows = voters.rows.rare_among(features, _RARE)
        pairs = pairs.patched(X[rows], Y[rows], features)
    meanings = old.meanings
    if meanings and (vectors := training.vectors) is not None:
        if (named := meanings.names) and len(added):
            nameless = out_of_reach(np.zeros((len(added), vectors.shape[1]), np.float32))
            named = named.patched(np.vstack([named.rows, nameless]), replacing(added, Y.shape[1]))
        meanings = Meanings(
            NeighborVotes(meanings.voters.rows.patched(vectors, origins), Y),
            _centroids(meanings.centroids, vectors, members, touched, Y.shape[1]),
            named,
        )
    model = replace(old, voters=voters, centroids=centroids, associations=pairs, counts=counts)
    svms = _svms(model, n_kept, touched, training.alpha or PENALTY)
    shares = np.bincount(lost, minlength=len(counts)) / np.pad(old.counts, (0, len(added))).clip(1)
    regression = old.regression and old.regression.patched((1 - shares).astype(np.float32))
    return replace(model, svms=svms, regression=regression, names=names, meanings=meanings)


def _centroids(
    old: LabelCentroids, X: Matrix, members: Sparse, touched: Places, n_labels: int
) -> LabelCentroids:
    if not len(touched):
        fresh = X[:0]
    else:
        rows = np.flatnonzero(np.diff(members.indptr))
        fresh = LabelCentroids.of(X[rows], members[rows], 1).centres.rows
    origins = replacing(touched, n_labels)
    return LabelCentroids(old.centres.patched(spliced(old.centres.rows, origins, fresh), origins))


def _svms(model: Model, n_kept: int, touched: Places, alpha: float) -> OneVsRestSVMs:
    """`model` is up to date, but for its SVMs."""
    X, Y, width = model.voters.rows.rows, model.voters.labels, model.voters.rows.rows.shape[1]
    none = scipy.sparse.csr_array((Y.shape[1] - model.svms.weights.shape[0], width), dtype="f4")
    svms = model.svms.patched(np.arange(model.svms.weights.shape[0], Y.shape[1]), none)
    if n_kept < X.shape[0]:
        new, given = X[n_kept:], Y[n_kept:]
        wrong = hard_negatives(new, given, model.centroids, model.associations, 1)
        if len(labels := np.union1d(given.indices, wrong.indices)):
            start = OneVsRestSVMs(with_width(svms.weights[labels], width))
            found = start.trained(
                new, given[:, labels], wrong[:, labels], UPDATE_PENALTY * alpha, 1
            )
            svms = svms.patched(labels, found.weights)
    if not len(rare := touched[model.counts[touched] <= _RARE]):
        return svms
    near, rivals = model.voters.rows.find(model.centroids.centres.rows[rare], _N_RIVALS, 5000)
    members = Y[:, rare]
    wrong = as_sparse((near.clip(1e-3), rivals), X.shape[0]).T.tocsr()
    rows = np.flatnonzero(np.diff(members.indptr) + np.diff(wrong.indptr))
    members, wrong = members[rows], wrong[rows]
    wrong = wrong - wrong * members
    found = OneVsRestSVMs.zeros(len(rare), width).trained(X[rows], members, wrong, alpha, 1)
    return svms.patched(rare, found.weights)
