"""The exact scan, for the k nearest rows or for all within a radius, with no matrix of distances.

Each query has a limit, and a `Sieve` finds the rows nearer than that. For a few queries it has the
tier count distances row by row (`scan_rows`). For many, the tier first transposes a tile of rows,
and `tier.filter`, the vector loop, runs every query over it (`scan_tile`).
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t

from ..simd.dispatch cimport BLOCK, GROUP, Hit, Tier, get_tier, lowest_bit, prefetch
from .nearest cimport Nearest, admit, write_sorted
from .rows cimport Bitmap, as_bitmap, as_match, is_set
from .scratch cimport LINE, TILE_BYTES, address_of, zeros

import numpy as np


cdef enum:
    RUN = 512  # rows whose distances the row-major path counts at a time


cdef inline Py_ssize_t list_near(
    const Tier *tier, const uint64_t *query, const uint64_t *rows, Py_ssize_t n, Py_ssize_t words,
    int32_t limit, bint screen, int32_t *distances, int32_t *near,
) noexcept nogil:
    """List the rows below the limit. Where most runs hold none, `screen` rules them out sooner."""
    cdef Py_ssize_t i, n_near = 0
    if screen and tier.least != NULL and tier.least(query, rows, n, words) >= limit:
        return 0
    if tier.distances(query, rows, n, words, distances) >= limit:
        return 0
    for i in range(n):  # listing first keeps an unpredictable branch out of this loop
        near[n_near] = i
        n_near += distances[i] < limit
    return n_near


cdef inline void offer(Sieve sieve, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
    if distance < sieve.limits[query] and not is_set(sieve.marks, sieve.first_row + row):
        sieve.accept(query, distance, sieve.first_row + row)


cdef class Sieve:
    """A batch of queries, fed the database in slices. A subclass says what to do with a row."""

    cdef list memory
    cdef const Tier *tier
    cdef const uint64_t *queries
    cdef const uint8_t[::1] skipped
    cdef Bitmap marks
    cdef Py_ssize_t n_queries, n_groups, words, n_seen, first_row, tile_blocks
    cdef Py_ssize_t k  # the limits fall once this many rows are found; 0 if they are fixed
    cdef bint full
    cdef int32_t *limits
    cdef uint8_t *groups  # NULL where only the row-major path is used
    cdef uint8_t *tile
    cdef Hit *hits

    def __init__(
        self, int tier_number, const uint64_t[:, ::1] queries, const uint8_t[::1] skipped,
        int32_t limit,
    ):
        cdef Py_ssize_t i, n = queries.shape[0], words = queries.shape[1]
        self.tier, self.memory = get_tier(tier_number), []
        self.n_queries, self.words = n, words
        self.n_groups = (n + GROUP - 1) // GROUP
        self.skipped, self.marks = skipped, as_bitmap(skipped)

        # The queries that pad the last group keep a limit of zero, which admits nothing.
        cdef Py_ssize_t n_padded = self.n_groups * GROUP
        cdef uint64_t *padded = <uint64_t *>zeros(self.memory, n_padded * words * 8)
        for i in range(n * words):
            padded[i] = (&queries[0, 0])[i]
        self.queries = padded
        self.limits = <int32_t *>zeros(self.memory, n_padded * 4)
        for i in range(n):
            self.limits[i] = limit
        if 0 < self.tier.min_queries <= <size_t>n:
            self.prepare_tiled_path()

    cdef int prepare_tiled_path(self) except -1:
        cdef Py_ssize_t g, words = self.words
        cdef Py_ssize_t group_bytes = self.tier.group_bytes(words)
        cdef Py_ssize_t block_bytes = self.tier.block_bytes(words)
        self.tile_blocks = max(2, (TILE_BYTES // block_bytes + 1) & ~1)  # AVX-512 takes pairs
        self.tile = zeros(self.memory, self.tile_blocks * block_bytes)
        most_hits = self.n_groups * GROUP * self.tile_blocks
        self.hits = <Hit *>zeros(self.memory, most_hits * sizeof(Hit))
        self.groups = zeros(self.memory, self.n_groups * group_bytes)
        with nogil:
            for g in range(self.n_groups):
                self.tier.prepare_group(
                    self.queries + g * GROUP * words, words, self.groups + g * group_bytes
                )
        return 0

    def feed(self, const uint64_t[:, ::1] codes, Py_ssize_t first_row):
        """Search more rows of the database, which start at this row of it.

        Returns how many were searched, which is all of them unless the results are full.
        """
        cdef Py_ssize_t count, done = 0, n = codes.shape[0]
        with nogil:
            while done < n and not self.full:
                # A tile is filtered against the limits at its start. They fall fast at first,
                # so tiles grow with the rows seen, and begin once most rows are misses.
                self.first_row = first_row + done
                count = min(self.tile_blocks, (n - done) // BLOCK)
                if self.k:
                    count = min(count, self.n_seen // (4 * BLOCK))
                if count and self.n_seen >= 8 * self.k:
                    self.scan_tile(&codes[done, 0], count, n - done - count * BLOCK)
                    count *= BLOCK
                else:
                    count = min(RUN, n - done)
                    self.scan_rows(&codes[done, 0], count)
                done += count
                self.n_seen += count
        return done

    cdef void accept(self, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
        """Take a row that is below the query's limit. Rows come in order."""

    cdef void scan_rows(self, const uint64_t *rows, Py_ssize_t n) noexcept nogil:
        cdef int32_t[RUN] distances
        cdef int32_t[RUN] near
        cdef Py_ssize_t i, j, n_near, words = self.words
        cdef bint screen = self.n_seen >= 4 * RUN * self.k
        for i in range(self.n_queries):
            n_near = list_near(
                self.tier, self.queries + i * words, rows, n, words, self.limits[i], screen,
                distances, near,
            )
            for j in range(n_near):
                offer(self, i, distances[near[j]], near[j])

    cdef void scan_tile(
        self, const uint64_t *rows, Py_ssize_t n_blocks, Py_ssize_t n_after
    ) noexcept nogil:
        cdef const Tier *tier = self.tier
        cdef Py_ssize_t b, g, words = self.words
        cdef Py_ssize_t group_bytes = tier.group_bytes(words), block_bytes = tier.block_bytes(words)
        cdef Hit *end = self.hits
        # The next tile's rows come from memory, a share with each group, while this one is used.
        cdef const uint8_t *ahead = <const uint8_t *>(rows + n_blocks * BLOCK * words)
        cdef Py_ssize_t line = 0, n_lines = min(n_blocks * BLOCK, n_after) * words * 8 // LINE
        cdef Py_ssize_t share = n_lines // self.n_groups + 1

        for b in range(n_blocks):
            tier.prepare_block(rows + b * BLOCK * words, words, self.tile + b * block_bytes)
        for g in range(self.n_groups):
            while line < min(n_lines, (g + 1) * share):
                prefetch(ahead + line * LINE, 0, 2)
                line += 1
            end = tier.filter(
                self.groups + g * group_bytes, self.limits + g * GROUP, g * GROUP,
                self.tile, n_blocks, words, end,
            )
        self.count_hits(rows, end)

    cdef void count_hits(self, const uint64_t *rows, const Hit *end) noexcept nogil:
        cdef const Hit *hit = self.hits
        cdef Py_ssize_t row, words = self.words
        cdef uint64_t mask
        cdef int32_t distance
        while hit < end:
            mask = hit.mask
            while mask:
                row = hit.first + lowest_bit(mask)
                mask &= mask - 1
                distance = self.tier.distance(
                    self.queries + hit.query * words, rows + row * words, words
                )
                offer(self, hit.query, distance, row)
            hit += 1


@cython.final
cdef class Scan(Sieve):
    """The k nearest rows of each query. The database is fed in order."""

    cdef Nearest *nearest

    def __init__(self, int tier_number, queries, skipped, Py_ssize_t k):
        Sieve.__init__(self, tier_number, queries, skipped, 64 * queries.shape[1] + 1)
        cdef Py_ssize_t i, n = self.n_queries, capacity = 2 * k + 32, n_counts = 64 * self.words + 2
        cdef uint64_t *keys = <uint64_t *>zeros(self.memory, n * (capacity * 8 + n_counts * 4))
        cdef int32_t *counts = <int32_t *>(keys + n * capacity)
        self.k = k
        self.nearest = <Nearest *>zeros(self.memory, n * sizeof(Nearest))
        for i in range(n):
            self.nearest[i] = Nearest(
                keys + i * capacity, counts + i * n_counts, self.limits + i, k, capacity, 0, 0
            )

    cdef void accept(self, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
        admit(self.nearest + query, distance, row)

    def finish(self, int32_t[:, :] distances, int64_t[:, :] rows):
        """Write each query's nearest rows, at most k, to contiguous rows of these. Call it once."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n_queries):
                write_sorted(self.nearest + i, &distances[i, 0], &rows[i, 0])


@cython.final
cdef class RangeScan(Sieve):
    """The rows within a radius of each query, from among those past the query's row in `after`."""

    cdef const int64_t[::1] after
    cdef uint64_t[::1] matches
    cdef Py_ssize_t n_matches, enough

    def __init__(self, int tier_number, queries, skipped, int32_t radius, after):
        Sieve.__init__(self, tier_number, queries, skipped, radius + 1)
        self.after, self.enough = after, 65536
        # Once it is full, it still finishes the tile or the run that it is in.
        most = self.enough + self.n_queries * max(RUN, self.tile_blocks * BLOCK)
        self.matches = np.empty(most, np.uint64)

    cdef void accept(self, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
        self.matches[self.n_matches] = as_match(query, distance, row)
        self.n_matches += row > self.after[query]
        self.full = self.n_matches >= self.enough

    def take(self):
        """Hand over the matches so far, which makes room for more."""
        n, self.n_matches, self.full = self.n_matches, 0, False
        return np.array(self.matches[:n])


def nearest_to_one(int tier_number, query, codes, skipped, Py_ssize_t k, distances, rows):
    """A whole search for one query, with less to set up than a `Scan`.

    All arrays are contiguous. The k places of the last two are filled, with or without a row.
    """
    cdef const Tier *tier = get_tier(tier_number)
    cdef Py_ssize_t i, count, done = 0, n = len(codes), words = query.size
    cdef const uint64_t *code = <uint64_t *>address_of(query)
    cdef const uint64_t *run = <uint64_t *>address_of(codes)
    cdef Bitmap marks = Bitmap(<uint8_t *>address_of(skipped), len(skipped))
    cdef int32_t *distances_out = <int32_t *>address_of(distances)
    cdef int64_t *rows_out = <int64_t *>address_of(rows)
    cdef int32_t[RUN] counted
    cdef int32_t[RUN] near
    cdef int32_t limit = 64 * words + 1
    cdef Py_ssize_t capacity = 2 * k + 32
    cdef list memory = []
    cdef uint64_t *keys = <uint64_t *>zeros(memory, capacity * 8 + (limit + 1) * 4)
    cdef Nearest nearest = Nearest(keys, <int32_t *>(keys + capacity), &limit, k, capacity, 0, 0)
    with nogil:
        while done < n:
            # A run with a near row is gone through again, so runs are short while those are common.
            count = min(n - done, RUN, 32 + done // (128 * k) * 32)
            for i in range(
                list_near(tier, code, run, count, words, limit, count == RUN, counted, near)
            ):
                if counted[near[i]] < limit and not is_set(marks, done + near[i]):
                    admit(&nearest, counted[near[i]], done + near[i])
            done, run = done + count, run + count * words
        for i in range(k):
            distances_out[i], rows_out[i] = INT32_MAX, -1
        write_sorted(&nearest, distances_out, rows_out)


def find_keepers(int tier_number, const uint64_t[:, ::1] codes, int32_t radius, int64_t[::1] out):
    """Go through the rows in order. One whose `out` is still its own number is kept, and takes
    the later rows within the radius that are still free: their `out` becomes that number."""
    cdef const Tier *tier = get_tier(tier_number)
    cdef Py_ssize_t i, j, row, first, n = codes.shape[0]
    cdef int32_t[RUN] distances
    cdef int32_t[RUN] near
    with nogil:
        for i in range(n):
            first = i + 1
            while out[i] == i and first < n:
                for j in range(list_near(
                    tier, &codes[i, 0], &codes[first, 0], min(RUN, n - first), codes.shape[1],
                    radius + 1, True, distances, near,
                )):
                    row = first + near[j]
                    out[row] = min(out[row], i)
                first += RUN


def fill_distances(
    int tier_number, const uint64_t[:, ::1] a, const uint64_t[:, ::1] b, int32_t[:, :] out
):
    """Set out[i, j] to the distance from a[i] to b[j]. Each row of `out` is contiguous."""
    cdef const Tier *tier = get_tier(tier_number)
    cdef Py_ssize_t words = a.shape[1], first = 0, i, count
    cdef Py_ssize_t tile = max(64, 16384 // words)  # 128 KiB of b stays in cache for all of a
    with nogil:
        while first < b.shape[0]:
            count = min(tile, b.shape[0] - first)
            for i in range(a.shape[0]):
                tier.distances(&a[i, 0], &b[first, 0], count, words, &out[i, first])
            first += count
