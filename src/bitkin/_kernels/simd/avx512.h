/* AVX-512 with VPOPCNTDQ: xor, count and add, three operations for 512 bits. */
#ifndef BITKIN_AVX512_H
#define BITKIN_AVX512_H

#include "popcnt.h"

/* The tests define BK_AVX512 themselves, to run this file on emulated intrinsics. */
#ifndef BK_AVX512
#include <immintrin.h>
#define BK_AVX512 __attribute__((target("avx512f,avx512vpopcntdq,popcnt")))
#endif

static int bk_supported_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vpopcntdq") &&
           bk_supported_popcnt();
}

/* The low (0) or high (1) 32 bits of each 64-bit lane of a, then of b. */
BK_AVX512 BK_INLINE __m512i bk_halves_avx512(__m512i a, __m512i b, int high) {
    __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    return _mm512_permutex2var_epi32(a, _mm512_add_epi32(even, _mm512_set1_epi32(high)), b);
}

/* ---- The row-major path ---- */

/* Eight lanes that sum to the distance of one row. Masked-off words are not read. */
BK_AVX512 BK_INLINE __m512i bk_row_lanes_avx512(const uint64_t *query, const uint64_t *row,
                                                size_t words) {
    __m512i sum = _mm512_setzero_si512();
    size_t w = 0;
    for (; w + 8 <= words; w += 8) {
        __m512i x = _mm512_xor_si512(_mm512_loadu_si512(query + w), _mm512_loadu_si512(row + w));
        sum = _mm512_add_epi64(sum, _mm512_popcnt_epi64(x));
    }
    if (w < words) {
        __mmask8 tail = (__mmask8)((1u << (words & 7)) - 1);
        __m512i x = _mm512_xor_si512(_mm512_maskz_loadu_epi64(tail, query + w),
                                     _mm512_maskz_loadu_epi64(tail, row + w));
        sum = _mm512_add_epi64(sum, _mm512_popcnt_epi64(x));
    }
    return sum;
}

/* `lanes` is the row's width where whole rows tile a vector (1, 2 or 4 words), else 8. */
BK_AVX512 BK_INLINE int32_t bk_rows_avx512(const uint64_t *query, const uint64_t *rows, size_t n,
                                           size_t words, size_t lanes, int32_t *restrict out) {
    uint64_t repeated[8];
    for (size_t j = 0; j < 8; j++) repeated[j] = query[lanes < 8 ? j % lanes : 0];
    __m512i q = _mm512_loadu_si512(repeated), least = _mm512_set1_epi32(INT32_MAX);
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        const uint64_t *first = rows + i * words;
        __m512i v[8], pair[2];
        bk_prefetch_ahead(first, 16 * words);
#pragma GCC unroll 8
        for (size_t j = 0; j < lanes; j++) {
            for (size_t h = 0; h < 2; h++)
                pair[h] = lanes < 8 ? _mm512_popcnt_epi64(_mm512_xor_si512(
                                          q, _mm512_loadu_si512(first + 8 * (2 * j + h))))
                                    : bk_row_lanes_avx512(query, first + (2 * j + h) * words, words);
            v[j] = bk_halves_avx512(pair[0], pair[1], 0);
        }
        /* Add neighbouring lanes until each row has one. */
        for (size_t count = lanes / 2; count; count /= 2)
            for (size_t j = 0; j < count; j++)
                v[j] = _mm512_add_epi32(bk_halves_avx512(v[2 * j], v[2 * j + 1], 0),
                                        bk_halves_avx512(v[2 * j], v[2 * j + 1], 1));
        _mm512_storeu_si512(out + i, v[0]);
        least = _mm512_min_epi32(least, v[0]);
    }
    int32_t each[16], result = bk_rows_popcnt(query, rows + i * words, n - i, words, out + i);
    _mm512_storeu_si512(each, least);
    for (int j = 0; j < 16; j++) result = bk_min(result, each[j]);
    return result;
}

BK_AVX512 static int32_t bk_distances_avx512(const uint64_t *query, const uint64_t *rows, size_t n,
                                             size_t words, int32_t *out) {
    switch (words) {
    case 1: return bk_rows_avx512(query, rows, n, 1, 1, out);
    case 2: return bk_rows_avx512(query, rows, n, 2, 2, out);
    case 4: return bk_rows_avx512(query, rows, n, 4, 4, out);
    default: return bk_rows_avx512(query, rows, n, words, 8, out);
    }
}

/* ---- The tiled path ----
 *
 * A vector holds the same 32 bits of 16 codes, so no sum crosses lanes. A block is
 * [32-bit word][4 vectors], and a group is [32-bit word][query]. */

static size_t bk_group_bytes_avx512(size_t words) { return words * 8 * BK_GROUP; }
static size_t bk_block_bytes_avx512(size_t words) { return words * 8 * BK_BLOCK; }

static void bk_prepare_group_avx512(const uint64_t *queries, size_t words, uint8_t *out) {
    int32_t(*group)[BK_GROUP] = (int32_t(*)[BK_GROUP])out;
    for (size_t w = 0; w < 2 * words; w++)
        for (size_t i = 0; i < BK_GROUP; i++)
            group[w][i] = (int32_t)(queries[i * words + w / 2] >> (w % 2 * 32));
}

BK_AVX512 BK_INLINE __m512i bk_column_avx512(const uint64_t *column, size_t words) {
    const long long *p = (const long long *)column;
    if (words == 1) return _mm512_loadu_si512(p);
    return _mm512_set_epi64(p[7 * words], p[6 * words], p[5 * words], p[4 * words], p[3 * words],
                            p[2 * words], p[words], p[0]);
}

BK_AVX512 static void bk_prepare_block_avx512(const uint64_t *rows, size_t words, uint8_t *out) {
    __m512i(*block)[4] = (__m512i(*)[4])out;
    for (size_t v = 0; v < 4; v++)
        for (size_t w = 0; w < words; w++) {
            __m512i a = bk_column_avx512(rows + 16 * v * words + w, words);
            __m512i b = bk_column_avx512(rows + (16 * v + 8) * words + w, words);
            block[2 * w][v] = bk_halves_avx512(a, b, 0);
            block[2 * w + 1][v] = bk_halves_avx512(a, b, 1);
        }
}

BK_AVX512 BK_INLINE void bk_count_avx512(const int32_t group[BK_GROUP], const __m512i codes[4],
                                         int first, __m512i sums[BK_GROUP][4]) {
#pragma GCC unroll 4
    for (int i = 0; i < BK_GROUP; i++) {
        __m512i q = _mm512_set1_epi32(group[i]);
#pragma GCC unroll 4
        for (int v = 0; v < 4; v++) {
            __m512i count = _mm512_popcnt_epi32(_mm512_xor_si512(q, codes[v]));
            sums[i][v] = first ? count : _mm512_add_epi32(sums[i][v], count);
        }
    }
}

BK_AVX512 BK_INLINE bk_hit *bk_blocks_avx512(const int32_t (*group)[BK_GROUP], const int32_t *limits,
                                             uint32_t query, const __m512i (*block)[4],
                                             size_t n_blocks, size_t words, bk_hit *restrict hits) {
    for (size_t b = 0; b < n_blocks; b++, block += 2 * words) {
        __m512i sums[BK_GROUP][4];
        bk_count_avx512(group[0], block[0], 1, sums);
        for (size_t w = 1; w < 2 * words; w++) bk_count_avx512(group[w], block[w], 0, sums);
        /* Moving a mask to a scalar register is slow, so first test the least of four vectors. */
#pragma GCC unroll 4
        for (uint32_t i = 0; i < BK_GROUP; i++) {
            __m512i limit = _mm512_set1_epi32(limits[i]);
            __m512i least = _mm512_min_epi32(_mm512_min_epi32(sums[i][0], sums[i][1]),
                                             _mm512_min_epi32(sums[i][2], sums[i][3]));
            if (__builtin_expect(!_mm512_cmpgt_epi32_mask(limit, least), 1)) continue;
            uint64_t mask = 0;
#pragma GCC unroll 4
            for (int v = 0; v < 4; v++)
                mask |= (uint64_t)_mm512_cmpgt_epi32_mask(limit, sums[i][v]) << (16 * v);
            hits = bk_emit(hits, mask, query + i, b);
        }
    }
    return hits;
}

BK_AVX512 static bk_hit *bk_filter_avx512(const uint8_t *prepared, const int32_t *limits,
                                          uint32_t query, const uint8_t *tile, size_t n_blocks,
                                          size_t words, bk_hit *hits) {
    const int32_t(*group)[BK_GROUP] = (const int32_t(*)[BK_GROUP])prepared;
    const __m512i(*blocks)[4] = (const __m512i(*)[4])tile;
    if (words == 1) return bk_blocks_avx512(group, limits, query, blocks, n_blocks, 1, hits);
    return bk_blocks_avx512(group, limits, query, blocks, n_blocks, words, hits);
}

static const bk_tier bk_tier_avx512 = {
    .name = "avx512",
    .supported = bk_supported_avx512,
    .distance = bk_distance_popcnt,
    .distances = bk_distances_avx512,
    .min_queries = 8,
    .group_bytes = bk_group_bytes_avx512,
    .block_bytes = bk_block_bytes_avx512,
    .prepare_group = bk_prepare_group_avx512,
    .prepare_block = bk_prepare_block_avx512,
    .filter = bk_filter_avx512,
};

#endif
