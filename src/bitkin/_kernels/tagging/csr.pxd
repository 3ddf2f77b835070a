# A sparse matrix whose arrays the caller holds.

from libc.stdint cimport int32_t, int64_t


cdef struct Csr:
    const int64_t *starts
    const int32_t *columns
    const float *values


cdef inline Csr as_csr(tuple parts) except *:
    cdef const int64_t[::1] starts = parts[0]
    cdef const int32_t[::1] columns = parts[1]
    cdef const float[::1] values = parts[2]
    return Csr(&starts[0], &columns[0], &values[0])


cdef inline float row_dot(const Csr *matrix, int64_t row, const float *dense) noexcept nogil:
    """Four sums, so that an addition need not wait for the one before."""
    cdef int64_t p = matrix.starts[row], stop = matrix.starts[row + 1]
    cdef const int32_t *columns = matrix.columns
    cdef const float *values = matrix.values
    cdef float a = 0, b = 0, c = 0, d = 0
    while p + 4 <= stop:
        a += values[p] * dense[columns[p]]
        b += values[p + 1] * dense[columns[p + 1]]
        c += values[p + 2] * dense[columns[p + 2]]
        d += values[p + 3] * dense[columns[p + 3]]
        p += 4
    for p in range(p, stop):
        a += values[p] * dense[columns[p]]
    return (a + b) + (c + d)
