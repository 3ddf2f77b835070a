# A walk through a set of centroids, from the nearest to a point onwards.
#
# The centroids are INT8 rows of anchor 1, and are also the postings of a list around that anchor. One
# scan of the list estimates every distance. A centroid's true distance is found only when it may be next.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t

from ..linalg.heap cimport add_entry, replace_worst
from ..search.scratch cimport carve
from ..simd.dispatch cimport BLOCK_POSTINGS, Blocks, Terms, Tier, block_size
from ..simd.points cimport LANES, bk_fill_tables, bk_low_value
from .rows cimport QuantisedQuery, StoredRows, prefetch_row, header_of, quantise_query, quantised_distance


cdef enum:
    CENTROID_BATCH = 12  # whose true distances are found at a time


cdef struct Centroids:
    StoredRows rows
    const uint8_t *blocks
    float typical_scale  # the median of the postings' factor f
    float anchor_length


cdef class CentroidSet:
    cdef Centroids centroids
    cdef object arrays


cdef struct Span:
    const uint8_t *blocks
    size_t n_blocks


cdef struct Walk:
    const Tier *tier
    const Centroids *centroids
    QuantisedQuery query
    uint8_t *tables
    Terms terms  # the step and the offset that undo the tables' rounding
    float rounding  # the standard deviation of what that leaves
    float *estimates  # infinite once the true distance is known, and in the padding
    Py_ssize_t n_padded
    float frontier  # every estimate left is above this
    uint32_t *places
    float *gains  # a heap of the centroids whose distances are known, with those negated
    int64_t *numbers
    Py_ssize_t n_known


cdef inline void lay_out_walk(Walk *walk, const Centroids *centroids, uint8_t **free) noexcept nogil:
    cdef Py_ssize_t n = (centroids.rows.n_rows + LANES - 1) // LANES * LANES
    walk.centroids, walk.n_padded = centroids, n
    walk.query.values = <int16_t *>carve(free, 2 * centroids.rows.width)
    walk.tables = carve(free, 4 * centroids.rows.width)
    walk.estimates, walk.places = <float *>carve(free, 4 * n), <uint32_t *>carve(free, 4 * n)
    walk.gains, walk.numbers = <float *>carve(free, 4 * n), <int64_t *>carve(free, 8 * n)


cdef inline float share_along(float distance, float length) noexcept nogil:
    """For the inner product: the multiple of a centroid that is nearest to the query."""
    return -distance / length / length if length > 1e-18 else 0


cdef inline float error_of(const Walk *walk, float distance, float length) noexcept nogil:
    """The standard deviation, over f, of the estimates in the list of a centroid of this distance and
    length. Signs miss 1 - 2/pi of a vector's squared length, which is 0.6 squared."""
    cdef float square = 2 * distance
    if walk.centroids.rows.inner:
        square = walk.query.scaling.square + distance * share_along(distance, length)
    return sqrtf(<float>0.36 * max(square, <float>0) + walk.rounding * walk.rounding)


cdef inline Terms terms_for(const Walk *walk, float distance, float length) noexcept nogil:
    cdef Terms terms = walk.terms
    terms.base, terms.weight = distance, share_along(distance, length) if walk.centroids.rows.inner else 1
    return terms


cdef inline void start_walk(
    Walk *walk, const float *point, const Span *spans, int n_spans
) noexcept nogil:
    """The centroids are in the cache, so their scan can fetch these spans for another query."""
    cdef const StoredRows *rows = &walk.centroids.rows
    quantise_query(walk.tier, rows, point, 1, &walk.query)
    walk.terms.step = walk.query.scaling.step * bk_fill_tables(
        walk.tier.wide_floats, walk.query.values, rows.width, walk.tables
    )
    walk.terms.offset = <float>-31.5 * (rows.width // 4) * walk.terms.step
    walk.rounding = walk.terms.step * sqrtf(rows.width / <float>48)
    cdef Terms terms = terms_for(walk, walk.query.base, walk.centroids.anchor_length)
    cdef Py_ssize_t i, first = 0, stop, n_blocks = (rows.n_rows + BLOCK_POSTINGS - 1) // BLOCK_POSTINGS
    cdef Blocks part = Blocks(NULL, 0, rows.width, NULL, 0)
    for i in range(max(n_spans, 1)):
        stop = n_blocks * (i + 1) // max(n_spans, 1)
        part.blocks = walk.centroids.blocks + first * block_size(rows.width)
        part.n_blocks = stop - first
        if n_spans:
            part.later, part.n_later = spans[i].blocks, spans[i].n_blocks
        walk.tier.estimate(walk.tables, &part, &terms, walk.estimates + BLOCK_POSTINGS * first)
        first = stop
    for i in range(rows.n_rows, walk.n_padded):
        walk.estimates[i] = INFINITY
    walk.frontier, walk.n_known = -INFINITY, 0


cdef inline float wanted(const Walk *walk) noexcept nogil:
    """A centroid whose estimate is above this is unlikely to beat the best that is known."""
    if not walk.n_known:
        return -FLT_MAX
    cdef float distance = -walk.gains[0]
    cdef float error = error_of(walk, distance, header_of(&walk.centroids.rows, walk.numbers[0]).length)
    return distance + <float>0.7 * walk.centroids.typical_scale * error


cdef inline void widen(Walk *walk) noexcept nogil:
    """Find the true distances of the next few centroids."""
    cdef const StoredRows *rows = &walk.centroids.rows
    cdef float limit = bk_low_value(
        walk.tier.wide_floats, walk.estimates, walk.n_padded, CENTROID_BATCH
    )
    walk.frontier = min(max(limit, wanted(walk)), <float>FLT_MAX)
    cdef size_t i, n = walk.tier.at_most(walk.estimates, walk.n_padded, walk.frontier, walk.places)
    for i in range(min(n, <size_t>32)):
        prefetch_row(rows, walk.places[i])
    for i in range(n):
        if i + 32 < n:
            prefetch_row(rows, walk.places[i + 32])
        walk.estimates[walk.places[i]] = INFINITY
        add_entry(
            walk.gains, walk.numbers, walk.n_known,
            -quantised_distance(walk.tier, rows, &walk.query, walk.places[i]), walk.places[i],
        )
        walk.n_known += 1


cdef inline int64_t next_centroid(Walk *walk, float *distance) noexcept nogil:
    """Returns -1 after the last."""
    while walk.frontier < FLT_MAX and (not walk.n_known or walk.frontier < wanted(walk)):
        widen(walk)
    if not walk.n_known:
        return -1
    cdef int64_t number = walk.numbers[0]
    distance[0] = -walk.gains[0]
    walk.n_known -= 1
    replace_worst(
        walk.gains, walk.numbers, walk.n_known, walk.gains[walk.n_known], walk.numbers[walk.n_known]
    )
    return number
