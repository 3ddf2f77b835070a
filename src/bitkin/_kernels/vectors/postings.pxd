# An inverted list, as the directory of vectors/_postings.py has it. The layout of its blocks is in
# simd/tier.h.

from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef enum:
    NO_LIST = 65535  # among a row's assignments, where it has fewer than there is room for


cdef struct InvertedList:
    uint64_t address  # of its blocks, which the number of each posting's row follows
    uint32_t count
    uint32_t n_primary  # the first so many postings are of rows whose nearest centroid is this


cdef inline size_t n_blocks_of(size_t count) noexcept nogil:
    return (count + 15) // 16


cdef inline uint8_t *blocks_of(const InvertedList *postings) noexcept nogil:
    return <uint8_t *><size_t>postings.address


cdef inline uint32_t *rows_of(const InvertedList *postings, size_t width) noexcept nogil:
    return <uint32_t *>(blocks_of(postings) + n_blocks_of(postings.count) * (2 * width + 64))


cdef inline float scale_of(const InvertedList *postings, size_t place, size_t width) noexcept nogil:
    """RaBitQ's, for one posting."""
    cdef const uint8_t *block = blocks_of(postings) + place // 16 * (2 * width + 64)
    return (<const float *>(block + 2 * width))[place % 16]
