/* AVX2, which has no vector popcount: both paths look nibbles up with VPSHUFB. */
#pragma once

#include <immintrin.h>

#include "popcnt.h"

#define BK_AVX2 BK_TARGET("avx2,popcnt")
#define BK_NIBBLE_COUNTS 0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4

static int bk_supported_avx2(void) {
    return bk_cpu_has("avx2") && bk_supported_popcnt();
}

BK_AVX2 BK_INLINE __m256i bk_load_avx2(const void *p) { return _mm256_loadu_si256(p); }

BK_AVX2 BK_INLINE __m256i bk_low_nibbles_avx2(__m256i x) {
    return _mm256_and_si256(x, _mm256_set1_epi8(15));
}

BK_AVX2 BK_INLINE __m256i bk_high_nibbles_avx2(__m256i x) {
    return bk_low_nibbles_avx2(_mm256_srli_epi16(x, 4));
}

/* ---- The row-major path ---- */

/* The distance between a and b in each 64-bit lane. */
BK_AVX2 BK_INLINE __m256i bk_lane_distances_avx2(__m256i a, __m256i b) {
    __m256i x = _mm256_xor_si256(a, b);
    /* VPSADBW sums absolute differences, so (4 + low count) and (4 - high count) need no add. */
    __m256i counts = _mm256_broadcastsi128_si256(_mm_setr_epi8(BK_NIBBLE_COUNTS));
    __m256i four = _mm256_set1_epi8(4);
    return _mm256_sad_epu8(
        _mm256_shuffle_epi8(_mm256_add_epi8(four, counts), bk_low_nibbles_avx2(x)),
        _mm256_shuffle_epi8(_mm256_sub_epi8(four, counts), bk_high_nibbles_avx2(x)));
}

/* Four lanes that sum to the distance of one row. */
BK_AVX2 BK_INLINE __m256i bk_row_lanes_avx2(const uint64_t *query, const uint64_t *row,
                                            size_t words) {
    __m256i sum = _mm256_setzero_si256();
    size_t w = 0;
    for (; w + 4 <= words; w += 4)
        sum = _mm256_add_epi64(
            sum, bk_lane_distances_avx2(bk_load_avx2(query + w), bk_load_avx2(row + w)));
    if (w < words) {
        /* The load runs into the next row, which the caller makes sure exists. */
        __m256i tail = _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)(words & 3)),
                                          _mm256_setr_epi64x(0, 1, 2, 3));
        __m256i q = _mm256_setr_epi64x((long long)query[w], words & 2 ? (long long)query[w + 1] : 0,
                                       (long long)query[words - 1], 0);
        sum = _mm256_add_epi64(
            sum, _mm256_and_si256(tail, bk_lane_distances_avx2(q, bk_load_avx2(row + w))));
    }
    return sum;
}

/* Interleaves two vectors of small 64-bit sums as 32-bit ones. */
BK_AVX2 BK_INLINE __m256i bk_zip_avx2(__m256i a, __m256i b) {
    return _mm256_or_si256(a, _mm256_slli_epi64(b, 32));
}

/* In each 128-bit half: the sum of a's two 64-bit lanes, then of b's. */
BK_AVX2 BK_INLINE __m256i bk_fold_avx2(__m256i a, __m256i b) {
    return _mm256_add_epi32(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
}

BK_AVX2 BK_INLINE __m256i bk_eight_rows_avx2(const uint64_t *query, const uint64_t *rows,
                                             size_t words) {
    __m256i v[8] = {0};
    if (words <= 2) {
        long long first = (long long)query[0], last = (long long)query[words - 1];
        __m256i q = _mm256_setr_epi64x(first, last, first, last);
        for (size_t i = 0; i < 2 * words; i++)
            v[i] = bk_lane_distances_avx2(q, bk_load_avx2(rows + 4 * i));
        /* Packing narrows the 64-bit sums to 32 bits, and leaves the rows out of order. */
        __m256i a = _mm256_packus_epi32(v[0], v[1]);
        if (words == 1) return _mm256_permute4x64_epi64(a, 0xd8);
        return _mm256_permutevar8x32_epi32(_mm256_hadd_epi32(a, _mm256_packus_epi32(v[2], v[3])),
                                           _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    }
    BK_UNROLL(8)
    for (size_t i = 0; i < 8; i++) v[i] = bk_row_lanes_avx2(query, rows + i * words, words);
    __m256i a = bk_fold_avx2(bk_zip_avx2(v[0], v[1]), bk_zip_avx2(v[2], v[3]));
    __m256i b = bk_fold_avx2(bk_zip_avx2(v[4], v[5]), bk_zip_avx2(v[6], v[7]));
    return _mm256_add_epi32(_mm256_permute2x128_si256(a, b, 0x20),
                            _mm256_permute2x128_si256(a, b, 0x31));
}

BK_AVX2 BK_INLINE int32_t bk_rows_avx2(const uint64_t *restrict query, const uint64_t *rows,
                                       size_t n, size_t words, int32_t *restrict out) {
    size_t spare = words > 2 && words % 4; /* a ragged row is read past its end */
    __m256i least = _mm256_set1_epi32(INT32_MAX);
    size_t i = 0;
    BK_UNROLL(2)
    for (; i + 8 + spare <= n; i += 8) {
        bk_prefetch_ahead(rows + i * words, 8 * words);
        __m256i d = bk_eight_rows_avx2(query, rows + i * words, words);
        _mm256_storeu_si256((__m256i *)(out + i), d);
        least = _mm256_min_epi32(least, d);
    }
    int32_t lanes[8], result = bk_rows_popcnt(query, rows + i * words, n - i, words, out + i);
    _mm256_storeu_si256((__m256i *)lanes, least);
    for (int j = 0; j < 8; j++) result = bk_min(result, lanes[j]);
    return result;
}

BK_AVX2 static int32_t bk_distances_avx2(const uint64_t *query, const uint64_t *rows, size_t n,
                                         size_t words, int32_t *out) {
    switch (words) { /* common widths are unrolled, with the query in registers */
    case 1: return bk_rows_avx2(query, rows, n, 1, out);
    case 2: return bk_rows_avx2(query, rows, n, 2, out);
    case 3: return bk_rows_avx2(query, rows, n, 3, out);
    case 4: return bk_rows_avx2(query, rows, n, 4, out);
    case 6: return bk_rows_avx2(query, rows, n, 6, out);
    case 8: return bk_rows_avx2(query, rows, n, 8, out);
    case 12: return bk_rows_avx2(query, rows, n, 12, out);
    case 16: return bk_rows_avx2(query, rows, n, 16, out);
    default: return bk_rows_avx2(query, rows, n, words, out);
    }
}

/* Short codes in cache are bound by arithmetic, so it pays not to put their distances in order. */
BK_AVX2 BK_INLINE int32_t bk_least_short_avx2(const uint64_t *query, const uint64_t *rows,
                                              size_t n_words, size_t words) {
    long long first = (long long)query[0], last = (long long)query[words - 1];
    __m256i q = _mm256_setr_epi64x(first, last, first, last), least = _mm256_set1_epi32(INT32_MAX);
    BK_UNROLL(4)
    for (size_t i = 0; i < n_words; i += 8) {
        bk_prefetch_ahead(rows + i, 8);
        __m256i a = bk_lane_distances_avx2(q, bk_load_avx2(rows + i));
        __m256i b = bk_lane_distances_avx2(q, bk_load_avx2(rows + i + 4));
        least = _mm256_min_epi32(least, words == 1 ? _mm256_min_epi32(a, b) : bk_fold_avx2(a, b));
    }
    int32_t lanes[8];
    _mm256_storeu_si256((__m256i *)lanes, least);
    return bk_min(bk_min(lanes[0], lanes[2]), bk_min(lanes[4], lanes[6]));
}

BK_AVX2 static int32_t bk_least_avx2(const uint64_t *query, const uint64_t *rows, size_t n,
                                     size_t words) {
    if (words > 2 || n % 8) return 0;
    return words == 1 ? bk_least_short_avx2(query, rows, n, 1)
                      : bk_least_short_avx2(query, rows, 2 * n, 2);
}

/* ---- The tiled path ----
 *
 * One VPSHUFB serves two queries. For nibbles x and q, the parity of their distance d is
 * known from their own parities, so that
 *
 *     d = 2 h + odd(x) - odd(q),    with h in {0, 1, 2}.
 *
 * The odd() terms are summed once per code and once per query; only h is looked up. A table
 * entry holds one query's h in each half of its byte, and eight look-ups are added before
 * the halves are split. Eight could sum to 16, so one table in eight caps h at 1. The cap
 * only lowers a distance, and every hit is counted again exactly. */

/* Up to this width, a code's sum (15 for 32 bits, plus half of 8 odd nibbles) fits a byte. */
#define BK_NARROW_WORDS 6

typedef struct {
    int32_t odd[4];   /* odd nibbles of each of the two queries, and padding */
    __m128i tables[]; /* [nibble] */
} bk_pair_tables_avx2;

typedef struct {
    /* Half of each code's count of odd nibbles, rounded [down, up]: two vectors of bytes for
     * narrow codes, four of 16-bit lanes for wide ones. AVX2 compares only signed numbers, so
     * all sums count up from the least value of their type. */
    __m256i half_odd[2][4];
    __m256i planes[][2]; /* [nibble][32 codes] */
} bk_block_avx2;

static size_t bk_pair_bytes_avx2(size_t words) { return sizeof(bk_pair_tables_avx2) + words * 256; }
static size_t bk_group_bytes_avx2(size_t words) { return BK_GROUP / 2 * bk_pair_bytes_avx2(words); }
static size_t bk_block_bytes_avx2(size_t words) { return sizeof(bk_block_avx2) + words * 1024; }

BK_AVX2 static void bk_prepare_group_avx2(const uint64_t *queries, size_t words, uint8_t *group) {
    const __m128i values = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m128i counts = _mm_setr_epi8(BK_NIBBLE_COUNTS);
    const __m128i odd_x = _mm_and_si128(counts, _mm_set1_epi8(1));
    memset(group, 0, bk_group_bytes_avx2(words));
    for (int i = 0; i < BK_GROUP; i++) {
        bk_pair_tables_avx2 *pair = (void *)(group + i / 2 * bk_pair_bytes_avx2(words));
        for (size_t first = 0; first < 16 * words; first += 8) {
            uint64_t bits = queries[i * words + first / 16] >> (first % 16 * 4);
            for (int j = 0, capped = 0; j < 8; j++, bits >>= 4) {
                int q = bits & 15, odd_q = bk_popcount((unsigned)q) & 1;
                /* Prefer to cap an even q, for which only the complement of q has h = 2. */
                int cap = (capped == 0) & (odd_q == 0 || j == 7);
                __m128i d = _mm_shuffle_epi8(counts, _mm_xor_si128(values, _mm_set1_epi8((char)q)));
                __m128i twice = _mm_sub_epi8(_mm_add_epi8(d, _mm_set1_epi8((char)odd_q)), odd_x);
                __m128i h = _mm_min_epu8(_mm_srli_epi16(twice, 1), _mm_set1_epi8((char)(2 - cap)));
                __m128i *table = pair->tables + first + j;
                *table = _mm_or_si128(*table, _mm_slli_epi16(h, i % 2 * 4));
                pair->odd[i % 2] += odd_q;
                capped |= cap;
            }
        }
    }
}

/* Splits one word of 32 rows into eight vectors, each one byte of every row. */
BK_AVX2 BK_INLINE void bk_byte_planes_avx2(const uint64_t *column, size_t words, __m256i out[8]) {
    const __m256i pair_up = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
    __m256i a[8], b[8];
    for (size_t i = 0; i < 8; i++) {
        const long long *p = (const long long *)column + 2 * i * words;
        a[i] = _mm256_shuffle_epi8(_mm256_setr_epi64x(p[0], p[words], p[16 * words], p[17 * words]),
                                   pair_up);
    }
    for (size_t i = 0; i < 4; i++) {
        b[i] = _mm256_unpacklo_epi16(a[2 * i], a[2 * i + 1]);
        b[i + 4] = _mm256_unpackhi_epi16(a[2 * i], a[2 * i + 1]);
    }
    for (size_t i = 0; i < 4; i++) {
        a[i / 2 * 4 + i % 2] = _mm256_unpacklo_epi32(b[2 * i], b[2 * i + 1]);
        a[i / 2 * 4 + i % 2 + 2] = _mm256_unpackhi_epi32(b[2 * i], b[2 * i + 1]);
    }
    for (size_t i = 0; i < 4; i++) {
        out[2 * i] = _mm256_unpacklo_epi64(a[2 * i], a[2 * i + 1]);
        out[2 * i + 1] = _mm256_unpackhi_epi64(a[2 * i], a[2 * i + 1]);
    }
}

/* Adds 32 bytes to two vectors of 16-bit lanes, in the order that VPACKSSWB undoes. */
BK_AVX2 BK_INLINE void bk_widen_avx2(__m256i sums[2], __m256i bytes) {
    sums[0] = _mm256_adds_epi16(sums[0], _mm256_unpacklo_epi8(bytes, _mm256_setzero_si256()));
    sums[1] = _mm256_adds_epi16(sums[1], _mm256_unpackhi_epi8(bytes, _mm256_setzero_si256()));
}

BK_AVX2 BK_INLINE void bk_transpose_avx2(const uint64_t *rows, size_t words, bk_block_avx2 *block) {
    const __m256i zero = _mm256_setzero_si256();
    const __m256i parity = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0));
    for (size_t half = 0; half < 2; half++) {
        __m256i odd[2] = {zero, zero};
        for (size_t w = 0; w < words; w++) {
            __m256i bytes[8], count = zero;
            bk_byte_planes_avx2(rows + 32 * half * words + w, words, bytes);
            for (size_t j = 0; j < 16; j++) {
                __m256i x = j % 2 ? bk_high_nibbles_avx2(bytes[j / 2]) : bk_low_nibbles_avx2(bytes[j / 2]);
                block->planes[16 * w + j][half] = x;
                count = _mm256_add_epi8(count, _mm256_shuffle_epi8(parity, x));
            }
            bk_widen_avx2(odd, count);
        }
        for (int up = 0; up < 2; up++) {
            __m256i a = _mm256_srli_epi16(_mm256_add_epi16(odd[0], _mm256_set1_epi16((short)up)), 1);
            __m256i b = _mm256_srli_epi16(_mm256_add_epi16(odd[1], _mm256_set1_epi16((short)up)), 1);
            if (words <= BK_NARROW_WORDS) {
                block->half_odd[up][half] =
                    _mm256_xor_si256(_mm256_packs_epi16(a, b), _mm256_set1_epi8(INT8_MIN));
            } else {
                block->half_odd[up][2 * half] = _mm256_xor_si256(a, _mm256_set1_epi16(INT16_MIN));
                block->half_odd[up][2 * half + 1] = _mm256_xor_si256(b, _mm256_set1_epi16(INT16_MIN));
            }
        }
    }
}

BK_AVX2 static void bk_prepare_block_avx2(const uint64_t *rows, size_t words, uint8_t *block) {
    if (words == 1) bk_transpose_avx2(rows, 1, (bk_block_avx2 *)block);
    else bk_transpose_avx2(rows, words, (bk_block_avx2 *)block);
}

/* Adds h over some words to sums[query of the pair][32 codes]. */
BK_AVX2 BK_INLINE void bk_look_up_avx2(const __m128i *tables, const __m256i (*planes)[2],
                                       size_t words, __m256i sums[2][2]) {
    BK_KEEP_POINTER(tables); /* or GCC hoists the loads, and shuffles to broadcast */
    for (size_t w = 0; w < words; w++, tables += 16, planes += 16) {
        BK_UNROLL(2)
        for (size_t first = 0; first < 16; first += 8) {
            __m256i both[2];
            BK_UNROLL(8)
            for (size_t j = first; j < first + 8; j++) {
                __m256i table = _mm256_broadcastsi128_si256(tables[j]);
                for (int half = 0; half < 2; half++) {
                    __m256i h = _mm256_shuffle_epi8(table, planes[j][half]);
                    both[half] = j > first ? _mm256_add_epi8(both[half], h) : h;
                    /* Left alone, GCC regroups the additions, and spills. */
                    BK_KEEP_VECTOR(both[half]);
                }
            }
            for (int half = 0; half < 2; half++) {
                sums[0][half] = _mm256_add_epi8(sums[0][half], bk_low_nibbles_avx2(both[half]));
                sums[1][half] = _mm256_add_epi8(sums[1][half], bk_high_nibbles_avx2(both[half]));
            }
        }
    }
}

/* Sets near[query of the pair][32 codes] to all ones where a wide code's sum is under the bound. */
BK_AVX2 BK_INLINE void bk_compare_wide_avx2(const __m128i *tables, const bk_block_avx2 *block,
                                            size_t words, const size_t up[2], const __m256i bound[2],
                                            __m256i near[2][2]) {
    __m256i wide[2][4];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++) wide[i][j] = block->half_odd[up[i]][j];
    for (size_t w = 0; w < words; w += 8) { /* 8 words sum to at most 240 */
        __m256i sums[2][2] = {0};
        bk_look_up_avx2(tables + 16 * w, block->planes + 16 * w, words - w < 8 ? words - w : 8, sums);
        for (int i = 0; i < 2; i++)
            for (int half = 0; half < 2; half++) bk_widen_avx2(wide[i] + 2 * half, sums[i][half]);
    }
    for (int i = 0; i < 2; i++)
        for (int half = 0; half < 2; half++)
            near[i][half] = _mm256_packs_epi16(_mm256_cmpgt_epi16(bound[i], wide[i][2 * half]),
                                               _mm256_cmpgt_epi16(bound[i], wide[i][2 * half + 1]));
}

/* With L = limit + odd(query), "2 H + odd(code) < L" is "H + half_odd[L % 2] < ceil(L / 2)". */
BK_AVX2 BK_INLINE bk_hit *bk_pair_avx2(const bk_pair_tables_avx2 *pair, const int32_t *limits,
                                       uint32_t query, const uint8_t *tile, size_t n_blocks,
                                       size_t words, int narrow, bk_hit *hits) {
    __m256i bound[2];
    size_t up[2];
    for (int i = 0; i < 2; i++) {
        int32_t total = limits[i] + pair->odd[i], half = (total + 1) / 2;
        up[i] = total & 1;
        bound[i] = narrow ? _mm256_set1_epi8((char)(half + INT8_MIN))
                          : _mm256_set1_epi16((short)(half + INT16_MIN));
    }
    for (size_t b = 0; b < n_blocks; b++, tile += bk_block_bytes_avx2(words)) {
        const bk_block_avx2 *block = (const bk_block_avx2 *)tile;
        __m256i sums[2][2], near[2][2];
        if (narrow) {
            for (int i = 0; i < 2; i++)
                for (int half = 0; half < 2; half++) sums[i][half] = block->half_odd[up[i]][half];
            bk_look_up_avx2(pair->tables, block->planes, words, sums);
            for (int i = 0; i < 2; i++)
                for (int half = 0; half < 2; half++)
                    near[i][half] = _mm256_cmpgt_epi8(bound[i], sums[i][half]);
        } else {
            bk_compare_wide_avx2(pair->tables, block, words, up, bound, near);
        }
        __m256i any = _mm256_or_si256(_mm256_or_si256(near[0][0], near[0][1]),
                                      _mm256_or_si256(near[1][0], near[1][1]));
        if (!BK_RARELY(_mm256_movemask_epi8(any))) continue;
        for (uint32_t i = 0; i < 2; i++) {
            uint64_t low = (uint32_t)_mm256_movemask_epi8(near[i][0]);
            uint64_t high = (uint32_t)_mm256_movemask_epi8(near[i][1]);
            hits = bk_emit(hits, low | high << 32, query + i, b);
        }
    }
    return hits;
}

BK_AVX2 static bk_hit *bk_filter_avx2(const uint8_t *group, const int32_t *limits, uint32_t query,
                                      const uint8_t *tile, size_t n_blocks, size_t words,
                                      bk_hit *hits) {
    for (uint32_t i = 0; i < BK_GROUP; i += 2, group += bk_pair_bytes_avx2(words)) {
        const bk_pair_tables_avx2 *pair = (const bk_pair_tables_avx2 *)group;
        if (words == 1)
            hits = bk_pair_avx2(pair, limits + i, query + i, tile, n_blocks, 1, 1, hits);
        else if (words <= BK_NARROW_WORDS)
            hits = bk_pair_avx2(pair, limits + i, query + i, tile, n_blocks, words, 1, hits);
        else
            hits = bk_pair_avx2(pair, limits + i, query + i, tile, n_blocks, words, 0, hits);
    }
    return hits;
}

/* ---- Weighted bits ---- */

BK_AVX2 static void bk_split_nibbles_avx2(const uint64_t *rows, size_t words, uint8_t *out) {
    __m256i(*block)[2] = (__m256i(*)[2])out;
    for (size_t half = 0; half < 2; half++)
        for (size_t w = 0; w < words; w++) {
            __m256i bytes[8];
            bk_prefetch_ahead(rows + 32 * (half * words + w), 32);
            bk_byte_planes_avx2(rows + 32 * half * words + w, words, bytes);
            for (size_t j = 0; j < 8; j++) {
                block[16 * w + 2 * j][half] = bk_low_nibbles_avx2(bytes[j]);
                block[16 * w + 2 * j + 1][half] = bk_high_nibbles_avx2(bytes[j]);
            }
        }
}

BK_AVX2 static bk_hit *bk_filter_weighted_avx2(const uint8_t *tables, const int32_t *limits,
                                               const uint8_t *tile, size_t n_blocks, size_t words,
                                               bk_hit *hits) {
    const __m256i *planes = (const __m256i *)tile;
    for (size_t b = 0; b < n_blocks; b++) {
        const __m128i *table = (const __m128i *)tables;
        __m256i wide[4][2] = {0};
        for (size_t w = 0; w < words; w++) {
            __m256i sums[4]; /* [query, 32 codes] */
            BK_UNROLL(16)
            for (int j = 0; j < 16; j++, table += 2, planes += 2)
                BK_UNROLL(4)
                for (int n = 0; n < 4; n++) {
                    __m256i cost = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table[n / 2]), planes[n % 2]);
                    sums[n] = j ? _mm256_adds_epu8(sums[n], cost) : cost;
                    BK_KEEP_VECTOR(sums[n]); /* or GCC makes all look-ups first, and spills */
                }
            for (int n = 0; n < 4; n++) bk_widen_avx2(wide[n], sums[n]);
        }
        for (uint32_t i = 0; i < 2; i++) {
            __m256i limit = _mm256_set1_epi16((short)limits[i]);
            uint64_t mask = 0;
            for (int half = 0; half < 2; half++) {
                __m256i near = _mm256_packs_epi16(_mm256_cmpgt_epi16(limit, wide[2 * i + half][0]),
                                                  _mm256_cmpgt_epi16(limit, wide[2 * i + half][1]));
                mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(near) << 32 * half;
            }
            hits = bk_emit(hits, mask, i, b);
        }
    }
    return hits;
}

BK_AVX2 static int bk_count_misses_avx2(const uint64_t *block, const int64_t *columns,
                                        size_t n_columns, size_t n_digits, bk_counts *counts) {
    return bk_count_misses(block, columns, n_columns, n_digits, counts);
}

#include "avx2_lists.h"

static const bk_tier bk_tier_avx2 = {
    .name = "avx2", .slower = &BK_FASTEST, .supported = bk_supported_avx2, .wide_floats = 1,
    .seconds_a_word = 1e-10, .seconds_a_weighted_word = 2e-10,
    .distance = bk_distance_popcnt,
    .distances = bk_distances_avx2,
    .count_misses = bk_count_misses_avx2,
    .least = bk_least_avx2,
    .min_queries = 4,
    .group_bytes = bk_group_bytes_avx2,
    .block_bytes = bk_block_bytes_avx2,
    .prepare_group = bk_prepare_group_avx2,
    .prepare_block = bk_prepare_block_avx2,
    .filter = bk_filter_avx2,
    .split_nibbles = bk_split_nibbles_avx2,
    .filter_weighted = bk_filter_weighted_avx2,
    .estimate = bk_estimate_avx2, .at_most = bk_at_most_avx2, .dot = bk_dot_avx2,
};
#undef BK_FASTEST
#define BK_FASTEST bk_tier_avx2
