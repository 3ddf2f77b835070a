# One query's k best rows so far, by their stored vectors.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..linalg.heap cimport replace_worst, sort_heap, worse
from ..search.scratch cimport carve
from ..simd.dispatch cimport Tier
from ..simd.points cimport bk_length, bk_rotate
from .rows cimport (
    BITS, CODE, INT8, QuantisedQuery, StoredRows, anchor_of, prefetch_row, float_distance, quantise_query, quantised_distance,
)


cdef enum:
    ROWS_AHEAD = 24


cdef struct Reranker:
    const Tier *tier
    const StoredRows *rows
    float *vector  # the query, of length 1 under cosine, and padded; for BITS, rotated
    float *point  # and rotated
    float length
    QuantisedQuery *quantised  # for each anchor, once a row of it has come up
    uint8_t *is_quantised
    int16_t *values  # room for all of those
    int16_t *free_values
    Py_ssize_t k
    float *distances  # a heap, with the worst at its root
    int64_t *best
    float passed_over  # a row of this distance is not taken


cdef inline void lay_out_ranking(Reranker *ranking, const StoredRows *rows, uint8_t **free) noexcept nogil:
    ranking.rows = rows
    ranking.vector = <float *>carve(free, 4 * rows.width)
    ranking.point = <float *>carve(free, 4 * rows.width)
    ranking.is_quantised = carve(free, rows.n_anchors)
    ranking.quantised = <QuantisedQuery *>carve(free, sizeof(QuantisedQuery) * rows.n_anchors)
    ranking.values = <int16_t *>carve(free, 2 * rows.width * rows.n_anchors)


cdef inline bint start_ranking(
    Reranker *ranking, const float *query, float *distances, int64_t *best
) noexcept nogil:
    """Returns false for a query whose length is outside the limits in vectors/_checks.py."""
    cdef const StoredRows *rows = ranking.rows
    cdef double length = bk_length(ranking.tier.wide_floats, query, rows.dim)
    cdef double limit = 1e30 if rows.unit else 1e15
    if not (1 / limit <= length <= limit or length == 0 and not rows.unit):
        return False
    cdef float factor = <float>(1 / length) if rows.unit else 1
    cdef float *vector = ranking.vector
    cdef Py_ssize_t i
    for i in range(rows.dim):
        vector[i] = query[i] * factor
    memset(vector + rows.dim, 0, 4 * (rows.width - rows.dim))
    if rows.kind == BITS:
        bk_rotate(ranking.tier.wide_floats, vector, rows.signs, rows.width)
    memcpy(ranking.point, vector, 4 * rows.width)
    bk_rotate(ranking.tier.wide_floats, ranking.point, rows.signs, rows.width)
    memset(ranking.is_quantised, 0, rows.n_anchors)
    ranking.free_values = ranking.values
    for i in range(ranking.k):
        distances[i], best[i] = INFINITY, -1
    ranking.distances, ranking.best = distances, best
    ranking.length, ranking.passed_over = length, -INFINITY
    return True


cdef inline float distance_to(Reranker *ranking, int64_t row) noexcept nogil:
    cdef const StoredRows *rows = ranking.rows
    if rows.kind != INT8 and rows.kind != BITS and rows.kind != CODE:
        return float_distance(ranking.tier, rows, ranking.vector, row)
    cdef uint32_t anchor = anchor_of(rows, row)
    cdef QuantisedQuery *query = &ranking.quantised[anchor]
    if not ranking.is_quantised[anchor]:
        ranking.is_quantised[anchor], query.values = True, ranking.free_values
        ranking.free_values += rows.width
        point = ranking.point if rows.kind == INT8 else ranking.vector
        quantise_query(ranking.tier, rows, point, anchor, query)
    return quantised_distance(ranking.tier, rows, query, row)


cdef inline bint holds(const Reranker *ranking, int64_t row) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t found = 0
    for i in range(ranking.k):
        found |= <uint32_t>ranking.best[i] == <uint32_t>row
    return found


cdef inline bint push(Reranker *ranking, int64_t row, bint may_repeat) noexcept nogil:
    """Returns whether the row is newly among the best."""
    cdef float distance = distance_to(ranking, row)
    if not worse(ranking.distances[0], ranking.best[0], distance, row) or distance == ranking.passed_over:
        return False
    if may_repeat and holds(ranking, row):
        return False
    replace_worst(ranking.distances, ranking.best, ranking.k, distance, row)
    return True


cdef inline bint rerank(
    Reranker *ranking, const int64_t *rows, Py_ssize_t n, bint may_repeat
) noexcept nogil:
    """The same for rows that lie far apart. -1 is passed over."""
    cdef Py_ssize_t i
    cdef bint gained = False
    for i in range(-min(n, ROWS_AHEAD), n):
        if i + min(n, ROWS_AHEAD) < n:
            prefetch_row(ranking.rows, rows[i + min(n, ROWS_AHEAD)])
        if i >= 0 and rows[i] >= 0:
            gained |= push(ranking, rows[i], may_repeat)
    return gained


cdef inline void finish_ranking(Reranker *ranking) noexcept nogil:
    """Sort the rows, and turn their distances into distances."""
    cdef Py_ssize_t i
    cdef float distance
    sort_heap(ranking.distances, ranking.best, ranking.k)
    for i in range(ranking.k):
        distance = ranking.distances[i] + 0  # which makes 0 of -0
        if not ranking.rows.inner and ranking.best[i] >= 0:
            distance = max(distance, <float>0)
            distance = min(distance, <float>2) if ranking.rows.unit else sqrtf(2 * distance)
        ranking.distances[i] = distance
