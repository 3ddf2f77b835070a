"""Multi-index hashing (Norouzi, Punjani and Fleet, 2012).

Each of m tables sorts the rows by a key: its own run of the code's bits. Step s of a search looks
in table s % m, under the keys that differ from the query's in s // m bits. A row that the first
s steps have missed differs from the query in at least s bits.

A table's entry is a row's number, under a hint: the first few bits of its key in the next table.
Hints rule out most rows before their codes are fetched from memory.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..simd.dispatch cimport Tier, get_tier, lowest_bit, prefetch, swap_bytes
from ..linalg.heap cimport replace_worst, sort_heap, worse
from .rows cimport Bitmap, as_bitmap, as_match, is_set

import numpy as np


cdef enum:
    AHEAD = 64  # buckets, or rows, that are on their way from memory at once


cdef inline uint32_t key_of(const uint64_t *code, Py_ssize_t start, int width) noexcept nogil:
    """`width` bits from bit `start`. Swapping its bytes makes a word's first bit its highest."""
    cdef int shift = start & 63
    cdef uint64_t bits = swap_bytes(code[start >> 6]) << shift
    if shift + width > 64:
        bits |= swap_bytes(code[(start >> 6) + 1]) >> (64 - shift)
    return bits >> (64 - width)


cdef inline int count_byte(uint8_t bits) noexcept nogil:
    """Its set bits. The constant's 16 digits are the counts for the values of a nibble."""
    cdef uint64_t nibble_counts = 0x4332322132212110ULL
    return (nibble_counts >> 4 * (bits & 15) & 15) + (nibble_counts >> 4 * (bits >> 4) & 15)


cdef struct Entry:  # how the 32 bits of a table's entry are shared
    int row_bits, hint_bits


cdef Entry entry_for(Py_ssize_t n_tables, Py_ssize_t n_rows, int width) noexcept nogil:
    cdef int row_bits = 1
    while (n_rows - 1) >> row_bits:
        row_bits += 1
    return Entry(row_bits, min(8, width, 32 - row_bits) if n_tables > 1 else 0)


cdef inline uint32_t hint_of(const uint64_t *code, Py_ssize_t start, Entry entry) noexcept nogil:
    return key_of(code, start, entry.hint_bits) if entry.hint_bits else 0


def count_keys(const uint64_t[:, ::1] codes, Py_ssize_t start, int width, uint32_t[::1] counts):
    """Count the rows under each key, which is `width` bits from bit `start`."""
    cdef Py_ssize_t i, n = codes.shape[0]
    with nogil:
        for i in range(n):
            prefetch(&counts[key_of(&codes[min(i + 32, n - 1), 0], start, width)], 1, 3)
            counts[key_of(&codes[i, 0], start, width)] += 1


def place_rows(
    const uint64_t[:, ::1] codes, Py_ssize_t first_row, Py_ssize_t table, Py_ssize_t stride,
    int width, uint32_t[::1] places, uint32_t[:, ::1] tables,
):
    """Write each row's entry at its key's place in one table, and move that place on."""
    cdef Py_ssize_t i, n = codes.shape[0]
    cdef Py_ssize_t start = table * stride, following = (table + 1) % tables.shape[0] * stride
    cdef Entry entry = entry_for(tables.shape[0], tables.shape[1], width)
    cdef uint32_t *rows = &tables[table, 0]
    cdef uint32_t key
    with nogil:
        for i in range(n):
            prefetch(&places[key_of(&codes[min(i + 48, n - 1), 0], start, width)], 1, 3)
            prefetch(&rows[places[key_of(&codes[min(i + 16, n - 1), 0], start, width)]], 1, 3)
            key = key_of(&codes[i, 0], start, width)
            rows[places[key]] = (
                hint_of(&codes[i, 0], following, entry) << entry.row_bits | first_row + i
            )
            places[key] += 1


@cython.final
cdef class Prober:
    """Searches the tables of a run of rows, and gives a query up once a scan would be cheaper.

    Costs are in reads from memory: one for a bucket, and one for a row. `scan_cost` is that of
    scanning these rows for one query. Where finishing looks dearer than that, a query may still
    spend the share `gamble` of it, in the hope of near rows that shrink its radius.
    """

    cdef const Tier *tier
    cdef const uint64_t[:, ::1] codes
    cdef const uint32_t[:, ::1] offsets, rows
    cdef const uint8_t[::1] skipped
    cdef Bitmap marks
    cdef Py_ssize_t first_row, stride, n_tables, words
    cdef int width
    cdef Entry entry
    cdef double scan_cost, gamble
    cdef double[::1] expected  # the cost of the first s steps, were the keys even

    # The query in hand
    cdef const uint64_t *query
    cdef bint by_radius  # whether every row within the radius is wanted, or else the k nearest
    cdef Py_ssize_t number, step, k, n_pending, n_matches
    cdef int32_t radius
    cdef uint32_t hint
    cdef Py_ssize_t known  # bits of the next table's key in which a row not yet seen must differ
    cdef int64_t after
    cdef double spent, allowance
    cdef uint32_t[AHEAD] pending, pending_steps
    cdef float[::1] best
    cdef int64_t[::1] best_rows
    cdef uint64_t[::1] matches

    def __init__(
        self, int tier_number, const uint64_t[:, ::1] codes, Py_ssize_t first_row,
        const uint8_t[::1] skipped, const uint32_t[:, ::1] offsets, const uint32_t[:, ::1] rows,
        Py_ssize_t stride, double scan_cost, double gamble,
    ):
        cdef Py_ssize_t step, flips
        cdef double n_keys = 1, bucket = 1 + codes.shape[0] / (offsets.shape[1] - 1.0)
        self.tier, self.codes, self.first_row = get_tier(tier_number), codes, first_row
        self.skipped, self.marks = skipped, as_bitmap(skipped)
        self.offsets, self.rows, self.stride = offsets, rows, stride
        self.n_tables, self.words = rows.shape[0], codes.shape[1]
        self.width = lowest_bit(offsets.shape[1] - 1)
        self.entry = entry_for(self.n_tables, codes.shape[0], self.width)
        self.scan_cost, self.gamble = scan_cost, gamble
        # By the last of these steps, the first table has shown every row.
        self.expected = np.zeros(self.n_tables * self.width + 2)
        for step in range(self.expected.shape[0] - 1):
            flips = step // self.n_tables
            if step and step % self.n_tables == 0:
                n_keys = n_keys * (self.width - flips + 1) / flips
            self.expected[step + 1] = self.expected[step] + n_keys * bucket

    def nearest(
        self, const uint64_t[:, ::1] queries, const int32_t[::1] radii,
        int32_t[:, ::1] distances, int64_t[:, ::1] rows, uint8_t[::1] finished,
    ):
        """Write the nearest rows within each query's radius, for the queries that it finishes."""
        cdef Py_ssize_t i, j
        self.by_radius, self.k, self.after = False, distances.shape[1], -1
        self.best, self.best_rows = np.empty(self.k, np.float32), np.empty(self.k, np.int64)
        with nogil:
            for i in range(queries.shape[0]):
                for j in range(self.k):
                    self.best[j], self.best_rows[j] = radii[i] + 1, -1
                self.radius = radii[i]
                finished[i] = self.search(&queries[i, 0])
                if not finished[i]:
                    continue
                sort_heap(&self.best[0], &self.best_rows[0], self.k)
                for j in range(self.k):
                    if self.best_rows[j] >= 0:
                        distances[i, j], rows[i, j] = <int32_t>self.best[j], self.best_rows[j]

    def within(
        self, const uint64_t[:, ::1] queries, Py_ssize_t first, int32_t radius,
        const int64_t[::1] after, uint8_t[::1] finished,
    ):
        """Search from query `first` until enough is done. Returns the next, and the matches."""
        cdef Py_ssize_t n_before
        cdef double total = 0
        cdef bint looks_ahead = radius <= self.n_tables + 1
        if not self.by_radius:  # the first call makes room; a query finds no more than it reads
            room = min(self.codes.shape[0], int(self.scan_cost) + AHEAD)
            self.by_radius, self.matches = True, np.empty(65536 + room + 1, np.uint64)
        self.radius, self.number, self.n_matches = radius, first, 0
        with nogil:
            while self.number < queries.shape[0] and self.n_matches < 65536 and total < 2e6:
                if self.number + 2 < queries.shape[0] and looks_ahead:
                    self.fetch_buckets(&queries[self.number + 2, 0], False)
                    self.fetch_buckets(&queries[self.number + 1, 0], True)
                self.after, n_before = after[self.number], self.n_matches
                finished[self.number] = self.search(&queries[self.number, 0])
                if not finished[self.number]:
                    self.n_matches = n_before
                self.number += 1
                total += self.spent
        return self.number, np.array(self.matches[:self.n_matches])

    cdef void fetch_buckets(self, const uint64_t *query, bint entries) noexcept nogil:
        """A small radius reads too few buckets to keep memory busy, so later queries' are sent
        for early: first where they begin, and then their entries."""
        cdef Py_ssize_t step, table, bit
        cdef uint32_t own, key
        for step in range(min(self.radius + 1, 2 * self.n_tables)):
            table = step if step < self.n_tables else step - self.n_tables
            own = key_of(query, table * self.stride, self.width)
            for bit in range(<Py_ssize_t>(1 if step < self.n_tables else self.width)):
                key = own if step < self.n_tables else own ^ 1U << bit
                if entries:
                    prefetch(&self.rows[table, 0] + self.offsets[table, key], 0, 3)
                else:
                    prefetch(&self.offsets[table, key], 0, 3)

    cdef bint search(self, const uint64_t *query) noexcept nogil:
        cdef Py_ssize_t n_steps = self.expected.shape[0] - 1
        cdef double to_finish, next_cost
        self.query, self.step, self.spent, self.n_pending = query, 0, 0, 0
        while self.step <= self.radius and self.step < n_steps:
            to_finish = self.expected[min(self.radius + 1, n_steps)] - self.expected[self.step]
            self.allowance = self.gamble * self.scan_cost
            if self.spent + 1.25 * to_finish < self.scan_cost:
                self.allowance = max(self.allowance, self.spent + 1.25 * to_finish)
            elif self.by_radius:  # a radius does not shrink, so there is nothing to hope for
                return False
            next_cost = self.expected[self.step + 1] - self.expected[self.step]
            if self.spent + next_cost > self.allowance or not self.take_step():
                return False
            self.step += 1
        self.check_pending()
        return True

    cdef bint take_step(self) noexcept nogil:
        cdef Py_ssize_t i, n, table = self.step % self.n_tables
        cdef const uint32_t *offsets = &self.offsets[table, 0]
        cdef const uint32_t *rows = &self.rows[table, 0]
        cdef uint32_t own = key_of(self.query, table * self.stride, self.width)
        cdef uint32_t[AHEAD] keys
        cdef uint64_t carried, flips = (<uint64_t>1 << self.step // self.n_tables) - 1
        cdef Py_ssize_t following = (table + 1) % self.n_tables
        self.hint = hint_of(self.query, following * self.stride, self.entry)
        self.known = (self.step - following + self.n_tables - 1) // self.n_tables
        while not flips >> self.width:
            n = 0
            while n < AHEAD and not flips >> self.width:
                keys[n] = own ^ flips
                prefetch(offsets + keys[n], 0, 3)
                n += 1
                if flips:  # the next number with as many bits set
                    carried = flips + (flips & -flips)
                    flips = carried | (flips ^ carried) >> (lowest_bit(flips) + 2)
                else:
                    flips = <uint64_t>1 << self.width
            self.spent += n
            for i in range(n):
                prefetch(rows + offsets[keys[i]], 0, 3)
            for i in range(n):
                if not self.read_bucket(rows, offsets[keys[i]], offsets[keys[i] + 1]):
                    return False
        if not self.by_radius:  # these rows may shrink the radius, and so spare the next step
            self.check_pending()
        return True

    cdef inline bint read_bucket(
        self, const uint32_t *rows, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        # Tables come from files too, so nothing in them is trusted to be in range.
        cdef Py_ssize_t i, row, differing, n_rows = self.codes.shape[0]
        if self.by_radius and self.spent + stop - start > self.allowance:
            return False
        for i in range(start, min(stop, n_rows)):
            row = rows[i] & ((1U << self.entry.row_bits) - 1)
            row = min(row, n_rows - 1)
            # At the last step only a tie can still enter, and only from an earlier row.
            if not self.by_radius and self.best[0] <= self.step:
                if self.first_row + row > self.best_rows[0]:
                    break
            self.spent += 1
            if self.spent > self.allowance:
                return False
            # A new row differs in at least `step` bits, `known` of them in the next table's key.
            # If its hint alone shows more there, the bound rises by the excess.
            differing = count_byte(rows[i] >> self.entry.row_bits ^ self.hint)
            if self.step + differing - self.known > self.radius:
                continue
            prefetch(&self.codes[row, 0], 0, 3)
            prefetch(&self.codes[row, self.words - 1], 0, 3)
            self.pending[self.n_pending], self.pending_steps[self.n_pending] = row, self.step
            self.n_pending += 1
            if self.n_pending == AHEAD:
                self.check_pending()
        return True

    cdef void check_pending(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t row
        cdef int32_t distance
        cdef const uint64_t *code
        for i in range(self.n_pending):
            code, row = &self.codes[self.pending[i], 0], self.first_row + self.pending[i]
            distance = self.tier.distance(self.query, code, self.words)
            if distance > self.radius or row <= self.after:
                continue
            if is_set(self.marks, row) or self.seen_before(code, self.pending_steps[i]):
                continue
            if self.by_radius:
                self.matches[self.n_matches] = as_match(self.number, distance, row)
                self.n_matches += self.n_matches + 1 < self.matches.shape[0]
            elif worse(self.best[0], self.best_rows[0], distance, row):
                replace_worst(&self.best[0], &self.best_rows[0], self.k, distance, row)
                self.radius = min(self.radius, <int32_t>self.best[0])
        self.n_pending = 0

    cdef bint seen_before(self, const uint64_t *code, Py_ssize_t step) noexcept nogil:
        """Each table shows a row at one step, so no list of the rows seen is needed."""
        cdef Py_ssize_t table
        cdef uint64_t ours, theirs
        for table in range(min(self.n_tables, step)):
            ours = key_of(self.query, table * self.stride, self.width)
            theirs = key_of(code, table * self.stride, self.width)
            if self.tier.distance(&ours, &theirs, 1) * self.n_tables + table < step:
                return True
        return False
