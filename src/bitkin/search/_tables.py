"""The hash tables of a `MultiIndex`. Each run of rows has its own."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._kernels.search.multi_index import Prober, count_keys, place_rows
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import checkpoint, chunks
from ..storage import Ids, View
from ._runs import extended
from .codes import Codes
from .scan import QUERY_SHIFT, Budget, Matches, hamming_method, scan_within

MIN_ROWS = 2**14  # fewer are scanned in about the time of one look-up
MAX_ROWS = 2**30  # so that a row's number fits 32 bits
MAX_TABLES = 32
SECONDS_A_READ = 1.2e-8  # from memory, with many reads under way at once
GAMBLE = 0.12  # the share of a scan's time that a query may spend in the hope of near neighbours


@dataclass(frozen=True)
class Tables:
    start: int
    offsets: NDArray[np.uint32]  # [table, key]: where the key's rows begin
    rows: NDArray[np.uint32]  # [table, place], counted from `start`; see multi_index.pyx

    def __len__(self) -> int:
        return self.rows.shape[1]

    @property
    def stop(self) -> int:
        return self.start + len(self)

    def check(self, n_bits: int) -> None:
        """Require shapes that keep the kernel inside its arrays."""
        n_tables, n_offsets = self.offsets.shape
        width = (n_offsets - 1).bit_length() - 1
        fits = self.rows.size and 1 <= width <= min(30, n_bits // n_tables)
        if not fits or n_offsets != 2**width + 1:
            raise ValueError("The hash tables do not match the codes.")

    def scan_seconds(self, words: int, n_queries: int) -> float:
        """What scanning these rows would cost each of so many queries."""
        method = hamming_method(words)
        batch = min(max(n_queries, 1), method.batch)
        return method.seconds(batch, len(self) * words) / batch

    def prober(self, view: View, n_bits: int, scan_seconds: float) -> Prober:
        rows = view.codes[self.start : self.stop], self.start, view.skipped
        tables = self.offsets, self.rows, n_bits // len(self.rows)
        scan_cost = scan_seconds / (SECONDS_A_READ * (1 + view.words / 8))
        return Prober(tier_number(), *rows, *tables, scan_cost, GAMBLE)


def build(codes: Codes, start: int, n_bits: int) -> Tables:
    """Tables whose keys are long enough to leave each with a few rows."""
    most_bits = max(1, int(math.log2(len(codes))))
    n_tables = min(max(1, round(n_bits / max(1, math.log2(len(codes)) - 1))), MAX_TABLES)
    stride = n_bits // n_tables
    width = min(stride, most_bits)
    offsets = np.zeros((n_tables, 2**width + 1), np.uint32)
    rows = allocate((n_tables, len(codes)), np.uint32, "The hash tables")
    for table in range(n_tables):
        for part in chunks(len(codes), 2**21):
            count_keys(codes[part], table * stride, width, offsets[table, 1:])
        places = np.cumsum(offsets[table], out=offsets[table]).copy()
        for part in chunks(len(codes), 2**21):
            place_rows(codes[part], part.start, table, stride, width, places, rows)
    return Tables(start, offsets, rows)


def covering(runs: tuple[Tables, ...], codes: Codes, n_bits: int) -> tuple[Tables, ...]:
    return extended(runs, codes, partial(build, n_bits=n_bits), MIN_ROWS, MAX_ROWS)


def probe_within(
    n_bits: int,
    runs: tuple[Tables, ...],
    view: View,
    queries: Codes,
    radius: int,
    after: Ids,
    budget: Budget,
    n_threads: int,
) -> list[Matches]:
    """Given its first two arguments, a `Finder`. It scans where tables do not suit a query."""
    rest = view.between(runs[-1].stop, view.stop)
    found = scan_within(rest, queries, radius, after, budget, n_threads)
    finished, first_row = np.empty(len(queries), np.uint8), int(after.min()) + 1
    for run in runs:
        if (share := min(1, (run.stop - first_row) / len(run))) <= 0:
            continue
        prober = run.prober(view, n_bits, share * run.scan_seconds(view.words, len(queries)))
        done = 0
        while done < len(queries):
            checkpoint()
            done, matches = prober.within(queries, done, radius, after, finished)
            found.append(budget.spend(matches))
        if len(left := np.flatnonzero(finished == 0)):
            part = view.between(run.start, run.stop)
            moves = (left - np.arange(len(left))).astype(np.uint64) << QUERY_SHIFT
            for matches in scan_within(part, queries[left], radius, after[left], budget, n_threads):
                matches += moves[matches >> QUERY_SHIFT]  # back to their numbers in the batch
                found.append(matches)
    return found
