import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, MultiIndex, pack_bits


def forbid_scans(monkeypatch):
    """Every scan, whoever starts it, makes one of these two kernels."""
    monkeypatch.setattr("bitkin.search.scan._topk.Scan", None)
    monkeypatch.setattr("bitkin.search.scan._range.RangeScan", None)


@given(
    n=st.integers(8, 1500),
    n_bits=st.integers(1, 200),
    k=st.integers(1, 8),
    reach=st.floats(0, 1),
    kind=st.sampled_from(reference.KINDS),
)
def test_probing_alone_is_exact(tier, tiny_tables, monkeypatch, n, n_bits, k, reach, kind):
    monkeypatch.setattr("bitkin.search._tables.SECONDS_A_READ", 1e-20)
    forbid_scans(monkeypatch)
    rng, radius = np.random.default_rng(n), int(reach * n_bits)
    database, queries = (reference.random_bits(rng, m, n_bits, kind) for m in (n, 6))
    queries[0], index = ~database[0], MultiIndex(n_bits)
    index.add(pack_bits(database))
    assert_array_equal(index.search(pack_bits(queries), k), reference.search(database, queries, k))
    found = index.range_search(pack_bits(queries), radius)
    for ours, expected in zip(
        found, reference.range_search(database, queries, radius), strict=True
    ):
        assert_array_equal(ours, expected)


@pytest.fixture(scope="module")
def codes():
    return np.random.default_rng(0).integers(0, 2**64, (400_000, 1), np.uint64)


def test_near_queries_are_answered_without_a_scan(codes, monkeypatch):
    index = MultiIndex(64)
    index.add(codes)
    forbid_scans(monkeypatch)
    queries = codes[:100] ^ np.uint64(1 << 40 | 1)
    assert_array_equal(index.search(queries, 1)[1].ravel(), np.arange(100))
    assert_array_equal(index.range_search(queries, 3)[2], np.arange(100))


def test_skewed_codes_added_in_pieces_give_the_scans_answers(codes):
    codes = codes & codes[::-1] & np.roll(codes, 1) & np.uint64(2**40 - 1)
    flat, multi = FlatIndex(64), MultiIndex(64)
    for piece in np.split(codes, [300_000, 350_000, 370_000, 395_000]):
        flat.add(piece)
        multi.add(piece)
    queries = np.vstack([codes[::4000], ~codes[:20]])
    assert_array_equal(multi.search(queries, 10), flat.search(queries, 10))
    assert_array_equal(multi.range_search(queries, 2)[1:], flat.range_search(queries, 2)[1:])


def test_wild_numbers_in_the_tables_cannot_crash_a_search(codes):
    index = MultiIndex(64)
    index.add(codes)
    state = index.__getstate__()
    state["tables"][0]["rows"][:, ::2] = 2**32 - 1
    state["tables"][0]["offsets"][:, ::3] = 2**32 - 1
    index.__setstate__(state)
    assert index.search(codes[:50], 1)[1].max() < len(codes)
    assert index.range_search(codes[:50], 3)[2].max(initial=0) < len(codes)
    state["tables"][0]["offsets"] = state["tables"][0]["offsets"][:, :-1]
    with pytest.raises(ValueError, match="tables do not match"):
        index.__setstate__(state)
