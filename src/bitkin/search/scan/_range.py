"""Shares a search by radius among threads, and keeps its result within memory."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._kernels.search.scan import RangeScan
from ..._util.memory import memory_limit, require_memory
from ..._util.simd import tier_number
from ..._util.threads import checkpoint, chunks, in_one_piece, run_tasks, useful_threads
from ...storage import Ids, View, are_set
from ..codes import Codes, hamming_distances
from ._topk import hamming_method

# A match is one word: from the top, its query's number in the batch, its distance, and its row. So
# one sort puts matches in the order of the result. rows.pxd has the same shifts.
Matches = NDArray[np.uint64]
QUERY_SHIFT, DISTANCE_SHIFT = 54, 37
ROW_MASK = 2**DISTANCE_SHIFT - 1
MAX_BATCH = 1024  # queries whose numbers fit above the shift

# A match is held once as found, once as sorted and once as returned, with room left for the rest.
_BYTES_A_MATCH = 48
_MANY_MATCHES = 2**16  # after which it is worth estimating how many there will be


class Budget:
    """Counts the matches of one call, and stops it while they still fit."""

    def __init__(self, view: View, queries: Codes, share: float, radius: int) -> None:
        """The call looks at this share of the pairs of a query and a row."""
        self._view, self._queries, self._share = view, queries, share
        self._radius, self._count, self._counting = radius, 0, threading.Lock()

    def require(self, n_matches: float) -> None:
        what = f"A radius of {self._radius} matches {n_matches:,.0f} pairs or more. Holding them"
        require_memory(_BYTES_A_MATCH * n_matches, what)

    def spend(self, matches: Matches) -> Matches:
        with self._counting:
            before, self._count = self._count, self._count + len(matches)
        if before < _MANY_MATCHES <= before + len(matches):
            self._foresee(self._view, self._queries)
        self.require(self._count)
        return matches

    def _foresee(self, view: View, queries: Codes) -> None:
        """Refuse now if a sample shows that there will be too many matches."""
        n_pairs = self._share * len(queries) * len(view)
        if n_pairs < 2**22 or _BYTES_A_MATCH * n_pairs < memory_limit():
            return
        rng, size = np.random.default_rng(0), max(16, 256 // view.words)
        places = rng.integers(view.start, view.stop, size)
        rows = view.rows_at(places[~are_set(view.skipped, places)])
        sample = queries[rng.integers(len(queries), size=size)]
        near = hamming_distances(sample, view.codes[rows], n_threads=1) <= self._radius
        # One query or row can account for many, so it takes several of each to be sure.
        if min(near.any(axis=0).sum(), near.any(axis=1).sum()) >= 16:
            self.require(n_pairs * near.sum() / size**2 / 2)


# (the rows, a batch of queries, the radius, the place that each query's matches come after, ...)
Finder = Callable[[View, Codes, int, Ids, Budget, int], list[Matches]]


def scan_within(
    view: View, queries: Codes, radius: int, after: Ids, budget: Budget, n_threads: int
) -> list[Matches]:
    view = view.between(max(view.start, int(after.min()) + 1), view.stop)
    if view.start >= view.stop:
        return []
    seconds_a_row = hamming_method(view.words).seconds(len(queries), view.words)
    n_threads = useful_threads(n_threads, seconds_a_row * len(view))
    found: list[Matches] = []

    def scan(steps: Iterator[slice]) -> None:
        scanner = RangeScan(tier_number(), queries, view.skipped, radius, after)
        for step in steps:
            codes, done = view.codes_at(step), 0
            while done < len(codes):
                checkpoint()
                done += scanner.feed(codes[done:], step.start + done)
                found.append(budget.spend(scanner.take()))

    run_tasks(scan, [view.steps(seconds_a_row, n_threads)] * n_threads, n_threads)
    return found


def within(
    find: Finder, view: View, queries: Codes, radius: int, after: Ids | None, n_threads: int | None
) -> tuple[Ids, NDArray[np.int32], Ids]:
    """Offsets, distances and rows: for each query, nearest first, and then the earlier row.

    With `after`, a query matches only rows past its own entry there, which finds each pair once.
    """
    method = hamming_method(view.words)
    budget = Budget(view, queries, 1 if after is None else 0.5, radius)
    past = np.full(len(queries), -1, np.int64) if after is None else after
    n_threads = useful_threads(n_threads, method.seconds(len(queries), len(view) * view.words))
    batches = list(chunks(len(queries), min(method.batch, MAX_BATCH)))
    n_outer = n_threads if len(batches) >= 4 * n_threads else 1
    offsets = np.zeros(len(queries) + 1, np.int64)
    results: dict[int, Any] = {}

    def search(batch: slice) -> None:
        parts = find(view, queries[batch], radius, past[batch], budget, n_threads // n_outer)
        matches = in_one_piece(sum(map(len, parts)), lambda: _sorted(parts))
        results[batch.start] = matches
        starts = np.arange(batch.stop - batch.start, dtype=np.uint64) << QUERY_SHIFT
        offsets[1:][batch] = np.diff(np.searchsorted(matches, starts), append=len(matches))

    run_tasks(search, batches, n_outer)
    np.cumsum(offsets, out=offsets)
    distances, rows = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    for batch in batches:
        matches, first = results.pop(batch.start), offsets[batch.start]
        for part in chunks(len(matches), 2**20):
            some = matches[part].view(np.int64)
            distances[first:][part] = (some & (1 << QUERY_SHIFT) - 1) >> DISTANCE_SHIFT
            rows[first:][part] = view.rows_at(some & ROW_MASK)
    return offsets, distances, rows


def _sorted(parts: list[Matches]) -> Matches:
    matches = np.concatenate([np.empty(0, np.uint64), *parts])
    matches.sort()
    return matches
