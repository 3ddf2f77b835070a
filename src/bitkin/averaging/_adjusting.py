"""Takes from each row what its covariates and its other groups, such as its rater, add to it."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.special

from .._kernels.arrays import Array, Doubles, Places
from ._columns import Values, as_floats
from ._groups import Numbered, number_groups
from ._mixed import Factor, MixedModel
from ._moments import LIMIT


class Term(NamedTuple):
    name: Hashable
    column: Array | Numbered  # numbers, or categories
    is_crossed: bool

    @classmethod
    def of(cls, name: Hashable, column: Any, is_crossed: bool) -> "Term":
        if isinstance(column, Numbered):
            return cls(name, column, is_crossed)
        if is_crossed or not _holds_numbers(column):
            return cls(name, number_groups(column, repr(name)).tidied(), is_crossed)
        numbers = as_floats(name, column)
        if max(
            np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)
        ) > np.float64(LIMIT):
            raise ValueError(f"Column {name!r} has a value that is infinite, or too large.")
        return cls(name, numbers, False)

    def are_missing(self) -> Array | bool:
        if not isinstance(self.column, Numbered):
            return np.isnan(self.column)
        return missing[self.column.numbers] if (missing := self.column.missing()).any() else False


def _holds_numbers(column: Any) -> bool:
    if isinstance(column, np.ndarray):
        return True
    if hasattr(column, "infer_objects"):
        return (
            column.dropna().infer_objects().dtype.kind in "biuf"
            if column.dtype == object
            else column.dtype.kind in "biuf"
        )
    dtype = nw.from_native(column, series_only=True).dtype
    return dtype.is_numeric() or dtype == nw.Boolean


class Adjusted(NamedTuple):
    values: Values  # as if every row had the table's mix
    errors: Doubles  # for each group, the squared error of what was taken from its mean
    used_freedom: float  # the degrees of freedom within the groups that this has cost


def adjusted(
    values: Values, groups: Places, n_groups: int, parents: list[Places], terms: list[Term]
) -> Adjusted:
    """No row is missing. The effects add to means, and multiply rates of events, or the odds."""
    factors, levels = [Factor(groups, n_groups, True)], np.arange(n_groups)
    for above in parents:
        factors.append(Factor((levels := above[levels])[groups], int(above.max()) + 1, True))
    own, columns = range(len(factors)), []
    for term in terms:
        if isinstance(term.column, Numbered):
            factors.append(_factor(term, term.column, groups, n_groups))
        elif np.ptp(term.column):  # a constant explains nothing
            columns.append(centred := term.column - term.column.mean(dtype=float))
            centred /= np.sqrt(centred @ centred / len(centred))
    model, others = (
        MixedModel([c.astype(float, copy=False) for c in columns], factors),
        range(len(own), len(factors)),
    )
    values = values.as_rates()
    if not np.ptp(values.means):
        return Adjusted(values, np.zeros(n_groups), 0)
    fit = _multiplied if values.kind in ("rates", "events") else _added
    values, slopes = fit(values, model, own, others)
    used = sum(model.freedoms[place] for place in others) + len(columns)
    return Adjusted(values, slopes**2 * model.errors_of_mix(others), used)


def _factor(term: Term, column: Numbered, groups: Places, n_groups: int) -> Factor:
    n_used, n_rows = int(column.used().sum()), len(groups)
    if n_used > 1 and n_used == np.count_nonzero(np.bincount(groups)):
        (examples := np.zeros(n_groups, np.int64))[groups] = column.numbers
        if (examples[groups] == column.numbers).all():
            raise ValueError(
                f"Column {term.name!r} has a value of its own for each group, so its effect cannot "
                "be told from theirs. Leave it out."
            )
    if n_used > max(3, n_rows * (0.95 if term.is_crossed else 0.5)):
        raise ValueError(
            f"Column {term.name!r} has {n_used:,} different values in {n_rows:,} rows, as an id "
            "would. Leave it out or, if it holds numbers, convert it."
        )
    return Factor(column.numbers, len(column.names), term.is_crossed)


def _added(values: Values, model: MixedModel, _: range, others: range) -> tuple[Values, Any]:
    y, sizes, spare = values.means, values.sizes, (0.0, 0.0)
    if sizes is not None and values.kind in ("repeats", "summaries"):
        spare = 0 if values.squares is None else values.squares.sum(), sizes.sum() - len(y)
    model.fit(y - y.mean(dtype=float), sizes, None if values.kind == "errors" else spare, 30)
    effects = model.predicted(others, covariates=True)
    effects -= np.average(effects, weights=sizes)
    return replace(values, means=y - effects), 1


def _multiplied(values: Values, model: MixedModel, own: range, others: range) -> tuple[Values, Any]:
    """By penalised quasi-likelihood (Breslow and Clayton, 1993). Also returns, for each group, how
    much its rate moves with its linear predictor."""
    y, sizes, is_rate = values.means, values.sizes, values.kind == "rates"
    assert sizes is not None
    link = scipy.special.logit if is_rate else np.log

    def rates_at(linear: Doubles) -> tuple[Doubles, Doubles]:
        """And their slopes, which are also their variances."""
        if not is_rate:
            return (rates := np.exp(linear)), rates
        return (rates := scipy.special.expit(linear)), rates * (1 - rates)

    start = link(np.average(y, weights=sizes))
    linear = np.zeros(len(y))
    for _ in range(12):
        rates, slopes = rates_at(start + linear)
        model.fit(linear + (y - rates) / slopes, sizes * slopes, None, 3)
        effects, levels = (
            model.predicted(others, covariates=True),
            model.predicted(own, covariates=False),
        )
        steps = ((effects + levels).clip(-15, 15) - linear).clip(-2, 2)
        linear += steps
        if np.average(np.abs(steps), weights=sizes * slopes) < 0.005:
            break
    # A group's rate is its mean over the table's mix, which 64 bands of the effects stand for.
    bands = ((effects - effects.min()) * (63 / (np.ptp(effects) + 1e-300))).astype(np.int64)
    shares = np.bincount(bands, sizes)
    mix = (np.bincount(bands, sizes * effects)[shares > 0] / shares[shares > 0]).clip(-15, 15)
    groups, by_group = model.factors[0].levels, np.zeros(model.factors[0].n_levels)
    by_group[groups] = levels
    mean, slope = (
        each @ shares[shares > 0] / shares.sum()
        for each in rates_at(start + by_group[:, None] + mix)
    )
    rates, slopes = rates_at(start + linear)
    means = mean[groups] + slope[groups] * (y - rates) / slopes
    sizes = sizes * slopes * ((mean * (1 - mean) if is_rate else mean) / slope**2)[groups]
    return replace(values, means=means, sizes=sizes), slope
