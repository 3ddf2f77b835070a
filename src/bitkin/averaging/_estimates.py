"""From the groups' moments to their estimates, error bars and intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array, Doubles, Places
from .._util.blas import one_blas_thread
from .._util.validation import check_real
from ._curve import interval
from ._families import NoisyMeans, shrink_families
from ._moments import Moments
from ._noise import SamplingNoise
from ._shrinkage import Shrinkage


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


def estimate(
    moments: Moments, shrinkage: Shrinkage, kind: str = "auto", parents: Sequence[Places] = ()
) -> list[Estimates]:
    """For each column. `kind` is the `variances` of `MultiTaskAveraging`, and `parents` are as for
    `shrink_families`. A group may have no rows, unless the similarity is a matrix."""
    if kind == "auto" and shrinkage.rule in ("constant", "minimax"):
        kind = "sample"
    n_columns = moments.origin.shape[1]
    with one_blas_thread():
        return [_estimate(moments.column(j), shrinkage, kind, parents) for j in range(n_columns)]


def _estimate(
    moments: Moments, shrinkage: Shrinkage, kind: str, parents: Sequence[Places]
) -> Estimates:
    has_rows = moments.weight > 0
    present = moments if has_rows.all() else moments.take(has_rows)
    sizes, means, squares = present.sizes, present.means[:, 0], present.plain_squares[:, 0]
    variances, freedom, pooled_freedom = present.variances(moderated=kind != "sample")
    noise = (
        SamplingNoise.of(sizes, means, squares)
        if kind == "auto"
        else SamplingNoise.given(variances[:, 0])
    )

    def padded(array: Doubles, fill: float) -> Doubles:
        everyone = np.full(len(has_rows), fill)
        everyone[has_rows] = array
        return everyone

    gamma = 1.0 if shrinkage.gamma is None else shrinkage.gamma
    if kind == shrinkage.rule == "auto" and gamma and len(means) > 1 and noise.variances.all():
        origin = float(np.median(means))  # gaps from it keep their digits
        given = map(
            padded,
            [means - origin, noise.variances, noise.excess_variances, noise.reliability],
            [0.0, np.inf, 0.0, 0.0],
        )
        gaps, errors, between = shrink_families(
            NoisyMeans(*given), [*parents], noise.curve, gamma, origin
        )
        estimates, constant = gaps + origin, 1 / between if between else np.inf
    else:
        estimates, errors, gamma, constant = shrinkage(means, noise.variances, pooled_freedom)
        estimates, errors = padded(estimates, np.nan), padded(errors, np.nan)
    if noise.variances.any():
        errors[has_rows] *= noise.error_factors(estimates[has_rows], errors[has_rows])
    else:  # the spread between the groups is all that there is to go by
        errors[:] = means.var(ddof=1) if np.ptp(means) else np.nan
    return Estimates(
        estimates,
        np.sqrt(errors),
        padded(noise.variances, np.inf),
        padded(freedom[:, 0], pooled_freedom),
        noise.curve.form,
        gamma,
        constant,
        np.flatnonzero(has_rows)[noise.outliers],
        not squares.any() and not noise.curve.margin,
    )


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
