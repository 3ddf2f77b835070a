"""Puts points in the lists of their nearest centroids, and writes the lists' postings."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t

from ..search.scratch cimport zeros
from ..simd.dispatch cimport BLOCK_POSTINGS, Tier, get_tier
from ..simd.points cimport MAX_WIDTH, bk_write_posting
from .rows cimport (
    QuantisedQuery, StoredRows, RowReader, prefetch_row, excess_of, read_point, quantise_query, quantised_distance,
)


cdef enum:
    SOAR_CANDIDATES = 16  # the nearest centroids, among which a point's lists are chosen


cdef struct Assignment:
    int64_t number
    float distance
    float penalty


cdef class CentroidSet:
    def __init__(
        self, RowReader stored, const uint8_t[:, ::1] blocks, float typical_scale, float anchor_length
    ):
        self.arrays = stored, blocks
        self.centroids = Centroids(stored.rows, &blocks[0, 0], typical_scale, anchor_length)

    def assign(self, int tier, const float[:, ::1] points, int32_t[:, ::1] out):
        """Choose a centroid for each column of `out`. The first is the nearest.

        The metric must be Euclidean, and there must be enough centroids.
        """
        cdef Walk walk
        cdef Assignment[SOAR_CANDIDATES] candidates
        cdef uint8_t *free = NULL
        cdef Py_ssize_t i, j, n = min(SOAR_CANDIDATES if out.shape[1] > 1 else 1, self.centroids.rows.n_rows)
        lay_out_walk(&walk, &self.centroids, &free)
        cdef list scratch = []
        free = zeros(scratch, <size_t>free)
        lay_out_walk(&walk, &self.centroids, &free)
        walk.tier = get_tier(tier)
        with nogil:
            for i in range(points.shape[0]):
                start_walk(&walk, &points[i, 0], NULL, 0)
                for j in range(n):
                    candidates[j] = Assignment(0, 0, 0)
                    candidates[j].number = max(0, next_centroid(&walk, &candidates[j].distance))
                for j in range(out.shape[1]):
                    move_best_first(candidates + j, n - j)
                    out[i, j] = candidates[j].number
                    if j + 1 < out.shape[1]:
                        penalise(&walk, candidates + j, n - j)


cdef void move_best_first(Assignment *candidates, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, best = 0
    for j in range(1, n):
        if candidates[j].distance + candidates[j].penalty < candidates[best].distance + candidates[best].penalty:
            best = j
    candidates[0], candidates[best] = candidates[best], candidates[0]


cdef void penalise(const Walk *walk, Assignment *candidates, Py_ssize_t n) noexcept nogil:
    """Mark down each rival by how far the point's residual from it runs along its residual from the first.

    A query misses a point's list when it lies along that residual, so a further list helps most where
    its own residual is at right angles (SOAR; Sun and others, NeurIPS 2023).
    """
    cdef const StoredRows *rows = &walk.centroids.rows
    cdef float[MAX_WIDTH] centroid
    cdef int16_t[MAX_WIDTH] values
    cdef QuantisedQuery chosen
    cdef Py_ssize_t j
    cdef float along
    if not candidates[0].distance > 0:
        return
    chosen.values = values
    read_point(walk.tier, rows, candidates[0].number, centroid)
    quantise_query(walk.tier, rows, centroid, 1, &chosen)
    for j in range(1, n):  # the law of cosines gives the product of the two residuals
        along = candidates[0].distance + candidates[j].distance
        along -= quantised_distance(walk.tier, rows, &chosen, candidates[j].number)
        candidates[j].penalty += along / (2 * candidates[0].distance) * along


def write_postings(
    int tier_number, RowReader stored, RowReader centroids, const float[::1] origin, bint inner,
    const uint32_t[::1] rows, const int32_t[::1] lists, uint8_t[:, ::1] blocks,
):
    """Write an posting for each of these rows, in the list of the centroid beside it."""
    cdef const Tier *tier = get_tier(tier_number)
    cdef float[MAX_WIDTH] point, centroid
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            if i + 4 < rows.shape[0]:
                prefetch_row(&stored.rows, rows[i + 4])
            if not i or lists[i] != lists[i - 1]:
                read_point(tier, &centroids.rows, lists[i], centroid)
            read_point(tier, &stored.rows, rows[i], point)
            bk_write_posting(
                tier.wide_floats, point, centroid, &origin[0], origin.shape[0], inner,
                excess_of(&stored.rows, rows[i]), &blocks[i // BLOCK_POSTINGS, 0], i % BLOCK_POSTINGS,
            )


def sort_postings(
    const int32_t[:, ::1] assignments, uint32_t first_row, int64_t[::1] places, uint32_t[::1] rows
):
    """Put each row at the next place of each list that it chose, and move those places on."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(assignments.shape[0]):
            for j in range(assignments.shape[1]):
                rows[places[assignments[i, j]]] = first_row + i
                places[assignments[i, j]] += 1
