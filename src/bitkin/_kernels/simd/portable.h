/* Plain C, for any CPU. */
#pragma once

#include "tier.h"

static int bk_supported_portable(void) { return 1; }

static inline int32_t bk_distance_portable(const uint64_t *a, const uint64_t *b, size_t words) {
    int32_t total = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t x = a[w] ^ b[w];
        x -= (x >> 1) & 0x5555555555555555u;
        x = (x & 0x3333333333333333u) + ((x >> 2) & 0x3333333333333333u);
        x = (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu;
        total += (int32_t)((x * 0x0101010101010101u) >> 56);
    }
    return total;
}

static int32_t bk_distances_portable(const uint64_t *query, const uint64_t *rows, size_t n,
                                     size_t words, int32_t *out) {
    int32_t least = INT32_MAX;
    for (size_t i = 0; i < n; i++) {
        out[i] = bk_distance_portable(query, rows + i * words, words);
        least = bk_min(least, out[i]);
    }
    return least;
}

static const bk_tier bk_tier_portable = {
    .name = "portable", .supported = bk_supported_portable,
    .seconds_a_word = 7e-10, .seconds_a_weighted_word = 5e-9,
    .distance = bk_distance_portable,
    .distances = bk_distances_portable,
};
#define BK_FASTEST bk_tier_portable
