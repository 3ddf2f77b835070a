"""Sets of rows as bitmaps, lowest bit first, and copies of chosen rows."""

from libc.string cimport memcpy

from ..simd.dispatch cimport lowest_bit, prefetch
from .pages cimport Pages, as_pages, locate


def mark(uint8_t[::1] bits, const int64_t[:] rows):
    """Set the bit of each row that is not -1."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            if rows[i] >= 0:
                bits[rows[i] >> 3] |= 1 << (rows[i] & 7)


def list_marked(const uint64_t[::1] words, int64_t[::1] out):
    """Write the places of the set bits, in order."""
    cdef Py_ssize_t i, n = 0
    cdef uint64_t word
    with nogil:
        for i in range(words.shape[0]):
            word = words[i]
            while word:
                out[n] = 64 * i + lowest_bit(word)
                word &= word - 1
                n += 1


def gather(const uint64_t[:, ::1] codes, const int64_t[::1] rows, uint64_t[:, ::1] out):
    """out = codes[rows]."""
    cdef Py_ssize_t i, w, n = rows.shape[0], words = codes.shape[1]
    cdef const uint64_t *code
    with nogil:
        for i in range(n):
            code = &codes[rows[min(i + 32, n - 1)], 0]
            prefetch(code, 0, 3)
            prefetch(code + words - 1, 0, 3)
            code = &codes[rows[i], 0]
            for w in range(words):
                out[i, w] = code[w]


def gather_paged(paged, const int64_t[::1] rows, uint64_t[:, ::1] out):
    """The same from a `storage.PagedRows`, which must hold these rows."""
    cdef Pages pages = as_pages(paged)
    cdef Py_ssize_t i, n = rows.shape[0]
    with nogil:
        for i in range(n):
            prefetch(locate(&pages, rows[min(i + 16, n - 1)]), 0, 3)
            memcpy(&out[i, 0], locate(&pages, rows[i]), 8 * out.shape[1])
