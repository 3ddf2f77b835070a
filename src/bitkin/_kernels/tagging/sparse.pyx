"""Products of sparse matrices that touch only what a row needs, never all the columns.

A matrix is a tuple of CSR's three arrays. Scratch arrays are all zeros, and are left so.
"""

from libc.math cimport INFINITY, fabsf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from ..linalg.heap cimport replace_worst, sort_heap, worse
from ..simd.dispatch cimport prefetch
from .csr cimport Csr, as_csr, row_dot

cdef enum:
    N_BINS = 64
    SHORT = 32  # a list's first entries, which are always read


def top_products(
    left, right, double budget, float[::1] sums, int32_t[::1] touched, float[:, ::1] scores,
    int64_t[:, ::1] columns,
):
    """The highest entries in each row of left @ right, and then 0 and -1.

    A row reads about `budget` entries of `right`: the start of each list, in proportion to its
    weight. `touched` is one longer than `sums`, and need not be zeros.
    """
    cdef Csr a = as_csr(left), b = as_csr(right)
    cdef Py_ssize_t i, j, p, q, n, k = scores.shape[1]
    cdef int64_t stop
    cdef int32_t column
    cdef float weight, total
    cdef double share
    cdef float *costs
    with nogil:
        for i in range(scores.shape[0]):
            n, total, costs = 0, 1e-30, &scores[i, 0]
            for p in range(a.starts[i], a.starts[i + 1]):
                total += fabsf(a.values[p])
                prefetch(b.columns + b.starts[a.columns[p]], 0, 3)
                prefetch(b.values + b.starts[a.columns[p]], 0, 3)
            share = budget / total
            for p in range(a.starts[i], a.starts[i + 1]):
                weight, q = a.values[p], b.starts[a.columns[p]]
                stop = min(b.starts[a.columns[p] + 1], q + SHORT + <int64_t>(share * fabsf(weight)))
                for q in range(q, stop if weight else q):
                    touched[n] = column = b.columns[q]
                    n += sums[column] == 0
                    total = sums[column] + weight * b.values[q]
                    sums[column] = total if total else 1e-30  # or it would be listed again
            for j in range(k):
                costs[j], columns[i, j] = INFINITY, -1
            for j in range(n):
                if worse(costs[0], columns[i, 0], -sums[touched[j]], touched[j]):
                    replace_worst(costs, &columns[i, 0], k, -sums[touched[j]], touched[j])
                sums[touched[j]] = 0
            sort_heap(costs, &columns[i, 0], k)
            for j in range(k):
                costs[j] = -costs[j] if columns[i, j] >= 0 else 0


def pair_products(left, right, const int64_t[:, ::1] chosen, float[::1] dense, float[:, ::1] out):
    """The product of each row of `left` with some rows of `right`. A row of -1 gives 0."""
    cdef Csr a = as_csr(left), b = as_csr(right)
    cdef Py_ssize_t i, j, p
    with nogil:
        for i in range(chosen.shape[0]):
            for p in range(a.starts[i], a.starts[i + 1]):
                dense[a.columns[p]] = a.values[p]
            for j in range(chosen.shape[1]):
                if j + 2 < chosen.shape[1] and chosen[i, j + 2] >= 0:
                    prefetch(b.columns + b.starts[chosen[i, j + 2]], 0, 3)
                    prefetch(b.values + b.starts[chosen[i, j + 2]], 0, 3)
                out[i, j] = row_dot(&b, chosen[i, j], &dense[0]) if chosen[i, j] >= 0 else 0
            for p in range(a.starts[i], a.starts[i + 1]):
                dense[a.columns[p]] = 0


def tally(left, right, const int64_t[:, ::1] chosen, int32_t[::1] slots, float[:, :, ::1] out):
    """Add some columns of left @ right to out[..., 0], and keep the largest term in out[..., 1]."""
    cdef Csr a = as_csr(left), b = as_csr(right)
    cdef Py_ssize_t i, j, p, q
    cdef float term
    with nogil:
        for i in range(chosen.shape[0]):
            for j in range(chosen.shape[1]):
                slots[chosen[i, j]] = j + 1
            for p in range(a.starts[i], a.starts[i + 1]):
                for q in range(b.starts[a.columns[p]], b.starts[a.columns[p] + 1]):
                    j = slots[b.columns[q]] - 1
                    if j >= 0:
                        term = a.values[p] * b.values[q]
                        out[i, j, 0] += term
                        out[i, j, 1] = max(out[i, j, 1], term)
            for j in range(chosen.shape[1]):
                slots[chosen[i, j]] = 0


cdef inline int bin_of(float value, float largest) noexcept nogil:
    """Eight bins to each halving. The bits of a positive float rise with it."""
    cdef uint32_t ours, theirs
    value = fabsf(value)
    memcpy(&ours, &value, 4)
    memcpy(&theirs, &largest, 4)
    return min((theirs - ours) >> 20, N_BINS - 1)


def sort_lists(matrix, int32_t[::1] columns, float[::1] values):
    """Copy each row's entries in falling order of size, near enough for `top_products`."""
    cdef Csr a = as_csr(matrix)
    cdef Py_ssize_t i, j, p, n_rows = len(matrix[0]) - 1
    cdef int64_t[N_BINS + 1] places
    cdef float largest
    with nogil:
        for i in range(n_rows):
            largest = 0
            memset(places, 0, sizeof(places))
            for p in range(a.starts[i], a.starts[i + 1]):
                largest = max(largest, fabsf(a.values[p]))
            for p in range(a.starts[i], a.starts[i + 1]):
                places[bin_of(a.values[p], largest) + 1] += 1
            places[0] = a.starts[i]
            for j in range(N_BINS):
                places[j + 1] += places[j]
            for p in range(a.starts[i], a.starts[i + 1]):
                j = bin_of(a.values[p], largest)
                columns[places[j]], values[places[j]] = a.columns[p], a.values[p]
                places[j] += 1
