"""The kernels of a vector index against NumPy, on every tier."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import VectorIndex
from bitkin._kernels.linalg.sums import add_by_group
from bitkin._kernels.vectors.rows import rotate
from bitkin._util.simd import wide_vectors
from bitkin.vectors._centroids import Centroids
from bitkin.vectors._finder import Setting

METRICS = "cosine", "inner_product", "euclidean"


@pytest.mark.parametrize("width", [64, 192, 4096])
def test_the_rotation_is_stages_of_sums_and_differences(tier, width):
    rng = np.random.default_rng(0)
    given = rng.standard_normal((3, width), np.float32)
    signs = rng.choice(np.float32([-1, 1]) * 0.5**0.5, (2, width))
    expected, points = given.astype(float), given.copy()
    for stage in range(2 * int(np.ceil(np.log2(8 * width) / 2))):
        a, b = np.hsplit(expected * signs[stage % 2], 2)
        expected = np.stack([a + b, a - b], axis=2).reshape(given.shape)
    rotate(wide_vectors(), points, signs, False)
    assert_allclose(points, expected, atol=1e-5)
    rotate(wide_vectors(), points, signs, True)
    assert_allclose(points, given, atol=1e-5)


@pytest.mark.filterwarnings("ignore:On this data")
@pytest.mark.parametrize("dim", [1, 2, 16, 17, 64, 100, 4096])
@pytest.mark.parametrize(("store", "error"), [("float32", 1e-5), ("float16", 1e-3), ("int8", 8e-3)])
def test_distances_are_those_of_the_given_floats(tier, dim, store, error):
    rows, queries = np.split(np.random.default_rng(dim).standard_normal((45, dim), "f4"), [40])
    for metric in METRICS:
        (index := VectorIndex(dim, metric, store=store)).add(rows)
        distances, ids = index.search(queries, 40)
        expected = reference.float_distances(queries, rows, metric)
        scale = 1 if metric == "cosine" else 3 * dim**0.5
        assert_array_equal(np.sort(ids), np.tile(np.arange(40), (5, 1)))
        assert (np.diff(distances) >= 0).all()
        assert_allclose(distances, np.take_along_axis(expected, ids, 1), atol=error * scale)
        assert_allclose(index.get(np.arange(40)), rows, atol=3 * error)


def test_codes_alone_rank_rows_by_the_product_with_what_their_signs_stand_for(tier):
    rows, queries = np.split(np.random.default_rng(0).standard_normal((45, 100), "f4"), [40])
    (index := VectorIndex(100, "inner_product", store=None)).add(rows)
    codec, words = index.snapshot().plan.encoder.codecs[0], index.snapshot().data
    points = codec.to_points(rows, np.ones(40))
    kept = np.sign(points) * ((points**2).sum(1) / np.abs(points).sum(1))[:, None]
    expected = -codec.to_points(queries, np.ones(5)) @ kept.T
    distances, ids = index.search(queries, 40)
    assert words.shape[1] == 2 + 128 // 64
    assert_allclose(distances, np.take_along_axis(expected, ids, 1), atol=0.05)


@pytest.mark.parametrize("n_centroids", [1, 15, 33, 700])
def test_a_point_goes_to_its_nearest_centre_or_one_nearly_as_near(tier, n_centroids):
    centroids, points = (reference.embeddings(n, 128, n)[0] for n in (n_centroids, 300))
    assignments = Centroids.of(centroids).assign(points, min(3, n_centroids))
    distances = reference.float_distances(points, centroids, "euclidean")
    assert reference.recall(distances, assignments[:, :1]) > 0.85
    assert (distances[np.arange(300), assignments[:, 0]] < 1.25 * distances.min(axis=1)).all()
    assert (np.diff(np.sort(assignments)) > 0).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("store", ["int8", "float16", None])
def test_every_list_together_finds_what_a_scan_does(tier, tiny_lists, metric, store):
    rows, queries = np.split(reference.embeddings(420, 70)[0], [400])
    index = VectorIndex(70, metric, store=store)
    for part in np.split(rows, [300, 370, 390]):  # three runs, and some rows in none
        index.add(part)
    index.remove(np.arange(0, 400, 9))
    finder = index.snapshot().plan.finder(index.snapshot(), index.snapshot().selection)
    assert len(finder.lists.runs) == 3
    by_lists, by_scan = (
        finder.find(queries, 7, each, 1) for each in [Setting(np.inf, 6), Setting()]
    )
    assert_array_equal(by_lists, by_scan)


@pytest.mark.parametrize("dim", [24, 200])
def test_every_tier_builds_the_same_index_and_finds_the_same(tier, tiny_lists, monkeypatch, dim):
    def answers():
        (index := VectorIndex(dim, recall=0.6)).add(rows)
        return index.search(queries, 5)

    rows, queries = np.split(reference.embeddings(640, dim)[0], [600])
    found = answers()
    monkeypatch.setenv("BITKIN_SIMD", "portable")
    assert_array_equal(found, answers())


def test_sums_by_group():
    rng = np.random.default_rng(0)
    rows, groups = rng.standard_normal((50, 7), "f4"), rng.integers(4, size=50, dtype=np.int32)
    add_by_group(rows, groups, sums := np.ones((5, 7)))
    assert_allclose(sums, 1 + np.eye(5)[groups].T @ rows)
