"""Triplets from the Hamming distances inside a batch, and the sum of their gradients."""

from cython cimport floating
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint32_t

import numpy as np


cdef enum:
    COLUMN_BITS = 14  # a key is distance << COLUMN_BITS | column, and fits 31 bits

MAX_BATCH = 1 << COLUMN_BITS


cdef inline int32_t nearest_dissimilar(
    const int32_t *distances, const int8_t *relation, int32_t n, int32_t beyond, int32_t salt
) noexcept nogil:
    """The nearest dissimilar column farther than `beyond`, or -1.

    The least key wins, and keys that do not qualify are set to the greatest, with no branch. The
    random `salt` is xored into the columns, so that ties do not all go to the first.
    """
    cdef int32_t j, key, best = INT32_MAX
    for j in range(n):
        key = distances[j] << COLUMN_BITS | (j ^ salt)
        key |= -<int32_t>((relation[j] >= 0) | (distances[j] <= beyond)) & INT32_MAX
        best = min(best, key)
    return -1 if best == INT32_MAX else (best ^ salt) & ((1 << COLUMN_BITS) - 1)


def mine_triplets(
    const int32_t[:, ::1] distances,
    const int8_t[:, ::1] relation,
    Py_ssize_t n_candidates,
    const uint32_t[::1] random,
    int64_t[:, ::1] out,
):
    """Write at most one (anchor, similar, dissimilar) for each anchor, and return how many.

    relation[a, j] is positive where j is similar to a, and negative where it is dissimilar.
    The similar row is the nearest of `n_candidates` consecutive ones, from a random start. The
    dissimilar row is the nearest that is farther than it, or failing that the nearest of all.
    """
    cdef int32_t n = distances.shape[1], j, n_similar, place, pos, neg, salt
    cdef int32_t[::1] similar = np.empty(n + 1, np.int32)
    cdef const int32_t *row
    cdef Py_ssize_t a, count = 0
    with nogil:
        for a in range(distances.shape[0]):
            row, n_similar = &distances[a, 0], 0
            for j in range(n):
                similar[n_similar] = j
                n_similar += relation[a, j] > 0
            if not n_similar:
                continue
            place = (random[a] >> COLUMN_BITS) % n_similar
            pos = similar[place]
            for _ in range(min(n_candidates, n_similar) - 1):
                place = place + 1 if place + 1 < n_similar else 0
                pos = similar[place] if row[similar[place]] < row[pos] else pos
            salt = random[a] & ((1 << COLUMN_BITS) - 1)
            neg = nearest_dissimilar(row, &relation[a, 0], n, row[pos], salt)
            if neg < 0:
                neg = nearest_dissimilar(row, &relation[a, 0], n, -1, salt)
            if neg >= 0:
                out[count, 0], out[count, 1], out[count, 2] = a, pos, neg
                count += 1
    return count


def add_rows(const floating[:, ::1] values, const int64_t[:] rows, floating[:, ::1] out):
    """out[rows[i]] += values[i], where rows may repeat."""
    cdef Py_ssize_t i, j
    cdef floating *target
    with nogil:
        for i in range(values.shape[0]):
            target = &out[rows[i], 0]
            for j in range(values.shape[1]):
                target[j] += values[i, j]
