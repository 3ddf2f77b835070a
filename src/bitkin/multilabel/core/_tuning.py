"""Settings chosen from the training data, at the cost of a few hundred solved columns."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..._kernels.arrays import Floats, Sparse
from ..._linalg.products import dense
from ..._util.estimators import sample_rows
from ..._util.threads import chunks
from ._design import Design, Labels, summed
from ._solvers import Solver, make_solver

BUDGET = 2**29  # bytes of working memory, for the models that do not ask

_SKETCH = 32  # random mixtures of the labels, which stand in for all of them
_MAX_ROWS = 100_000
_LESS = 0.55  # rankings are best with less shrinkage than squared error asks for


@dataclass(frozen=True)
class Weights:
    """A fitted XUV + XH, with the intercept as the last feature."""

    U: Floats
    V: Floats
    H: Sparse
    shift: float  # the model is about as smooth as ridge regression with this penalty
    low_rank: bool  # whether it sees the labels only through V


def choose_alpha(
    X: Design, Y: Labels, budget: int, n_threads: int, rng: np.random.Generator
) -> tuple[float, float]:
    """A penalty for ridge regression, and the least error that any has on held-out rows.

    The squared error of 32 random mixtures of the labels estimates that of all of them, however
    many they are. The search walks downhill in steps of 2, from a row's mean squared length.
    """
    n_rows, n_labels = Y.shape
    unit = X.intercept**2
    if n_rows < 10:
        return _LESS * unit, 0
    mixtures = np.eye(n_labels) if n_labels <= _SKETCH else rng.choice([-1, 1], (n_labels, _SKETCH))
    rows = rng.permutation(sample_rows(n_rows, _MAX_ROWS, rng))
    folds = []
    for part in np.array_split(rows, 5)[: np.clip(1500 * 5 // n_rows, 1, 5)]:
        held, kept = np.sort(part), np.setdiff1d(rows, part)
        solver = make_solver(X.rows(kept), "auto", 6 * _SKETCH, budget, n_threads)
        B = solver.X.T @ (Y.rows(kept) @ mixtures)
        folds.append((solver, B, X.rows(held), Y.rows(held) @ mixtures))

    @cache
    def error(power: int) -> float:
        return sum(
            summed(_squares, test @ solver.solve(B, unit * 2.0**power, 0.003) - truth)
            for solver, B, test, truth in folds
        )

    if all(solver.exact for solver, *_ in folds):
        # Features on very different scales give the error plateaus, so every power is tried.
        powers = list(range(10, -31, -1))
    else:
        power = 0
        for step in 1, -1:
            while abs(power + step) < 10 and error(power + step) < error(power):
                power += step
        powers = [power + 1, power, power - 1]
    # The largest penalty that is as good as the best, give or take noise.
    good = min(map(error, powers)) + 1e-4 * error(powers[0])
    power = next(power for power in powers if error(power) <= good)
    # The least of the parabola through the errors at this power and on either side.
    below, here, above = map(error, (power - 1, power, power + 1))
    bend = below - 2 * here + above
    between = np.clip((below - above) / (2 * bend), -0.5, 0.5) if bend > 0 else 0
    least = here + between * (above - below) / 2 + between**2 * bend / 2
    return float(_LESS * unit * 2.0 ** (power + between)), float(least)


def _squares(gaps: Floats) -> float:
    return float(np.square(gaps, dtype=float).sum())


def choose_threshold(
    solver: Solver, Y: Labels, weights: Weights, rng: np.random.Generator
) -> float:
    """The threshold with the best micro-averaged F1 on a sample of the training rows.

    A row's own labels raise its scores. Their share, the row's leverage, is taken out again,
    which for ridge regression gives exactly the scores of a fit that left the row out.
    """
    X, U, V, H = solver.X, weights.U, weights.V, weights.H.tocsr()
    rows = sample_rows(X.shape[0], 384, rng)
    span = np.linalg.pinv(V, 1e-4) if weights.low_rank else None
    features, labels = X.sample(rows), Y.sample(rows)
    n_candidates = min(Y.shape[1], 8 + 3 * int(np.diff(labels.indptr).max()))
    values, hits = [], []
    for part in chunks(len(rows), np.clip(2**22 // max(X.shape[1], Y.shape[1]), 8, 64)):
        x, truth = dense(features[part]), labels[part].toarray()
        leverage = np.einsum("ij,ji->i", x, solver.solve(x.T, weights.shift, 0.1))
        leverage = np.clip(leverage, 0, 0.98)[:, None]
        scores = x @ U @ V + dense(features[part] @ H)
        own_labels = truth if span is None else truth @ span @ V
        scores = (scores - leverage * own_labels) / (1 - leverage)
        best = np.argpartition(-scores, n_candidates - 1, axis=1)[:, :n_candidates]
        values.append(np.take_along_axis(scores, best, 1).ravel())
        hits.append(np.take_along_axis(truth, best, 1).ravel())
    return best_cut(np.concatenate(values), np.concatenate(hits), labels.nnz)


def best_cut(values: Floats, hits: Floats, n_true: int) -> float:
    """The threshold with the best F1, where `n_true` counts the labels not listed too."""
    if not hits.any():
        return 0.5
    order = np.argsort(-values, kind="stable")
    values = np.append(values[order], values.min() - 1)
    f1 = 2 * np.cumsum(hits[order]) / (np.arange(1, len(order) + 1) + n_true)
    cut = np.argmax(f1 * (values[:-1] > values[1:]))
    return float(values[cut] + values[cut + 1]) / 2
