"""What a row's neighbours, and its features, say of its candidate labels."""

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t


def count_votes(
    const int64_t[::1] indptr, const int32_t[::1] labels, const int64_t[:, ::1] neighbors,
    const float[:, :, ::1] weights, const int64_t[:, ::1] candidates, int32_t[::1] slots,
    float[:, :, ::1] out,
):
    """Add weights[i, j] to out[i, c] wherever neighbour j has candidate c, but keep the largest
    of the last weight. A neighbour of -1 is none. `slots` has a -1 for each label, and is left so.
    """
    cdef Py_ssize_t i, j, p, w, last = weights.shape[2] - 1
    cdef float *sums
    with nogil:
        for i in range(neighbors.shape[0]):
            for j in range(candidates.shape[1]):
                slots[candidates[i, j]] = j
            for j in range(neighbors.shape[1]):
                if neighbors[i, j] < 0:
                    continue
                for p in range(indptr[neighbors[i, j]], indptr[neighbors[i, j] + 1]):
                    if slots[labels[p]] >= 0:
                        sums = &out[i, slots[labels[p]], 0]
                        for w in range(last):
                            sums[w] += weights[i, j, w]
                        sums[last] = max(sums[last], weights[i, j, last])
            for j in range(candidates.shape[1]):
                slots[candidates[i, j]] = -1


def count_associations(
    const int64_t[::1] indptr, const int32_t[::1] features, const float[::1] values,
    const int64_t[::1] pair_indptr, const int32_t[::1] labels, const float[::1] pair_counts,
    const float[::1] feature_counts, const float[::1] rarities, const float[:, ::1] label_counts,
    const float[:, ::1] own_labels, float own_row, const int64_t[:, ::1] candidates,
    int32_t[::1] slots, float[:, :, ::1] out,
):
    """How strongly each row's features go with each of its candidates in the training rows.

    The second CSR matrix counts the rows that have a feature and a label. `own_labels` and
    `own_row` are what the row itself added to those counts, and a pair must then have two left.
    Of a feature's rows, `precision` is the share that have the label; of the label's rows,
    `recall` is the share that have the feature, times its rarity. `out` gets the largest of each,
    and a sum of each.
    """
    cdef Py_ssize_t i, j, p, q, f
    cdef float both, precision, recall
    cdef float *sums
    with nogil:
        for i in range(candidates.shape[0]):
            for j in range(candidates.shape[1]):
                slots[candidates[i, j]] = j
            for p in range(indptr[i], indptr[i + 1]):
                f = features[p]
                for q in range(pair_indptr[f], pair_indptr[f + 1]):
                    j = slots[labels[q]]
                    if j < 0 or pair_counts[q] - own_labels[i, j] < 2:
                        continue
                    both, sums = pair_counts[q] - own_labels[i, j], &out[i, j, 0]
                    precision = both / (feature_counts[f] - own_row + 2)
                    recall = both / (label_counts[i, j] + 2) * rarities[f]
                    sums[0], sums[1] = max(sums[0], precision), max(sums[1], recall)
                    sums[2] += precision * precision
                    sums[3] += recall * fabsf(values[p])
            for j in range(candidates.shape[1]):
                slots[candidates[i, j]] = -1
