import gc
import pickle
import subprocess
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import releases
from distributed import Client, LocalCluster, Status
from numpy.testing import assert_array_equal

import bitkin
from bitkin import FileFormatError, FlatIndex
from bitkin.distributed import DataLostError, ShardedIndex, _shards
from bitkin.distributed._folder import read_manifest

RNG = np.random.default_rng(0)
CODES = RNG.integers(256, size=(3000, 2), dtype=np.uint8)  # short, so that ties abound
WEIGHTS = RNG.integers(-2, 3, (20, 16))
SAVED = Path(__file__).parents[1] / "io/saved/sharded-1"


def assert_same(index, flat, *filters):
    assert len(index) == len(flat)
    assert_array_equal(index.ids, flat.ids)
    assert_array_equal(index.get(flat.ids[::-7]), flat.get(flat.ids[::-7]))
    calls = [("near_duplicates", (1,), {})]
    strangers = [None, "z"] if flat.ids.dtype == object else [-1, 10**15]
    for allowed in None, [*flat.ids[::150], *strangers], *filters:
        for method, *arguments in [
            ("search", CODES[:20], 40),
            ("search", CODES[:0], 1),
            ("search", CODES[0], 3),
            ("range_search", CODES[:20], 3),
            ("search_asymmetric", WEIGHTS, 40),
        ]:
            calls.append((method, arguments, {"allowed": allowed}))
            if allowed is not None and len(arguments[0]) == 20:
                calls.append((method, arguments, {"excluded": allowed}))
    calls.append(
        ("search", (CODES[:20], 40), {"allowed": flat.ids[::2], "excluded": flat.ids[::3]})
    )
    for method, arguments, options in calls:
        found, expected = (getattr(i, method)(*arguments, **options) for i in (index, flat))
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours, theirs, strict=True)


def flat_of(codes=CODES):
    flat = FlatIndex(16)
    flat.add(codes)
    return flat


def test_the_answers_are_the_single_indexs_after_every_change(client, tmp_path):
    index, flat, ids = ShardedIndex(16, client), FlatIndex(16), 10**4 + RNG.permutation(900)
    assert_same(index, flat)
    for method, *arguments in [
        ("add", CODES[:1000]),
        ("add", da.from_array(CODES[1000:1900], (400, 1)), da.from_array(ids, 250)),
        ("remove", [*range(0, 1000, 2), *ids[:400]]),
        ("add", da.from_array(CODES[1900:], ((500, 0, 600), 2))),
        ("add", CODES[:3], [4, 2, 0]),
    ]:
        getattr(index, method)(*arguments)
        getattr(flat, method)(*map(np.asarray, arguments))
        assert_same(index, flat)
    index.save(tmp_path / "a b")
    index.remove([10**4 + 900 + 1099])
    flat.remove([10**4 + 900 + 1099])
    index.save(str(tmp_path / "a b"))
    assert len(list((tmp_path / "a b").iterdir())) == len(index._shards) + 1
    loaded = ShardedIndex.load(tmp_path / "a b", client)
    for each in loaded, flat:
        each.add(CODES[:2])
    assert_same(loaded, flat)


@pytest.mark.parametrize("text", [False, True])
def test_upserts_and_filters_act_as_in_the_single_index(client, tmp_path, text):
    index, flat = ShardedIndex(16, client), FlatIndex(16)
    ids = np.array([f"{n}\0" for n in range(900)], object) if text else np.arange(900)
    allowed = index.filter(ids[::40])
    for rows, wrap in (slice(600), np.asarray), (slice(600, 800), da.from_array):
        theirs = ids[rows] if text else None
        added = index.add(wrap(CODES[rows]), theirs)
        assert_array_equal(np.asarray(added), flat.add(CODES[rows], theirs), strict=True)
    assert_same(index, flat, allowed)
    index.upsert(da.from_array(CODES[1000:1450], 300), ids[::2])
    flat.upsert(CODES[1000:1450], ids[::2])
    for codes, bad, message in [
        (CODES[:1], [0 if text else "0"], "this index's ids are"),
        (da.from_array(CODES[:1]), [0 if text else "0"], "mix them"),
        (da.from_array(CODES[:2], 1), ids[[1, 1]], "given twice"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            index.upsert(codes, bad)
    assert [each in index for each in (ids[898], ids[899], 1.0)] == [True, False, False]
    assert_same(index, flat, allowed)
    index.save(tmp_path)
    assert_same(ShardedIndex.load(tmp_path, client), flat, allowed)
    for each in index, flat:
        each.remove(flat.ids)
    index.save(tmp_path)
    assert_same(ShardedIndex.load(tmp_path, client), flat, allowed)


@pytest.mark.parametrize("dtype", [int, str])
def test_a_mask_is_in_the_order_of_the_ids(client, dtype):
    index, ids = ShardedIndex(16, client), RNG.permutation(600).astype(dtype)
    index.add(CODES[:600], ids)
    index.remove(ids[:9], n_threads=2)
    mask = np.arange(591) % 100 == 0
    found = index.search(CODES[0], 6, allowed=index.filter(mask=mask))[1]
    assert set(found) == set(ids[9::100])
    with pytest.raises(ValueError, match="591 ids"):
        index.filter(mask=mask[1:])


def test_a_folder_holds_no_removed_id_or_code(client, tmp_path):
    rng, index = np.random.default_rng(0), ShardedIndex(64, client)
    codes, ids = rng.integers(0, 2**64, (600, 1), np.uint64), rng.integers(2**50, 2**51, 600)
    gone = [ids.argmin(), 0, 599]
    index.add(codes, ids)
    for is_there in True, False:
        index.save(tmp_path)
        content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        traces = [each.tobytes() for each in (*codes[gone], *ids[gone])] + [b"%d" % ids.min()]
        assert {trace in content for trace in traces} == {is_there}
        index.remove(ids[gone] if is_there else [])


def test_many_small_additions_keep_the_shards_few(client):
    index = ShardedIndex(16, client)
    for row in range(0, 100, 4):
        index.add(CODES[row : row + 4])
    assert len(index._shards) == 16
    assert_same(index, flat_of(CODES[:100]))


def test_shards_are_shared_out_and_stay_where_they_are(client):
    index = ShardedIndex(64, client)
    index.add(
        da.random.default_rng(0).integers(2**63, size=(2 * 10**6, 1), chunks=10**6, dtype="u8")
    )
    futures = [shard.future for shard in index._shards]
    homes = dict(client.who_has(futures))
    index.search(index.get(range(50)), 5)
    assert dict(client.who_has(futures)) == homes
    assert len({worker for home in homes.values() for worker in home}) == 2


def test_a_failed_change_leaves_the_index_as_it_was(client):
    index, twice = ShardedIndex(16, client), da.from_array(np.r_[5000:5010, 5009:5019], 10)
    index.add(CODES)
    for method, arguments, message in [
        ("add", (CODES[:2], [9000, 2999]), "2999 is already"),
        ("add", (da.from_array(CODES[:20], 10), twice), "5009 is already"),
        ("add", (da.from_array(CODES[:20], 10), [1]), "20 rows, but ids has 1"),
        ("add", (da.zeros((4, 2)),), "packed codes are needed"),
        ("remove", ([0, 3000],), "3000 is not in"),
        ("get", ([3000],), "3000 is not in"),
        ("range_search", (CODES, -1), "radius"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            getattr(index, method)(*arguments)
    with pytest.raises(TypeError, match="save"):
        pickle.dumps(index)
    assert_same(index, flat_of())


def test_a_damaged_folder_is_refused(client, tmp_path):
    index = ShardedIndex(16, client)
    index.add(CODES)
    index.save(tmp_path)
    first, second = sorted(tmp_path.glob("*.bitkin"))
    assert_array_equal(bitkin.load(second).ids, np.arange(1500, 3000))
    manifest = tmp_path / "manifest.json"
    text = manifest.read_text()
    for content, message in [
        (text.replace("3000", "3001"), "checksum"),
        (text[:-9], "damaged"),
        (text.replace('"format_version": ', '"format_version": 9'), "Upgrade"),
    ]:
        manifest.write_text(content)
        with pytest.raises(FileFormatError, match=message):
            ShardedIndex.load(tmp_path, client)
    manifest.write_text(text)
    bitkin.save(bitkin.load(first), second)
    for message, removed in ("not the shard", first), ("lacks", manifest), ("no manifest", second):
        with pytest.raises(FileFormatError, match=message):
            ShardedIndex.load(tmp_path, client)
        removed.unlink()


def test_a_released_folder_still_opens(client):
    assert_same(ShardedIndex.load(SAVED, client), flat_of(np.uint8(np.arange(40).reshape(20, 2))))
    for folder in sorted(releases.FOLDER.glob("?/shards-codes")):
        (flat := FlatIndex(6)).add(codes := bitkin.pack_bits(releases.X), np.arange(40).astype(str))
        flat.remove(["3", "30"])
        index = ShardedIndex.load(folder, client)
        assert_array_equal(index.ids, flat.ids)
        assert_array_equal(index.search(codes, 5)[1], flat.search(codes, 5)[1])
        assert_array_equal(index.get(["4", "39"]), codes[[4, 39]])


@pytest.fixture
def kill_in_search(killer, monkeypatch):
    """The worker dies once a search's tasks have been handed out, and before they can run."""

    def arm(client):
        busy = client.map(time.sleep, [0.5, 0.5], pure=False)
        results = _shards.Calls.results

        def killing(calls):
            killer()
            busy.clear()
            return results(calls)

        monkeypatch.setattr(_shards.Calls, "results", killing)

    return arm


@pytest.mark.parametrize("source", ["dask", "files", "memory"])
def test_a_shard_with_a_source_is_rebuilt(client, kill_in_search, tmp_path, source):
    index, flat = ShardedIndex(16, client), flat_of()
    index.add(da.from_array(CODES, 750) if source == "dask" else CODES)
    if source == "files":
        index.save(tmp_path)
    for each in index, flat:
        each.remove(range(0, 3000, 9))
    kill_in_search(client)
    assert_array_equal(index.search(CODES[:20], 40), flat.search(CODES[:20], 40))


def test_a_shard_whose_source_has_changed_is_named(client, kill_in_search):
    index = ShardedIndex(16, client)
    draw = dask.delayed(lambda: np.random.default_rng().integers(256, size=(9, 2), dtype="u1"))
    index.add([draw(), draw()])
    kill_in_search(client)
    for call in lambda: index.search(CODES[:2], 3), lambda: index.near_duplicates(0):
        with pytest.raises(DataLostError, match=r"Shard [01] \(.* rows, with ids from"):
            call()


def test_a_hasher_encodes_a_dask_array_lazily(client):
    X = RNG.normal(size=(500, 20))
    hasher = bitkin.ITQHasher(16, random_state=0).fit(X)
    methods = "encode", "project", "transform", "query_weights"
    lazy = [getattr(hasher, method)(da.from_array(X, (200, 7))) for method in methods]
    expected = [getattr(hasher, method)(X) for method in methods]
    hasher.fit(X[::-1, ::-1])
    for found, wanted in zip(lazy, expected, strict=True):
        assert (found.chunks[0], found.dtype) == ((200, 200, 100), wanted.dtype)
        np.testing.assert_allclose(found.compute(), wanted, atol=1e-5)
    (index := ShardedIndex(16, client)).add(lazy[0])
    assert_array_equal(index.get(range(500)), expected[0])


def test_without_dask_the_import_names_the_extra():
    script = "import sys, inspect, bitkin; sys.modules['distributed'] = None\n"
    script += "print(len(inspect.getmembers(bitkin))); import bitkin.distributed"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: bitkin.distributed needs Dask" in result.stderr
    assert "bitkin[dask]" in result.stderr
    assert result.stdout


@pytest.mark.parametrize("trouble", ["paused", "adaptive"])
def test_add_needs_no_worker_to_be_ready(trouble):
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    n_workers = 2 if trouble == "paused" else 0
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, memory_limit=0, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        if trouble == "paused":
            cluster.loop.add_callback(setattr, cluster.workers[0], "status", Status.paused)
            while len(cluster.scheduler.running) > 1:
                time.sleep(0.01)
        else:
            cluster.adapt(minimum=0, maximum=1, interval="100ms")
        (index := ShardedIndex(16, client)).add(CODES)
        assert_array_equal(index.search(CODES[:5], 3), flat_of().search(CODES[:5], 3))


def test_rows_outlive_scaling_down_even_to_no_worker():
    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        (index := ShardedIndex(16, client)).add(CODES)
        cluster.scale(0)
        while client.nthreads():
            time.sleep(0.02)
        cluster.scale(1)
        assert_array_equal(index.search(CODES[:5], 3), flat_of().search(CODES[:5], 3))


def test_a_save_leaves_a_readers_shards_until_it_has_gone(client, tmp_path):
    (job := ShardedIndex(16, client)).add(CODES[:1000])
    job.save(tmp_path)
    first, reader = {*tmp_path.glob("shard-*")}, ShardedIndex.load(tmp_path, client)
    for rows in CODES[1000:1010], CODES[1010:1020]:
        job.add(rows)
        job.save(tmp_path)
    latest = {tmp_path / name for name in read_manifest(tmp_path).files}
    assert {*tmp_path.glob("shard-*")} == first | latest
    with pytest.raises(FileExistsError, match="Load it again"):
        reader.save(tmp_path)
    assert len(ShardedIndex.load(tmp_path, client)) == 1020
    del reader
    gc.collect()
    job.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        *read_manifest(tmp_path).files,
        "manifest.json",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
def test_shards_keep_their_mode_and_a_copy_of_private_ones_is_private(client, tmp_path):
    (index := ShardedIndex(16, client)).add(CODES)
    index.save(folder := tmp_path / "a")
    for path in folder.iterdir():
        path.chmod(0o640)
    index.add(CODES[:9])
    index.save(folder)
    ShardedIndex.load(folder, client).save(tmp_path / "b")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("?/*")} == {0o640}
