# Looks up a search's plan in the stop rule's table. That takes tens of nanoseconds, so no plan is
# cached, and the first search after a write, or with a new filter, costs no more than any other.

from libc.math cimport log2f, powf

from .stopping cimport N_FEATURES, Plan
from .tuning cimport FIXED_POSTINGS, MAX_LISTED_K, POSTINGS_A_ROW


cdef struct Level:  # for one k and one recall
    float threshold, slack
    float n_lists  # that a typical query visits


cdef struct Rule:  # see StopRule in vectors/_stop_rule.py
    const float *ks  # that it was fitted for. One more model follows theirs, for a radius.
    Py_ssize_t n_ks
    const float *weights  # [model][feature]
    const Level *levels  # [model][level]; level i is for a miss of 2 ** -(1 + i / 2)
    Py_ssize_t n_levels


cdef inline float fill_plan(
    const Rule *rule, Py_ssize_t k, double recall, Plan *plan
) noexcept nogil:
    """Interpolates by the logarithms of k and of the miss. For a radius, k is 0. Returns the lists
    that a typical query will visit, or 0 if the lists cannot serve."""
    if not rule.n_levels or recall >= 1 or k > MAX_LISTED_K:
        return 0
    cdef float place = max(-2 * log2f(1 - recall) - 2, <float>0), n_lists = 0
    if place > rule.n_levels - 1:
        return 0
    cdef Py_ssize_t i, j, level = min(<Py_ssize_t>place, rule.n_levels - 2), model = rule.n_ks
    cdef float share, later = 0
    if k:
        model = 0
        while model + 1 < rule.n_ks and k >= rule.ks[model + 1]:
            model += 1
        if model + 1 < rule.n_ks and k > rule.ks[model]:
            later = log2f(k / rule.ks[model]) / log2f(rule.ks[model + 1] / rule.ks[model])
    cdef const Level *corner
    plan.miss = 1 - recall
    plan.threshold = plan.slack = plan.fixed_lists = 0
    for i in range(<int>N_FEATURES):
        plan.weights[i] = (1 - later) * rule.weights[model * N_FEATURES + i]
        if later:
            plan.weights[i] += later * rule.weights[(model + 1) * N_FEATURES + i]
    for i in range(2 if later else 1):
        for j in range(2):
            corner = rule.levels + (model + i) * rule.n_levels + level + j
            share = (later if i else 1 - later) * (place - level if j else 1 + level - place)
            plan.threshold += share * corner.threshold
            plan.slack += share * corner.slack
            n_lists += share * corner.n_lists
    if k > rule.ks[rule.n_ks - 1]:
        n_lists *= powf(k / rule.ks[rule.n_ks - 1], 0.6)
    return max(n_lists, <float>1)


cdef inline float postings_for(
    float n_lists, float list_size, double n_allowed, double n_rows
) noexcept nogil:
    """The work of a typical query, in postings, or 0 where ranking the allowed rows is quicker.

    Under a filter a query must reach as far as for a larger k, and the work follows a power of k.
    """
    if not n_lists or not n_allowed:
        return 0
    cdef float n_postings = n_lists * list_size
    if n_allowed < n_rows:
        n_postings *= powf(n_rows / n_allowed, 0.6)
    n_postings += FIXED_POSTINGS
    return n_postings if n_postings < POSTINGS_A_ROW * n_allowed else 0
