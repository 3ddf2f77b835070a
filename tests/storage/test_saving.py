"""What saving an index costs, and what it leaves out."""

import io
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from bitkin import VectorIndex, load, save

CODES = np.random.default_rng(0).integers(0, 2**64, (600, 1), np.uint64)
NUMBERS = np.random.default_rng(1).integers(2**50, 2**51, 600)


def saved_forms(index):
    save(index, file := io.BytesIO())
    return file.getvalue(), pickle.dumps(index)


def assert_gone(traces, before, after):
    for old, new in zip(before, after, strict=True):
        assert all(trace in old for trace in traces)
        assert not any(trace in new for trace in traces)


@pytest.mark.parametrize("how", ["remove", "upsert"])
@pytest.mark.parametrize("dtype", [int, str])
def test_a_file_or_pickle_holds_no_removed_id_or_row(kind, dtype, how):
    index, rows, ids = kind.new(), kind.rows(CODES), NUMBERS.astype(dtype)
    index.add(rows[:-3], ids[:-3])
    before, gone = saved_forms(index), [0, 300, 596]
    traces = [row.tobytes() for row in rows[gone]]
    if isinstance(index, VectorIndex):  # which scales each by a power of two
        snapshot = index.snapshot()
        traces = [row.tobytes() for row in snapshot.stored.rows.take(snapshot.rows_of(ids[gone]))]
    if how == "remove":
        index.remove(ids[gone], n_threads=2)
        traces += [each.encode() if dtype is str else each.tobytes() for each in ids[gone]]
    else:
        index.upsert(rows[-3:], ids[gone])
    assert_gone(traces, before, after := saved_forms(index))
    for again in load(io.BytesIO(after[0])), pickle.loads(after[1]):
        assert_array_equal(again.ids, index.ids)
        assert_array_equal(again.get(index.ids), index.get(index.ids))
        assert_array_equal(again.search(rows[:9], 3)[1], index.search(rows[:9], 3)[1])


@pytest.mark.parametrize("store", ["auto", "int8", "float16", None])
def test_no_codec_keeps_a_removed_vector_or_a_calibration_query_that_copies_it(store):
    rows, gone = reference.embeddings(600, 40)[0].astype(np.float32), np.array([0, 300, 599])
    index = VectorIndex(40, store=store)
    index.add(rows[:100])  # of which "auto" keeps exact copies
    index.add(rows[100:])
    index.calibrate(rows[gone])
    stored = index.snapshot().stored
    traces = [
        *stored.rows.take(gone),
        *stored.fine.take(gone[stored.fine.holds(gone)]),
        *rows[gone],
    ]
    before = saved_forms(index)
    index.remove(gone)
    assert_gone([trace.tobytes() for trace in traces], before, saved_forms(index))


def test_remove_checks_its_threads(kind):
    (index := kind.new()).add(kind.rows(CODES[:2]))
    with pytest.raises(ValueError, match="n_threads"):
        index.remove(0, n_threads=0)
    assert len(index) == 2


def test_saving_makes_no_copy_of_the_rows(kind, monkeypatch):
    monkeypatch.setattr("bitkin.vectors._saving.EXTENT_ROWS", 512)
    if isinstance(index := kind.new(), VectorIndex):
        index, rows = VectorIndex(512, store="float32"), reference.embeddings(3000, 512)[0]
    else:
        index = type(index)(4096)
        rows = np.random.default_rng(0).integers(0, 2**64, (12_000, 64), np.uint64)
    index.add(rows)
    index.remove(7 * np.arange(100 * isinstance(index, VectorIndex)))  # codes would be compacted
    sizes = []
    tracemalloc.start()
    try:
        save(index, SimpleNamespace(write=lambda data: sizes.append(len(data))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(sizes) / 3
