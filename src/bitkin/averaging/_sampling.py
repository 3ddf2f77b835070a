"""From rows of each kind to the groups' means, and the noise of those."""

from dataclasses import replace

import numpy as np
import scipy.optimize

from .._kernels.arrays import Doubles, Places
from ._columns import Values
from ._estimates import GroupMeans
from ._moments import Moments
from ._noise import SamplingNoise

_STANDARD_ERRORS = 2.5  # that the scatter between a group's rows must be above chance


def moments_of(values: Values, groups: Places, n_groups: int) -> Moments:
    if values.kind != "summaries":
        return Moments.of_rows(groups, n_groups, values.means[:, None], values.sizes)
    assert values.sizes is not None
    assert values.squares is not None
    return Moments.of_totals(values.sizes, values.means, values.squares).merged(groups, n_groups)


def group_means(
    values: Values, groups: Places, moments: Moments, variances: str, used_freedom: float = 0
) -> GroupMeans:
    """`moments` are those of the values. `variances` is as in `MultiTaskAveraging`."""
    kind, n_groups = values.kind, len(moments.weight)
    are_totals = kind not in ("values", "repeats", "weighted")
    if are_totals and (scattered := _with_scatter(values, groups, moments)) is not values:
        moments = moments_of(scattered, groups, n_groups)
    has_rows = moments.weight > 0
    sizes, means = moments.weight[has_rows], moments.means[has_rows, 0]
    if kind == "rates":
        rates = moments.means[:, 0].clip(0, 1)
        squares = moments.weight * rates * (1 - rates)
        return GroupMeans.of(Moments.of_totals(moments.weight, rates, squares), variances)
    if kind in ("events", "errors"):
        means = means.clip(0) if kind == "events" else means
        noise = (
            SamplingNoise.of_events(sizes, means)
            if kind == "events"
            else SamplingNoise.given(1 / sizes)
        )
        return GroupMeans.known(has_rows, means, noise)
    counts = moments.weight
    if kind == "weighted":
        counts = np.bincount(groups, minlength=n_groups).astype(float)
    if used_freedom and (freedom := counts.sum() - has_rows.sum()) > 0:
        moments = replace(
            moments, squares=moments.squares * freedom / max(freedom - used_freedom, freedom / 10)
        )
    if kind != "weighted":
        return GroupMeans.of(moments, variances)
    unit = sizes.sum() / counts.sum()
    squares = moments.squares[:, 0] / unit
    plain = GroupMeans.of(Moments.of_totals(counts, moments.means[:, 0], squares), variances)
    if squares.any():
        noise = SamplingNoise.of(sizes / unit, means, squares[has_rows], counts[has_rows] - 1)
    elif (found := _noise_of_single_rows(means, unit / sizes)) is not None:
        return GroupMeans.known(has_rows, means, found)
    else:
        noise = plain.noise
    return plain._replace(noise=noise)


def _with_scatter(values: Values, groups: Places, moments: Moments) -> Values:
    """Where a group's rows, such as its days, differ by more than chance, each counts for less.

    A row of size n has the variance U / n + κ S. U is that of one trial or one unit, and S is U
    too, but for events, where it is U². κ is found by the analysis of variance.
    """
    kind, sizes, totals, means = values.kind, values.sizes, moments.weight, moments.means[:, 0]
    assert sizes is not None
    n, is_counted = len(totals), kind in ("rates", "summaries")
    freedom = (np.bincount(groups, minlength=n) - 1).clip(0)
    if not freedom.any() or (is_counted and values.are_single):
        return values
    if kind == "summaries":
        within, their_freedom = np.bincount(groups, values.squares, n), totals - freedom - 1
        usual = within.sum() / max(their_freedom.clip(0).sum(), 1)
        units = np.where(their_freedom > 0, within / their_freedom.clip(1e-9), usual)
        scatter = moments.squares[:, 0] - within
    else:
        scatter, units = moments.squares[:, 0], np.ones(n) if kind == "errors" else means.clip(0)
        if kind == "rates":
            units = units * (1 - means).clip(0) * totals / (totals - 1).clip(0.5)
    if not (overall := units @ totals / totals.sum()):
        return values
    typical = (units + overall / 4) / 1.25  # by which each group is scaled
    lever = totals - np.bincount(groups, sizes**2, n) / totals.clip(1e-300) - is_counted * freedom
    excess = (scatter - freedom * units) / typical
    lever = lever.clip(0) * units / typical * (units if kind == "events" else 1)
    if not lever.any():
        return values
    kappa = excess.sum() / lever.sum()
    chance = max(2 * freedom @ (units / typical) ** 2, np.square(excess - kappa * lever).sum())
    if excess.sum() < _STANDARD_ERRORS * chance**0.5:
        return values
    if kind == "summaries":
        kappa /= 1 + kappa
    ratios = kappa * (typical[groups] if kind == "events" else 1)
    factors = 1 / (
        1 + (ratios.clip(max=1) if is_counted else ratios) * (sizes - is_counted).clip(0)
    )
    squares = None if values.squares is None else values.squares * factors
    return replace(values, sizes=sizes * factors, squares=squares)


def _noise_of_single_rows(means: Doubles, inverse_weights: Doubles) -> SamplingNoise | None:
    """With one row a group, the noise shows in how much more the light ones vary than the heavy.
    This is its maximum likelihood."""
    if len(means) < 10 or np.log(inverse_weights).std() < 0.3 or not np.ptp(means):
        return None

    def fitted(log_ratio: float) -> tuple[float, float]:
        shapes = inverse_weights + np.exp(log_ratio)
        gaps = means - np.average(means, weights=1 / shapes)
        scale = float(np.mean(gaps**2 / shapes))
        return len(means) * np.log(scale) + np.log(shapes).sum(), scale

    ends = np.log([inverse_weights.min() / 100, inverse_weights.max() * 10])
    best = scipy.optimize.minimize_scalar(lambda x: fitted(x)[0], bounds=ends, method="bounded").x
    noise = SamplingNoise.given(fitted(best)[1] * inverse_weights)
    # Values that vary so much, and yet are never negative, must vary less where they are low.
    is_skewed = means.min() >= 0 and means.std() > means.mean() / 3
    return replace(noise, curve=replace(noise.curve, power=1)) if is_skewed else noise
