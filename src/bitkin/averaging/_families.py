"""The default shrinking: each group leans on its family's mean, and each family on its own parent.

This is hierarchical credibility (Jewell, 1975). Without parents, all groups are one family, and the
estimates are those of `_constant.py`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from .._kernels.arrays import Doubles, Places
from ._curve import VarianceFunction


class NoisyMeans(NamedTuple):
    values: Doubles
    variances: Doubles  # infinite for a group with no rows
    excess_variances: Doubles  # these two are as in `SamplingNoise`
    reliability: Doubles


def shrink_families(
    means: NoisyMeans, parents: list[Places], curve: VarianceFunction, gamma: float, origin: float
) -> tuple[Doubles, Doubles, float]:
    """The estimates, their squared errors, and the between-group variance within a family.

    `parents[0]` has each group's family, and so on up. The means are given less `origin`.
    """
    values, variances = means.values, means.variances
    family = parents[0] if parents else np.zeros(len(values), np.int64)
    between, wide = _between_variance(means, family, is_rate=bool(curve.margin))
    precisions = 1 / (variances + between / gamma)
    totals = np.bincount(family, precisions)
    shares = precisions / np.where(totals > 0, totals, 1)[family]
    centres: Any = np.bincount(family, shares * values)
    with np.errstate(divide="ignore"):  # a family with no rows
        centre_errors = 1 / np.bincount(family, 1 / (variances + wide / gamma))
        if parents:
            excess_variances: Any = np.bincount(family, shares**2 * means.excess_variances)
            reliability: Any = 1 - np.bincount(family, shares**2 * (1 - means.reliability))
            above = NoisyMeans(centres, 1 / totals, excess_variances, reliability)
            centres, centre_errors, _ = shrink_families(above, parents[1:], curve, gamma, origin)
    pull, least_pull = (1 / (1 + each / gamma / variances) for each in (between, wide))
    gaps = centres[family] - values
    estimates = values + pull * gaps
    if not parents and curve.power > 1 and between:
        limits = _capped_for_amounts(
            estimates + origin, values + origin, variances, between / gamma, curve.power
        )
        estimates = limits - origin
    # What is unknown about the group, about its centre, and about their variance.
    errors = least_pull * wide / gamma + least_pull**2 * centre_errors[family]
    return estimates, errors + ((pull - least_pull) * gaps) ** 2, between


def _between_variance(means: NoisyMeans, family: Places, is_rate: bool) -> tuple[float, float]:
    """The between-group variance within a family, and an upper estimate of it for the intervals.

    It solves the equation of restricted likelihood, with one change. A squared gap loses the
    group's own variance, not the pooled one. What is left holds only products of different rows,
    so a lone event or one huge amount cannot pass for a difference between groups.
    """
    known = means.variances < np.inf
    values, variances, excess_variances, reliability = (each[known] for each in means)
    family = family[known]
    reliability = reliability * (np.bincount(family)[family] > 1)
    if not reliability.any():  # no family has two groups that could be compared
        return 0, 0
    reliability /= reliability.max()
    evidence, is_flat = reliability @ (1 - 1 / np.bincount(family)[family]), not family.any()

    def sums(each: Doubles) -> Any:
        return each.sum() if is_flat else np.bincount(family, each)[family]

    def terms(between: float) -> tuple[Doubles, float]:
        """Each group's part of the equation, and the information in them all."""
        precisions = 1 / (1 + variances / between)  # in units of the between-group variance
        shares = precisions / sums(precisions)
        gaps, left, weights = values - sums(shares * values), 1 - shares, reliability * precisions
        excess = (gaps**2 - left**2 * excess_variances) / between * precisions - left
        return weights * excess, float((weights * precisions) @ left)

    @cache
    def slope(log_between: float) -> float:
        parts, information = terms(np.exp(log_between))
        return float(parts.sum() + _prior_slope(float(evidence), information, is_rate))

    # Walk from a rough guess to a change of sign.
    near = float(np.log(max(values.var() - variances.mean(), np.median(variances) / 10)))
    step = 0.5 if slope(near) > 0 else -0.5
    while slope(near + step) * step > 0 and abs(step) < 32:
        near, step = near + step, 2 * step
    if slope(near + step) * step <= 0:
        near = scipy.optimize.brentq(slope, near, near + step, xtol=1e-10)
    between = float(np.exp(near))
    parts, information = terms(between)
    # Its own standard error widens it, by the parts' scatter if that is more than a bell curve's.
    return between, between * np.hypot(
        1, np.sqrt(max(float(parts @ parts), 2 * information)) / information
    )


def _prior_slope(evidence: float, information: float, is_rate: bool) -> float:
    """Twice the slope of the log prior of the log between-group variance. It keeps that above
    zero, and makes the shrinking cautious where groups are few.

    That variance has a bound for rates, so once it is clearly not zero, its prior can be flat.
    """
    flat = 3.2 * information**2 / (information**2 + 36) if is_rate else 0
    return min(0.2 + 4 / (evidence + 4) + flat, 0.85 * evidence)


def _capped_for_amounts(
    estimates: Doubles, means: Doubles, variances: Doubles, between: float, power: float
) -> Doubles:
    """For amounts, whose variance rises with a power of the mean that is above 1.

    Beside shops that take thousands, the pooled variance would lift one that surely takes 10 to 40.
    So no mean moves outwards by more than a gamma prior could move it, given the variance at its
    own size (Stein's identity).
    """
    sizes, limits, known = np.abs(means), np.abs(estimates), variances < np.inf
    unit = limits[known].mean()
    factors = (unit**2 / between + 2) * variances / unit / np.mean((limits[known] / unit) ** power)
    held = np.flatnonzero((sizes > 0) & (sizes + factors * (limits / unit) ** (power - 1) < limits))
    for _ in range(20):
        limits[held] = sizes[held] + factors[held] * (limits[held] / unit) ** (power - 1)
    return np.copysign(limits, estimates)
