"""A `VectorIndex` that is written to while it answers: a window that fills, and then slides."""

import pickle
import subprocess
import sys
import time
import tracemalloc
from bisect import bisect_left
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from vector_peers import K, needs_vectors, steps, vector_set

import bitkin
from bitkin._util.config import cpu_name

pytestmark = needs_vectors

STEP, N_CHECKS, RECALL = 100, 4, 0.95
ASKED = (1 - np.geomspace(0.4, 0.005, 40)).tolist()


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


@cache
def ordered(name, order):
    """The rows in their order of arrival, and the size of the window."""
    rows, rng = vector_set(name).base, np.random.default_rng(0)
    rows = rng.permutation(rows)[: len(rows) // (2 * STEP) * 2 * STEP]
    if order == "by topic":
        topics = (rows @ (rows[:50] - rows.mean(axis=0)).T).argmax(axis=1)
        rows = rows[topics.argsort(kind="stable")]
    return rows, len(rows) // 2


class Window:
    """The rows from `first` on, and the truth for some queries."""

    def __init__(self, name, order, first):
        (self.rows, size), self.queries = ordered(name, order), vector_set(name).queries[:1000]
        self.ids = np.arange(first, first + size)
        parts = (part @ self.rows[first : first + size].T for part in np.split(self.queries, 10))
        self.tenth = np.concatenate([np.partition(part, -K)[:, -K] for part in parts])

    def recall(self, ids):
        similarities = np.einsum("qd,qkd->qk", self.queries, self.rows[ids.astype(np.int64)])
        return float((similarities >= self.tenth[:, None] - 1e-6).mean())

    def tuned(self, system):
        """Calls for the two settings on either side of the recall, and the weight of the second."""
        found = cache(lambda setting: self.recall(system.search(self.queries, setting)))
        ladder = system.ladder
        stop = next(
            n for n in [*range(4, len(ladder), 4), -1] if found(ladder[n]) >= RECALL or n < 0
        )
        place = bisect_left(ladder, RECALL, 1, stop % len(ladder), key=found)
        low, high = map(found, pair := ladder[place - 1 : place + 1])
        calls = [partial(self.singly, system, setting) for setting in pair]
        return calls, np.clip((RECALL - low) / max(high - low, 1e-9), 0, 1)

    def singly(self, system, setting):
        for query in self.queries[:, None]:
            system.search(query, setting)

    def query_seconds(self, *systems):
        """At the true recall. The systems take turns."""
        tuned = [self.tuned(system) for system in systems]
        times = [[[seconds(call) for call in calls] for calls, _ in tuned] for _ in range(5)]
        weights = np.array([(1 - weight, weight) for _, weight in tuned])
        return np.exp((np.log(np.min(times, axis=0)) * weights).sum(axis=1)) / len(self.queries)


class Bitkin:
    name, ladder = "bitkin", ASKED

    def __init__(self, dim, size):
        self.index = bitkin.VectorIndex(dim)

    def add(self, rows, ids):
        self.index.add(rows, ids, n_threads=1)

    def remove(self, ids):
        self.index.remove(ids, n_threads=1)

    def search(self, queries, recall):
        return self.index.search(queries, K, recall=recall, n_threads=1)[1]


class Hnswlib:
    """A new row takes the place of a deleted one."""

    name, ladder = "hnswlib", steps(10, 4000)

    def __init__(self, dim, size):
        import hnswlib

        self.index = hnswlib.Index("ip", dim)
        self.index.init_index(size, M=16, ef_construction=100, allow_replace_deleted=True)

    def add(self, rows, ids):
        self.index.add_items(rows, ids, num_threads=1, replace_deleted=True)

    def remove(self, ids):
        for each in ids.tolist():
            self.index.mark_deleted(each)

    def search(self, queries, ef):
        self.index.set_ef(ef)
        return self.index.knn_query(queries, K, num_threads=1)[0]


class Usearch:
    name, ladder = "usearch", steps(10, 4000)

    def __init__(self, dim, size):
        from usearch.index import Index

        self.index = Index(ndim=dim, metric="ip", dtype="bf16", expansion_add=100)

    def add(self, rows, ids):
        self.index.add(ids, rows, threads=1)

    def remove(self, ids):
        self.index.remove(ids, threads=1)

    def search(self, queries, ef):
        self.index.expansion_search = ef
        return np.atleast_2d(self.index.search(queries, K, threads=1).keys)


def stepped(system, name, order, first, stop):
    """The seconds of each step that brings these rows, and removes as many from a full window."""
    rows, size = ordered(name, order)

    def step(first):
        if first >= size:
            system.remove(np.arange(first - size, first - size + STEP))
        system.add(rows[first : first + STEP], np.arange(first, first + STEP))

    return [seconds(step, each) for each in range(first, stop, STEP)]


def file_size(index):
    return len(pickle.dumps(index))


@pytest.mark.parametrize("order", ["shuffled", "by topic"])
@pytest.mark.parametrize("name", ["minilm", "titles"])
def test_a_sliding_window(report, name, order):
    rows, size = ordered(name, order)
    live, times, builds, ratios, recalls = Bitkin(rows.shape[1], size), [], [], [], []
    firsts = np.linspace(0, size // STEP, N_CHECKS + 1).astype(int) * STEP
    for first in firsts.tolist():
        times += stepped(live, name, order, STEP * len(times), first + size)
        window, fresh = Window(name, order, first), Bitkin(rows.shape[1], size)
        builds.append(seconds(fresh.add, rows[first : first + size], window.ids))
        ratios.append(np.divide(*window.query_seconds(live, fresh)))
        recalls.append(window.recall(live.search(window.queries, RECALL)))
    build, (filling, sliding) = np.median(builds), np.split(np.array(times), 2)
    figures = {
        "slowest step, % of a build": (100 * max(times) / build, 1),
        "filling, builds": (filling.sum() / build, 3),
        "sliding, builds": (sliding.sum() / build, 3),
        "a query, at worst": (max(ratios), 1.25),
        "the file": (file_size(live.index) / file_size(fresh.index), 1.3),
    }
    row = {"set": name, "order": order, "a build, s": f"{build:.1f}"}
    row |= {what: f"{figure:.2f}" for what, (figure, _) in figures.items()}
    report("A sliding window", row | {"least recall": f"{min(recalls):.3f}"})
    assert min(recalls) >= RECALL - 0.015
    assert {what for what, (figure, most) in figures.items() if figure > most} == set()


@pytest.mark.parametrize("name", ["minilm", "titles"])
def test_a_write_costs_readers_and_memory_little(report, name, tmp_path):
    (rows, size), queries = ordered(name, "shuffled"), vector_set(name).queries
    tracemalloc.start()
    stepped(live := Bitkin(rows.shape[1], size), name, "shuffled", 0, size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bitkin.save(live.index, path := tmp_path / "index")
    tracemalloc.start()
    index = bitkin.load(path, mmap=True)
    for row in range(100):
        index.upsert(rows[size + row], [997 * row], n_threads=1)
    private = tracemalloc.get_traced_memory()[0] / rows[:size].size
    tracemalloc.stop()
    times = []
    for row, some in enumerate(np.split(queries, 400), 100):
        live.index.upsert(rows[size + row], [size + row], n_threads=1)
        times.append([seconds(live.index.search, query, K) for query in some])
    first = np.median(times, axis=0)[0] / np.median(times, axis=0)[-1]
    figures = {
        "first search after a write": (first, 1.5),
        "private bytes a dimension, mapped": (private, 0.3),
        "peak memory while growing": (peak / path.stat().st_size, 1.3),
    }
    report("Writes", {"set": name} | {what: f"{each[0]:.2f}" for what, each in figures.items()})
    assert {what for what, (figure, most) in figures.items() if figure > most} == set()


@pytest.mark.parametrize("name", ["minilm", "titles"])
def test_beside_graphs_that_take_deletes(report, name):
    rows, size = ordered(name, "shuffled")
    systems = [kind(rows.shape[1], size) for kind in (Bitkin, Hnswlib, Usearch)]
    times, recalls = [[] for _ in systems], [[] for _ in systems]
    firsts = np.linspace(0, size // STEP, 11).astype(int) * STEP
    for first in firsts.tolist():
        for system, own in zip(systems, times, strict=True):
            own += stepped(system, name, "shuffled", STEP * len(own), first + size)
        window = Window(name, "shuffled", first)
        if not first:  # a peer keeps the effort that the full window needed
            settings = [RECALL] + [window.tuned(peer)[0][1].args[1] for peer in systems[1:]]
        for system, setting, own in zip(systems, settings, recalls, strict=True):
            own.append(window.recall(system.search(window.queries, setting)))
    queries, writes = (
        1 / window.query_seconds(*systems),
        size / np.sum(np.split(np.array(times), 2, 1)[1], 1),
    )
    for system, written, answered in zip(systems, writes, queries, strict=True):
        row = {"set": name, "index": system.name, "rows replaced a second": f"{written:,.0f}"}
        row |= {
            "ours over it": f"{writes[0] / written:.1f}",
            "queries a second": f"{answered:,.0f}",
        }
        report(
            "After the window has slid", row | {"ours over that": f"{queries[0] / answered:.1f}"}
        )
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2)
    for system, own, found in zip(systems, times, recalls, strict=True):
        left.semilogy(STEP * np.arange(len(own)), 1e3 * np.array(own), ".", ms=2, label=system.name)
        right.plot(size + firsts, found, "o-", ms=4, label=system.name)
    left.set(xlabel="rows that have arrived", ylabel=f"milliseconds a step of {STEP}")
    right.set(xlabel="rows that have arrived", ylabel="recall at 10")
    right.legend(frameon=False)
    figure.suptitle(
        f"A window of {size:,} rows of {name}, on one thread of an {cpu_name()}", size=10
    )
    Path("build").mkdir(exist_ok=True)
    figure.savefig(f"build/live-{name}.png", dpi=110)


_READER = """
import os, re, sys, time, numpy as np, bitkin
path, queries = sys.argv[1], np.load(sys.argv[2])
os.posix_fadvise(os.open(path, os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)
index = bitkin.load(path, mmap=True, verify=False)
def each(queries):
    start = time.perf_counter()
    found = [index.search(query, 10)[1] for query in queries]
    return (time.perf_counter() - start) / len(queries), found
cold = each(queries[:100])[0]
bitkin.load(path, mmap=True)
each(queries)
warm, found = each(queries)
np.save(sys.argv[2], found)
print(cold, warm, 1024 * int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def test_ten_million_rows(report, tmp_path):
    """Each is a blend of two real rows, so that they are as hard to search as those."""
    base, queries = vector_set("titles").base, vector_set("titles").queries[:500]
    index, rng, best, start = bitkin.VectorIndex(256), np.random.default_rng(0), None, time.time()
    for first in range(0, 10_000_000, 100_000):
        rows = base[rng.integers(len(base), size=100_000)]
        rows += 0.6 * base[rng.integers(len(base), size=100_000)]
        index.add(rows)
        start -= time.time()
        keys = (queries @ rows.T) / np.linalg.norm(rows, axis=1)
        top = np.argpartition(keys, -K)[:, -K:]
        own = np.array([np.take_along_axis(keys, top, 1), first + top])
        best = own if best is None else np.dstack([best, own])
        start += time.time()
    took, truth = time.time() - start, np.take_along_axis(best[1], best[0].argsort()[:, -K:], 1)
    bitkin.save(index, path := tmp_path / "index")
    del index
    np.save(answers := tmp_path / "queries.npy", queries)
    said = subprocess.check_output([sys.executable, "-c", _READER, path, answers], text=True)
    cold, warm, private = map(float, said.split())
    recall = (np.load(answers)[:, :, None] == truth[:, None]).any(axis=2).mean()
    row = {"adding, s": f"{took:.0f}", "file, GB": f"{path.stat().st_size / 1e9:.1f}"}
    row |= {"private, GB": f"{private / 1e9:.2f}", "recall": f"{recall:.3f}"}
    row |= {"ms a query, cached": f"{1e3 * warm:.2f}", "not cached": f"{1e3 * cold:.0f}"}
    path.unlink()
    report("Ten million rows, mapped", row)
    assert private < 1e9
    assert recall >= RECALL - 0.015
