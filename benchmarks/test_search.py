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


def against_faiss(race, index, codes, queries, k):
    peer, found = faiss.IndexBinaryFlat(index.n_bits), {}
    peer.add(codes.view(np.uint8))
    ours, theirs = race(
        lambda: found.update(ours=index.search(queries, k, n_threads=1)[0]),
        lambda: found.update(theirs=peer.search(queries.view(np.uint8), k)[0]),
    )
    assert_array_equal(found["ours"], found["theirs"])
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
    report("Random codes", against_faiss(race, *random_case(n_bits), k))


@pytest.mark.parametrize("k", [10, 100, 1000])
def test_learned_codes(race, report, real_data, k):
    index, codes, queries = learned_case()
    last = index.search(queries, k)[0][:, -1:]
    ties = (bitkin.hamming_distances(queries, codes) == last).sum(axis=1).mean()
    row = against_faiss(race, index, codes, queries, k)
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


@pytest.mark.parametrize("n_bits", LENGTHS)
def test_one_query(race, report, n_bits):
    index, _, queries = random_case(n_bits)
    codes = index.__getstate__()["codes"].ravel()  # the very same bytes, so the cache is fair
    ours, *streams = race(
        lambda: index.search(queries[:1], 10, n_threads=1),
        codes.sum,
        codes.view(np.uint8).max,
        lambda: np.bitwise_xor.reduce(codes),
        rounds=200,
    )
    row = {
        "bits": n_bits,
        "NumPy, GB/s": f"{codes.nbytes / min(streams) / 1e9:.1f}",
        "bitkin": f"{codes.nbytes / ours / 1e9:.1f}",
        "ratio": f"{min(streams) / ours:.2f}",
    }
    report("One query, beside NumPy's fastest pass over the same bytes", row)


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
