import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, pack_bits


@given(
    n=st.integers(0, 2000),
    n_queries=st.integers(0, 70),
    n_bits=st.integers(1, 600),
    reach=st.floats(0, 1.1),
    kind=st.sampled_from(reference.KINDS),
    n_threads=st.integers(1, 3),
)
def test_a_range_is_inclusive_and_nearest_first(
    tier, tiny_steps, n, n_queries, n_bits, reach, kind, n_threads
):
    rng, radius = np.random.default_rng(n), int(reach * n_bits)
    database, queries = (reference.random_bits(rng, m, n_bits, kind) for m in (n, n_queries))
    index = FlatIndex(n_bits)
    index.add(pack_bits(database))
    found = index.range_search(pack_bits(queries), radius, n_threads=n_threads)
    assert [array.dtype for array in found] == [np.int64, np.int32, np.int64]
    for ours, expected in zip(
        found, reference.range_search(database, queries, radius), strict=True
    ):
        assert_array_equal(ours, expected)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_pairs_from_many_batches_come_once_each(index_class, n_threads):
    bits = reference.random_bits(np.random.default_rng(0), 4500, 14)
    index = index_class(14)
    index.add(pack_bits(bits))
    assert_array_equal(
        index.near_duplicates(2, n_threads=n_threads), reference.near_duplicates(bits, 2)
    )


@pytest.mark.parametrize(("radius", "error"), [(-1, ValueError), (1.5, TypeError)])
def test_the_radius_is_checked(index_class, radius, error):
    with pytest.raises(error, match="radius"):
        index_class(8).range_search(np.zeros((1, 1), np.uint8), radius)
    with pytest.raises(error, match="radius"):
        index_class(8).near_duplicates(radius)


def test_a_result_beyond_any_memory_is_refused_from_a_sample(index_class):
    index = index_class(8)
    index.add(np.zeros((2_000_000, 1), np.uint8))
    with pytest.raises(MemoryError, match=r"radius of 0 matches 1,000,000,000,000 pairs .* GiB"):
        index.near_duplicates(0)


def test_a_result_that_no_sample_foresees_is_stopped_on_the_way(index_class, monkeypatch):
    index = index_class(8)
    index.add(np.zeros((20_000, 1), np.uint8))
    monkeypatch.setattr("bitkin._util.memory.memory_limit", lambda: 2**25)
    with pytest.raises(MemoryError, match="radius of 1 matches"):
        index.range_search(np.zeros((100, 1), np.uint8), 1)
