/* The part of avx2.h that serves a vector index. tier.h says what each function does. */

/* A lane of 128 bits holds one byte of all 16 postings, and looks up its own two tables. */
BK_AVX2 BK_INLINE __m256i bk_table_sums_avx2(const uint8_t *low, const uint8_t *high, const uint8_t *signs) {
    __m256i x = bk_load_avx2(signs);
    return _mm256_add_epi8(_mm256_shuffle_epi8(bk_load_avx2(low), bk_low_nibbles_avx2(x)),
                           _mm256_shuffle_epi8(bk_load_avx2(high), bk_high_nibbles_avx2(x)));
}

/* Eight postings' estimates, from their sums in two lanes. */
BK_AVX2 BK_INLINE __m256 bk_finish_avx2(__m256i lanes, __m256i factors, bk_terms terms) {
    __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    __m256 sum = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(sums));
    __m256 f = _mm256_castsi256_ps(_mm256_and_si256(factors, _mm256_set1_epi32(-65536)));
    __m256 g = _mm256_castsi256_ps(_mm256_slli_epi32(factors, 16));
    return (terms.base + terms.weight * g) - f * (terms.step * sum + terms.offset);
}

BK_AVX2 static void bk_estimate_avx2(const uint8_t *tables, const bk_blocks *list,
                                     const bk_terms *terms, float *out) {
    const bk_blocks own = *list;
    const bk_terms own_terms = *terms;
    const uint8_t *block = own.blocks, *high = tables + 2 * own.width;
    for (size_t b = 0; b < own.n_blocks; b++, block += bk_block_size(own.width), out += BK_POSTINGS) {
        const uint8_t *ahead = bk_ahead_of(&own, b), *factors = block + 2 * own.width;
        /* Adding pairs of bytes as 16 bits gives the even postings' sums plus 256 times the odd's. */
        __m256i both = _mm256_setzero_si256(), odd = both;
        for (size_t j = 0; j < 2 * own.width; j += 64) {
            bk_prefetch_far(ahead + j);
            __m256i sum = _mm256_add_epi8(bk_table_sums_avx2(tables + j, high + j, block + j),
                                          bk_table_sums_avx2(tables + j + 32, high + j + 32, block + j + 32));
            both = _mm256_add_epi16(both, sum);
            odd = _mm256_add_epi16(odd, _mm256_srli_epi16(sum, 8));
        }
        bk_prefetch_far(ahead + 2 * own.width);
        __m256i even = _mm256_sub_epi16(both, _mm256_slli_epi16(odd, 8));
        _mm256_storeu_ps(out, bk_finish_avx2(_mm256_unpacklo_epi16(even, odd), bk_load_avx2(factors), own_terms));
        _mm256_storeu_ps(out + 8, bk_finish_avx2(_mm256_unpackhi_epi16(even, odd), bk_load_avx2(factors + 32), own_terms));
    }
}

BK_AVX2 static size_t bk_at_most_avx2(const float *values, size_t n, float limit, uint32_t *places) {
    size_t found = 0;
    for (size_t i = 0; i < n; i += 32) {
        uint32_t mask = 0;
        for (int j = 0; j < 32; j += 8) {
            __m256 low = _mm256_cmp_ps(_mm256_loadu_ps(values + i + j), _mm256_set1_ps(limit), _CMP_LE_OQ);
            mask |= (uint32_t)_mm256_movemask_ps(low) << j;
        }
        /* Most masks have at most one bit, so the first is taken without a branch. */
        do {
            places[found] = (uint32_t)i + bk_lowest_bit(mask | 1ull << 32);
            found += mask != 0;
        } while (mask &= mask - 1);
    }
    return found;
}

BK_AVX2 static int32_t bk_dot_avx2(const int16_t *query, const int8_t *row, size_t width) {
    __m256i sum = _mm256_setzero_si256(), bits = bk_load_avx2(bk_single_bits);
    for (size_t j = 0; j < width; j += 64)
        for (size_t i = j; i < j + 64; i += 16) {
            __m256i values = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(row + i)));
            int16_t odd;
            memcpy(&odd, row + width + i / 8, 2);
            __m256i is_odd = _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(odd), bits), bits);
            values = _mm256_sub_epi16(_mm256_add_epi16(values, values), is_odd); /* true is -1 */
            sum = _mm256_add_epi32(sum, _mm256_madd_epi16(values, bk_load_avx2(query + i)));
        }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}
