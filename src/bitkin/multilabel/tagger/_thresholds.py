"""The threshold that gives a precision, from suggestions whose truth is known."""

import numpy as np

from ..._kernels.arrays import Floats

# New rows may fall this far short of the precision, and no farther, at 95% confidence.
_TOLERANCE, _Z = 0.02, 1.645


def threshold_at(precision: float, scores: Floats, truth: Floats) -> float:
    order = np.argsort(-scores, kind="stable")
    scores, n = np.append(scores[order], 0), np.arange(2, len(order) + 2)
    seen = truth[order].cumsum(dtype=float) / n  # one miss is added, lest a few lucky ones promise
    reached = np.minimum(seen, seen + _TOLERANCE - _Z * np.sqrt(seen * (1 - seen) / n))
    reached *= scores[:-1] > scores[1:]
    if (best := reached.max(initial=0)) < precision:
        raise ValueError(
            f"No threshold reaches a precision of {precision}. "
            f"The best is {np.floor(1000 * best) / 1000}."
        )
    last = np.flatnonzero(reached >= precision)[-1]
    return float(scores[last] + scores[last + 1]) / 2
