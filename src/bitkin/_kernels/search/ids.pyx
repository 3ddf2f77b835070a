"""From ids to rows and back: a hash table for ids of the user's own, and a bitmap for ours."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..simd.dispatch cimport lowest_bit, prefetch
from .rows cimport Bitmap, as_bitmap, is_set


cdef extern from "simd/compiler.h":
    void publish "bk_publish"(int64_t *place, int64_t value) noexcept nogil
    int64_t observe "bk_observe"(const int64_t *place) noexcept nogil


cdef inline uint64_t home(uint64_t x, uint64_t mask) noexcept nogil:
    """The first slot to try. Mixing the bits spreads ids that share a stride."""
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9ULL
    return (x ^ x >> 32) & mask


def insert_rows(
    int64_t[::1] slots, int64_t[::1] earlier, const int64_t[::1] ids, const uint8_t[::1] removed,
    Py_ssize_t first,
):
    """Enter the rows from `first` on. Slots hold a row or -1, and are a power of two in number.

    An id that comes back takes over the slot of its removed row, so that probes stay short. That
    row's number, plus one, goes in `earlier`, which starts as zeros.
    """
    cdef uint64_t place, mask = slots.shape[0] - 1
    cdef Py_ssize_t row, n = ids.shape[0]
    cdef Bitmap marks = as_bitmap(removed)
    cdef int64_t held
    with nogil:
        for row in range(first, n):
            prefetch(&slots[home(ids[min(row + 16, n - 1)], mask)], 1, 3)
            place = home(ids[row], mask)
            while slots[place] >= 0:
                held = slots[place]
                if is_set(marks, held) and ids[held] == ids[row]:
                    earlier[row] = held + 1
                    break
                place = (place + 1) & mask
            publish(&slots[place], row)


def find_rows(
    const int64_t[::1] slots, const int64_t[::1] earlier, const int64_t[::1] ids,
    const uint8_t[::1] removed, const int64_t[:] wanted, int64_t[::1] out,
):
    """The row of each wanted id, or -1. Removed rows, and rows past `ids`, do not count."""
    cdef uint64_t place, mask = slots.shape[0] - 1
    cdef Py_ssize_t i, n = wanted.shape[0]
    cdef Bitmap marks = as_bitmap(removed)
    cdef int64_t row
    with nogil:
        for i in range(min(n, 32)):
            prefetch(&slots[home(wanted[i], mask)], 0, 3)
        for i in range(n):
            prefetch(&slots[home(wanted[min(i + 32, n - 1)], mask)], 0, 3)
            prefetch(&ids[0] + slots[home(wanted[min(i + 16, n - 1)], mask)], 0, 3)
            place = home(wanted[i], mask)
            row = observe(&slots[place])
            while row >= 0:
                while row >= ids.shape[0]:  # go back to what the slot held in the caller's time
                    row = earlier[row] - 1
                if row >= 0 and ids[row] == wanted[i] and not is_set(marks, row):
                    break
                place = (place + 1) & mask
                row = observe(&slots[place])
            out[i] = row


def find_counted(
    const int64_t[:, ::1] counts, int64_t n_kept, int64_t n_gone, int64_t[::1] rows
):
    """Replace each row but -1 by its id. `counts` has a bitmap's words, and the marks before each.

    Of the first `n_kept` rows, row r has the mark with r others before it. Any later row's id
    exceeds it by `n_gone`.
    """
    cdef Py_ssize_t i, low, half, n, _
    cdef uint64_t word
    with nogil:
        for i in range(rows.shape[0]):
            if rows[i] >= n_kept:
                rows[i] += n_gone
            elif rows[i] >= 0:
                low, n = 0, counts.shape[1]
                while n > 1:  # for the last word with at most that many marks before it
                    half = n // 2
                    low += half * (counts[1, low + half] <= rows[i])
                    n -= half
                word = counts[0, low]
                for _ in range(rows[i] - counts[1, low]):
                    word &= word - 1
                rows[i] = 64 * low + lowest_bit(word)
