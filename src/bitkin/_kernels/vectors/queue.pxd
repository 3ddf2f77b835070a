# A priority queue of small numbers under float keys, lowest first: a heap that seldom branches.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef struct Queue:
    uint64_t *entries  # a key, as an integer that sorts as it does, and below that the item
    Py_ssize_t n


cdef inline float first_key(const Queue *queue) noexcept nogil:
    cdef uint32_t bits = queue.entries[0] >> 32
    cdef float key
    bits ^= <uint32_t>(<int32_t>~bits >> 31) | 0x80000000U
    memcpy(&key, &bits, 4)
    return key


cdef inline uint32_t first_item(const Queue *queue) noexcept nogil:
    return <uint32_t>queue.entries[0]


cdef inline void sift_up(uint64_t *entries, size_t place, uint64_t entry) noexcept nogil:
    while place and entry < entries[(place - 1) >> 1]:
        entries[place] = entries[(place - 1) >> 1]
        place = (place - 1) >> 1
    entries[place] = entry


cdef inline void enqueue(Queue *queue, float key, uint32_t item) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &key, 4)
    bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U
    sift_up(queue.entries, queue.n, <uint64_t>bits << 32 | item)
    queue.n += 1


cdef inline uint32_t dequeue(Queue *queue) noexcept nogil:
    """The hole sinks to the bottom, where the last entry nearly always belongs."""
    cdef uint64_t *entries = queue.entries
    cdef uint32_t item = first_item(queue)
    queue.n -= 1
    cdef size_t place = 0, child = 1, n = queue.n
    while child < n:
        child += entries[child + 1] < entries[child]
        entries[place], place, child = entries[child], child, 2 * child + 1
    sift_up(entries, min(place, n), entries[n])
    return item
