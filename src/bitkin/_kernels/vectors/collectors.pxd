# What a query keeps of the rows that are reranked for it: the k nearest, or all within a radius.
#
# Both kinds have a limit, the distance that a row must reach, and `push`. That is all that a search
# knows of them.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy, memset

from ..linalg.heap cimport replace_worst, sort_heap, worse
from ..search.pages cimport holds, locate
from ..simd.dispatch cimport Tier, prefetch_far
from ..simd.points cimport bk_length, bk_rotate
from .arena cimport Arena, take
from .rows cimport (
    BITS, FLOAT16, FLOAT32, INT8, Header, QuantisedQuery, StoredRows, anchor_of, fine_copy_of,
    float_distance, header_of, prefetch_bytes, quantise_query, quantised_distance, resolution_of,
)
from .tuning cimport ANCHOR_SLOTS, ROWS_AHEAD, ROWS_AT_ONCE


cdef enum:
    HIDDEN_BITS = 1 << 14


cdef struct Match:
    uint32_t query, row
    float distance


cdef struct Reranker:  # what the queries of one thread share
    const Tier *tier
    const StoredRows *rows
    Py_ssize_t k  # 0 to collect by radius
    float radius
    Match *matches
    Py_ssize_t n_matches, room, most_matches
    int64_t[ANCHOR_SLOTS] owners  # the query and the anchor for which each slot was last filled
    QuantisedQuery[ANCHOR_SLOTS] slots
    int16_t *slot_values


cdef struct Collector:
    Py_ssize_t number  # of its query
    float *vector  # the query, of length 1 under cosine, and padded; for BITS, rotated
    float *point  # and rotated
    float length
    float *distances  # a heap of k, with the worst at its root
    int64_t *tags  # beside those: 256 times the row, plus the round in which it came; or -1
    int64_t round
    int64_t n_reranked, n_matches
    # A calibration query passes over rows at up to this distance. It marks them in a hashed bitmap.
    float hidden
    uint8_t *hidden_rows


cdef inline int start_reranker(
    Reranker *reranker, const Tier *tier, const StoredRows *rows, Arena *arena
) except -1 nogil:
    reranker.tier, reranker.rows = tier, rows
    memset(reranker.owners, 255, sizeof(reranker.owners))
    reranker.slot_values = <int16_t *>take(
        arena, 2 * rows.width * min(rows.n_anchors, <uint32_t>ANCHOR_SLOTS)
    )
    return 0


cdef inline bint prepare_query(
    const Reranker *reranker, Collector *collector, const float *query, float *room
) noexcept nogil:
    """`room` is for two points. Returns false for a query whose length is outside the limits in
    vectors/_checks.py."""
    cdef const StoredRows *rows = reranker.rows
    cdef int wide = reranker.tier.wide_floats
    cdef double length = bk_length(wide, query, rows.dim), limit = 1e30 if rows.unit else 1e15
    if not (1 / limit <= length <= limit or length == 0 and not rows.unit):
        return False
    cdef float factor = <float>(1 / length) if rows.unit else 1
    cdef Py_ssize_t i
    for i in range(rows.dim):
        room[i] = query[i] * factor
    memset(room + rows.dim, 0, 4 * (rows.width - rows.dim))
    if rows.kind == BITS:
        bk_rotate(wide, room, rows.signs, rows.width)
    collector.vector, collector.point, collector.length = room, room + rows.width, length
    memcpy(collector.point, room, 4 * rows.width)
    bk_rotate(wide, collector.point, rows.signs, rows.width)
    collector.round = collector.n_reranked = collector.n_matches = 0
    collector.hidden_rows = NULL
    return True


cdef inline void empty_heap(Collector *collector, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k):
        collector.distances[i], collector.tags[i] = INFINITY, -1


cdef inline float limit_of(const Reranker *reranker, const Collector *collector) noexcept nogil:
    return min(collector.distances[0] if reranker.k else reranker.radius, <float>FLT_MAX)


cdef inline float stored_distance(
    Reranker *reranker, const Collector *collector, const Header *header
) noexcept nogil:
    cdef const StoredRows *rows = reranker.rows
    if rows.kind == FLOAT32 or rows.kind == FLOAT16:
        return float_distance(reranker.tier, rows, rows.kind, collector.vector, header)
    cdef uint32_t anchor = anchor_of(rows, header), slot = anchor % ANCHOR_SLOTS
    cdef QuantisedQuery *query = &reranker.slots[slot]
    if reranker.owners[slot] != <int64_t>collector.number << 32 | anchor:
        reranker.owners[slot] = <int64_t>collector.number << 32 | anchor
        query.values = reranker.slot_values + slot * rows.width
        quantise_query(
            reranker.tier, rows, collector.point if rows.kind == INT8 else collector.vector, anchor,
            query,
        )
    return quantised_distance(reranker.tier, rows, query, header)


cdef inline float distance_at(
    Reranker *reranker, const Collector *collector, uint32_t row, const Header *header
) noexcept nogil:
    cdef const Header *fine = fine_copy_of(reranker.rows, row)
    if fine:
        return float_distance(reranker.tier, reranker.rows, FLOAT32, collector.vector, fine)
    return stored_distance(reranker, collector, header)


cdef inline bint holds_row(const Collector *collector, Py_ssize_t k, int64_t row) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t found = 0
    for i in range(k):
        found |= <uint32_t>(collector.tags[i] >> 8) == <uint32_t>row
    return found


cdef inline int add_match(Reranker *reranker, Match match) except -1 nogil:
    cdef void *larger = NULL
    if reranker.n_matches == reranker.room:
        if reranker.room < reranker.most_matches:
            larger = realloc(reranker.matches, (2 * reranker.room + 64) * sizeof(Match))
        if not larger:
            with gil:
                raise MemoryError(f"The radius matches over {reranker.n_matches:,} pairs.")
        reranker.matches, reranker.room = <Match *>larger, 2 * reranker.room + 64
    reranker.matches[reranker.n_matches] = match
    reranker.n_matches += 1
    return 0


cdef inline int push(
    Reranker *reranker, Collector *collector, int64_t row, float distance, bint may_repeat
) except -1 nogil:
    """A radius may match a row more than once, which the caller sorts out."""
    cdef int64_t tag = row << 8 | collector.round
    if collector.hidden_rows and distance <= collector.hidden:
        collector.hidden_rows[row % HIDDEN_BITS >> 3] |= 1 << (row & 7)
    elif not reranker.k:
        if not reranker.rows.inner and distance <= resolution_of(reranker.rows, row):
            distance = 0
        if distance <= reranker.radius:
            add_match(reranker, Match(collector.number, row, distance))
            collector.n_matches += 1
    elif worse(collector.distances[0], collector.tags[0], distance, tag):
        if not (may_repeat and holds_row(collector, reranker.k, row)):
            replace_worst(collector.distances, collector.tags, reranker.k, distance, tag)
    return 0


cdef inline int push_all(
    Reranker *reranker, Collector *collector, const uint32_t *rows, Py_ssize_t n, bint may_repeat
) except -1 nogil:
    """Rerank rows that lie far apart. Each loop's loads from memory overlap, as no loop waits for
    its own, or branches on them."""
    cdef const StoredRows *stored = reranker.rows
    cdef const Header *headers[ROWS_AT_ONCE]
    cdef uint32_t[ROWS_AT_ONCE] own
    cdef float[ROWS_AT_ONCE] distances
    cdef Py_ssize_t i, count, first = 0
    while first < n:
        count = min(n - first, <Py_ssize_t>ROWS_AT_ONCE)
        for i in range(count):  # a damaged posting cannot lead outside the rows
            own[i] = min(rows[first + i], stored.n_rows - 1)
            headers[i] = header_of(stored, own[i])
            if own[i] >> 6 < stored.fine.n_pages:
                prefetch_far(stored.fine.table + (own[i] >> 6))
        for i in range(min(count, <Py_ssize_t>ROWS_AHEAD)):
            prefetch_bytes(headers[i], stored.n_bytes)
        for i in range(count if stored.fine.n_pages else 0):
            if holds(&stored.fine, own[i]):
                prefetch_bytes(locate(&stored.fine, own[i]), stored.fine.stride)
        for i in range(count):
            if i + ROWS_AHEAD < count:
                prefetch_bytes(headers[i + ROWS_AHEAD], stored.n_bytes)
            distances[i] = distance_at(reranker, collector, own[i], headers[i])
        for i in range(count):
            push(reranker, collector, own[i], distances[i], may_repeat)
        first += count
    collector.n_reranked += n
    return 0


cdef inline float in_metric(const StoredRows *rows, float distance) noexcept nogil:
    """From the kernels' distance to the one that users see."""
    if rows.inner:
        return distance + 0  # which makes 0 of -0
    distance = max(distance + 0, <float>0)
    return min(distance, <float>2) if rows.unit else sqrtf(2 * distance)


cdef inline void finish_heap(const Reranker *reranker, Collector *collector) noexcept nogil:
    """Leave the distances in order and in the metric, with rows in place of the tags."""
    cdef Py_ssize_t i
    sort_heap(collector.distances, collector.tags, reranker.k)
    for i in range(reranker.k):
        if collector.tags[i] >= 0:
            collector.distances[i] = in_metric(reranker.rows, collector.distances[i])
            collector.tags[i] >>= 8
