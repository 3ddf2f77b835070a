/* Counting bits that are stored by column, where a word holds one bit of each of 64 rows.
 *
 * The loops are plain C, which the compiler turns into vectors. So a tier only wraps
 * bk_count_misses in a function that has its own instruction set. */
#pragma once

#include "tier.h"

/* A carry-save adder: in each row, adds a and b to `sum`, and returns the carry. */
BK_INLINE uint64_t bk_add_bits(uint64_t *sum, uint64_t a, uint64_t b) {
    uint64_t odd = a ^ b, carry = (a & b) | (odd & *sum);
    *sum ^= odd;
    return carry;
}

BK_INLINE int bk_count_misses(const uint64_t *restrict block, const int64_t *restrict columns,
                              size_t n_columns, size_t n_digits, bk_counts *restrict counts) {
    for (const int64_t *c = columns; c < columns + n_columns; c += 8) {
        uint64_t carries[BK_COLUMN_WORDS], full = UINT64_MAX;
        const uint64_t *x[8];
        for (int j = 0; j < 8; j++) {
            x[j] = block + c[j];
            /* There are more columns than the CPU's own prefetcher can follow. */
            bk_prefetch_far((const void *)((uintptr_t)x[j] + 3 * 8 * BK_COLUMN_WORDS));
        }
        BK_KEEP_LOOP
        for (int w = 0; w < BK_COLUMN_WORDS; w++) {
            uint64_t *ones = &counts->digits[0][w], *twos = &counts->digits[1][w];
            uint64_t a = bk_add_bits(ones, ~x[0][w], ~x[1][w]), b = bk_add_bits(ones, ~x[2][w], ~x[3][w]);
            uint64_t four = bk_add_bits(twos, a, b);
            a = bk_add_bits(ones, ~x[4][w], ~x[5][w]), b = bk_add_bits(ones, ~x[6][w], ~x[7][w]);
            carries[w] = bk_add_bits(&counts->digits[2][w], four, bk_add_bits(twos, a, b));
        }
        for (size_t digit = 3; digit < n_digits; digit++) {
            BK_KEEP_LOOP
            for (int w = 0; w < BK_COLUMN_WORDS; w++)
                carries[w] = bk_add_bits(&counts->digits[digit][w], carries[w], 0);
        }
        BK_KEEP_LOOP
        for (int w = 0; w < BK_COLUMN_WORDS; w++) full &= counts->overflowed[w] |= carries[w];
        if (full == UINT64_MAX) return 0;
    }
    return 1;
}
