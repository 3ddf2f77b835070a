"""The recall asked for is the recall given, at the index's real thresholds."""

from functools import cache

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from bitkin import ITQHasher, VectorIndex

N, DIM = 24_000, 48
ROWS, TOPICS = reference.embeddings(N, DIM)
QUERIES = reference.embeddings(500, DIM, seed=1)[0]


@cache
def built(metric="cosine"):
    (index := VectorIndex(DIM, metric)).add(ROWS)
    return index


def assert_recall(
    index, rows=ROWS, queries=QUERIES, ids=None, ks=(10,), recalls=(0.95,), **options
):
    """`rows` are all that may be found, and `ids` theirs, in rising order."""
    distances = reference.float_distances(queries, rows, index.metric)
    for k in ks:
        for recall in recalls:
            found = index.search(queries, k, recall=recall, **options)[1]
            if ids is not None:
                assert np.isin(found, ids).all()
                found = np.searchsorted(ids, found)
            assert reference.recall(distances, found) >= recall - (0.02 if k == 1 else 0.01)


def test_each_k_and_each_recall():
    assert_recall(built(), ks=(1, 10, 100, 400), recalls=(0.8, 0.95, 0.99))


def test_a_low_recall_does_not_rank_every_row():
    found = built().search(QUERIES, 10, recall=0.8)[1]
    assert reference.recall(reference.float_distances(QUERIES, ROWS, "cosine"), found) < 0.97


@pytest.mark.parametrize("metric", ["inner_product", "euclidean"])
def test_rows_of_unequal_length(metric):
    rows = ROWS * np.random.default_rng(0).lognormal(0, 0.5, (N, 1))
    (index := VectorIndex(DIM, metric)).add(rows)
    assert_recall(index, rows, recalls=(0.8, 0.95))


@pytest.mark.parametrize("share", [0.001, 0.02, 0.3, 0.99])
@pytest.mark.parametrize("by_topic", [False, True])
def test_under_a_filter(share, by_topic):
    order = np.argsort(TOPICS) if by_topic else np.random.default_rng(0).permutation(N)
    ids = np.sort(order[: int(share * N)])
    assert_recall(built(), ROWS[ids], ids=ids, recalls=(0.8, 0.95), allowed=built().filter(ids))


def test_after_half_the_rows_are_replaced_or_removed():
    rows, index = ROWS[:12_000].copy(), VectorIndex(DIM)
    index.add(rows)
    for ids in np.split(np.arange(0, 12_000, 2), 6):
        rows[ids] = ROWS[12_000 + ids]
        index.upsert(rows[ids], ids)
    assert_recall(index, rows)
    index.remove(np.flatnonzero(TOPICS[:12_000] < 30))
    kept = np.sort(index.ids)
    assert_recall(index, rows[kept], ids=kept)


def test_rows_that_arrive_sorted_by_topic():
    rows, index = ROWS[np.argsort(TOPICS)][::2], VectorIndex(DIM)
    for part in np.split(rows, 60):
        index.add(part)
    assert len(index.snapshot().plan.lists.runs) > 1
    assert_recall(index, rows)


def test_calibrate_serves_queries_that_are_unlike_the_rows():
    queries = np.random.default_rng(0).normal(size=(1000, DIM))
    (index := VectorIndex(DIM)).add(ROWS[:12_000])
    with pytest.raises(AssertionError):
        assert_recall(index, ROWS[:12_000], queries[500:])
    index.calibrate(queries[:500])
    assert_recall(index, ROWS[:12_000], queries[500:])
    index.add(ROWS[12_000:])
    assert_recall(index, ROWS, queries[500:])


def test_data_far_from_zero():
    (index := VectorIndex(DIM, "euclidean")).add(ROWS[:9000] + 1000)
    assert_recall(index, ROWS[:9000] + 1000, QUERIES + 1000)


def test_one_huge_row_and_thousands_of_equal_ones():
    rows = np.vstack([ROWS[:1] * 1e9, np.tile(ROWS[1], (5000, 1)), ROWS[2:6000]])
    (index := VectorIndex(DIM, "euclidean")).add(rows)
    assert_recall(index, rows)
    assert_array_equal(index.search(rows[:2], 1)[1], [[0], [1]])
    assert_array_equal(index.search(ROWS[1], 50)[1], np.arange(1, 51))


def test_where_rounding_caps_the_recall_a_warning_names_a_store_that_does_not():
    """Each row has near twins, which int8 cannot tell apart."""
    rng = np.random.default_rng(0)
    rows = ROWS[:200].repeat(20, axis=0) + rng.normal(0, 0.003, (4000, DIM))
    queries = rows[::9] + rng.normal(0, 0.003, (445, DIM))
    (index := VectorIndex(DIM, "euclidean")).add(rows)
    with pytest.warns(UserWarning, match="Build the index with store='float32'"):
        index.search(queries, 5, recall=0.99)
    (index := VectorIndex(DIM, "euclidean", store="float32")).add(rows)
    assert_recall(index, rows, queries, ks=(5,), recalls=(0.99,))


@pytest.mark.parametrize("hashed", [False, True])
def test_with_codes_alone_recall_is_against_a_scan_of_them(hashed):
    hasher = ITQHasher(48, random_state=0).fit(ROWS[:2000]) if hashed else None
    (index := VectorIndex(DIM, store=None, hasher=hasher)).add(ROWS)
    kth = index.search(QUERIES, 10, recall=1)[0][:, -1:]
    assert 0.94 < (index.search(QUERIES, 10)[0] <= kth).mean() < 1


def test_with_a_hasher_and_vectors_recall_is_against_the_floats():
    hasher = ITQHasher(48, random_state=0).fit(ROWS[:2000])
    (index := VectorIndex(DIM, hasher=hasher)).add(ROWS)
    assert_recall(index, recalls=(0.8, 0.95))
