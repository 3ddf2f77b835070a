"""What training minimises. Each objective gives its value, and its gradient in the outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.arrays import Array, Doubles, Places, Signs
from .._kernels.hashing.inference import infer_any_loss, infer_hinge
from .._kernels.hashing.mining import add_rows
from ._batch import Batch, RelatedBatch, distance_gaps

Loss = float | Doubles  # the hinge's margin, or the loss at each gap from -q to q
Objective = Callable[[Array, Batch, Any, np.random.Generator], tuple[float, Array]]


def _loss_at(gaps: Array, loss: Loss) -> Array:
    return (
        loss[gaps + len(loss) // 2] if isinstance(loss, np.ndarray) else np.maximum(0, gaps + loss)
    )


def triplet_loss(outputs: Array, triplets: Places, loss: Loss) -> float:
    """The true loss of the gap d(h, h+) - d(h, h-), which has no useful gradient."""
    return float(_loss_at(distance_gaps(outputs, triplets), loss).mean())


def triplet_bound(outputs: Array, triplets: Places, loss: Loss) -> tuple[float, Array]:
    """The paper's upper bound on that loss. Its gradient is g - h, the worst code less the sign."""
    f = outputs.take(triplets.T, axis=0)
    g = np.empty(f.shape, np.int8)
    infer: Any = infer_any_loss if isinstance(loss, np.ndarray) else infer_hinge
    infer(f[0], f[1], f[2], loss, g[0], g[1], g[2])
    moves = (g + 1 - 2 * (f > 0).view(np.int8)).astype(f.dtype)
    gaps = np.einsum("ij,ij->i", g[0], g[2] - g[1], dtype=np.int32) // 2
    total = _loss_at(gaps, loss).sum() + np.einsum("tij,tij->", moves, f)
    return _mean_over_triplets(total, moves, triplets, outputs)


def smooth_triplet_loss(outputs: Array, triplets: Places, margin: float) -> tuple[float, Array]:
    """The true loss with tanh in place of each sign."""
    soft = np.tanh(outputs)
    anchor, pos, neg = soft.take(triplets.T, axis=0)
    apart = neg - pos
    losses = np.einsum("ij,ij->i", anchor, apart) / 2 + margin
    active = losses > 0
    pull = anchor[active] / 2
    parts = apart[active] / 2, -pull, pull
    value, gradient = _mean_over_triplets(
        losses[active].sum(), parts, triplets[active], outputs, len(triplets)
    )
    gradient *= 1 - soft * soft
    return value, gradient


def _mean_over_triplets(
    total: float, parts: Any, triplets: Places, outputs: Array, count: int | None = None
) -> tuple[float, Array]:
    gradient = np.zeros_like(outputs)
    for part, rows in zip(parts, triplets.T, strict=True):
        add_rows(part, rows, gradient)
    count = max(1, count or len(triplets))
    gradient /= count
    return float(total / count), gradient


def softmax_loss(outputs: Array, relation: Signs) -> tuple[float, Array]:
    """All of a batch's triplets at once: for each similar pair,

        log(1 + sum over the anchor's dissimilar rows of exp((d+ - d-) / temperature - 2)),

    with tanh in place of each sign. The -2 leaves a pair alone once only a few rows come before it.
    """
    soft = np.tanh(outputs)
    sharpness = 2 / outputs.shape[1] ** 0.5  # half the reciprocal of the temperature
    logits = soft @ soft.T
    logits *= sharpness
    anchors, partners = np.nonzero(relation > 0)
    similar = logits[anchors, partners]
    top = logits.max(axis=1, keepdims=True)
    logits -= top
    # The floor keeps subnormal numbers, which are very slow, out of what follows.
    weights = np.exp(np.maximum(logits, -40, out=logits), out=logits)
    weights *= relation < 0
    totals = weights.sum(axis=1) + 1e-25
    excess = (np.log(totals) + top[:, 0])[anchors] - similar - 2
    losses = np.logaddexp(0, excess)
    slopes = np.exp(np.maximum(excess - losses, -30))
    weights *= (np.bincount(anchors, slopes, len(soft)) / totals).astype(soft.dtype)[:, None]
    weights[anchors, partners] -= slopes
    count = max(1, len(anchors))
    gradient = (weights @ soft + weights.T @ soft) * (1 - soft * soft) * (sharpness / count)
    return float(losses.sum() / count), gradient


def _mined(loss: Callable[[Array, Places, float], tuple[float, Array]]) -> Objective:
    return lambda outputs, batch, margin, rng: loss(outputs, batch.triplets(outputs, rng), margin)


def _softmax(outputs: Array, batch: Batch, *_: object) -> tuple[float, Array]:
    assert isinstance(batch, RelatedBatch)
    return softmax_loss(outputs, batch.relation)


OBJECTIVES: dict[str, Objective] = {
    "bound": _mined(triplet_bound),
    "smooth": _mined(smooth_triplet_loss),
    "softmax": _softmax,
}
