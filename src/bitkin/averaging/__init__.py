"""Better means for many small groups: multi-task averaging (Feldman, Gupta and Frigyik, 2012).

average                    _table.py, with its _columns.py; or MultiTaskAveraging.fit, _estimator.py
-> number_groups           _groups.py, and their _names.py
-> Moments.of_rows         _moments.py: one pass over the rows
-> estimate                _estimates.py
   -> SamplingNoise.of             _noise.py: the variance of each mean
   -> shrink_families      _families.py: the default, which moves each mean towards its family's
   -> Shrinkage            _shrinkage.py: or by the paper's rules (_constant.py), or a _graph.py
-> interval                _curve.py
"""

from ._columns import check_roles, values_of
from ._encoder import MTATargetEncoder
from ._estimator import MultiTaskAveraging, fit_summary
from ._groups import Numbered
from ._shrinkage import multi_task_average, two_task_similarity
from ._similarity import neighbor_similarity, parent_similarity
from ._summary import Summary
from ._table import average, averaged

__all__ = [
    "MTATargetEncoder",
    "MultiTaskAveraging",
    "average",
    "multi_task_average",
    "neighbor_similarity",
    "parent_similarity",
    "two_task_similarity",
]
