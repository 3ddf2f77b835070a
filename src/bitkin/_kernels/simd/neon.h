/* NEON, part of every 64-bit Arm CPU. CNT counts the bits of each byte. */
#pragma once

#include <arm_neon.h>

#include "portable.h"

static int bk_supported_neon(void) { return 1; }

BK_INLINE uint8x16_t bk_load_neon(const uint64_t *p) { return vld1q_u8((const uint8_t *)p); }

/* Sums each run of 8 bytes in four vectors, into the low 8 bytes of the result. */
BK_INLINE uint8x16_t bk_sum_eights_neon(const uint8x16_t v[4]) {
    uint8x16_t fours = vpaddq_u8(vpaddq_u8(v[0], v[1]), vpaddq_u8(v[2], v[3]));
    return vpaddq_u8(fours, fours);
}

/* ---- The row-major path ---- */

static inline int32_t bk_distance_neon(const uint64_t *a, const uint64_t *b, size_t words) {
    uint16x8_t sum = vdupq_n_u16(0);
    size_t w = 0;
    for (; w + 2 <= words; w += 2)
        sum = vpadalq_u8(sum, vcntq_u8(veorq_u8(bk_load_neon(a + w), bk_load_neon(b + w))));
    if (w < words) sum = vaddw_u8(sum, vcnt_u8(vcreate_u8(a[w] ^ b[w])));
    return (int32_t)vaddlvq_u16(sum);
}

static int32_t bk_distances_neon(const uint64_t *query, const uint64_t *rows, size_t n,
                                 size_t words, int32_t *out) {
    int32_t least = INT32_MAX;
    size_t i = 0;
    if (words <= 2) { /* short rows share a vector, and the sum across its lanes */
        uint8x16_t q = vcombine_u8(vcreate_u8(query[0]), vcreate_u8(query[words - 1]));
        int32x4_t lanes = vdupq_n_s32(least);
        for (size_t step = 8 / words; i + step <= n; i += step) {
            uint8x16_t v[4];
            for (size_t j = 0; j < 4; j++)
                v[j] = vcntq_u8(veorq_u8(q, bk_load_neon(rows + i * words + 2 * j)));
            uint16x8_t per_word = vmovl_u8(vget_low_u8(bk_sum_eights_neon(v)));
            int32x4_t d = vreinterpretq_s32_u32(words == 2 ? vpaddlq_u16(per_word)
                                                           : vmovl_u16(vget_low_u16(per_word)));
            vst1q_s32(out + i, d);
            lanes = vminq_s32(lanes, d);
            if (words == 1) {
                d = vreinterpretq_s32_u32(vmovl_high_u16(per_word));
                vst1q_s32(out + i + 4, d);
                lanes = vminq_s32(lanes, d);
            }
        }
        least = vminvq_s32(lanes);
    }
    for (; i < n; i++) {
        out[i] = bk_distance_neon(query, rows + i * words, words);
        least = bk_min(least, out[i]);
    }
    return least;
}

/* ---- The tiled path ----
 *
 * A vector holds the same byte of 16 codes. A block is [byte][4 vectors], and a group is
 * [byte][query]. */

/* The distance of this many words fits a byte. */
#define BK_NARROW_WORDS 3

static size_t bk_group_bytes_neon(size_t words) { return words * 8 * BK_GROUP; }
static size_t bk_block_bytes_neon(size_t words) { return words * 8 * BK_BLOCK; }

static void bk_prepare_group_neon(const uint64_t *queries, size_t words, uint8_t *group) {
    for (size_t j = 0; j < 8 * words; j++)
        for (size_t i = 0; i < BK_GROUP; i++)
            group[j * BK_GROUP + i] = ((const uint8_t *)(queries + i * words))[j];
}

static void bk_prepare_block_neon(const uint64_t *rows, size_t words, uint8_t *out) {
    uint8x16_t(*block)[4] = (uint8x16_t(*)[4])out;
    for (size_t v = 0; v < 4; v++)
        for (size_t w = 0; w < words; w++) {
            uint64_t column[16];
            for (size_t i = 0; i < 16; i++) column[i] = rows[(16 * v + i) * words + w];
            /* LD4 leaves bytes j and j + 4 of eight rows interleaved in val[j]. */
            uint8x16x4_t a = vld4q_u8((const uint8_t *)column);
            uint8x16x4_t b = vld4q_u8((const uint8_t *)(column + 8));
            for (size_t j = 0; j < 4; j++) {
                block[8 * w + j][v] = vuzp1q_u8(a.val[j], b.val[j]);
                block[8 * w + j + 4][v] = vuzp2q_u8(a.val[j], b.val[j]);
            }
        }
}

/* The distances over at most BK_NARROW_WORDS, as sums[query][16 codes]. */
BK_INLINE void bk_count_neon(const uint8_t *group, const uint8x16_t (*block)[4], size_t words,
                             uint8x16_t sums[BK_GROUP][4]) {
    for (int i = 0; i < BK_GROUP; i++)
        for (int v = 0; v < 4; v++) sums[i][v] = vdupq_n_u8(0);
    for (size_t j = 0; j < 8 * words; j++) {
        BK_UNROLL(4)
        for (int i = 0; i < BK_GROUP; i++) {
            uint8x16_t q = vld1q_dup_u8(group + j * BK_GROUP + i);
            for (int v = 0; v < 4; v++)
                sums[i][v] = vaddq_u8(sums[i][v], vcntq_u8(veorq_u8(q, block[j][v])));
        }
    }
}

/* What 16 wide sums leave of a limit: above zero where a code is near. */
BK_INLINE uint8x16_t bk_left_neon(uint16x8_t limit, const uint16x8_t wide[2]) {
    return vcombine_u8(vqmovn_u16(vqsubq_u16(limit, wide[0])), vqmovn_u16(vqsubq_u16(limit, wide[1])));
}

/* A bit for each of 64 bytes that is not zero. */
BK_INLINE uint64_t bk_mask_neon(const uint8x16_t left[4]) {
    const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201u));
    uint8x16_t bits[4];
    for (int v = 0; v < 4; v++) bits[v] = vandq_u8(vtstq_u8(left[v], left[v]), weights);
    return vgetq_lane_u64(vreinterpretq_u64_u8(bk_sum_eights_neon(bits)), 0);
}

static bk_hit *bk_filter_neon(const uint8_t *group, const int32_t *limits, uint32_t query,
                              const uint8_t *tile, size_t n_blocks, size_t words, bk_hit *hits) {
    const uint8x16_t(*block)[4] = (const uint8x16_t(*)[4])tile;
    for (size_t b = 0; b < n_blocks; b++, block += 8 * words) {
        uint8x16_t sums[BK_GROUP][4], left[BK_GROUP][4];
        if (words <= BK_NARROW_WORDS) {
            bk_count_neon(group, block, words, sums);
            for (int i = 0; i < BK_GROUP; i++)
                for (int v = 0; v < 4; v++)
                    left[i][v] = vqsubq_u8(vdupq_n_u8((uint8_t)limits[i]), sums[i][v]);
        } else {
            uint16x8_t wide[BK_GROUP][8] = {0};
            for (size_t w = 0; w < words; w += BK_NARROW_WORDS) {
                bk_count_neon(group + 8 * w * BK_GROUP, block + 8 * w,
                              words - w < BK_NARROW_WORDS ? words - w : BK_NARROW_WORDS, sums);
                /* Only a distance of 65536 wraps, to 0, and every hit is counted again. */
                for (int i = 0; i < BK_GROUP; i++)
                    for (int v = 0; v < 4; v++) {
                        wide[i][2 * v] = vaddw_u8(wide[i][2 * v], vget_low_u8(sums[i][v]));
                        wide[i][2 * v + 1] = vaddw_high_u8(wide[i][2 * v + 1], sums[i][v]);
                    }
            }
            for (int i = 0; i < BK_GROUP; i++) {
                uint16x8_t limit = vdupq_n_u16((uint16_t)limits[i]);
                for (int v = 0; v < 4; v++)
                    left[i][v] = limits[i] > UINT16_MAX ? vdupq_n_u8(1) : bk_left_neon(limit, wide[i] + 2 * v);
            }
        }
        for (uint32_t i = 0; i < BK_GROUP; i++) hits = bk_emit(hits, bk_mask_neon(left[i]), query + i, b);
    }
    return hits;
}

/* ---- Weighted bits ---- */

static void bk_split_nibbles_neon(const uint64_t *rows, size_t words, uint8_t *out) {
    uint8x16_t(*block)[4] = (uint8x16_t(*)[4])out;
    bk_prepare_block_neon(rows, words, out);
    for (size_t j = 8 * words; j--;) /* from the end, so that it can be in place */
        for (int v = 0; v < 4; v++) {
            block[2 * j + 1][v] = vshrq_n_u8(block[j][v], 4);
            block[2 * j][v] = vandq_u8(block[j][v], vdupq_n_u8(15));
        }
}

static bk_hit *bk_filter_weighted_neon(const uint8_t *tables, const int32_t *limits,
                                       const uint8_t *tile, size_t n_blocks, size_t words, bk_hit *hits) {
    const uint8x16_t(*block)[4] = (const uint8x16_t(*)[4])tile;
    for (size_t b = 0; b < n_blocks; b++, block += 16 * words)
        for (uint32_t i = 0; i < 2; i++) {
            uint16x8_t wide[8] = {0}, limit = vdupq_n_u16((uint16_t)limits[i]);
            for (size_t w = 0; w < words; w++) {
                uint8x16_t sums[4] = {0};
                for (size_t j = 16 * w; j < 16 * w + 16; j++)
                    for (int v = 0; v < 4; v++)
                        sums[v] = vqaddq_u8(sums[v], vqtbl1q_u8(vld1q_u8(tables + 32 * j + 16 * i), block[j][v]));
                for (int v = 0; v < 4; v++) {
                    wide[2 * v] = vaddw_u8(wide[2 * v], vget_low_u8(sums[v]));
                    wide[2 * v + 1] = vaddw_high_u8(wide[2 * v + 1], sums[v]);
                }
            }
            uint8x16_t left[4];
            for (int v = 0; v < 4; v++) left[v] = bk_left_neon(limit, wide + 2 * v);
            hits = bk_emit(hits, bk_mask_neon(left), i, b);
        }
    return hits;
}

#include "neon_lists.h"

static const bk_tier bk_tier_neon = {
    .name = "neon", .slower = &BK_FASTEST, .supported = bk_supported_neon,
    .seconds_a_word = 1e-10, .seconds_a_weighted_word = 2e-10,
    .distance = bk_distance_neon,
    .distances = bk_distances_neon,
    .count_misses = bk_count_misses_portable,
    .min_queries = 8,
    .group_bytes = bk_group_bytes_neon,
    .block_bytes = bk_block_bytes_neon,
    .prepare_group = bk_prepare_group_neon,
    .prepare_block = bk_prepare_block_neon,
    .filter = bk_filter_neon,
    .split_nibbles = bk_split_nibbles_neon,
    .filter_weighted = bk_filter_weighted_neon,
    .estimate = bk_estimate_neon, .at_most = bk_at_most_neon, .dot = bk_dot_neon,
};
#undef BK_FASTEST
#define BK_FASTEST bk_tier_neon
