/* What one instruction set provides to the kernels.
 *
 * Codes lie row by row, `words` 64-bit words each. Every tier has a row-major
 * path. The vector tiers add a tiled path for many queries, which transposes
 * a few thousand bytes of the database once and runs all queries over them. */
#pragma once

#include "compiler.h"

enum {
    BK_BLOCK = 64, /* codes that the tiled path takes at a time: one mask */
    BK_GROUP = 4,  /* queries that it takes at a time */
    BK_POSTINGS = 16, /* entries in one block of a vector index's lists */
    BK_COLUMN_WORDS = 8 /* of a column of bits, that are counted at a time: one cache line */
};

/* A count for each of 512 rows, as binary digits from the lowest. */
typedef struct {
    uint64_t overflowed[BK_COLUMN_WORDS], digits[17][BK_COLUMN_WORDS];
} bk_counts;

/* An entry of a list has a sign for each of `width` dimensions, a multiple of 64, and two factors.
 *
 * A block holds the signs as [byte][BK_POSTINGS]. Byte j has those of the dimensions from 4j in its
 * low nibble, and those from width/2 + 4j in its high one. The factors follow, in 32 bits an
 * entry: the high half of a float `f`, and below it the high half of a float `g`.
 *
 * A query has a table for every four dimensions, with a number from 0 to 63 for each nibble. With
 * `sum` for an entry's total, its estimate is (base + weight * g) - f * (step * sum + offset). */
typedef struct {
    float base, weight, step, offset;
} bk_terms;

typedef struct {
    const uint8_t *blocks;
    size_t n_blocks, width;
    const uint8_t *later; /* the first n_later of these blocks are fetched meanwhile */
    size_t n_later;
} bk_blocks;

/* Bit i of `mask` says that row `first + i` of the tile may be near `query`. */
typedef struct {
    uint64_t mask;
    uint32_t query, first;
} bk_hit;

typedef struct bk_tier {
    const char *name;
    const struct bk_tier *slower; /* the one before it in tiers.h */
    int (*supported)(void);
    int wide_floats; /* the build of the plain C loops: 1 for AVX2, and 2 for AVX-512 if there is one */
    /* What a word of a row costs each of many queries, by plain and by weighted bits. Rough
     * figures will do: they only decide how work is shared among threads. */
    double seconds_a_word, seconds_a_weighted_word;

    int32_t (*distance)(const uint64_t *a, const uint64_t *b, size_t words);
    /* Writes the distance from `query` to each of n rows, and returns the least. */
    int32_t (*distances)(const uint64_t *query, const uint64_t *rows, size_t n, size_t words,
                         int32_t *out);
    /* Optional: a quicker lower bound on that least, which may be just 0. */
    int32_t (*least)(const uint64_t *query, const uint64_t *rows, size_t n, size_t words);

    /* For Tanimoto search. Adds to each row's count the columns in which its bit is 0. A column is
     * at `block + columns[i]`. There are a multiple of 8, and counts have at least 3 digits.
     * Returns 0 as soon as every count has overflowed. */
    int (*count_misses)(const uint64_t *block, const int64_t *columns, size_t n_columns,
                        size_t n_digits, bk_counts *counts);

    /* The tiled path; all zero where a tier has none. The tile is 64-byte aligned,
     * and the groups lie end to end from such an address. */
    size_t min_queries; /* fewer do not repay the transposition */
    size_t (*group_bytes)(size_t words);
    size_t (*block_bytes)(size_t words);
    void (*prepare_group)(const uint64_t *queries, size_t words, uint8_t *group);
    void (*prepare_block)(const uint64_t *rows, size_t words, uint8_t *block);
    /* Lists every row nearer to query i of the group than limits[i], and perhaps a few
     * more, in row order for each query. Queries are numbered from `query`. Returns the end
     * of the list, which needs room for BK_GROUP * n_blocks entries. */
    bk_hit *(*filter)(const uint8_t *group, const int32_t *limits, uint32_t query,
                      const uint8_t *tile, size_t n_blocks, size_t words, bk_hit *hits);

    /* The same for weighted bits, on the vector tiers. A block is [nibble][BK_BLOCK rows], with
     * the low nibble of a byte first, and the tables are [nibble][2 queries][16 costs]. A row is
     * listed if its costs sum to less than the query's limit, where the sum of a word stops at
     * 255. Limits and whole sums must be below 2**15. */
    void (*split_nibbles)(const uint64_t *rows, size_t words, uint8_t *block);
    bk_hit *(*filter_weighted)(const uint8_t *tables, const int32_t *limits, const uint8_t *tile,
                               size_t n_blocks, size_t words, bk_hit *hits);

    /* For a vector index. Every tier gives the same results, to the bit. */
    void (*estimate)(const uint8_t *tables, const bk_blocks *list, const bk_terms *terms, float *out);
    /* Lists the places of the values that are at most `limit`, and returns how many. n is a
     * multiple of 32, and `places` has room for n. */
    size_t (*at_most)(const float *values, size_t n, float limit, uint32_t *places);
    /* A row's values have 9 bits: `width` bytes hold the high 8, and then a bitmap holds the lowest.
     * The query's are at most 2047 in size, so that the sum cannot overflow. */
    int32_t (*dot)(const int16_t *query, const int8_t *row, size_t width);
} bk_tier;

static const uint16_t bk_single_bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

BK_INLINE size_t bk_block_size(size_t width) { return BK_POSTINGS * (width / 8 + 4); }

/* What to fetch while block b is read. After the last that is wanted, it is a block in the cache. */
BK_INLINE const uint8_t *bk_ahead_of(const bk_blocks *list, size_t b) {
    return b < list->n_later ? list->later + b * bk_block_size(list->width) : list->blocks;
}

/* Into the second cache, which can wait for more lines at once than the first. */
BK_INLINE void bk_prefetch_far(const void *address) {
    bk_prefetch(address, 0, 2);
    BK_KEEP_CODE();
}

/* Always stores, and keeps the entry only on a hit, so that no branch is mispredicted. */
BK_INLINE bk_hit *bk_emit(bk_hit *hits, uint64_t mask, uint32_t query, size_t block) {
    *hits = (bk_hit){mask, query, (uint32_t)(block * BK_BLOCK)};
    return hits + (mask != 0);
}

/* Asks for the `words` words that lie a page ahead, where the CPU's own prefetcher stops.
 * A prefetch never faults, so the address may be past the array. */
BK_INLINE void bk_prefetch_ahead(const uint64_t *rows, size_t words) {
    for (size_t w = 0; w < words && w < 512; w += 8)
        bk_prefetch((const void *)((uintptr_t)(rows + w) + 4096));
}

BK_INLINE int32_t bk_min(int32_t a, int32_t b) { return a < b ? a : b; }
