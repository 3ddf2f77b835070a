"""`average`: a table in, and a table of estimates out."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.arrays import Array, Doubles, Places
from ._columns import Values, find_column, values_of
from ._estimates import check_level, ends_of, estimate, warnings_for
from ._groups import Numbered, as_frame, columns_of, combined, number_groups
from ._names import sorted_names
from ._shrinkage import Shrinkage

RESULTS = "count", "mean", "estimate", "std_error", "low", "high"


def average(
    frame: Any,
    by: Hashable | Sequence[Hashable],
    value: Hashable = None,
    *,
    successes: Hashable = None,
    trials: Hashable = None,
    mean: Hashable = None,
    sd: Hashable = None,
    n: Hashable = None,
    weight: Hashable = None,
    nested: bool = False,
    level: float = 0.95,
) -> Any:
    """Estimate each group's mean, leaning on the other groups where its own rows are few.

    The values may be of any shape, such as rates, counts, amounts or ratings. Give them in one of
    three ways: `value`; `successes` and `trials`; or `mean`, `sd` and `n`. A group may have several
    rows of totals. A row with a missing value or group is left out. As in a file, names that differ
    only in spaces at their ends or in their Unicode form are one group, and an empty one is none.

    Parameters
    ----------
    frame : pandas or polars DataFrame, or pyarrow Table
    by : a column's name, or a list of names
    value : a column's name, optional
        Raw values, one a row.
    successes, trials : columns' names, optional
    mean, sd, n : columns' names, optional
        `sd` is the sample standard deviation. It may be missing where `n` is 1.
    weight : a column's name, optional
        For `value`. As `sample_weight` in `MultiTaskAveraging.fit`.
    nested : bool
        With `by=["country", "city", "shop"]`, shops lean on their city and cities on their country.
    level : float
        Of the intervals.

    Returns
    -------
    estimates : a frame of the same library
        A row for each group, sorted. It has the columns of `by`, and then count, mean, estimate,
        std_error, low and high. The count is of rows, trials or weight.

    Examples
    --------
    >>> import pandas as pd
    >>> ads = pd.DataFrame({"ad": list("abcde"), "clicks": [0, 4, 60, 2, 24]})
    >>> ads["views"] = [5, 400, 1000, 10, 800]
    >>> average(ads, "ad", successes="clicks", trials="views")[["mean", "estimate"]].round(2)
       mean  estimate
    0  0.00      0.04
    1  0.01      0.01
    2  0.06      0.06
    3  0.20      0.12
    4  0.03      0.03
    """
    if (table := as_frame(frame)) is None:
        raise TypeError(
            "frame must be a pandas or polars DataFrame or an Arrow table, not a "
            f"{type(frame).__name__}. Collect a lazy frame first."
        )
    names = (
        by
        if isinstance(by, list) or (isinstance(by, tuple) and by not in list(table.columns))
        else [by]
    )
    if not names or len({*names, *RESULTS}) < len(names) + len(RESULTS):
        raise ValueError(f"by must name distinct columns, and none of {', '.join(RESULTS)}.")
    columns = columns_of(table)
    places = [find_column(table, name, "by") for name in names]
    roles = {"value": value, "weight": weight, "successes": successes, "trials": trials}
    roles |= {"mean": mean, "sd": sd, "n": n}
    given = {r: (c, columns[find_column(table, c, r)]) for r, c in roles.items() if c is not None}
    found = averaged([columns[j] for j in places], values_of(given), nested, level)
    if hasattr(table, "iloc"):
        return table.iloc[found.examples, places].reset_index(drop=True).assign(**found.results)
    added = (
        nw.new_series(name, x, backend=table.implementation) for name, x in found.results.items()
    )
    result = table.select(*names)[found.examples].with_columns(*added)
    return result.with_columns(nw.col(*RESULTS[1:]).fill_nan(None)).to_native()


class Averages(NamedTuple):
    """Each array has a place for each group, in their order."""

    examples: Places  # a row that has the group
    names: list[Array]  # for each column of `by`
    results: dict[str, Array]
    n_rows_left_out: Callable[[], int]


def averaged(
    keys: list[Any], values: Values, nested: bool, level: float, similarity: str = "auto"
) -> Averages:
    """A key is a column, or is already numbered, with its names in order."""
    check_level(level)
    numbered = [k if isinstance(k, Numbered) else number_groups(k, "by").tidied() for k in keys]
    numbers, examples = combined(numbered)
    ranks = np.array(
        [_ranks(*pair)[pair[1].numbers[examples]] for pair in zip(keys, numbered, strict=True)]
    )
    kept = np.flatnonzero((examples >= 0) & (ranks >= 0).all(axis=0))
    kept = kept[np.lexsort(ranks[::-1, kept])]
    moments, examples = values.moments(numbers, len(examples)).take(kept), examples[kept]
    if not moments.weight.any():
        raise ValueError("No row has both a group and a value.")
    parents = _parents(ranks[:, kept]) if nested else []
    (found,) = estimate(moments, Shrinkage(similarity, 1.0), parents=parents)
    names = [each.names[each.numbers[examples]] for each in numbered]
    outliers = [map(str, each[found.outliers]) for each in names]
    for message in warnings_for(
        found, np.array(list(map(" / ".join, zip(*outliers, strict=True))))
    ):
        warnings.warn(message, stacklevel=3)
    counts, means = moments.weight, np.where(moments.weight > 0, moments.means[:, 0], np.nan)
    counts = counts.astype(np.int64) if values.counts_are_whole else counts
    ends = ends_of(
        level, found.means, found.std_errors, found.freedom, np.array(found.form), values.extremes
    )
    results: tuple[Doubles, ...] = counts, means, found.means, found.std_errors, *ends
    return Averages(
        examples,
        names,
        dict(zip(RESULTS, results, strict=True)),
        lambda: int((values.are_missing() | ~np.isin(numbers, kept)).sum()),
    )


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
