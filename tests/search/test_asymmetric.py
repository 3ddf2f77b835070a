import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, pack_bits


@given(
    n=st.integers(0, 2000),
    n_queries=st.integers(0, 40),
    n_bits=st.integers(1, 300),
    k=st.integers(1, 60),
    kind=st.sampled_from(reference.KINDS),
    whole=st.booleans(),
    n_threads=st.integers(1, 3),
)
def test_scores_match_a_stable_sort_of_all_inner_products(
    tier, tiny_steps, n, n_queries, n_bits, k, kind, whole, n_threads
):
    rng = np.random.default_rng(n)
    bits = reference.random_bits(rng, n, n_bits, kind)
    weights = rng.normal(size=(n_queries, n_bits)).astype(np.int8 if whole else np.float32)
    index = FlatIndex(n_bits)
    index.add(pack_bits(bits), ids=np.arange(n) + 10)
    scores, ids = index.search_asymmetric(weights, k, n_threads=n_threads)
    expected, rows = reference.search_asymmetric(bits, weights, k)
    assert scores.dtype == np.float32
    assert_array_equal(scores, expected)
    assert_array_equal(ids, np.where(rows < 0, -1, rows + 10))


@pytest.mark.parametrize("n_bits", [64, 128, 1000, 20_000])
@pytest.mark.parametrize("scale", [0, 2.0**-120, 1, 2.0**80])
def test_pruning_loses_nothing_with_uneven_weights(tier, n_bits, scale):
    rng = np.random.default_rng(0)
    bits = reference.random_bits(rng, 700, n_bits)
    weights = scale * np.round(rng.standard_cauchy((5, n_bits)) * (rng.random((5, n_bits)) < 0.7))
    index = FlatIndex(n_bits)
    index.add(pack_bits(bits))
    assert_array_equal(
        index.search_asymmetric(weights, 7), reference.search_asymmetric(bits, weights, 7)
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[1, 1], [1, np.inf]], "infinity in row 1"),
        ([[1, 1e38]], "Scale it down"),
        ([[1.0]], "query_weights"),
        (np.ones((1, 2), np.uint8), "query_weights"),
        ([[[1.0, 1.0]]], "2-D"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        FlatIndex(2).search_asymmetric(weights, 1)
