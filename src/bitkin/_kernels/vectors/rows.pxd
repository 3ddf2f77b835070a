# RowReader rows, and what one distances for a query. vectors/_codecs.py writes them.
#
# A row stands for a "point": its vector, of length 1 under cosine, padded with zeros to `width`
# and rotated. Its distance is half the squared distance between the points, or minus their product.

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..simd.dispatch cimport Tier, fetch
from ..simd.points cimport (
    Scaling, bk_compare, bk_expand, bk_inner, bk_quantise, bk_rotate, bk_signed_sum, from_half,
)


cdef enum Kind:
    FLOAT32, FLOAT16  # the vector, not rotated; numbered as in vectors.h
    INT8  # the point less one of the anchors
    BITS  # its signs. A list's signs must not lie along these, so the lists rotate it again.
    CODE  # a hasher's bits, not rotated, with no header


cdef enum:
    QUERY_RANGE = 2047  # see `dot` in tier.h


cdef struct Header:
    float scale  # of the values that follow
    float half_square  # of the point less its anchor, before rounding
    float length  # of the vector as it was given
    uint32_t anchor


cdef struct StoredRows:
    const uint64_t *words
    Py_ssize_t n_rows, stride, n_bytes, dim, width
    Kind kind
    bint inner, unit  # the metric is the inner product, or cosine
    const float *signs  # of the rotation
    const float *anchors  # the first is all zeros
    uint32_t n_anchors


cdef class RowReader:
    cdef StoredRows rows
    cdef object arrays  # that the pointers lead into


cdef struct QuantisedQuery:  # a query as whole numbers, for the rows of one anchor
    int16_t *values
    Scaling scaling
    float base  # the distance of the anchor itself


cdef inline const Header *header_of(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    return <const Header *>(rows.words + row * rows.stride)


cdef inline uint32_t anchor_of(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    """A damaged row cannot lead outside the anchors."""
    return 0 if rows.kind == CODE else min(header_of(rows, row).anchor, rows.n_anchors - 1)


cdef inline void prefetch_row(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    cdef const uint8_t *first = <const uint8_t *>header_of(rows, row)
    cdef Py_ssize_t line
    for line in range((rows.n_bytes + 63) >> 6):
        fetch(first + 64 * line)
    fetch(first + rows.n_bytes - 1)


cdef inline void quantise_query(
    const Tier *tier, const StoredRows *rows, const float *point, uint32_t anchor, QuantisedQuery *out
) noexcept nogil:
    cdef bint wide = tier.wide_floats
    cdef const float *place = rows.anchors + anchor * rows.width
    cdef const float *origin = rows.anchors if rows.inner else place
    out.scaling = bk_quantise(wide, point, origin, rows.width, QUERY_RANGE, out.values)
    out.base = -bk_inner(wide, point, place, rows.width) if rows.inner else out.scaling.square / 2


cdef inline float quantised_distance(
    const Tier *tier, const StoredRows *rows, const QuantisedQuery *query, Py_ssize_t row
) noexcept nogil:
    """For INT8, BITS and CODE."""
    cdef const Header *header = header_of(rows, row)
    cdef const void *values = header if rows.kind == CODE else header + 1
    cdef float dot = query.scaling.step * (
        tier.dot(query.values, <const int8_t *>values, rows.width) if rows.kind == INT8
        else bk_signed_sum(tier.wide_floats, query.values, <const uint16_t *>values, rows.width)
    )
    if rows.kind == CODE:
        return -dot
    return query.base + (0 if rows.inner else header.half_square) - header.scale * dot


cdef inline float short_distance(
    const StoredRows *rows, const float *vector, const Header *header
) noexcept nogil:
    """For so few values, a plain loop is several times quicker than setting up wide sums."""
    cdef float value, total = 0
    cdef Py_ssize_t i
    for i in range(rows.dim):
        value = header.scale * (<const float *>(header + 1))[i]
        total += -value * vector[i] if rows.inner else (value - vector[i]) * (value - vector[i]) / 2
    return total


cdef inline float float_distance(
    const Tier *tier, const StoredRows *rows, const float *vector, Py_ssize_t row
) noexcept nogil:
    cdef const Header *header = header_of(rows, row)
    cdef float[2] sums
    if rows.dim <= 16 and rows.kind == FLOAT32:
        return short_distance(rows, vector, header)
    bk_compare(
        tier.wide_floats, vector, header + 1, header.scale, rows.dim, rows.kind, not rows.inner,
        sums,
    )
    return -sums[0] if rows.inner else sums[1] / 2


cdef inline float excess_of(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    """A row's Euclidean distance, less that of its point. Signs are scaled up to keep their products
    right, which makes their point too long."""
    cdef const Header *header = header_of(rows, row)
    if rows.kind != BITS:
        return 0
    return header.half_square - header.scale * header.scale * rows.width / 2


cdef inline void read_point(
    const Tier *tier, const StoredRows *rows, Py_ssize_t row, float *point
) noexcept nogil:
    cdef const Header *header = header_of(rows, row)
    cdef const uint8_t *values = <const uint8_t *>(header if rows.kind == CODE else header + 1)
    cdef const float *anchor = rows.anchors + anchor_of(rows, row) * rows.width
    cdef float scale = 1 if rows.kind == CODE else header.scale
    cdef Py_ssize_t i, n = rows.width if rows.kind == BITS else rows.dim
    if rows.kind == INT8:
        bk_expand(tier.wide_floats, <const int8_t *>values, scale, anchor, rows.width, point)
        return
    if rows.kind == FLOAT32:
        for i in range(n):
            point[i] = scale * (<const float *>values)[i]
    elif rows.kind == FLOAT16:
        for i in range(n):
            point[i] = scale * from_half((<const uint16_t *>values)[i])
    else:
        for i in range(n):
            point[i] = anchor[i] + scale * (2 * (values[i >> 3] >> (i & 7) & 1) - 1)
    memset(point + n, 0, 4 * (rows.width - n))
    bk_rotate(tier.wide_floats, point, rows.signs, rows.width)
