"""The Tagger: several sources pick a row's candidate labels, and a small model reranks them.

    Tagger.fit              _tagger.py
    -> Training             _training.py fits the sources:
                              _ridge.py, _landmarks.py     a regression, linear and by a kernel
                              _neighbors.py                rows that are near by predicted labels
                              _associations.py             how often a feature goes with a label
    -> Sources.evidence     _evidence.py: candidates, and the "clues", or numbers, about each
    -> fit_reranker         _reranker.py: from clues to probabilities

Prediction takes the last two steps, and `_explanation.py` reads the sources back.
"""

from ._explanation import Explanation
from ._tagger import Tagger
