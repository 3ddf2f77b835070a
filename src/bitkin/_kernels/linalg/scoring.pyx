"""Label scores from sparse weights, fused with the choice of each row's best."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .heap cimport replace_worst, sort_heap


def score_and_select(
    const int64_t[::1] indptr, const int32_t[::1] features, const float[::1] values,
    const int64_t[::1] weight_indptr, const int32_t[::1] labels, const float[::1] weights,
    float[:, ::1] scores, float[:, ::1] top_scores, int64_t[:, ::1] top_labels,
):
    """Add the product of two CSR matrices to `scores`, and list each row's highest while it is
    in cache. Ties go to the lower label. The lists may have no columns."""
    cdef Py_ssize_t i, j, p, q, k = top_scores.shape[1]
    cdef float value
    cdef float *row
    cdef float *costs
    with nogil:
        for i in range(scores.shape[0]):
            row, costs = &scores[i, 0], &top_scores[i, 0]
            for p in range(indptr[i], indptr[i + 1]):
                value = values[p]
                for q in range(weight_indptr[features[p]], weight_indptr[features[p] + 1]):
                    row[labels[q]] += value * weights[q]
            if not k:
                continue
            for j in range(k):
                costs[j], top_labels[i, j] = INFINITY, -1
            for j in range(scores.shape[1]):
                if -row[j] < costs[0]:
                    replace_worst(costs, &top_labels[i, 0], k, -row[j], j)
            sort_heap(costs, &top_labels[i, 0], k)
            for j in range(k):
                costs[j] = -costs[j]
