"""The Tagger: several sources pick a row's candidate labels, and a small model reranks them.

    Tagger.fit, partial_fit   _tagger.py
    -> _learn                 _state.py: every fit and correction. _records.py places its rows
    -> learn                  _fitting.py: fits, refreshes, or has _corrections.py patch the model
    -> Training               _training.py fits the sources, and makes out-of-fold predictions:
                                _votes.py         the labels of the nearest training rows
                                _svms.py          one-vs-rest linear SVMs
                                _centroids.py     each label's centroid
                                _associations.py  each sparse feature's commonest labels
                                _names.py         labels' names in the text
                                _regression.py    ridge regression, where the problem is small
                              _copies.py says what each row of _sample.py must not see in those
    -> Model.evidence         _model.py: the candidates, and named features of each (_proposals.py)
    -> fit_reranker           _reranker.py: from those features to probabilities

Prediction takes the last two steps, and `_explanation.py` reads the sources back. They all search
through `_neighbors.py` and `_sparse.py`.
"""

from ._explanation import Explanation
from ._fitting import Naming
from ._model import Items
from ._names import shares_in
from ._proposals import is_empty
from ._reranker import Reranker
from ._tagger import Tagger
