# The search of the inverted lists, for one query or for many at once.
#
# A query visits lists in the order of their centroids, in rounds. A scan gives each posting a lower
# bound on its distance: the estimate, less `slack` standard deviations. If that could reach the
# collector's limit, its row is a candidate. At the end of a round the candidates are reranked,
# lowest bound first, until the limit has fallen below the bounds of the rest. Then the stop rule
# says whether there is another round.
#
# The work goes in passes. Each query that has not stopped nominates the lists of its next rounds.
# Those visits are sorted by list, so that each list is read once. Then each query takes its own
# candidates, round by round. A round that it did not need is thrown away, as are the candidates
# that it has only from scanning ahead, so a query gets the same answer in any batch.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memmove, memset

from ..search.rows cimport Bitmap, is_set
from ..simd.dispatch cimport Blocks, Terms, block_size, prefetch_far
from ..simd.points cimport LANES, bk_low_value
from .arena cimport Arena, keep_up_to, reset, take
from .centroids cimport (
    Centroids, Walk, Walker, error_of, next_centroid, pad, padded, start_walk, terms_for,
)
from .collectors cimport Collector, Reranker, limit_of, push_all
from .postings cimport InvertedList, blocks_of, n_blocks_of, rows_of
from .rows cimport prefetch_bytes
from .stopping cimport Plan, Progress
from .tuning cimport (
    FIRST_LISTS, OPENING_QUERIES, PASS_POSTINGS, RECENT_ROWS, RERANK_BATCH, ROUND_GROWTH,
)


cdef struct Query:
    Collector collector
    Walk walk
    Progress progress
    const Plan *plan
    int64_t own  # a row that it must not find, or -1
    bint is_done
    bint is_last_list  # whether it has nominated every list that it may
    int n_ahead  # the rounds to nominate in the next pass
    Py_ssize_t next_visit, end_visit
    uint32_t *recent


cdef struct Visit:  # of one query to one list
    uint32_t query, number
    float key, distance
    float error  # the standard deviation of an estimate there, over its posting's scale
    float sigma  # and that of a typical one
    float limit  # the collector's, when the list was scanned
    uint32_t n_candidates
    float *bounds
    uint32_t *rows  # at first, the postings' places in their list


cdef struct Search:  # of one thread
    Reranker reranker
    Walker walker
    const InvertedList *directory
    float spread
    Bitmap skipped
    bint is_filtered  # whether `skipped` has any row that is in the lists
    Arena *passing  # its memory lasts for one pass
    Query *queries
    void *free_room  # the first in a chain
    Visit *visits
    Py_ssize_t n_visits
    uint32_t *places  # room for a PIECE


cdef inline int64_t round_end(const Plan *plan, int64_t n_lists) noexcept nogil:
    """How many lists will have been visited after the round that starts from this many."""
    n_lists = max(n_lists + (n_lists * ROUND_GROWTH + 99) // 100, <int64_t>FIRST_LISTS)
    return min(n_lists, plan.fixed_lists) if plan.fixed_lists else n_lists


cdef inline float *take_room(Search *search) except NULL nogil:
    """For a query: its two points, its walk's tables, and its recent rows. That of a query that
    has just finished is still in the cache."""
    cdef void *room = search.free_room
    if not room:
        return <float *>take(search.walker.arena, 14 * search.reranker.rows.width + 4 * RECENT_ROWS)
    search.free_room = (<void **>room)[0]
    return <float *>room


cdef inline void give_room_back(Search *search, Query *query) noexcept nogil:
    (<void **>query.collector.vector)[0] = search.free_room
    search.free_room = query.collector.vector


cdef inline void start_probing(Search *search, Query *query) noexcept nogil:
    """For a query that has been prepared in a room."""
    cdef size_t width = search.reranker.rows.width
    cdef uint8_t *room = <uint8_t *>query.collector.vector
    start_walk(&search.walker, &query.walk, query.collector.point, room + 8 * width)
    query.recent = <uint32_t *>(room + 14 * width)
    memset(query.recent, 255, 4 * RECENT_ROWS)
    memset(&query.progress, 0, sizeof(Progress))
    query.progress.length = query.collector.length if search.reranker.rows.inner else 0
    query.progress.spread = search.spread
    query.next_visit = query.end_visit = 0
    query.is_done, query.is_last_list, query.n_ahead = False, False, 1


cdef inline int64_t lists_ahead(const Search *search, const Query *query) noexcept nogil:
    cdef int64_t _, end = query.progress.n_lists
    for _ in range(query.n_ahead):
        end = min(round_end(query.plan, end), search.walker.centroids.n)
    return end - query.progress.n_lists


cdef inline int64_t nominate(Search *search, Py_ssize_t number, bint is_alone) except -1 nogil:
    """Add a query's next visits to the pass. Returns how many postings they have."""
    cdef Query *query = search.queries + number
    cdef const Centroids *centroids = search.walker.centroids
    cdef Visit *visit
    cdef int64_t _, centroid, n_postings = 0, n_lists = lists_ahead(search, query)
    cdef int64_t end = query.progress.n_lists + n_lists
    query.is_last_list = end == centroids.n or end == query.plan.fixed_lists
    query.next_visit = search.n_visits
    for _ in range(n_lists):
        visit = search.visits + search.n_visits
        centroid = next_centroid(&search.walker, &query.walk, &visit.key)
        if centroid < 0:  # only a damaged file has centroids with no distance
            query.is_last_list = True
            break
        visit.query, visit.number = number, centroid
        visit.distance = visit.key - centroids.penalty * centroids.variances[centroid]
        n_postings += search.directory[centroid].count
        if is_alone:  # as much of its list as can arrive while the next is being chosen
            prefetch_bytes(blocks_of(search.directory + centroid), 1024)
        search.n_visits += 1
    query.end_visit = search.n_visits
    return n_postings


cdef inline int scan(Search *search, Visit *visit, Blocks *blocks) except -1 nogil:
    """Find a visit's candidates, while prefetching `blocks.later`."""
    cdef Query *query = search.queries + visit.query
    cdef const Centroids *centroids = search.walker.centroids
    cdef const InvertedList *postings = search.directory + visit.number
    cdef const uint32_t *rows = rows_of(postings, blocks.width)
    cdef Terms terms = terms_for(centroids, &query.walk, visit.number, visit.distance)
    visit.error = error_of(centroids, &query.walk, visit.number, visit.distance)
    terms.offset += query.plan.slack * visit.error
    # A posting's scale is about 1.25 times the root mean square of its residual's values.
    cdef float variance = centroids.variances[visit.number]
    visit.sigma = visit.error * sqrtf(<float>1.57 * variance / blocks.width)
    cdef float limit = limit_of(&search.reranker, &query.collector)
    cdef Py_ssize_t i, n, count = postings.count
    cdef float *bounds = <float *>take(search.passing, 8 * (count + LANES))
    cdef uint32_t *places = <uint32_t *>bounds + count + LANES
    blocks.blocks, blocks.n_blocks = blocks_of(postings), n_blocks_of(count)
    search.walker.tier.estimate(query.walk.tables, blocks, &terms, bounds)
    n = min(blocks.n_blocks, blocks.n_later)
    blocks.later += n * block_size(blocks.width)
    blocks.n_later -= n
    n = search.walker.tier.at_most(bounds, pad(bounds, count), limit, places)
    if n > blocks.n_blocks:
        prefetch_bytes(rows, 4 * count)
    if n < count:
        for i in range(n):
            bounds[i] = bounds[places[i]]
            prefetch_far(rows + places[i])
        places = <uint32_t *>memmove(bounds + n, places, 4 * n)
    visit.limit, visit.n_candidates, visit.bounds, visit.rows = limit, n, bounds, places
    keep_up_to(search.passing, places + n)
    return 0


cdef inline void read_candidates(Search *search, Visit *visit) noexcept nogil:
    """Put rows in place of the candidates' places, and drop those that may not be found."""
    cdef const InvertedList *postings = search.directory + visit.number
    cdef const uint32_t *listed = rows_of(postings, search.reranker.rows.width)
    cdef uint32_t *rows = visit.rows
    cdef float *bounds = visit.bounds
    cdef Py_ssize_t i, n = visit.n_candidates
    if n and n == postings.count:  # an empty list may have no address
        memcpy(rows, listed, 4 * n)
    else:
        for i in range(n):
            rows[i] = listed[rows[i]]
    if search.is_filtered:
        n = 0
        for i in range(visit.n_candidates):
            bounds[n], rows[n] = bounds[i], rows[i]
            n += not is_set(search.skipped, rows[n])
    visit.n_candidates = n


cdef inline uint32_t *sorted_visits(Search *search, bint is_batch) except NULL nogil:
    """The places of the visits, by list: a counting sort. One query's lists are all different."""
    cdef uint32_t *order = <uint32_t *>take(search.passing, 4 * search.n_visits)
    cdef Py_ssize_t i, n_lists = search.walker.centroids.n
    if not is_batch or 16 * search.n_visits < n_lists:
        for i in range(search.n_visits):
            order[i] = i
        return order
    cdef uint32_t *starts = <uint32_t *>take(search.passing, 4 * (n_lists + 1))
    memset(starts, 0, 4 * (n_lists + 1))
    for i in range(search.n_visits):
        starts[search.visits[i].number + 1] += 1
    for i in range(n_lists):
        starts[i + 1] += starts[i]
    for i in range(search.n_visits):
        order[starts[search.visits[i].number]] = i
        starts[search.visits[i].number] += 1
    return order


cdef inline int scan_all(Search *search, bint is_batch) except -1 nogil:
    """A scan waits mostly for memory, so each list's scans prefetch the next list."""
    cdef const uint32_t *order = sorted_visits(search, is_batch)
    cdef Py_ssize_t i, following = 0, n = search.n_visits
    cdef Blocks blocks = Blocks(NULL, 0, search.reranker.rows.width, NULL, 0)
    cdef Visit *visits = search.visits
    cdef const InvertedList *later
    if n:
        later = search.directory + visits[order[0]].number
        blocks.later, blocks.n_later = blocks_of(later), min(n_blocks_of(later.count), <size_t>64)
    for i in range(n):
        if i == following:
            if blocks.n_later:
                prefetch_bytes(blocks.later, blocks.n_later * block_size(blocks.width))
            while following < n and visits[order[following]].number == visits[order[i]].number:
                following += 1
            blocks.n_later = 0
            if following < n:
                later = search.directory + visits[order[following]].number
                blocks.later = blocks_of(later)
                blocks.n_later = min(n_blocks_of(later.count), <size_t>64)
        if is_batch and i + 4 < n:
            prefetch_far(visits + order[i + 4])
            prefetch_bytes(search.queries + visits[order[i + 2]].query, sizeof(Query))
            prefetch_bytes(search.queries[visits[order[i + 1]].query].walk.tables, 4 * blocks.width)
        scan(search, visits + order[i], &blocks)
        if i:  # the numbers of its rows have had time to arrive
            read_candidates(search, visits + order[i - 1])
    if n:
        read_candidates(search, visits + order[n - 1])
    return 0


cdef inline Py_ssize_t start_round(Search *search, Query *query) noexcept nogil:
    """Note the visits of a query's next round, and return how many they are."""
    cdef Progress *progress = &query.progress
    cdef const Visit *visits = search.visits + query.next_visit
    cdef const float *variances = search.walker.centroids.variances
    cdef Py_ssize_t i, n = round_end(query.plan, progress.n_lists) - progress.n_lists
    n = min(n, query.end_visit - query.next_visit)
    if progress.n_lists:
        progress.round += 1
    else:
        progress.first_key, progress.first_variance = visits.key, variances[visits.number]
    query.collector.round = progress.round
    progress.n_lists += n
    progress.key = visits[n - 1].key
    query.next_visit += n
    progress.distance = progress.variance = progress.sigma = 0
    for i in range(n):
        progress.n_postings += search.directory[visits[i].number].count
        progress.distance += visits[i].distance / n
        progress.variance += variances[visits[i].number] / n
        progress.sigma += visits[i].sigma / n
    return n


cdef inline void drop_stale(Visit *visits, Py_ssize_t n_visits, float limit) noexcept nogil:
    """Keep only the candidates that a scan under this later limit would give. The others would
    change which rows are reranked together, and so which are reranked at all."""
    cdef Py_ssize_t i, j, n
    cdef float *bounds
    cdef uint32_t *rows
    for i in range(n_visits):
        if limit < visits[i].limit:
            bounds, rows, n = visits[i].bounds, visits[i].rows, 0
            for j in range(visits[i].n_candidates):
                bounds[n], rows[n] = bounds[j], rows[j]
                n += bounds[n] <= limit
            visits[i].n_candidates = n


cdef inline int rerank(
    Search *search, Query *query, const Visit *visits, Py_ssize_t n_visits
) except -1 nogil:
    """The candidates of these visits, a few at a time from the lowest bound."""
    cdef Py_ssize_t i, n = 0
    for i in range(n_visits):
        n += visits[i].n_candidates
    if not n:
        return 0
    cdef float *bounds = <float *>take(search.passing, 12 * (n + LANES))
    cdef uint32_t *rows = <uint32_t *>bounds + n + LANES
    cdef uint32_t *places = rows + n + LANES
    cdef uint32_t row
    cdef uint32_t *recent = query.recent
    cdef float cut = -INFINITY, limit = limit_of(&search.reranker, &query.collector)
    n = 0
    for i in range(n_visits):
        memcpy(bounds + n, visits[i].bounds, 4 * visits[i].n_candidates)
        memcpy(rows + n, visits[i].rows, 4 * visits[i].n_candidates)
        n += visits[i].n_candidates
    pad(bounds, n)
    cdef Py_ssize_t n_fresh, n_batches = 0, n_sampled = padded(n)
    while n and cut < limit:
        cut = limit
        if n > RERANK_BATCH and search.reranker.k:
            # A cut from half of the bounds takes twice as many, so a long queue takes few batches.
            n_batches += 1
            n_sampled = n_sampled if n_batches < 5 else n_sampled // 2 // LANES * LANES
            cut = min(
                cut, bk_low_value(search.walker.tier.wide_floats, bounds, n_sampled, RERANK_BATCH)
            )
        n_fresh = 0
        for i in range(<Py_ssize_t>search.walker.tier.at_most(bounds, padded(n), cut, places)):
            bounds[places[i]], row = INFINITY, rows[places[i]]
            places[n_fresh] = row
            n_fresh += (recent[row % RECENT_ROWS] != row) & (row != query.own)
            recent[row % RECENT_ROWS] = row
        push_all(&search.reranker, &query.collector, places, n_fresh, True)
        limit = limit_of(&search.reranker, &query.collector)
    keep_up_to(search.passing, bounds)
    return 0


cdef inline float count_close(
    const Visit *visits, Py_ssize_t n_visits, float limit, float extra_slack
) noexcept nogil:
    """The candidates of these visits that would still be so with this much less slack."""
    cdef Py_ssize_t i, j
    cdef uint32_t n = 0
    cdef float cut
    for i in range(n_visits):
        cut = limit - extra_slack * visits[i].sigma
        for j in range(visits[i].n_candidates):
            n += visits[i].bounds[j] <= cut
    return n


cdef inline Py_ssize_t run_pass(
    Search *search, Py_ssize_t first, Py_ssize_t stop, int64_t most_lists
) except -1 nogil:
    """Nominate and scan for those of these queries that have visited fewer lists than the most.
    Returns the end of those that now have visits to take, or 0 if there are none."""
    cdef Py_ssize_t i, n_visits = 0, n_postings = 0, n_active = 0
    reset(search.passing)
    for i in range(first, stop):
        if not search.queries[i].is_done:
            n_visits += lists_ahead(search, search.queries + i)
    search.visits, search.n_visits = <Visit *>take(search.passing, n_visits * sizeof(Visit)), 0
    for i in range(first, stop):
        if not search.queries[i].is_done and search.queries[i].progress.n_lists < most_lists:
            n_postings += nominate(search, i, stop - first == 1)
            n_active += 1
        if n_postings > PASS_POSTINGS:
            stop = i + 1
            break
    scan_all(search, n_active > OPENING_QUERIES)
    return stop if n_active else 0
