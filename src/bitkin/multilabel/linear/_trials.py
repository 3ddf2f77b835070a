"""Chooses REML's penalties on held-out rows, along a path from ridge regression to LEML.

With gamma = 0, REML is ridge regression with a lighter penalty in a few directions of the labels:
1 / (1 / alpha + s / beta), where s is that direction's singular value in UV. So a trial needs no
fit, but only a few solves in the leading directions of ridge regression. Gamma is tried last.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Doubles, Floats, Places
from ..._linalg.products import add_and_select
from ..._util.estimators import sample_rows
from ..._util.threads import chunks, run_tasks
from ..core import Problem, Solver, admm
from ._lowrank import Target, ridge_directions, strengths

_ALPHAS = 2, 4, 16, 1024  # times ridge regression's; the last leaves nothing to the sparse part
_BETAS = 1, 2  # times LEML's
# The first is kept unless another ranks clearly better. Labels are 0 or 1, so they need no scale.
GAMMAS = 0.0075, 0.002, 0.03
_SPANNING = 1 / 8, 1, 8  # times ridge regression's alpha; see `_Path`
_MIN_ROWS, _MAX_ROWS = 50, 50_000
_MAX_LABELS = 1024
_TOL = 0.02
# A low-rank part must leave this share of ridge regression's squared error. A smaller gain comes
# from the common labels alone, at a cost to the rare ones that a sample of the labels hides.
_CLEARLY = 0.999


class Trial(NamedTuple):
    error: float  # squared
    hits: Doubles  # for each row, the sum of 1 / rank over the right labels among its first five


class _Path:
    """Ridge regression's weights for some columns, at any penalty for each. They are the best in
    the span of the solutions at a few penalties, which takes no more products with X."""

    def __init__(self, solver: Solver, B: Floats, alpha: float) -> None:
        basis = np.array([B, *(solver.solve(B, times * alpha, _TOL) for times in _SPANNING)])
        self._basis = basis = basis / (
            np.linalg.norm(basis, axis=1, keepdims=True) + np.float32(1e-30)
        )
        self._curvatures, self._overlaps = (
            np.einsum("afj,bfj->jab", basis, other, dtype=float)
            for other in (np.array([*map(solver.X.gram_times, basis)]), basis)
        )
        self._pulls = np.einsum("afj,fj->ja", basis, B, dtype=float)

    def at(self, penalties: Doubles) -> Floats:
        systems = self._curvatures + penalties[:, None, None] * self._overlaps
        shares = np.linalg.pinv(systems, 1e-6, hermitian=True) @ self._pulls[..., None]
        return np.einsum("afj,ja->fj", self._basis, shares[..., 0].astype(np.float32))


class Fold:
    def __init__(self, problem: Problem, kept: Places, held: Places, labels: Places) -> None:
        self._problem = part = replace(problem, X=problem.X.rows(kept), Y=problem.Y.rows(kept))
        self._solver, self._labels = part.solver(3 * len(labels) + 1500), labels
        self._rows = problem.X.sample(held)
        self._truth = problem.Y.sample(held)[:, labels].toarray()
        self._XtY = part.X.T @ part.Y.columns(labels).block(slice(0, len(labels)))
        self._path: _Path | None = None

    def find_directions(self, alpha: float, rank: int) -> Doubles:
        """Returns their singular values."""
        X, Y = self._problem.X, self._problem.Y
        rank = min(rank, X.shape[0])
        V = ridge_directions(self._solver, Target(X, Y), alpha, rank, self._problem.rng)[1]
        self._strengths = np.maximum(strengths(V), 1e-30)
        directions = (V / np.sqrt(self._strengths)[:, None]).astype(np.float32)
        self._directions = directions[:, self._labels]
        self._path = _Path(self._solver, X.T @ (Y @ directions.T), alpha)
        return self._strengths

    def _lighter(self, alpha: float, beta: float) -> tuple[Floats, Doubles]:
        """REML's weights in the leading directions, and the penalty that they have in each."""
        assert self._path
        singular = self._strengths
        for _ in range(3):
            weights = self._path.at(penalties := 1 / (1 / alpha + singular / beta))
            singular = np.linalg.norm(weights, axis=0) * penalties * singular / beta
        return weights, penalties

    def trials(self, alpha: float, betas: list[float]) -> list[Trial]:
        """Of ridge regression, and then of REML with each beta."""
        scores = [self._rows @ self._solver.solve(self._XtY, alpha, _TOL)]
        for beta in betas:
            assert self._path
            more = self._lighter(alpha, beta)[0] - self._path.at(
                np.full(len(self._strengths), alpha)
            )
            scores.append(scores[0] + self._rows @ more @ self._directions)
        return [*map(self._judged, scores)]

    def gamma_trials(self, alpha: float, beta: float | None) -> list[Trial]:
        """With the low-rank part as it is for gamma = 0, or with no beta, none."""
        solver, XtR, base = self._solver, self._XtY, np.float32(0)
        if beta:
            weights, penalties = self._lighter(alpha, beta)
            U = weights * (1 - penalties / alpha).astype(np.float32)
            XtR, base = (
                XtR - solver.X.gram_times(U) @ self._directions,
                self._rows @ U @ self._directions,
            )
        start, counts = solver.solve(XtR, alpha, _TOL), self._problem.Y.counts[self._labels]
        width = int(
            np.clip(
                self._problem.budget // (16 * solver.X.shape[0] * solver.n_threads), 1, solver.width
            )
        )
        tails = np.empty((len(GAMMAS), *start.shape), np.float32)

        def solve(part: slice) -> None:
            for tail, gamma in zip(tails, GAMMAS, strict=True):
                H, enough = np.ascontiguousarray(start[:, part]), 1e-3 * counts[part].sum()
                tail[:, part] = admm(solver, XtR[:, part], H, None, alpha, gamma, enough)[0]

        run_tasks(solve, [*chunks(len(self._labels), width)], solver.n_threads)
        return [self._judged(base + self._rows @ tail) for tail in tails]

    def _judged(self, scores: Floats) -> Trial:
        error = float(np.square(scores - self._truth).sum(dtype=float))
        best = add_and_select(np.ascontiguousarray(scores, np.float32), min(5, scores.shape[1]))[1]
        hits = np.take_along_axis(self._truth, best, 1) @ (1 / np.arange(1, best.shape[1] + 1))
        return Trial(error, hits)


def folds_of(problem: Problem) -> list[Fold]:
    """None, if the rows are too few to tell anything."""
    rows = problem.rng.permutation(sample_rows(problem.X.shape[0], _MAX_ROWS, problem.rng))
    if len(rows) < _MIN_ROWS:
        return []
    labels = sample_rows(problem.n_labels, _MAX_LABELS, problem.rng)
    parts = np.array_split(rows, 5)[: np.clip(4000 // len(rows), 1, 5)]
    return [Fold(problem, np.setdiff1d(rows, held), np.sort(held), labels) for held in parts]


def _joined(by_fold: Iterable[list[Trial]]) -> list[Trial]:
    by_model = zip(*by_fold, strict=True)
    return [Trial(sum(t.error for t in ts), np.hstack([t.hits for t in ts])) for ts in by_model]


def choose_gamma(folds: list[Fold], alpha: float, beta: float | None) -> float:
    """With a beta, the folds must have found their directions."""
    if not folds:
        return GAMMAS[0]
    trials = _joined(fold.gamma_trials(alpha, beta) for fold in folds)
    return GAMMAS[np.argmax([_lead(trial, trials[0], -1) for trial in trials])]


def choose_penalties(folds: list[Fold], alpha: float, beta: float) -> tuple[float, float] | None:
    """From ridge regression's alpha and LEML's beta. None says that ridge regression is best.

    A few thousand rows rank models only roughly, but measure squared error well. So a pair must
    have clearly less of that than any ridge regression. Of those, the one that ranks best is
    taken, unless it is more than a standard error behind ridge regression.
    """

    def trials(alpha: float, betas: list[float]) -> list[Trial]:
        return _joined(fold.trials(alpha, betas) for fold in folds)

    (ridge,), betas = trials(alpha, []), [times * beta for times in _BETAS]
    bar = ridge.error
    tried: dict[tuple[float, float], Trial] = {}
    for times in _ALPHAS:
        heavier, *mixed = trials(times * alpha, betas)
        bar = min(bar, heavier.error)
        tried |= {(times * alpha, each): trial for each, trial in zip(betas, mixed, strict=True)}
        if times >= 4 and all(t.error > bar or _lead(t, ridge, 3) < 0 for t in mixed):
            break
    good = [pair for pair, trial in tried.items() if trial.error < _CLEARLY * bar]
    best = max(good, key=lambda pair: tried[pair].hits.sum(), default=None)
    return best if best and _lead(tried[best], ridge, 1) >= 0 else None


def _lead(trial: Trial, other: Trial, n_errors: float) -> float:
    """In ranking, plus so many standard errors."""
    gains = trial.hits - other.hits
    return float(gains.mean() + n_errors * gains.std() / len(gains) ** 0.5)
