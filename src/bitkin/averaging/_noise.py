"""How noisy each group's mean is, judged from the groups' sizes, means and variances alone.

For rates and amounts, a group that is low by chance also shows little variance. Trusting that would
give the low groups the most weight. So all groups start from one pooled variance, and a group's own
counts only as far as its mean does not explain it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._kernels.arrays import Doubles, Places
from ._curve import VarianceFunction

PRIOR_ROWS = 10  # a group's own variance is blended with this many rows' worth of the pooled one


@dataclass(frozen=True)
class SamplingNoise:
    """Of one column of values."""

    variances: Doubles  # of the means, as the shrinking should take them
    # Each group's own variance, over the one that `variances` and the variance function predict.
    variance_ratios: Doubles
    # How far the sampling variance that each group's own rows show exceeds `variances`.
    excess_variances: Doubles
    # From 0 to 1: each group's weight in estimating the between-group variance.
    reliability: Doubles
    curve: VarianceFunction
    outliers: Places  # the groups that were left out of the pooled variance

    @classmethod
    def given(cls, variances: Doubles) -> Self:
        ones = np.ones(len(variances))
        return cls(variances, ones, 0 * ones, ones, VarianceFunction(ones), np.empty(0, np.int64))

    @classmethod
    def of_events(cls, exposures: Doubles, rates: Doubles) -> Self:
        """Poisson counts. The pooled variance is that at about the prior's mean."""
        overall, ones = (exposures @ rates + 0.5) / exposures.sum(), np.ones(len(rates))
        weights = exposures / (exposures + 3 / overall)
        pooled = max(float(np.average(rates, weights=weights)), overall / 100)
        curve, nobody = VarianceFunction(weights, 1), np.empty(0, np.int64)
        pooled = pooled if rates.any() else overall
        return cls(pooled / exposures, ones, (rates - pooled) / exposures, ones, curve, nobody)

    @classmethod
    def of(cls, sizes: Doubles, means: Doubles, squares: Doubles, freedom: Doubles) -> Self:
        """A group's size is its rows, or the sum of their precision weights."""
        ones, own_share = np.ones(len(sizes)), freedom / (freedom + 1)
        own = squares / np.maximum(freedom, 1e-9)
        # Weights are capped, or the means of a few huge groups would set the pooled variance.
        weights = np.minimum(freedom, max(30, np.quantile(freedom, 0.9)))
        is_rate = _is_rate(sizes, means, squares)
        outliers = np.empty(0, np.int64) if is_rate else _outliers(sizes, means, squares, freedom)
        weights[outliers] = 0
        pooled = float(weights @ own / max(weights.sum(), 1e-9))
        if is_rate:
            rate = (sizes @ means + 0.5) / (sizes.sum() + 1)
            curve = VarianceFunction(weights + 1e-9, margin=0.5 / (sizes.sum() + 1))
            reliability = own_share if freedom.any() else ones
            if not pooled:  # as if one more row had gone the other way
                pooled = rate * (1 - rate) / (1 + freedom.sum() * (np.ptp(means) > 0))
            return cls(
                pooled / sizes,
                ones,
                (freedom > 0) * (own - pooled) / sizes,
                reliability,
                curve,
                outliers,
            )
        if not pooled:  # with one row a group, all of the spread may be noise
            pooled = means.var(ddof=1) if len(means) > 1 and not freedom.any() else 0
            return cls.given(pooled / sizes)

        own, curve = own / pooled, VarianceFunction.fit(means, own / pooled, weights)
        implied, explained = _quadratic_variance(means, own, weights)
        normality = max(0, 1 - 3 * explained)
        ratios = _moderated(own, implied, freedom, PRIOR_ROWS) ** normality
        variance_ratios = (
            _moderated(own, curve(means), freedom, PRIOR_ROWS * (1 + 4 * explained)) / ratios
        )
        reliability = np.maximum(own_share, normality / 4)
        ratios[outliers], variance_ratios[outliers] = own[outliers], 1
        # Normal values have no excess, as a group's own variance is in `ratios` already.
        excess_variances = (1 - normality) * (freedom > 0) * pooled * (own - ratios) / sizes
        return cls(
            pooled * ratios / sizes, variance_ratios, excess_variances, reliability, curve, outliers
        )

    def error_factors(self, estimates: Doubles, errors: Doubles) -> Doubles:
        """A squared error follows the variance at the estimate. It follows the group's own, too, as
        far as the estimate rests on the group's own rows."""
        own_share = np.minimum(errors / self.variances, 1)
        factors = self.curve(estimates) * (1 + own_share * (self.variance_ratios - 1))
        factors[self.outliers] = 1
        return factors


def _is_rate(sizes: Doubles, means: Doubles, squares: Doubles) -> bool:
    """Whether the squares are those of zeros and ones. Totals may have been rounded."""
    expected = sizes * means * (1 - means)
    in_range = means.min() >= 0 and means.max() <= 1
    return bool(in_range and np.abs(squares - expected).sum() <= 0.01 * expected.sum())


def _outliers(sizes: Doubles, means: Doubles, squares: Doubles, freedom: Doubles) -> Places:
    """The few groups whose sum of squares exceeds that of all the others together, and whose
    variance is far above theirs. One wrong value is the usual cause."""
    top = np.argsort(-squares)[: 1 + len(squares) // 20]
    is_other = np.ones(len(squares), bool)
    is_other[top] = False
    # For each of `top`, the totals of the groups after it.
    rest, rest_freedom, n_varied = (
        each[is_other].sum() + np.r_[each[top[:0:-1]].cumsum()[::-1], 0]
        for each in (squares, freedom, 1.0 * (squares > 0))
    )
    stands_out = (squares[top] > rest) & (squares[top] * rest_freedom > 25 * rest * freedom[top])
    # Where few groups vary at all, one large amount is no surprise.
    stands_out &= (n_varied >= min(10, len(squares) // 2)) & (rest_freedom >= 10)
    # Nor is it in a long tail, whose largest values come in steps.
    following = np.r_[squares[top[1:]], squares[is_other].max(initial=0)]
    stands_out &= squares[top] > 10 * following
    if not stands_out.any():
        return top[:0]
    # One wrong value moves its mean by one standard error. A group that is simply large is farther.
    gaps, top = np.abs(means - np.median(means)), top[: np.flatnonzero(stands_out)[-1] + 1]
    return top[
        gaps[top]
        < 1.5 * np.sqrt(squares / np.maximum(freedom, 1) / sizes)[top] + 5 * np.median(gaps)
    ]


def _quadratic_variance(means: Doubles, own: Doubles, weights: Doubles) -> tuple[Doubles, float]:
    """The variance that each mean implies, and the share of the variances' scatter that this
    explains. A parabola fits counts, rates and gamma amounts exactly (Morris, 1982)."""
    n, shares = np.count_nonzero(weights), weights / weights.sum()
    gaps = means - shares @ means
    scale, scatter = np.sqrt(shares @ gaps**2), shares @ (own - 1) ** 2
    if n < 4 or not scale or not scatter:
        return np.ones(len(means)), 0.0
    terms = np.vander(np.where(weights > 0, gaps / scale, 0), 3)
    fit = terms @ np.linalg.lstsq((terms.T * shares) @ terms, (own - 1) * shares @ terms)[0]
    explained = max(shares @ fit**2 / scatter, 1e-12)
    real = max(0, 1 - 2 * (1 - explained) / (explained * (n - 3)))  # the rest is chance
    return 1 + real * fit, real * explained


def _moderated(own: Doubles, expected: Doubles, freedom: Doubles, prior_rows: float) -> Doubles:
    """The ratio own / expected, shrunk towards 1 as if each group had `prior_rows` more rows with
    the expected variance. Where both are near zero, it is 1."""
    floor = np.maximum(0.1 - expected, 0)
    return (freedom * (own + floor) / (expected + floor) + prior_rows) / (freedom + prior_rows)
