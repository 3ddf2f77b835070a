import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bitkin._kernels.hashing.mining import add_rows, mine_triplets


@given(st.integers(1, 70), st.sampled_from([3, 65_537]), st.sampled_from([1, 100]))
def test_the_dissimilar_row_is_the_nearest_beyond_the_similar_one(n, top, n_candidates):
    rng = np.random.default_rng(n)
    distances = rng.integers(0, top, (n, n), np.int32)
    relation = rng.choice(np.int8([-1, 0, 1]), (n, n), p=[0.1, 0.8, 0.1])
    out = np.empty((n, 3), np.int64)
    count = mine_triplets(
        distances, relation, n_candidates, rng.integers(0, 2**32, n, np.uint32), out
    )
    usable = (relation > 0).any(axis=1) & (relation < 0).any(axis=1)
    assert out[:count, 0].tolist() == np.flatnonzero(usable).tolist()
    for anchor, pos, neg in out[:count]:
        row = distances[anchor]
        assert (relation[anchor, pos], relation[anchor, neg]) == (1, -1)
        assert n_candidates == 1 or row[pos] == row[relation[anchor] > 0].min()
        others = row[relation[anchor] < 0]
        assert row[neg] == min(others[others > row[pos]], default=others.min())


def test_add_rows_matches_add_at():
    rng = np.random.default_rng(0)
    values, rows = rng.random((50, 13), np.float32), rng.integers(7, size=(50, 3))[:, 1]
    out, expected = np.ones((2, 7, 13), np.float32)
    add_rows(values, rows, out)
    np.add.at(expected, rows, values)
    assert_allclose(out, expected, rtol=1e-6)
