"""Shares a top-k scan among threads, in steps short enough to answer Ctrl-C."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._kernels.asymmetric import AsymmetricScan
from .._kernels.scan import Scan
from .._util.memory import require_memory
from .._util.simd import TIERS, tier_name
from .._util.threads import STEP_SECONDS, checkpoint, chunks, even_parts, run_tasks, useful_threads
from ._codes import Codes

_STATE_BYTES = 2**25  # the most that one batch of queries holds in candidates


class Scanner(Protocol):
    """A kernel that is fed slices of the database in order, and then writes its best rows."""

    def feed(self, codes: Codes, first_row: int, /) -> None: ...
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
    return _hamming_method(words, tier_name())


@cache
def _hamming_method(words: int, name: str) -> Method:
    tier, scalar = TIERS[name], name in ("portable", "popcnt")
    return Method(
        start=lambda queries, k: Scan(tier, queries, k),
        dtype=np.int32,
        missing=2**31 - 1,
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
    batches, n_sharers = _split(method, len(queries), len(codes), found, n_threads)

    # The threads that share a batch write their best rows side by side, to be merged.
    width = max(k, found * n_sharers)
    require_memory((12 if n_sharers == 1 else 36) * len(queries) * width, f"The result for k={k}")
    values = np.full((len(queries), width), method.missing, method.dtype)
    rows = np.full((len(queries), width), -1, np.int64)

    def steps_of(batch: slice) -> Iterator[slice]:
        cost = (batch.stop - batch.start + method.overhead) * codes.shape[1] * method.seconds_a_word
        size = STEP_SECONDS / cost
        if n_sharers > 1:  # enough slices for the threads to finish together
            size = min(size, len(codes) / (8 * n_sharers))
        steps = chunks(len(codes), (size // 512 + 1) * 512)  # whole runs of the kernel
        return steps if n_sharers == 1 else iter(list(steps))  # threads cannot share a generator

    def scan(task: tuple[slice, Iterator[slice], int]) -> None:
        batch, steps, number = task
        scanner = method.start(queries[batch], found)
        for step in steps:
            checkpoint()
            scanner.feed(codes[step], step.start)
        place = batch, slice(number * found, (number + 1) * found)
        scanner.finish(values[place], rows[place])

    plans = [(batch, steps_of(batch)) for batch in batches if found]
    run_tasks(scan, [(*plan, number) for plan in plans for number in range(n_sharers)], n_threads)
    if n_sharers == 1:
        return values, rows
    order = np.lexsort((rows, values))[:, :k]
    return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)


def _split(
    method: Method, n_queries: int, n_rows: int, k: int, n_threads: int
) -> tuple[list[slice], int]:
    """Batches of queries, and how many threads share the database for each.

    Each batch reads the whole database, so it should be large. Sharers take slices as they come
    free, which evens out their speeds, but each repeats the work of selection.
    """
    largest = max(1, min(method.batch, _STATE_BYTES // (16 * k + 1)))
    n_batches = -(-n_queries // largest)
    enough_queries = n_queries >= n_threads * min(largest, max(1, 8 * method.overhead))
    if n_batches >= 4 * n_threads or (enough_queries and n_rows < 5000 * k * n_threads):
        return even_parts(n_queries, -(-n_batches // n_threads) * n_threads), 1
    return even_parts(n_queries, n_batches), n_threads
