from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t


cdef extern from "simd/points.h" nogil:
    enum:
        LANES "BK_LANES"
        MAX_WIDTH "BK_MAX_WIDTH"

    ctypedef struct Scaling "bk_scaling":
        float step, square

    float from_half "bk_from_half"(uint16_t)
    void bk_rotate_back(float *, const float *, size_t)

    # The first argument of each is the tier's `wide_floats`.
    void bk_compare(int, const float *, const void *, float, size_t, int, bint, float *)
    double bk_length(int, const float *, size_t)
    float bk_inner(int, const float *, const float *, size_t)
    void bk_rotate(int, float *, const float *, size_t)
    Scaling bk_quantise(int, const float *, const float *, size_t, float, int16_t *)
    void bk_expand(int, const int8_t *, float, const float *, size_t, float *)
    float bk_fill_tables(int, const int16_t *, size_t, uint8_t *)
    int32_t bk_signed_sum(int, const int16_t *, const uint16_t *, size_t)
    void bk_write_posting(
        int, const float *, const float *, const float *, size_t, bint, float, uint8_t *, size_t
    )
    float bk_low_value(int, const float *, size_t, int)
