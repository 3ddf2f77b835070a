"""All that the estimates need of some rows. Summaries of separate rows add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles
from ._groups import number_groups
from ._moments import Moments, as_weights, values_and_extremes
from ._names import like, sorted_names


@dataclass(frozen=True)
class Summary:
    names: Array  # the groups that have any weight, sorted
    moments: Moments
    shape: tuple[int, ...]  # of one row's values
    weighted: bool
    extremes: Doubles

    @classmethod
    def of(cls, values: ArrayLike, groups: Any, sample_weight: Any = None) -> "Summary":
        array, extremes = values_and_extremes(values, "values")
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
        if weights is not None and not weights.all():
            extremes = values_and_extremes(columns[weights > 0], "values")[1]
        present = np.flatnonzero(moments.weight)
        names, places = sorted_names(numbered.names[present], "groups")
        ordered = moments.take(present[np.argsort(places)])
        return cls(names, ordered, array.shape[1:], weights is not None, extremes)

    def __add__(self, other: "Summary") -> "Summary":
        self.check_like(other)
        return Summary.joined([self, other])

    def check_like(self, other: "Summary") -> None:
        if other.shape != self.shape:
            raise ValueError(f"A row of values has shape {other.shape}, unlike the rows so far.")
        like(self.names, other.names)

    @classmethod
    def joined(cls, parts: Sequence["Summary"]) -> "Summary":
        filled = [part for part in parts if len(part.names)] or parts[:1]
        given = np.concatenate([like(filled[0].names, part.names) for part in filled])
        names, places = sorted_names(given, "groups")
        moments = Moments.stacked([part.moments for part in filled]).merged(places, len(names))
        lows, highs = zip(*(part.extremes for part in filled), strict=True)
        extremes = np.array([np.min(lows, axis=0), np.max(highs, axis=0)])
        return cls(names, moments, parts[0].shape, any(p.weighted for p in parts), extremes)
