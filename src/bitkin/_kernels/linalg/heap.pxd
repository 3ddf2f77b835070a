# The k lowest float costs, in a heap with the worst at its root. Ties go to the lower item.

from libc.stdint cimport int64_t


cdef inline bint worse(float cost_a, int64_t a, float cost_b, int64_t b) noexcept nogil:
    return cost_a > cost_b or (cost_a == cost_b and a > b)


cdef inline void replace_worst(
    float *costs, int64_t *items, Py_ssize_t size, float cost, int64_t item
) noexcept nogil:
    cdef Py_ssize_t place = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += worse(costs[child + 1], items[child + 1], costs[child], items[child])
        if not worse(costs[child], items[child], cost, item):
            break
        costs[place], items[place] = costs[child], items[child]
        place, child = child, 2 * child + 1
    costs[place], items[place] = cost, item


cdef inline void add_entry(
    float *costs, int64_t *items, Py_ssize_t size, float cost, int64_t item
) noexcept nogil:
    cdef Py_ssize_t place = size, parent = (size - 1) >> 1
    while place and worse(cost, item, costs[parent], items[parent]):
        costs[place], items[place] = costs[parent], items[parent]
        place, parent = parent, (parent - 1) >> 1
    costs[place], items[place] = cost, item


cdef inline void sort_heap(float *costs, int64_t *items, Py_ssize_t size) noexcept nogil:
    """Leave the entries in order, lowest first."""
    cdef Py_ssize_t last
    cdef float cost
    cdef int64_t item
    for last in range(size - 1, 0, -1):
        cost, item = costs[0], items[0]
        replace_worst(costs, items, last, costs[last], items[last])
        costs[last], items[last] = cost, item
