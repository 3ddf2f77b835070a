"""Kills, full disks, damage, other threads and processes, and what a delete leaves."""

import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bitkin
from bitkin import Collection

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="it forks")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
IDS = [f"row-{n}" for n in range(40)]


def vectors_for(turn):
    return np.random.default_rng(turn).normal(size=(40, 8)).astype(np.float32)


def write(collection, turn):
    collection.upsert(vectors_for(turn), IDS, [{"turn": turn, "text": "x" * 300}] * 40)


def whole_turn(collection):
    """The one write that all the rows, and the index, are from."""
    items = collection.get(IDS)
    (turn,) = {item.fields["turn"] for item in items}
    assert (np.array([item.vector for item in items]) == vectors_for(turn)).all()
    assert [hits[0].id for hits in collection.search(vectors_for(turn), 1)] == IDS
    assert len(collection.search(np.ones(8), 100, where={"turn": turn})) == len(collection) == 40
    return turn


def in_child(function):
    (child := multiprocessing.get_context("fork").Process(target=function)).start()
    return child


@needs_fork
@pytest.mark.parametrize("n_kills", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_a_kill_loses_and_tears_nothing(folder, monkeypatch, n_kills):
    monkeypatch.setattr("bitkin.collection._checkpoints._DUE_ROWS", 150)  # every second write
    returned, rng = multiprocessing.RawValue("q", 0), np.random.default_rng(0)
    with Collection(folder, 8) as collection:
        write(collection, 0)

    def go_on():
        while True:
            with Collection(folder) as own:
                for _ in range(4):
                    write(own, returned.value + 1)
                    returned.value += 1
                own.upsert(np.ones(8), "brief")
                own.delete("brief")  # so that closing rewrites the database

    for _ in range(n_kills):
        child = in_child(go_on)
        time.sleep(rng.uniform(0.005, 0.15))
        child.kill()
        child.join()
        assert child.exitcode == -9
        with Collection(folder) as collection:
            collection.delete("brief")
            turn = whole_turn(collection)
            assert turn - returned.value in (0, 1)
            returned.value = turn
    assert returned.value > 0


@needs_fork
@pytest.mark.parametrize("limit", [60_000, 150_000, 400_000])
def test_a_full_disk_loses_and_tears_nothing(folder, limit):
    import resource

    returned = multiprocessing.RawValue("q", 0)
    with Collection(folder, 8) as collection:
        write(collection, 0)

    def fill():
        own = Collection(folder)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        with pytest.raises(OSError, match="disk"):  # noqa: PT012
            while True:
                write(own, returned.value + 1)
                returned.value += 1
        assert whole_turn(own) == returned.value
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        write(own, 999)
        assert whole_turn(own) == 999

    (child := in_child(fill)).join()
    assert child.exitcode == 0
    with Collection(folder) as collection:
        assert whole_turn(collection) == 999


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) - 700] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        os.remove,
        flip_a_bit,
        lambda path: os.truncate(path, 100),
        lambda path: bitkin.save(bitkin.VectorIndex(8), path),
    ],
)
def test_a_lost_checkpoint_is_made_again(folder, damage):
    with Collection(folder, 8) as collection:
        write(collection, 0)
        write(collection, 1)
    (old,) = folder.glob("*.bitkin")
    damage(old)
    with Collection(folder) as collection:
        assert whole_turn(collection) == 1
        (new,) = folder.glob("*.bitkin")
        assert new != old


def test_opening_replays_only_what_came_after_the_checkpoint(folder, monkeypatch):
    monkeypatch.setattr("bitkin.collection._rows.LOG_SPAN", 500)
    with Collection(folder, 8) as collection:
        for turn in range(60):
            write(collection, turn)
        with collection._database.reading() as tx:
            assert tx.execute("SELECT count(*) FROM changes").fetchone()[0] < 500
        collection.upsert(np.ones((2000, 8)), [*map(str, range(2000))])
        collection.upsert(np.ones(8), "late")
        added, add = [], bitkin.VectorIndex.add
        monkeypatch.setattr(
            bitkin.VectorIndex, "add", lambda i, v, *a, **k: added.append(len(v)) or add(i, v, *a)
        )
        Collection(folder).close()
        assert added == [1]


def test_threads_see_each_write_whole_and_at_once(folder):
    with Collection(folder, 8) as one, Collection(folder) as other, ThreadPoolExecutor(4) as pool:
        write(one, 0)
        returned = [0]

        def read(collection):
            while (least := returned[0]) < 40:
                hits = collection.search(np.ones(8), 40, where={"turn": {"$gte": least}})
                assert (len(hits), len({hit.fields["turn"] for hit in hits})) == (40, 1)

        readers = [pool.submit(read, each) for each in (one, one, other)]
        try:
            for turn in range(1, 41):
                write((one, other)[turn % 2], turn)
                returned[0] = turn
        finally:
            returned[0] = 40
        for reader in readers:
            reader.result()


@needs_fork
def test_forked_processes_write_through_an_open_handle(folder):
    collection = Collection(folder, 8)
    write(collection, 0)

    def add():
        for n in range(40):
            collection.upsert(vectors_for(os.getpid())[n], name := f"{os.getpid()}-{n}")
            assert collection.search(vectors_for(os.getpid())[n], 1)[0].id == name

    children = [in_child(add) for _ in range(3)]
    collection.close()
    for child in children:
        child.join()
        assert child.exitcode == 0
    with Collection(folder) as collection:
        assert len(collection.search(np.ones(8), 1000)) == 160


@pytest.mark.parametrize("is_killed", [False, True])
def test_deleted_rows_leave_nothing(folder, tmp_path, is_killed):
    rng = np.random.default_rng(0)
    vectors, order = rng.normal(size=(3000, 8)).astype(np.float32), rng.permutation(3000)
    words = ["public" if n % 3 else "secret" for n in order]
    with Collection(folder, 8, "euclidean") as collection, Collection(folder) as other:
        for part in np.array_split(np.arange(3000), 12):
            fields = [{"kind": words[n] * 3, "text": words[n] * (n % 70)} for n in part]
            collection.upsert(vectors[part], [f"{order[n]}-{words[n]}" for n in part], fields)
        assert other.delete(where={"kind": "secret" * 3}) == 1000
        if is_killed:
            folder = shutil.copytree(folder, tmp_path / "as-left")
    if is_killed:
        Collection(folder).close()
    left = b"".join(file.read_bytes() for file in folder.iterdir())
    assert (b"public" in left, b"secret" in left) == (True, False)
    assert [vectors[n].tobytes() in left for n in range(300)] == [*(order[:300] % 3 > 0)]
    assert len(bitkin.load(*folder.glob("*.bitkin"))) == 2000
