"""What writes cost, and what they leave behind."""

import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from bitkin import VectorIndex, load, save
from bitkin.vectors import _maintenance, _writes

DIM = 64
ROWS, TOPICS = reference.embeddings(12_000, DIM)
QUERIES = reference.embeddings(200, DIM, seed=1)[0]


def index_of(rows, ids=None, **options):
    (index := VectorIndex(DIM, **options)).add(rows, ids)
    return index


def test_a_small_write_reassigns_few_rows_and_never_rebuilds(monkeypatch):
    rows, assign, counts = ROWS[np.argsort(TOPICS)], _maintenance.Maintainer._assign, [0]
    index = index_of(rows[:2000])

    def counted(self, numbers):
        counts[-1] += len(numbers)
        return assign(self, numbers)

    monkeypatch.setattr(_maintenance.Maintainer, "_assign", counted)
    monkeypatch.delattr(_writes, "build_lists")
    for part in np.split(rows[2000:], 100):
        index.add(part)
        index.remove(index.ids[:-5000])
        counts.append(0)
    assert 100 < max(counts) < 2000
    monkeypatch.undo()
    fresh = index_of(rows[-5000:])
    work = [each.explain(rows[-5000::10], 10).postings_scanned.mean() for each in (index, fresh)]
    assert work[0] < 2 * work[1]
    variances = [each.snapshot().lists.centroids.variances.mean() for each in (index, fresh)]
    assert variances[0] < 1.12 * variances[1]
    assert len(pickle.dumps(index)) < 1.3 * len(pickle.dumps(fresh))


def test_writes_leave_a_mapped_file_shared(tmp_path):
    save(index_of(reference.embeddings(60_000, DIM)[0]), tmp_path / "index")
    tracemalloc.start()
    index = load(tmp_path / "index", mmap=True)
    for id_ in range(20):
        index.upsert(QUERIES[id_], id_)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert index.search(QUERIES[:20], 1)[1].ravel().tolist() == [*range(20)]
    assert held < (tmp_path / "index").stat().st_size / 2


def test_a_dropped_index_is_freed_at_once():
    gc.disable()
    try:
        index = index_of(ROWS[:3000])
        index.search(QUERIES, 5, allowed=range(2000))
        index.remove([1])
        index.search(QUERIES[0], 5)
        watched = [weakref.ref(each) for each in (index, index.snapshot(), index.snapshot().lists)]
        del index
        assert [each() for each in watched] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("store", ["auto", "float32"])
@pytest.mark.parametrize("n_copies", [1, 200])
def test_no_anchor_centroid_or_example_gives_a_removed_row_away(store, n_copies):
    secret = np.random.default_rng(0).normal(0, 30, (1, DIM)).astype(np.float32)
    rows = np.vstack([secret.repeat(n_copies, axis=0), ROWS[:3000]])
    index = index_of(rows, metric="euclidean", store=store)
    index.calibrate(np.vstack([secret, QUERIES]))
    index.remove(range(n_copies))
    state = index.snapshot()
    codec, centroids = state.stored.codec, state.lists.centroids
    point = codec.query_points(secret)[0]
    for kept in (
        codec.anchors,
        centroids.points(np.arange(len(centroids))),
        codec.query_points(state.examples),
    ):
        assert np.linalg.norm(kept - point, axis=1).min() > 0.8 * np.linalg.norm(point)
    assert secret.tobytes()[:32] not in pickle.dumps(index)


def test_optimize_keeps_every_id_and_vector():
    index = index_of(ROWS[:2000], [f"r{i}" for i in range(2000)])
    index.upsert(ROWS[2000:2900], [f"r{i}" for i in range(1500, 2400)])
    ids, vectors, exact = index.ids, index.get(index.ids), index.search(QUERIES, 5, recall=1)[1]
    index.optimize()
    assert_array_equal(index.ids, ids)
    assert_array_equal(index.get(ids), vectors)
    assert (index.search(QUERIES, 5)[1] == exact).mean() > 0.9
    assert index.explain(QUERIES, 5).lists_visited.all()


@pytest.mark.parametrize("n_other", [0, 300, 5000])
@pytest.mark.parametrize("store", ["auto", "float16"])
def test_merge_takes_rows_as_they_are_stored(store, n_other):
    index = index_of(ROWS[:3000], store=store)
    other = index_of(-ROWS[3000 : 3000 + n_other], 3000 + np.arange(n_other), store=store)
    vectors = np.vstack([each.get(each.ids) for each in (index, other)])
    before = pickle.dumps(other)
    index.merge(other)
    assert_array_equal(index.get(range(3000 + n_other)), vectors)
    assert pickle.dumps(other) == before
    queries = np.vstack([QUERIES, -QUERIES])
    distances = reference.float_distances(queries, vectors, "cosine")
    assert reference.recall(distances, index.search(queries, 10)[1]) > 0.935


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "euclidean"}, "differ in metric"),
        ({"store": "float32"}, "differ in store"),
        ({"random_state": 1}, "differ in random_state"),
        ({"ids": [9, 10]}, "already"),
    ],
)
def test_merge_refuses_what_does_not_belong(options, message):
    index = index_of(ROWS[:10])
    before = pickle.dumps(index)
    with pytest.raises(ValueError, match=message):
        index.merge(index_of(ROWS[:2], **{"ids": [20, 21]} | options))
    assert pickle.dumps(index) == before
