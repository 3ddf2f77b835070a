/* x86-64 with the scalar POPCNT instruction. The wider x86 tiers use it for single rows. */
#ifndef BITKIN_POPCNT_H
#define BITKIN_POPCNT_H

#include "tier.h"

#define BK_POPCNT __attribute__((target("popcnt")))

static int bk_supported_popcnt(void) { return __builtin_cpu_supports("popcnt"); }

BK_POPCNT static inline int32_t bk_distance_popcnt(const uint64_t *a, const uint64_t *b,
                                                   size_t words) {
    int32_t total = 0;
    for (size_t w = 0; w < words; w++) total += __builtin_popcountll(a[w] ^ b[w]);
    return total;
}

BK_POPCNT BK_INLINE int32_t bk_rows_popcnt(const uint64_t *query, const uint64_t *rows, size_t n,
                                           size_t words, int32_t *restrict out) {
    int32_t least = INT32_MAX;
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++) {
        out[i] = bk_distance_popcnt(query, rows + i * words, words);
        least = bk_min(least, out[i]);
    }
    return least;
}

BK_POPCNT static int32_t bk_distances_popcnt(const uint64_t *query, const uint64_t *rows, size_t n,
                                             size_t words, int32_t *out) {
    /* A constant width keeps a short query in registers. */
    switch (words) {
    case 1: return bk_rows_popcnt(query, rows, n, 1, out);
    case 2: return bk_rows_popcnt(query, rows, n, 2, out);
    case 3: return bk_rows_popcnt(query, rows, n, 3, out);
    case 4: return bk_rows_popcnt(query, rows, n, 4, out);
    default: return bk_rows_popcnt(query, rows, n, words, out);
    }
}

static const bk_tier bk_tier_popcnt = {
    .name = "popcnt",
    .supported = bk_supported_popcnt,
    .distance = bk_distance_popcnt,
    .distances = bk_distances_popcnt,
};

#endif
