# One query's way through the lists, nearest first.
#
# A scan of a list gives each posting a hopeful distance: its estimate, less `slack` standard deviations.
# An posting whose hope is not above the k-th best distance waits. From time to time the waiting rows are
# ranked, most hopeful first, until the k-th best distance has fallen below the hopes of the rest.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from ..search.rows cimport Bitmap, is_set
from ..search.scratch cimport carve
from ..simd.dispatch cimport BLOCK_POSTINGS, Blocks, Terms, block_size, fetch
from ..simd.points cimport LANES, bk_low_value
from .centroids cimport Span, Walk, error_of, next_centroid, start_walk, terms_for
from .ranking cimport Reranker, rerank
from .rows cimport CODE, header_of


cdef enum:
    PIECE = 1024  # postings that are estimated at a time
    MAX_WAITING = 4 * PIECE
    FEW_ROWS = 16  # that are ranked at a time
    EARLY = 8  # the most lists that are fetched before a query's turn
    RECENT = 256  # rows that are remembered, as each comes up in several lists


cdef struct Run:  # the postings of some consecutive rows, list by list
    Py_ssize_t n_lists  # later runs bring more centroids, whose lists are empty here
    const int64_t *starts
    const uint32_t *rows
    const uint8_t *blocks


cdef struct Effort:
    double effort, slack


cdef struct Probe:
    Reranker ranking
    Walk walk
    const Run *runs
    Py_ssize_t n_runs
    Bitmap skipped
    int32_t *counts  # for each list, one more than its postings that are not skipped; or 0
    double effort, slack
    double n_hidden  # postings that were skipped in the lists so far
    float *estimates
    uint32_t *places
    float *hopes
    const uint32_t **waiting
    Py_ssize_t n_waiting
    int64_t *batch
    uint32_t *recent
    double n_seen, n_at_gain  # postings scanned so far, and when the best rows last changed
    int n_early  # the nearest lists, taken from the walk beforehand
    int64_t[EARLY] early
    float[EARLY] early_costs
    Span[EARLY] early_spans
    int64_t n_taken
    Blocks blocks  # of the scan under way, and of the next list


cdef inline void lay_out_probe(Probe *probe, uint8_t **free) noexcept nogil:
    probe.estimates = <float *>carve(free, 4 * PIECE)
    probe.recent = <uint32_t *>carve(free, 4 * RECENT)
    probe.places = <uint32_t *>carve(free, 4 * MAX_WAITING)
    probe.hopes = <float *>carve(free, 4 * MAX_WAITING)
    probe.waiting = <const uint32_t **>carve(free, 8 * MAX_WAITING)
    probe.batch = <int64_t *>carve(free, 8 * MAX_WAITING)


cdef inline float kth_cost(const Probe *probe) noexcept nogil:
    return min(probe.ranking.distances[0], <float>FLT_MAX)


cdef inline void rank_waiting(Probe *probe) noexcept nogil:
    cdef Py_ssize_t i, n, n_padded = (probe.n_waiting + LANES - 1) // LANES * LANES
    cdef uint32_t row
    cdef float limit = -INFINITY
    cdef bint wide = probe.walk.tier.wide_floats
    for i in range(probe.n_waiting, n_padded):
        probe.hopes[i] = INFINITY
    while probe.n_waiting and limit < kth_cost(probe):
        limit = kth_cost(probe)
        if probe.n_waiting > FEW_ROWS:
            limit = min(limit, bk_low_value(wide, probe.hopes, n_padded, FEW_ROWS))
        n = 0
        for i in range(probe.walk.tier.at_most(probe.hopes, n_padded, limit, probe.places)):
            probe.hopes[probe.places[i]] = INFINITY
            probe.batch[n] = row = probe.waiting[probe.places[i]][0]
            n += (probe.recent[row % RECENT] != row) & (row < probe.ranking.rows.n_rows)
            probe.recent[row % RECENT] = row
        if rerank(&probe.ranking, probe.batch, n, True):
            probe.n_at_gain = probe.n_seen
    probe.n_waiting = 0


cdef inline int64_t start_of(const Run *run, int64_t number) noexcept nogil:
    return run.starts[min(number, run.n_lists)]


cdef inline const uint8_t *block_at(
    const Probe *probe, const Run *run, int64_t posting
) noexcept nogil:
    return run.blocks + posting // BLOCK_POSTINGS * block_size(probe.ranking.rows.width)


cdef inline void add_waiting(Probe *probe, const uint32_t *rows, Py_ssize_t n) noexcept nogil:
    """The postings at the first n of `places`. A row's number is read only when it is needed."""
    cdef float *hopes = probe.hopes + probe.n_waiting
    cdef const uint32_t **waiting = probe.waiting + probe.n_waiting
    cdef const uint32_t *places = probe.places
    cdef const float *estimates = probe.estimates
    cdef Bitmap skipped = probe.skipped
    cdef Py_ssize_t i, n_kept = 0
    cdef int shift = 3 * (n > 64)  # many postings share each cache line
    for i in range(n >> shift):
        fetch(rows + places[i << shift])
    for i in range(n):
        hopes[n_kept], waiting[n_kept] = estimates[places[i]], rows + places[i]
        n_kept += not (skipped.n_bytes and is_set(skipped, rows[places[i]]))
    probe.n_waiting += n_kept


cdef inline void scan_piece(
    Probe *probe, const Run *run, int64_t first, int64_t stop, const Terms *terms
) noexcept nogil:
    """The postings from `first` to `stop`, whose blocks hold at most PIECE."""
    cdef int64_t i, start = first - first % BLOCK_POSTINGS, n = stop - start
    cdef int64_t n_padded = (n + LANES - 1) // LANES * LANES
    cdef Blocks *blocks = &probe.blocks
    blocks.blocks, blocks.n_blocks = block_at(probe, run, first), (n + BLOCK_POSTINGS - 1) // BLOCK_POSTINGS
    if probe.n_waiting + n > MAX_WAITING:
        rank_waiting(probe)
    probe.walk.tier.estimate(probe.walk.tables, blocks, terms, probe.estimates)
    cdef size_t n_fetched = min(blocks.n_blocks, blocks.n_later)
    blocks.later += n_fetched * block_size(blocks.width)
    blocks.n_later -= n_fetched
    for i in range(first - start):  # a block may hold the ends of other lists
        probe.estimates[i] = INFINITY
    for i in range(n, n_padded):
        probe.estimates[i] = INFINITY
    add_waiting(
        probe, run.rows + start,
        probe.walk.tier.at_most(probe.estimates, n_padded, kth_cost(probe), probe.places),
    )


cdef inline int64_t size_of(const Probe *probe, int64_t number) noexcept nogil:
    cdef int64_t i, size = 0
    for i in range(probe.n_runs):
        size += start_of(&probe.runs[i], number + 1) - start_of(&probe.runs[i], number)
    return size


cdef inline int64_t count_postings(Probe *probe, int64_t number, int64_t size) noexcept nogil:
    """Those of a list that are not skipped. Threads that race to note it write the same."""
    cdef int64_t i, posting, count = size
    cdef const Run *run
    if not probe.counts[number]:
        for i in range(probe.n_runs):
            run = &probe.runs[i]
            for posting in range(start_of(run, number), start_of(run, number + 1)):
                count -= is_set(probe.skipped, run.rows[posting])
        probe.counts[number] = min(count + 1, 0x7fffffff)
    return probe.counts[number] - 1


cdef inline void scan_list(Probe *probe, int64_t number, float distance) noexcept nogil:
    cdef float length = header_of(&probe.walk.centroids.rows, number).length
    cdef Terms terms = terms_for(&probe.walk, distance, length)
    terms.offset += probe.slack * error_of(&probe.walk, distance, length)
    cdef const Run *run
    cdef int64_t i, first, stop
    for i in range(probe.n_runs):
        run = &probe.runs[i]
        first = start_of(run, number)
        while first < start_of(run, number + 1):
            stop = min(start_of(run, number + 1), first - first % BLOCK_POSTINGS + PIECE)
            scan_piece(probe, run, first, stop, &terms)
            first = stop


cdef inline void fetch_rest(Probe *probe) noexcept nogil:
    cdef size_t line
    for line in range(probe.blocks.n_later * block_size(probe.blocks.width) // 64):
        fetch(probe.blocks.later + 64 * line)
    probe.blocks.n_later = 0


cdef inline Span span_of(const Probe *probe, const Run *run, int64_t number) noexcept nogil:
    """The blocks of a list, or as many as are worth fetching ahead."""
    cdef int64_t first = start_of(run, number), stop = start_of(run, number + 1)
    cdef int64_t n_blocks = (stop - 1) // BLOCK_POSTINGS - first // BLOCK_POSTINGS + 1 if first < stop else 0
    return Span(block_at(probe, run, first), min(n_blocks, 256))


cdef inline void expect_list(Probe *probe, int64_t number) noexcept nogil:
    """A search waits mostly for memory, so each scan fetches the next list. That is for the first
    run, which is the longest. The others' parts are asked for at once."""
    cdef Span span
    cdef int64_t i
    for i in reversed(range(probe.n_runs)):
        fetch_rest(probe)
        span = span_of(probe, &probe.runs[i], number)
        probe.blocks.later, probe.blocks.n_later = span.blocks, span.n_blocks


cdef inline double farness(const Probe *probe, float distance) noexcept nogil:
    """The squared distance of a centroid of this distance, over that of the k-th best row."""
    cdef const Reranker *ranking = &probe.ranking
    cdef double shift = 0
    if ranking.best[0] < 0:
        return 0
    if ranking.rows.inner:  # this turns a product into 1 less a cosine, for rows of that length
        shift = ranking.length * (
            sqrtf(ranking.rows.dim) if ranking.rows.kind == CODE
            else header_of(ranking.rows, ranking.best[0]).length
        )
    return min(max(distance + shift, 0) / max(ranking.distances[0] + shift, 1e-36), 4)


cdef inline bint is_done(const Probe *probe, float distance, double more) noexcept nogil:
    """Whether to stop before a list.

    A query goes on for longer while the centroids are about as near as its k-th row, while it still
    finds better rows, and where a filter has hidden its neighbourhood, as the lists farther out
    are a poorer guide. The constants were chosen on several sets of embeddings.
    """
    cdef double far = farness(probe, distance), spent = probe.n_seen + more
    spent *= far * far * far * far * far
    cdef double patience = 100 + probe.n_at_gain + probe.n_hidden / 10
    return spent * spent > probe.effort * probe.effort * patience


cdef inline bint is_far(double n_allowed, double n_hidden, double share) noexcept nogil:
    return 1.5 * n_allowed + 4 < share * (n_allowed + n_hidden)


cdef inline void start_probe(Probe *probe, const Probe *waiting, int n_early) noexcept nogil:
    """Find a query's nearest few lists, while fetching those of the query that is `waiting`."""
    start_walk(&probe.walk, probe.ranking.point, waiting.early_spans, waiting.n_early)
    probe.n_early = min(n_early, probe.walk.centroids.rows.n_rows)
    cdef int i
    for i in range(probe.n_early):
        probe.early[i] = next_centroid(&probe.walk, &probe.early_costs[i])
        probe.early_spans[i] = span_of(probe, probe.runs, max(probe.early[i], 0))


cdef inline int64_t next_list(Probe *probe, float *distance) noexcept nogil:
    probe.n_taken += 1
    if probe.n_taken > probe.n_early:
        return next_centroid(&probe.walk, distance)
    distance[0] = probe.early_costs[probe.n_taken - 1]
    return probe.early[probe.n_taken - 1]


cdef inline void finish_probe(Probe *probe, Effort near, Effort far, double share) noexcept nogil:
    """`far` takes over once a filter of this share has hidden more than it would by chance."""
    cdef float distance, next_cost
    cdef double next_ranking = 150 + 5 * probe.ranking.k
    cdef int64_t size, count, following
    cdef bint is_fetched = probe.n_early
    memset(probe.recent, 255, 4 * RECENT)
    probe.n_waiting, probe.n_taken, probe.n_seen, probe.n_at_gain = 0, 0, 0, 0
    probe.n_hidden, probe.effort, probe.slack = 0, near.effort, near.slack
    probe.blocks.width, probe.blocks.n_later = probe.ranking.rows.width, 0
    cdef int64_t number = next_list(probe, &distance)
    while number >= 0:
        size = size_of(probe, number)
        count = count_postings(probe, number, size) if probe.skipped.n_bytes else size
        probe.n_hidden += size - count
        if far.effort > probe.effort and is_far(probe.n_seen + count, probe.n_hidden, share):
            probe.effort, probe.slack = far.effort, far.slack
        if probe.n_seen >= next_ranking or is_done(probe, distance, count / 2):
            rank_waiting(probe)
            next_ranking = max(next_ranking, 2 * probe.n_seen)
            if probe.n_seen and is_done(probe, distance, count / 2):
                break
        if count and not is_fetched:
            expect_list(probe, number)
            fetch_rest(probe)
        following = next_list(probe, &next_cost)
        is_fetched = probe.n_taken <= probe.n_early
        if count:
            if following >= 0 and not is_fetched and not is_done(probe, next_cost, 1.5 * count):
                expect_list(probe, following)
                is_fetched = True
            scan_list(probe, number, distance)
            fetch_rest(probe)
        probe.n_seen += count
        number, distance = following, next_cost
    rank_waiting(probe)
