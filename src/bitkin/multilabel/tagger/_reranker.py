"""From the features about a candidate label to the log-odds that it is right."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..._kernels.arrays import Array, Doubles, Floats
from ..._linalg.optimizers import Adam
from ..._util.threads import checkpoint, chunks
from ...io.format import Dense, Field, Saved

_HIDDEN = 64
_BATCH = 512
_EPOCHS = 20
_MAX_STEPS = 8000
_RATE = 0.01
_DECAY = 0.05
_MIN_HITS = 100  # the rows, and right and wrong candidates, that it takes to weigh the features
_MAX_LINEAR = 100_000  # candidates, from which the linear part learns
_GAIN_OF_MEAN = 0.005  # about the share of the loss by which two layers beat each alone
_PRIOR = 20.0  # the penalty that holds the weights near those that ignore all but the blend


@dataclass(frozen=True)
class Reranker(Saved, name="Reranker"):
    """A logistic regression on the standardised features, plus perhaps one hidden layer."""

    features: Annotated[list[str], Field("features", [str])]  # their names, in the weights' order
    mean: Annotated[Floats, Field("mean", Dense(np.float32, "inputs"))]
    scale: Annotated[Floats, Field("scale", Dense(np.float32, "inputs"))]
    linear: Annotated[Floats, Field("linear", Dense(np.float32, "inputs+1"))]
    hidden: Annotated[Floats, Field("hidden", Dense(np.float32, "inputs+1", "units"))]
    output: Annotated[Floats, Field("output", Dense(np.float32, "units"))]

    def _check_values(self) -> None:
        if len(self.features) != len(self.mean):
            raise ValueError("The reranker's names do not fit its weights.")

    def __call__(self, features: Floats) -> Floats:
        x = _inputs(features.reshape(-1, features.shape[2]), self.mean, self.scale)
        return _forward(x, self.linear, self.hidden, self.output)[0].reshape(features.shape[:2])


def stacked(features: dict[str, Floats], names: list[str]) -> Floats:
    """The features with these names, as rows by candidates by features."""
    columns = np.broadcast_arrays(*(features[name] for name in names))
    return np.ascontiguousarray(np.array(columns, np.float32).transpose(1, 2, 0))


def log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-9, 1 - 1e-6)
    return np.log(chances / (1 - chances))


def sigmoid(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-x.clip(-60, 60)))


def _inputs(features: Floats, mean: Floats, scale: Floats) -> Floats:
    """With a last column of ones."""
    x = np.ones((len(features), len(mean) + 1), np.float32)
    np.divide(features - mean, scale, out=x[:, :-1])
    return x.clip(-12, 12, out=x)


def _forward(x: Floats, linear: Floats, hidden: Floats, output: Floats) -> tuple[Floats, Floats]:
    units = np.maximum(x @ hidden, 0)
    return x @ linear + units @ output, units


def _loss(logits: Array, truth: Floats) -> float:
    return float((np.logaddexp(0, logits) - truth * logits).sum(dtype=float))


def fit_reranker(
    names: list[str], features: Floats, truth: Floats, rng: np.random.Generator
) -> tuple[Reranker, Floats]:
    """Also the candidates' log-odds, from a hidden layer that has not seen their rows.

    `features` is rows by candidates by features. With few rows, the first feature alone is
    calibrated. Each half of the rows trains a hidden layer, which is tried on the other half. If
    that lowers the loss, the reranker is the mean of the two.
    """
    flat, hits = features.reshape(-1, features.shape[2]), truth.ravel()
    some = slice(None, None, 1 + len(flat) // _MAX_LINEAR * 2)  # an odd step meets every rank
    mean = flat[some].mean(axis=0, dtype=float).astype(np.float32)
    # Leaving a row out shifts some features a little, against its labels. The floor keeps such a
    # shift from being blown up into a feature.
    scale = np.maximum(flat[some].std(axis=0, dtype=float), 0.15).astype(np.float32)
    x = _inputs(flat[some], mean, scale)
    # Without data, the log-odds are 8 times the first feature, less 4.
    prior = np.zeros(x.shape[1])
    prior[0], prior[-1] = 8 * scale[0], 8 * mean[0] - 4
    rarer = min(hits.sum(), len(hits) - hits.sum())
    if rarer < _MIN_HITS or len(features) < _MIN_HITS:
        x[:, 1:-1] = 0
    empty = np.empty((x.shape[1], 0), np.float32)
    plain = Reranker(names, mean, scale, _logistic(x, hits[some], prior), empty, empty[0])
    logits = _scored(plain, features, np.arange(len(features)))
    if rarer < 5 * _MIN_HITS or len(features) < 5 * _MIN_HITS:
        return plain, logits
    # Most candidates are plainly wrong. A few of those, each counting for more, teach as much.
    shares = np.clip(sigmoid(logits).ravel() / 0.03 + hits, 0.03, 1)
    kept = np.flatnonzero(rng.random(len(shares)) < shares)
    x, hits, counts = _inputs(flat[kept], mean, scale), hits[kept], np.reciprocal(shares[kept])
    halves, layered, layers = rng.permutation(len(features)) % 2, np.empty_like(logits), []
    for half in 0, 1:
        own, others = halves[kept // features.shape[1]] == half, np.flatnonzero(halves != half)
        layers.append(weights := _train(x[own], hits[own], counts[own], plain.linear, rng))
        layered[others] = _scored(Reranker(names, mean, scale, *weights), features, others)
    if (1 - _GAIN_OF_MEAN) * _loss(layered, truth) >= _loss(logits, truth):
        return plain, logits
    linear, hidden, output = zip(*layers, strict=True)
    both = np.mean(linear, axis=0), np.hstack(hidden), np.hstack(output) / 2
    return Reranker(names, mean, scale, *both), layered


def _scored(reranker: Reranker, features: Floats, rows: Array) -> Floats:
    return np.vstack([reranker(features[rows[part]]) for part in chunks(len(rows), 512)])


def _logistic(x: Floats, truth: Floats, prior: Doubles) -> Floats:
    """Newton's method, with a penalty on the distance from the prior."""
    penalty = np.append(np.full(len(prior) - 1, _PRIOR), 0.5)

    def cost(weights: Doubles) -> float:
        return _loss(x @ weights.astype(np.float32), truth) + penalty @ (weights - prior) ** 2 / 2

    weights, value = prior, cost(prior)
    for _ in range(30):
        checkpoint()
        p = sigmoid(x @ weights.astype(np.float32))
        gradient = (p - truth) @ x + penalty * (weights - prior)
        step = np.linalg.solve((x.T * (p * (1 - p))) @ x + np.diag(penalty), gradient)
        while (new := cost(weights - step)) > value and gradient @ step > 1e-3:
            step /= 2
        weights, gain, value = weights - step, value - new, new
        if gain < 1e-4 * value:
            break
    return weights.astype(np.float32)


def _train(
    x: Floats, truth: Floats, counts: Floats, linear: Floats, rng: np.random.Generator
) -> list[Floats]:
    """Adam, at a rate that falls to zero, on a hidden layer that starts with no effect."""
    hidden = rng.standard_normal((x.shape[1], _HIDDEN), np.float32) / np.float32(x.shape[1] ** 0.5)
    weights = [linear.copy(), hidden, np.zeros(_HIDDEN, np.float32)]
    of_linear, of_layer = Adam(weights[:1], 0.9, decay=0), Adam(weights[1:], 0.9, decay=0)
    of_linear.floor = of_layer.floor = 1e-12
    n_steps = min(_MAX_STEPS, max(100, _EPOCHS * len(x) // _BATCH))
    for step in range(1, n_steps + 1):
        rows = rng.integers(len(x), size=_BATCH)
        batch = x.take(rows, axis=0)
        logits, units = _forward(batch, *weights)
        error = (sigmoid(logits) - truth[rows]) * counts[rows]
        # The gradient of the hidden weights, back through the units that are on.
        through = (batch.T * error) @ (units > 0).astype(np.float32) * weights[2]
        rate = _RATE * (1 - step / n_steps)
        # Only the layer decays, and less in the first steps, as Adam's own correction fades.
        of_layer.decay = _DECAY * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        of_linear.step([error @ batch], rate)
        of_layer.step([through, error @ units], rate)
    return weights
