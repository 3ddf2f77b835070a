"""Puts points in the lists of their nearest centres, and writes the lists' entries."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t

from ..search.scratch cimport zeros
from ..simd.dispatch cimport ENTRIES, Tier, get_tier
from ..simd.points cimport MAX_WIDTH, bk_write_entry
from .rows cimport (
    Rounded, Rows, Stored, ask_for, excess_of, read_point, round_query, rounded_cost,
)


cdef enum:
    RIVALS = 16  # the nearest centres, among which a point's lists are chosen


cdef struct Rival:
    int64_t number
    float cost
    float penalty


cdef class CentreSet:
    def __init__(
        self, Stored stored, const uint8_t[:, ::1] blocks, float typical_f, float anchor_length
    ):
        self.arrays = stored, blocks
        self.centres = Centres(stored.rows, &blocks[0, 0], typical_f, anchor_length)

    def assign(self, int tier, const float[:, ::1] points, int32_t[:, ::1] out):
        """Choose a centre for each column of `out`. The first is the nearest.

        The metric must be Euclidean, and there must be enough centres.
        """
        cdef Walk walk
        cdef Rival[RIVALS] rivals
        cdef uint8_t *free = NULL
        cdef Py_ssize_t i, j, n = min(RIVALS if out.shape[1] > 1 else 1, self.centres.rows.n_rows)
        lay_out_walk(&walk, &self.centres, &free)
        cdef list scratch = []
        free = zeros(scratch, <size_t>free)
        lay_out_walk(&walk, &self.centres, &free)
        walk.tier = get_tier(tier)
        with nogil:
            for i in range(points.shape[0]):
                start_walk(&walk, &points[i, 0], NULL, 0)
                for j in range(n):
                    rivals[j] = Rival(0, 0, 0)
                    rivals[j].number = max(0, next_centre(&walk, &rivals[j].cost))
                for j in range(out.shape[1]):
                    move_best_first(rivals + j, n - j)
                    out[i, j] = rivals[j].number
                    if j + 1 < out.shape[1]:
                        penalise(&walk, rivals + j, n - j)


cdef void move_best_first(Rival *rivals, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, best = 0
    for j in range(1, n):
        if rivals[j].cost + rivals[j].penalty < rivals[best].cost + rivals[best].penalty:
            best = j
    rivals[0], rivals[best] = rivals[best], rivals[0]


cdef void penalise(const Walk *walk, Rival *rivals, Py_ssize_t n) noexcept nogil:
    """Mark down each rival by how far the point's gap from it runs along its gap from the first.

    A query misses a point's list when it lies along that gap, so a further list helps most where
    its own gap is at right angles (SOAR; Sun and others, NeurIPS 2023).
    """
    cdef const Rows *rows = &walk.centres.rows
    cdef float[MAX_WIDTH] centre
    cdef int16_t[MAX_WIDTH] values
    cdef Rounded chosen
    cdef Py_ssize_t j
    cdef float along
    if not rivals[0].cost > 0:
        return
    chosen.values = values
    read_point(walk.tier, rows, rivals[0].number, centre)
    round_query(walk.tier, rows, centre, 1, &chosen)
    for j in range(1, n):  # the law of cosines gives the product of the two gaps
        along = rivals[0].cost + rivals[j].cost
        along -= rounded_cost(walk.tier, rows, &chosen, rivals[j].number)
        rivals[j].penalty += along / (2 * rivals[0].cost) * along


def write_entries(
    int tier_number, Stored stored, Stored centres, const float[::1] origin, bint inner,
    const uint32_t[::1] rows, const int32_t[::1] lists, uint8_t[:, ::1] blocks,
):
    """Write an entry for each of these rows, in the list of the centre beside it."""
    cdef const Tier *tier = get_tier(tier_number)
    cdef float[MAX_WIDTH] point, centre
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            if i + 4 < rows.shape[0]:
                ask_for(&stored.rows, rows[i + 4])
            if not i or lists[i] != lists[i - 1]:
                read_point(tier, &centres.rows, lists[i], centre)
            read_point(tier, &stored.rows, rows[i], point)
            bk_write_entry(
                tier.wide_floats, point, centre, &origin[0], origin.shape[0], inner,
                excess_of(&stored.rows, rows[i]), &blocks[i // ENTRIES, 0], i % ENTRIES,
            )


def sort_entries(
    const int32_t[:, ::1] choices, uint32_t first_row, int64_t[::1] places, uint32_t[::1] rows
):
    """Put each row at the next place of each list that it chose, and move those places on."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(choices.shape[0]):
            for j in range(choices.shape[1]):
                rows[places[choices[i, j]]] = first_row + i
                places[choices[i, j]] += 1
