"""Chooses how to weight the features."""

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Matrix, Places, Sparse
from ..._linalg.products import add_and_select
from ..._util.estimators import sample_rows
from ..._util.threads import checkpoint, chunks
from ._design import Design, Labels
from ._similarities import TrainingRows
from ._tuning import BUDGET, choose_alpha
from ._weighting import Weighting, ways_for

_MAX_ROWS = 20_000  # on which the ways are compared
_MAX_VALUES = 200_000
_MAX_FEATURES = 20_000  # with more, the neighbours alone decide
_MAX_QUERIES = 1000


def choose_weighting(
    X: Matrix, Y: Sparse, n_threads: int, rng: np.random.Generator, may_widen: bool = False
) -> Weighting:
    """The way with which held-out rows are best predicted, by ridge regression and, at half the
    weight, by their neighbours. Each way is tried on the same rows, and an earlier one is kept
    unless a later is clearly better."""
    n_rows = min(_MAX_ROWS, max(2000, _MAX_VALUES * X.shape[0] // max(1, X.size)))
    rows, seed = sample_rows(X.shape[0], n_rows, rng), rng.integers(2**62)
    sample, labels, queries = X[rows], Y[rows], sample_rows(len(rows), _MAX_QUERIES, rng)
    labels = Labels(labels[:, np.union1d(labels.indices, [0])])
    ways, errors, gains = ways_for(X, sample, may_widen), [], []
    for way in ways:
        weighted, same = way(sample), np.random.default_rng(seed)
        if scipy.sparse.issparse(weighted):
            weighted = weighted[:, np.union1d(weighted.indices, [0])]
        ridge = 0.0
        if weighted.shape[1] <= _MAX_FEATURES:
            design = Design.with_intercept(weighted)
            ridge = choose_alpha(design, labels, BUDGET, n_threads, same)[1]
        gains.append(_vote_gain(weighted, way.unit, labels.matrix, queries))
        errors.append((ridge + 1) * (1 - gains[-1]) ** 0.5)
    # Among many labels a sample explains little, and a clear lead is as much smaller.
    good = min(errors) * (1 + 0.02 * min(1, 10 * max(gains)) / np.sqrt(len(rows)))
    return next(way for way, error in zip(ways, errors, strict=True) if error <= good)


def _vote_gain(X: Matrix, unit: bool, Y: Sparse, queries: Places) -> float:
    """The share of the queries' labels that the votes of their nearest other rows explain, at the
    best scale. Unscaled, votes for rare labels are worse than none, so scattered ones win."""
    rows, found = TrainingRows.of(X, unit), []
    k = int(np.clip(X.shape[0] ** 0.5 / 2, 1, 20))
    for part in chunks(len(queries), 2**21 // X.shape[0]):
        checkpoint()
        similarities = rows.similarities(X[own := queries[part]])
        similarities[np.arange(len(own)), own] = -np.inf
        found.append(add_and_select(similarities, k)[1])
    truth, nearest = Y[queries].astype(np.float64), np.vstack(found)
    votes: Sparse = sum(Y[each] for each in nearest.T) / k
    return (votes * truth).sum() ** 2 / ((votes * votes).sum() + 1e-9) / (truth.sum() + 1)
