/* The part of neon.h that serves a vector index. tier.h says what each function does. */

BK_INLINE uint8x16_t bk_table_sums_neon(const uint8_t *low, const uint8_t *high, const uint8_t *signs) {
    uint8x16_t x = vld1q_u8(signs);
    return vaddq_u8(vqtbl1q_u8(vld1q_u8(low), vandq_u8(x, vdupq_n_u8(15))),
                    vqtbl1q_u8(vld1q_u8(high), vshrq_n_u8(x, 4)));
}

/* Four postings' estimates. */
BK_INLINE float32x4_t bk_finish_neon(uint16x4_t sums, const uint8_t *factors, bk_terms terms) {
    uint32x4_t bits = vreinterpretq_u32_u8(vld1q_u8(factors));
    float32x4_t f = vreinterpretq_f32_u32(vandq_u32(bits, vdupq_n_u32(0xffff0000u)));
    float32x4_t g = vreinterpretq_f32_u32(vshlq_n_u32(bits, 16));
    return (terms.base + terms.weight * g) - f * (terms.step * vcvtq_f32_u32(vmovl_u16(sums)) + terms.offset);
}

static void bk_estimate_neon(const uint8_t *tables, const bk_blocks *list, const bk_terms *terms,
                             float *out) {
    const bk_blocks own = *list;
    const bk_terms own_terms = *terms;
    const uint8_t *block = own.blocks, *high = tables + 2 * own.width;
    for (size_t b = 0; b < own.n_blocks; b++, block += bk_block_size(own.width), out += BK_POSTINGS) {
        const uint8_t *ahead = bk_ahead_of(&own, b), *factors = block + 2 * own.width;
        uint16x8_t early = vdupq_n_u16(0), late = early;
        for (size_t j = 0; j < 2 * own.width; j += 64) {
            bk_prefetch_far(ahead + j);
            for (size_t i = j; i < j + 64; i += 32) {
                uint8x16_t sum = vaddq_u8(bk_table_sums_neon(tables + i, high + i, block + i),
                                          bk_table_sums_neon(tables + i + 16, high + i + 16, block + i + 16));
                early = vaddw_u8(early, vget_low_u8(sum));
                late = vaddw_high_u8(late, sum);
            }
        }
        bk_prefetch_far(ahead + 2 * own.width);
        uint16x4_t sums[4] = {vget_low_u16(early), vget_high_u16(early), vget_low_u16(late), vget_high_u16(late)};
        for (int v = 0; v < 4; v++) vst1q_f32(out + 4 * v, bk_finish_neon(sums[v], factors + 16 * v, own_terms));
    }
}

static size_t bk_at_most_neon(const float *values, size_t n, float limit, uint32_t *places) {
    size_t found = 0;
    for (size_t i = 0; i < n; i += 16) {
        uint16x4_t low[4];
        for (int v = 0; v < 4; v++) low[v] = vmovn_u32(vcleq_f32(vld1q_f32(values + i + 4 * v), vdupq_n_f32(limit)));
        /* Narrowing twice more leaves four equal bits for each value. */
        uint8x16_t bytes = vcombine_u8(vmovn_u16(vcombine_u16(low[0], low[1])), vmovn_u16(vcombine_u16(low[2], low[3])));
        uint64_t mask = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(bytes), 4)), 0);
        for (mask &= 0x1111111111111111u; mask; mask &= mask - 1) places[found++] = (uint32_t)i + bk_lowest_bit(mask) / 4;
    }
    return found;
}

static int32_t bk_dot_neon(const int16_t *query, const int8_t *row, size_t width) {
    int32x4_t sums[4] = {0};
    for (size_t j = 0; j < width; j += 16)
        for (int v = 0; v < 2; v++) {
            int16x8_t a = vld1q_s16(query + j + 8 * v), b = vshll_n_s8(vld1_s8(row + j + 8 * v), 1);
            uint16x8_t is_odd = vtstq_u16(vdupq_n_u16((uint8_t)row[width + j / 8 + v]), vld1q_u16(bk_single_bits));
            b = vsubq_s16(b, vreinterpretq_s16_u16(is_odd)); /* true is -1 */
            sums[2 * v] = vmlal_s16(sums[2 * v], vget_low_s16(a), vget_low_s16(b));
            sums[2 * v + 1] = vmlal_high_s16(sums[2 * v + 1], a, b);
        }
    return vaddvq_s32(vaddq_s32(vaddq_s32(sums[0], sums[1]), vaddq_s32(sums[2], sums[3])));
}
