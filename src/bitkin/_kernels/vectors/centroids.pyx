"""Assigns points to the lists of their nearest centroids."""

from ..simd.dispatch cimport get_tier
from ..simd.points cimport MAX_WIDTH
from .arena cimport release, reset, take
from .postings cimport NO_LIST
from .rows cimport RowReader, read_point
from .tuning cimport NO_SPILL_RATIO, SOAR_CANDIDATES


cdef struct Choice:
    int64_t number
    float distance
    float loss  # its key, and then more for each list that has been chosen before it


cdef class CentroidSet:
    def __init__(
        self, RowReader reader, const uint8_t[:, ::1] blocks, const uint16_t[::1] numbers,
        const uint8_t[:, ::1] group_blocks, const float[::1] variances, float penalty,
        float typical_scale,
    ):
        self.arrays = reader, blocks, numbers, group_blocks, variances
        self.centroids = Centroids(
            reader.rows, variances.shape[0], blocks.shape[0], &blocks[0, 0], &numbers[0],
            &group_blocks[0, 0], &variances[0], penalty, typical_scale,
        )

    def assign(
        self, int tier, const float[:, ::1] points, uint16_t[:, ::1] out, float[::1] squares
    ):
        """Choose a list for each column of `out`, or NO_LIST. The first is the nearest, and
        `squares` gets the point's squared residual from it. The metric must be Euclidean."""
        cdef Arena shared = Arena(NULL, NULL, NULL, 0), own = shared
        cdef Walker walker
        cdef Py_ssize_t i
        try:
            with nogil:
                start_walker(&walker, get_tier(tier), &self.centroids, &shared)
                walker.arena = &own
                for i in range(points.shape[0]):
                    reset(&own)
                    assign_point(&walker, &points[i, 0], &out[i, 0], out.shape[1], &squares[i])
        finally:
            release(&shared)
            release(&own)


cdef int assign_point(
    const Walker *walker, const float *point, uint16_t *out, Py_ssize_t n_lists, float *square
) except -1 nogil:
    cdef const Centroids *centroids = walker.centroids
    cdef Choice[SOAR_CANDIDATES] choices
    cdef Walk walk
    cdef Py_ssize_t j, n = min(SOAR_CANDIDATES if n_lists > 1 else 1, centroids.n)
    start_walk(walker, &walk, point, take(walker.arena, 6 * centroids.rows.width))
    for j in range(n):
        choices[j].loss = 0
        choices[j].number = max(0, next_centroid(walker, &walk, &choices[j].loss))
        choices[j].distance = (
            choices[j].loss - centroids.penalty * centroids.variances[choices[j].number]
        )
    move_best_first(choices, n)
    square[0] = max(2 * choices[0].distance, <float>0)
    if n > 1 and NO_SPILL_RATIO * choices[0].distance < choices[1].distance:
        n = 1
    for j in range(n_lists):
        if 0 < j < n:
            penalise(walker, choices + j - 1, n - j + 1)
            move_best_first(choices + j, n - j)
        out[j] = choices[j].number if j < n else NO_LIST
    return 0


cdef void move_best_first(Choice *choices, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, best = 0
    for j in range(1, n):
        if choices[j].loss < choices[best].loss:
            best = j
    choices[0], choices[best] = choices[best], choices[0]


cdef void penalise(const Walker *walker, Choice *choices, Py_ssize_t n) noexcept nogil:
    """Add to each choice's loss the square of its residual along the first choice's residual.

    A query misses a point's list when it lies along that residual, so a further list helps most
    where its own residual is at right angles (SOAR; Sun and others, NeurIPS 2023).
    """
    cdef const Centroids *centroids = walker.centroids
    cdef const StoredRows *rows = &centroids.rows
    cdef float[MAX_WIDTH] centroid
    cdef int16_t[MAX_WIDTH] values
    cdef QuantisedQuery chosen
    cdef const Header *other
    cdef Py_ssize_t j
    cdef float along
    if not choices[0].distance > 0:
        return
    chosen.values = values
    read_point(walker.tier, rows, choices[0].number, centroid)
    quantise_query(walker.tier, rows, centroid, 1, &chosen)
    for j in range(1, n):  # the law of cosines gives the product of the two residuals
        other = centroid_at(centroids, choices[j].number)
        along = choices[0].distance + choices[j].distance
        along -= quantised_distance(walker.tier, rows, &chosen, other)
        choices[j].loss += along / (2 * choices[0].distance) * along
