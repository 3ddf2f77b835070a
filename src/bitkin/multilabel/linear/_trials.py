"""Chooses REML's penalties on held-out rows, along a path from ridge regression to LEML.

With gamma = 0, REML is ridge regression with a lighter penalty in a few directions of the labels:
1 / (1 / alpha + s / beta), where s is that direction's singular value in UV. So a trial needs no
fit, but only a few solves in the leading directions of ridge regression.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Doubles, Floats, Places
from ..._linalg.products import add_and_select
from ..._util.estimators import sample_rows
from ..core import Problem
from ._lowrank import Target, ridge_directions, strengths

_ALPHAS = 2, 4, 16, 1024  # times ridge regression's; the last leaves nothing to the sparse part
_BETAS = 1, 2  # times LEML's
_MAX_ROWS = 50_000
_MAX_LABELS = 1024
_TOL = 0.02


class Trial(NamedTuple):
    error: float  # squared
    hits: Doubles  # for each row, the sum of 1 / rank over the right labels among its first five


class Fold:
    def __init__(self, problem: Problem, kept: Places, held: Places, labels: Places) -> None:
        self._problem = part = replace(problem, X=problem.X.rows(kept), Y=problem.Y.rows(kept))
        self._solver, self._labels = part.solver(3 * len(labels) + 1500), labels
        self._rows, self._truth = (
            problem.X.sample(held),
            problem.Y.sample(held)[:, labels].toarray(),
        )
        self._XtY = part.X.T @ part.Y.columns(labels).block(slice(0, len(labels)))

    def find_directions(self, alpha: float, rank: int) -> None:
        X, Y = self._problem.X, self._problem.Y
        V = ridge_directions(self._solver, Target(X, Y), alpha, rank, self._problem.rng)[1]
        self._strengths = np.maximum(strengths(V), 1e-30)
        directions = (V / np.sqrt(self._strengths)[:, None]).astype(np.float32)
        self._directions, self._XtYV = directions[:, self._labels], X.T @ (Y @ directions.T)

    def trials(self, alpha: float, betas: list[float]) -> list[Trial]:
        """Of ridge regression, and then of REML with each beta."""
        scores = [self._rows @ self._solver.solve(self._XtY, alpha, _TOL)]
        if not betas:
            return [self._judged(scores[0])]
        plain = self._solver.solve(self._XtYV, alpha, _TOL)
        for beta in betas:
            singular, weights = self._strengths, plain
            for _ in range(3):
                penalties = 1 / (1 / alpha + singular / beta)
                weights = self._solver.solve(self._XtYV, penalties, 5 * _TOL, weights)
                singular = np.linalg.norm(weights, axis=0) * penalties * singular / beta
            scores.append(scores[0] + self._rows @ (weights - plain) @ self._directions)
        return [*map(self._judged, scores)]

    def _judged(self, scores: Floats) -> Trial:
        error = float(np.square(scores - self._truth).sum(dtype=float))
        best = add_and_select(np.ascontiguousarray(scores, np.float32), min(5, scores.shape[1]))[1]
        hits = np.take_along_axis(self._truth, best, 1) @ (1 / np.arange(1, best.shape[1] + 1))
        return Trial(error, hits)


def choose_penalties(
    problem: Problem, alpha: float, beta: float, rank: int
) -> tuple[float, float] | None:
    """From ridge regression's alpha and LEML's beta. None says that ridge regression is best.

    A few thousand rows rank models only roughly, but measure squared error well. So a pair must
    have less of that than any ridge regression. Of those that do, the one that ranks best is
    taken, unless it is more than a standard error behind ridge regression.
    """
    rows = problem.rng.permutation(sample_rows(problem.X.shape[0], _MAX_ROWS, problem.rng))
    if len(rows) < 50:
        return None
    labels, folds = sample_rows(problem.n_labels, _MAX_LABELS, problem.rng), []
    for held in np.array_split(rows, 5)[: np.clip(4000 // len(rows), 1, 5)]:
        folds.append(Fold(problem, np.setdiff1d(rows, held), np.sort(held), labels))
        folds[-1].find_directions(alpha, min(rank, len(rows) - len(held)))

    def trials(alpha: float, betas: list[float]) -> list[Trial]:
        by_fold = zip(*(fold.trials(alpha, betas) for fold in folds), strict=True)
        return [Trial(sum(t.error for t in ts), np.hstack([t.hits for t in ts])) for ts in by_fold]

    (ridge,), betas = trials(alpha, []), [times * beta for times in _BETAS]
    bar = ridge.error
    tried: dict[tuple[float, float], Trial] = {}
    for times in _ALPHAS:
        heavier, *mixed = trials(times * alpha, betas)
        bar = min(bar, heavier.error)
        tried |= {(times * alpha, each): trial for each, trial in zip(betas, mixed, strict=True)}
        if times >= 4 and min(trial.error for trial in mixed) > bar:
            break
    good = {pair: trial.hits - ridge.hits for pair, trial in tried.items() if trial.error < bar}
    if not good:
        return None
    pair, gains = max(good.items(), key=lambda item: item[1].sum())
    return pair if gains.mean() >= -gains.std() / len(gains) ** 0.5 else None
