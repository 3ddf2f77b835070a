"""Multi-task averaging where every pair of groups has one similarity, a. It costs O(T).

With between = 1 / (gamma a), the estimates are those of a model whose true means vary by `between`.
"""

import numpy as np
import scipy.optimize
import scipy.special

from .._kernels.arrays import Doubles


def constant_variance(means: Doubles) -> float:
    """Constant MTA: a = 2 / (the mean squared difference of two means)."""
    return float(means.var(ddof=1))


def minimax_variance(means: Doubles) -> float:
    """Minimax MTA: a = 2 / (the range of the means)^2."""
    return float(np.ptp(means) ** 2 / 2)


def _evidence(n_groups: int) -> float:
    """James and Stein's T - 3. No shrinking is safe with fewer than 4 groups, so they get a
    little, which costs under 2% of the risk at worst."""
    return {2: 0.15, 3: 0.5}.get(n_groups, n_groups - 3.0)


def estimated_variance(means: Doubles, variances: Doubles, freedom: float) -> float:
    """The variance between the true means.

    Q(s) = sum of (mean - centre)^2 / (variance + s) falls with s, and Paule and Mandel solve
    Q(s) = T - 1. This solves for a lower target, which for equal variances gives the posterior
    mean of the shrinkage under a flat prior on s. So it is never zero, and it is cautious where
    groups are few. `freedom` is that of the variances.
    """
    if not variances.any():
        return np.inf
    variances = np.maximum(variances, 1e-12 * variances.max())

    def scatter(between: float) -> float:
        precisions = 1 / (variances + between)
        return float(precisions @ (means - precisions @ means / precisions.sum()) ** 2)

    k, total = _evidence(len(means)), scatter(0)
    if total < 1e-9:
        return float(np.median(variances) * 2 / k)
    # E[Q(s) | Q(0)] is k P(chi2[k + 2] < Q) / P(chi2[k] < Q). The second form cannot underflow.
    if total > k:
        ratio = np.divide(*scipy.special.gammainc([k / 2 + 1, k / 2], total / 2))
    else:
        ratio = 1 - 1 / scipy.special.hyp1f1(1, k / 2 + 1, total / 2)
    target = min(k * ratio / (1 + 2 / freedom), total * (1 - 1e-9))
    high = 2 * len(means) * means.var() / target
    precision = {"xtol": 1e-14 * min(high, variances.min()), "rtol": 1e-13, "maxiter": 500}
    return float(scipy.optimize.brentq(lambda s: target / scatter(s) - 1, 0, high, **precision))


def shrink_together(means: Doubles, variances: Doubles, between: float) -> tuple[Doubles, Doubles]:
    """The estimates, and their squared standard errors."""
    if between == np.inf or not variances.any():
        return means, variances
    between = max(between, 1e-100 * variances.max())
    kept = between / (between + variances)
    pull, centre = variances / (between + variances), kept @ means / kept.sum()
    moves = pull * (centre - means)
    # What is unknown about the group, about the centre, and (Morris, 1983) about their variance.
    errors = (
        kept * variances + pull**2 * between / kept.sum() + moves**2 * 2 / max(2, len(means) - 3)
    )
    return means + moves, errors
