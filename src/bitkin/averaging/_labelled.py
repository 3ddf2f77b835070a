"""Similarities and means that come with their groups' names, which are matched by name."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.arrays import Array, Places
from ._groups import number_groups
from ._names import places_among, sorted_names


def _names(index: Any) -> Array:
    numbered = number_groups(index, "similarity")
    return numbered.names[numbered.numbers]


def index_of(table: Any) -> Array | None:
    """A pandas object's labels, unless they only count the rows."""
    is_labelled = hasattr(table, "iloc") and type(table.index).__name__ != "RangeIndex"
    return _names(table.index) if is_labelled else None


def in_sorted_order(table: Any) -> Any:
    """A pandas object whose index names the groups, in the order in which estimators sort those.

    A category has an order of its own. An unnamed index of integers may only count rows.
    """
    if not hasattr(table, "iloc") or (table.index.dtype.kind in "iu" and table.index.name is None):
        return table
    names, places = sorted_names(_names(table.index), "The index")
    return table.iloc[np.argsort(places)] if len(names) == len(table) else table


def labels_of(similarity: Any) -> tuple[Array | None, Any]:
    """A frame's labels, and its values with the columns in the order of the rows."""
    if not nw.dependencies.is_into_dataframe(similarity):
        return None, similarity
    if not hasattr(similarity, "iloc"):
        raise TypeError(
            "Only a pandas frame has labels for its rows. Pass similarity as one, or as an array "
            "in sorted order of the groups."
        )
    rows, columns = _names(similarity.index), _names(similarity.columns)
    if index_of(similarity) is None:
        if index_of(similarity.T) is None:
            return None, similarity
        rows = columns
    return rows, similarity.to_numpy(float)[:, places_of(rows, columns, "The similarity's header")]


def places_of(names: Array, labels: Array, what: str) -> Places:
    """The place of each name among the labels."""
    distinct, ranks = sorted_names(labels, "similarity")
    if len(distinct) < len(labels):
        raise ValueError(f"{what} has {distinct[np.bincount(ranks).argmax()]!r} more than once.")
    if ((found := places_among(distinct, names)) < 0).any():
        raise ValueError(
            f"{what} has no label {names[found.argmin()]!r}. Its labels are like {labels[0]!r}. "
            "Label its rows and columns with the groups."
        )
    return np.argsort(ranks)[found]
