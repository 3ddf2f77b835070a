"""The prior's mean follows the logarithm of a group's size, where the data show that it does."""

from typing import NamedTuple

import numpy as np
import scipy.special

from .._kernels.arrays import Doubles, Places
from ._curve import VarianceFunction

_MIN_GROUPS = 20
_STANDARD_ERRORS = 3  # that a slope, and then a bend, must reach


class Trend(NamedTuple):
    """Each array has a place for each group."""

    centre: float
    means: Doubles  # of the prior
    errors: Doubles  # their squared standard errors
    noise: Doubles  # the sampling variance at those means, over that at the centre
    spread: Doubles  # the same for the standard deviation between the groups


def size_trend(
    means: Doubles, variances: Doubles, sizes: Doubles, family: Places, curve: VarianceFunction
) -> Trend | None:
    """It is linear in the log-odds of rates, in the logarithm of amounts, and else in the means."""
    logs = np.log(sizes)
    if len(means) < _MIN_GROUPS or logs.std() < 0.05:
        return None
    logs = (logs - logs.mean()) / logs.std()
    precisions = 1 / (variances + _rough_between(means, variances, family))
    terms = _within(np.column_stack([logs, logs**2]), precisions, family)
    gaps = _within(means[:, None], precisions, family)[:, 0]
    if not _is_clear(terms[:, :1], gaps, precisions):
        return None
    centre = float(precisions @ means / precisions.sum())
    design = np.column_stack([np.ones(len(logs)), terms])
    trend, precisions = _fitted(design[:, :2], means, variances, family, curve, centre)
    gaps = _within((means - trend.means)[:, None], precisions, family)[:, 0]
    is_bent = _is_clear(terms, gaps, precisions)
    return _fitted(design, means, variances, family, curve, centre)[0] if is_bent else trend


def _fitted(
    design: Doubles,
    means: Doubles,
    variances: Doubles,
    family: Places,
    curve: VarianceFunction,
    centre: float,
) -> tuple[Trend, Doubles]:
    """By iteratively reweighted least squares. Also returns the precisions about the trend."""
    is_rate, is_amount = bool(curve.margin), curve.power >= 0.5 and means.min() >= 0
    coefficients, ones = np.zeros(design.shape[1]), np.ones(len(means))
    for _ in range(8):
        linear = (
            (design @ coefficients).clip(-7, 7) if is_rate or is_amount else design @ coefficients
        )
        if is_rate:
            prior = scipy.special.expit(scipy.special.logit(centre) + linear)
            slopes = prior * (1 - prior)
            # Rare rates spread in proportion to their size, and middling ones hardly do.
            spread = (noise := slopes / (centre * (1 - centre))) ** (0.6 * (1 - 2 * centre) ** 4)
        elif is_amount:
            prior = slopes = centre * np.exp(linear)
            noise, spread = np.exp(curve.power * linear), np.exp(0.75 * linear)
        else:
            prior, slopes, noise, spread = centre + linear, ones, ones, ones
        gaps, own = (means - prior) / spread, variances * noise / spread**2
        precisions = 1 / (own + _rough_between(gaps, own, family)) / spread**2
        jacobian = design * slopes[:, None]
        covariance = np.linalg.pinv(jacobian.T * precisions @ jacobian, hermitian=True)
        step = covariance @ (precisions * (means - prior) @ jacobian)
        coefficients += step / (max(1, np.abs(design @ step).max()) if is_rate or is_amount else 1)
    errors = (jacobian[:, 1:] @ covariance[1:, 1:] * jacobian[:, 1:]).sum(axis=1)
    return Trend(centre, prior, errors, noise, spread), precisions


def _within(columns: Doubles, precisions: Doubles, family: Places) -> Doubles:
    """Less their families' means."""
    totals = np.bincount(family, precisions).clip(1e-300)
    centres = [np.bincount(family, precisions * each) / totals for each in columns.T]
    return columns - np.transpose(centres)[family]


def _rough_between(means: Doubles, variances: Doubles, family: Places) -> float:
    between = float(np.median(variances))
    for _ in range(3):
        precisions = 1 / (variances + between)
        squares, shares = (
            _within(means[:, None], precisions, family)[:, 0] ** 2,
            (precisions / precisions.max()) ** 2,
        )
        between = max(shares @ (squares - variances) / shares.sum(), between / 10)
    return between


def _is_clear(terms: Doubles, gaps: Doubles, precisions: Doubles) -> bool:
    """Whether the last term explains the gaps, beyond the others. Its standard error is the larger
    of the model's and the one that the gaps show, as skewed values can fool either."""
    *others, term = terms.T
    for other in others:
        term = term - other * (precisions * other @ term) / (precisions * other @ other + 1e-300)
    scores, information = precisions * term * gaps, precisions * term @ term
    if information < 1e-6 * precisions.sum():  # nothing is left of it
        return False
    own = scores - precisions * term**2 * scores.sum() / information
    return bool(scores.sum() ** 2 > _STANDARD_ERRORS**2 * max(information, own @ own))
