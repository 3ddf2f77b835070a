"""A view of stored rows for the other kernels, and the way between vectors and points."""

from libc.stdint cimport int32_t, int64_t

from ..search.pages cimport Page, as_pages
from ..simd.dispatch cimport get_tier
from ..simd.points cimport MAX_WIDTH, bk_rotate_back


cdef class RowReader:
    def __init__(
        self, pages, fine, Py_ssize_t n_rows, Kind kind, Py_ssize_t dim, bint inner, bint unit,
        const float[:, ::1] signs, const float[:, ::1] anchors,
    ):
        """`pages` and `fine` are `storage.PagedRows`."""
        runs = bytearray(sizeof(void *) * ((n_rows >> RUN_BITS) + 1))
        self.arrays = pages, runs, fine, signs, anchors
        self.rows = StoredRows(
            as_pages(pages), <const uint8_t **><char *>runs, as_pages(fine), n_rows,
            8 * pages.n_words, dim, signs.shape[1], kind, inner, unit, &signs[0, 0], &anchors[0, 0],
            anchors.shape[0],
        )
        find_runs(&self.rows.pages, n_rows, self.rows.runs)

    def read_points(self, int tier, const int64_t[::1] rows, float[:, ::1] out):
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                prefetch_row(&self.rows, rows[min(i + 4, rows.shape[0] - 1)])
                read_point(get_tier(tier), &self.rows, rows[i], &out[i, 0])

    def add_residuals(
        self, int tier, const int64_t[::1] rows, const int64_t[::1] groups,
        const float[:, ::1] centroids, const double[::1] caps, double[:, ::1] sums,
        double[:, ::1] moments,
    ):
        """Add each row's residual from its group's centroid to the group's row of `sums`. That of
        `moments` gets 1, and the residual's square, unless that is above the group's cap."""
        cdef const Tier *chosen = get_tier(tier)
        cdef float[MAX_WIDTH] point
        cdef const float *centroid
        cdef double *total
        cdef float square
        cdef Py_ssize_t i, j, width = self.rows.width
        with nogil:
            for i in range(rows.shape[0]):
                prefetch_row(&self.rows, rows[min(i + 4, rows.shape[0] - 1)])
                read_point(chosen, &self.rows, rows[i], point)
                centroid, total = &centroids[groups[i], 0], &sums[groups[i], 0]
                for j in range(width):
                    point[j] -= centroid[j]
                square = bk_inner(chosen.wide_floats, point, point, width)
                if square <= caps[groups[i]]:
                    moments[groups[i], 0] += 1
                    moments[groups[i], 1] += square
                    for j in range(width):
                        total[j] += point[j]

    def hash_rows(self, const int64_t[::1] rows, uint64_t[::1] out):
        """Equal rows get equal hashes. The header and the first few words tell nearly all others
        apart."""
        cdef Py_ssize_t i, j, n_words = self.rows.n_bytes // 8
        cdef const uint64_t *words
        if self.rows.kind == INT8:
            n_words = 8
        with nogil:
            for i in range(rows.shape[0]):
                prefetch_far(header_of(&self.rows, rows[min(i + 16, rows.shape[0] - 1)]))
                words, out[i] = <const uint64_t *>header_of(&self.rows, rows[i]), 0
                for j in range(n_words):
                    out[i] = (out[i] ^ out[i] >> 29 ^ words[j]) * 0xBF58476D1CE4E5B9ULL


cdef void find_runs(const Pages *pages, Py_ssize_t n_rows, const uint8_t **runs) noexcept:
    cdef Py_ssize_t run, i, n = 1 << RUN_BITS - 6
    cdef const Page *table
    cdef bint is_whole
    for run in range(min(n_rows >> RUN_BITS, pages.n_pages // n)):
        table, is_whole = pages.table + n * run, True
        for i in range(n):
            is_whole &= not ~table[i].stored
            is_whole &= table[i].address == table.address + 64 * i * pages.stride
        if is_whole:
            runs[run] = <const uint8_t *><size_t>table.address


def rotate(int wide, float[:, ::1] points, const float[:, ::1] signs, bint back):
    """In place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(points.shape[0]):
            if back:
                bk_rotate_back(&points[i, 0], &signs[0, 0], points.shape[1])
            else:
                bk_rotate(wide, &points[i, 0], &signs[0, 0], points.shape[1])


def encode_int8(
    int wide, const float[:, ::1] points, const float[:, ::1] anchors, const int32_t[::1] chosen,
    bint is_exact, uint64_t[:, ::1] out,
):
    """Write all of each row but its length. With `is_exact`, the header is that of the quantised
    point, and not of the given one."""
    cdef Py_ssize_t i, j, width = points.shape[1]
    cdef int16_t[MAX_WIDTH] values
    cdef float[MAX_WIDTH] residual, code
    cdef Header *header
    cdef uint8_t *high
    cdef Scaling scaling
    cdef float along
    with nogil:
        for i in range(points.shape[0]):
            header = <Header *>&out[i, 0]
            high = <uint8_t *>(header + 1)
            scaling = bk_quantise(wide, &points[i, 0], &anchors[chosen[i], 0], width, 255, values)
            for j in range(width):
                high[j], code[j] = values[j] >> 1, values[j]
                residual[j] = points[i, j] - anchors[chosen[i], j]
            for j in range(width // 8):
                high[width + j] = lowest_bits(values + 8 * j)
            header.anchor, header.scale = chosen[i], scaling.step
            if is_exact:
                scaling.square = bk_inner(wide, code, code, width) * scaling.step * scaling.step
            else:
                # As in RaBitQ, scale = |r|^2 / (r . code) makes the estimate of q . r exact when q
                # is parallel to the residual r, and so nearly exact for a query that is near.
                along = bk_inner(wide, residual, code, width)
                header.scale = scaling.square / max(along, <float>1e-30)
            header.half_square = scaling.square / 2


cdef inline uint8_t lowest_bits(const int16_t *values) noexcept nogil:
    cdef int j, bits = 0
    for j in range(8):
        bits |= (values[j] & 1) << j
    return bits
