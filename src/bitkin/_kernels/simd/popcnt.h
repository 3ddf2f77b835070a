/* x86-64 with the scalar POPCNT instruction. The wider x86 tiers use it for single rows. */
#pragma once

#include "portable.h"

#define BK_POPCNT BK_TARGET("popcnt")

static int bk_supported_popcnt(void) { return bk_cpu_has("popcnt"); }

BK_POPCNT static inline int32_t bk_distance_popcnt(const uint64_t *a, const uint64_t *b,
                                                   size_t words) {
    int32_t total = 0;
    for (size_t w = 0; w < words; w++) total += bk_popcount(a[w] ^ b[w]);
    return total;
}

BK_POPCNT BK_INLINE int32_t bk_rows_popcnt(const uint64_t *query, const uint64_t *rows, size_t n,
                                           size_t words, int32_t *restrict out) {
    int32_t least = INT32_MAX;
    BK_UNROLL(4)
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
    .name = "popcnt", .slower = &BK_FASTEST, .supported = bk_supported_popcnt,
    .seconds_a_word = 7e-10, .seconds_a_weighted_word = 5e-9,
    .distance = bk_distance_popcnt,
    .distances = bk_distances_popcnt,
    .count_misses = bk_count_misses_portable,
    .estimate = bk_estimate_portable, .at_most = bk_at_most_portable, .dot = bk_dot_portable,
};
#undef BK_FASTEST
#define BK_FASTEST bk_tier_popcnt
