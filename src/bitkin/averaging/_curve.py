"""The variance function: how the values' variance changes with their mean, and intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.special

from .._kernels.arrays import Doubles

_POWERS = -8, 2  # below zero for ratings near their top; 1 for counts; 2 for amounts


@dataclass(frozen=True)
class VarianceFunction:
    """For rates it is mean (1 - mean), and otherwise the size of the mean to a power."""

    weights: Doubles  # of the groups, under which the curve's average is 1
    power: float = 0
    margin: float = 0  # above 0 for rates, which are taken to be no nearer than this to 0 or 1

    @classmethod
    def fit(cls, means: Doubles, variances: Doubles, weights: Doubles) -> Self:
        """By the gamma likelihood, with a weak pull towards no power at all."""
        used = (weights > 0) & (means != 0)
        if means.min() < 0 < means.max() or not variances[used].any():
            return cls(weights)
        votes, logs = weights[used] / (1 + weights[used] / 10), np.log(np.abs(means[used]))
        logs, power = np.clip(logs - votes @ logs / votes.sum(), -30, 30), 0.0
        for _ in range(30):  # Newton's method
            shares = votes * variances[used] * np.exp(-power * logs)
            shares /= shares.sum()
            slope, pull = shares @ logs, 2 / votes.sum()
            step = (slope - pull * power) / (shares @ (logs - slope) ** 2 + pull)
            before, power = power, float(np.clip(power + np.clip(step, -1, 1), *_POWERS))
            if abs(power - before) < 1e-9:
                break
        return cls(weights, power)

    def __call__(self, means: Doubles) -> Doubles:
        if self.margin:
            rates = np.clip(means, self.margin, 1 - self.margin)
            values = rates * (1 - rates)
        else:
            values = np.maximum(np.abs(means) / (np.abs(means).max() or 1), 1e-15) ** self.power
            if self.power < 0:  # a mean of zero would swamp the rest
                values = np.minimum(values, 100 * np.median(values))
        return values * (self.weights.sum() / (self.weights @ values))

    @property
    def form(self) -> tuple[float, float]:
        """All that `interval` needs."""
        return self.power, self.margin


def interval(
    estimates: Doubles, errors: Doubles, freedom: Doubles, form: Doubles, level: float
) -> tuple[Doubles, Doubles]:
    """The ends of a distribution with this mean and standard deviation, that suits the curve."""
    (power, margin), tails = form, np.array([[1 - level], [1 + level]]) / 2
    if margin:
        low, high = _beta_ends(np.clip(estimates, margin, 1 - margin), errors, tails)
    else:
        distinct, places = np.unique(freedom.astype(np.float32), return_inverse=True)
        reach = scipy.special.stdtrit(distinct.astype(float), tails)[:, places]
        ends = _power_ends(estimates, errors, reach, power) if power else estimates + reach * errors
        low, high = ends.min(axis=0), ends.max(axis=0)
    return np.minimum(low, estimates), np.maximum(high, estimates)


def _beta_ends(rates: Doubles, errors: Doubles, tails: Doubles) -> Doubles:
    """The inverse is slow, and many groups have the same counts."""
    sizes = np.clip(rates * (1 - rates) / errors**2 - 1, 1, 1e14)
    pairs, places = np.unique(sizes * rates + 1j * sizes * (1 - rates), return_inverse=True)
    return scipy.special.betaincinv(pairs.real, pairs.imag, tails)[:, places]


def _power_ends(estimates: Doubles, errors: Doubles, reach: Doubles, power: float) -> Doubles:
    """Some root of the true mean is close to normal: for counts the cube root (Wilson and
    Hilferty, 1931), and for amounts the logarithm, which a very high root stands in for."""
    root = max(1 - 2 * power / 3, 1e-3)
    sizes = np.maximum(np.abs(estimates), 1e-3 * errors) + 1e-300
    squares, tail = (errors / sizes) ** 2, max(1 - 3 * root, 1e-3)
    squares = np.log1p(tail * squares) / tail
    lean = np.clip((1 - root) * squares / 2, *(np.sqrt(squares) * side for side in (-1, 1)))
    factors = np.maximum(1 + root * (reach * np.sqrt(squares) - lean), 0) ** (1 / root)
    return np.copysign(sizes, estimates.sum()) * factors
