"""Compares queries with the stored vectors of their candidates."""

from libc.stdint cimport int64_t, uint8_t

from ..simd.dispatch cimport prefetch


cdef extern from "simd/vectors.h" nogil:
    void bk_compare(int, const float *, const void *, float, size_t, int, int, float *)


def compare(
    bint wide, const float[:, ::1] queries, const uint8_t[:, :] vectors, int kind, bint gaps,
    const int64_t[:, ::1] candidates, float[:, :, ::1] out,
):
    """Write the two sums of vectors.h for each candidate that is not -1.

    Each row of `vectors` is the contiguous bytes of float32, float16 or int8: kind 0, 1 or 2.
    """
    cdef Py_ssize_t i, j, byte, n = candidates.shape[1]
    with nogil:
        for i in range(candidates.shape[0]):
            for j in range(n):
                if j + 2 < n and candidates[i, j + 2] >= 0:
                    for byte in range(0, min(vectors.shape[1], 4096), 64):
                        prefetch(&vectors[candidates[i, j + 2], byte], 0, 3)
                if candidates[i, j] >= 0:
                    bk_compare(
                        wide, &queries[i, 0], &vectors[candidates[i, j], 0], 1, queries.shape[1],
                        kind, gaps, &out[i, j, 0],
                    )
