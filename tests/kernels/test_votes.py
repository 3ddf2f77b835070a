import numpy as np
import scipy.sparse
from numpy.testing import assert_allclose

from bitkin._kernels.tagging.votes import count_votes
from bitkin._linalg.products import csr_parts
from bitkin.multilabel._version_1 import CoOccurrences

RNG = np.random.default_rng(0)
Y = np.float32(RNG.random((60, 9)) < 0.3)
CANDIDATES = RNG.permuted(np.tile(np.arange(9), (7, 1)), axis=1)[:, :4].copy()


def test_votes_match_numpy():
    neighbors, weights = RNG.integers(-1, 60, (7, 30)), RNG.random((7, 30, 3), np.float32)
    out, slots = np.zeros((7, 4, 3), np.float32), np.full(9, -1, np.int32)
    count_votes(*csr_parts(Y)[:2], neighbors, weights, CANDIDATES, slots, out)
    has = Y[neighbors[:, :, None], CANDIDATES[:, None]] * (neighbors >= 0)[:, :, None]
    each = has[..., None] * weights[:, :, None]
    assert_allclose(out, np.dstack([each.sum(axis=1)[..., :2], each.max(axis=1)[..., 2]]), 1e-5)
    assert (slots == -1).all()


def test_associations_match_numpy():
    X = np.float32(RNG.normal(size=(60, 12)) * (RNG.random((60, 12)) < 0.2))
    pairs, rows = (X != 0).T @ Y, np.float32((X != 0).sum(axis=0))
    table = CoOccurrences(scipy.sparse.csr_array(pairs), rows, RNG.random(12, np.float32))
    counts = Y.sum(axis=0)[CANDIDATES]
    found = table.features(scipy.sparse.csr_array(X[:7]), CANDIDATES, counts)
    for row, labels in enumerate(CANDIDATES):
        both = pairs[:, labels] * (X[row] != 0)[:, None]
        both[both < 2] = 0
        precision = both / (rows + 2)[:, None]
        recall = both / (counts[row] + 2) * table.rarities[:, None]
        expected = precision.max(0), recall.max(0), (precision**2).sum(0), abs(X[row]) @ recall
        assert_allclose(found[row].T ** 2, expected, atol=1e-5)
