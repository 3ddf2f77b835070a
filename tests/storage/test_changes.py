"""What changes to an index cost, and what they leave alone."""

import pickle
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, TanimotoIndex, VectorIndex, load, save
from bitkin.storage import Snapshot, selection_of


def random_codes(n):
    return np.random.default_rng(0).integers(0, 2**64, (n, 1), np.uint64)


@pytest.fixture
def traced():
    random_codes(1)  # or NumPy's lazy imports would be counted
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()


@pytest.mark.parametrize("share", [0.25, 0.5, 0.99])
def test_removed_rows_give_their_memory_back(traced, share):
    index = FlatIndex(64)
    index.add(random_codes(500_000))
    before = traced()[0]
    index.remove(np.random.default_rng(0).permutation(500_000)[: int(share * 500_000)])
    assert traced()[0] < (1.05 - share) * before


@pytest.mark.parametrize("dtype", [int, str])
def test_adding_one_row_rarely_touches_the_others(traced, dtype):
    codes, index = random_codes(101_000), FlatIndex(64)
    ids = np.arange(101_000)[::-1].astype(dtype)
    index.add(codes[:100_000], ids[:100_000])
    n_costly = 0
    for row in range(100_000, 101_000):
        tracemalloc.reset_peak()
        index.add(codes[row : row + 1], ids[row : row + 1])
        now, peak = traced()
        n_costly += peak - now > 400_000  # half of the codes, or of the ids
    assert n_costly <= 2
    assert_array_equal(index.get(ids), codes)


def test_the_greatest_id_is_kept_and_ends_the_count(kind):
    index, codes = kind.new(), kind.rows(random_codes(2))
    index.add(codes, [2**63 - 1, 0])
    index.remove(0)
    assert index.search(codes, 1, allowed={2**63 - 1})[1].tolist() == [[2**63 - 1]] * 2
    with pytest.raises(ValueError, match="ids of your own"):
        index.add(codes)


def test_a_mask_is_not_taken_for_ids(kind):
    with pytest.raises(TypeError, match=r"ids\[mask\]"):
        kind.new().search(kind.rows(random_codes(1)), 1, allowed=[True, False])


def test_a_mapped_index_is_not_copied_and_never_writes_to_its_file(kind, traced, tmp_path):
    index, path = kind.new(), tmp_path / "index.bitkin"
    codes = kind.rows(random_codes(20_000 if isinstance(index, VectorIndex) else 200_000))
    index.add(codes, 2 * np.arange(len(codes)))
    save(index, path)
    saved, before = path.read_bytes(), traced()[0]
    mapped = load(path, mmap=True)
    assert_array_equal(mapped.search(codes[:9], 3), index.search(codes[:9], 3))
    # A TanimotoIndex makes a second copy, by column, that its file does not hold, and a
    # VectorIndex keeps its working memory.
    share = {TanimotoIndex: 2.5, VectorIndex: 0.2}.get(type(index), 0.1)
    assert traced()[0] - before < codes.nbytes * share
    mapped.remove([0, 2])
    mapped.add(codes[7:9], [2, 1])
    assert_array_equal(mapped.get([2, 1, 4]), codes[[7, 8, 2]])
    assert path.read_bytes() == saved


def test_a_search_sees_the_index_wholly_before_or_after_a_change(kind, monkeypatch):
    """Each batch of 50 has one code and ids in a row, so a batch seen in part would show."""
    monkeypatch.setattr("bitkin.storage._buffer.REMAP_BYTES", 4000)
    index, query, done = kind.new(), kind.rows(np.uint64([2**63])), threading.Event()

    def read():
        sizes = set()
        while not done.wait(0.0005):
            snapshot = index.snapshot()
            ids = snapshot.search(query, 2000, allowed=range(20_000))[1]
            ids = ids[ids >= 0]
            assert set(np.bincount(ids // 50)) <= {0, 50}
            assert_array_equal(snapshot.get(ids), kind.rows(np.uint64(ids // 50)[:, None]))
            sizes.add(len(ids))
        return sizes

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read) for _ in range(4)]
        try:
            for batch in range(100):
                ids = 50 * batch + np.arange(50)
                rows = kind.rows(np.full((50, 1), batch, np.uint64))
                index.add(rows, ids if batch > 50 else None)
                if batch >= 30:
                    index.remove(ids - 50 * 30)
                done.wait(0.001)
        finally:
            done.set()
        assert len(set.union(*(reader.result() for reader in readers))) > 2


@pytest.mark.parametrize("own_ids", [False, True])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_an_add_that_fails_after_writing_its_rows_leaves_no_trace(
    kind, monkeypatch, own_ids, fault
):
    codes, index = kind.rows(random_codes(300)), kind.new()
    index.add(codes[:100], np.arange(100) if own_ids else None)
    before, extended = pickle.dumps(index), Snapshot.extended

    def extend_and_fail(*arguments):
        assert len(extended(*arguments)[0]) == 200
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "extended", extend_and_fail)
        with pytest.raises(fault):
            index.add(codes[100:200], np.arange(100, 200)[::-1] if own_ids else None)
    assert pickle.dumps(index) == before
    index.add(codes[200:])
    assert_array_equal(index.get(np.arange(200)), np.vstack([codes[:100], codes[200:]]))
    assert_array_equal(index.search(codes[200:], 1)[1].ravel(), np.arange(100, 200))


def test_an_id_that_comes_back_keeps_one_slot_and_older_snapshots_keep_their_rows():
    index, hot, snapshots = FlatIndex(64), 3 * np.arange(10), []
    index.add(random_codes(10_000), 3 * np.arange(10_000))
    for _ in range(50):
        index.remove(hot)
        snapshots.append((index.snapshot(), [-1] * 10))
        index.add(random_codes(10), hot)
        snapshots.append((index.snapshot(), index.snapshot().size - 10 + np.arange(10)))
    for snapshot, rows in reversed(snapshots):
        assert_array_equal(snapshot.find(hot), rows)
    assert (index.snapshot().id_map._table._slots >= 0).sum() == 10_000


@pytest.mark.parametrize("dtype", [int, str])
def test_a_refused_change_leaves_no_id_behind(dtype, monkeypatch):
    def look_and_refuse(snapshot):
        snapshot.find(snapshot.ids)
        raise MemoryError

    index, codes, ids = FlatIndex(64), random_codes(30), np.arange(30).astype(dtype)
    index.add(codes[:20], ids[:20])
    with monkeypatch.context() as patch:
        patch.setattr(type(index.snapshot()), "indexed", look_and_refuse)
        with pytest.raises(MemoryError):
            index.upsert(codes[:2], ids[[3, 25]])
    index.add(codes[20:22], ids[20:22])
    assert_array_equal(index.get(ids[:22]), codes[:22])
    assert ids[25] not in index


@pytest.mark.parametrize("dtype", [int, str])
def test_no_search_sees_an_upserted_row_missing(kind, dtype):
    index, codes, done = kind.new(), kind.rows(random_codes(200)), threading.Event()
    ids = index.add(codes, np.arange(200).astype(dtype))[:5]
    allowed = index.filter(ids)

    def read():
        while not done.is_set():
            assert set(index.search(codes[0], 5, allowed=allowed)[1]) == set(ids)
            assert_array_equal(index.get(ids), codes[:5])

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for step in range(300):
                index.upsert(codes[[step % 5]], ids[[step % 5]])
                done.wait(0.0005)
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_a_filter_looks_its_ids_up_once_and_keeps_no_snapshot_alive(monkeypatch):
    index, codes = FlatIndex(64), random_codes(100)
    allowed = index.filter(index.add(codes)[::2])
    assert selection_of(index.snapshot(), allowed) is selection_of(index.snapshot(), allowed)
    old = weakref.ref(index.snapshot()), weakref.ref(index.snapshot().buffer)
    index.upsert(codes[:2], [0, 1])
    with monkeypatch.context() as patch:
        patch.delattr(Snapshot, "find")
        assert selection_of(index.snapshot(), allowed).rows.tolist() == [*range(2, 101, 2)]
    index.remove(range(50))
    assert [each() for each in old] == [None, None]


def test_a_filter_is_right_for_a_snapshot_older_than_its_last():
    index = FlatIndex(64)
    index.add(random_codes(100))
    old = index.snapshot()
    index.remove(2)
    assert selection_of(old, index.filter([1, 2])).rows.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [int, object])
def test_the_ids_passed_and_returned_are_not_the_indexs_own(kind, dtype):
    index, ids = kind.new(), np.array(["1", "2"], dtype)
    added, allowed, expected = (
        index.add(kind.rows(random_codes(2)), ids),
        index.filter(ids),
        ids.tolist(),
    )
    ids[0] = ids[1]
    assert added.tolist() == expected
    added[0] = added[1]
    assert index.ids.tolist() == expected
    assert allowed.ids.tolist() == expected


@pytest.mark.parametrize("dtype", [int, str])
def test_a_snapshot_stays_as_it_was_and_an_index_made_from_it_goes_its_own_way(kind, dtype):
    index, rows, ids = kind.new(), kind.rows(random_codes(40)), np.arange(40).astype(dtype)
    for part in slice(19), slice(19, 20):  # which leaves room for more rows
        index.add(rows[part], ids[part])
    snapshot, before = index.snapshot(), index.search(rows, 3)
    fork = type(index).from_snapshot(snapshot)
    index.add(rows[20:22], ids[20:22])
    fork.add(rows[30:32], ids[30:32])
    index.remove(ids[:9])
    assert_array_equal(snapshot.search(rows, 3)[1], before[1])
    for each, kept in (index, np.r_[9:22]), (fork, np.r_[:20, 30, 31]), (snapshot, np.r_[:20]):
        assert each.ids.tolist() == ids[kept].tolist()
        assert_array_equal(each.get(each.ids), rows[kept])
    with pytest.raises(TypeError, match="no snapshot of a"):
        type(index).from_snapshot(index)
