"""Ranges, filters, multi-index hashing, asymmetric search and rescoring, on one thread."""

import subprocess
import sys
import time
from functools import partial

import faiss
import numpy as np
import pytest
from cases import N, learned_case, random_case
from numpy.testing import assert_array_equal

import bitkin


def near(codes, n_queries, most_flips):
    """Some of the codes, each with up to this many bits flipped."""
    rng, n_bits = np.random.default_rng(0), 64 * codes.shape[1]
    flips = np.arange(n_bits) < rng.integers(most_flips + 1, size=(n_queries, 1))
    return rng.choice(codes, n_queries) ^ bitkin.pack_bits(rng.permuted(flips, axis=1))


def multi_index(codes):
    """The index, and what it took."""
    start, index = time.perf_counter(), bitkin.MultiIndex(64 * codes.shape[1])
    index.add(codes)
    seconds = time.perf_counter() - start
    tables = sum(array.nbytes for run in index.__getstate__()["tables"] for array in run.values())
    size = (tables + codes.nbytes) / len(codes)
    return index, {"build, s": f"{seconds:.1f}", "bytes a code": f"{size:.1f}"}


def assert_same_ranges(ours, theirs):
    assert_array_equal(ours[0], theirs[0])
    queries = np.arange(len(ours[0]) - 1).repeat(np.diff(ours[0]))
    order = np.lexsort((theirs[2], theirs[1], queries))
    assert_array_equal(ours[1:], (theirs[1][order], theirs[2][order]))


# faiss's tables, bits a table and flips: each way to be exact that fits in memory.
@pytest.mark.parametrize(
    ("n_bits", "radius", "settings"),
    [(64, 3, (2, 32, 1)), (64, 3, (3, 21, 1)), (64, 3, (4, 16, 0)), (256, 31, (16, 16, 1))],
)
def test_multi_index_by_radius(race, report, n_bits, radius, settings):
    flat, codes, _ = random_case(n_bits, 10 * N)
    (multi, costs), queries = multi_index(codes), near(codes, 1000 if radius < 9 else 200, radius)
    start, peer = time.perf_counter(), faiss.IndexBinaryMultiHash(n_bits, *settings[:2])
    peer.nflip = settings[2]
    peer.add(codes.view(np.uint8))
    built = time.perf_counter() - start
    calls = [partial(index.range_search, queries, radius, n_threads=1) for index in (multi, flat)]
    calls.append(partial(peer.range_search, queries.view(np.uint8), radius + 1))
    assert_same_ranges(calls[0](), calls[1]())
    assert_same_ranges(calls[0](), calls[2]())
    ours, scan, theirs = race(*calls, rounds=3)
    row = {
        "bits": n_bits,
        "radius": radius,
        "µs a query": f"{ours / len(queries) * 1e6:.1f}",
        "times the scan": f"{scan / ours:.0f}",
        "times faiss": f"{theirs / ours:.1f}",
        "faiss's settings": settings,
        "faiss's build, s": f"{built:.1f}",
    }
    report("MultiIndex, 10 million codes", row | costs)


@pytest.mark.parametrize("n_queries", [1, 200])
@pytest.mark.parametrize(("n_bits", "n"), [(64, N // 10), (64, N), (64, 10 * N), (256, N)])
def test_multi_index_with_no_near_neighbour(race, report, n_bits, n, n_queries):
    flat, codes, queries = random_case(n_bits, n)
    indexes, queries = (multi_index(codes)[0], flat), queries[:n_queries]
    calls = [partial(index.search, queries, 10, n_threads=1) for index in indexes]
    calls += [partial(index.range_search, queries, n_bits // 5, n_threads=1) for index in indexes]
    assert_array_equal(calls[0](), calls[1]())
    seconds = race(*calls, rounds=7 if n_queries > 1 else 100)
    row = {
        "bits": n_bits,
        "codes": f"{n:,}",
        "queries": n_queries,
        "top 10": f"{seconds[0] / seconds[1]:.2f}",
        "radius of a fifth of the bits": f"{seconds[2] / seconds[3]:.2f}",
    }
    report("MultiIndex's time over the scan's, far queries", row)


def test_multi_index_on_learned_codes(race, report, real_data):
    flat, codes, queries = learned_case()
    multi, costs = multi_index(codes)
    calls = [partial(index.search, queries, 10, n_threads=1) for index in (multi, flat)]
    assert_array_equal(calls[0](), calls[1]())
    ours, scan = race(*calls, rounds=20)
    row = {"µs a query": f"{ours / len(queries) * 1e6:.1f}", "times the scan": f"{scan / ours:.1f}"}
    report("MultiIndex, top 10 of a million learned codes", row | costs)


@pytest.mark.parametrize(("n_queries", "k"), [(200, 10), (200, 100), (1, 10)])
def test_asymmetric(race, report, n_queries, k):
    vectors = np.random.default_rng(0).standard_normal((N + n_queries, 128), np.float32)
    index, peer = bitkin.FlatIndex(128), faiss.IndexPQFastScan(128, 32, 4)
    index.add(bitkin.pack_bits(vectors[:N]))
    peer.train(vectors[:5000])
    peer.add(vectors[:N])
    ours, theirs = race(
        lambda: index.search_asymmetric(vectors[N:], k, n_threads=1),
        lambda: peer.search(vectors[N:], k),
        rounds=10,
    )
    row = {"queries": n_queries, "k": k, "10^9 pairs/s": f"{N * n_queries / ours / 1e9:.1f}"}
    report(
        "Asymmetric search's time over IndexPQFastScan's", row | {"ratio": f"{ours / theirs:.2f}"}
    )


@pytest.mark.parametrize(("n_bits", "radius"), [(64, 3), (64, 17), (256, 98), (1024, 452)])
def test_range_scan(race, report, n_bits, radius):
    index, codes, _ = random_case(n_bits)
    peer, queries = faiss.IndexBinaryFlat(n_bits), near(codes, 200, 3)
    peer.add(codes.view(np.uint8))
    calls = (
        partial(index.range_search, queries, radius, n_threads=1),
        partial(peer.range_search, queries.view(np.uint8), radius + 1),
    )
    assert_same_ranges(found := calls[0](), calls[1]())
    ours, theirs = race(*calls)
    row = {"bits": n_bits, "radius": radius, "matches a query": len(found[1]) // 200}
    report("range_search beside IndexBinaryFlat's", row | {"ratio": f"{theirs / ours:.1f}"})


@pytest.mark.parametrize("n_queries", [1, 200])
def test_filter(race, report, n_queries):
    index, _, queries = random_case(256)
    ids, shares = np.random.default_rng(0).permutation(N), [0.001, 0.01, 0.1, 0.5, 0.99]
    search = partial(index.search, queries[:n_queries], 10, n_threads=1)
    calls = [partial(search, allowed=index.filter(ids[: int(share * N)])) for share in shares]
    whole, *parts = race(search, *calls)
    row = {share: f"{whole / part:.1f}" for share, part in zip(shares, parts, strict=True)}
    report("Speed-up by the share allowed, 256 bits", {"queries": n_queries} | row)


@pytest.mark.parametrize("kind", [bitkin.FlatIndex, bitkin.MultiIndex])
def test_adding_one_at_a_time(report, kind):
    codes, index, row = random_case(64)[1], kind(64), {"index": kind.__name__}
    for first, last in (0, N // 10), (N // 10, N):
        start = time.perf_counter()
        for i in range(first, last):
            index.add(codes[i : i + 1])
        row[f"up to {last:,}"] = f"{(time.perf_counter() - start) / (last - first) * 1e6:.1f}"
    report("Adding one code at a time, µs", row)


GROW = """
import re, numpy as np, bitkin
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
rng, index = np.random.default_rng(0), bitkin.FlatIndex(64)
before = peak()
for _ in range(100):
    index.add(rng.integers(0, 2**64, (1_000_000, 1), np.uint64))
index.search(index.get(range(200)), 10)
print((peak() - before) / 8e8)
"""


def test_a_hundred_million(race, report):
    memory = float(subprocess.check_output([sys.executable, "-c", GROW]))
    small, (large, _, queries) = random_case(64, 10 * N)[0], random_case(64, 100 * N)
    slow, fast = race(
        *(partial(index.search, queries, 10, n_threads=1) for index in (large, small))
    )
    row = {
        "peak memory over the codes', added a million at a time": f"{memory:.2f}",
        "time a pair over that at 10 million": f"{slow / fast / 10:.2f}",
    }
    report("100 million 64-bit codes", row)
