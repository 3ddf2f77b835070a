/* The float32 loops that gain from wide vectors. Each is written once, in plain C, and compiled
 * for the baseline and for AVX2. Neither fuses a multiply and an add, so they agree to the bit. */
#pragma once

#include "tier.h"

#define BK_WIDE BK_TARGET("avx2")

typedef struct {
    const int64_t *indptr;
    const int32_t *indices;
    const float *data;
    size_t n_rows;
} bk_csr;

/* ---- out = sparse @ dense, where rows of dense and out have `width` columns ---- */

/* `n_vectors` is a constant, so a row's sums stay in registers. */
BK_INLINE void bk_product_strip(bk_csr a, const float *dense, size_t width, int n_vectors,
                                float *out) {
    int64_t last = a.indptr[a.n_rows] - 1;
    for (size_t i = 0; i < a.n_rows; i++) {
        bk_float8 sums[8] = {{0}};
        for (int64_t p = a.indptr[i]; p < a.indptr[i + 1]; p++) {
            /* Rows are short, and the CPU does not guess its way past their ends. */
            const float *ahead = dense + a.indices[p + 12 < last ? p + 12 : last] * width;
            for (int v = 0; v < n_vectors; v += 2) bk_prefetch(ahead + 8 * v);
            const bk_float8 *row = (const bk_float8 *)(dense + a.indices[p] * width);
            BK_UNROLL(8)
            for (int v = 0; v < n_vectors; v++) sums[v] += a.data[p] * row[v];
        }
        BK_UNROLL(8)
        for (int v = 0; v < n_vectors; v++) ((bk_float8 *)(out + i * width))[v] = sums[v];
    }
}

BK_INLINE void bk_product_body(bk_csr a, const float *dense, size_t width, int wide, float *out) {
    size_t j = 0;
    for (; wide && j + 64 <= width; j += 64) bk_product_strip(a, dense + j, width, 8, out + j);
    for (; j + 32 <= width; j += 32) bk_product_strip(a, dense + j, width, 4, out + j);
    for (; j + 8 <= width; j += 8) bk_product_strip(a, dense + j, width, 1, out + j);
    if (j < width && width >= 8) { /* the last strip overlaps the one before */
        bk_product_strip(a, dense + width - 8, width, 1, out + width - 8);
        return;
    }
    for (; j < width; j++)
        for (size_t i = 0; i < a.n_rows; i++) {
            float sum = 0;
            for (int64_t p = a.indptr[i]; p < a.indptr[i + 1]; p++)
                sum += a.data[p] * dense[a.indices[p] * width + j];
            out[i * width + j] = sum;
        }
}

BK_WIDE static void bk_product_wide(bk_csr a, const float *dense, size_t width, float *out) {
    bk_product_body(a, dense, width, 1, out);
}

static inline void bk_product(int wide, bk_csr a, const float *dense, size_t width, float *out) {
    if (wide) bk_product_wide(a, dense, width, out);
    else bk_product_body(a, dense, width, 0, out);
}

/* ---- One ADMM step for an L1 term; see admm.pyx ---- */

BK_INLINE float bk_clip(float x, float limit) {
    x = x < limit ? x : limit;
    return x > -limit ? x : -limit;
}

BK_INLINE void bk_admm_run(float *restrict product, float *restrict state, size_t n, float threshold,
                           float *restrict primal, float *restrict dual) {
    BK_UNROLL(2) /* unrolled whole, the loop would not be vectorised */
    for (size_t j = 0; j < n; j++) {
        float old_d = bk_clip(state[j], threshold), old_z = state[j] - old_d;
        float sum = product[j] + old_d, d = bk_clip(sum, threshold), z = sum - d;
        state[j] = sum;
        product[j] = z - d;
        primal[j] += (d - old_d) * (d - old_d);
        dual[j] += (z - old_z) * (z - old_z);
    }
}

BK_INLINE void bk_admm_body(float *product, float *state, size_t n, float threshold,
                            double residuals[2]) {
    enum { LANES = 16, SPAN = 256 * LANES }; /* float sums are short, and then added as doubles */
    for (size_t first = 0; first < n; first += SPAN) {
        float primal[LANES] = {0}, dual[LANES] = {0};
        size_t i = first, end = n - first < SPAN ? n : first + SPAN;
        for (; i + LANES <= end; i += LANES) {
            bk_prefetch((const void *)((uintptr_t)(product + i) + 2048));
            bk_prefetch((const void *)((uintptr_t)(state + i) + 2048));
            bk_admm_run(product + i, state + i, LANES, threshold, primal, dual);
        }
        for (; i < end; i++) bk_admm_run(product + i, state + i, 1, threshold, primal, dual);
        for (int j = 0; j < LANES; j++) residuals[0] += primal[j], residuals[1] += dual[j];
    }
}

BK_WIDE static void bk_admm_wide(float *product, float *state, size_t n, float threshold,
                                 double residuals[2]) {
    bk_admm_body(product, state, n, threshold, residuals);
}

static inline void bk_admm(int wide, float *product, float *state, size_t n, float threshold,
                           double residuals[2]) {
    if (wide) bk_admm_wide(product, state, n, threshold, residuals);
    else bk_admm_body(product, state, n, threshold, residuals);
}
