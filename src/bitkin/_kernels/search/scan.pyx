"""The two exact searches that the sieve serves: the k nearest, and all within a radius."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..simd.dispatch cimport BLOCK
from .rows cimport as_match
from .select cimport Nearest, admit, write_sorted
from .sieve cimport RUN, Sieve

import numpy as np


@cython.final
cdef class Scan(Sieve):
    """The k nearest rows of each query. The database is fed in order."""

    cdef Nearest *nearest

    def __init__(self, int tier_number, queries, skipped, Py_ssize_t k):
        Sieve.__init__(self, tier_number, queries, skipped, 64 * queries.shape[1] + 1)
        cdef Py_ssize_t i, n = self.n_queries, capacity = 2 * k + 32, n_counts = 64 * self.words + 2
        cdef uint64_t *keys = <uint64_t *>self.zeros(n * (capacity * 8 + n_counts * 4))
        cdef int32_t *counts = <int32_t *>(keys + n * capacity)
        self.k = k
        self.nearest = <Nearest *>self.zeros(n * sizeof(Nearest))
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
