"""Answers queries: through the inverted lists, or by ranking every row that is allowed."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from ..search.rows cimport Bitmap
from ..search.scratch cimport address_of
from ..simd.dispatch cimport get_tier, lowest_bit
from ..simd.points cimport LANES, bk_compare
from .arena cimport release, reset, take
from .centroids cimport start_walker
from .collectors cimport (
    Collector, Match, empty_heap, finish_heap, in_metric, limit_of, prepare_query, push_all,
    start_reranker,
)
from .planning cimport Level, fill_plan, postings_for
from .postings cimport NO_LIST
from .probing cimport (
    Query, Visit, count_close, drop_stale, give_room_back, rerank, run_pass, start_probing,
    start_round, take_room,
)
from .rows cimport FLOAT32, prefetch_bytes
from .stopping cimport N_FEATURES, margin_of, write_features
from .tuning cimport (
    MANY_MATCHES, MARGIN_A_ROUND, MAX_ROUNDS_AHEAD, OPENING_LISTS, OPENING_QUERIES, PIECE,
    POSTINGS_A_ROW, RECENT_ROWS,
)

import numpy as np

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT = np.dtype(np.float32), LONG = np.dtype(np.int64)
cdef list spare = []  # workspaces that no search is using


cdef struct Request:  # each array is contiguous
    const float *queries
    Py_ssize_t n
    float *distances
    int64_t *rows
    const int64_t *own  # or NULL
    int64_t *work  # or NULL
    Plan[2] plans
    bint is_listed
    const int64_t *allowed  # or NULL, for the rows that the search does not skip
    Py_ssize_t n_allowed


cdef class Workspace:
    def __dealloc__(self):
        release(&self.lasting)
        release(&self.passing)


cdef class Searcher:
    """The rows of one snapshot. Threads may share it."""

    def __init__(self, RowReader reader, Py_ssize_t n_live):
        self.reader, self.n_live, self.arrays = reader, n_live, []

    def use_lists(self, CentroidSet centroids, directory, owners, float list_size, float spread):
        self.centroids, self.list_size, self.spread = centroids, list_size, spread
        self.directory = <const InvertedList *>address_of(directory)
        self.arrays.append((directory, owners))

    def use_rule(
        self, const float[::1] ks, const float[:, ::1] weights, const float[:, :, ::1] levels,
        const float[::1] centre=None, float square=0,
    ):
        """With a centre, the rule is only for queries within this squared distance of it. For
        the inner product, a query is first given a length of 1."""
        self.rules[centre is not None] = Rule(
            &ks[0], ks.shape[0], &weights[0, 0], <const Level *>&levels[0, 0, 0], levels.shape[1]
        )
        self.arrays.append((ks, weights, levels, centre))
        if centre is not None:
            self.ball_centre, self.ball_square = &centre[0], square

    cdef Workspace start(self, Search *search, int tier, Py_ssize_t k, Py_ssize_t n_queries):
        cdef Workspace workspace
        try:
            workspace = spare.pop()
        except IndexError:
            workspace = Workspace()
        cdef Arena *arena = &workspace.lasting
        search.reranker.k, search.reranker.matches = k, NULL
        search.reranker.n_matches = search.reranker.room = 0
        start_reranker(&search.reranker, get_tier(tier), &self.reader.rows, arena)
        search.walker.arena, search.passing = arena, &workspace.passing
        if self.directory:
            start_walker(&search.walker, get_tier(tier), &self.centroids.centroids, arena)
        search.directory, search.spread = self.directory, self.spread
        search.skipped, search.is_filtered, search.free_room = Bitmap(NULL, 0), False, NULL
        search.queries = <Query *>take(arena, n_queries * sizeof(Query))
        search.places = <uint32_t *>take(arena, 4 * PIECE)
        return workspace

    cdef int finish(self, Search *search, Workspace workspace) except -1:
        free(search.reranker.matches)
        reset(&workspace.lasting)
        reset(&workspace.passing)
        spare.append(workspace)
        return 0

    def expected_postings(self, Py_ssize_t k, double recall, Py_ssize_t n_allowed):
        """The work of a typical query, or 0 if every allowed row will be ranked."""
        cdef Request request
        return plan(self, &request, k, recall, n_allowed)

    def search(
        self, int tier, const float[:, ::1] queries, selection, double recall,
        float[:, ::1] distances, int64_t[:, ::1] rows, float radius=0, Py_ssize_t most_matches=0,
        const int64_t[::1] own=None, int64_t[:, ::1] work=None, fixed=None,
    ):
        """Write the distances and rows of each query's nearest. With no columns for those, find the
        matches within `radius`, in the kernels' distance.

        A query does not find its row in `own`. `work` gets its lists, postings and reranked rows.
        `fixed` is a number of lists and a slack, in place of the stop rule. Returns the number of
        the first query that cannot be taken, or -1, and the bytes of the matches.
        """
        cdef Request request
        cdef Search search
        request.queries, request.n = &queries[0, 0], queries.shape[0]
        request.distances, request.rows = &distances[0, 0], &rows[0, 0]
        request.own = <const int64_t *>NULL if own is None else &own[0]
        request.work = NULL if work is None else &work[0, 0]
        plan(self, &request, rows.shape[1], recall, selection.n_rows)
        if fixed is not None and self.directory:
            request.plans[0].fixed_lists, request.plans[0].slack = fixed
            request.plans[1], request.is_listed = request.plans[0], True
        workspace = self.start(&search, tier, rows.shape[1], request.n)
        search.reranker.radius, search.reranker.most_matches = radius, most_matches
        try:
            return run(self, &search, &request, selection), matches_of(&search)
        finally:
            self.finish(&search, workspace)

    def search_one(self, int tier, query, Py_ssize_t k, double recall, selection, double most_work):
        """The distances and rows for a NumPy array of one query, with no check to be made before.

        Returns None unless it is contiguous float32, of the right width, can be taken, and needs
        no more than so many postings' worth of work.
        """
        if type(query) is not ndarray or query.dtype is not FLOAT:
            return None
        cdef Py_buffer given
        PyObject_GetBuffer(query, &given, PyBUF_STRIDES)
        cdef Py_ssize_t dim = self.reader.rows.dim, n_axes = given.ndim
        cdef bint fits = 0 < n_axes < 3 and given.len == 4 * dim and <uintptr_t>given.buf % 4 == 0
        fits = fits and given.shape[n_axes - 1] == dim and given.strides[n_axes - 1] == 4
        PyBuffer_Release(&given)
        cdef Request request
        cdef Search search
        cdef float n_postings = plan(self, &request, k, recall, selection.n_rows)
        if not fits or (n_postings or POSTINGS_A_ROW * request.n_allowed) + k > most_work:
            return None
        cdef tuple shape = (1, k)[2 - n_axes :]
        distances, rows = empty(shape, FLOAT), empty(shape, LONG)
        request.queries, request.n, request.own, request.work = <float *>given.buf, 1, NULL, NULL
        request.distances = <float *>address_of(distances)
        request.rows = <int64_t *>address_of(rows)
        workspace = self.start(&search, tier, k, 1)
        cdef Py_ssize_t refused = run(self, &search, &request, selection)
        self.finish(&search, workspace)
        return None if refused == 0 else (distances, rows)

    def refine(
        self, int tier, const float[:, ::1] queries, const int64_t[::1] block,
        const float[:, ::1] bounds, const float[::1] offsets, bint is_last, float[:, ::1] distances,
        int64_t[:, ::1] tags, float radius=0, Py_ssize_t most_matches=0,
        const int64_t[::1] own=None,
    ):
        """Rerank those of a block of rows whose lower bounds, plus the query's offset, reach its
        limit. `bounds` has a multiple of 32 columns, with infinity in any that are left over.

        `distances` and `tags` carry the heaps from block to block, and start as infinity and -1.
        After the last block they are as `search` leaves them. Returns the bytes of any matches.
        """
        cdef Search search
        cdef Collector collector
        cdef Py_ssize_t i, j, n, n_kept, first, size
        cdef float limit
        cdef bint has_own = own is not None
        workspace = self.start(&search, tier, tags.shape[1], 0)
        search.reranker.radius, search.reranker.most_matches = radius, most_matches
        cdef uint32_t *places = search.places
        cdef float *room = <float *>take(search.walker.arena, 8 * self.reader.rows.width)
        try:
            with nogil:
                for i in range(queries.shape[0]):
                    collector.number, first, size = i, 0, LANES
                    collector.distances, collector.tags = &distances[i, 0], &tags[i, 0]
                    prepare_query(&search.reranker, &collector, &queries[i, 0], room)
                    while first < bounds.shape[1]:  # the limit falls quickly at first
                        size = min(2 * size, <Py_ssize_t>PIECE, bounds.shape[1] - first)
                        limit = limit_of(&search.reranker, &collector) - offsets[i]
                        n = search.reranker.tier.at_most(
                            &bounds[i, first], size, min(limit, <float>FLT_MAX), places
                        )
                        n_kept = 0
                        for j in range(n):
                            places[n_kept] = block[min(first + places[j], block.shape[0] - 1)]
                            n_kept += not (has_own and places[n_kept] == own[i])
                        push_all(&search.reranker, &collector, places, n_kept, False)
                        first += size
                    if is_last:
                        finish_heap(&search.reranker, &collector)
            return matches_of(&search)
        finally:
            self.finish(&search, workspace)


cdef float plan(
    Searcher self, Request *request, Py_ssize_t k, double recall, Py_ssize_t n_allowed
) noexcept:
    cdef float n_lists = fill_plan(&self.rules[0], k, recall, &request.plans[0])
    if n_lists and self.ball_centre:
        n_lists = min(n_lists, fill_plan(&self.rules[1], k, recall, &request.plans[1]))
    cdef float n_postings = postings_for(n_lists, self.list_size, n_allowed, self.n_live)
    request.is_listed, request.n_allowed = n_postings > 0, n_allowed
    return n_postings


cdef bytes matches_of(Search *search):
    cdef Match *matches = search.reranker.matches
    cdef Py_ssize_t i, n = search.reranker.n_matches
    for i in range(n):
        matches[i].distance = in_metric(search.reranker.rows, matches[i].distance)
    return (<char *>matches)[: n * sizeof(Match)] if n else b""


cdef Py_ssize_t run(Searcher self, Search *search, Request *request, selection) except -2:
    """Returns the number of the first query that cannot be taken, or -1."""
    cdef Py_ssize_t i, k = search.reranker.k
    cdef Query *query
    cdef float[2] sums
    cdef float scale
    listed = None if request.is_listed else selection.listed
    request.allowed = <const int64_t *>(NULL if listed is None else address_of(listed))
    search.is_filtered = request.n_allowed < self.n_live
    if listed is None:
        skipped = selection.skipped
        search.skipped = Bitmap(<const unsigned char *>address_of(skipped), len(skipped))
    with nogil:
        for i in range(request.n):
            query = search.queries + i
            if not prepare_query(
                &search.reranker, &query.collector, request.queries + i * self.reader.rows.dim,
                take_room(search),
            ):
                return i
            query.collector.number, query.own = i, request.own[i] if request.own else -1
            query.collector.distances = request.distances + i * k
            query.collector.tags = request.rows + i * k
            query.plan = &request.plans[0]
            query.progress.n_lists = query.progress.n_postings = 0
            empty_heap(&query.collector, k)
            if not request.is_listed:
                rank_allowed(search, request, query)
                give_room_back(search, query)
                continue
            if self.ball_centre:
                scale = query.collector.length if self.reader.rows.inner else 1
                bk_compare(
                    search.reranker.tier.wide_floats, query.collector.point, self.ball_centre,
                    scale, self.reader.rows.width, FLOAT32, True, sums,
                )
                query.plan += sums[1] < self.ball_square * scale * scale
            start_probing(search, query)
            if (i + 1) % OPENING_QUERIES == 0:
                while probe(search, request, i + 1 - OPENING_QUERIES, i + 1, OPENING_LISTS):
                    pass
        while request.is_listed and probe(search, request, 0, request.n, NO_LIST):
            pass
        for i in range(request.n):
            query = search.queries + i
            finish_heap(&search.reranker, &query.collector)
            if request.work:
                request.work[3 * i] = query.progress.n_lists
                request.work[3 * i + 1] = query.progress.n_postings
                request.work[3 * i + 2] = query.collector.n_reranked
    return -1


cdef bint probe(
    Search *search, const Request *request, Py_ssize_t first, Py_ssize_t stop, int64_t most_lists
) except -1 nogil:
    """One pass for these queries. Returns whether there was one to make."""
    cdef Py_ssize_t i
    cdef Query *query
    cdef float margin
    stop = run_pass(search, first, stop, most_lists)
    for i in range(first, stop):
        query = search.queries + i
        if query.is_done:
            continue
        if most_lists == NO_LIST and i + 1 < stop and not query[1].is_done:
            prefetch_bytes(query[1].recent, 4 * RECENT_ROWS)
            prefetch_bytes(query[1].collector.point, 4 * search.reranker.rows.width)
        while not query.is_done and query.next_visit < query.end_visit:
            margin = take_round(search, query)
            query.is_done = margin < 0
            if request.n > OPENING_QUERIES and query.progress.n_lists >= OPENING_LISTS:
                query.n_ahead = <int>min(
                    1 + max(margin, <float>0) * 100 / MARGIN_A_ROUND, <float>MAX_ROUNDS_AHEAD
                )
            # Once the lists have cost half as much as ranking every allowed row, that is done.
            if not query.is_done and not query.plan.fixed_lists and (
                2 * query.progress.n_postings > POSTINGS_A_ROW * request.n_allowed
            ):
                empty_heap(&query.collector, search.reranker.k)
                rank_allowed(search, request, query)
                query.is_done = True
        query.is_done |= query.is_last_list
        if query.is_done:
            give_room_back(search, query)
    return stop > 0


cdef inline float take_round(Search *search, Query *query) except? -1 nogil:
    """Returns how far the query is from stopping, as `margin_of` does."""
    cdef Visit *visits = search.visits + query.next_visit
    cdef Py_ssize_t k = search.reranker.k, n_visits = start_round(search, query)
    cdef float[N_FEATURES] features
    cdef int64_t n_before = query.collector.n_matches
    drop_stale(visits, n_visits, limit_of(&search.reranker, &query.collector))
    rerank(search, query, visits, n_visits)
    cdef int64_t n_matches = query.collector.n_matches
    # The rule has seen no radius with so many. What is left is about what the last round brought.
    if n_matches > MANY_MATCHES and n_matches - n_before > query.plan.miss * n_matches:
        return 0
    cdef float limit = limit_of(&search.reranker, &query.collector)
    if limit == FLT_MAX or query.plan.fixed_lists:
        return MAX_ROUNDS_AHEAD
    write_features(
        &query.progress, limit, query.collector.tags, k,
        count_close(visits, n_visits, limit, query.plan.slack - 1) if k else 0, features,
    )
    return margin_of(query.plan, features)


cdef int rank_allowed(Search *search, const Request *request, Query *query) except -1 nogil:
    cdef uint32_t *rows = search.places
    cdef Py_ssize_t first, row, n = 0, n_rows = search.reranker.rows.n_rows
    cdef uint64_t bits
    for first in range(0, request.n_allowed if request.allowed else n_rows, 64):
        if request.allowed:
            for row in range(first, min(first + 64, request.n_allowed)):
                rows[n] = request.allowed[row]
                n += request.allowed[row] != query.own
        else:
            bits = 0
            if first // 8 < search.skipped.n_bytes:  # it is of whole words
                memcpy(&bits, search.skipped.bits + first // 8, 8)
            bits = ~bits & <uint64_t>-1 >> max(0, first + 64 - n_rows)
            while bits:
                rows[n] = row = first + lowest_bit(bits)
                n += row != query.own
                bits &= bits - 1
        if n > PIECE - 65:
            push_all(&search.reranker, &query.collector, rows, n, False)
            n = 0
    return push_all(&search.reranker, &query.collector, rows, n, False)
