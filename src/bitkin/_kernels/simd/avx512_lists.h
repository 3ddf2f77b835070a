/* The part of avx512.h that serves a vector index. tier.h says what each function does. */

/* A lane of 128 bits holds one byte of all 16 postings, and looks up its own two tables. */
BK_AVX512 BK_INLINE __m512i bk_table_sums_avx512(__m512i low, __m512i high, const uint8_t *signs) {
    __m512i x = _mm512_loadu_si512(signs), nibble = _mm512_set1_epi8(15);
    BK_KEEP_VECTOR(x); /* or GCC loads it twice */
    /* This matrix shifts each byte right by four bits, in one instruction. */
    __m512i shifted = _mm512_gf2p8affine_epi64_epi8(x, _mm512_set1_epi64(0x1020408000000000), 0);
    return _mm512_add_epi8(_mm512_shuffle_epi8(low, _mm512_and_si512(x, nibble)), _mm512_shuffle_epi8(high, shifted));
}

/* Adding pairs of bytes as 16 bits gives `both`: the even postings' sums plus 256 times the odd's. */
BK_AVX512 BK_INLINE __m512 bk_finish_avx512(__m512i both, __m512i odd, __m512i factors, bk_terms terms) {
    __m512i even = _mm512_sub_epi16(both, _mm512_slli_epi16(odd, 8));
    /* The four lanes of each are added in two steps, and then the postings are put in order. */
    __m512i pairs = _mm512_add_epi16(
        _mm512_permutex2var_epi64(even, _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0), odd),
        _mm512_permutex2var_epi64(even, _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4), odd));
    __m256i sums = _mm256_add_epi16(_mm512_castsi512_si256(pairs), _mm512_extracti64x4_epi64(pairs, 1));
    __m512i order = _mm512_set_epi32(15, 7, 14, 6, 13, 5, 12, 4, 11, 3, 10, 2, 9, 1, 8, 0);
    __m512 sum = _mm512_cvtepi32_ps(_mm512_maskz_permutexvar_epi16(0x55555555, order, _mm512_castsi256_si512(sums)));
    __m512 f = _mm512_castsi512_ps(_mm512_and_si512(factors, _mm512_set1_epi32(-65536)));
    __m512 g = _mm512_castsi512_ps(_mm512_slli_epi32(factors, 16));
    return (terms.base + terms.weight * g) - f * (terms.step * sum + terms.offset);
}

/* `count` blocks from block b share each load of the tables. */
BK_AVX512 BK_INLINE void bk_estimate_some_avx512(const uint8_t *tables, const bk_blocks *list, size_t b,
                                                 int count, int fetching, bk_terms terms, float *out) {
    size_t n = 2 * list->width, size = bk_block_size(list->width);
    const uint8_t *block = list->blocks + b * size, *ahead[2];
    __m512i both[2], odd[2];
    for (int i = 0; i < count; i++) both[i] = odd[i] = _mm512_setzero_si512(), ahead[i] = bk_ahead_of(list, b + i);
    for (size_t j = 0; j < n; j += 128) {
        __m512i low[2], high[2];
        for (int v = 0; v < 2; v++) {
            low[v] = _mm512_loadu_si512(tables + j + 64 * v), high[v] = _mm512_loadu_si512(tables + n + j + 64 * v);
            BK_KEEP_VECTOR(low[v]);
            BK_KEEP_VECTOR(high[v]);
        }
        BK_UNROLL(2)
        for (int i = 0; i < count; i++) {
            if (fetching) bk_prefetch_far(ahead[i] + j), bk_prefetch_far(ahead[i] + j + 64);
            __m512i sum = _mm512_add_epi8(bk_table_sums_avx512(low[0], high[0], block + i * size + j),
                                          bk_table_sums_avx512(low[1], high[1], block + i * size + j + 64));
            both[i] = _mm512_add_epi16(both[i], sum);
            odd[i] = _mm512_add_epi16(odd[i], _mm512_srli_epi16(sum, 8));
        }
    }
    BK_UNROLL(2)
    for (int i = 0; i < count; i++) {
        if (fetching) bk_prefetch_far(ahead[i] + n);
        __m512i factors = _mm512_loadu_si512(block + i * size + n);
        _mm512_storeu_ps(out + BK_POSTINGS * (b + i), bk_finish_avx512(both[i], odd[i], factors, terms));
    }
}

BK_AVX512 static void bk_estimate_avx512(const uint8_t *tables, const bk_blocks *list,
                                         const bk_terms *terms, float *out) {
    const bk_blocks own = *list;
    const bk_terms own_terms = *terms;
    size_t b = 0;
    for (; b + 2 <= own.n_blocks && b < own.n_later; b += 2) bk_estimate_some_avx512(tables, &own, b, 2, 1, own_terms, out);
    for (; b + 2 <= own.n_blocks; b += 2) bk_estimate_some_avx512(tables, &own, b, 2, 0, own_terms, out);
    for (; b < own.n_blocks; b++) bk_estimate_some_avx512(tables, &own, b, 1, 1, own_terms, out);
}

BK_AVX512 static size_t bk_at_most_avx512(const float *values, size_t n, float limit, uint32_t *places) {
    __m512i numbers = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    size_t found = 0;
    for (size_t i = 0; i < n; i += 16, numbers = _mm512_add_epi32(numbers, _mm512_set1_epi32(16))) {
        __mmask16 mask = _mm512_cmp_ps_mask(_mm512_loadu_ps(values + i), _mm512_set1_ps(limit), _CMP_LE_OQ);
        /* Compressing straight into memory is many times slower on Zen 4. */
        _mm512_storeu_si512(places + found, _mm512_mask_compress_epi32(numbers, mask, numbers));
        found += bk_popcount(mask);
    }
    return found;
}

BK_AVX512 static int32_t bk_dot_avx512(const int16_t *query, const int8_t *row, size_t width) {
    __m512i sum = _mm512_setzero_si512();
    for (size_t j = 0; j < width; j += 64)
        for (size_t i = j; i < j + 64; i += 32) {
            __m512i values = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)(row + i)));
            uint32_t odd;
            memcpy(&odd, row + width + i / 8, 4);
            values = _mm512_add_epi16(values, values);
            values = _mm512_mask_add_epi16(values, odd, values, _mm512_set1_epi16(1));
            sum = _mm512_add_epi32(sum, _mm512_madd_epi16(values, _mm512_loadu_si512(query + i)));
        }
    return _mm512_reduce_add_epi32(sum);
}
