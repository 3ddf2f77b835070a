"""From a version 1 Tagger's evidence to every label's log-odds."""

from collections.abc import Callable

import numpy as np

from ..._kernels.arrays import Floats, Matrix, Places
from ._evidence import Sources

# The reranker scores only the candidates. Among the other labels, the log-odds fall by this much
# for each unit by which a label's blended score is below the last candidate's.
_FALL = 20


def logits_of(
    sources: Sources, X: Matrix, reranker: Callable[[Floats], Floats], missed: float
) -> Floats:
    """The other labels share those that the candidates miss in an average row, and stay below the
    weakest candidate."""
    seen = sources.evidence(X)
    reranked = reranker(seen.clues)
    rows, logits = np.arange(len(reranked))[:, None], seen.blend
    logits -= logits[rows, seen.candidates[:, -1:]]
    logits *= _FALL
    logits[rows, seen.candidates] = 0
    total = np.exp(np.maximum(logits, -50)).sum(axis=1, keepdims=True) - (reranked.shape[1] - 1)
    logits += np.minimum(np.log(missed / total), reranked.min(axis=1, keepdims=True) - 0.1)
    logits[rows, seen.candidates] = reranked
    return logits


def voters_of(sources: Sources, x: Matrix) -> tuple[Floats, Places]:
    """One row's neighbours of both kinds, each with the larger of its similarities."""
    seen = sources.evidence(x)
    similarities = np.append(seen.learned[0], seen.raw[0])
    rows = np.append(seen.learned[1], seen.raw[1])
    voters, places = np.unique(rows[rows >= 0], return_inverse=True)
    nearest = np.zeros(len(voters), np.float32)
    np.maximum.at(nearest, places, np.minimum(similarities[rows >= 0], 1))
    return nearest, voters
