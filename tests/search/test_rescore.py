import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from bitkin import rescore


@given(
    width=st.integers(2, 100),
    m=st.integers(0, 40),
    k=st.integers(1, 30),
    dtype=st.sampled_from(["f4", "f2", "i1", "f8", ">f4"]),
    order=st.sampled_from("CF"),
    metric=st.sampled_from(["cosine", "inner_product", "euclidean"]),
)
def test_the_nearest_candidates_are_kept(tier, tiny_steps, width, m, k, dtype, order, metric):
    rng = np.random.default_rng(width)
    vectors = np.array(rng.uniform(-127, 127, (100, width)), dtype, order=order)[::2]
    queries, candidates = rng.normal(size=(5, width)), rng.integers(-1, 50, (5, m))
    exact = -queries @ vectors.T if metric == "inner_product" else cdist(queries, vectors, metric)
    distances, ids = rescore(queries, vectors, candidates, k, metric=metric, n_threads=2)
    assert (distances.dtype, ids.dtype, ids.shape) == (np.float32, np.int64, (5, k))
    for i, listed in enumerate(candidates):
        expected = np.sort(exact[i, np.setdiff1d(listed, -1)])[:k]
        n, tolerance = len(expected), 1e-6 * max(1, np.abs(exact).max())
        assert_allclose(distances[i, :n], expected, atol=tolerance)
        assert_allclose(exact[i, ids[i, :n]], expected, atol=tolerance)
        assert len(set(ids[i, :n]) & set(listed)) == n
        assert (ids[i, n:] == -1).all()
        assert (distances[i, n:] == np.inf).all()


def test_every_half_is_read_exactly(tier):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = np.repeat(halves[np.isfinite(halves)][:, None], 33, axis=1)
    for query in np.eye(33)[[0, 32]]:
        found, ids = rescore([query], halves, [range(len(halves))], len(halves), metric="dot")
        assert_array_equal(-found[0], halves[ids[0], 0])


def test_mapped_vectors_zero_vectors_and_ties(tmp_path):
    np.save(tmp_path / "v.npy", np.float32([[0, 0], [1e-30, 0], [3e30, 0], [-1, 0]]))
    vectors = np.load(tmp_path / "v.npy", mmap_mode="r")
    distances, ids = rescore([[2, 0], [0, 0]], vectors, [[3, 2, 1, 0]] * 2, 4)
    assert distances.tolist() == [[0, 0, 1, 2], [1, 1, 1, 1]]
    assert ids.tolist() == [[1, 2, 0, 3], [0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": [[2]]}, "holds 2, but vectors has 2 rows"),
        ({"candidates": [[-2]]}, "holds -2"),
        ({"candidates": [[0.0]]}, "ids from a search"),
        ({"candidates": [0, 1]}, "a row for each"),
        ({"queries": [[1, np.nan]]}, "queries contains NaN in row 0"),
        ({"queries": [[1]]}, "1 columns and vectors has 2"),
        ({"vectors": np.float16([[1, 1], [np.inf, 1]])}, "vectors contains infinity in row 1"),
        ({"vectors": np.float32([[3e38] * 2] * 2), "metric": "ip"}, "Scale the vectors down"),
        ({"metric": "manhattan"}, "metric must be one of"),
        ({"k": 0}, "k must be"),
    ],
)
def test_mistakes_are_named(change, message):
    good = {"queries": [[1, 1]], "vectors": np.eye(2), "candidates": [[0, 1]], "k": 1}
    with pytest.raises((TypeError, ValueError), match=message):
        rescore(**good | change)
