"""Better means for many small groups: multi-task averaging (Feldman, Gupta and Frigyik, 2012).

Rows become per-group `_moments` in one pass. Those give means and their variances, which
`_constant` shrinks towards each other in O(T), or `_graph` along a similarity matrix.
"""

from ._encoder import MTATargetEncoder
from ._estimator import MultiTaskAveraging, fit_summary
from ._shrinkage import multi_task_average, two_task_similarity
from ._similarity import neighbor_similarity, parent_similarity
from ._summary import Summary

__all__ = [
    "MTATargetEncoder",
    "MultiTaskAveraging",
    "multi_task_average",
    "neighbor_similarity",
    "parent_similarity",
    "two_task_similarity",
]
