# What the search kernels say about rows of an index.

from libc.stdint cimport int64_t, uint8_t, uint64_t


# A match of a range search is one sortable word: its query, its distance, and its row.
cdef enum:
    DISTANCE_SHIFT = 37
    QUERY_SHIFT = 54


cdef struct Bitmap:  # a bit for each row to skip; rows past its end are not set
    const uint8_t *bits
    Py_ssize_t n_bytes


cdef inline Bitmap as_bitmap(const uint8_t[::1] bits) noexcept nogil:
    return Bitmap(&bits[0], bits.shape[0])  # the address of no bytes is never read


cdef inline bint is_set(Bitmap bitmap, int64_t row) noexcept nogil:
    return row >> 3 < bitmap.n_bytes and bitmap.bits[row >> 3] >> (row & 7) & 1


cdef inline uint64_t as_match(uint64_t query, uint64_t distance, uint64_t row) noexcept nogil:
    return query << QUERY_SHIFT | distance << DISTANCE_SHIFT | row
