/* AVX-512 as Ice Lake and Zen 4 have it: with bit counts, byte permutes and GFNI. */
#pragma once

#include "popcnt.h"

/* The tests define BK_AVX512 themselves, to run this file on emulated intrinsics. */
#ifndef BK_AVX512
#include <immintrin.h>
#define BK_AVX512 BK_TARGET("avx512f,avx512bw,avx512vbmi,avx512bitalg,avx512vpopcntdq,gfni,popcnt")
#endif

static int bk_supported_avx512(void) {
    return bk_cpu_has("avx512f") && bk_cpu_has("avx512bw") &&
           bk_cpu_has("avx512vbmi") && bk_cpu_has("avx512bitalg") &&
           bk_cpu_has("avx512vpopcntdq") && bk_cpu_has("gfni") &&
           bk_supported_popcnt();
}

/* The low (0) or high (1) 32 bits of each 64-bit lane of a, then of b. */
BK_AVX512 BK_INLINE __m512i bk_halves_avx512(__m512i a, __m512i b, int high) {
    __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    return _mm512_permutex2var_epi32(a, _mm512_add_epi32(even, _mm512_set1_epi32(high)), b);
}

/* ---- The row-major path. It reads in order, and on Zen 4 a prefetch only slows it. ---- */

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
    BK_KEEP_VECTOR(sum); /* or GCC mixes the loads of many rows, and the CPU stops fetching ahead */
    return sum;
}

/* `lanes` is the row's width where whole rows tile a vector (1, 2 or 4 words), else 8. */
BK_AVX512 BK_INLINE int32_t bk_rows_avx512(const uint64_t *query, const uint64_t *rows, size_t n,
                                           size_t words, size_t lanes, int32_t *restrict out) {
    const long long *w = (const long long *)query;
    __m512i q = lanes == 4   ? _mm512_set4_epi64(w[3], w[2], w[1], w[0])
                : lanes == 2 ? _mm512_set4_epi64(w[1], w[0], w[1], w[0])
                             : _mm512_set1_epi64(w[0]);
    __m512i least = _mm512_set1_epi32(INT32_MAX);
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        const uint64_t *first = rows + i * words;
        __m512i v[8], pair[2];
        BK_UNROLL(8)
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
    for (int step = 0; step < 4; step++)
        least = _mm512_min_epi32(bk_halves_avx512(least, least, 0), bk_halves_avx512(least, least, 1));
    int32_t result = _mm_cvtsi128_si32(_mm512_castsi512_si128(least));
    return i == n ? result : bk_min(result, bk_rows_popcnt(query, rows + i * words, n - i, words, out + i));
}

BK_AVX512 static int32_t bk_distances_avx512(const uint64_t *query, const uint64_t *rows, size_t n,
                                             size_t words, int32_t *out) {
    switch (words) { /* common widths are unrolled, with the query in registers */
    case 1: return bk_rows_avx512(query, rows, n, 1, 1, out);
    case 2: return bk_rows_avx512(query, rows, n, 2, 2, out);
    case 4: return bk_rows_avx512(query, rows, n, 4, 4, out);
    case 3: return bk_rows_avx512(query, rows, n, 3, 8, out);
    case 6: return bk_rows_avx512(query, rows, n, 6, 8, out);
    case 8: return bk_rows_avx512(query, rows, n, 8, 8, out);
    case 12: return bk_rows_avx512(query, rows, n, 12, 8, out);
    case 16: return bk_rows_avx512(query, rows, n, 16, 8, out);
    case 32: return bk_rows_avx512(query, rows, n, 32, 8, out);
    default: return bk_rows_avx512(query, rows, n, words, 8, out);
    }
}

/* One word of eight rows. */
BK_AVX512 BK_INLINE __m512i bk_column_avx512(const uint64_t *rows, size_t words, size_t w) {
    const long long *p = (const long long *)rows + w;
    if (words == 1) return _mm512_loadu_si512(p);
    if (words == 2 || words == 4) {
        __m512i places = _mm512_add_epi64(_mm512_set1_epi64((long long)w),
                                          words == 2 ? _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0)
                                                     : _mm512_set_epi64(12, 8, 4, 0, 12, 8, 4, 0));
        const uint64_t *rest = rows + 8 * words - 16;
        __m512i a = _mm512_permutex2var_epi64(_mm512_loadu_si512(rows), places, _mm512_loadu_si512(rows + 8));
        __m512i b = _mm512_permutex2var_epi64(_mm512_loadu_si512(rest), places, _mm512_loadu_si512(rest + 8));
        return _mm512_mask_blend_epi64(0xf0, a, b);
    }
    return _mm512_set_epi64(p[7 * words], p[6 * words], p[5 * words], p[4 * words], p[3 * words],
                            p[2 * words], p[words], p[0]);
}

/* ---- The tiled path for short codes ----
 *
 * The method of avx2.h, six bits at a time: one VPERMB looks up h, from 0 to 3, for two queries
 * and 64 codes. A word is 11 fields: the low six bits of each byte, and three made of the high
 * bits. The halves of a byte are split after five fields and after six, of which two are capped. */

enum {
    BK_FIELDS = 11,
    BK_SHORT_WORDS = 6 /* up to here, sums and bounds fit a byte, and tables the L1 cache */
};

typedef struct {
    int32_t odd[16];     /* odd fields of each query, and padding */
    __m512i tables[][2]; /* [field][pair of queries] */
} bk_tables_avx512;

typedef struct {
    __m512i half_odd[2]; /* half of each code's count of odd fields, rounded [down, up] */
    __m512i fields[];
} bk_fields_avx512;

static size_t bk_group_bytes_avx512(size_t words) {
    return words <= BK_SHORT_WORDS ? sizeof(bk_tables_avx512) + words * BK_FIELDS * 128
                                   : words * 8 * BK_GROUP;
}

static size_t bk_block_bytes_avx512(size_t words) {
    return words <= BK_SHORT_WORDS ? sizeof(bk_fields_avx512) + words * BK_FIELDS * 64
                                   : words * 8 * BK_BLOCK;
}

/* Byte x is the count of bits in x ^ q. */
BK_AVX512 BK_INLINE __m512i bk_field_distances_avx512(int q) {
    const long long step = 0x0808080808080808, first = 0x0706050403020100;
    __m512i x = _mm512_set_epi64(first + 7 * step, first + 6 * step, first + 5 * step, first + 4 * step,
                                 first + 3 * step, first + 2 * step, first + step, first);
    return _mm512_popcnt_epi8(_mm512_xor_si512(x, _mm512_set1_epi8((char)q)));
}

BK_AVX512 static void bk_make_tables_avx512(const uint64_t *queries, size_t words,
                                            bk_tables_avx512 *group) {
    __m512i odd_x = _mm512_and_si512(bk_field_distances_avx512(0), _mm512_set1_epi8(1));
    memset(group, 0, bk_group_bytes_avx512(words));
    for (size_t i = 0; i < BK_GROUP; i++)
        for (size_t w = 0; w < words; w++) {
            const uint8_t *bytes = (const uint8_t *)(queries + i * words + w);
            int q[BK_FIELDS] = {0}, to_cap = 2;
            for (int j = 0; j < 8; j++) {
                q[j] = bytes[j] & 63;
                q[8 + j / 3] |= bytes[j] >> 6 << j % 3 * 2;
            }
            for (int j = 0; j < BK_FIELDS; j++) {
                int odd_q = bk_popcount((unsigned)q[j]) & 1;
                /* The last field has four bits, so its h is at most 2. Prefer to cap an even q. */
                int cap = j >= 5 && j < 10 && to_cap && (!odd_q || j + to_cap == 10);
                __m512i twice = _mm512_sub_epi8(
                    _mm512_add_epi8(bk_field_distances_avx512(q[j]), _mm512_set1_epi8((char)odd_q)), odd_x);
                __m512i h = _mm512_min_epu8(_mm512_srli_epi16(twice, 1), _mm512_set1_epi8((char)(3 - cap)));
                __m512i *table = &group->tables[w * BK_FIELDS + j][i / 2];
                *table = _mm512_or_si512(*table, i % 2 ? _mm512_slli_epi16(h, 4) : h);
                group->odd[i] += odd_q;
                to_cap -= cap;
            }
        }
}

/* Splits one word of 64 rows into eight vectors, each one byte of every row. */
BK_AVX512 BK_INLINE void bk_byte_planes_avx512(const uint64_t *rows, size_t words, size_t w,
                                               __m512i out[8]) {
    const long long step = 0x0101010101010101, first = 0x3830282018100800;
    __m512i by_byte = _mm512_set_epi64(first + 7 * step, first + 6 * step, first + 5 * step, first + 4 * step,
                                       first + 3 * step, first + 2 * step, first + step, first);
    __m512i even = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0), odd = _mm512_set_epi64(15, 13, 11, 9, 7, 5, 3, 1);
    BK_UNROLL(8)
    for (size_t i = 0; i < 8; i++)
        out[i] = _mm512_permutexvar_epi8(by_byte, bk_column_avx512(rows + 8 * i * words, words, w));
    for (int round = 0; round < 3; round++) { /* three unshuffles transpose 8 by 8 lanes */
        __m512i next[8];
        for (int i = 0; i < 8; i++)
            next[i] = _mm512_permutex2var_epi64(out[i % 4 * 2], i < 4 ? even : odd, out[i % 4 * 2 + 1]);
        for (int i = 0; i < 8; i++) out[i] = next[i];
    }
}

/* In each byte, moves `count` bits from bit `from` to bit `to`, and clears the rest. */
BK_AVX512 BK_INLINE __m512i bk_move_bits_avx512(__m512i x, int from, int to, int count) {
    uint64_t matrix = 0;
    for (int i = 0; i < count; i++) matrix |= (uint64_t)1 << (from + i) << 8 * (7 - to - i);
    return _mm512_gf2p8affine_epi64_epi8(x, _mm512_set1_epi64((long long)matrix), 0);
}

BK_AVX512 BK_INLINE void bk_make_fields_avx512(const uint64_t *rows, size_t words,
                                               bk_fields_avx512 *block) {
    __m512i parity = _mm512_and_si512(bk_field_distances_avx512(0), _mm512_set1_epi8(1));
    __m512i zero = _mm512_setzero_si512(), odd = zero;
    for (size_t w = 0; w < words; w++) {
        __m512i fields[BK_FIELDS];
        bk_byte_planes_avx512(rows, words, w, fields); /* VPERMB ignores the two high bits */
        BK_UNROLL(8)
        for (int j = 0; j < 8; j++)
            fields[8 + j / 3] = _mm512_or_si512(j % 3 ? fields[8 + j / 3] : zero,
                                                bk_move_bits_avx512(fields[j], 6, j % 3 * 2, 2));
        for (int j = 0; j < BK_FIELDS; j++) {
            block->fields[w * BK_FIELDS + j] = fields[j];
            odd = _mm512_add_epi8(odd, _mm512_permutexvar_epi8(fields[j], parity));
        }
    }
    block->half_odd[1] = _mm512_avg_epu8(odd, zero);
    block->half_odd[0] = _mm512_sub_epi8(odd, block->half_odd[1]);
}

/* Adds h over some fields to sums[query][block]. */
BK_AVX512 BK_INLINE void bk_look_up_avx512(const bk_tables_avx512 *group, const bk_fields_avx512 *blocks[2],
                                           size_t first, size_t count, __m512i sums[BK_GROUP][2]) {
    __m512i both[2][2];
    BK_UNROLL(6)
    for (size_t j = 0; j < count; j++) {
        __m512i tables[2] = {group->tables[first + j][0], group->tables[first + j][1]};
        __m512i fields[2] = {blocks[0]->fields[first + j], blocks[1]->fields[first + j]};
        for (int n = 0; n < 2; n++) { /* or GCC loads each twice */
            BK_KEEP_VECTOR(tables[n]);
            BK_KEEP_VECTOR(fields[n]);
        }
        BK_UNROLL(4)
        for (int n = 0; n < 4; n++) {
            __m512i h = _mm512_permutexvar_epi8(fields[n / 2], tables[n % 2]);
            both[n % 2][n / 2] = j ? _mm512_add_epi8(both[n % 2][n / 2], h) : h;
            BK_KEEP_VECTOR(both[n % 2][n / 2]); /* or it regroups the additions, and spills */
        }
    }
    BK_UNROLL(8)
    for (int n = 0; n < 8; n++) {
        __m512i x = both[n / 4][n % 2];
        x = n / 2 % 2 ? bk_move_bits_avx512(x, 4, 0, 4) : _mm512_and_si512(x, _mm512_set1_epi8(15));
        sums[n / 2][n % 2] = _mm512_add_epi8(sums[n / 2][n % 2], x);
    }
}

BK_AVX512 BK_INLINE bk_hit *bk_filter_short_avx512(const bk_tables_avx512 *group, const int32_t *limits,
                                                   uint32_t query, const uint8_t *tile, size_t n_blocks,
                                                   size_t words, bk_hit *restrict hits) {
    __m512i bound[BK_GROUP];
    size_t up[BK_GROUP], size = bk_block_bytes_avx512(words);
    for (int i = 0; i < BK_GROUP; i++) {
        int32_t total = limits[i] + group->odd[i];
        up[i] = total & 1;
        bound[i] = _mm512_set1_epi8((char)((total + 1) / 2));
    }
    for (size_t b = 0; b < n_blocks; b += 2, tile += 2 * size) {
        int second = b + 1 < n_blocks; /* a last block is paired with itself */
        const bk_fields_avx512 *blocks[2] = {(const void *)tile, (const void *)(tile + second * size)};
        __m512i sums[BK_GROUP][2];
        for (int n = 0; n < 8; n++) sums[n / 2][n % 2] = blocks[n % 2]->half_odd[up[n / 2]];
        for (size_t w = 0; w < words; w++) {
            bk_look_up_avx512(group, blocks, w * BK_FIELDS, 5, sums);
            bk_look_up_avx512(group, blocks, w * BK_FIELDS + 5, 6, sums);
        }
        BK_UNROLL(4)
        for (uint32_t i = 0; i < BK_GROUP; i++) {
            __m512i least = _mm512_min_epu8(sums[i][0], sums[i][1]);
            if (!BK_RARELY(_mm512_cmpgt_epu8_mask(bound[i], least))) continue;
            hits = bk_emit(hits, _mm512_cmpgt_epu8_mask(bound[i], sums[i][0]), query + i, b);
            if (second) hits = bk_emit(hits, _mm512_cmpgt_epu8_mask(bound[i], sums[i][1]), query + i, b + 1);
        }
    }
    return hits;
}

/* ---- The tiled path for long codes ----
 *
 * A vector holds the same 32 bits of 16 codes, so no sum crosses lanes. A block is
 * [32-bit word][4 vectors], and a group is [32-bit word][query].
 *
 * Each word but the last is stored as the xor of all words up to it. One xor with the query's
 * then gives the running parity of the differences, and three parities in a row give the carry
 * of a full adder. Only the carries are counted: five operations for two words, not six. */

enum { BK_CARRY = 0x74 }; /* the truth table of majority(a, a ^ b, b ^ c) */

static void bk_prepare_long_group_avx512(const uint64_t *queries, size_t words, uint8_t *out) {
    int32_t(*group)[BK_GROUP] = (int32_t(*)[BK_GROUP])out;
    for (size_t w = 0; w < 2 * words; w++)
        for (size_t i = 0; i < BK_GROUP; i++) {
            group[w][i] = (int32_t)(queries[i * words + w / 2] >> (w % 2 * 32));
            if (w && w + 1 < 2 * words) group[w][i] ^= group[w - 1][i];
        }
}

BK_AVX512 static void bk_prepare_long_block_avx512(const uint64_t *rows, size_t words, uint8_t *out) {
    __m512i(*block)[4] = (__m512i(*)[4])out;
    for (size_t v = 0; v < 4; v++) {
        __m512i before = _mm512_setzero_si512();
        for (size_t w = 0; w < words; w++) {
            __m512i a = bk_column_avx512(rows + 16 * v * words, words, w);
            __m512i b = bk_column_avx512(rows + (16 * v + 8) * words, words, w);
            __m512i low = _mm512_xor_si512(before, bk_halves_avx512(a, b, 0));
            __m512i high = bk_halves_avx512(a, b, 1);
            before = _mm512_xor_si512(low, high);
            block[2 * w][v] = low;
            block[2 * w + 1][v] = w + 1 < words ? before : high;
        }
    }
}

BK_AVX512 BK_INLINE __m512i bk_differ_avx512(int32_t query, __m512i codes) {
    return _mm512_xor_si512(_mm512_set1_epi32(query), codes);
}

/* The distances of a block from two queries, as sums[query][16 codes]. */
BK_AVX512 BK_INLINE void bk_count_avx512(const int32_t *pair, const __m512i (*block)[4],
                                         size_t words, __m512i sums[2][4]) {
    __m512i parity[2][4], carries[2][4];
    BK_UNROLL(8)
    for (int j = 0; j < 8; j++) {
        parity[j / 4][j % 4] = bk_differ_avx512(pair[j / 4], block[0][j % 4]);
        carries[j / 4][j % 4] = _mm512_setzero_si512();
    }
    for (size_t w = 1; w < 2 * words - 1; w += 2)
        BK_UNROLL(8)
        for (int j = 0; j < 8; j++) {
            int i = j % 2, v = j / 2;
            __m512i b = bk_differ_avx512(pair[w * BK_GROUP + i], block[w][v]);
            __m512i c = bk_differ_avx512(pair[(w + 1) * BK_GROUP + i], block[w + 1][v]);
            __m512i carry = _mm512_ternarylogic_epi32(parity[i][v], b, c, BK_CARRY);
            carries[i][v] = _mm512_add_epi32(carries[i][v], _mm512_popcnt_epi32(carry));
            parity[i][v] = c;
        }
    BK_UNROLL(8)
    for (int j = 0; j < 8; j++) {
        size_t i = j % 2, v = j / 2, w = 2 * words - 1;
        __m512i last = bk_differ_avx512(pair[w * BK_GROUP + i], block[w][v]);
        sums[i][v] = _mm512_add_epi32(
            _mm512_add_epi32(_mm512_popcnt_epi32(last), _mm512_popcnt_epi32(parity[i][v])),
            _mm512_add_epi32(carries[i][v], carries[i][v]));
    }
}

BK_AVX512 BK_INLINE bk_hit *bk_filter_long_avx512(const int32_t *pair, const int32_t *limits,
                                                  uint32_t query, const __m512i (*block)[4],
                                                  size_t n_blocks, size_t words, bk_hit *restrict hits) {
    for (size_t b = 0; b < n_blocks; b++, block += 2 * words) {
        __m512i sums[2][4];
        bk_count_avx512(pair, block, words, sums);
        /* Moving a mask to a scalar register is slow, so first test the least of four vectors. */
        BK_UNROLL(2)
        for (uint32_t i = 0; i < 2; i++) {
            __m512i limit = _mm512_set1_epi32(limits[i]);
            __m512i least = _mm512_min_epi32(_mm512_min_epi32(sums[i][0], sums[i][1]),
                                             _mm512_min_epi32(sums[i][2], sums[i][3]));
            if (!BK_RARELY(_mm512_cmpgt_epi32_mask(limit, least))) continue;
            uint64_t mask = 0;
            BK_UNROLL(4)
            for (int v = 0; v < 4; v++)
                mask |= (uint64_t)_mm512_cmpgt_epi32_mask(limit, sums[i][v]) << (16 * v);
            hits = bk_emit(hits, mask, query + i, b);
        }
    }
    return hits;
}

/* ---- The choice between them ---- */

BK_AVX512 static void bk_prepare_group_avx512(const uint64_t *queries, size_t words, uint8_t *group) {
    if (words <= BK_SHORT_WORDS) bk_make_tables_avx512(queries, words, (void *)group);
    else bk_prepare_long_group_avx512(queries, words, group);
}

BK_AVX512 static void bk_prepare_block_avx512(const uint64_t *rows, size_t words, uint8_t *block) {
    if (words == 1) bk_make_fields_avx512(rows, 1, (void *)block);
    else if (words == 2) bk_make_fields_avx512(rows, 2, (void *)block);
    else if (words <= BK_SHORT_WORDS) bk_make_fields_avx512(rows, words, (void *)block);
    else bk_prepare_long_block_avx512(rows, words, block);
}

BK_AVX512 static bk_hit *bk_filter_avx512(const uint8_t *group, const int32_t *limits,
                                          uint32_t query, const uint8_t *tile, size_t n_blocks,
                                          size_t words, bk_hit *hits) {
    if (words == 1)
        return bk_filter_short_avx512((const void *)group, limits, query, tile, n_blocks, 1, hits);
    if (words <= BK_SHORT_WORDS)
        return bk_filter_short_avx512((const void *)group, limits, query, tile, n_blocks, words, hits);
    for (uint32_t i = 0; i < BK_GROUP; i += 2)
        hits = bk_filter_long_avx512((const int32_t *)group + i, limits + i, query + i,
                                     (const void *)tile, n_blocks, words, hits);
    return hits;
}

/* ---- Weighted bits ---- */

BK_AVX512 static void bk_split_nibbles_avx512(const uint64_t *rows, size_t words, uint8_t *out) {
    __m512i *block = (__m512i *)out;
    for (size_t w = 0; w < words; w++) {
        __m512i bytes[8];
        bk_prefetch_ahead(rows + BK_BLOCK * w, BK_BLOCK);
        bk_byte_planes_avx512(rows, words, w, bytes);
        BK_UNROLL(16)
        for (size_t j = 0; j < 16; j++) *block++ = bk_move_bits_avx512(bytes[j / 2], j % 2 * 4, 0, 4);
    }
}

/* Broadcasting a table costs a shuffle, so `count` blocks share each one. */
BK_AVX512 BK_INLINE bk_hit *bk_weigh_blocks_avx512(const __m128i *table, const int32_t *limits,
                                                   const __m512i *planes, size_t first, int count,
                                                   size_t words, bk_hit *hits) {
    __m512i zero = _mm512_setzero_si512(), wide[8][2]; /* [block, query][half] */
    for (int n = 0; n < 2 * count; n++)
        wide[n][0] = wide[n][1] = _mm512_set1_epi16((short)-limits[n % 2]);
    planes += first * 16 * words;
    for (size_t w = 0; w < words; w++) {
        __m512i sums[8];
        BK_UNROLL(16)
        for (int j = 0; j < 16; j++, table += 2, planes++)
            BK_UNROLL(8)
            for (int n = 0; n < 2 * count; n++) {
                __m512i cost = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table[n % 2]), planes[n / 2 * 16 * words]);
                sums[n] = j ? _mm512_adds_epu8(sums[n], cost) : cost;
                BK_KEEP_VECTOR(sums[n]);
            }
        for (int n = 0; n < 2 * count; n++) {
            wide[n][0] = _mm512_add_epi16(wide[n][0], _mm512_unpacklo_epi8(sums[n], zero));
            wide[n][1] = _mm512_add_epi16(wide[n][1], _mm512_unpackhi_epi8(sums[n], zero));
        }
    }
    for (int n = 0; n < 2 * count; n++) /* packing keeps the sign of each sum less its limit */
        hits = bk_emit(hits, _mm512_movepi8_mask(_mm512_packs_epi16(wide[n][0], wide[n][1])), n % 2, first + n / 2);
    return hits;
}

BK_AVX512 static bk_hit *bk_filter_weighted_avx512(const uint8_t *tables, const int32_t *limits,
                                                   const uint8_t *tile, size_t n_blocks, size_t words,
                                                   bk_hit *hits) {
    size_t b = 0;
    for (; b + 4 <= n_blocks; b += 4)
        hits = bk_weigh_blocks_avx512((const void *)tables, limits, (const void *)tile, b, 4, words, hits);
    for (; b < n_blocks; b++)
        hits = bk_weigh_blocks_avx512((const void *)tables, limits, (const void *)tile, b, 1, words, hits);
    return hits;
}

BK_AVX512 static int bk_count_misses_avx512(const uint64_t *block, const int64_t *columns,
                                            size_t n_columns, size_t n_digits, bk_counts *counts) {
    return bk_count_misses(block, columns, n_columns, n_digits, counts);
}

#include "avx512_lists.h"

static const bk_tier bk_tier_avx512 = {
    .name = "avx512", .slower = &BK_FASTEST, .supported = bk_supported_avx512, .wide_floats = 2,
    .seconds_a_word = 5e-11, .seconds_a_weighted_word = 2e-10,
    .distance = bk_distance_popcnt,
    .distances = bk_distances_avx512,
    .count_misses = bk_count_misses_avx512,
    .min_queries = 6,
    .group_bytes = bk_group_bytes_avx512,
    .block_bytes = bk_block_bytes_avx512,
    .prepare_group = bk_prepare_group_avx512,
    .prepare_block = bk_prepare_block_avx512,
    .filter = bk_filter_avx512,
    .split_nibbles = bk_split_nibbles_avx512,
    .filter_weighted = bk_filter_weighted_avx512,
    .estimate = bk_estimate_avx512, .at_most = bk_at_most_avx512, .dot = bk_dot_avx512,
};
#undef BK_FASTEST
#define BK_FASTEST bk_tier_avx512
