"""The sparse x dense product, and the vector steps of conjugate gradients on many columns."""

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t


cdef extern from "simd/floats.h" nogil:
    ctypedef struct Csr "bk_csr":
        const int64_t *indptr
        const int32_t *indices
        const float *data
        size_t n_rows

    void bk_product(int, Csr, const float *, size_t, float *)


cdef extern from *:
    ctypedef float *Row "float *__restrict"


def sparse_product(
    bint wide, const int64_t[::1] indptr, const int32_t[::1] indices, const float[::1] data,
    const float[:, ::1] dense, float[:, ::1] out,
):
    """out = CSR(data, indices, indptr) @ dense."""
    cdef Csr matrix = Csr(&indptr[0], &indices[0], &data[0], out.shape[0])
    with nogil:
        bk_product(wide, matrix, &dense[0, 0], out.shape[1], &out[0, 0])


cdef inline void shift_row(
    Row q, const float *p, const float *shifts, Row sums, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        q[j] += shifts[j] * p[j]
        sums[j] += p[j] * q[j]


def add_shifts(float[:, ::1] q, const float[:, ::1] p, const float[::1] shifts, float[::1] sums):
    """q += shifts * p, and add each column's p . q to `sums`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(q.shape[0]):
            shift_row(&q[i, 0], &p[i, 0], &shifts[0], &sums[0], q.shape[1])


cdef inline void residual_row(
    Row r, const float *q, const float *steps, float diagonal, const float *shifts, Row sums,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        r[j] -= steps[j] * q[j]
        sums[j] += r[j] * r[j] / (diagonal + shifts[j])


def step_residual(
    float[:, ::1] r, const float[:, ::1] q, const float[::1] steps, const float[::1] diagonal,
    const float[::1] shifts, float[::1] sums,
):
    """r -= steps * q, and add each column's r . r / (diagonal + shifts) to `sums`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(r.shape[0]):
            residual_row(
                &r[i, 0], &q[i, 0], &steps[0], diagonal[i], &shifts[0], &sums[0], r.shape[1]
            )


cdef inline void direction_row(
    Row x, Row p, const float *r, const float *steps, const float *ratios, float diagonal,
    const float *shifts, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        x[j] += steps[j] * p[j]
        p[j] = ratios[j] * p[j] + r[j] / (diagonal + shifts[j])


def step_direction(
    float[:, ::1] x, float[:, ::1] p, const float[:, ::1] r, const float[::1] steps,
    const float[::1] ratios, const float[::1] diagonal, const float[::1] shifts,
):
    """x += steps * p, and then p = ratios * p + r / (diagonal + shifts)."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            direction_row(
                &x[i, 0], &p[i, 0], &r[i, 0], &steps[0], &ratios[0], diagonal[i], &shifts[0],
                x.shape[1],
            )


def add_column_norms(const float[:, ::1] x, double[::1] absolute, double[::1] squared):
    """Add each column's L1 norm, and its squared L2 norm."""
    cdef Py_ssize_t i, j
    cdef double value
    cdef double *ones = &absolute[0]
    cdef double *twos = &squared[0]
    with nogil:
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                value = fabsf(x[i, j])
                ones[j] += value
                twos[j] += value * value
