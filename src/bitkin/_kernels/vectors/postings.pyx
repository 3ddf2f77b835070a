"""Writes inverted lists. A list is never changed: a new one is made from it."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memset

from ..search.pages cimport Page, Pages, locate
from ..search.scratch cimport LINE, address_of
from ..simd.dispatch cimport BLOCK_POSTINGS, Tier, block_size, get_tier
from ..simd.points cimport MAX_WIDTH, bk_inner, bk_write_posting
from .rows cimport RowReader, StoredRows, excess_of, header_of, prefetch_row, read_point


cdef class Coder:
    """Makes the RaBitQ codes of rows, relative to centroids."""

    cdef const Tier *tier
    cdef RowReader rows, centroids
    cdef const float[::1] origin
    cdef bint inner

    def __init__(
        self, int tier, RowReader rows, RowReader centroids, const float[::1] origin, bint inner
    ):
        self.tier, self.rows, self.centroids = get_tier(tier), rows, centroids
        self.origin, self.inner = origin, inner

    cdef void write_point(
        self, const float *point, const float *centroid, float extra, uint8_t *blocks, size_t place
    ) noexcept nogil:
        cdef size_t width = self.rows.rows.width
        bk_write_posting(
            self.tier.wide_floats, point, centroid, &self.origin[0], width, self.inner, extra,
            blocks + place // BLOCK_POSTINGS * block_size(width), place % BLOCK_POSTINGS,
        )

    cdef void write(
        self, int64_t row, const float *centroid, uint8_t *blocks, size_t place
    ) noexcept nogil:
        cdef const StoredRows *rows = &self.rows.rows
        cdef float[MAX_WIDTH] point
        read_point(self.tier, rows, row, point)
        self.write_point(point, centroid, excess_of(rows, header_of(rows, row)), blocks, place)

    def write_groups(
        self, const int64_t[::1] groups, const uint16_t[:, ::1] members, const float[::1] variances,
        float penalty, uint8_t[:, ::1] blocks, uint8_t[:, ::1] group_blocks,
    ):
        """For a coder of the centroids themselves. Write each of these groups' block, and the
        posting of its mean, around the hub. An estimate includes the penalty of a key."""
        cdef const StoredRows *rows = &self.rows.rows
        cdef float[MAX_WIDTH] hub, point, mean
        cdef Py_ssize_t i, j, lane, n, width = rows.width
        cdef float variance
        cdef uint8_t *above
        with nogil:
            read_point(self.tier, rows, variances.shape[0], hub)
            for i in range(groups.shape[0]):
                memset(mean, 0, 4 * width)
                n, variance = 0, 0
                for lane in range(BLOCK_POSTINGS):
                    j = members[groups[i], lane]
                    if j == NO_LIST:
                        write_no_posting(&blocks[groups[i], 0], lane, width)
                        continue
                    read_point(self.tier, rows, j, point)
                    self.write_point(
                        point, hub, penalty * variances[j], &blocks[groups[i], 0], lane
                    )
                    n, variance = n + 1, variance + variances[j]
                    for j in range(width):
                        point[j] -= hub[j]
                        mean[j] += point[j]
                    variance += bk_inner(self.tier.wide_floats, point, point, width)
                above = &group_blocks[0, 0]
                if not n:
                    write_no_posting(above, groups[i], width)
                    continue
                variance = (variance - bk_inner(self.tier.wide_floats, mean, mean, width) / n) / n
                for j in range(width):
                    mean[j] = mean[j] / n + hub[j]
                self.write_point(mean, hub, penalty * variance, above, groups[i])

    def write_lists(
        self, new, old, const int64_t[::1] numbers, const int64_t[::1] starts,
        const uint32_t[::1] members, int64_t[::1] places,
    ):
        """Fill the lists of these numbers in the directory `new`, which has room for each.

        List i's rows are members[starts[i]:starts[i + 1]], with its primary ones first. Where
        old[i] is the same list as it was, with the same centroid, its postings are copied, and not
        coded again. `places` then has each member's place there, or -1, and is overwritten.
        """
        cdef const InvertedList *directory = <const InvertedList *>address_of(new)
        cdef const InvertedList *before = <const InvertedList *>address_of(old)
        cdef Py_ssize_t i
        with nogil:
            for i in range(numbers.shape[0]):
                if directory[numbers[i]].count:
                    self.write_list(
                        directory + numbers[i], before + i, numbers[i], &members[starts[i]],
                        &places[starts[i]],
                    )

    cdef void write_list(
        self, const InvertedList *new, const InvertedList *old, int64_t number,
        const uint32_t *members, int64_t *places,
    ) noexcept nogil:
        cdef size_t width = self.rows.rows.width, size = block_size(width)
        cdef uint8_t *blocks = blocks_of(new)
        cdef uint32_t *rows = rows_of(new, width)
        cdef float[MAX_WIDTH] centroid
        cdef int64_t i, place, n = new.count, n_blocks = n_blocks_of(n)
        cdef int64_t[2] free = [0, new.n_primary]  # the first places that may be, in each part
        cdef bint is_spilled
        memset(blocks + (n_blocks - 1) * size, 0, size)
        if old.count:
            memcpy(blocks, blocks_of(old), min(<size_t>n_blocks, n_blocks_of(old.count)) * size)
        memset(rows, 255, 4 * BLOCK_POSTINGS * n_blocks)
        for i in range(n):  # a posting that is in the right part already stays where it is
            if 0 <= places[i] < n and (places[i] < new.n_primary) == (i < new.n_primary):
                rows[places[i]], places[i] = members[i], -2
        read_point(self.tier, &self.centroids.rows, number, centroid)
        for i in range(n):
            if i + 4 < n and places[i + 4] == -1:
                prefetch_row(&self.rows.rows, members[i + 4])
            if places[i] == -2:
                continue
            is_spilled = i >= new.n_primary
            while rows[free[is_spilled]] != 0xffffffffU:
                free[is_spilled] += 1
            place = free[is_spilled]
            rows[place] = members[i]
            if places[i] < 0:
                self.write(members[i], centroid, blocks, place)
            else:
                copy_posting(blocks_of(old), places[i], blocks, place, width)
        for place in range(n, BLOCK_POSTINGS * n_blocks):  # nothing stays of a posting that left
            copy_posting(NULL, 0, blocks, place, width)


cdef inline void write_no_posting(uint8_t *blocks, size_t place, size_t width) noexcept nogil:
    """Its estimate is NaN, which reaches no limit."""
    cdef uint32_t factors = 0x7FC0
    copy_posting(NULL, 0, blocks, place, width)
    blocks += place // BLOCK_POSTINGS * block_size(width)
    memcpy(blocks + 2 * width + 4 * (place % BLOCK_POSTINGS), &factors, 4)


cdef inline void copy_posting(
    const uint8_t *source, size_t source_place, uint8_t *target, size_t place, size_t width
) noexcept nogil:
    """With no source, write zeros."""
    cdef size_t j, lane = place % BLOCK_POSTINGS, source_lane = source_place % BLOCK_POSTINGS
    cdef uint32_t factors = 0
    target += place // BLOCK_POSTINGS * block_size(width)
    if source:
        source += source_place // BLOCK_POSTINGS * block_size(width)
        memcpy(&factors, source + 2 * width + 4 * source_lane, 4)
    for j in range(width // 8):
        target[BLOCK_POSTINGS * j + lane] = (
            source[BLOCK_POSTINGS * j + source_lane] if source else 0
        )
    memcpy(target + 2 * width + 4 * lane, &factors, 4)


def allocate_lists(directory, size_t width, const int64_t[::1] numbers, list owners):
    """Give each of these lists memory of its own, which goes in its place in `owners`."""
    cdef InvertedList *lists = <InvertedList *>address_of(directory)
    cdef int64_t number
    cdef bytes memory
    for number in numbers:
        memory = PyBytes_FromStringAndSize(
            NULL, n_blocks_of(lists[number].count) * (block_size(width) + 64) + LINE
        )
        owners[number], lists[number].address = memory, <size_t><char *>memory
        lists[number].address += -lists[number].address % LINE


def copy_lists(directory, size_t width, uint8_t[::1] out):
    """End to end."""
    cdef const InvertedList *lists = <const InvertedList *>address_of(directory)
    cdef size_t i, n_bytes, done = 0, n_lists = len(directory)
    with nogil:
        for i in range(n_lists):
            n_bytes = n_blocks_of(lists[i].count) * (block_size(width) + 64)
            if n_bytes:
                memcpy(&out[done], blocks_of(lists + i), n_bytes)
            done += n_bytes


def read_rows(directory, size_t width, bint primary, uint32_t[::1] out):
    """The rows of these lists, end to end: all of them, or only the primary ones."""
    cdef const InvertedList *lists = <const InvertedList *>address_of(directory)
    cdef Py_ssize_t i, count, n = 0, n_lists = len(directory)
    with nogil:
        for i in range(n_lists):
            count = lists[i].n_primary if primary else lists[i].count
            if count:
                memcpy(&out[n], rows_of(lists + i, width), 4 * count)
            n += count


def find_members(
    old, size_t width, const int64_t[::1] numbers, const uint16_t[:, ::1] assignments,
    const int64_t[::1] joining_starts, const uint32_t[::1] joining, const uint8_t[::1] is_moved,
    int64_t[::1] starts, uint32_t[::1] n_primary, uint32_t[::1] members, int64_t[::1] places,
):
    """Make the arguments of `write_lists`, for the lists of these numbers.

    List i has the rows of old[i] that are still assigned to it, and joining[joining_starts[i]:
    joining_starts[i + 1]]. `is_moved` has a bit for each row whose assignments have changed: the
    others are not looked up.
    """
    cdef const InvertedList *before = <const InvertedList *>address_of(old)
    cdef const uint32_t *rows
    cdef Py_ssize_t i, j, column, n = 0
    cdef uint32_t row
    cdef bint stays
    cdef int is_spilled
    with nogil:
        for i in range(numbers.shape[0]):
            starts[i], rows = n, rows_of(before + i, width)
            for is_spilled in range(2):
                n_primary[i] = n - starts[i]
                for j in range(before[i].count):
                    row = rows[j]
                    stays = (j >= before[i].n_primary) == is_spilled
                    if is_moved[row >> 3] >> (row & 7) & 1:
                        stays = not is_spilled and assignments[row, 0] == numbers[i]
                        for column in range(1, assignments.shape[1] if is_spilled else 0):
                            stays |= assignments[row, column] == numbers[i]
                    if stays:
                        members[n], places[n] = row, j
                        n += 1
                for j in range(joining_starts[i], joining_starts[i + 1]):
                    if (assignments[joining[j], 0] != numbers[i]) == is_spilled:
                        members[n], places[n] = joining[j], -1
                        n += 1
        starts[numbers.shape[0]] = n


def find_assignments(directory, size_t width, uint16_t[:, ::1] out):
    """Enter each posting's list in its row of `out`, which starts as NO_LIST. The primary list goes
    in the first column. Returns whether every posting had a place."""
    cdef const InvertedList *lists = <const InvertedList *>address_of(directory)
    cdef Py_ssize_t i, j, column, stop, n_lists = len(directory)
    cdef const uint32_t *rows
    cdef bint fits = True
    with nogil:
        for i in range(n_lists):
            rows = rows_of(lists + i, width)
            for j in range(lists[i].count):
                column = j >= lists[i].n_primary
                stop = out.shape[1] if column else 1
                if rows[j] >= out.shape[0]:
                    stop = 0
                while column < stop and out[rows[j], column] != NO_LIST:
                    fits &= out[rows[j], column] != i
                    column += 1
                if column < stop:
                    out[rows[j], column] = i
                fits &= column < stop
    return fits


def renumber_rows(directory, size_t width, const uint64_t[:, ::1] kept):
    """In lists that are not yet published, number each row by its rank among some that are kept.

    `kept` has a row for each 64 numbers: how many before them are kept, and a bit for each of them.
    """
    cdef const InvertedList *lists = <const InvertedList *>address_of(directory)
    cdef Pages ranks = Pages(<const Page *>&kept[0, 0], kept.shape[0], 1)
    cdef Py_ssize_t i, j, n_lists = len(directory)
    cdef uint32_t *rows
    with nogil:
        for i in range(n_lists):
            rows = rows_of(lists + i, width)
            for j in range(lists[i].count):
                if rows[j] >> 6 < ranks.n_pages:
                    rows[j] = <size_t>locate(&ranks, rows[j])


def read_places(directory, size_t width, const int64_t[::1] places, int64_t[::1] out):
    """The row at a place in each of these lists."""
    cdef const InvertedList *lists = <const InvertedList *>address_of(directory)
    cdef Py_ssize_t i
    for i in range(places.shape[0]):
        out[i] = rows_of(lists + i, width)[places[i]]
