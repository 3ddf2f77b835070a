"""Maps for queries and for rows, in closed form: canonical correlation analysis (CCA) with a prior.

Both sides are whitened by the rows' principal components. A query q is then modelled as

    q = r M + b + e,    e ~ N(0, E)

for its row r. M, b and E are estimated from the pairs, and from n0 imagined ones in which queries
spread as rows do. The covariance of r is that of all the rows, so pairs from one corner of them
teach M without making that corner look like the whole.
"""

from typing import NamedTuple, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats

_RIDGE = 0.1  # added to each variance, whose mean is 1, so that weak components stay weak


class Whitening(NamedTuple):
    gains: Floats  # of the principal components
    covariance: Doubles  # of the rows, once whitened
    correlations: Doubles  # that the prior gives each component

    @classmethod
    def of(cls, components: Floats) -> Self:
        variances = components.var(axis=0, dtype=float)
        variances /= variances.mean()
        gains = ((variances + _RIDGE) ** -0.5).astype(np.float32)
        rows = _of_one_length(components * gains)
        covariance = rows.T @ rows / len(rows) + 1e-3 * np.eye(len(gains))
        return cls(gains, covariance, np.minimum(0.4 * variances**0.12, 0.9))


def products_of(queries: Floats, rows: Floats, whitening: Whitening) -> Doubles:
    """The sum of x xᵀ over some pairs of centred principal components, where x is [r, 1, q]."""
    rows, queries = (_of_one_length(each * whitening.gains) for each in (rows, queries))
    joined = np.hstack([rows, np.ones((len(rows), 1), np.float32), queries])
    return (joined.T @ joined).astype(float)


class Canonical(NamedTuple):
    """Directions for the principal components of each side, from the most correlated."""

    queries: Doubles
    rows: Doubles
    correlations: Doubles


def canonical(products: Doubles, whitening: Whitening, n_imagined: float) -> Canonical:
    """With infinitely many imagined pairs, the real ones are not used."""
    covariance, d = whitening.covariance, len(whitening.gains)
    shared = covariance * whitening.correlations
    shared = (shared + shared.T) / 2
    joint = np.zeros((2 * d + 1, 2 * d + 1))
    joint[:d, :d] = joint[-d:, -d:] = covariance
    joint[:d, -d:], joint[-d:, :d], joint[d, d] = shared, shared, 1
    if n_imagined < np.inf:
        joint = (n_imagined * joint + products) / (n_imagined + products[d, d])
    slopes = np.linalg.solve(joint[: d + 1, : d + 1], joint[: d + 1, -d:])
    noise, slopes = joint[-d:, -d:] - joint[-d:, : d + 1] @ slopes, slopes[:d]
    cross = slopes.T @ covariance
    left, right = _inverse_root(cross @ slopes + noise), _inverse_root(covariance)
    u, correlations, vt = np.linalg.svd(left.T @ cross @ right)
    gains = whitening.gains[:, None]
    return Canonical(gains * (left @ u), gains * (right @ vt.T), correlations)


def _inverse_root(covariance: Doubles) -> Doubles:
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(values.clip(1e-6))


def _of_one_length(rows: Array) -> Floats:
    """So that no pair counts for more than another. No sign, and no ranking, depends on it."""
    lengths = np.sqrt((rows * rows).mean(axis=1, keepdims=True))
    return rows / (lengths + np.float32(1e-20))
