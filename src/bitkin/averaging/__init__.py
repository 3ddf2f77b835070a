"""Better means for many small groups: multi-task averaging (Feldman, Gupta and Frigyik, 2012), as
shrinkage by empirical Bayes, or partial pooling. _estimates.py starts with the model.

average, compare           _table.py, with its _columns.py; or MultiTaskAveraging.fit, _estimator.py
-> averaged                _averages.py: numbers the _groups.py, by their _names.py
   -> adjusted             _adjusting.py: takes out covariates and crossed groups, by _mixed.py
   -> group_means          _sampling.py: _moments.py of the rows, and each mean's _noise.py
   -> shrunk               _estimates.py
      -> size_trend        _trend.py: the prior's mean, by a group's size
      -> shrink_families   _families.py: the default, which moves each mean towards its family's
      -> Shrinkage         _shrinkage.py: or by the paper's rules (_constant.py), or a _graph.py
   -> interval             _curve.py; and for p_top, _ranking.py
"""

from ._adjusting import Term
from ._averages import Arms, averaged
from ._columns import check_other_column, check_roles, values_of
from ._encoder import MTATargetEncoder
from ._estimator import MultiTaskAveraging, fit_summary
from ._groups import Numbered
from ._plot import drawn, plot_averages
from ._shrinkage import multi_task_average, two_task_similarity
from ._similarity import neighbor_similarity, parent_similarity
from ._summary import Summary
from ._table import average, compare

__all__ = [
    "MTATargetEncoder",
    "MultiTaskAveraging",
    "average",
    "compare",
    "multi_task_average",
    "neighbor_similarity",
    "parent_similarity",
    "plot_averages",
    "two_task_similarity",
]
