"""Fixtures for the benchmarks, and the tables that they print at the end of a run."""

import os
import time
from importlib.metadata import version

import pytest
from threadpoolctl import threadpool_limits

from bitkin._util.config import cpu_name
from bitkin._util.simd import tier_name

_tables = {}


@pytest.fixture
def report():
    """report(title, {column: value}) adds a row to a table."""
    return lambda title, row: _tables.setdefault(title, []).append(row)


@pytest.fixture
def race(benchmark):
    """race(ours, *peers) gives the best seconds of each. They take turns, so that a machine
    that is busy for a while slows them all."""

    def race(ours, *peers, rounds=5, summary=min):
        seconds = [[] for _ in peers]

        def time_peers():
            for peer, times in zip(peers, seconds, strict=True):
                start = time.perf_counter()
                peer()
                times.append(time.perf_counter() - start)

        benchmark.pedantic(ours, setup=time_peers, rounds=rounds)
        benchmark.extra_info["peer_seconds"] = seconds
        return [summary(times) for times in [benchmark.stats["data"], *seconds]]

    return race


@pytest.fixture(autouse=True)
def one_thread():
    """Holds BLAS and OpenMP, and so the peers, to one thread."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def real_data():
    if "BITKIN_DATA" not in os.environ:
        pytest.skip("set BITKIN_DATA to the folder of real data sets")


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"\n{cpu_name()}, {tier_name()} tier, faiss {version('faiss-cpu')}")
    for title, rows in _tables.items():
        columns = list({column: None for row in rows for column in row})
        write(f"\n{title}\n")
        for cells in (
            columns,
            ["---"] * len(columns),
            *([r.get(c, "") for c in columns] for r in rows),
        ):
            write(f"| {' | '.join(map(str, cells))} |")
