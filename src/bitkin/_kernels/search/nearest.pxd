# The k nearest rows of one query, in amortised constant time a candidate.
#
# Distances are small integers, so a count per distance replaces the usual heap. Candidates stay
# in row order throughout, which is what gives ties to the earlier row.

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef enum:
    ROW_BITS = 47  # a key is distance << ROW_BITS | row


cdef struct Nearest:
    uint64_t *keys      # candidates in row order: the best k so far, and some since beaten
    int32_t *counts     # how many candidates have each distance below the limit
    int32_t *limit      # the k-th distance so far; only a nearer row can still enter
    Py_ssize_t k, capacity, size, n_below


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


cdef inline void drop_beaten(Nearest *nearest) noexcept nogil:
    cdef Py_ssize_t i, kept = 0, ties = nearest.k - nearest.n_below
    cdef int32_t distance, limit = nearest.limit[0]
    cdef uint64_t *keys = nearest.keys
    cdef bint tie
    for i in range(nearest.size):
        distance = keys[i] >> ROW_BITS
        tie = (distance == limit) & (ties > 0)
        keys[kept] = keys[i]
        kept += (distance < limit) | tie
        ties -= tie
    nearest.size = kept


cdef inline void write_sorted(Nearest *nearest, int32_t *distances, int64_t *rows) noexcept nogil:
    """Write the best min(k, rows seen) by a stable counting sort, which uses up the counts."""
    cdef int32_t distance, place, total = 0
    cdef Py_ssize_t i
    drop_beaten(nearest)
    for distance in range(nearest.limit[0]):
        nearest.counts[distance], total = total, total + nearest.counts[distance]
    nearest.counts[nearest.limit[0]] = total
    for i in range(nearest.size):
        distance = nearest.keys[i] >> ROW_BITS
        place = nearest.counts[distance]
        nearest.counts[distance] += 1
        distances[place] = distance
        rows[place] = nearest.keys[i] & ((<uint64_t>1 << ROW_BITS) - 1)
