"""A view of stored rows for the other kernels, and the way between vectors and points."""

from libc.stdint cimport int64_t

from ..simd.dispatch cimport get_tier
from ..simd.points cimport bk_rotate_back


cdef class RowReader:
    def __init__(
        self, const uint64_t[:, :] words, Kind kind, Py_ssize_t dim, bint inner, bint unit,
        const float[:, ::1] signs, const float[:, ::1] anchors,
    ):
        """Each row of `words` is contiguous."""
        self.arrays = words, signs, anchors
        self.rows = StoredRows(
            &words[0, 0], words.shape[0], words.strides[0] // 8, 8 * words.shape[1], dim,
            signs.shape[1], kind, inner, unit, &signs[0, 0], &anchors[0, 0], anchors.shape[0],
        )

    def read_points(self, int tier, const int64_t[::1] rows, float[:, ::1] out):
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                read_point(get_tier(tier), &self.rows, rows[i], &out[i, 0])


def rotate(bint wide, float[:, ::1] points, const float[:, ::1] signs, bint back):
    """In place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(points.shape[0]):
            if back:
                bk_rotate_back(&points[i, 0], &signs[0, 0], points.shape[1])
            else:
                bk_rotate(wide, &points[i, 0], &signs[0, 0], points.shape[1])
