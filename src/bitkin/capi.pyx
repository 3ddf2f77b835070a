"""The kernels that other Cython code may call. capi.pxd describes them."""

from libc.stdlib cimport free, malloc

from ._kernels.simd.dispatch cimport Tier, get_tier
from ._kernels.hashing.triplet cimport any_loss_codes, hinge_codes, table_size

from ._util.simd import tier_number, wide_vectors


cdef extern from "simd/floats.h" nogil:
    float bk_clip(float, float)
    void bk_admm(int, float *, float *, size_t, float, double *)


__all__ = ["API_VERSION"]

API_VERSION = VERSION

cdef const Tier *tier = get_tier(tier_number())
cdef bint wide = wide_vectors()


cdef int version() noexcept nogil:
    return VERSION


cdef const char *simd_tier() noexcept nogil:
    return tier.name


cdef int32_t hamming_distance(const uint64_t *a, const uint64_t *b, size_t n_words) noexcept nogil:
    return tier.distance(a, b, n_words)


cdef void hamming_distances(
    const uint64_t *query, const uint64_t *codes, size_t n_codes, size_t n_words, int32_t *out
) noexcept nogil:
    tier.distances(query, codes, n_codes, n_words, out)


cdef int infer_hinge(
    const float *f, const float *f_pos, const float *f_neg, size_t n_bits, double margin,
    int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil:
    cdef float *scratch = <float *>malloc((2 * n_bits + 1) * sizeof(float))
    if not scratch:
        return -1
    hinge_codes(f, f_pos, f_neg, n_bits, margin, scratch, g, g_pos, g_neg)
    free(scratch)
    return 0


cdef int infer_any_loss(
    const float *f, const float *f_pos, const float *f_neg, size_t n_bits, const double *loss,
    int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil:
    cdef size_t size = table_size(n_bits)
    cdef double *table = <double *>malloc(size * sizeof(double) + n_bits * sizeof(float))
    if not table:
        return -1
    any_loss_codes(f, f_pos, f_neg, n_bits, loss, table, <float *>(table + size), g, g_pos, g_neg)
    free(table)
    return 0


cdef void soft_threshold(const float *x, size_t n, float threshold, float *out) noexcept nogil:
    cdef size_t i
    for i in range(n):
        out[i] = x[i] - bk_clip(x[i], threshold)


cdef void admm_update(
    float *product, float *state, size_t n, float threshold, double *residuals
) noexcept nogil:
    residuals[0] = residuals[1] = 0
    bk_admm(wide, product, state, n, threshold, residuals)
