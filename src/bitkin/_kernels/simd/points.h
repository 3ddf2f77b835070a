/* A vector index's loops over one point of `width` floats, a multiple of 64. Like floats.h, it is
 * plain C, compiled for the baseline, for AVX2 and for AVX-512, which agree to the bit. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "portable.h"
#include "vectors.h"

#define BK_WIDEST BK_TARGET("avx512f,avx512bw")

enum { BK_LANES = 32, BK_MAX_WIDTH = 4096 };

/* Defines `name(wide, ...)`, which runs the build of `name_body(...)` that `wide_floats` names. */
#define BK_UNWRAP(...) __VA_ARGS__
#define BK_BUILDS(type, name, parameters, arguments)                            \
    BK_WIDEST static type name##_widest parameters { return name##_body arguments; } \
    BK_WIDE static type name##_wide parameters { return name##_body arguments; }    \
    static type name##_narrow parameters { return name##_body arguments; }          \
    static inline type name(int wide, BK_UNWRAP parameters) {                       \
        return (wide > 1 ? name##_widest : wide ? name##_wide : name##_narrow) arguments; \
    }

/* Runs the statement for each i below n, with `lane` for i % BK_LANES. Sums that are kept by lane
 * can be vectorised without changing their order. */
#define BK_EACH(n, ...)                                                             \
    for (size_t first_ = 0; first_ < (n); first_ += BK_LANES) {                     \
        BK_UNROLL(1)                                                                \
        for (size_t lane = 0; lane < BK_LANES; lane++) {                            \
            size_t i = first_ + lane;                                               \
            __VA_ARGS__;                                                            \
        }                                                                           \
    }

BK_INLINE float bk_larger(float a, float b) { return a > b ? a : b; }

BK_INLINE float bk_sum_of(float lanes[BK_LANES]) {
    for (int j = 0; j < 8; j++) lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 16] + lanes[j + 24]);
    return ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
}

BK_INLINE float bk_max_of(float lanes[BK_LANES]) {
    BK_UNROLL(5)
    for (int half = BK_LANES / 2; half; half /= 2)
        for (int j = 0; j < half; j++) lanes[j] = bk_larger(lanes[j], lanes[j + half]);
    return lanes[0];
}

/* Adding 1.5 * 2**23 pushes the fraction out of a float, which rounds it to the nearest. */
BK_INLINE int32_t bk_round(float x) { return (int32_t)((x + 0x1.8p23f) - 0x1.8p23f); }

/* ---- Lengths ---- */

/* In doubles, which no float can overflow or underflow. n may be any number. */
BK_INLINE double bk_length_body(const float *x, size_t n) {
    double sums[16] = {0}, total = 0;
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        BK_UNROLL(1)
        for (int j = 0; j < 16; j++) sums[j] += (double)x[i + j] * x[i + j];
    }
    for (; i < n; i++) total += (double)x[i] * x[i];
    for (int j = 0; j < 4; j++) total += (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12]);
    return sqrt(total);
}
BK_BUILDS(double, bk_length, (const float *x, size_t n), (x, n))

BK_INLINE float bk_inner_body(const float *a, const float *b, size_t width) {
    float sums[BK_LANES] = {0};
    BK_EACH(width, sums[lane] += a[i] * b[i])
    return bk_sum_of(sums);
}
BK_BUILDS(float, bk_inner, (const float *a, const float *b, size_t width), (a, b, width))

/* ---- A random rotation, in width * log(width) steps ----
 *
 * A stage multiplies by `signs`, which are all the root of 1/2 in size, and interleaves the sums
 * and differences of the two halves. After log2(width) stages every value has reached every place,
 * and a few more stages make the values close to normal. */

BK_INLINE void bk_stage(const float *restrict x, const float *restrict signs, size_t half, float *restrict y) {
    for (size_t i = 0; i < half; i++) {
        float a = x[i] * signs[i], b = x[half + i] * signs[half + i];
        y[2 * i] = a + b, y[2 * i + 1] = a - b;
    }
}

BK_INLINE int bk_rotate_body(float *x, const float *signs, size_t width) {
    float other[BK_MAX_WIDTH];
    size_t half = width / 64 * 32; /* so the compiler knows that no odd values are left over */
    for (size_t reach = 1; reach < 8 * width; reach *= 4) bk_stage(x, signs, half, other), bk_stage(other, signs + width, half, x);
    return 0;
}
BK_BUILDS(int, bk_rotate, (float *x, const float *signs, size_t width), (x, signs, width))

BK_INLINE void bk_undo_stage(const float *restrict y, const float *restrict signs, size_t half, float *restrict x) {
    for (size_t i = 0; i < half; i++) {
        x[i] = (y[2 * i] + y[2 * i + 1]) * signs[i];
        x[half + i] = (y[2 * i] - y[2 * i + 1]) * signs[half + i];
    }
}

static inline void bk_rotate_back(float *x, const float *signs, size_t width) {
    float other[BK_MAX_WIDTH];
    for (size_t reach = 1; reach < 8 * width; reach *= 4)
        bk_undo_stage(x, signs + width, width / 2, other), bk_undo_stage(other, signs, width / 2, x);
}

/* ---- Whole numbers in place of floats ---- */

typedef struct {
    float step;   /* what 1 stands for */
    float square; /* the squared length before rounding */
} bk_scaling;

/* Rounds x - origin to whole numbers of at most `most` in size. */
BK_INLINE bk_scaling bk_quantise_body(const float *x, const float *origin, size_t width, float most,
                                      int16_t *restrict out) {
    float squares[BK_LANES] = {0}, sizes[BK_LANES] = {0};
    BK_EACH(width, {
        float gap = x[i] - origin[i];
        squares[lane] += gap * gap, sizes[lane] = bk_larger(fabsf(gap), sizes[lane]);
    })
    float step = bk_larger(bk_max_of(sizes), 1e-30f) / most, inverse = 1 / step;
    BK_EACH(width, out[i] = (int16_t)bk_round((x[i] - origin[i]) * inverse))
    return (bk_scaling){step, bk_sum_of(squares)};
}
BK_BUILDS(bk_scaling, bk_quantise,
          (const float *x, const float *origin, size_t width, float most, int16_t *out),
          (x, origin, width, most, out))

/* The point that a row of 9-bit values stands for; see `dot` in tier.h. */
BK_INLINE int bk_expand_body(const int8_t *values, float scale, const float *origin, size_t width,
                             float *restrict out) {
    for (size_t first = 0; first < width; first += 16) {
        uint16_t odd;
        memcpy(&odd, values + width + first / 8, 2);
        BK_UNROLL(1)
        for (size_t j = 0; j < 16; j++) {
            int16_t value = 2 * values[first + j] + ((uint16_t)(odd & bk_single_bits[j]) != 0);
            out[first + j] = origin[first + j] + scale * value;
        }
    }
    return 0;
}
BK_BUILDS(int, bk_expand,
          (const int8_t *values, float scale, const float *origin, size_t width, float *out),
          (values, scale, origin, width, out))

/* The tables of tier.h. Each entry is the sum of four values under a nibble's signs, in steps,
 * plus 31.5 so that none is negative. Returns the step, in units of the query's. */
BK_INLINE float bk_fill_tables_body(const int16_t *query, size_t width, uint8_t *restrict tables) {
    static const int16_t signs[4][16] = {
        {-1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1},
        {-1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1},
        {-1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1},
        {-1, -1, -1, -1, -1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, 1},
    };
    int16_t largest = 2047, scaled[BK_MAX_WIDTH];
    for (size_t t = 0; t < width / 4; t++) {
        int16_t size = 0;
        for (int j = 0; j < 4; j++) size += (int16_t)abs(query[4 * t + j]);
        largest = size > largest ? size : largest;
    }
    /* The sums are made in 64ths of a step, and the largest becomes 31.9 steps. */
    int16_t factor = (int16_t)(2040 * 32768 / largest);
    BK_EACH(width, scaled[i] = (int16_t)((int16_t)(2 * query[i]) * factor >> 16))
    for (size_t t = 0; t < width / 4; t += 2) {
        int16_t sums[32];
        for (int half = 0; half < 2; half++) {
            const int16_t *x = scaled + 4 * (t + half);
            BK_UNROLL(1)
            for (int v = 0; v < 16; v++)
                sums[16 * half + v] = x[0] * signs[0][v] + x[1] * signs[1][v] + x[2] * signs[2][v] + x[3] * signs[3][v];
        }
        BK_EACH(32, tables[16 * t + i] = (uint8_t)((uint16_t)(sums[i] + 2048) >> 6))
    }
    return 64 * 32768.0f / factor;
}
BK_BUILDS(float, bk_fill_tables, (const int16_t *query, size_t width, uint8_t *tables), (query, width, tables))

/* The sum of the query's values under the signs of a code, whose first is the lowest bit. */
BK_INLINE int32_t bk_signed_sum_body(const int16_t *query, const uint16_t *code, size_t width) {
    int32_t total = 0;
    for (size_t i = 0; i < width; i += 64) {
        int16_t sums[16] = {0};
        for (size_t first = i; first < i + 64; first += 16) {
            BK_UNROLL(1)
            for (int j = 0; j < 16; j++) {
                int16_t value = query[first + j];
                sums[j] += code[first / 16] & bk_single_bits[j] ? value : (int16_t)-value;
            }
        }
        for (int j = 0; j < 16; j++) total += sums[j];
    }
    return total;
}
BK_BUILDS(int32_t, bk_signed_sum, (const int16_t *query, const uint16_t *code, size_t width), (query, code, width))

/* ---- An entry of a list (RaBitQ; Gao and Long, SIGMOD 2024) ---- */

BK_INLINE uint32_t bk_high_half(float x) {
    uint32_t bits;
    memcpy(&bits, &x, 4);
    return (bits + 0x8000) & 0xffff0000u;
}

/* Writes entry `slot` of a block, for the point x in the list of `centroid`.
 *
 * With r = x - centroid and s its signs, f = |r|^2 / (r . s) makes f (y . s) an unbiased estimate
 * of y . r, with an error in proportion to |y|. The query's tables give (query - origin) . s, so g
 * holds what turns that into the nearer y = query - centroid. It also holds the part of the cost
 * that does not depend on the query: |r|^2 / 2 + excess, or for the inner product, -(centroid . r). */
BK_INLINE int bk_write_posting_body(const float *x, const float *centroid, const float *origin, size_t width,
                                  int inner, float excess, uint8_t *restrict block, size_t slot) {
    float squares[BK_LANES] = {0}, sizes[BK_LANES] = {0}, shifts[BK_LANES] = {0}, dots[BK_LANES] = {0};
    uint8_t positive[BK_MAX_WIDTH];
    BK_EACH(width, {
        float r = x[i] - centroid[i];
        float shift = centroid[i] - origin[i];
        squares[lane] += r * r, sizes[lane] += fabsf(r), dots[lane] += centroid[i] * r;
        shifts[lane] += r > 0 ? shift : -shift;
        positive[i] = r > 0;
    })
    for (size_t j = 0; j < width / 8; j++) {
        uint32_t low, high;
        memcpy(&low, positive + 4 * j, 4), memcpy(&high, positive + width / 2 + 4 * j, 4);
        /* The product gathers the four bytes' nibbles in its top byte, each a bit further up. */
        block[BK_POSTINGS * j + slot] = (uint8_t)((low | high << 4) * 0x01020408u >> 24);
    }
    float square = bk_sum_of(squares);
    uint32_t f = bk_high_half(square / bk_larger(bk_sum_of(sizes), 1e-30f));
    float g = bk_from_bits(f) * bk_sum_of(shifts) + (inner ? -bk_sum_of(dots) : square / 2 + excess);
    uint32_t factors = f | bk_high_half(g) >> 16;
    memcpy(block + 2 * width + 4 * slot, &factors, 4);
    return 0;
}
BK_BUILDS(int, bk_write_posting,
          (const float *x, const float *centroid, const float *origin, size_t width, int inner, float excess, uint8_t *block, size_t slot),
          (x, centroid, origin, width, inner, excess, block, slot))

/* ---- Selection ---- */

/* A value that at least `count` of the n are no greater than, and few more: the count-th lowest of
 * the lanes' minima. It is infinite if fewer lanes hold a finite value. */
BK_INLINE float bk_low_value_body(const float *values, size_t n, int count) {
    float least[BK_LANES], chosen[BK_LANES];
    int32_t n_lower[BK_LANES] = {0};
    BK_EACH(BK_LANES, least[i] = INFINITY)
    BK_EACH(n, least[lane] = values[i] < least[lane] ? values[i] : least[lane])
    for (int j = 0; j < BK_LANES; j++) BK_EACH(BK_LANES, n_lower[i] += least[j] < least[i])
    BK_EACH(BK_LANES, chosen[i] = n_lower[i] < count ? least[i] : -INFINITY)
    return bk_max_of(chosen);
}
BK_BUILDS(float, bk_low_value, (const float *values, size_t n, int count), (values, n, count))
