"""Sources of evidence. Each proposes labels for some rows, and then gives features of any label.

A feature here is one number about a row and a candidate label. A saved reranker knows each by its
name, so a name must keep its meaning.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places
from ..._linalg.rows import squared_lengths

N_PROPOSED = 64


Features = dict[str, Floats]  # each has a row for each row, and a column for each candidate or one


class Proposal(NamedTuple):
    labels: Places  # for each row, best first; -1 is none
    features: Callable[[Places], Features]  # of any candidates; "score" is the source's own opinion


def lead(scores: Floats) -> Floats:
    """How far each candidate is behind the row's best."""
    return scores - scores.max(axis=1, keepdims=True)


def is_empty(X: Matrix) -> Array:
    """Which weighted rows have no feature that was seen in training."""
    if not scipy.sparse.issparse(X):
        return np.zeros(len(X), bool)
    # Where a row's first value is not zero, the rest need no look.
    is_filled = np.diff(X.indptr) > 0
    if len(doubtful := np.flatnonzero(is_filled)[X.data[X.indptr[:-1][is_filled]] ** 2 == 0]):
        is_filled[doubtful] = squared_lengths(X[doubtful]) > 0
    return ~is_filled
