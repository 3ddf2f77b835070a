"""Shares a top-k scan among threads, in steps short enough to answer Ctrl-C."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._kernels.asymmetric import AsymmetricScan
from .._kernels.scan import Scan
from .._util.memory import require_memory
from .._util.simd import tier_name, tier_number
from .._util.threads import STEP_SECONDS, chunks, even_parts, run_tasks, useful_threads
from ._codes import Codes

_STATE_BYTES = 2**25  # the most that one batch of queries holds in candidates


class Scanner(Protocol):
    """A kernel that is fed the database in order, and then writes its best rows, lowest first."""

    def feed(self, codes: Codes, /) -> None: ...
    def finish(self, values: NDArray[Any], rows: NDArray[np.int64], /) -> None: ...


@dataclass(frozen=True)
class Method:
    """A kind of scan: how to start one, and what it costs."""

    start: Callable[[Any, int], Scanner]  # (a batch of queries, k)
    dtype: type[np.generic]
    missing: float  # the value at places past the end of the database
    batch: int  # the most queries in one scan
    seconds_a_word: float  # for each query
    overhead: int  # reading the database once costs as much as this many more queries


def hamming_method(words: int) -> Method:
    tier, scalar = tier_number(), tier_name() in ("portable", "popcnt")
    return Method(
        start=lambda queries, k: Scan(tier, queries, k),
        dtype=np.int32,
        missing=np.iinfo(np.int32).max,
        batch=min(512, max(32, 4096 // words)),  # the queries' tables stay in the L2 cache
        seconds_a_word=7e-10 if scalar else 1e-10,
        overhead=0 if scalar else 4,
    )


def asymmetric_method(words: int) -> Method:
    """Its queries are rows of weights, and its values are minus the scores."""

    def start(weights: NDArray[Any], k: int) -> Scanner:
        padded = np.zeros((len(weights), 64 * words))
        padded[:, : weights.shape[1]] = weights
        return AsymmetricScan(padded, k)

    return Method(start, np.float32, np.inf, max(1, 32 // words), seconds_a_word=3e-9, overhead=0)


def top_k(
    method: Method, codes: Codes, queries: NDArray[Any], k: int, n_threads: int | None
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The k lowest values for each query, and their rows. Ties go to the earlier row."""
    seconds_a_query = codes.size * method.seconds_a_word
    n_threads = useful_threads(n_threads, (len(queries) + method.overhead) * seconds_a_query)
    found = min(k, len(codes))
    batches, shards = _split(method, len(queries), len(codes), found, n_threads)

    # Each shard's best rows lie side by side, in row order, so that a stable sort merges them.
    width = max(k, found * len(shards))
    copies = 1 if len(shards) < 2 else 3
    require_memory(copies * 12 * len(queries) * width, f"The result for k={k:,}")
    values = np.full((len(queries), width), method.missing, method.dtype)
    rows = np.full((len(queries), width), -1, np.int64)

    def scan(task: tuple[slice, int]) -> Iterator[None]:
        batch, number = task
        shard = shards[number]
        scanner = method.start(queries[batch], found)
        cost = (batch.stop - batch.start + method.overhead) * codes.shape[1] * method.seconds_a_word
        for step in chunks(shard.stop, (STEP_SECONDS / cost // 256 + 1) * 256, shard.start):
            scanner.feed(codes[step])
            yield
        place = batch, slice(number * found, number * found + min(found, shard.stop - shard.start))
        scanner.finish(values[place], rows[place])
        rows[place] += shard.start

    run_tasks(scan, [(b, s) for b in batches for s in range(len(shards))], n_threads)
    if len(shards) < 2:
        return values, rows
    order = np.argsort(values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)


def _split(
    method: Method, n_queries: int, n_rows: int, k: int, n_threads: int
) -> tuple[list[slice], list[slice]]:
    """Batches of queries and shards of the database. Every batch scans every shard."""
    largest = max(1, min(method.batch, _STATE_BYTES // (16 * k + 1)))
    n_batches = -(-n_queries // largest)
    # A batch reads the whole database, so it should be large. A shard repeats the selection.
    if n_queries >= n_threads * min(largest, max(1, 8 * method.overhead)):
        return even_parts(n_queries, -(-n_batches // n_threads) * n_threads), even_parts(n_rows, 1)
    return even_parts(n_queries, n_batches), even_parts(n_rows, n_threads)
