# bitkin's kernels, for other Cython code: `from bitkin cimport capi`. docs/api.md has the rules.
#
# No function needs the GIL, starts a thread or checks its arguments. Outputs overlap no input,
# unless a comment says that they may.

from libc.stdint cimport int8_t, int32_t, uint64_t

# A release that adds a function raises this. None changes or removes one.
cdef enum:
    VERSION = 1

# The version of the bitkin that is running.
cdef int version() noexcept nogil

# The SIMD tier, which is chosen when this module is first imported.
cdef const char *simd_tier() noexcept nogil

# The differing bits between two codes of `n_words` words, from 1 to 1,024.
cdef int32_t hamming_distance(const uint64_t *a, const uint64_t *b, size_t n_words) noexcept nogil

# The same from one query to each of `n_codes` codes that lie one after another.
cdef void hamming_distances(
    const uint64_t *query, const uint64_t *codes, size_t n_codes, size_t n_words, int32_t *out
) noexcept nogil

# bitkin.loss_augmented_inference for one triplet, with the loss max(0, gap + margin). The outputs
# are -1 and +1. Returns 0, or -1 if there is no memory.
cdef int infer_hinge(
    const float *f, const float *f_pos, const float *f_neg, size_t n_bits, double margin,
    int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil

# The same for any loss, given as its 2 n_bits + 1 values at the gaps from -n_bits to n_bits.
cdef int infer_any_loss(
    const float *f, const float *f_pos, const float *f_neg, size_t n_bits, const double *loss,
    int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil

# out = sign(x) max(|x| - threshold, 0). `out` may be `x`.
cdef void soft_threshold(const float *x, size_t n, float threshold, float *out) noexcept nogil

# One fused ADMM step for an L1 term: Z = soft_threshold(product + D), and then D += product - Z.
# `state` holds Z + D, and starts as zeros. `product` is overwritten with Z - D. The squared norms
# of product - Z and of the change in Z are written to residuals[0] and residuals[1].
cdef void admm_update(
    float *product, float *state, size_t n, float threshold, double *residuals
) noexcept nogil
