"""Exact top-k by the inner product of real weights with codes read as -1 and +1."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint64_t

from .heap cimport replace_worst, sort_heap

import numpy as np


cdef void fill_table(const double *weights, double *table) noexcept nogil:
    """The cost of each value of a byte, whose highest bit has the first of 8 weights."""
    cdef Py_ssize_t bit, value
    table[0] = 0
    for bit in range(8):
        for value in range(1 << bit):
            table[value + (1 << bit)] = table[value] - weights[7 - bit]
            table[value] += weights[7 - bit]


cdef inline double word_cost(const double *t, const uint8_t *b) noexcept nogil:
    return (
        ((t[b[0]] + t[256 + b[1]]) + (t[512 + b[2]] + t[768 + b[3]]))
        + ((t[1024 + b[4]] + t[1280 + b[5]]) + (t[1536 + b[6]] + t[1792 + b[7]]))
    )


@cython.final
cdef class AsymmetricScan:
    """The search of a batch of queries, fed the database in slices, in order.

    The weights are padded with zeros to whole words. A cost is minus the score, summed in
    float64 and then rounded to float32.
    """

    cdef double[:, ::1] tables  # [query, 256 * byte + value]
    cdef float[:, ::1] costs
    cdef int64_t[:, ::1] rows
    cdef Py_ssize_t first_row

    def __init__(self, const double[:, ::1] weights, Py_ssize_t k):
        cdef Py_ssize_t i, byte, n = weights.shape[0]
        self.tables = np.empty((n, 32 * weights.shape[1]))
        self.costs = np.full((n, k), INFINITY, np.float32)
        self.rows = np.full((n, k), -1, np.int64)
        with nogil:
            for i in range(n):
                for byte in range(weights.shape[1] // 8):
                    fill_table(&weights[i, 8 * byte], &self.tables[i, 256 * byte])

    def feed(self, const uint64_t[:, ::1] codes, Py_ssize_t first_row):
        """Search more rows of the database, which start at this row of it."""
        cdef Py_ssize_t i, first = 0, count, words = codes.shape[1]
        with nogil:
            while first < codes.shape[0]:
                self.first_row = first_row + first
                count = min(max(64, 16384 // words), codes.shape[0] - first)
                for i in range(self.tables.shape[0]):
                    self.scan_rows(i, &codes[first, 0], count, words)
                first += count

    cdef void scan_rows(
        self, Py_ssize_t query, const uint64_t *codes, Py_ssize_t n, Py_ssize_t words
    ) noexcept nogil:
        cdef const double *table = &self.tables[query, 0]
        cdef float *costs = &self.costs[query, 0]
        cdef int64_t *rows = &self.rows[query, 0]
        cdef Py_ssize_t j, w
        cdef double cost
        for j in range(n):
            cost = 0
            for w in range(words):
                cost += word_cost(table + 2048 * w, <const uint8_t *>(codes + j * words + w))
            if <float>cost < costs[0]:
                replace_worst(costs, rows, self.costs.shape[1], <float>cost, self.first_row + j)

    def finish(self, float[:, :] costs, int64_t[:, :] rows):
        """Write each query's lowest costs and their rows. Call it once."""
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.costs.shape[0]):
                sort_heap(&self.costs[i, 0], &self.rows[i, 0], self.costs.shape[1])
                for j in range(costs.shape[1]):
                    costs[i, j], rows[i, j] = self.costs[i, j], self.rows[i, j]
