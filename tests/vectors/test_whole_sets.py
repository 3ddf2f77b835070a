"""Searches by radius, duplicates and the neighbour graph, against all the distances."""

from functools import cache

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import ITQHasher, VectorIndex

DIM, METRICS = 40, ["cosine", "inner_product", "euclidean"]
ROWS = reference.embeddings(3000, DIM)[0]
ROWS[2000:2500] = ROWS[:500] + np.random.default_rng(0).normal(0, 0.1, (500, DIM))
ROWS[2500:2600] = ROWS[:20].repeat(5, axis=0)
QUERIES = reference.embeddings(200, DIM, seed=1)[0]
IDS = np.setdiff1d(np.arange(3000), np.arange(3, 3000, 10))


@cache
def built(metric, store="float32"):
    (index := VectorIndex(DIM, metric, store=store)).add(ROWS)
    index.remove(np.arange(3, 3000, 10))
    return index


@cache
def own_distances(metric):
    distances = reference.float_distances(ROWS[IDS], ROWS[IDS], metric)
    np.fill_diagonal(distances, np.inf)
    return distances


def radius_for(distances, share):
    """In a wide gap between two of them, so that rounding decides no match."""
    near = np.sort(distances, axis=None)[int(share * distances.size) :][:200]
    widest = np.diff(near).argmax()
    return near[widest : widest + 2].mean()


@pytest.mark.parametrize("recall", [0.9, 1])
@pytest.mark.parametrize("metric", METRICS)
def test_range_search(metric, recall, tier):
    true = reference.float_distances(QUERIES, ROWS[IDS[100:]], metric)
    radius = radius_for(true, 0.003)
    offsets, distances, ids = built(metric).range_search(
        QUERIES, radius, recall=recall, excluded=IDS[:100]
    )
    queries = np.arange(200).repeat(np.diff(offsets))
    assert_allclose(distances, true[queries, IDS[100:].searchsorted(ids)], rtol=1e-4, atol=1e-6)
    assert_array_equal(np.lexsort([ids, distances, queries]), np.arange(len(ids)))
    assert len({*zip(queries, ids, strict=True)}) == len(ids)
    assert distances.max() <= radius
    assert len(ids) >= (recall - 0.015 * (recall < 1)) * (true <= radius).sum()


def test_range_search_of_a_hashers_codes():
    index = VectorIndex(DIM, store=None, hasher=ITQHasher(32, random_state=0).fit(ROWS))
    index.add(ROWS)
    distances, ids = index.search(QUERIES[0], 50, recall=1)
    n = np.diff(distances).argmax() + 1
    found = index.range_search(QUERIES[0], distances[n - 1 : n + 1].mean(), recall=1)
    assert_array_equal(found[2], ids[:n])
    with pytest.raises(ValueError, match="keeps only codes"):
        index.neighbor_graph(3)


@pytest.mark.parametrize("recall", [0.99, 1])
@pytest.mark.parametrize("metric", METRICS)
def test_near_duplicates(metric, recall):
    true = own_distances(metric)
    radius = radius_for(true, 0.0005)
    a, b, distances = built(metric).near_duplicates(radius, recall=recall)
    assert_allclose(distances, true[IDS.searchsorted(a), IDS.searchsorted(b)], 1e-4, 1e-5)
    assert_array_equal(np.lexsort([b, distances, a]), np.arange(len(a)))
    assert (a < b).all()
    assert recall <= len({*zip(a, b, strict=True)}) / ((true <= radius).sum() / 2) <= 1


@pytest.mark.parametrize("metric", METRICS)
def test_duplicate_groups_are_those_of_a_greedy_pass(metric):
    true, prefer = own_distances(metric), np.random.default_rng(0).integers(5, size=len(IDS))
    radius, expected = radius_for(true, 0.002), np.full(len(IDS), -1)
    for row in np.argsort(-prefer, kind="stable"):
        if expected[row] < 0:
            expected[row] = expected[(true[row] <= radius) & (expected < 0)] = IDS[row]
    ids, keepers = built(metric).duplicate_groups(radius, prefer=prefer, recall=1)
    assert_array_equal([ids, keepers], [IDS, expected])
    assert (built(metric).duplicate_groups(radius, prefer=prefer)[1] == expected).mean() > 0.98


@pytest.mark.parametrize("store", ["auto", "float32"])
@pytest.mark.parametrize("metric", METRICS)
def test_a_graph_leaves_out_each_row_but_not_its_copies(metric, store):
    ids = built(metric, store).neighbor_graph(7)[1]
    assert (ids != IDS[:, None]).all()
    assert reference.recall(own_distances(metric), IDS.searchsorted(ids)) >= 0.94
    if metric != "inner_product":
        assert ids[0, :5].tolist() == [2500, 2501, 2502, 2504, 2000]


def test_threads_change_no_job(tiny_steps):
    index = built("cosine", "auto")
    for job, argument in (
        (index.neighbor_graph, 5),
        (index.near_duplicates, 0.05),
        (index.duplicate_groups, 0.05),
    ):
        assert_array_equal(job(argument, n_threads=1), job(argument, n_threads=3))


@pytest.mark.parametrize("n", [0, 1, 2])
def test_hardly_any_rows(n):
    (index := VectorIndex(DIM)).add(ROWS[[0] * n], ["a", "b"][:n])
    assert index.neighbor_graph(2)[1].tolist() == [[], [[None] * 2], [["b", None], ["a", None]]][n]
    assert len(index.near_duplicates(0.1)[0]) == n // 2
    assert index.duplicate_groups(0.1)[1].tolist() == ["a"] * n
    assert index.range_search(ROWS[0], 0.1)[0].tolist() == [0, n]


def test_many_copies_form_one_group_and_their_pairs_are_refused():
    (index := VectorIndex(DIM)).add(np.tile(ROWS[0], (100_000, 1)))
    assert not index.duplicate_groups(0.01)[1].any()
    with pytest.raises(MemoryError, match="pairs"):
        index.near_duplicates(0.01)


@pytest.mark.parametrize("radius", [-0.1, np.nan, "near"])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises((ValueError, TypeError), match="radius"):
        built("cosine").near_duplicates(radius)
