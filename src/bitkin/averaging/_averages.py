"""From columns to the results of `average` and `compare`, for frames and for files alike."""

import warnings
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array, Doubles, Places
from .._util.blas import one_blas_thread
from .._util.validation import check_int
from ._adjusting import Term, adjusted
from ._columns import Values
from ._estimates import (
    Estimates,
    GroupMeans,
    check_level,
    ends_of,
    possible_range,
    shrunk,
    warnings_for,
)
from ._groups import Numbered, combined, number_groups
from ._names import sorted_names
from ._noise import SamplingNoise
from ._ranking import top_chances
from ._sampling import group_means, moments_of
from ._shrinkage import Shrinkage

RESULTS = "count", "mean", "estimate", "std_error", "low", "high"


class Averages(NamedTuple):
    """Each array has a place for each group, in their order."""

    examples: Places  # a row that has the group
    names: list[Array]  # for each column of `by`
    results: dict[str, Array]
    n_rows_left_out: int


class Arms(NamedTuple):
    name: Hashable  # of the column
    column: Numbered
    control: Any

    def are_treated(self) -> Array:
        present = np.flatnonzero(self.column.used() & ~self.column.missing())
        names = self.column.names[present].tolist()
        if len(names) != 2:
            raise ValueError(
                f"Column {self.name!r} has {len(names):,} arms, {names[:5]}, and must have two. "
                "Keep only the rows of the control and of one other arm."
            )
        if self.control not in names:
            raise ValueError(f"The control {self.control!r} is not one of the arms, {names}.")
        return self.column.numbers == present[1 - names.index(self.control)]


class _Layout(NamedTuple):
    """The rows that count, and their groups."""

    rows: Places | slice
    groups: Places  # of those rows
    order: Places  # of the groups that are shown
    examples: Places
    names: list[Array]
    parents: list[Places]
    n_groups: int

    @classmethod
    def of(cls, keys: list[Any], are_left_out: Any, nested: bool, in_order: bool) -> "_Layout":
        """`in_order` numbers the groups as they are shown, which takes a pass over the rows."""
        numbered = [k if isinstance(k, Numbered) else number_groups(k, "by").tidied() for k in keys]
        numbers, examples = combined(numbered)
        pairs = zip(keys, numbered, strict=True)
        ranks = np.array([_ranks(key, own)[own.numbers[examples]] for key, own in pairs])
        is_named = (examples >= 0) & (ranks >= 0).all(axis=0)
        order = np.flatnonzero(is_named)[np.lexsort(ranks[::-1, is_named])]
        if not is_named[examples >= 0].all():
            are_left_out = are_left_out | ~is_named[numbers]
        rows = np.flatnonzero(~are_left_out) if np.any(are_left_out) else slice(None)
        if not len(groups := numbers[rows]):
            raise ValueError("No row has both a group and a value.")
        parents, n_groups = _parents(ranks[:, order]) if nested else [], len(examples)
        names = [each.names[each.numbers[examples[order]]] for each in numbered]
        examples = examples[order]
        if in_order and not np.array_equal(order, np.arange(n_groups)):
            (places := np.zeros(n_groups, np.int64))[order] = np.arange(len(order))
            groups, order, n_groups = places[groups], np.arange(len(order)), len(order)
        return cls(rows, groups, order, examples, names, parents, n_groups)


def averaged(
    keys: list[Any],
    values: Values,
    nested: bool,
    level: float,
    *,
    terms: Sequence[Term] = (),
    arms: Arms | None = None,
    top: int | None = None,
    similarity: str = "auto",
) -> Averages:
    """A key is a column, or is already numbered, with its names in order."""
    check_level(level)
    top = None if top is None else check_int(top, "top", 1)
    are_left_out = values.are_missing()
    for term in [*terms, Term(arms.name, arms.column, True)] if arms else terms:
        are_left_out = are_left_out | term.are_missing()
    is_plain = values.kind == "values" and not terms and not arms
    layout = _Layout.of(keys, are_left_out | values.are_empty(), nested, in_order=not is_plain)
    n_rows, values = len(values.means), values.take(layout.rows)
    shrinkage = Shrinkage(similarity, 1.0)
    with one_blas_thread():
        if arms:
            counts, means, found = _differences(
                values, layout, arms.are_treated()[layout.rows], shrinkage
            )
        else:
            counts, means, found = _means(
                values, layout, [_at(t, layout.rows) for t in terms], shrinkage
            )
    outliers = zip(*(map(str, each[found.outliers]) for each in layout.names), strict=True)
    for message in warnings_for(found, np.array([*map(" / ".join, outliers)])):
        warnings.warn(message, stacklevel=4)
    extremes = np.array([-np.inf, np.inf]) if arms else values.extremes
    estimates = found.means.clip(*possible_range(*extremes))
    ends = ends_of(
        level, estimates, found.std_errors, found.freedom, np.array(found.form), extremes
    )
    counts = counts.astype(np.int64) if ((counts % 1 == 0) & (counts < 2**62)).all() else counts
    results = dict(zip(RESULTS, (counts, means, estimates, found.std_errors, *ends), strict=True))
    results |= {} if top is None else {"p_top": top_chances(found, top)}
    return Averages(layout.examples, layout.names, results, n_rows - len(layout.groups))


def _at(term: Term, rows: Places | slice) -> Term:
    if isinstance(column := term.column, Numbered):
        return term._replace(column=Numbered(column.names, column.numbers[rows]))
    return term._replace(column=column[rows])


def _means(
    values: Values, layout: _Layout, terms: list[Term], shrinkage: Shrinkage
) -> tuple[Doubles, Doubles, Estimates]:
    """Each group's count, its raw mean, and the estimates."""
    groups, n_groups, errors, used = layout.groups, layout.n_groups, None, 0.0
    moments = moments_of(values, groups, n_groups).take(layout.order)
    counts, means = moments.weight, np.where(moments.weight > 0, moments.means[:, 0], np.nan)
    totals = moments.weight[moments.weight > 0]
    if values.kind in ("weighted", "errors"):
        counts = np.bincount(groups, minlength=n_groups).astype(float)
    if terms:
        values, errors, used = adjusted(values, groups, n_groups, layout.parents, terms)
        moments = moments_of(values, groups, n_groups)
    given = group_means(values, groups, moments, shrinkage.variances("auto"), used)
    # A trend is in the sizes as given, since what the rows are worth can follow their means.
    given = given._replace(sizes=None if values.kind == "errors" else totals)
    return counts, means, shrunk(given, shrinkage, "auto", layout.parents, errors)


def _differences(
    values: Values, layout: _Layout, are_treated: Array, shrinkage: Shrinkage
) -> tuple[Doubles, Doubles, Estimates]:
    """Each arm is averaged only to learn its noise. It is the differences that are shrunk."""
    if are_treated.all() or not are_treated.any():
        raise ValueError("One arm has no row with a value, so there is nothing to compare.")
    (counts, control, ours), (more, treated, theirs) = (
        _means(values.take(rows), layout._replace(groups=layout.groups[rows]), [], shrinkage)
        for rows in (~are_treated, are_treated)
    )
    if not (has_both := (counts > 0) & (more > 0)).any():
        raise ValueError(
            "No group has both arms, so an arm's effect cannot be told from a group's."
        )
    gaps = (theirs.sample_means - ours.sample_means)[has_both]
    variances = ours.local_variances[has_both], theirs.local_variances[has_both]
    given = GroupMeans.known(has_both, gaps, SamplingNoise.given(np.add(*variances)))
    freedom = (ours.freedom + theirs.freedom)[has_both]
    given = given._replace(freedom=freedom, is_guess=ours.is_guess and theirs.is_guess)
    found = shrunk(given, shrinkage, "auto", layout.parents)
    if (is_unknown := np.isnan(found.means)).any():  # nothing shows how far the segments differ
        found.means[is_unknown], found.std_errors[is_unknown] = gaps.mean(), np.inf
    outliers = np.union1d(ours.outliers, theirs.outliers)
    return counts + more, treated - control, found._replace(outliers=outliers)


def _ranks(key: Any, numbered: Numbered) -> Places:
    """The place of each name in the column's order, or -1 if it is missing."""
    ranks, present = np.full(len(numbered.names), -1), ~numbered.missing()
    # pandas' categories have their own order,
    if isinstance(key, Numbered) or hasattr(getattr(key, "dtype", None), "ordered"):
        ranks[present] = np.flatnonzero(present)
    elif type(getattr(key, "dtype", None)).__name__ == "Enum":  # and so have these of polars
        order = {name: place for place, name in enumerate(key.dtype.categories)}
        ranks[present] = [order[name] for name in numbered.names[present]]
    else:
        ranks[present] = sorted_names(numbered.names[present], "by")[1]
    return ranks


def _parents(ranks: Places) -> list[Places]:
    """From the finest level up: the parent of each of its members. `ranks` has a row a column."""
    if len(np.unique(ranks[0])) == ranks.shape[1]:  # the columns run from the finest up
        ranks = ranks[::-1]
    levels = [np.unique(ranks[0], return_inverse=True)[1]]
    for column in ranks[1:]:
        levels.append(np.unique(levels[-1] * (column.max() + 1) + column, return_inverse=True)[1])
    levels[-1], parents = np.arange(ranks.shape[1]), []
    for above, below in pairwise(levels):
        parents.append(np.empty(below.max() + 1, np.int64))
        parents[-1][below] = above
    return parents[::-1]
