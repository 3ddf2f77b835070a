"""`average` and `compare`: a table in, and a table of estimates out."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw

from ._adjusting import Term
from ._averages import RESULTS, Arms, averaged
from ._columns import check_other_column, find_column, values_of
from ._groups import as_frame, columns_of, number_groups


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
    events: Hashable = None,
    exposure: Hashable = None,
    std_error: Hashable = None,
    adjust_for: Hashable | Sequence[Hashable] = (),
    crossed: Hashable | Sequence[Hashable] = (),
    top: int | None = None,
    nested: bool = False,
    level: float = 0.95,
) -> Any:
    """Estimate each group's mean, leaning on the other groups where its own rows are few.

    This is shrinkage, also called empirical Bayes or partial pooling. The values may be of any
    shape, such as rates, counts, amounts or ratings. Give them in one way: `value`; `successes` and
    `trials`; `events` and `exposure`; `mean`, `sd` and `n`; or `mean` and `std_error`. A group may
    have several rows of totals, and any scatter between those widens its interval.

    A row with a missing value, group or covariate is left out. As in a file, names that differ
    only in spaces at their ends or in their Unicode form are one group, and an empty one is none.

    Parameters
    ----------
    frame : pandas or polars DataFrame, or pyarrow Table
    by : a column's name, or a list of names
    value : a column's name, optional
        Raw values, one a row.
    successes, trials : columns' names, optional
    mean, sd, n : columns' names, optional
        `sd` is the sample standard deviation. It is missing where `n` is 1. With `value`, `n` is
        how often each row is repeated.
    weight : a column's name, optional
        For `value`: each row's precision, as in lme4. Its scale does not matter.
    events, exposure : columns' names, optional
        Counts, and the time or population in which they came. The estimate is their rate.
    std_error : a column's name, optional
        That of each `mean`, for estimates from elsewhere.
    adjust_for : a column's name, or a list of names, optional
        Covariates: numbers or categories. The estimates are then those at the table's own mix.
    crossed : a column's name, or a list of names, optional
        Other groups, such as raters, whose effects are shrunk too, and then taken out likewise.
    top : int, optional
        Adds the column p_top: the probability that a group is truly among so many highest.
    nested : bool
        With `by=["country", "city", "shop"]`, shops lean on their city and cities on their country.
    level : float
        Of the intervals.

    Returns
    -------
    estimates : a frame of the same library
        A row for each group, sorted. It has the columns of `by`, and then count, mean, estimate,
        std_error, low and high. The count is of rows, trials or exposure. The mean is raw.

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
    roles = {"value": value, "weight": weight, "successes": successes, "trials": trials}
    roles |= {"mean": mean, "sd": sd, "n": n, "std_error": std_error}
    table = _Table(frame, by, roles | {"events": events, "exposure": exposure})
    terms = [
        Term.of(name, table.other_column(name, role), role == "crossed")
        for role, names in (("adjust_for", adjust_for), ("crossed", crossed))
        for name in table.listed(names)
    ]
    return table.results(nested, level, terms=terms, top=top)


def compare(
    frame: Any,
    by: Hashable | Sequence[Hashable],
    arm: Hashable,
    value: Hashable = None,
    *,
    control: Any,
    successes: Hashable = None,
    trials: Hashable = None,
    mean: Hashable = None,
    sd: Hashable = None,
    n: Hashable = None,
    events: Hashable = None,
    exposure: Hashable = None,
    nested: bool = False,
    top: int | None = None,
    level: float = 0.95,
) -> Any:
    """Estimate an experiment's effect in each of many segments: the other arm less the control.

    Each segment's difference leans on the others'. A segment with only one arm gets the overall
    difference, and a wide interval.

    Parameters
    ----------
    frame : pandas or polars DataFrame, or pyarrow Table
    by : a column's name, or a list of names
        The segments.
    arm : a column's name
        It has two values.
    value : a column's name, optional
    control : one of those two values
    successes, trials, mean, sd, n, events, exposure : columns' names, optional
    nested, top, level : optional
        All as for `average`.

    Returns
    -------
    differences : a frame of the same library
        With the columns of `average`. The count is of both arms, and the mean is their raw gap.

    Examples
    --------
    >>> import pandas as pd
    >>> test = pd.DataFrame({"land": [*"aabb"], "arm": ["old", "new"] * 2, "views": 10_000})
    >>> test["clicks"] = [100, 200, 500, 610]
    >>> found = compare(test, "land", "arm", control="old", successes="clicks", trials="views")
    >>> found["estimate"].round(2).tolist()
    [0.01, 0.01]
    """
    roles = {"value": value, "successes": successes, "trials": trials, "mean": mean, "sd": sd}
    table = _Table(frame, by, roles | {"n": n, "events": events, "exposure": exposure})
    arms = Arms(arm, number_groups(table.other_column(arm, "arm"), "arm").tidied(), control)
    return table.results(nested, level, arms=arms, top=top)


class _Table:
    def __init__(self, frame: Any, by: Any, roles: dict[str, Hashable]) -> None:
        if (table := as_frame(frame)) is None:
            raise TypeError(
                "frame must be a pandas or polars DataFrame or an Arrow table, not a "
                f"{type(frame).__name__}. Collect a lazy frame first."
            )
        self._table, self._columns = table, columns_of(table)
        self._by = names = self.listed(by)
        if not names or len({*names, *RESULTS}) < len(names) + len(RESULTS):
            raise ValueError(f"by must name distinct columns, and none of {', '.join(RESULTS)}.")
        self._places = [find_column(table, name, "by") for name in names]
        self._roles = {role: name for role, name in roles.items() if name is not None}
        given = {role: (name, self._column(name, role)) for role, name in self._roles.items()}
        self._values = values_of(given)

    def listed(self, names: Any) -> list[Hashable]:
        is_several = isinstance(names, tuple) and names not in list(self._table.columns)
        return [*names] if is_several or isinstance(names, list) else [names]

    def _column(self, name: Hashable, role: str) -> Any:
        return self._columns[find_column(self._table, name, role)]

    def other_column(self, name: Hashable, role: str) -> Any:
        check_other_column(name, role, self._by, self._roles)
        return self._column(name, role)

    def results(self, nested: bool, level: float, **options: Any) -> Any:
        table, keys = self._table, [self._columns[place] for place in self._places]
        found = averaged(keys, self._values, nested, level, **options)
        if hasattr(table, "iloc"):
            rows = table.iloc[found.examples, self._places]
            return rows.reset_index(drop=True).assign(**found.results)
        added = (
            nw.new_series(*each, backend=table.implementation) for each in found.results.items()
        )
        result = table.select(*self._by)[found.examples].with_columns(*added)
        return result.with_columns(nw.col(*[*found.results][1:]).fill_nan(None)).to_native()
