/* Checks one tier's header against a count of bits, one at a time, and against portable.h.
 * Built with -DEMULATE_AVX512 it checks that tier on SIMDe; otherwise the CPU's best tier. */
#include <stdio.h>
#include <stdlib.h>

#ifdef EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>
typedef simde__mmask8 __mmask8;

/* Older releases of SIMDe lack this one. */
#undef _mm512_maskz_loadu_epi64
static simde__m512i _mm512_maskz_loadu_epi64(__mmask8 mask, const uint64_t *p) {
    uint64_t lanes[8];
    for (int i = 0; i < 8; i++) lanes[i] = mask >> i & 1 ? p[i] : 0;
    return simde_mm512_loadu_si512(lanes);
}

/* And these, which older releases lack or define wrongly. */
typedef simde__mmask16 __mmask16;
typedef int32_t Lanes __attribute__((vector_size(64)));
#undef _mm512_madd_epi16
#undef _mm512_cvtepi32_ps
#undef _mm512_reduce_add_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_cvtepi32_ps(x) __builtin_convertvector((Lanes)(x), simde__m512)
static int32_t _mm512_reduce_add_epi32(simde__m512i x) {
    uint32_t sum = 0;
    for (int i = 0; i < 16; i++) sum += ((Lanes)x)[i];
    return sum;
}
#define BK_AVX512 __attribute__((target("popcnt")))
#define BK_KEEP_VECTOR(x)
#include "avx512.h"
#else
#include "tiers.h"
#endif

#define CHECK(fact) \
    if (!(fact)) exit(printf("line %d, %zu words: %s\n", __LINE__, words, #fact) > 0)

enum { N_BLOCKS = 5, N_ROWS = N_BLOCKS * BK_BLOCK };

static uint64_t random_word(void) {
    static uint64_t state = 88172645463325252u;
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

static int32_t count_bits(const uint64_t *a, const uint64_t *b, size_t words) {
    int32_t total = 0;
    for (size_t i = 0; i < 64 * words; i++) total += (a[i / 64] ^ b[i / 64]) >> i % 64 & 1;
    return total;
}

static void *aligned(size_t n_bytes) { return aligned_alloc(64, (n_bytes + 63) / 64 * 64); }

static void check_rows(const bk_tier *tier, const uint64_t *query, const uint64_t *rows,
                       size_t words, const int32_t *expected) {
    int32_t least = INT32_MAX, out[N_ROWS];
    for (size_t n = 1; n <= 40; n++) { /* the rows end where the array does */
        size_t first = N_ROWS - n;
        least = bk_min(least, expected[first]);
        CHECK(tier->distance(query, rows + first * words, words) == expected[first]);
        CHECK(tier->distances(query, rows + first * words, n, words, out) == least);
        CHECK(!tier->least || tier->least(query, rows + first * words, n, words) <= least);
        CHECK(!memcmp(out, expected + first, n * sizeof *out));
    }
}

static void check_tiles(const bk_tier *tier, const uint64_t *queries, const uint64_t *rows,
                        size_t words, int32_t expected[BK_GROUP][N_ROWS]) {
    uint8_t *group = aligned(tier->group_bytes(words));
    uint8_t *tile = aligned(N_BLOCKS * tier->block_bytes(words));
    tier->prepare_group(queries, words, group);
    for (size_t b = 0; b < N_BLOCKS; b++)
        tier->prepare_block(rows + b * BK_BLOCK * words, words, tile + b * tier->block_bytes(words));
    for (int trial = 0; trial < 24; trial++) {
        int32_t limits[BK_GROUP];
        bk_hit hits[BK_GROUP * N_BLOCKS];
        uint64_t masks[BK_GROUP][N_BLOCKS] = {{0}};
        for (int i = 0; i < BK_GROUP; i++)
            limits[i] = trial == 0 ? 0 : trial == 1 ? (int32_t)(64 * words + 1)
                                                    : expected[i][random_word() % N_ROWS] + trial % 2;
        bk_hit *end = tier->filter(group, limits, 8, tile, N_BLOCKS, words, hits);
        for (bk_hit *hit = hits; hit < end; hit++) masks[hit->query - 8][hit->first / BK_BLOCK] = hit->mask;
        /* A filter may count up to two bits too few in every 32. */
        for (int i = 0; i < BK_GROUP; i++)
            for (int j = 0; j < N_ROWS; j++) {
                int listed = masks[i][j / BK_BLOCK] >> j % BK_BLOCK & 1;
                CHECK(listed || expected[i][j] >= limits[i]);
                CHECK(!listed || expected[i][j] < limits[i] + 4 * (int32_t)words || expected[i][j] == 65536);
            }
    }
    free(group), free(tile);
}

static void check_weighted(const bk_tier *tier, const uint64_t *rows, size_t words) {
    uint8_t *tables = aligned(512 * words), *tile = aligned(N_BLOCKS * 1024 * words);
    int32_t sums[2][N_ROWS] = {{0}};
    uint64_t masks[2][N_BLOCKS] = {{0}};
    bk_hit hits[2 * N_BLOCKS];
    for (size_t i = 0; i < 512 * words; i++) tables[i] = random_word() % 32;
    for (size_t i = 0; i < 2 * N_ROWS * words; i++) {
        int32_t sum = 0;
        for (size_t j = 0; j < 16; j++)
            sum += tables[i / 2 % words * 512 + 32 * j + i % 2 * 16 + (rows[i / 2] >> 4 * j & 15)];
        sums[i % 2][i / 2 / words] += bk_min(sum, 255);
    }
    for (size_t b = 0; b < N_BLOCKS; b++)
        tier->split_nibbles(rows + b * BK_BLOCK * words, words, tile + b * 1024 * words);
    int32_t limits[2] = {sums[0][4], sums[1][9] + 1};
    bk_hit *end = tier->filter_weighted(tables, limits, tile, N_BLOCKS, words, hits);
    for (bk_hit *hit = hits; hit < end; hit++) masks[hit->query][hit->first / BK_BLOCK] = hit->mask;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < N_ROWS; j++)
            CHECK((int)(masks[i][j / BK_BLOCK] >> j % BK_BLOCK & 1) == (sums[i][j] < limits[i]));
    free(tables), free(tile);
}

static void check_width(const bk_tier *tier, size_t words) {
    uint64_t *queries = malloc(BK_GROUP * words * 8), *rows = malloc(N_ROWS * words * 8);
    int32_t expected[BK_GROUP][N_ROWS];
    for (size_t i = 0; i < BK_GROUP * words; i++) queries[i] = random_word();
    for (size_t j = 0; j < N_ROWS; j++)
        for (size_t w = 0; w < words; w++) { /* equal, opposite, near, far and random rows */
            uint64_t few = random_word() & random_word() & random_word();
            uint64_t flips[] = {0, ~(uint64_t)0, few, ~few, random_word()};
            rows[j * words + w] = queries[j % BK_GROUP * words + w] ^ flips[j % 5];
        }
    for (size_t i = 0; i < BK_GROUP; i++) {
        for (size_t j = 0; j < N_ROWS; j++)
            expected[i][j] = count_bits(queries + i * words, rows + j * words, words);
        check_rows(tier, queries + i * words, rows, words, expected[i]);
    }
    if (tier->filter) check_tiles(tier, queries, rows, words, expected);
    if (tier->filter_weighted && words <= 128) check_weighted(tier, rows, words);
    free(queries), free(rows);
}

/* The tables, the rows and the query take their extreme values too, where sums could overflow. */
static void check_lists(const bk_tier *tier, size_t words, int extreme) {
    size_t width = 64 * words, size = bk_block_size(width), n = N_BLOCKS * BK_POSTINGS;
    uint8_t *tables = aligned(4 * width), *blocks = aligned(N_BLOCKS * size);
    float ours[N_BLOCKS * BK_POSTINGS], plain[N_BLOCKS * BK_POSTINGS];
    for (size_t i = 0; i < 4 * width; i++) tables[i] = extreme ? 63 : random_word() % 64;
    for (size_t i = 0; i < N_BLOCKS * size; i++) /* the factors' exponents are kept moderate */
        blocks[i] = i % size >= 2 * width && i % 2 ? (random_word() & 0x80) | 0x3f : random_word();
    bk_terms terms = {0.3f, 1.7f, 0.01f, -2.5f};
    for (size_t n_later = 0; n_later <= N_BLOCKS; n_later++) {
        bk_blocks list = {blocks, N_BLOCKS, width, blocks, n_later};
        tier->estimate(tables, &list, &terms, ours), bk_estimate_portable(tables, &list, &terms, plain);
        CHECK(!memcmp(ours, plain, sizeof ours));
    }

    uint32_t places[64];
    size_t found = tier->at_most(ours, 64, ours[words % n], places), next = 0;
    for (size_t i = 0; i < 64; i++)
        if (ours[i] <= ours[words % n]) CHECK(next < found && places[next++] == i);
    CHECK(next == found);

    int16_t *query = aligned(2 * width);
    for (size_t i = 0; i < width; i++) query[i] = extreme ? 2047 : (int)(random_word() % 4095) - 2047;
    if (extreme) memset(blocks, 127, width), memset(blocks + width, 255, width / 8);
    CHECK(tier->dot(query, (int8_t *)blocks, width) == bk_dot_portable(query, (int8_t *)blocks, width));
    free(tables), free(blocks), free(query);
}

/* Every row starts with a count of 0, and the columns are taken in reverse. */
static void check_columns(const bk_tier *tier, size_t words) {
    uint64_t block[40 * BK_COLUMN_WORDS];
    int64_t columns[40];
    size_t n = 8 * words, n_left = 0;
    bk_counts counts = {0};
    for (size_t i = 0; i < n * BK_COLUMN_WORDS; i++) block[i] = random_word() & random_word();
    for (size_t i = 0; i < n; i++) columns[i] = (n - 1 - i) * BK_COLUMN_WORDS;
    int any_left = tier->count_misses(block, columns, n, 4, &counts);
    for (size_t row = 0; row < 64 * BK_COLUMN_WORDS; row++) {
        uint64_t misses = 0, counted = 0;
        for (size_t i = 0; i < n; i++) misses += ~block[columns[i] + row / 64] >> row % 64 & 1;
        for (int i = 0; i < 4; i++) counted |= (counts.digits[i][row / 64] >> row % 64 & 1) << i;
        CHECK(counts.overflowed[row / 64] >> row % 64 & 1 ? misses > 15 : misses == counted);
        n_left += misses <= 15;
    }
    CHECK(any_left == (n_left > 0));
}

int main(void) {
#ifdef EMULATE_AVX512
    const bk_tier *tier = &bk_tier_avx512;
#else
    const bk_tier *tier = &BK_FASTEST;
    while (!tier->supported()) tier = tier->slower;
#endif
    for (size_t words = 1; words <= 34; words++) check_width(tier, words);
    check_width(tier, 1024);
    for (size_t words = 1; words <= 64; words++) check_lists(tier, words, 0), check_lists(tier, words, 1);
    for (size_t words = 1; words <= 5; words++) check_columns(tier, words);
    puts(tier->name);
    return 0;
}
