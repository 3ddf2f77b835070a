"""All pairwise Hamming distances."""

from libc.stdint cimport int32_t, uint64_t

from ..simd.dispatch cimport Tier, get_tier


def fill_distances(
    int tier_number, const uint64_t[:, ::1] a, const uint64_t[:, ::1] b, int32_t[:, :] out
):
    """Set out[i, j] to the distance from a[i] to b[j]. Each row of `out` is contiguous."""
    cdef const Tier *tier = get_tier(tier_number)
    cdef Py_ssize_t words = a.shape[1], first = 0, i, count
    cdef Py_ssize_t tile = max(64, 16384 // words)  # 128 KiB of b stays in cache for all of a
    with nogil:
        while first < b.shape[0]:
            count = min(tile, b.shape[0] - first)
            for i in range(a.shape[0]):
                tier.distances(&a[i, 0], &b[first, 0], count, words, &out[i, first])
            first += count
