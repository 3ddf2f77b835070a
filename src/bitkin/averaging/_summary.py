"""All that the estimates need of some rows. Summaries of separate rows add up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array
from ._groups import holds_text, number_groups, sorted_names
from ._moments import Moments, as_values, as_weights


@dataclass(frozen=True)
class Summary:
    names: Array  # the groups that have any weight, sorted
    moments: Moments
    shape: tuple[int, ...]  # of one row's values
    weighted: bool

    @classmethod
    def of(cls, values: ArrayLike, groups: Any, sample_weight: Any = None) -> "Summary":
        array = as_values(values, "values")
        numbered, weights = number_groups(groups, "groups"), as_weights(sample_weight, len(array))
        if len(numbered.numbers) != len(array):
            raise ValueError(
                f"values has {len(array):,} rows, but groups has {len(numbered.numbers):,}."
            )
        if (missing := numbered.missing()).any():
            row = missing[numbered.numbers].argmax()
            raise ValueError(
                f"groups is missing (None or NaN) in row {row}. Drop that row or name its group."
            )
        columns = array[:, None] if array.ndim == 1 else array
        moments = Moments.of_rows(numbered.numbers, len(numbered.names), columns, weights)
        present = np.flatnonzero(moments.weight)
        names, places = sorted_names(numbered.names[present], "groups")
        ordered = moments.take(present[np.argsort(places)])
        return cls(names, ordered, array.shape[1:], weights is not None)

    def __add__(self, other: "Summary") -> "Summary":
        if other.shape != self.shape:
            raise ValueError(f"A row of values has shape {other.shape}, unlike the rows so far.")
        weighted = self.weighted or other.weighted
        if not len(self.names) or not len(other.names):
            filled = self if len(self.names) else other
            return Summary(filled.names, filled.moments, self.shape, weighted)
        check_same_kind(self.names, other.names)
        both, places = sorted_names(np.concatenate([self.names, other.names]), "groups")
        ours, theirs = np.split(places, [len(self.names)])
        moments = self.moments.placed(ours, len(both)) + other.moments.placed(theirs, len(both))
        return Summary(both, moments, self.shape, weighted)


def check_same_kind(known: Array, names: Array) -> None:
    if len(names) and holds_text(names) != holds_text(known):
        raise TypeError(
            f"The groups so far are like {known[0]!r}, but these are like {names[0]!r}."
        )
