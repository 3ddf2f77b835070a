"""Exact top-k by the inner product of real weights with codes read as -1 and +1.

A cost is minus the score, so that lower is better, as with a distance. It is a sum over the code's
nibbles (its runs of 4 bits), and a nibble has only 16 values. So each query has two sets of tables,
with 16 entries for each nibble:

- the exact costs, in float64;
- the same as bytes: each less the least of its table, scaled, and rounded down. One vector
  instruction looks these up for dozens of rows, and their sum is a lower bound on the cost.

Only a row whose bound could enter the result is summed exactly, and then rounded to float32.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..simd.dispatch cimport BLOCK, Hit, Tier, get_tier, lowest_bit
from ..linalg.heap cimport replace_worst, sort_heap
from .rows cimport Bitmap, as_bitmap, is_set
from .scratch cimport TILE_BYTES, zeros

import numpy as np


cdef enum:
    NO_LIMIT = 32767  # the tiers sum in signed 16-bit lanes


cdef struct Query:
    double *costs  # [nibble][value]
    double least   # the cost of the best code possible
    double scale   # of the bytes, which count up from the least


cdef void fill_costs(Query *query, const double *weights, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t j, bit, value
    cdef double weight, word = 0, heaviest = 0, total = 0
    cdef double *table
    for j in range(16 * words):
        table = query.costs + 16 * j
        # The table doubles with each bit: the values that have it set gain the weight, and the
        # others lose it.
        for bit in range(4):
            # Even nibbles are the low halves of bytes, and a byte's first bit is its highest.
            weight = weights[8 * (j // 2) + 7 - 4 * (j % 2) - bit]
            word += fabs(weight)
            for value in range(1 << bit):
                table[value + (1 << bit)] = table[value] - weight
                table[value] += weight
        if j % 16 == 15:
            heaviest, total, word = max(heaviest, word), total + word, 0
    # The tiers sum each word in a byte, which stops at 255, and the whole code in 16 bits. At this
    # scale a random word sums to at most 230, so near rows seldom lose by that cap, and the worst
    # code of all sums to at most 30,000.
    query.least, query.scale = -total, 1 / max(heaviest / 230, total / 15000, 1e-300)


cdef void fill_bytes(const Query *query, Py_ssize_t words, uint8_t *out) noexcept nogil:
    """The tables of two queries alternate, so this one's are 32 bytes apart."""
    cdef Py_ssize_t j, value
    cdef const double *table
    cdef double least
    for j in range(16 * words):
        table, least = query.costs + 16 * j, INFINITY
        for value in range(16):
            least = min(least, table[value])
        for value in range(16):
            out[32 * j + value] = <uint8_t>min(255.0, (table[value] - least) * query.scale)


cdef inline double exact_cost(
    const double *t, const uint8_t *code, Py_ssize_t words
) noexcept nogil:
    """Four nibbles a turn, in two sums that the CPU can work on at once. `t` is the tables."""
    cdef double low = 0, high = 0
    cdef Py_ssize_t j
    for j in range(0, 8 * words, 2):
        low += t[code[j] & 15] + t[32 + (code[j + 1] & 15)]
        high += t[16 + (code[j] >> 4)] + t[48 + (code[j + 1] >> 4)]
        t += 64
    return low + high


@cython.final
cdef class AsymmetricScan:
    """A batch of queries, padded with zeros to whole words, and fed the database in order."""

    cdef list memory
    cdef const Tier *tier
    cdef const uint8_t[::1] skipped
    cdef Bitmap marks
    cdef Py_ssize_t n_queries, words, k, first_row, tile_blocks
    cdef Query *queries
    cdef uint8_t *pairs  # the tables of bytes, for two queries at a time
    cdef uint8_t *tile
    cdef Hit *hits
    cdef float[:, ::1] costs
    cdef int64_t[:, ::1] rows

    def __init__(
        self, int tier_number, const double[:, ::1] weights, const uint8_t[::1] skipped,
        Py_ssize_t k,
    ):
        cdef Py_ssize_t i, n = weights.shape[0], words = weights.shape[1] // 64
        self.memory = []
        cdef double *tables = <double *>zeros(self.memory, n * words * 256 * 8)
        self.tier, self.skipped, self.marks = get_tier(tier_number), skipped, as_bitmap(skipped)
        self.n_queries, self.words, self.k = n, words, k
        self.tile_blocks = 4 * max(1, TILE_BYTES // (4096 * words))
        self.queries = <Query *>zeros(self.memory, n * sizeof(Query))
        self.pairs = zeros(self.memory, (n + 1) // 2 * words * 512)
        self.tile = zeros(self.memory, self.tile_blocks * words * 1024)
        self.hits = <Hit *>zeros(self.memory, 2 * self.tile_blocks * sizeof(Hit))
        self.costs = np.full((n, k), INFINITY, np.float32)
        self.rows = np.full((n, k), -1, np.int64)
        with nogil:
            for i in range(n):
                self.queries[i].costs = tables + i * words * 256
                fill_costs(self.queries + i, &weights[i, 0], words)
                fill_bytes(self.queries + i, words, self.pairs + i // 2 * words * 512 + i % 2 * 16)

    def feed(self, const uint64_t[:, ::1] codes, Py_ssize_t first_row):
        """Search more rows of the database, which start at this row of it, and count them."""
        cdef Py_ssize_t i, row, count, done = 0, n = codes.shape[0]
        with nogil:
            while done < n:
                self.first_row, count = first_row + done, min(self.tile_blocks * BLOCK, n - done)
                if count >= BLOCK and self.tier.filter_weighted != NULL:
                    count -= count % BLOCK
                    self.scan_tile(&codes[done, 0], count // BLOCK)
                else:
                    for i in range(self.n_queries):
                        for row in range(count):
                            self.offer(i, &codes[done, 0], row)
                done += count
        return n

    cdef inline void offer(
        self, Py_ssize_t query, const uint64_t *codes, Py_ssize_t row
    ) noexcept nogil:
        if is_set(self.marks, self.first_row + row):
            return
        cdef float *costs = &self.costs[query, 0]
        cdef float cost = <float>exact_cost(
            self.queries[query].costs, <const uint8_t *>(codes + row * self.words), self.words
        )
        if cost < costs[0]:
            replace_worst(costs, &self.rows[query, 0], self.k, cost, self.first_row + row)

    cdef inline int32_t limit(self, Py_ssize_t i) noexcept nogil:
        """No row that can enter has bytes that sum to this, even allowing for rounding."""
        if i == self.n_queries:
            return 0
        cdef double above = (self.costs[i, 0] - self.queries[i].least) * self.queries[i].scale
        return <int32_t>max(0.0, min(above + 1.001, NO_LIMIT))

    cdef void scan_tile(self, const uint64_t *codes, Py_ssize_t n_blocks) noexcept nogil:
        cdef Py_ssize_t b, i, words = self.words
        cdef int32_t[2] limits
        cdef uint64_t mask
        cdef Hit *end
        for b in range(n_blocks):
            self.tier.split_nibbles(codes + b * BLOCK * words, words, self.tile + b * words * 1024)
        for i in range(0, self.n_queries, 2):
            limits[0], limits[1] = self.limit(i), self.limit(i + 1)
            end = self.tier.filter_weighted(
                self.pairs + i * words * 256, limits, self.tile, n_blocks, words, self.hits
            )
            for b in range(end - self.hits):
                mask = self.hits[b].mask
                while mask:
                    self.offer(i + self.hits[b].query, codes, self.hits[b].first + lowest_bit(mask))
                    mask &= mask - 1

    def finish(self, float[:, :] costs, int64_t[:, :] rows):
        """Write each query's lowest costs and their rows. Call it once."""
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.n_queries):
                sort_heap(&self.costs[i, 0], &self.rows[i, 0], self.k)
                for j in range(costs.shape[1]):
                    costs[i, j], rows[i, j] = self.costs[i, j], self.rows[i, j]
