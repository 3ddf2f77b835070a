# The working memory of a scan.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uintptr_t


cdef enum:
    LINE = 64  # the bytes of a cache line
    TILE_BYTES = 16384  # with one group of queries, a tile stays in a 32 KiB L1 cache


cdef inline uint8_t *zeros(list owner, Py_ssize_t n_bytes) except NULL:
    """Memory that starts on a cache line, and lives as long as the list."""
    owner.append(bytearray(n_bytes + LINE))
    cdef uint8_t *start = owner[len(owner) - 1]
    return start + -<uintptr_t>start % LINE


cdef inline uint8_t *carve(uint8_t **free, Py_ssize_t n_bytes) noexcept nogil:
    """Take whole cache lines from a block of memory. Carving from NULL measures the need."""
    cdef uint8_t *start = free[0]
    free[0] = <uint8_t *>(<uintptr_t>start + (n_bytes + LINE - 1) // LINE * LINE)
    return start


cdef inline void *address_of(array) except? NULL:
    """Of a contiguous array that the caller holds. A memoryview takes far longer to make."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf
