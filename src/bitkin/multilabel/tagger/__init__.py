"""The Tagger: several sources pick a row's candidate labels, and a small model reranks them.

    Tagger.fit, partial_fit   _tagger.py
    -> learn                  _learning.py: adds the rows to any that there are
    -> Training               _training.py fits the sources, and tries them on rows left out:
                                _sources.py      neighbours, centroids, and features' labels
                                _margins.py      a linear model for each label
                                _names.py        labels' names in the text
                                _regression.py   ridge regression, where the problem is small
    -> Model.evidence         _model.py: candidates, and the "features", or numbers, about each
    -> fit_reranker           _reranker.py: from features to probabilities

Prediction takes the last two steps, and `_explanation.py` reads the sources back. They all search
through `_nearest.py` and `_lists.py`.
"""

from ._explanation import Explanation
from ._fitting import Naming
from ._model import Items
from ._proposals import is_empty
from ._reranker import Reranker
from ._tagger import Tagger
