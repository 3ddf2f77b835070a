"""Fits the stop rule to the traces of deep searches. docs/methods.md has the method."""

from dataclasses import dataclass, fields
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Bytes, Doubles, Floats, Signs
from .._kernels.vectors.tracing import lists_feature, n_features
from ..io.format import Dense, Field, Saved
from ._tuning import BOUND_PESSIMISM, BOUND_SHARE, IMPATIENCE, KS, MARGINS, RIDGE, STANDARD_ERRORS

N_MODELS = len(KS) + 1  # the last is for a radius
MISSES = 2 ** -(1 + np.arange(20) / 2)  # the levels of a rule's table, as in planning.pxd
SLACKS = np.arange(0.75, 2.1, 0.25)
FEATURE_STEP, NOT_FULL = 1 / 16, -128  # how a trace holds a feature
WHOLE = 200  # and how it holds a share


@dataclass(frozen=True, eq=False)
class Traces(Saved, name="Traces"):
    """What some calibration queries met, oldest first. It holds no vector and no row's number."""

    families: Annotated[Bytes, Field("families", Dense(np.uint8, "queries"))]
    n_rounds: Annotated[Bytes, Field("n_rounds", Dense(np.uint8, "queries"))]
    # The share of each query's true neighbours whose lower bounds need more than each of SLACKS.
    beyond: Annotated[Bytes, Field("beyond", Dense(np.uint8, "queries", N_MODELS, len(SLACKS)))]
    # After each round of each query: its features, and the share of its neighbours still missing.
    features: Annotated[Signs, Field("features", Dense(np.int8, "rounds", N_MODELS, n_features))]
    missing: Annotated[Bytes, Field("missing", Dense(np.uint8, "rounds", N_MODELS))]

    @classmethod
    def none(cls) -> Self:
        shapes = (0,), (0,), (0, N_MODELS, len(SLACKS)), (0, N_MODELS, n_features), (0, N_MODELS)
        return cls(*map(np.empty, shapes, "BBBbB"))

    def _check_values(self) -> None:
        if self.n_rounds.sum() != len(self.missing) or not self.n_rounds.all():
            raise ValueError("The calibration's rounds do not fit its queries.")

    def __len__(self) -> int:
        return len(self.families)

    def __add__(self, later: Self) -> Self:
        names = [each.name for each in fields(self)]
        return type(self)(*(np.concatenate([vars(self)[n], vars(later)[n]]) for n in names))

    def only(self, is_kept: Array) -> Self:
        rounds = is_kept.repeat(self.n_rounds)
        by_query = self.families[is_kept], self.n_rounds[is_kept], self.beyond[is_kept]
        return type(self)(*by_query, self.features.compress(rounds, 0), self.missing[rounds])


@dataclass(frozen=True, eq=False)
class StopRule(Saved, name="StopRule"):
    """For each model: its weights, and for each of MISSES a threshold, a slack, and the lists that
    a typical query then visits."""

    weights: Annotated[Floats, Field("weights", Dense(np.float32, N_MODELS, n_features))]
    levels: Annotated[Floats, Field("levels", Dense(np.float32, N_MODELS, len(MISSES), 3))]

    def _check_values(self) -> None:
        if not (np.isfinite(self.weights).all() and (np.abs(self.levels) < 1e6).all()):
            raise ValueError("The stop rule is not finite.")


def fitted(
    before: StopRule | None, traces: Traces, groups: list[Array], models: list[int], losses: Array
) -> StopRule:
    """The rule with these models fitted again, so that the recall holds for each group of queries.

    The first group is the typical one. `losses` are the shares that quantisation loses anyway.
    """
    weights = before.weights.copy() if before else np.zeros((N_MODELS, n_features), np.float32)
    levels = before.levels.copy() if before else np.zeros((N_MODELS, len(MISSES), 3), np.float32)
    for model in models:
        features = traces.features[:, model].astype(np.float32) * np.float32(FEATURE_STEP)
        missing, is_full = (
            traces.missing[:, model] / WHOLE,
            traces.features[:, model, 0] != NOT_FULL,
        )
        start = weights[model].astype(float)
        start[lists_feature] += IMPATIENCE * bool(before)
        weights[model] = _logistic(features[is_full], missing[is_full], start)
        weights[model, lists_feature] -= IMPATIENCE
        scores = np.where(is_full, features @ weights[model], 1e4)
        allowed = np.maximum(MISSES - losses[model], MISSES / 3)
        thresholds, n_lists = _thresholds(
            traces, scores, features, missing, groups, allowed, MARGINS[model]
        )
        beyond = traces.beyond[:, model].mean(axis=0) / WHOLE
        slacks = _slacks(beyond, BOUND_PESSIMISM * BOUND_SHARE * allowed)
        levels[model] = np.column_stack([thresholds, slacks, n_lists])
    return StopRule(weights, levels)


def _logistic(x: Floats, shares: Doubles, weights: Doubles) -> Doubles:
    """Newton's method, with halving. The last feature is the intercept, which is hardly held."""
    penalty = RIDGE * (x.std(axis=0) + 0.1) ** 2 if len(x) else np.ones(x.shape[1])
    penalty[-1], shares = 0.01, shares.astype(np.float32)

    def loss_of(weights: Doubles) -> tuple[float, Floats]:
        logits = (x @ weights.astype(np.float32)).clip(-30, 30)
        odds = np.exp(logits)
        loss = (np.log1p(odds) - shares * logits).sum(dtype=float) + penalty @ weights**2 / 2
        return loss, odds / (1 + odds)

    loss, chances = loss_of(weights)
    for _ in range(30):
        gradient = (chances - shares) @ x + penalty * weights
        hessian = (x.T * (chances * (1 - chances))) @ x + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 0.5:  # a gain that is far within the noise
            break
        while (trial := loss_of(weights - step))[0] > loss and gradient @ step > 1e-3:
            step /= 2
        weights, (loss, chances) = weights - step, trial
    return weights


def _thresholds(
    traces: Traces,
    scores: Array,
    features: Floats,
    missing: Doubles,
    groups: list[Array],
    allowed: Doubles,
    margin: float,
) -> tuple[Doubles, Doubles]:
    """The highest at which no group misses more than each share allowed, and the lists visited."""
    queries = np.arange(len(traces)).repeat(traces.n_rounds)
    # A query stops at its first score under the threshold, so its lowest so far is what counts.
    shifts = 1e5 * queries
    lowest = np.minimum.accumulate(scores - shifts) + shifts
    goes_on = np.append(queries[1:] == queries[:-1], False)
    gains = -np.diff(missing, append=0) * goes_on  # of the round after each
    events = np.flatnonzero(gains > 0)
    events = events[lowest[events].argsort(kind="stable")]
    budgets = (1 - BOUND_SHARE) * allowed
    thresholds = np.log(budgets / (1 - budgets))  # what the model itself says
    for group in groups:
        own = events[group[queries[events]]]
        lost = gains[own].cumsum() + STANDARD_ERRORS * np.sqrt((gains[own] ** 2).cumsum())
        # So few queries cannot show a rarer miss, for which the threshold follows the model.
        shown = np.maximum(budgets, min(2.5 / max(group.sum(), 1), 0.1))
        measured = np.append(lowest[own], np.inf)[np.searchsorted(lost, shown * group.sum())]
        thresholds = np.minimum(thresholds, measured + (1 + IMPATIENCE) * np.log(budgets / shown))
    thresholds -= margin
    typical = groups[0][queries]
    n_lists = np.exp(features[:, lists_feature] + 2)
    more = (np.diff(n_lists, append=0) * goes_on)[typical].clip(0)
    visited = 2 + (lowest[typical] >= thresholds[:, None]) @ more / max(groups[0].sum(), 1)
    return thresholds, visited


def _slacks(beyond: Doubles, allowed: Doubles) -> Doubles:
    """The least slack at which the bounds lose only each share. Past what the traces can show, the
    loss falls as a normal tail does."""
    tail = np.maximum(beyond, 1e-4) * np.exp(-1e-6 * SLACKS)
    tail = np.minimum.accumulate(np.maximum(tail, 0.002 * np.exp(2.5 * (1 - SLACKS))))
    slacks = np.interp(-np.log(allowed), -np.log(tail), SLACKS)
    return slacks + np.maximum(np.log(tail[-1] / allowed), 0) / 3
