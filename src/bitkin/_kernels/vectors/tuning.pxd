# The tuned numbers of these kernels. No saved file depends on any of them, but the stop rule's
# traces do on those marked (rule): a change to one needs a new RULE_VERSION in vectors/_tuning.py.

cdef enum:
    # A query is quantised to this many steps on each side of zero. With twice as many, a sum of
    # 4,096 products could overflow; see `dot` in tier.h.
    QUERY_RANGE = 2047

    # The lists that a query visits before it first thinks of stopping (rule). With two, the rule's
    # extra round costs more than it saves; with six, an easy query takes half as long again.
    FIRST_LISTS = 3

    # By the end of each round a query has visited this many percent more lists (rule). At half,
    # reranking stalls the scan twice as often. At double, a query overshoots by a third.
    ROUND_GROWTH = 60

    # With up to this many groups of centroids, scanning them all is as quick as choosing some.
    MAX_FLAT_GROUPS = 64

    # A key from a scan of some groups is trusted only if it is below the estimates of the other
    # groups by a cosine of about this many hundredths (rule). At 0, queries scan up to a sixth more
    # postings. At double, most go on to scan every group.
    GROUP_MARGIN = 22

    # Of the 32 lanes' lowest estimates, a walk's first shortlist reaches this one (rule). It then
    # has about 65 centroids, and serves for 25 lists.
    FIRST_SHORTLIST = 28

    # The centroids whose exact distances are found at a time, and the rows that are reranked at a
    # time. With half, the CPU waits for memory; with double, more is done than was needed.
    CENTROID_BATCH = 10
    RERANK_BATCH = 16

    # A centroid's exact distance is found if its estimate is within this many percent of a standard
    # deviation of the best that is known. At half, lists come in a worse order, and 5% more are
    # visited.
    CENTROID_MARGIN = 50

    # The nearest centroids, among which SOAR chooses a row's spilled assignments.
    SOAR_CANDIDATES = 16

    # A row that is this many times nearer to its own centroid than to the next, in squared
    # distance, is not spilled. Copies of one row would otherwise swell three lists.
    NO_SPILL_RATIO = 20

    # The rows that a search without lists ranks at a time.
    PIECE = 1024

    # The rows that a query remembers having reranked, as each can come up in three lists.
    RECENT_ROWS = 256

    # A query is quantised once for each anchor that it meets, and this many are kept.
    ANCHOR_SLOTS = 64

    # How far ahead rows are prefetched. Memory serves about this many at once.
    ROWS_AHEAD = 16
    ROWS_AT_ONCE = 128  # whose places are looked up together

    # A batch's queries go this many at a time, until they have visited this many lists. So far,
    # they would share few lists, and keeping their state in the cache gains more.
    OPENING_QUERIES = 8
    OPENING_LISTS = 8

    # A batch's queries stop nominating lists once one pass has this many postings to scan, which
    # bounds the memory for their candidates.
    PASS_POSTINGS = 1 << 24

    # A workspace of up to this many bytes is kept for the next search. Fresh pages would cost a
    # batch a tenth of its time.
    KEPT_BYTES = 1 << 25

    # Reranking a row takes as long as scanning this many postings, and starting a query as long as
    # scanning the second number. They decide where a narrow filter's rows are simply all ranked.
    POSTINGS_A_ROW = 10
    FIXED_POSTINGS = 3000

    # A query with more matches than this goes on until a round brings few. It is about the most
    # that a calibration query has.
    MANY_MATCHES = 64

    # Above this k every row is ranked, as a repeated row is spotted by looking through the results.
    MAX_LISTED_K = 2048

    # In a batch, a query nominates one more round for each this many hundredths by which its score
    # is above the threshold. At half, many scans are wasted; at double, lists are read more often.
    MARGIN_A_ROUND = 90
    MAX_ROUNDS_AHEAD = 4
