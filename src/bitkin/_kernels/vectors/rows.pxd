# Stored rows, and their distances from a query. vectors/_codecs.py encodes them.
#
# A row stands for a "point": its vector, of length 1 under cosine, padded with zeros to `width`
# and rotated. In these kernels, a distance is half the squared distance between two points, or for
# the inner product, minus their product.

from libc.math cimport sqrtf
from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..search.pages cimport Pages, holds, locate
from ..simd.dispatch cimport Tier, prefetch_far
from ..simd.points cimport (
    Scaling, bk_compare, bk_expand, bk_inner, bk_quantise, bk_rotate, bk_signed_sum, from_half,
)
from .tuning cimport QUERY_RANGE


cdef enum Kind:
    FLOAT32, FLOAT16  # the vector, not rotated; numbered as in vectors.h
    INT8  # the point's residual from one of the anchors, in 9 bits a value
    BITS  # its signs. A posting's signs must not lie along these, so the lists rotate it again.
    CODE  # a hasher's bits, not rotated, with no header


cdef enum:
    RUN_BITS = 12


cdef struct Header:
    float scale  # of the values that follow
    float half_square  # of the residual, before it was quantised
    float length  # of the vector as it was given
    uint32_t anchor


cdef struct StoredRows:
    Pages pages
    # The table of pages is too large to stay in the cache. Where a run of many rows lies in one
    # piece with no gap, this has its address.
    const uint8_t **runs
    Pages fine  # FLOAT32 copies of those rows that 9 bits cannot tell from their neighbours
    Py_ssize_t n_rows, n_bytes, dim, width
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
    cdef const uint8_t *first = rows.runs[row >> RUN_BITS]
    if first:
        return <const Header *>(first + (row & (1 << RUN_BITS) - 1) * rows.n_bytes)
    return <const Header *>locate(&rows.pages, row)


cdef inline const Header *fine_copy_of(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    return <const Header *>locate(&rows.fine, row) if holds(&rows.fine, row) else NULL


cdef inline uint32_t anchor_of(const StoredRows *rows, const Header *header) noexcept nogil:
    """A damaged row cannot lead outside the anchors."""
    return 0 if rows.kind == CODE else min(header.anchor, rows.n_anchors - 1)


cdef inline void prefetch_bytes(const void *first, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((n_bytes + 63) >> 6):
        prefetch_far(<const uint8_t *>first + 64 * line)
    prefetch_far(<const uint8_t *>first + n_bytes - 1)


cdef inline void prefetch_row(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    cdef const Header *fine = fine_copy_of(rows, row)
    if fine:
        prefetch_bytes(fine, rows.fine.stride)
    else:
        prefetch_bytes(header_of(rows, row), rows.n_bytes)


cdef inline void quantise_query(
    const Tier *tier, const StoredRows *rows, const float *point, uint32_t anchor,
    QuantisedQuery *out,
) noexcept nogil:
    cdef int wide = tier.wide_floats
    cdef const float *place = rows.anchors + anchor * rows.width
    cdef const float *origin = rows.anchors if rows.inner else place
    out.scaling = bk_quantise(wide, point, origin, rows.width, QUERY_RANGE, out.values)
    out.base = -bk_inner(wide, point, place, rows.width) if rows.inner else out.scaling.square / 2


cdef inline float quantised_distance(
    const Tier *tier, const StoredRows *rows, const QuantisedQuery *query, const Header *header
) noexcept nogil:
    """For INT8, BITS and CODE."""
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
    const Tier *tier, const StoredRows *rows, Kind kind, const float *vector, const Header *header
) noexcept nogil:
    cdef float[2] sums
    if rows.dim <= 16 and kind == FLOAT32:
        return short_distance(rows, vector, header)
    bk_compare(
        tier.wide_floats, vector, header + 1, header.scale, rows.dim, kind, not rows.inner, sums
    )
    return -sums[0] if rows.inner else sums[1] / 2


cdef inline float resolution_of(const StoredRows *rows, Py_ssize_t row) noexcept nogil:
    """Rounding alone can put a row this far from a copy of itself."""
    cdef const Header *header = header_of(rows, row)
    if rows.inner or rows.kind == BITS:
        return 0
    if rows.kind == INT8 and not fine_copy_of(rows, row):
        # The first term is four standard deviations of what quantising the query adds.
        return header.scale * header.scale * (12 * sqrtf(rows.width) + rows.width / <float>6)
    cdef float error = 4e-4 if rows.kind == FLOAT16 else 3e-7
    error *= 1 if rows.unit else header.length
    return error * error


cdef inline float excess_of(const StoredRows *rows, const Header *header) noexcept nogil:
    """A row's Euclidean distance, less that of its point. Signs are scaled up to keep their
    products right, which makes their point too long."""
    if rows.kind != BITS:
        return 0
    return header.half_square - header.scale * header.scale * rows.width / 2


cdef inline void read_point(
    const Tier *tier, const StoredRows *rows, Py_ssize_t row, float *point
) noexcept nogil:
    cdef const Header *header = fine_copy_of(rows, row)
    cdef Kind kind = FLOAT32 if header else rows.kind
    if not header:
        header = header_of(rows, row)
    cdef const uint8_t *values = <const uint8_t *>(header if kind == CODE else header + 1)
    cdef const float *anchor = rows.anchors + anchor_of(rows, header) * rows.width
    cdef float scale = 1 if kind == CODE else header.scale
    cdef Py_ssize_t i, n = rows.width if kind == BITS else rows.dim
    if kind == INT8:
        bk_expand(tier.wide_floats, <const int8_t *>values, scale, anchor, rows.width, point)
        return
    if kind == FLOAT32:
        for i in range(n):
            point[i] = scale * (<const float *>values)[i]
    elif kind == FLOAT16:
        for i in range(n):
            point[i] = scale * from_half((<const uint16_t *>values)[i])
    else:
        for i in range(n):
            point[i] = anchor[i] + scale * (2 * (values[i >> 3] >> (i & 7) & 1) - 1)
    memset(point + n, 0, 4 * (rows.width - n))
    bk_rotate(tier.wide_floats, point, rows.signs, rows.width)
