from libc.stdint cimport int32_t, int64_t, uint64_t


cdef enum:
    ROW_BITS = 47  # a key is distance << ROW_BITS | row


cdef struct Nearest:
    uint64_t *keys      # candidates in row order: the best k so far, and some since beaten
    int32_t *counts     # how many candidates have each distance below the limit
    int32_t *limit      # the k-th distance so far; only a nearer row can still enter
    Py_ssize_t k, capacity, size, n_below


cdef void drop_beaten(Nearest *nearest) noexcept nogil
cdef void write_sorted(Nearest *nearest, int32_t *distances, int64_t *rows) noexcept nogil


cdef inline void admit(Nearest *nearest, int32_t distance, int64_t row) noexcept nogil:
    """Take a row that is below the limit, and later than all rows so far."""
    cdef int32_t limit = nearest.limit[0]
    cdef Py_ssize_t n_below = nearest.n_below + 1
    nearest.keys[nearest.size] = <uint64_t>distance << ROW_BITS | <uint64_t>row
    nearest.size += 1
    nearest.counts[distance] += 1
    while n_below >= nearest.k:
        limit -= 1
        n_below -= nearest.counts[limit]
    nearest.limit[0] = limit
    nearest.n_below = n_below
    if nearest.size == nearest.capacity:
        drop_beaten(nearest)
