"""Finds the rows nearer to each query than its limit, with no matrix of distances."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport uintptr_t

from ..simd.dispatch cimport BLOCK, GROUP, get_tier, lowest_bit, prefetch
from .rows cimport as_marks, marked


cdef enum:
    LINE = 64


cdef class Scratch:
    """Owns the working memory of a scan."""

    cdef uint8_t *zeros(self, Py_ssize_t n_bytes) except NULL:
        """Memory that starts on a cache line and lives as long as the scan."""
        cdef uint8_t *buffer = <uint8_t *>PyMem_Calloc(n_bytes + LINE, 1)
        if buffer == NULL:
            raise MemoryError(f"The search needs {n_bytes:,} more bytes.")
        self.buffers[self.n_buffers] = buffer
        self.n_buffers += 1
        return buffer + -<uintptr_t>buffer % LINE

    def __dealloc__(self):
        for i in range(self.n_buffers):
            PyMem_Free(self.buffers[i])


cdef inline void offer(Sieve sieve, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
    if distance < sieve.limits[query] and not marked(sieve.marks, sieve.first_row + row):
        sieve.accept(query, distance, sieve.first_row + row)


cdef class Sieve(Scratch):
    """A batch of queries, fed the database in slices. A subclass says what to do with a row."""

    def __init__(
        self, int tier_number, const uint64_t[:, ::1] queries, const uint8_t[::1] skipped,
        int32_t limit,
    ):
        cdef Py_ssize_t i, n = queries.shape[0], words = queries.shape[1]
        self.tier = get_tier(tier_number)
        self.n_queries, self.words = n, words
        self.n_groups = (n + GROUP - 1) // GROUP
        self.skipped, self.marks = skipped, as_marks(skipped)

        # The queries that pad the last group keep a limit of zero, which admits nothing.
        cdef uint64_t *padded = <uint64_t *>self.zeros(self.n_groups * GROUP * words * 8)
        for i in range(n * words):
            padded[i] = (&queries[0, 0])[i]
        self.queries = padded
        self.limits = <int32_t *>self.zeros(self.n_groups * GROUP * 4)
        for i in range(n):
            self.limits[i] = limit
        if 0 < self.tier.min_queries <= <size_t>n:
            self.prepare_tiled_path()

    cdef int prepare_tiled_path(self) except -1:
        cdef Py_ssize_t g, words = self.words
        cdef Py_ssize_t group_bytes = self.tier.group_bytes(words)
        cdef Py_ssize_t block_bytes = self.tier.block_bytes(words)
        self.tile_blocks = max(2, (TILE_BYTES // block_bytes + 1) & ~1)  # AVX-512 takes pairs
        self.tile = self.zeros(self.tile_blocks * block_bytes)
        self.hits = <Hit *>self.zeros(self.n_groups * GROUP * self.tile_blocks * sizeof(Hit))
        self.groups = self.zeros(self.n_groups * group_bytes)
        with nogil:
            for g in range(self.n_groups):
                self.tier.prepare_group(
                    self.queries + g * GROUP * words, words, self.groups + g * group_bytes
                )
        return 0

    def feed(self, const uint64_t[:, ::1] codes, Py_ssize_t first_row):
        """Search more rows of the database, which start at this row of it.

        Returns how many were searched, which is all of them unless the results are full.
        """
        cdef Py_ssize_t count, done = 0, n = codes.shape[0]
        with nogil:
            while done < n and not self.full:
                # A tile is filtered against the limits at its start. They fall fast at first,
                # so tiles grow with the rows seen, and begin once most rows are misses.
                self.first_row = first_row + done
                count = min(self.tile_blocks, (n - done) // BLOCK)
                if self.k:
                    count = min(count, self.n_seen // (4 * BLOCK))
                if count and self.n_seen >= 8 * self.k:
                    self.scan_tile(&codes[done, 0], count, n - done - count * BLOCK)
                    count *= BLOCK
                else:
                    count = min(RUN, n - done)
                    self.scan_rows(&codes[done, 0], count)
                done += count
                self.n_seen += count
        return done

    cdef void accept(self, Py_ssize_t query, int32_t distance, int64_t row) noexcept nogil:
        """Take a row that is below the query's limit. Rows come in order."""

    cdef void scan_rows(self, const uint64_t *rows, Py_ssize_t n) noexcept nogil:
        cdef int32_t[RUN] distances
        cdef int32_t[RUN] near
        cdef Py_ssize_t i, j, n_near, words = self.words
        cdef int32_t limit
        # Once most runs hold no near row, a quicker pass rules them out.
        cdef bint screen = self.tier.least != NULL and self.n_seen >= 4 * RUN * self.k
        for i in range(self.n_queries):
            limit = self.limits[i]
            if screen and self.tier.least(self.queries + i * words, rows, n, words) >= limit:
                continue
            if self.tier.distances(self.queries + i * words, rows, n, words, distances) >= limit:
                continue
            n_near = 0
            for j in range(n):  # listing first keeps an unpredictable branch out of this loop
                near[n_near] = j
                n_near += distances[j] < limit
            for j in range(n_near):
                offer(self, i, distances[near[j]], near[j])

    cdef void scan_tile(
        self, const uint64_t *rows, Py_ssize_t n_blocks, Py_ssize_t n_after
    ) noexcept nogil:
        cdef const Tier *tier = self.tier
        cdef Py_ssize_t b, g, words = self.words
        cdef Py_ssize_t group_bytes = tier.group_bytes(words), block_bytes = tier.block_bytes(words)
        cdef Hit *end = self.hits
        # The next tile's rows come from memory, a share with each group, while this one is used.
        cdef const uint8_t *ahead = <const uint8_t *>(rows + n_blocks * BLOCK * words)
        cdef Py_ssize_t line = 0, n_lines = min(n_blocks * BLOCK, n_after) * words * 8 // LINE
        cdef Py_ssize_t share = n_lines // self.n_groups + 1

        for b in range(n_blocks):
            tier.prepare_block(rows + b * BLOCK * words, words, self.tile + b * block_bytes)
        for g in range(self.n_groups):
            while line < min(n_lines, (g + 1) * share):
                prefetch(ahead + line * LINE, 0, 2)
                line += 1
            end = tier.filter(
                self.groups + g * group_bytes, self.limits + g * GROUP, g * GROUP,
                self.tile, n_blocks, words, end,
            )
        self.count_hits(rows, end)

    cdef void count_hits(self, const uint64_t *rows, const Hit *end) noexcept nogil:
        cdef const Hit *hit = self.hits
        cdef Py_ssize_t row, words = self.words
        cdef uint64_t mask
        cdef int32_t distance
        while hit < end:
            mask = hit.mask
            while mask:
                row = hit.first + lowest_bit(mask)
                mask &= mask - 1
                distance = self.tier.distance(
                    self.queries + hit.query * words, rows + row * words, words
                )
                offer(self, hit.query, distance, row)
            hit += 1
