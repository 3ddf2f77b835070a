# A walk through the centroids, from the nearest to a point onwards.
#
# The centroids are INT8 rows of anchor 1, and are also postings around their own mean, the hub.
# Near ones share a block, a "group", and each group's mean has a posting in a short list above
# those. A walk scans that list, and then the nearest groups. The lowest estimates make a shortlist,
# and a centroid's exact distance is found only when it may be the next. A walk that outlasts its
# shortlist scans every group.
#
# Centroids come in the order of a key: the distance, plus a penalty for a list that is spread out.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..simd.dispatch cimport BLOCK_POSTINGS, Blocks, Terms, Tier, block_size
from ..simd.points cimport LANES, bk_fill_tables, bk_low_value
from .arena cimport Arena, take
from .queue cimport Queue, dequeue, enqueue, first_item, first_key
from .rows cimport (
    Header, QuantisedQuery, StoredRows, prefetch_bytes, quantise_query, quantised_distance,
)
from .tuning cimport CENTROID_BATCH, CENTROID_MARGIN, FIRST_SHORTLIST, GROUP_MARGIN, MAX_FLAT_GROUPS


cdef struct Centroids:
    StoredRows rows  # in one array, where the hub follows the last centroid
    Py_ssize_t n, n_groups
    const uint8_t *blocks  # one for each group. An empty place has an estimate of NaN.
    const uint16_t *numbers  # of the centroid at each place in those
    const uint8_t *group_blocks
    const float *variances  # the mean squared residual of each list's own rows
    float penalty  # the multiple of that in a key
    float typical_scale  # the median of the scales of the centroids' own postings


cdef class CentroidSet:
    cdef Centroids centroids
    cdef object arrays


cdef struct Walker:  # what the walks of one thread share
    const Tier *tier
    const Centroids *centroids
    Arena *arena
    float *estimates  # room for every centroid's
    uint32_t *places
    uint32_t *groups


cdef struct Walk:
    QuantisedQuery query
    uint8_t *tables  # FastScan's look-up tables, which serve every list
    Terms terms  # the step and the offset that undo the tables' quantisation
    float table_error  # the standard deviation of what that leaves
    int n_scans
    float cutoff  # every estimate of the latest scan up to this has been shortlisted
    float frontier  # and every one of those up to this has an exact key
    float *shortlist  # estimates, which become infinite once the key is known
    uint32_t *shortlisted  # their places
    Py_ssize_t n_shortlisted  # with padding
    const uint32_t *first_shortlisted
    Py_ssize_t n_first
    Queue known  # the centroids that have keys, and have not been handed out


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) // LANES * LANES


cdef inline Py_ssize_t pad(float *values, Py_ssize_t n) noexcept nogil:
    """Follow n values with infinities, up to a whole number of LANES, which it returns. There must
    be room for LANES of them."""
    cdef Py_ssize_t i
    for i in range(LANES):
        values[n + i] = INFINITY
    return padded(n)


cdef inline int start_walker(
    Walker *walker, const Tier *tier, const Centroids *centroids, Arena *arena
) except -1 nogil:
    walker.tier, walker.centroids, walker.arena = tier, centroids, arena
    cdef size_t room = BLOCK_POSTINGS * centroids.n_groups + LANES
    walker.estimates = <float *>take(arena, 4 * room)
    walker.places = <uint32_t *>take(arena, 4 * room)
    walker.groups = <uint32_t *>take(arena, 4 * padded(centroids.n_groups))
    return 0


cdef inline const Header *centroid_at(const Centroids *centroids, int64_t number) noexcept nogil:
    return <const Header *><size_t>(
        centroids.rows.pages.table.address + number * centroids.rows.n_bytes
    )


cdef inline float share_along(float distance, float length) noexcept nogil:
    """For the inner product: the multiple of a centroid that is nearest to the query."""
    return -distance / length / length if length > 1e-18 else 0


cdef inline float error_of(
    const Centroids *centroids, const Walk *walk, int64_t number, float distance
) noexcept nogil:
    """The standard deviation of an estimate in this centroid's list, over the posting's scale.

    Signs miss 1 - 2/pi of a vector's squared length, which is 0.6 squared.
    """
    cdef float square = 2 * distance
    if centroids.rows.inner:
        square = distance * share_along(distance, centroid_at(centroids, number).length)
        square += walk.query.scaling.square
    return sqrtf(<float>0.36 * max(square, <float>0) + walk.table_error * walk.table_error)


cdef inline Terms terms_for(
    const Centroids *centroids, const Walk *walk, int64_t number, float distance
) noexcept nogil:
    cdef Terms terms = walk.terms
    terms.base, terms.weight = distance, 1
    if centroids.rows.inner:
        terms.weight = share_along(distance, centroid_at(centroids, number).length)
    return terms


cdef inline float distance_to(
    const Walker *walker, const Walk *walk, int64_t number
) noexcept nogil:
    cdef const StoredRows *rows = &walker.centroids.rows
    return quantised_distance(walker.tier, rows, &walk.query, centroid_at(walker.centroids, number))


cdef inline void start_walk(
    const Walker *walker, Walk *walk, const float *point, void *room
) noexcept nogil:
    """`room` has 6 bytes for each dimension."""
    cdef const StoredRows *rows = &walker.centroids.rows
    walk.query.values = <int16_t *>room
    walk.tables = <uint8_t *>(walk.query.values + rows.width)
    quantise_query(walker.tier, rows, point, 1, &walk.query)
    walk.terms.step = walk.query.scaling.step * bk_fill_tables(
        walker.tier.wide_floats, walk.query.values, rows.width, walk.tables
    )
    walk.terms.offset = <float>-31.5 * (rows.width // 4) * walk.terms.step
    walk.table_error = walk.terms.step * sqrtf(rows.width / <float>48)
    walk.cutoff = walk.frontier = -INFINITY
    walk.n_scans = walk.known.n = 0


cdef inline Py_ssize_t scan_blocks(
    const Walker *walker, const Walk *walk, const Terms *terms, const uint8_t *first, Py_ssize_t n
) noexcept nogil:
    """Estimate n postings. Returns how many estimates that makes, with padding."""
    cdef Blocks blocks = Blocks(
        first, (n + BLOCK_POSTINGS - 1) // BLOCK_POSTINGS, walker.centroids.rows.width, NULL, 0
    )
    walker.tier.estimate(walk.tables, &blocks, terms, walker.estimates)
    return pad(walker.estimates, n)


cdef inline Py_ssize_t scan_nearest_groups(
    const Walker *walker, const Walk *walk, const Terms *terms, float *trusted
) noexcept nogil:
    """The same for the groups that it chooses, which it lists in `walker.groups`. The others are
    unlikely to hold a key under `trusted`."""
    cdef const Centroids *centroids = walker.centroids
    cdef size_t size = block_size(centroids.rows.width)
    cdef Py_ssize_t i, n
    n = scan_blocks(walker, walk, terms, centroids.group_blocks, centroids.n_groups)
    # That takes about 33 of 100 groups, 53 of 300, and 90 of 3,000.
    cdef int count = <int>(LANES + 0.5 - 110 / sqrtf(centroids.n_groups))
    cdef float limit = bk_low_value(walker.tier.wide_floats, walker.estimates, n, min(count, LANES))
    n = walker.tier.at_most(walker.estimates, n, min(limit, <float>FLT_MAX), walker.groups)
    cdef float reach = error_of(centroids, walk, centroids.n, terms.base) * centroids.typical_scale
    cdef float margin = GROUP_MARGIN / <float>100 * reach * sqrtf(centroids.rows.width)
    trusted[0] = min(limit - margin, <float>(FLT_MAX / 2))
    cdef Blocks blocks = Blocks(NULL, 1, centroids.rows.width, NULL, 1)
    for i in range(n):
        blocks.blocks = centroids.blocks + walker.groups[i] * size
        blocks.later = centroids.blocks + walker.groups[min(i + 3, n - 1)] * size
        walker.tier.estimate(walk.tables, &blocks, terms, walker.estimates + BLOCK_POSTINGS * i)
    return pad(walker.estimates, BLOCK_POSTINGS * n)


cdef inline int extend_shortlist(const Walker *walker, Walk *walk) except -1 nogil:
    """After the first shortlist, one has 130 or so, and each later one six times as many.

    Few queries get far, so a batch need not keep every query's estimates.
    """
    cdef const Centroids *centroids = walker.centroids
    cdef bint is_partial = not walk.n_scans and centroids.n_groups > MAX_FLAT_GROUPS
    cdef Py_ssize_t i, n_all
    cdef float *estimates = walker.estimates
    cdef float trusted = FLT_MAX
    cdef Terms terms = terms_for(
        centroids, walk, centroids.n, distance_to(walker, walk, centroids.n)
    )
    if is_partial:
        n_all = scan_nearest_groups(walker, walk, &terms, &trusted)
    else:
        n_all = scan_blocks(
            walker, walk, &terms, centroids.blocks, BLOCK_POSTINGS * centroids.n_groups
        )
    for i in range(walk.n_first if walk.n_scans else 0):
        estimates[walk.first_shortlisted[i]] = INFINITY
    cdef float cutoff = walk.cutoff
    for i in range(n_all if walk.n_scans > 1 else 0):
        estimates[i] = estimates[i] if estimates[i] > cutoff else INFINITY
    cdef Py_ssize_t _, n_sampled = n_all
    for _ in range(1, walk.n_scans):
        n_sampled = n_sampled // 6 // LANES * LANES
    cutoff = bk_low_value(
        walker.tier.wide_floats, estimates, n_sampled, LANES if walk.n_scans else FIRST_SHORTLIST
    )
    walk.cutoff, walk.frontier = min(cutoff, trusted), -INFINITY
    cdef Py_ssize_t n = walker.tier.at_most(estimates, n_all, walk.cutoff, walker.places)

    cdef uint64_t *entries = <uint64_t *>take(walker.arena, 8 * (walk.known.n + 2 * n + LANES))
    if walk.known.n:
        memcpy(entries, walk.known.entries, 8 * walk.known.n)
    walk.known.entries, walk.shortlist = entries, <float *>(entries + walk.known.n + n + 1)
    walk.shortlisted = <uint32_t *>(walk.shortlist + n + LANES)
    cdef uint32_t place
    for i in range(n):
        place = walker.places[i]
        walk.shortlist[i] = estimates[place]
        if is_partial:
            place = walker.groups[place // BLOCK_POSTINGS] * BLOCK_POSTINGS + place % BLOCK_POSTINGS
        walk.shortlisted[i] = place
    walk.n_shortlisted = pad(walk.shortlist, n)
    if not walk.n_scans:
        walk.first_shortlisted, walk.n_first = walk.shortlisted, n
    walk.n_scans += 1
    return 0


cdef inline float wanted(const Walker *walker, const Walk *walk) noexcept nogil:
    """A centroid whose estimate is above this is unlikely to beat the best that is known."""
    if not walk.known.n:
        return -FLT_MAX
    cdef float key = first_key(&walk.known)
    cdef float error = error_of(walker.centroids, walk, first_item(&walk.known), key)
    return key + CENTROID_MARGIN / <float>100 * walker.centroids.typical_scale * error


cdef inline int widen(const Walker *walker, Walk *walk) except -1 nogil:
    """Find the exact keys of the next few centroids."""
    cdef const Centroids *centroids = walker.centroids
    if walk.frontier >= walk.cutoff:
        extend_shortlist(walker, walk)
    cdef float key, limit = bk_low_value(
        walker.tier.wide_floats, walk.shortlist, walk.n_shortlisted, CENTROID_BATCH
    )
    walk.frontier = min(max(limit, wanted(walker, walk)), walk.cutoff)
    cdef uint32_t number
    cdef uint32_t *places = walker.places
    cdef size_t i, n
    n = walker.tier.at_most(walk.shortlist, walk.n_shortlisted, walk.frontier, places)
    for i in range(n):
        walk.shortlist[places[i]] = INFINITY
        places[i] = centroids.numbers[walk.shortlisted[places[i]]]
    for i in range(min(n, <size_t>4)):
        prefetch_bytes(centroid_at(centroids, places[i]), centroids.rows.n_bytes)
    for i in range(n):
        prefetch_bytes(centroid_at(centroids, places[min(i + 4, n - 1)]), centroids.rows.n_bytes)
        number = places[i]
        key = distance_to(walker, walk, number) + centroids.penalty * centroids.variances[number]
        enqueue(&walk.known, key, number)
    return 0


cdef inline int64_t next_centroid(const Walker *walker, Walk *walk, float *key) except -2 nogil:
    """Returns -1 after the last."""
    while walk.frontier < FLT_MAX and (not walk.known.n or walk.frontier < wanted(walker, walk)):
        widen(walker, walk)
    if not walk.known.n:
        return -1
    key[0] = first_key(&walk.known)
    return dequeue(&walk.known)
