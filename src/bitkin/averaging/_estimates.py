"""The default estimator: shrinkage by empirical Bayes, which is also called partial pooling.

    ȳ_g ~ (θ_g, v_g)            a group's mean, and its sampling variance (_noise.py)
    θ_g ~ (μ_g, τ²)             its true mean, about a prior mean (_families.py, _trend.py)
    estimate = ȳ_g + (μ_g − ȳ_g) v_g / (v_g + τ²)

With one μ for all, that is multi-task averaging with the similarity 1 / τ² between every pair. It
extends the paper's in three ways: τ² is estimated; v follows the kind of value; and μ may follow a
group's parents and its size. docs/methods.md has the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Places
from .._util.blas import one_blas_thread
from .._util.validation import check_real
from ._curve import interval
from ._families import NoisyMeans, shrink_families
from ._moments import Moments
from ._noise import SamplingNoise
from ._shrinkage import Shrinkage
from ._trend import size_trend


class Estimates(NamedTuple):
    """Of one column of values. The arrays have a place for each group."""

    means: Doubles
    std_errors: Doubles
    variances: Doubles  # of the sample means
    freedom: Doubles
    form: tuple[float, float]  # of the curve
    gamma: float
    constant: float
    outliers: Array  # the groups that were left out of the pooled variance
    is_guess: bool  # whether the rows show nothing of the variance
    sample_means: Doubles
    local_variances: Doubles  # of those, if the estimates are true


class GroupMeans(NamedTuple):
    """But for the first, the arrays have a place for each group that has rows."""

    has_rows: Array
    means: Doubles
    noise: SamplingNoise
    sizes: Doubles | None  # which the prior's mean may follow
    freedom: Doubles
    pooled_freedom: float
    is_guess: bool

    @classmethod
    def of(cls, moments: Moments, kind: str) -> Self:
        """`kind` is the `variances` of `MultiTaskAveraging`."""
        has_rows = moments.weight > 0
        present = moments if has_rows.all() else moments.take(has_rows)
        sizes, means, squares = present.sizes, present.means[:, 0], present.plain_squares[:, 0]
        variances, freedom, pooled = present.variances(moderated=kind != "sample")
        if kind == "auto":
            noise = SamplingNoise.of(sizes, means, squares, sizes - 1)
        else:
            noise = SamplingNoise.given(variances[:, 0])
        is_guess = not squares.any() and not noise.curve.margin
        return cls(has_rows, means, noise, sizes, freedom[:, 0], pooled, is_guess)

    @classmethod
    def known(cls, has_rows: Array, means: Doubles, noise: SamplingNoise) -> Self:
        """Where the variances need not be estimated."""
        return cls(has_rows, means, noise, None, np.full(len(means), 1e9), 1e9, False)

    def padded(self, array: Doubles, fill: float) -> Doubles:
        everyone = np.full(len(self.has_rows), fill, float)
        everyone[self.has_rows] = array
        return everyone


def estimate(
    moments: Moments, shrinkage: Shrinkage, kind: str = "auto", parents: Sequence[Places] = ()
) -> list[Estimates]:
    """For each column. `kind` is the `variances` of `MultiTaskAveraging`, and `parents` are as for
    `shrink_families`. A group may have no rows, unless the similarity is a matrix."""
    kind, columns = shrinkage.variances(kind), map(moments.column, range(moments.origin.shape[1]))
    with one_blas_thread():
        return [shrunk(GroupMeans.of(each, kind), shrinkage, kind, parents) for each in columns]


def shrunk(
    given: GroupMeans,
    shrinkage: Shrinkage,
    kind: str,
    parents: Sequence[Places],
    doubts: Doubles | None = None,
) -> Estimates:
    """`doubts` are the squared errors of any adjustment that has been made to the means."""
    has_rows, means, noise, padded = given.has_rows, given.means, given.noise, given.padded
    gamma = 1.0 if shrinkage.gamma is None else shrinkage.gamma
    doubts = np.zeros(len(has_rows)) if doubts is None else doubts * has_rows
    if kind == shrinkage.rule == "auto" and gamma and len(means) > 1 and noise.variances.all():
        estimates, errors, between = _by_the_prior(given, parents, gamma, doubts[has_rows])
        constant = 1 / between if between else np.inf
    else:
        estimates, errors, gamma, constant = shrinkage(means, noise.variances, given.pooled_freedom)
        estimates, errors = padded(estimates, np.nan), padded(errors, np.nan)
    local = noise.variances
    if noise.variances.any():
        doubts *= padded(np.minimum(errors[has_rows] / local, 1), 0) ** 2  # the share that is kept
        errors[has_rows] *= noise.error_factors(estimates[has_rows], errors[has_rows])
        local = local * noise.error_factors(estimates[has_rows], local)
    else:  # the spread between the groups is all that there is to go by
        errors[:] = means.var(ddof=1) if np.ptp(means) else np.nan
    return Estimates(
        estimates,
        np.sqrt(errors + doubts),
        padded(noise.variances, np.inf),
        padded(given.freedom, given.pooled_freedom),
        noise.curve.form,
        gamma,
        constant,
        np.flatnonzero(has_rows)[noise.outliers],
        given.is_guess,
        padded(means, np.nan),
        padded(local, np.inf),
    )


def _by_the_prior(
    given: GroupMeans, parents: Sequence[Places], gamma: float, doubts: Doubles
) -> tuple[Doubles, Doubles, float]:
    """The estimates, their squared errors, and τ². With a trend, each mean is first moved to where
    it would be in a group of the usual size."""
    has_rows, means, noise, padded = given.has_rows, given.means, given.noise, given.padded
    variances, excess, trend = noise.variances, noise.excess_variances - doubts, None
    if given.sizes is not None:
        family = _families(parents, len(has_rows))[has_rows]
        trend = size_trend(means, variances, given.sizes, family, noise.curve)
    if trend:
        means = trend.centre + (means - trend.means) / trend.spread
        excess = (
            excess + variances * (1 - trend.noise) * (noise.excess_variances != 0)
        ) / trend.spread**2
        variances = variances * trend.noise / trend.spread**2
    origin = float(np.median(means))  # gaps from it keep their digits
    arrays = map(padded, [means - origin, variances, excess, noise.reliability], [0, np.inf, 0, 0])
    gaps, errors, between = shrink_families(
        NoisyMeans(*arrays), [*parents], noise.curve, gamma, origin
    )
    estimates = gaps + origin
    if trend:
        pulls = variances / (variances + between)
        estimates[has_rows] = trend.means + (estimates[has_rows] - trend.centre) * trend.spread
        own = errors[has_rows] * trend.spread**2 + pulls**2 * trend.errors
        errors += trend.means.var()  # for a group with no rows, whose size is unknown
        errors[has_rows] = own / noise.curve(trend.means)  # `error_factors` will put that back
        if noise.curve.margin or (noise.curve.power > 0 and given.means.min() >= 0):
            estimates = estimates.clip(0, 1 if noise.curve.margin else None)
    return estimates, errors, between


def _families(parents: Sequence[Places], n_groups: int) -> Places:
    """The lowest in which any two groups meet."""
    family = np.arange(n_groups)
    for above in parents:
        if (family := above[family]).max() + 1 < n_groups:
            return family
    return 0 * family


def warnings_for(estimates: Estimates, names: Array) -> list[str]:
    """`names` are those of the outliers."""
    messages = []
    if len(names):
        messages.append(
            f"The values of {', '.join(map(repr, names[:5].tolist()))} vary far more than those of "
            "all the other groups together, so they are left out of the pooled variance. "
            "Look there for a wrong value."
        )
    if estimates.is_guess:
        messages.append(
            "No group has two different values, so the variance cannot be known, and the error "
            "bars are only a cautious guess. Give the raw rows; or give `average` the successes "
            "and trials, or each group's mean, sd and n."
        )
    return messages


def possible_range(least: float, most: float) -> tuple[float, float]:
    """The bounds that values with these extremes are taken to have."""
    is_whole = float(2 * least).is_integer() and float(2 * most).is_integer()
    if is_whole and least < most and (most - least <= 10 or (least, most) == (0, 100)):
        return least, most  # a scale of ratings or of percentages, seen from end to end
    if least >= 0:
        return 0, 1 if most <= 1 else np.inf
    return -np.inf, 0 if most <= 0 else np.inf


def ends_of(
    level: float,
    means: Doubles,
    errors: Doubles,
    freedom: Doubles,
    form: Doubles,
    extremes: Doubles,
) -> tuple[Doubles, Doubles]:
    """The intervals of one column, within the range that its values can have."""
    bounds = possible_range(*extremes)
    low, high = interval(means, errors, freedom, form, level)
    return np.clip(low, *bounds), np.clip(high, *bounds)


def check_level(level: float) -> float:
    if (level := check_real(level, "level", 0, 1, above=True)) == 1:
        raise ValueError("level must be below 1.")
    return level
