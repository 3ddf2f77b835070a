"""Numbering rows by their group, and the moments of each group in one pass."""

from cython cimport floating
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..simd.dispatch cimport prefetch

import numpy as np


cdef enum:
    WEIGHT, SQUARED_WEIGHT, FIRST_COLUMN


def add_moments(
    const int64_t[::1] groups, const floating[:, :] values, const double[:] weights,
    double[:, ::1] table,
):
    """Add rows to their groups by West's weighted form of Welford's update.

    A group's row of `table` is its weight, its sum of w * min(w, 1), and for each column of
    values an origin, the mean less that origin, and the sum of squared deviations. The origin is
    the group's first value, so a large offset costs no digits. `weights` may be None.
    """
    cdef Py_ssize_t i, j
    cdef double w = 1, share, deviation
    cdef double *row
    cdef double *column
    cdef bint weighted = weights is not None, first
    with nogil:
        for i in range(groups.shape[0]):
            if i + 24 < groups.shape[0]:  # the table outgrows the cache, and rows come in any order
                prefetch(&table[groups[i + 24], 0], 0, 3)
                prefetch(&table[groups[i + 24], table.shape[1] - 1], 0, 3)
            if weighted:
                w = weights[i]
                if w == 0:
                    continue
            row = &table[groups[i], 0]
            first = row[<int>WEIGHT] == 0
            row[<int>WEIGHT] += w
            row[<int>SQUARED_WEIGHT] += w * min(w, 1)
            share = w / row[<int>WEIGHT]
            for j in range(values.shape[1]):
                column = row + <int>FIRST_COLUMN + 3 * j
                if first:
                    column[0] = values[i, j]
                deviation = (values[i, j] - column[0]) - column[1]
                column[1] += share * deviation
                column[2] += w * (1 - share) * deviation * deviation


cdef struct Slot:
    uint64_t key
    int64_t number  # from 1, so that 0 is an empty slot


cdef inline Slot *find(Slot *slots, uint64_t mask, uint64_t key) noexcept nogil:
    # The mixing step of SplitMix64, after which floats and strided ids spread as well as any.
    cdef uint64_t place = (key ^ key >> 30) * 0xbf58476d1ce4e5b9ULL
    place = (place ^ place >> 27) * 0x94d049bb133111ebULL
    place = (place ^ place >> 31) & mask
    while slots[place].number and slots[place].key != key:
        place = (place + 1) & mask
    return slots + place


def number_keys(const uint64_t[::1] keys, int64_t[::1] numbers):
    """Number the keys in order of first appearance, and return the distinct ones."""
    cdef Py_ssize_t i = 0, j, count = 0, size = 1024
    cdef uint64_t[::1] distinct = np.empty(0, np.uint64)
    cdef uint64_t[::1] memory
    cdef Slot *slots
    cdef Slot *slot
    while i < keys.shape[0]:
        size *= 2
        memory, distinct = np.zeros(2 * size, np.uint64), np.resize(distinct, size // 2)
        slots = <Slot *>&memory[0]
        with nogil:
            for j in range(count):
                find(slots, size - 1, distinct[j])[0] = Slot(distinct[j], j + 1)
            while i < keys.shape[0] and count < size // 2:
                slot = find(slots, size - 1, keys[i])
                if not slot.number:
                    distinct[count] = keys[i]
                    count += 1
                    slot[0] = Slot(keys[i], count)
                numbers[i] = slot.number - 1
                i += 1
    return np.asarray(distinct)[:count]


def number_objects(list keys, int64_t[::1] numbers, dict seen):
    """The same for Python objects, with the GIL held. `seen` maps each to its number."""
    cdef Py_ssize_t i
    for i in range(len(keys)):
        number = seen.get(keys[i])
        if number is None:
            number = seen[keys[i]] = len(seen)
        numbers[i] = number


def hash_texts(const int64_t[::1] offsets, const uint8_t[::1] data, uint64_t[::1] keys):
    """The FNV-1a hash of each data[offsets[i]:offsets[i + 1]]."""
    cdef Py_ssize_t i, j
    cdef uint64_t key
    with nogil:
        for i in range(keys.shape[0]):
            key = 0xcbf29ce484222325ULL
            for j in range(offsets[i], offsets[i + 1]):
                key = (key ^ data[j]) * 0x100000001b3ULL
            keys[i] = key
