"""Sums of rows by group."""

from libc.stdint cimport int32_t


def add_by_group(const float[:, ::1] rows, const int32_t[::1] groups, double[:, ::1] sums):
    cdef Py_ssize_t i, j
    cdef const float *row
    cdef double *total
    with nogil:
        for i in range(rows.shape[0]):
            row, total = &rows[i, 0], &sums[groups[i], 0]
            for j in range(rows.shape[1]):
                total[j] += row[j]
