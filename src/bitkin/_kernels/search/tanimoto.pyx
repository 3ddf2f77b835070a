"""Tanimoto search of one query, in rows as they are and in rows stored by column.

With a bits set in the query, b in a row and c in both, the similarity is c / (a + b - c). By
column, the rows are in order of b, and 512 of them form a block. A row can then miss only so many
of the query's bits. Its count of misses starts that far below overflowing, and a block is given up
once all its counts have overflowed. The query's rarest bits go first, so that this is soon.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, realloc

from ..simd.dispatch cimport COLUMN_WORDS, Counts, Tier, get_tier, lowest_bit, prefetch
from .rows cimport Bitmap, as_bitmap, is_set
from .scratch cimport zeros

import numpy as np


cdef enum:
    BLOCK_ROWS = 512
    RUN = 128  # rows as they are, whose distances are counted at a time


cdef struct Match:
    double similarity
    int64_t row


cdef inline bint is_worse(Match a, Match b) noexcept nogil:
    return a.similarity < b.similarity or (a.similarity == b.similarity and a.row > b.row)


cdef inline double similarity_of(int32_t a, int32_t b, int32_t common) noexcept nogil:
    """Two empty fingerprints get 0, as in RDKit."""
    return <double>common / (a + b - common) if common else 0


cdef void transpose(uint64_t *square) noexcept nogil:
    """64 by 64 bits, by swapping ever smaller corners."""
    cdef uint64_t swapped, mask = 0xffffffffULL
    cdef int i, first, half = 32
    while half:
        for first in range(32 // half):
            for i in range(2 * half * first, 2 * half * first + half):
                swapped = (square[i] >> half ^ square[i + half]) & mask
                square[i] ^= swapped << half
                square[i + half] ^= swapped
        half >>= 1
        mask ^= mask << half


def fill_columns(const uint64_t[:, ::1] codes, const int32_t[::1] rows, uint64_t[:, :] columns):
    """Set bit i of each column to its bit of codes[rows[i]]. Column 64 w + j is word w's bit j."""
    cdef uint64_t[64] square
    cdef Py_ssize_t i, w, group, n = rows.shape[0]
    with nogil:
        for group in range((n + 63) // 64):
            for w in range(codes.shape[1]):
                for i in range(64):
                    square[i] = codes[rows[64 * group + i], w] if 64 * group + i < n else 0
                    if w % 8 == 0:
                        prefetch(&codes[rows[min(64 * group + 64 + i, n - 1)], w], 0, 2)
                transpose(square)
                for i in range(64):
                    columns[64 * w + i, group] = square[i]


@cython.final
cdef class Similar:
    """The rows that are at least as similar as `threshold`. If k is not 0, only the best k."""

    cdef list memory
    cdef const Tier *tier
    cdef const uint64_t[::1] query
    cdef const uint64_t *empty  # a row's distance from it is its count of bits
    cdef const uint8_t[::1] skipped
    cdef Bitmap marks
    cdef int32_t n_set
    cdef double threshold
    cdef Match *matches  # for the best k, a heap with the worst at its root
    cdef Py_ssize_t k, size, capacity
    cdef bint is_out_of_memory

    def __init__(
        self, int tier_number, const uint64_t[::1] query, const uint8_t[::1] skipped, Py_ssize_t k,
        double threshold,
    ):
        self.tier, self.query, self.memory = get_tier(tier_number), query, []
        self.skipped, self.marks, self.k, self.threshold = skipped, as_bitmap(skipped), k, threshold
        self.empty = <uint64_t *>zeros(self.memory, 8 * query.shape[0])
        self.n_set = self.tier.distance(&query[0], self.empty, query.shape[0])

    def __dealloc__(self):
        free(self.matches)

    cdef void offer(self, double similarity, int64_t row) noexcept nogil:
        cdef Match new = Match(similarity, row)
        cdef Match *matches = self.matches
        cdef Py_ssize_t child, place = self.size
        if similarity < self.threshold or is_set(self.marks, row):
            return
        if self.k and self.size == self.k:
            if is_worse(new, matches[0]):
                return
            place, child = 0, 1
            while child < self.size:
                child += child + 1 < self.size and is_worse(matches[child + 1], matches[child])
                if is_worse(new, matches[child]):
                    break
                matches[place], place, child = matches[child], child, 2 * child + 1
        else:
            if self.size == self.capacity:
                matches = <Match *>realloc(matches, (2 * self.size + 64) * sizeof(Match))
                if not matches:
                    self.is_out_of_memory = True
                    return
                self.matches, self.capacity = matches, 2 * self.size + 64
            while self.k and place and is_worse(new, matches[(place - 1) // 2]):
                matches[place], place = matches[(place - 1) // 2], (place - 1) // 2
            self.size += 1
        matches[place] = new
        if self.size == self.k:
            self.threshold = matches[0].similarity

    def feed_rows(self, const uint64_t[:, ::1] codes, Py_ssize_t first_row):
        """Search rows as they are. At a distance d, a row's similarity is at most a / (a + d)."""
        cdef int32_t[RUN] distances
        cdef Py_ssize_t i, n, first = 0, words = codes.shape[1]
        cdef int32_t b, a = self.n_set
        with nogil:
            while first < codes.shape[0]:
                n = min(RUN, codes.shape[0] - first)
                self.tier.distances(&self.query[0], &codes[first, 0], n, words, distances)
                for i in range(n):
                    if self.threshold * (a + distances[i]) < a + 0.5:  # the half is for rounding
                        b = self.tier.distance(self.empty, &codes[first + i, 0], words)
                        self.offer(
                            similarity_of(a, b, (a + b - distances[i]) // 2), first_row + first + i
                        )
                first += n

    def feed_columns(
        self, const uint64_t[:, ::1] columns, const int32_t[::1] rarest, const int32_t[::1] rows,
        const int32_t[::1] n_set, Py_ssize_t first_row,
    ):
        """Search the rows of `fill_columns`, whose counts of bits rise as `n_set`.

        `rarest` lists the columns in order. One more column, the last, is all ones.
        """
        cdef Py_ssize_t i, n = 0, stride = columns.shape[1]
        cdef Py_ssize_t low, high, n_blocks = (rows.shape[0] + BLOCK_ROWS - 1) // BLOCK_ROWS
        cdef int64_t *own = <int64_t *>zeros(self.memory, 8 * (self.n_set + 8))
        cdef int32_t b, a = self.n_set
        cdef double below, above
        with nogil:
            for i in range(rarest.shape[0]):
                own[n] = rarest[i] * stride
                n += self.query[rarest[i] >> 6] >> (rarest[i] & 63) & 1
            while n % 8:
                own[n], n = rarest.shape[0] * stride, n + 1
            # Outwards from the query's own count, as those rows can be the most similar, and so
            # raise the threshold of a search for the best k soonest.
            low, high = -1, n_blocks - 1
            while high - low > 1:
                i = (low + high) // 2
                low, high = (low, i) if n_set[(i + 1) * BLOCK_ROWS - 1] >= a else (i, high)
            while True:
                below = above = -1
                if low >= 0:
                    b = n_set[(low + 1) * BLOCK_ROWS - 1]
                    below = similarity_of(a, b, b)
                if high < n_blocks:
                    above = similarity_of(a, max(a, n_set[high * BLOCK_ROWS]), a)
                if max(below, above) < self.threshold:
                    break
                if above >= below:
                    i, high = high, high + 1
                else:
                    i, low = low, low - 1
                self.search_block(
                    &columns[0, i * COLUMN_WORDS], own, n, &rows[i * BLOCK_ROWS],
                    &n_set[i * BLOCK_ROWS], min(BLOCK_ROWS, rows.shape[0] - i * BLOCK_ROWS),
                    first_row,
                )

    cdef void search_block(
        self, const uint64_t *block, const int64_t *columns, Py_ssize_t n_columns,
        const int32_t *rows, const int32_t *n_set, Py_ssize_t n_rows, Py_ssize_t first_row,
    ) noexcept nogil:
        cdef Counts counts
        cdef uint64_t left
        cdef int32_t misses, a = self.n_set
        cdef int digit, w, bit, n_digits = 3
        # A row needs c >= t (a + b) / (1 + t) bits in common, less a little for rounding.
        cdef double needed = self.threshold * (a + n_set[0]) / (1 + self.threshold)
        cdef int32_t allowed = max(0, a - <int32_t>(needed + 0.999))
        while allowed >> n_digits:
            n_digits += 1
        cdef int32_t start = (1 << n_digits) - 1 - allowed
        for w in range(COLUMN_WORDS):
            counts.overflowed[w] = 0
            for digit in range(n_digits):
                counts.digits[digit][w] = -<uint64_t>(start >> digit & 1)
        if not self.tier.count_misses(block, columns, n_columns, n_digits, &counts):
            return
        for w in range(COLUMN_WORDS):
            left = ~counts.overflowed[w]
            while left:
                bit, left, misses = lowest_bit(left), left & (left - 1), -start
                if 64 * w + bit >= n_rows:
                    return
                for digit in range(n_digits):
                    misses += (counts.digits[digit][w] >> bit & 1) << digit
                self.offer(
                    similarity_of(a, n_set[64 * w + bit], a - misses),
                    first_row + rows[64 * w + bit],
                )

    def take(self):
        """The similarities and rows found, in no order."""
        if self.is_out_of_memory:
            raise MemoryError
        similarities, rows = np.empty(self.size), np.empty(self.size, np.int64)
        cdef double[::1] similarities_out = similarities
        cdef int64_t[::1] rows_out = rows
        cdef Py_ssize_t i
        for i in range(self.size):
            similarities_out[i], rows_out[i] = self.matches[i].similarity, self.matches[i].row
        return similarities, rows
