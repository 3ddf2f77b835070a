"""Exact search of a million codes, beside faiss's IndexBinaryFlat."""

import ctypes
import os
import statistics
import subprocess
import tracemalloc
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pytest
from cases import N_QUERIES, N, learned_case, random_case
from numpy.testing import assert_array_equal

import bitkin
from bitkin._util.simd import tier_name

LENGTHS = [64, 128, 256, 384, 768, 1024]


def against_faiss(race, index, codes, batches, k, *others, rounds=3):
    """The seconds of bitkin, of the better of faiss's two ways to select, and of any others."""
    peer, found = faiss.IndexBinaryFlat(index.n_bits), {}
    peer.add(codes.view(np.uint8))
    batches = [batch.view(np.uint8) for batch in batches]

    def ours():
        found["ours"] = [index.search(batch, k, n_threads=1) for batch in batches]

    def theirs(use_heap):
        peer.use_heap = use_heap
        found[use_heap] = [peer.search(batch, k) for batch in batches]

    seconds = race(ours, partial(theirs, True), partial(theirs, False), *others, rounds=rounds)
    for results in found.values():
        assert_array_equal([each[0] for each in results], [each[0] for each in found["ours"]])
    return seconds[0], min(seconds[1:3]), *seconds[3:]


def in_a_batch(race, index, codes, queries, k):
    ours, theirs = against_faiss(race, index, codes, [queries], k)
    return {
        "bits": index.n_bits,
        "k": k,
        "faiss, 10^9 pairs/s": f"{N * N_QUERIES / theirs / 1e9:.2f}",
        "bitkin": f"{N * N_QUERIES / ours / 1e9:.2f}",
        "ratio": f"{theirs / ours:.1f}",
    }


@pytest.mark.parametrize("k", [10, 100, 1000])
@pytest.mark.parametrize("n_bits", LENGTHS)
def test_random_codes(race, report, n_bits, k):
    report("Random codes", in_a_batch(race, *random_case(n_bits), k))


@pytest.mark.parametrize("k", [10, 100, 1000])
def test_learned_codes(race, report, real_data, k):
    index, codes, queries = learned_case()
    last = index.search(queries, k)[0][:, -1:]
    ties = (bitkin.hamming_distances(queries, codes) == last).sum(axis=1).mean()
    row = in_a_batch(race, index, codes, queries, k)
    report("Learned codes", row | {"codes tied at the k-th distance": f"{ties:.0f}"})


@pytest.mark.parametrize("n_bits", LENGTHS)
def test_instruction_limit(race, report, tmp_path, n_bits):
    loops = {"avx2": "run_avx2", "avx512": f"run_avx512_{'short' if n_bits <= 384 else 'long'}"}
    if tier_name() not in loops:
        pytest.skip("the bare loops are written for AVX2 and AVX-512")
    source, library = Path(__file__).with_name("issue_rate.c"), tmp_path / "issue_rate.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    run, (index, _, queries) = ctypes.CDLL(library)[loops[tier_name()]], random_case(n_bits)
    ours, limit = race(
        lambda: index.search(queries, 10, n_threads=1),
        lambda: run(ctypes.c_long(N * N_QUERIES * n_bits)),
        rounds=15,
    )
    report(
        "Share of the instruction limit, k = 10", {"bits": n_bits, "share": f"{limit / ours:.2f}"}
    )


@pytest.mark.parametrize("n", [2000, 20_000, 100_000, N, 10 * N])
@pytest.mark.parametrize("n_bits", LENGTHS)
def test_one_query(race, report, n_bits, n):
    index, codes, queries = random_case(n_bits, n)
    calls = queries[: max(2, N // n), np.newaxis]
    own = index.__getstate__()["codes"].ravel()  # the very same bytes, so the cache is fair
    passes = own.sum, own.view(np.uint8).max, partial(np.bitwise_xor.reduce, own)
    rounds = 40 if n < N else 12
    ours, theirs, *streams = against_faiss(race, index, codes, calls, 10, *passes, rounds=rounds)
    row = {"bits": n_bits, "codes": f"{n:,}", "µs": f"{1e6 * ours / len(calls):.1f}"}
    row["times faiss"] = f"{theirs / ours:.2f}"
    row["share of NumPy's fastest pass"] = f"{min(streams) * len(calls) / ours:.2f}"
    report("One query a call, k = 10", row)


@pytest.mark.parametrize(
    ("n_bits", "n", "n_queries"),
    [(64, N, 200), (256, N, 200), (1024, N, 200), (64, 20 * N, 1), (1024, N, 1)],
)
def test_two_threads(race, report, n_bits, n, n_queries):
    index, _, queries = random_case(n_bits, n)
    allowed = os.sched_getaffinity(0)
    pair = sorted(allowed)[:2]

    def search_on(*cpus):
        os.sched_setaffinity(0, cpus)
        index.search(queries[:n_queries], 10, n_threads=len(cpus))
        os.sched_setaffinity(0, allowed)

    # Shared cores differ in speed from moment to moment, so one thread is timed on each of the two.
    alone = [partial(search_on, cpu) for cpu in pair]
    two, *each = race(partial(search_on, *pair), *alone, rounds=40, summary=np.median)
    one = statistics.harmonic_mean(each)
    row = {"bits": n_bits, "codes": f"{n:,}", "queries": n_queries, "ratio": f"{one / two:.2f}"}
    report("Two threads against one", row)


@pytest.mark.parametrize("n", [N // 10, N, 10 * N])
def test_memory(report, n):
    index, _, queries = random_case(64, n)
    tracemalloc.start()
    index.search(queries, 100, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report("Peak memory of a search, k = 100", {"codes": f"{n:,}", "MB": f"{peak / 1e6:.2f}"})
