"""Deep searches that record, round by round, what the stop rule would have seen.

A query's rounds do not depend on the threshold, and the k nearest are among the 100 nearest. So one
deep search shows where a query would stop, and what it would miss, for every k and every threshold.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..linalg.heap cimport sort_heap
from .arena cimport take
from .collectors cimport HIDDEN_BITS, empty_heap, prepare_query
from .postings cimport NO_LIST, InvertedList, rows_of, scale_of
from .probing cimport (
    Query, Search, Visit, count_close, rerank, run_pass, start_probing, start_round, take_room,
)
from .search cimport Searcher
from .stopping cimport LISTS, N_FEATURES, Plan, Progress, write_features


cdef enum:
    MAX_ROUNDS = 24  # by which a query has visited 65,535 lists
    MAX_DEPTH = 256
    N_SLOTS = 4096  # of the small hash tables below
    RECENT_ROUNDS = 2  # for which a result's further postings count, as a query seldom stops sooner

max_rounds, n_features, lists_feature = MAX_ROUNDS, N_FEATURES, LISTS


cdef struct Sighting:  # a posting of a row that had lately come among the nearest
    uint32_t row
    int round
    float estimate, sigma


cdef struct Log:  # of one query
    Progress[MAX_ROUNDS] rounds
    Sighting *sightings
    Py_ssize_t n_sightings, room


def trace(
    Searcher searcher, int tier, const float[:, ::1] queries, const float[::1] hidden,
    const int64_t[::1] ks, const int64_t[::1] radius_ks, float slack, int patience,
    float[:, :, :, ::1] features, int64_t[::1] n_rounds, float[:, ::1] distances,
    int64_t[:, ::1] tags, float[:, :, ::1] estimates,
):
    """Search until `patience` rounds have brought nothing. Rows at up to `hidden` are passed over.

    `features` is [query][round][model][feature], with a model for each of `ks`, and one for a
    radius: the distance of the query's final neighbour of the rank in `radius_ks`. They are NaN
    while a query has fewer than k results. `distances` and `tags` get the results, nearest first,
    and `estimates` the best estimate of each one's distance, with its standard deviation.
    """
    cdef Py_ssize_t i, n, step, n_queries = queries.shape[0], depth = tags.shape[1]
    cdef Plan plan
    cdef Search search
    cdef Query *query
    workspace = searcher.start(&search, tier, depth, n_queries)
    cdef Log *logs = <Log *>take(search.walker.arena, n_queries * sizeof(Log))
    plan.slack, plan.fixed_lists = slack, 0
    with nogil:
        for i in range(n_queries):
            query = search.queries + i
            logs[i].n_sightings = logs[i].room = n_rounds[i] = 0
            query.collector.number, query.is_done = i, True
            query.collector.distances, query.collector.tags = &distances[i, 0], &tags[i, 0]
            query.plan, query.own = &plan, -1
            empty_heap(&query.collector, depth)
            if prepare_query(
                &search.reranker, &query.collector, &queries[i, 0], take_room(&search)
            ):
                start_probing(&search, query)
                query.collector.hidden = hidden[i]
                query.collector.hidden_rows = <uint8_t *>memset(
                    take(search.walker.arena, HIDDEN_BITS // 8), 0, HIDDEN_BITS // 8
                )
        while (n := run_pass(&search, 0, n_queries, NO_LIST)):
            for i in range(n):
                query = search.queries + i
                while not query.is_done and query.next_visit < query.end_visit:
                    take_round(&search, query, logs + i, ks, &features[i, n_rounds[i], 0, 0])
                    n_rounds[i] += 1
                    query.n_ahead = patience - quiet_rounds(query, depth)
                    query.is_done = query.n_ahead < 1
                query.is_done |= query.is_last_list
        for i in range(n_queries):
            sort_heap(&distances[i, 0], &tags[i, 0], depth)
            best_estimates(logs + i, &tags[i, 0], depth, &estimates[i, 0, 0])
            for step in range(n_rounds[i]):
                write_features(
                    &logs[i].rounds[step], distances[i, radius_ks[i] - 1], NULL, 0, 0,
                    &features[i, step, ks.shape[0], 0],
                )
    searcher.finish(&search, workspace)


cdef int take_round(
    Search *search, Query *query, Log *log, const int64_t[::1] ks, float *features
) except -1 nogil:
    cdef Visit *visits = search.visits + query.next_visit
    cdef Py_ssize_t model, k, depth = search.reranker.k, n_visits = start_round(search, query)
    cdef float[MAX_DEPTH] distances
    cdef int64_t[MAX_DEPTH] tags
    rerank(search, query, visits, n_visits)
    note_sightings(search, query, visits, n_visits, log)
    drop_hidden(query.collector.hidden_rows, visits, n_visits)
    log.rounds[query.progress.round] = query.progress
    memcpy(distances, query.collector.distances, 4 * depth)
    memcpy(tags, query.collector.tags, 8 * depth)
    sort_heap(distances, tags, depth)
    for model in range(ks.shape[0]):
        k = ks[model]
        if tags[k - 1] < 0:
            memset(features + model * N_FEATURES, 255, 4 * N_FEATURES)
            continue
        write_features(
            &query.progress, distances[k - 1], tags, k,
            count_close(visits, n_visits, distances[k - 1], query.plan.slack - 1),
            features + model * N_FEATURES,
        )
    return 0


cdef void drop_hidden(const uint8_t *hidden, Visit *visits, Py_ssize_t n_visits) noexcept nogil:
    """Under a real filter, they would not be among the close calls."""
    cdef Py_ssize_t i, j
    cdef uint32_t row
    for i in range(n_visits):
        for j in range(visits[i].n_candidates):
            row = visits[i].rows[j]
            if hidden[row % HIDDEN_BITS >> 3] >> (row & 7) & 1:
                visits[i].bounds[j] = INFINITY


cdef int quiet_rounds(const Query *query, Py_ssize_t depth) noexcept nogil:
    cdef Py_ssize_t i
    cdef int latest = 0
    for i in range(depth):  # an empty place counts as the latest round of all
        latest = max(latest, <int>(query.collector.tags[i] & 255))
    return max(query.progress.round - latest, 0)


cdef int note_sightings(
    Search *search, const Query *query, const Visit *visits, Py_ssize_t n_visits, Log *log
) except -1 nogil:
    cdef Py_ssize_t i, j, place
    cdef size_t width = search.reranker.rows.width
    cdef const InvertedList *postings
    cdef float sigma
    cdef uint8_t[N_SLOTS] is_recent
    cdef Sighting *larger
    cdef uint32_t row
    memset(is_recent, 0, N_SLOTS)
    for i in range(search.reranker.k):
        if query.progress.round - (query.collector.tags[i] & 255) <= RECENT_ROUNDS:
            is_recent[query.collector.tags[i] >> 8 & N_SLOTS - 1] = True
    for i in range(n_visits):
        postings, place = search.directory + visits[i].number, 0
        for j in range(visits[i].n_candidates):
            row = visits[i].rows[j]
            if not is_recent[row & N_SLOTS - 1]:
                continue
            if log.n_sightings == log.room:
                log.room = 2 * log.room + 512
                larger = <Sighting *>take(search.walker.arena, log.room * sizeof(Sighting))
                if log.n_sightings:
                    memcpy(larger, log.sightings, log.n_sightings * sizeof(Sighting))
                log.sightings = larger
            while rows_of(postings, width)[place] != row:  # candidates are in the list's order
                place += 1
            sigma = scale_of(postings, place, width) * visits[i].error
            log.sightings[log.n_sightings] = Sighting(
                row, query.progress.round, visits[i].bounds[j] + query.plan.slack * sigma, sigma
            )
            log.n_sightings += 1
    return 0


cdef void best_estimates(
    const Log *log, const int64_t *tags, Py_ssize_t depth, float *out
) noexcept nogil:
    """A result is reranked if any of its postings gets through, so the lowest of them counts."""
    cdef int16_t[N_SLOTS] places
    cdef Py_ssize_t i, place, slot
    cdef const Sighting *seen
    memset(places, 255, sizeof(places))
    for i in range(depth):
        out[2 * i], out[2 * i + 1], slot = INFINITY, 0, tags[i] >> 8 & N_SLOTS - 1
        while places[slot] >= 0:
            slot = (slot + 1) % N_SLOTS
        places[slot] = i
    for i in range(log.n_sightings):
        seen = log.sightings + i
        slot = seen.row % N_SLOTS
        while places[slot] >= 0 and tags[places[slot]] >> 8 != seen.row:
            slot = (slot + 1) % N_SLOTS
        place = places[slot]
        if place < 0 or seen.round > (tags[place] & 255) + RECENT_ROUNDS:
            continue
        if seen.estimate - seen.sigma < out[2 * place] - out[2 * place + 1]:
            out[2 * place], out[2 * place + 1] = seen.estimate, seen.sigma
