"""What a `VectorIndex` takes, refuses and saves."""

import io
import pickle
import re
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import FileFormatError, HDMLHasher, ITQHasher, LSHHasher, VectorIndex, load, save
from bitkin.io.format import _container

ROWS, TOPICS = reference.embeddings(900, 40)

pytestmark = pytest.mark.usefixtures("tiny_lists")


@pytest.fixture
def index(tiny_lists):
    index = VectorIndex(40, recall=0.7)
    index.add(ROWS[:500])
    index.add(ROWS[500:530])
    index.remove([3, 510])
    return index


def with_value(value, rows=ROWS[600:610]):
    rows = rows.astype(float)
    rows[7] = value
    return rows


def test_an_empty_index_and_a_k_past_the_rows_give_gaps():
    index = VectorIndex(40)
    assert_array_equal(index.search(ROWS[0], 2), [[np.inf] * 2, [-1] * 2])
    index.add(ROWS[0], "only")
    assert index.search(ROWS[0], 2)[1].tolist() == ["only", None]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_value(np.nan), "(?i)row 7"),
        (with_value(np.inf), "(?i)row 7"),
        (with_value(0), "Row 7 of .* is all zeros"),
        (with_value(1e-40), "Row 7 .* Scale the vectors up"),
        (with_value(1e300), "Row 7 .* Scale the vectors down"),
        (ROWS[:3, :39], "39 dimensions, but the index has 40"),
        (np.ones((2, 2, 40)), "(?i)shape|dimension"),
    ],
)
def test_bad_vectors_are_refused_and_change_nothing(index, rows, message):
    before = pickle.dumps(index)
    with np.errstate(over="ignore"):
        floats = rows.astype(np.float32)
    for call in (
        index.add,
        index.calibrate,
        lambda rows: index.upsert(rows, np.arange(len(rows))),
        lambda rows: index.search(rows, 3),
    ):
        with pytest.raises(ValueError, match=message):
            call(rows)
        with pytest.raises(ValueError, match=r"(?i)row 7|dimension|shape"):
            call(floats)
    assert pickle.dumps(index) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 4097}, "4,096"),
        ({"metric": "hamming"}, "metric"),
        ({"recall": 95}, "recall"),
        ({"store": "int4"}, "'float16'"),
        ({"hasher": "itq"}, "fitted hasher"),
        ({"hasher": LSHHasher(8)}, "not fitted"),
        ({"hasher": LSHHasher(8).fit(ROWS[:, :9])}, "9 dimensions"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        VectorIndex(**{"dim": 40} | options)


@pytest.mark.parametrize("metric", ["cosine", "inner_product", "euclidean"])
@pytest.mark.parametrize("scale", [1e-20, 1e-12, 1e12, 1e20])
def test_very_small_and_large_values_give_right_answers_or_a_refusal(metric, scale):
    index, rows = VectorIndex(40, metric), ROWS * scale
    if metric != "cosine" and not 1e-15 < scale < 1e15:
        with pytest.raises(ValueError, match="Scale the vectors"):
            index.add(rows)
        return
    index.add(rows[:800])
    distances = reference.float_distances(rows[800:], rows[:800], metric)
    assert reference.recall(distances, index.search(rows[800:], 10)[1]) > 0.93


def test_one_query_a_batch_and_threads_agree(index, tiny_steps):
    batch = index.search(ROWS[800:], 5, n_threads=1)
    assert_array_equal(index.search(ROWS[800:], 5, n_threads=3), batch)
    assert_array_equal(np.stack([index.search(row, 5) for row in ROWS[800:]], axis=1), batch)
    assert_array_equal(index.search(ROWS[800:].tolist(), 5), batch)


def test_a_repeated_search_of_one_query_is_checked_as_the_first_is(index):
    expected = index.search(ROWS[800:802], 5)
    wide = np.repeat(ROWS[800], 2)
    for query in ROWS[800], wide[::2], ROWS[800].astype(">f4"), ROWS[800].astype(float):
        assert_array_equal(index.search(query, 5), [each[0] for each in expected])
    assert_array_equal(index.search(ROWS[800:801], 5), [each[:1] for each in expected])
    for query in np.zeros(40, "f4"), ROWS[0] * np.nan, ROWS[0, :, None], wide, ROWS[:1, None]:
        with pytest.raises(ValueError, match="queries"):
            index.search(query, 5)
    with pytest.raises(TypeError, match="k must be an integer"):
        index.search(ROWS[800], 5.0)


def test_the_threads_of_a_build_change_nothing(tiny_steps):
    one, three = VectorIndex(40), VectorIndex(40)
    one.add(ROWS, n_threads=1)
    three.add(ROWS, n_threads=3)
    assert pickle.dumps(one) == pickle.dumps(three)


@pytest.mark.parametrize(
    "hasher",
    [
        HDMLHasher(20, hidden_layer_sizes=(9,), n_steps=30, metric="cosine"),
        ITQHasher(20),
        LSHHasher(70),
    ],
)
def test_a_hashers_codes_rank_the_rows_and_it_stays_inside_the_file(hasher, tmp_path):
    (index := VectorIndex(40, store=None, hasher=hasher.fit(ROWS), recall=1)).add(ROWS[:300])
    weights, bits = hasher.query_weights(ROWS[800:]), hasher.project(ROWS[:300]) > 0
    expected = np.maximum(weights, 0) @ ~bits.T + np.maximum(-weights, 0) @ bits.T
    hasher.fit(-ROWS[::2])
    save(index, tmp_path / "index")
    distances, ids = load(tmp_path / "index").search(ROWS[800:], 9)
    tolerance = 5e-3 * np.abs(weights).max()
    assert_allclose(distances, np.sort(expected)[:, :9], atol=tolerance)
    assert_allclose(distances, np.take_along_axis(expected, ids, 1), atol=tolerance)
    with pytest.raises(ValueError, match="keeps only codes"):
        index.get([0])


@pytest.mark.parametrize("mmap", [False, True])
def test_a_loaded_index_answers_and_grows_as_the_original(index, tmp_path, mmap):
    index.calibrate(ROWS[700:800])
    save(index, tmp_path / "index")
    loaded = load(tmp_path / "index", mmap=mmap)
    for more in ROWS[:0], ROWS[530:550], ROWS[550:800]:
        assert_array_equal(loaded.add(more), index.add(more))
        assert_array_equal(loaded.search(ROWS[800:], 5), index.search(ROWS[800:], 5))


@pytest.mark.native
def test_an_index_with_a_hasher_needs_neither_scipy_nor_scikit_learn(tmp_path):
    save(VectorIndex(40, store=None, hasher=ITQHasher(16).fit(ROWS)), tmp_path / "index")
    script = """
import sys
sys.modules["scipy"] = sys.modules["sklearn"] = None
import bitkin, numpy
index, rows = bitkin.load("index"), numpy.random.default_rng(0).normal(size=(4100, 40))
index.add(rows)
bitkin.save(index, "index")
print(bitkin.load("index", mmap=True).search(rows[7], 1)[1])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"[7]\n"


@pytest.mark.slow
def test_a_memory_map_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("bitkin.vectors._writes.MIN_LISTED", 10**6)
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float16, (300_000, 256))
    rows[:] = np.random.default_rng(0).normal(size=(1000, 256)).astype("f2").repeat(300, axis=0)
    tracemalloc.start()
    VectorIndex(256, store=None).add(rows, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize(
    "step",
    [
        "_codecs.Codec.encode_points",
        "_postings.ListEditor._write",
        "_postings.ListEditor.finished",
        "_calibrator.Calibration.earning",
        "_writes._warmed",
    ],
)
def test_ctrl_c_at_any_step_leaves_the_index_as_it_was(index, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, twin = pickle.dumps(index), pickle.loads(pickle.dumps(index))
    with monkeypatch.context() as patch:
        patch.setattr(f"bitkin.vectors.{step}", interrupt)
        for change in (
            lambda: index.add(ROWS),
            lambda: index.upsert(ROWS, np.arange(900)),
            lambda: index.upsert(ROWS[600:700], np.arange(470, 570)),
        ):
            with pytest.raises(KeyboardInterrupt):
                change()
    assert pickle.dumps(index) == before
    for more in ROWS[700:750], -ROWS:
        assert_array_equal(index.add(more), twin.add(more))
        files = io.BytesIO(), io.BytesIO()
        save(index, files[0])
        save(twin, files[1])
        assert files[0].getvalue() == files[1].getvalue()
    assert_array_equal(index.search(ROWS, 3), twin.search(ROWS, 3))


def test_progress_is_shown_when_asked_for(capsys):
    VectorIndex(40, verbose=True).add(ROWS)
    assert "adding" in capsys.readouterr().err


def test_searches_go_on_while_the_lists_are_split_and_merged(index):
    """The first five rows are always there, and are replaced by themselves."""
    done, allowed = threading.Event(), index.filter(range(100, 105))

    def read():
        sizes = set()
        while not done.is_set():
            sizes.add(len(index))
            assert index.search(ROWS[100:105], 1, recall=0.999)[1].ravel().tolist() == [
                *range(100, 105)
            ]
            assert set(index.search(ROWS[0], 5, allowed=allowed)[1]) == {*range(100, 105)}
            done.wait(0.0005)
        return sizes

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for step in range(12):
                ids = index.add(reference.embeddings(100, 40, step + 1)[0])
                index.upsert(ROWS[100:105], range(100, 105))
                index.remove(ids[:50])
        finally:
            done.set()
        assert len(set.union(*(reader.result() for reader in readers))) > 5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("hashed", [False, True])
def test_a_file_with_any_array_damaged_is_refused_or_searched_without_a_crash(tmp_path, hashed):
    """The checksums are made right again, as a load with verify=False would not read them."""
    index = (
        VectorIndex(40, store=None, hasher=ITQHasher(16).fit(ROWS)) if hashed else VectorIndex(40)
    )
    index.add(ROWS[:600])
    index.add(ROWS[600:630])
    index.remove([5])
    save(index, tmp_path / "good")
    metadata, arrays = _container.read_container(tmp_path / "good", mmap=False, verify=True)
    description, rng = (
        {name: metadata[name] for name in ("class", "state")},
        np.random.default_rng(0),
    )
    outcomes = []
    for name, array in arrays.items():
        noise = np.frombuffer(rng.bytes(array.nbytes), array.dtype).reshape(array.shape)
        ones = np.full(array.nbytes, 255, np.uint8).view(array.dtype).reshape(array.shape)
        for damaged in array[:-1], array[..., :-1], noise, ones, np.zeros_like(array):
            with (tmp_path / "bad").open("wb") as file:
                _container.write_container(file, description, arrays | {name: damaged})
            try:
                loaded = load(tmp_path / "bad")
                found = loaded.search(ROWS[:9], 4, excluded=[9])[1]
                outcomes.append(np.isin(found, [-1, *loaded.ids]).all() or name)
                loaded.upsert(ROWS[700:720], range(20))
            except FileFormatError:
                outcomes.append("refused")
            except ValueError as error:
                outcomes.append(
                    bool(re.search("overflow|damaged", str(error))) or f"{name}: {error}"
                )
    assert set(outcomes) == {True, "refused"}
