"""Whether some codes rank held-out items better than others do."""

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats, Signs

# A gain must be this many standard errors. With supervision that is all wrong, one fit in six would
# pass at 1, and ruin its codes.
_STANDARD_ERRORS = 2.5
MIN_HELD_OUT = 5  # with fewer items, no gain can be shown
SOFTNESSES = 0.01, 0.05, 0.15, 0.5  # for outputs with a standard deviation of about 3


def signs_of(outputs: Array) -> Floats:
    return np.where(outputs > 0, np.float32(1), np.float32(-1))


def merits(weights: Array, signs: Floats, relation: Signs) -> Doubles:
    """For each query, minus the mean logarithm of the ranks of its similar rows among the
    dissimilar ones. A tie counts half. `relation` has a row for each query."""
    scores, found = weights @ signs.T, np.empty(len(weights))
    for query, (own, kinds) in enumerate(zip(scores, relation, strict=True)):
        others = np.sort(-own[kinds < 0])
        ranks = sum(others.searchsorted(-own[kinds > 0], side) for side in ("left", "right")) / 2
        found[query] = -np.log1p(ranks).mean()
    return found


def is_gain(new: Doubles, old: Doubles, groups: Array) -> bool:
    """Of merits, for the same queries. Those of one group are not independent."""
    places = np.unique(groups, return_inverse=True)[1]
    gains = np.bincount(places, new - old) / np.bincount(places)
    if len(gains) < MIN_HELD_OUT:
        return False
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5)


def linked(first: Array, second: Array) -> Array:
    """A number for each of some links, which is the same for all that are joined by their ends."""
    import scipy.sparse.csgraph

    n = max(first.max(), second.max()) + 1
    graph = scipy.sparse.coo_array((np.ones(len(first), bool), (first, second)), (n, n))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1][first]
