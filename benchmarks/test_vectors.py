"""`VectorIndex` beside the best approximate indexes, and what it costs as it grows."""

import os
import time
import tracemalloc
from bisect import bisect_left
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from release import Release, needs_release
from vector_peers import PEERS, SETS, K, Searcher, SymphonyQG, needs_vectors, vector_set

import bitkin
from bitkin._util.config import cpu_name
from bitkin._util.simd import TIERS, tier_name

pytestmark = needs_vectors

RECALLS = 0.8, 0.9, 0.95, 0.99
_speeds = {}  # (set, index): queries a second at each of RECALLS, with one call a query


class Bitkin(Searcher):
    """In the shape of a peer. Its setting is the recall asked for."""

    name, ladders = "bitkin", [(1 - np.geomspace(0.5, 0.002, 40)).tolist()]

    def __init__(self, data, **options):
        start = time.process_time()
        self.data, self.index = data, bitkin.VectorIndex(data.base.shape[1], **options)
        self.index.add(data.base, n_threads=1)
        self.build_seconds = time.process_time() - start

    def searcher(self, recall):
        search = self.index.search
        return lambda queries: search(queries, K, recall=recall, n_threads=1)[1]


class Released(Searcher):
    """The last release's index, which is timed in its own process."""

    name, ladders = "the last release", Bitkin.ladders

    def __init__(self, data, metric="cosine"):
        self.data, self._release = data, Release()
        code = "index = bitkin.VectorIndex(rows.shape[1], metric); index.add(rows, n_threads=1)"
        self._release.run(code, rows=data.base, queries=data.queries, metric=metric)

    def searcher(self, recall):
        code = f"result = index.search(some, {K}, recall={recall}, n_threads=1)[1]"
        return lambda queries: self._release.run(code, some=queries)[1]

    def seconds(self, recall):
        search = f"search({{}}, {K}, recall={recall}, n_threads=1)"
        singly = "def run(search):\n for query in queries[:, None]: " + search.format("query")
        codes = singly + "\nrun(index.search)", "index." + search.format("queries")
        return np.array([self._release.run(code)[0] for code in codes])


@cache
def built(name):
    return Bitkin(vector_set(name))


@cache
def trial(system, setting):
    start = time.perf_counter()
    ids = system.searcher(setting)(system.data.queries)
    return time.perf_counter() - start, system.data.recall(ids)


def tuned(system, recall):
    """The two settings on either side of this true recall, with the weight of each in between.

    They are from the system's quickest ladder, and are chosen on the test queries themselves.
    """
    options = []
    for ladder in system.ladders:
        stop = 2  # the costliest settings are tried only if they are needed
        while stop < len(ladder) - 1 and trial(system, ladder[stop])[1] < recall:
            if options and trial(system, ladder[stop])[0] > min(options)[0]:
                break
            stop = min(stop + 4, len(ladder) - 1)
        if trial(system, ladder[stop])[1] >= recall:
            place = bisect_left(ladder, recall, 1, stop, key=lambda each: trial(system, each)[1])
            (_, low), (seconds, high) = (trial(system, s) for s in ladder[place - 1 : place + 1])
            weight = np.clip((recall - low) / max(high - low, 1e-9), 0, 1)
            options.append((seconds, [(ladder[place - 1], 1 - weight), (ladder[place], weight)]))
    return min(options)[1] if options else None


def speeds(systems, recall, rounds):
    """Queries a second: singly, and in one batch. The systems take turns."""
    choices = {system: choice for system in systems if (choice := tuned(system, recall))}
    seconds = {system: np.full((2, 2), np.inf) for system in choices}
    for turn in range(rounds):
        for system, choice in choices.items():
            if turn and seconds[system].min() > 1:
                continue
            for place, (setting, _) in enumerate(choice):
                seconds[system][place] = np.minimum(seconds[system][place], system.seconds(setting))
    return {
        system.name: len(system.data.queries)
        / np.exp([weight for _, weight in choice] @ np.log(seconds[system]))
        for system, choice in choices.items()
    }


def compared(found):
    ours = found.pop("bitkin")
    ratios = ["{:.2f} / {:.2f}".format(*ours / theirs) for theirs in found.values()]
    speed = "{:,.0f} / {:,.0f}".format(*ours)
    return {"queries a second": speed, "over the other's": "".join(ratios) or "it falls short"}


@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.__name__)
@pytest.mark.parametrize("name", SETS)
def test_speed(report, name, peer, monkeypatch):
    ours, theirs = built(name), peer(vector_set(name))
    for tier in dict.fromkeys([tier_name(), *["avx2"] * (peer is SymphonyQG and "avx2" in TIERS)]):
        monkeypatch.setenv("BITKIN_SIMD", tier)
        for recall in RECALLS:
            found = speeds([ours, theirs], recall, rounds=3)
            for system, (singly, _) in found.items():
                _speeds.setdefault((name, system), {}).setdefault(recall, singly)
            row = {"set": name, "peer": peer.name, "tier": tier, "recall": recall}
            report("Speed at a true recall, singly / in a batch", row | compared(found))
    row = {"set": name, "peer": peer.name, "build, s": f"{theirs.build_seconds:.0f}"}
    report("The peers' costs", row | {"bytes": f"{theirs.n_bytes / ours.data.base.size:.1f}"})
    plot()


@needs_release
@pytest.mark.parametrize("name", SETS)
def test_against_the_last_release(report, name):
    ours, theirs, ratios = built(name), Released(vector_set(name)), []
    for recall in RECALLS[1:]:
        found = speeds([ours, theirs], recall, rounds=5)
        ratios.append(found["bitkin"] / found[theirs.name])
        report("Against the last release", {"set": name, "recall": recall} | compared(found))
    assert (np.min(ratios, axis=0) >= (1.3, 2)).all()


@needs_release
def test_attention(report):
    """SymphonyQG gets one more dimension, which makes the rows' lengths equal."""
    data = vector_set("attention")
    plain, tuned_ours = (Bitkin(data, metric="inner_product") for _ in "ab")
    before = Released(data, "inner_product")
    times = [[system.seconds(0.95)[0] for system in (plain, before)] for _ in range(3)]
    ratio = np.divide(*np.min(times, axis=0)[::-1])
    tuned_ours.index.calibrate(np.load(data.folder / "past_queries.npy")[:1000])
    squares = (data.base**2).sum(axis=1)
    rows = np.column_stack([data.base, np.sqrt(squares.max() - squares)])
    even = replace(data, base=rows, queries=np.pad(data.queries, ((0, 0), (0, 1))))
    found = speeds([tuned_ours, SymphonyQG(even)], 0.95, rounds=3)
    row = {"as it is, over the last release": f"{ratio:.2f}"}
    report("Attention, at 0.95, and then calibrated", row | compared(dict(found)))
    assert ratio >= 1
    assert "SymphonyQG" not in found or min(found["bitkin"] / found["SymphonyQG"]) >= 10


def plot():
    figure = Figure(figsize=(12, 3.3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETS), sharey=True), SETS, strict=True):
        for (of_set, system), points in _speeds.items():
            if of_set == name:
                misses, width = 1 - np.array([*points]), 3 if system == "bitkin" else 1.3
                axes.loglog(misses, [*points.values()], "o-", label=system, lw=width, ms=4)
        axes.set(title=f"{name}: {' × '.join(f'{n:,}' for n in vector_set(name).base.shape)}")
        axes.set(xlim=(0.25, 0.008), xlabel="recall at 10")
        axes.set_xticks(1 - np.array(RECALLS), RECALLS)
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("queries a second")
    figure.axes[0].yaxis.set_major_formatter("{x:,.0f}")
    figure.axes[0].legend(loc="lower left", frameon=False)
    figure.suptitle(f"One call a query, on one thread of an {cpu_name()}", size=10)
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/vectors.png", dpi=110)


@pytest.mark.parametrize("name", SETS)
def test_build_and_size(report, name, tmp_path):
    ours, data = built(name), vector_set(name)
    bitkin.save(ours.index, tmp_path / "index")
    start = time.perf_counter()
    bitkin.VectorIndex(data.base.shape[1]).add(data.base, n_threads=2)
    two_threads = time.perf_counter() - start
    tracemalloc.start()
    (index := bitkin.load(tmp_path / "index")).search(data.queries[0], K)
    held = tracemalloc.get_traced_memory()[0] / data.base.size
    del index
    tracemalloc.stop()
    row = {
        "set": name,
        "build, s": f"{ours.build_seconds:.0f}",
        "of SymphonyQG's": f"{ours.build_seconds / SymphonyQG(data).build_seconds:.2f}",
        "two threads": f"{ours.build_seconds / two_threads:.2f}",
        "file": f"{(tmp_path / 'index').stat().st_size / data.base.size:.2f}",
        "memory": f"{held:.2f}",
    }
    report("Building, and bytes a dimension", row)


@pytest.mark.parametrize("name", SETS)
def test_ten_times_the_rows_and_two_threads(report, race, name):
    large, data = built(name), vector_set(name)
    start = time.process_time()
    (small := bitkin.VectorIndex(data.base.shape[1])).add(data.base[::10], n_threads=1)
    build = large.build_seconds / (time.process_time() - start)
    one, two, tenth = race(
        partial(large.index.search, data.queries, K, n_threads=1),
        partial(large.index.search, data.queries, K, n_threads=2),
        partial(small.search, data.queries, K, n_threads=1),
        rounds=9,
    )
    row = {"set": name, "a query": f"{one / tenth:.1f}", "the build": f"{build:.1f}"}
    report("Ten times the rows", row | {"two threads, in a batch": f"{one / two:.2f}"})


def shortfall(index, rows, queries, ids=None, allowed=None):
    """The worst of true recall less that asked for, in points. `ids` are those of `rows`."""
    ids, queries = np.arange(len(rows)) if ids is None else ids, queries[:2000]
    shift = (rows**2).sum(axis=1) / 2 if index.metric == "euclidean" else np.zeros(len(rows), "f4")
    best = np.vstack(
        [np.partition(shift - part @ rows.T, 99)[:, :100].copy() for part in np.split(queries, 10)]
    )
    gaps = []
    for k in 1, 10, 100:
        kth = np.sort(best)[:, k - 1, None]
        for recall in 0.8, 0.9, 0.95, 0.99, 0.995:
            found = np.searchsorted(
                ids, index.search(queries, k, recall=recall, allowed=allowed)[1]
            )
            costs = shift[found] - np.einsum("qd,qkd->qk", queries, rows[found])
            gaps.append((costs <= kth + 2e-6 * np.abs(best).mean()).mean() - recall)
    return f"{100 * min(gaps):+.1f}"


@pytest.mark.parametrize("name", SETS)
def test_true_recall(report, name):
    data, index, rng = vector_set(name), built(name).index, np.random.default_rng(0)
    rows, n = data.base, len(data.base)
    row = {"set": name, "all rows": shortfall(index, rows, data.queries)}
    for kind, order in ("random", rng.permutation(n)), ("one topic", np.argsort(-rows @ rows[0])):
        subsets = [np.sort(order[: int(share * n)]) for share in (0.001, 0.03, 0.3, 0.99)]
        gaps = [shortfall(index, rows[i], data.queries, i, index.filter(i)) for i in subsets]
        row[f"filters, {kind}"] = min(gaps, key=float)
    rows, half = rows[:200_000:2].copy(), np.arange(0, 100_000, 2)
    (index := bitkin.VectorIndex(rows.shape[1])).add(rows)
    rows[half] = data.base[1:100_000:2]
    index.upsert(rows[half], half)
    row["half replaced"] = shortfall(index, rows, data.queries)
    index.remove(half + 1)
    row["half removed"] = shortfall(index, rows[half], data.queries, half)
    rows *= rng.lognormal(0, 0.5, (len(rows), 1))
    (index := bitkin.VectorIndex(rows.shape[1], "inner_product")).add(rows)
    row["unequal lengths"] = shortfall(index, rows, data.queries)
    report("True recall less that asked for, at worst, in points", row)


def test_true_recall_on_pixels(report, real_data):
    mnist = np.load(Path(os.environ["BITKIN_DATA"], "mnist/mnist.npz"))
    rows, queries = (mnist[name].astype(np.float32) for name in ("X_train", "X_test"))
    (index := bitkin.VectorIndex(784, "euclidean")).add(rows)
    digits = [np.flatnonzero(mnist["y_train"] < stop) for stop in (1, 3)]
    gaps = [shortfall(index, rows[ids], queries, ids, index.filter(ids)) for ids in digits]
    row = {"all rows": shortfall(index, rows, queries), "filters, one topic": min(gaps, key=float)}
    report("True recall less that asked for, at worst, in points", {"set": "MNIST", **row})


@pytest.mark.parametrize("store", ["auto", "int8", "float16", "float32", None])
def test_stored_forms(report, store, tmp_path):
    data = vector_set("minilm")
    ours = built("minilm") if store == "auto" else Bitkin(data, store=store)
    bitkin.save(ours.index, tmp_path / "index")
    seconds = min(trial.__wrapped__(ours, 0.95)[0] for _ in range(5))
    row = {
        "store": store,
        "bytes a vector": f"{(tmp_path / 'index').stat().st_size / len(data.base):.0f}",
        "recall at 0.95": f"{trial(ours, 0.95)[1]:.3f}",
        "µs a query": f"{1e6 * seconds / len(data.queries):.0f}",
        "at recall=1": f"{data.recall(ours.searcher(1)(data.queries[:500])):.4f}",
    }
    report("Stored forms, on minilm", row)
