"""A linear support vector machine for each label, from a few rows each."""

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..linalg.heap cimport replace_worst
from ..simd.dispatch cimport prefetch
from .csr cimport Csr, as_csr, row_dot

cdef enum:
    EPOCHS = 4


cdef inline void add_row(const Csr *matrix, int64_t row, float step, float *dense) noexcept nogil:
    cdef int64_t p
    for p in range(matrix.starts[row], matrix.starts[row + 1]):
        dense[matrix.columns[p]] += step * matrix.values[p]


cdef inline void take_largest(
    const Csr *matrix, int64_t row, float *dense, float least, Py_ssize_t size, float *costs,
    int64_t *kept,
) noexcept nogil:
    """Move the weights of this row's columns into a heap. An item is a column and a sign."""
    cdef int64_t p, column, item
    for p in range(matrix.starts[row], matrix.starts[row + 1]):
        column = matrix.columns[p]
        if fabsf(dense[column]) > least and -fabsf(dense[column]) < costs[0]:
            item = 2 * column + (dense[column] < 0)
            replace_worst(costs, kept, size, -fabsf(dense[column]), item)
        dense[column] = 0


def fit_svms(
    features, const float[::1] squares, examples, start, float penalty, float least,
    const int64_t[::1] room, float[::1] weights, int64_t[::1] columns,
    float[::1] dense, float[::1] duals, int32_t[::1] order,
):
    """Dual coordinate descent on the squared hinge (Hsieh and others, ICML 2008).

    The bias is fixed at -1, which stands in for all the rows that are plainly wrong.

    Label i's row of `examples` has +1 or -1 for some rows of `features`, whose squared lengths are
    `squares`. Its weights are held near its row of `start`. The largest above `least` go into
    room[i]:room[i + 1] of `weights` and `columns`, where a place left over gets a weight of 0.
    """
    cdef Csr x = as_csr(features), y = as_csr(examples), old = as_csr(start)
    cdef Py_ssize_t i, j, n, size
    cdef int64_t first, row
    cdef int32_t e
    cdef uint64_t random
    cdef float sign, dual, step
    cdef float *w = &dense[0]
    cdef float *costs
    cdef int64_t *kept
    with nogil:
        for i in range(room.shape[0] - 1):
            first, n, random = y.starts[i], y.starts[i + 1] - y.starts[i], 1
            add_row(&old, i, 1, w)
            for j in range(n):
                duals[j], order[j] = 0, j
            for _ in range(EPOCHS):
                for j in range(n - 1):
                    random = random * 6364136223846793005ULL + 1442695040888963407ULL
                    e = j + (random >> 32) * (n - j) // 0x100000000ULL
                    order[j], order[e] = order[e], order[j]
                for j in range(n):
                    if j + 2 < n:
                        prefetch(x.columns + x.starts[y.columns[first + order[j + 2]]], 0, 3)
                        prefetch(x.values + x.starts[y.columns[first + order[j + 2]]], 0, 3)
                    e = order[j]
                    row, sign = y.columns[first + e], y.values[first + e]
                    step = 1 - sign * (row_dot(&x, row, w) - 1) - penalty * duals[e]
                    dual = max(duals[e] + step / (squares[row] + penalty), <float>0)
                    step, duals[e] = sign * (dual - duals[e]), dual
                    if step:
                        add_row(&x, row, step, w)
            size, costs, kept = room[i + 1] - room[i], &weights[room[i]], &columns[room[i]]
            for j in range(size):
                costs[j], kept[j] = 0, 0
            take_largest(&old, i, w, least, size, costs, kept)
            for j in range(n):
                take_largest(&x, y.columns[first + j], w, least, size, costs, kept)
            for j in range(size):
                costs[j], kept[j] = costs[j] if kept[j] & 1 else -costs[j], kept[j] >> 1
