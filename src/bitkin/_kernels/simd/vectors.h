/* Sums over a float32 query and one stored vector. Like floats.h, it is plain C, compiled for the
 * baseline and for AVX2, and the two agree to the bit. */
#pragma once

#include "floats.h"

enum { BK_FLOAT32, BK_FLOAT16, BK_INT8 };

BK_INLINE float bk_from_half(uint16_t half) {
    union { uint32_t bits; float value; } x, small;
    uint32_t size = half & 0x7fff;
    small.value = (float)(int32_t)size * 0x1p-24f; /* subnormal halves count in these steps */
    /* Move the exponent from a bias of 15 to one of 127, or for infinity and NaN to all ones. */
    x.bits = (size << 13) + (size >= 0x7c00 ? 224u << 23 : 112u << 23);
    x.bits = (size < 0x400 ? small.bits : x.bits) | (uint32_t)(half & 0x8000) << 16;
    return x.value;
}

BK_INLINE void bk_compare_run(const float *restrict query, const void *restrict vector, float scale,
                              size_t first, size_t n, int type, int gaps, float *restrict dots, float *restrict squares) {
    BK_UNROLL(1) /* unrolled whole, the loop would not be vectorised */
    for (size_t j = 0; j < n; j++) {
        float x = type == BK_FLOAT32   ? ((const float *)vector)[first + j]
                  : type == BK_FLOAT16 ? bk_from_half(((const uint16_t *)vector)[first + j])
                                       : (float)((const int8_t *)vector)[first + j];
        x *= scale;
        if (gaps) x -= query[first + j];
        else dots[j] += x * query[first + j];
        squares[j] += x * x;
    }
}

BK_INLINE void bk_compare_as(const float *query, const void *vector, float scale, size_t n, int type,
                             int gaps, float out[2]) {
    enum { LANES = 32 };
    float dots[LANES] = {0}, squares[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= n; i += LANES) bk_compare_run(query, vector, scale, i, LANES, type, gaps, dots, squares);
    bk_compare_run(query, vector, scale, i, n - i, type, gaps, dots, squares);
    BK_UNROLL(5)
    for (int half = LANES / 2; half; half /= 2)
        for (int j = 0; j < half; j++) dots[j] += dots[j + half], squares[j] += squares[j + half];
    out[0] = dots[0], out[1] = squares[0];
}

BK_INLINE void bk_compare_body(const float *query, const void *vector, float scale, size_t n, int type,
                               int gaps, float out[2]) {
    BK_UNROLL(6)
    for (int i = 0; i < 6; i++) /* each case is compiled with constants */
        if (i == 2 * type + gaps) bk_compare_as(query, vector, scale, n, i / 2, i % 2, out);
}

BK_WIDE static void bk_compare_wide(const float *query, const void *vector, float scale, size_t n,
                                    int type, int gaps, float out[2]) {
    bk_compare_body(query, vector, scale, n, type, gaps, out);
}

/* Writes the inner product and the vector's sum of squares, or with `gaps`, 0 and the sum of
 * squared differences. The vector is first multiplied by `scale`. */
static inline void bk_compare(int wide, const float *query, const void *vector, float scale, size_t n,
                              int type, int gaps, float out[2]) {
    if (wide) bk_compare_wide(query, vector, scale, n, type, gaps, out);
    else bk_compare_body(query, vector, scale, n, type, gaps, out);
}
