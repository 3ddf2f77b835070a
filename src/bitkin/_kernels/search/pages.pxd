# Finds a row by its number. storage/_pages.py makes the table.

from libc.stdint cimport uint8_t, uint64_t

from .scratch cimport address_of


cdef struct Page:  # 64 consecutive row numbers
    uint64_t address  # of the first of its rows that is stored; the others follow it
    uint64_t stored  # a bit for each of those


cdef struct Pages:
    const Page *table
    Py_ssize_t n_pages, stride


cdef inline Pages as_pages(paged) except *:
    return Pages(<const Page *>address_of(paged.table), len(paged.table), 8 * paged.n_words)


cdef inline bint holds(const Pages *pages, Py_ssize_t row) noexcept nogil:
    return row >> 6 < pages.n_pages and pages.table[row >> 6].stored >> (row & 63) & 1


cdef inline const uint8_t *locate(const Pages *pages, Py_ssize_t row) noexcept nogil:
    cdef const Page *page = pages.table + (row >> 6)
    cdef uint64_t place = row & 63, below = page.stored & (<uint64_t>1 << place) - 1
    if ~page.stored:  # count the bits, with no instruction that a CPU might lack
        below -= below >> 1 & 0x5555555555555555ULL
        below = (below & 0x3333333333333333ULL) + (below >> 2 & 0x3333333333333333ULL)
        place = (below + (below >> 4) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56
    return <const uint8_t *><size_t>page.address + place * pages.stride
