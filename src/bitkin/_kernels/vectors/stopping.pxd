# The stop rule: a logistic model of the share of a query's true neighbours that it has yet to find.
#
# After each round, a query scores its progress by the features below, and stops once the score is
# under a threshold. vectors/_stop_rule.py fits the weights and the thresholds on the index itself.
# A change to a feature needs a new RULE_VERSION.

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy


cdef enum Feature:  # each is scaled to lie from -8 to 8
    LISTS  # how many have been visited
    # The cosine between the query's and a row's residuals at which a row of this round's lists
    # would have reached the limit. The higher it is, the fewer rows can.
    COSINE
    GAP  # how much farther the latest centroid is than the first
    LIMIT  # against the spread of all the rows
    LOCAL_LIMIT  # and against that of this round's lists
    VARIANCE  # of this round's lists, against the first list's
    # The rest are left at zero in a search by radius, where finding nothing is usual.
    GAINS  # the share of the results that came in the last three rounds
    GAINS_BY_LISTS
    CLOSE_CALLS  # this round's postings whose estimates were within a standard deviation
    INTERCEPT
    N_FEATURES


cdef struct Plan:  # of one search
    float[N_FEATURES] weights
    float threshold
    float slack  # the standard deviations by which a lower bound is below its estimate
    float miss  # the share of the neighbours that may be missed
    int64_t fixed_lists  # where this is not 0, a query visits so many, whatever the rule says


cdef struct Progress:  # of one query, at the end of a round
    int round
    int64_t n_lists, n_postings
    float first_key, first_variance  # of its first list
    float key  # of its latest
    float distance, variance, sigma  # the means of this round's lists
    float length  # for the inner product, that of the query; or else 0
    float spread  # the rows' typical squared distance from their middle


cdef inline float rough_log(float x) noexcept nogil:
    """Within 0.006, in a few instructions, and the same on every platform."""
    cdef int32_t bits
    x = max(x, <float>1e-30)
    memcpy(&bits, &x, 4)
    cdef float fraction = (bits & 0x7fffff) * <float>(1.0 / 0x800000)
    cdef float mantissa_log = fraction * (<float>1.345 - <float>0.345 * fraction)
    return <float>0.6931 * ((bits >> 23) - 127 + mantissa_log)


cdef inline void write_features(
    const Progress *progress, float limit, const int64_t *tags, Py_ssize_t k, float n_close,
    float *out,
) noexcept nogil:
    """`tags` are those of the k results so far. For a radius, k is 0."""
    cdef float variance = progress.variance + <float>1e-9 * progress.spread + <float>1e-36
    cdef float mean = progress.distance, reach = progress.length
    out[<int>LIMIT] = out[<int>LOCAL_LIMIT] = 0
    if not progress.length:
        mean, reach = mean + variance / 2, sqrtf(2 * max(progress.distance, <float>0))
        out[<int>LIMIT] = rough_log(max(limit, variance / 100) / (progress.spread + <float>1e-36))
        out[<int>LOCAL_LIMIT] = rough_log(<float>0.1 + limit / variance)
    cdef float cosine = (mean - limit) / (reach * sqrtf(variance) + <float>1e-36)
    cdef float gap = (progress.key - progress.first_key) / (progress.sigma + <float>1e-36)
    out[<int>LISTS] = rough_log(progress.n_lists) - 2
    out[<int>COSINE] = 4 * max(cosine, <float>-1)
    out[<int>GAP] = rough_log(1 + 2 * max(gap, <float>0))
    out[<int>VARIANCE] = rough_log(
        <float>0.05 + variance / (progress.first_variance + variance / 20)
    )
    out[<int>GAINS] = out[<int>CLOSE_CALLS] = 0
    cdef Py_ssize_t i
    cdef int32_t quarters = 0
    if k:
        for i in range(k):  # a result counts half as much with each round that passes
            quarters += 4 >> min(progress.round - <int32_t>(tags[i] & 255), 3)
        out[<int>GAINS] = rough_log((quarters / <float>4 + <float>0.2 * sqrtf(sqrtf(k))) / k)
        out[<int>CLOSE_CALLS] = rough_log((n_close + <float>0.5) / k)
    out[<int>GAINS_BY_LISTS] = out[<int>GAINS] * out[<int>LISTS] / 4
    out[<int>INTERCEPT] = 1
    for i in range(<int>N_FEATURES):  # NaN becomes -7.9
        out[i] = min(out[i], <float>7.9) if out[i] > <float>-7.9 else <float>-7.9


cdef inline float margin_of(const Plan *plan, const float *features) noexcept nogil:
    """How far the score is above the threshold."""
    cdef float score = -plan.threshold
    cdef int i
    for i in range(<int>N_FEATURES):
        score += plan.weights[i] * features[i]
    return score
