"""The recall asked for is the recall given, with no full scan, at the index's real thresholds."""

import re
from functools import cache

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from sklearn.datasets import make_swiss_roll

from bitkin import ITQHasher, VectorIndex

N, DIM = 24_000, 48
ROWS, TOPICS = reference.embeddings(N, DIM)
QUERIES = reference.embeddings(500, DIM, seed=1)[0]


def index_of(rows, *arguments, **options):
    (index := VectorIndex(rows.shape[1], *arguments, **options)).add(rows)
    return index


@cache
def built():
    return index_of(ROWS)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def work_share(index, queries, k=10, **options):
    """Of a scan of every row. Reranking a row takes as long as scanning ten postings."""
    effort = index.explain(queries, k, **options)
    return (effort.postings_scanned / 10 + effort.rows_reranked).mean() / len(index)


def assert_recall(
    index, rows=ROWS, queries=QUERIES, ids=None, ks=(10,), recalls=(0.95,), work=0.1, **options
):
    """`rows` are all that may be found, and `ids` theirs, in rising order."""
    distances = reference.float_distances(queries, rows, index.metric)
    for k in ks:
        for recall in recalls:
            found = index.search(queries, k, recall=recall, **options)[1]
            if ids is not None:
                assert np.isin(found, ids).all()
                found = np.searchsorted(ids, found)
            assert reference.recall(distances, found) >= recall - (0.025 if k == 1 else 0.015)
            assert work_share(index, queries, k, recall=recall, **options) <= work


def test_each_k_and_each_recall():
    assert_recall(built(), ks=(1, 4, 10, 100), recalls=(0.8, 0.95, 0.99))
    assert_recall(built(), ks=(400,), work=0.15)


def test_the_work_follows_the_recall_and_the_query():
    shares = [work_share(built(), QUERIES, recall=recall) for recall in (0.8, 0.95, 0.99, 1)]
    assert shares[0] < shares[1] < shares[2] < 0.02
    assert shares[3] == 1
    assert work_share(built(), noise(500, DIM)) > 2 * shares[1]


def sheet(n):
    return make_swiss_roll(n, random_state=0)[0] @ noise(3, DIM)


def sparse(n):
    return np.maximum(noise(n, 12) @ noise(12, DIM) - 2, 0) + 0.01


def heavy_tailed(n):
    return np.random.default_rng(0).standard_t(2, (n, 14)) @ noise(14, DIM)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("generator", [sheet, sparse, heavy_tailed])
def test_other_shapes_of_data(generator, metric):
    queries, rows = np.split(generator(12_500), [500])
    assert_recall(index_of(rows, metric), rows, queries, ks=(1, 10), work=0.15)


@pytest.mark.parametrize("metric", ["inner_product", "euclidean"])
def test_rows_of_unequal_length(metric):
    rows = ROWS * np.random.default_rng(0).lognormal(0, 0.5, (N, 1))
    assert_recall(index_of(rows, metric), rows, recalls=(0.8, 0.95))


@pytest.mark.parametrize("spread", [0, 0.05])
def test_rows_in_five_revisions(spread):
    rows = ROWS[:4000].repeat(5, axis=0) + spread * noise(20_000, DIM)
    assert_recall(index_of(rows), rows, ks=(1, 10), recalls=(0.95, 0.99))


def test_a_new_and_more_varied_topic():
    queries, topic = np.split(3 * noise(4500, 20) @ noise(20, DIM), [500])
    index = index_of(ROWS[:12_000])
    for part in np.split(topic, 20):
        index.add(part)
    assert_recall(index, np.vstack([ROWS[:12_000], topic]), queries, work=0.15)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.3, 0.99])
@pytest.mark.parametrize("by_topic", [False, True])
def test_under_a_filter(share, by_topic):
    order = np.argsort(TOPICS) if by_topic else np.random.default_rng(0).permutation(N)
    ids = np.sort(order[: int(share * N)])
    allowed = built().filter(ids)
    assert_recall(built(), ROWS[ids], ids=ids, recalls=(0.8, 0.95), allowed=allowed, work=0.15)


def test_with_the_nearest_rows_hidden():
    shares = []
    for query in QUERIES[:200]:
        order = reference.float_distances(query[None], ROWS, "cosine")[0].argsort()
        found = built().search(query, 10, excluded=order[:300])[1]
        shares.append(np.isin(found, order[300:310]).mean())
    assert np.mean(shares) >= 0.935


def test_after_half_the_rows_are_replaced_or_removed():
    rows = ROWS[:12_000].copy()
    index = index_of(rows)
    for ids in np.split(np.arange(0, 12_000, 2), 6):
        rows[ids] = ROWS[12_000 + ids]
        index.upsert(rows[ids], ids)
    assert_recall(index, rows)
    index.remove(np.flatnonzero(TOPICS[:12_000] < 30))
    kept = np.sort(index.ids)
    assert_recall(index, rows[kept], ids=kept, work=0.15)


def test_at_every_point_of_a_window_that_slides_through_the_topics():
    rows, index = ROWS[np.argsort(TOPICS)][::2], VectorIndex(DIM)
    for stop in range(200, len(rows) + 1, 200):
        index.add(rows[stop - 200 : stop])
        index.remove(index.ids[:-5000])
        if stop % 2000 == 0:
            assert_recall(index, rows[index.ids], ids=index.ids, work=0.3)


def test_queries_that_are_unlike_the_rows_need_no_calibrate():
    assert_recall(built(), queries=noise(500, DIM), work=0.15)


@pytest.mark.parametrize("like", ["rows", "far"])
def test_calibrate_costs_no_other_query_its_recall(like):
    far, index = 3 * noise(1, DIM) + noise(1000, DIM), index_of(ROWS[:12_000])
    index.calibrate(ROWS[:500] if like == "rows" else far[:500])
    for queries in QUERIES, far[500:], noise(500, DIM):
        assert_recall(index, ROWS[:12_000], queries, work=0.2)
    index.add(ROWS[12_000:])
    assert_recall(index, ROWS, far[500:], work=0.2)


def test_data_far_from_zero():
    rows = ROWS[:9000] + 1000
    assert_recall(index_of(rows, "euclidean"), rows, QUERIES + 1000)


def test_one_huge_row_and_thousands_of_equal_ones():
    rows = np.vstack([ROWS[:1] * 1e9, np.tile(ROWS[1], (5000, 1)), ROWS[2:6000]])
    assert_recall(index := index_of(rows, "euclidean"), rows)
    assert_array_equal(index.search(rows[:2], 1)[1], [[0], [1]])
    assert_array_equal(index.search(ROWS[1], 50)[1], np.arange(1, 51))


# Each row has near twins, which int8 cannot tell apart.
FAMILIES = ROWS[:200].repeat(20, axis=0) + 0.003 * noise(4000, DIM)
RELATIVES = FAMILIES[::9] + 0.003 * noise(445, DIM)


@pytest.mark.parametrize("n_steps", [1, 40])
def test_tight_families_get_finer_rows_whenever_they_come(n_steps):
    index = index_of(ROWS[200:6000], "euclidean")
    before = index.get(index.ids)
    for part in np.split(FAMILIES, n_steps):
        index.add(part)
    rows = np.vstack([ROWS[200:6000], FAMILIES])
    assert_recall(index, rows, RELATIVES, ks=(5,), recalls=(0.95, 0.99))
    assert_array_equal(index.get(range(5800)), before)


def test_a_store_that_is_too_coarse_warns_with_a_true_figure():
    index = index_of(FAMILIES, "euclidean", store="int8")
    with pytest.warns(UserWarning, match="allows a recall of only"):
        index.neighbor_graph(5)
    with pytest.warns(UserWarning, match="Build the index with store='auto'") as caught:
        found = index.search(RELATIVES, 5)[1]
    true = reference.recall(reference.float_distances(RELATIVES, FAMILIES, "euclidean"), found)
    assert float(re.search(r"about (0\.\d+)", str(caught[0].message))[1]) == pytest.approx(
        true, abs=0.05
    )


@pytest.mark.parametrize("hashed", [False, True])
def test_with_codes_alone_recall_is_against_a_scan_of_them(hashed):
    hasher = ITQHasher(48, random_state=0).fit(ROWS[:2000]) if hashed else None
    index = index_of(ROWS, store=None, hasher=hasher)
    kth = index.search(QUERIES, 10, recall=1)[0][:, -1:]
    assert (index.search(QUERIES, 10)[0] <= kth).mean() > 0.94
    assert work_share(index, QUERIES) < 0.1


def test_with_a_hasher_and_vectors_recall_is_against_the_floats():
    hasher = ITQHasher(48, random_state=0).fit(ROWS[:2000])
    assert_recall(index_of(ROWS, hasher=hasher), recalls=(0.8, 0.95))
