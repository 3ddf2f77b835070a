"""Search and training on a local cluster of two one-thread worker processes."""

import tracemalloc

import dask
import numpy as np
import pytest
import tagging
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from bitkin import FlatIndex, REMLClassifier
from bitkin.distributed import ShardedIndex, fit


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_two_workers_against_one_thread(race, report, client):
    codes, queries = np.split(
        np.random.default_rng(0).integers(2**64, size=(40_001_000, 1), dtype="u8"), [40_000_000]
    )
    flat, sharded = FlatIndex(64), ShardedIndex(64, client)
    flat.add(codes)
    sharded.add(codes)
    assert_array_equal(sharded.search(queries, 10), flat.search(queries, 10))
    ours, local, threads = race(
        lambda: sharded.search(queries, 10),
        lambda: flat.search(queries, 10, n_threads=1),
        lambda: flat.search(queries, 10, n_threads=2),
    )
    row = {"two workers, s": f"{ours:.2f}", "one thread, s": f"{local:.2f}"}
    row |= {"ratio": f"{local / ours:.2f}", "two local threads, ratio": f"{local / threads:.2f}"}
    overhead = min(
        tagging.timed(lambda: sharded.search(queries[:1], 1, allowed=[]))[1] for _ in range(9)
    )
    report("40 million codes, 1,000 queries", row | {"a call, ms": f"{1000 * overhead:.0f}"})


def test_ten_times_the_rows(race, report, client):
    def fitting(n_chunks):
        chunks = [dask.delayed(tagging.generated)(50_000, 256, seed=s) for s in range(n_chunks)]
        model = REMLClassifier(random_state=0, memory_mb=1024)
        return lambda: fit(model, [c[0] for c in chunks], [c[1] for c in chunks], client)

    fitting(2)()  # the workers import bitkin
    for n_chunks, seconds in zip((20, 2), race(fitting(20), fitting(2), rounds=1), strict=True):
        tracemalloc.start()
        fitting(n_chunks)()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = {"rows": 50_000 * n_chunks, "s": f"{seconds:.1f}"}
        report(
            "REML, 5,000 features, 256 labels",
            row | {"client and scheduler, MB": f"{peak / 1e6:.0f}"},
        )
