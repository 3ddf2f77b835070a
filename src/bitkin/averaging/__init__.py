"""Better means for many small groups: multi-task averaging (Feldman, Gupta and Frigyik, 2012).

MultiTaskAveraging.fit    _estimator.py
-> Summary.of             _summary.py: numbers the _groups.py, and sums their _moments.py
-> Shrinkage              _shrinkage.py: moves the means towards each other,
                          all alike (_constant.py) or along a similarity (_graph.py)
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
