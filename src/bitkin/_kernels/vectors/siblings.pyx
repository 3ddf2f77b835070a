"""Finds how near each int8 row is to another that is not its copy."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from ..simd.dispatch cimport get_tier
from ..simd.points cimport MAX_WIDTH
from .arena cimport Arena, release
from .collectors cimport Collector, Reranker, start_reranker, stored_distance
from .rows cimport Header, RowReader, header_of, prefetch_bytes, read_point


def nearest_siblings(
    int tier, RowReader reader, const int64_t[::1] rows, const int64_t[::1] starts,
    const int64_t[::1] stops, const int64_t[::1] others, float[::1] out,
):
    """Write each row's squared distance from the nearest of others[starts[i]:stops[i]]. One that
    has all the same values does not count. The reader's metric must be Euclidean."""
    cdef Arena arena = Arena(NULL, NULL, NULL, 0)
    cdef Reranker reranker
    cdef Collector query
    cdef float[MAX_WIDTH] point
    cdef const Header *own
    cdef const Header *other
    cdef Py_ssize_t i, j, n_bytes = reader.rows.n_bytes - sizeof(Header)
    cdef float square
    start_reranker(&reranker, get_tier(tier), &reader.rows, &arena)
    query.point = point
    with nogil:
        for i in range(rows.shape[0]):
            own, query.number, out[i] = header_of(&reader.rows, rows[i]), i, INFINITY
            if i and not memcmp(own, header_of(&reader.rows, rows[i - 1]), reader.rows.n_bytes):
                out[i] = out[i - 1]
                continue
            read_point(reranker.tier, &reader.rows, rows[i], point)
            for j in range(starts[i], stops[i]):
                if j + 8 < stops[i] and (not i or starts[i] != starts[i - 1]):
                    prefetch_bytes(header_of(&reader.rows, others[j + 8]), reader.rows.n_bytes)
                other = header_of(&reader.rows, others[j])
                square = 2 * stored_distance(&reranker, &query, other)
                if square < out[i] and memcmp(own + 1, other + 1, n_bytes):
                    out[i] = square
    release(&arena)
