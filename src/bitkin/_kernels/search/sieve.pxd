from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..simd.dispatch cimport Hit, Tier
from .rows cimport Marks


cdef enum:
    TILE_BYTES = 16384  # with one group of queries, a tile stays in a 32 KiB L1 cache
    RUN = 512           # rows whose distances the row-major path counts at a time


cdef class Scratch:
    cdef void *buffers[8]
    cdef int n_buffers

    cdef uint8_t *zeros(self, Py_ssize_t n_bytes) except NULL


cdef class Sieve(Scratch):
    cdef const Tier *tier
    cdef const uint64_t *queries
    cdef const uint8_t[::1] skipped
    cdef Marks marks
    cdef Py_ssize_t n_queries, n_groups, words, n_seen, first_row, tile_blocks
    cdef Py_ssize_t k  # the limits fall once this many rows are found; 0 if they are fixed
    cdef bint full
    cdef int32_t *limits
    cdef uint8_t *groups  # NULL where only the row-major path is used
    cdef uint8_t *tile
    cdef Hit *hits

    cdef int prepare_tiled_path(self) except -1
    cdef void accept(self, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil
    cdef void scan_rows(self, const uint64_t *rows, Py_ssize_t n) noexcept nogil
    cdef void scan_tile(
        self, const uint64_t *rows, Py_ssize_t n_blocks, Py_ssize_t n_after
    ) noexcept nogil
    cdef void count_hits(self, const uint64_t *rows, const Hit *end) noexcept nogil
