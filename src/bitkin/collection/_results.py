"""What a collection returns."""

from typing import Any, NamedTuple

from .._kernels.arrays import Floats


class Hit(NamedTuple):
    """A row that a search has found.

    Parameters
    ----------
    id : str
    distance : float
        In the collection's metric, as for `VectorIndex`.
    fields : dict
        Those that the row has.
    """

    id: str
    distance: float
    fields: dict[str, Any]


class Item(NamedTuple):
    """A row, as it was written.

    Parameters
    ----------
    id : str
    vector : float32 array
    fields : dict
    """

    id: str
    vector: Floats
    fields: dict[str, Any]


Hit.__module__ = Item.__module__ = "bitkin"  # which is what a pickle then names
