"""Answers queries from stored rows: through the lists, or from given candidates."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t

from ..search.rows cimport Bitmap, as_bitmap, is_set
from ..search.scratch cimport LINE, address_of, zeros
from ..simd.dispatch cimport get_tier
from .centroids cimport CentroidSet, lay_out_walk
from .probing cimport EARLY, Effort, Probe, Run, finish_probe, lay_out_probe, start_probe
from .ranking cimport (
    Reranker, distance_to, finish_ranking, lay_out_ranking, push, rerank, start_ranking,
)
from .rows cimport RowReader, prefetch_row

import numpy as np

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT = np.dtype(np.float32), LONG = np.dtype(np.int64)


cdef struct Queries:  # each array is contiguous
    const float *queries
    float *distances
    int64_t *rows
    const int64_t *own
    Py_ssize_t n, k


cdef class Searcher:
    """The rows of one store that one filter allows. Threads may share it.

    Each search writes the distances and rows of the nearest, and returns the number of the first
    query that cannot be taken, or -1.
    """

    cdef RowReader stored
    cdef CentroidSet centroids
    cdef Run *runs
    cdef Py_ssize_t n_runs, n_listed
    cdef Bitmap skipped
    cdef int32_t *counts
    cdef double share
    cdef list owned, spare

    def __init__(
        self, RowReader stored, const uint8_t[::1] skipped, CentroidSet centroids=None, runs=(),
        Py_ssize_t n_listed=0, double share=1,
    ):
        """A run is (starts, rows, blocks). The rows from `n_listed` on are in none.

        `share` is that of the rows that are not skipped.
        """
        cdef const int64_t[::1] starts
        cdef const uint32_t[::1] rows
        cdef const uint8_t[:, ::1] blocks
        self.stored, self.centroids, self.skipped = stored, centroids, as_bitmap(skipped)
        self.owned, self.spare = [skipped, runs], []
        self.n_runs, self.n_listed, self.share = len(runs), n_listed, share
        self.runs = <Run *>zeros(self.owned, len(runs) * sizeof(Run))
        for number, (starts, rows, blocks) in enumerate(runs):
            self.runs[number] = Run(starts.shape[0] - 1, &starts[0], &rows[0], &blocks[0, 0])
        if runs and skipped.shape[0]:
            self.counts = <int32_t *>zeros(self.owned, 4 * centroids.centroids.rows.n_rows)

    cdef uint8_t *lay_out(self, Probe *probes, uint8_t *free) noexcept:
        for i in range(2):
            lay_out_ranking(&probes[i].ranking, &self.stored.rows, &free)
            if self.n_runs:
                lay_out_walk(&probes[i].walk, &self.centroids.centroids, &free)
                lay_out_probe(&probes[i], &free)
        return free

    cdef bytearray start(self, Probe *probes, int tier, Py_ssize_t k):
        """Ready two probes. Returns their working memory, to be put back in `spare`."""
        cdef bytearray memory
        try:
            memory = self.spare.pop()
        except IndexError:
            size = <uintptr_t>self.lay_out(probes, NULL) + LINE
            memory = PyByteArray_FromStringAndSize(NULL, size)
        cdef uint8_t *first = memory
        self.lay_out(probes, first + -<uintptr_t>first % LINE)
        for i in range(2):
            probes[i].ranking.tier = probes[i].walk.tier = get_tier(tier)
            probes[i].runs, probes[i].n_runs = self.runs, self.n_runs
            probes[i].skipped, probes[i].counts = self.skipped, self.counts
            probes[i].ranking.k = k
        return memory

    def search(
        self, int tier, const float[:, ::1] queries, setting,
        float[:, ::1] distances, int64_t[:, ::1] rows, const int64_t[::1] own=None,
    ):
        """`setting` is as `Setting` in vectors/_finder.py. A query passes over its row in `own`,
        and over any that is just as near."""
        cdef Queries batch = Queries(
            &queries[0, 0], &distances[0, 0], &rows[0, 0], NULL, queries.shape[0], rows.shape[1]
        )
        if own is not None:
            batch.own = &own[0]
        return self.run(tier, batch, setting)

    def search_one(self, Py_ssize_t k, setting, int tier, query):
        """The distances and rows for a NumPy array of one query, with no check to be made before.

        Returns None unless it is contiguous float32, of the right width, that can be taken.
        """
        if type(query) is not ndarray or query.dtype != FLOAT:
            return None
        cdef Py_buffer given
        PyObject_GetBuffer(query, &given, PyBUF_STRIDES)
        cdef Py_ssize_t dim = self.stored.rows.dim, n_axes = given.ndim
        cdef bint fits = 0 < n_axes < 3 and given.len == 4 * dim and <uintptr_t>given.buf % 4 == 0
        fits = fits and given.shape[n_axes - 1] == dim and given.strides[n_axes - 1] == 4
        PyBuffer_Release(&given)
        if not fits:
            return None
        cdef tuple shape = query.shape[: n_axes - 1] + (k,)
        distances, rows = empty(shape, FLOAT), empty(shape, LONG)
        cdef Queries batch = Queries(
            <float *>given.buf, <float *>address_of(distances), <int64_t *>address_of(rows), NULL,
            1, k,
        )
        return None if self.run(tier, batch, setting) == 0 else (distances, rows)

    cdef Py_ssize_t run(self, int tier, Queries batch, setting) except -2:
        cdef Probe[2] probes  # one query is started before the one ahead of it is finished
        cdef Py_ssize_t i, n = batch.n, k = batch.k, refused = -1
        cdef Effort near, far
        near.effort, near.slack, far.effort, far.slack = setting
        cdef bint listed = near.effort and self.n_runs
        cdef double n_lists = 4  # that recent queries have scanned, on average
        cdef Probe *new = probes
        cdef Probe *old = probes + 1
        memory = self.start(probes, tier, k)
        old.n_early = 0
        with nogil:
            for i in range(n + 1):
                if i < n:
                    if not start_ranking(
                        &new.ranking, batch.queries + i * self.stored.rows.dim,
                        batch.distances + i * k, batch.rows + i * k,
                    ):
                        refused = i
                        break
                    if batch.own:
                        new.ranking.passed_over = distance_to(&new.ranking, batch.own[i])
                    if listed:
                        start_probe(new, old, <int>min(0.6 * n_lists, EARLY) if i + 1 < n else 0)
                if i:
                    if listed:
                        finish_probe(old, near, far, self.share)
                        n_lists += (old.n_taken - 1 - n_lists) / 16
                    self.offer_from(&old.ranking, self.n_listed if listed else 0)
                    finish_ranking(&old.ranking)
                old, new = new, old
        self.spare.append(memory)
        return refused

    cdef void offer_from(self, Reranker *ranking, Py_ssize_t first) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(first, self.stored.rows.n_rows):
            prefetch_row(&self.stored.rows, row + 16)
            if not is_set(self.skipped, row):
                push(ranking, row, False)

    def rank(
        self, int tier, const float[:, ::1] queries, const int64_t[:, ::1] candidates,
        float[:, ::1] distances, int64_t[:, ::1] rows, const int64_t[::1] own=None,
    ):
        """`candidates` has distinct rows or -1 for each query, or one set for them all."""
        cdef Probe[2] probes
        cdef Probe *probe = probes
        cdef Py_ssize_t i, refused = -1
        cdef bint has_own = own is not None
        memory = self.start(probes, tier, rows.shape[1])
        with nogil:
            for i in range(queries.shape[0]):
                if not start_ranking(&probe.ranking, &queries[i, 0], &distances[i, 0], &rows[i, 0]):
                    refused = i
                    break
                if has_own:
                    probe.ranking.passed_over = distance_to(&probe.ranking, own[i])
                rerank(
                    &probe.ranking, &candidates[i % candidates.shape[0], 0], candidates.shape[1],
                    False,
                )
                finish_ranking(&probe.ranking)
        self.spare.append(memory)
        return refused
