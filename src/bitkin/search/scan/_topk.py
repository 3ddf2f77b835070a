"""Shares a top-k scan among threads, in steps short enough to answer Ctrl-C."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._kernels.arrays import Array, Ints, Longs
from ..._kernels.search.asymmetric import AsymmetricScan
from ..._kernels.search.scan import Scan, nearest_to_one
from ..._linalg.rows import lowest
from ..._util.memory import require_memory
from ..._util.simd import tier_in_use
from ..._util.threads import STEP_SECONDS, checkpoint, even_parts, run_tasks, useful_threads
from ...storage import Bitmap, Ids, Selection, View
from ..codes import Codes

_STATE_BYTES = 2**25  # the most that one batch of queries holds in candidates
_ONE_STEP_SECONDS = 1e-4
_FEW_NEIGHBORS = 2**16  # so few that there is surely room for them
_READING = 4  # for the tiled path, reading the database costs as much as this many queries
_MOST_GATHERED = 0.75  # of the rows; a list of more is not worth its memory
_SECONDS_A_COPIED_ROW, _SECONDS_A_COPIED_WORD = 3e-9, 1e-9


class Scanner(Protocol):
    """A kernel that is fed slices of the database in order, and then writes its best rows."""

    def feed(self, codes: Codes, first_row: int, /) -> int: ...
    def finish(self, values: Array, rows: Longs, /) -> None: ...


class Method(NamedTuple):
    """A kind of scan: how to start one, and what it costs."""

    start: Callable[[Any, Bitmap, int], Scanner]  # (a batch of queries, the rows to skip, k)
    dtype: type[np.generic]
    missing: float  # the value at places past the end of the database
    batch: int  # the most queries in one scan
    seconds_a_word: float  # for each query
    overhead: int  # reading the database once costs as much as this many more queries

    def seconds(self, n_queries: int, n_words: int) -> float:
        return (n_queries + self.overhead) * n_words * self.seconds_a_word


def hamming_method(words: int) -> Method:
    tier = tier_in_use()
    batch = min(512, max(32, 4096 // words))  # the queries' tables stay in the L2 cache

    def start(queries: Codes, skipped: Bitmap, k: int) -> Scanner:
        return Scan(tier.number, queries, skipped, k)

    return Method(start, np.int32, 2**31 - 1, batch, tier.seconds_a_word, _READING * tier.tiled)


def asymmetric_method(words: int) -> Method:
    """Its queries are rows of weights, and its values are minus the scores."""
    tier = tier_in_use()

    def start(weights: Array, skipped: Bitmap, k: int) -> Scanner:
        padded = np.zeros((len(weights), 64 * words))
        padded[:, : weights.shape[1]] = weights
        return AsymmetricScan(tier.number, padded, skipped, k)

    seconds = tier.seconds_a_weighted_word
    return Method(start, np.float32, np.inf, max(16, 512 // words), seconds, _READING)


def view_for(method: Method, codes: Codes, selection: Selection, n_queries: int) -> View:
    """The selected rows, copied together first if the shorter scan repays that."""
    n_rows, (size, words) = selection.n_rows, codes.shape
    if n_rows < _MOST_GATHERED * size:
        scanning = method.seconds(min(n_queries, method.batch), words)
        copying = _SECONDS_A_COPIED_ROW + words * _SECONDS_A_COPIED_WORD
        if n_rows * (copying + scanning) < size * scanning:
            return View.gathering(codes, selection)
    return View.skipping(codes, selection)


def no_neighbors(method: Method, n_queries: int, k: int, copies: int = 1) -> tuple[Array, Ids]:
    """Results with every place missing, if there is room for this many copies of them."""
    require_memory(12 * copies * n_queries * k, f"The result for k={k}")
    shape = n_queries, k
    return np.full(shape, method.missing, method.dtype), np.full(shape, -1, np.int64)


def nearest(
    codes: Codes, selection: Selection, queries: Codes, k: int, n_threads: int | None
) -> tuple[Ints, Ids]:
    """`top_k` by Hamming distance. Planning would take longer than a short search of one query."""
    if len(queries) == 1 and k <= _FEW_NEIGHBORS and 8 * selection.n_rows > len(codes):
        tier = tier_in_use()
        seconds = codes.size * tier.seconds_a_word * (1 + _READING * tier.tiled)
        if seconds < STEP_SECONDS and useful_threads(n_threads, seconds) == 1:
            distances, rows = np.empty((1, k), np.int32), np.empty((1, k), np.int64)
            nearest_to_one(tier.number, queries, codes, selection.skipped, k, distances, rows)
            return distances, rows
    method = hamming_method(queries.shape[1])
    return top_k(method, view_for(method, codes, selection, len(queries)), queries, k, n_threads)


def top_k(
    method: Method, view: View, queries: Array, k: int, n_threads: int | None
) -> tuple[Array, Ids]:
    """The k lowest values for each query, and their rows. Ties go to the earlier row."""
    seconds = method.seconds(len(queries), len(view) * view.words)
    n_threads = useful_threads(n_threads, seconds)
    found = min(k, len(view))
    # Planning the steps of a small scan would take longer than the scan.
    if n_threads == 1 and seconds < _ONE_STEP_SECONDS and found and 0 < len(queries) <= 16:
        values, places = no_neighbors(method, len(queries), k)
        scanner = method.start(queries, view.skipped, found)
        scanner.feed(view.codes_at(slice(view.start, view.stop)), view.start)
        scanner.finish(values[:, :found], places[:, :found])
        return values, view.rows_at(places)
    batches, n_sharers = _split(method, len(queries), len(view), found, n_threads)

    # The threads that share a batch write their best rows side by side, to be merged.
    width = max(k, found * n_sharers)
    values, places = no_neighbors(method, len(queries), width, 1 if n_sharers == 1 else 3)

    def scan(task: tuple[slice, Iterator[slice], int]) -> None:
        batch, steps, number = task
        scanner = method.start(queries[batch], view.skipped, found)
        for step in steps:
            checkpoint()
            scanner.feed(view.codes_at(step), step.start)
        part = batch, slice(number * found, (number + 1) * found)
        scanner.finish(values[part], places[part])

    tasks = []
    for batch in batches if found else ():
        steps = view.steps(method.seconds(batch.stop - batch.start, view.words), n_sharers)
        tasks += [(batch, steps, number) for number in range(n_sharers)]
    run_tasks(scan, tasks, n_threads)
    if n_sharers > 1:
        values, places = lowest([(values, places)], k)
    return values, view.rows_at(places)


def _split(
    method: Method, n_queries: int, n_rows: int, k: int, n_threads: int
) -> tuple[list[slice], int]:
    """Batches of queries, and how many threads share the database for each.

    Each batch reads the whole database, so it should be large. Threads that share a batch take
    slices as they come free, which evens out their speeds, but each keeps k best rows of its own.
    """
    largest = max(1, min(method.batch, _STATE_BYTES // (16 * k + 1)))
    n_batches = -(-n_queries // largest)
    enough_queries = n_queries >= n_threads * min(largest, max(1, 8 * method.overhead))
    if n_batches >= 4 * n_threads or (enough_queries and n_rows < 5000 * k * n_threads):
        return even_parts(n_queries, -(-n_batches // n_threads) * n_threads), 1
    return even_parts(n_queries, n_batches), n_threads
