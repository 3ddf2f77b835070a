from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "simd/tier.h" nogil:
    enum:
        BLOCK "BK_BLOCK"
        GROUP "BK_GROUP"
        BLOCK_POSTINGS "BK_POSTINGS"
        COLUMN_WORDS "BK_COLUMN_WORDS"

    ctypedef struct Counts "bk_counts":
        uint64_t[8] overflowed
        uint64_t[17][8] digits

    ctypedef struct Terms "bk_terms":
        float base, weight, step, offset

    ctypedef struct Blocks "bk_blocks":
        const uint8_t *blocks
        size_t n_blocks, width
        const uint8_t *later
        size_t n_later

    ctypedef struct Hit "bk_hit":
        uint64_t mask
        uint32_t query
        uint32_t first

    ctypedef struct Tier "bk_tier":
        const char *name
        const Tier *slower
        int supported() noexcept nogil
        int wide_floats
        double seconds_a_word, seconds_a_weighted_word
        int32_t distance(const uint64_t *, const uint64_t *, size_t) noexcept nogil
        int32_t distances(
            const uint64_t *, const uint64_t *, size_t, size_t, int32_t *
        ) noexcept nogil
        int32_t least(const uint64_t *, const uint64_t *, size_t, size_t) noexcept nogil
        int count_misses(
            const uint64_t *, const int64_t *, size_t, size_t, Counts *
        ) noexcept nogil
        size_t min_queries
        size_t group_bytes(size_t) noexcept nogil
        size_t block_bytes(size_t) noexcept nogil
        void prepare_group(const uint64_t *, size_t, uint8_t *) noexcept nogil
        void prepare_block(const uint64_t *, size_t, uint8_t *) noexcept nogil
        Hit *filter(
            const uint8_t *, const int32_t *, uint32_t, const uint8_t *, size_t, size_t, Hit *
        ) noexcept nogil
        void split_nibbles(const uint64_t *, size_t, uint8_t *) noexcept nogil
        Hit *filter_weighted(
            const uint8_t *, const int32_t *, const uint8_t *, size_t, size_t, Hit *
        ) noexcept nogil
        void estimate(const uint8_t *, const Blocks *, const Terms *, float *) noexcept nogil
        size_t at_most(const float *, size_t, float, uint32_t *) noexcept nogil
        int32_t dot(const int16_t *, const int8_t *, size_t) noexcept nogil

    size_t block_size "bk_block_size"(size_t)
    void prefetch_far "bk_prefetch_far"(const void *)
    int lowest_bit "bk_lowest_bit"(uint64_t)
    uint64_t swap_bytes "bk_swap_bytes"(uint64_t)
    void prefetch "bk_prefetch"(const void *, int, int)


cdef const Tier *get_tier(int number) noexcept nogil
