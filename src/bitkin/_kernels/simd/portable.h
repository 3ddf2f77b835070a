/* Plain C, for any CPU. */
#pragma once

#include "columns.h"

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

static int bk_count_misses_portable(const uint64_t *block, const int64_t *columns,
                                    size_t n_columns, size_t n_digits, bk_counts *counts) {
    return bk_count_misses(block, columns, n_columns, n_digits, counts);
}

BK_INLINE float bk_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

static void bk_estimate_portable(const uint8_t *tables, const bk_blocks *list, const bk_terms *terms,
                                 float *out) {
    const uint8_t *block = list->blocks;
    size_t bytes = list->width / 8;
    for (size_t b = 0; b < list->n_blocks; b++, block += bk_block_size(list->width))
        for (size_t i = 0; i < BK_POSTINGS; i++) {
            uint32_t sum = 0, factors;
            for (size_t j = 0; j < bytes; j++) {
                uint8_t signs = block[BK_POSTINGS * j + i];
                sum += tables[16 * j + (signs & 15)] + tables[16 * (bytes + j) + (signs >> 4)];
            }
            memcpy(&factors, block + BK_POSTINGS * bytes + 4 * i, 4);
            float f = bk_from_bits(factors & 0xffff0000u), g = bk_from_bits(factors << 16);
            *out++ = (terms->base + terms->weight * g) - f * (terms->step * (float)sum + terms->offset);
        }
}

static size_t bk_at_most_portable(const float *values, size_t n, float limit, uint32_t *places) {
    size_t found = 0;
    for (size_t i = 0; i < n; i++) {
        places[found] = (uint32_t)i;
        found += values[i] <= limit;
    }
    return found;
}

static int32_t bk_dot_portable(const int16_t *query, const int8_t *row, size_t width) {
    int32_t sum = 0;
    for (size_t j = 0; j < width; j++) sum += query[j] * (2 * row[j] + (row[width + j / 8] >> j % 8 & 1));
    return sum;
}

static const bk_tier bk_tier_portable = {
    .name = "portable", .supported = bk_supported_portable,
    .seconds_a_word = 7e-10, .seconds_a_weighted_word = 5e-9,
    .distance = bk_distance_portable,
    .distances = bk_distances_portable,
    .count_misses = bk_count_misses_portable,
    .estimate = bk_estimate_portable, .at_most = bk_at_most_portable, .dot = bk_dot_portable,
};
#define BK_FASTEST bk_tier_portable
