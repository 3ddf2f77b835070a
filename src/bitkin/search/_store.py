"""The codes of an index and their ids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.memory import allocate
from ._codes import Codes

Ids = NDArray[np.int64]

_MAX_ID = np.iinfo(np.int64).max


def as_ids(ids: ArrayLike, name: str) -> Ids:
    array = np.asarray(ids)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, but has dtype {array.dtype}.")
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}.")
    if array.size and (array.min() < 0 or array.max() > _MAX_ID):
        bad = array.min() if array.min() < 0 else array.max()
        raise ValueError(f"{name} holds {bad}, but an id is from 0 to 2**63 - 1.")
    return array.astype(np.int64, copy=False)


@dataclass(frozen=True)
class Store:
    """One state of an index.

    A change makes a new store, and writes only to spare rows past this one's size. So a search
    that holds a store needs no lock, and a change that fails leaves nothing behind.
    """

    code_buffer: Codes
    id_buffer: Ids | None  # None while each id is its row's number
    size: int
    next_id: int  # above every id so far

    @property
    def codes(self) -> Codes:
        return self.code_buffer[: self.size]

    @property
    def ids(self) -> Ids:
        return np.arange(self.size) if self.id_buffer is None else self.id_buffer[: self.size]

    def ids_at(self, rows: NDArray[np.int64]) -> Ids:
        """The id of each row; -1 stays -1."""
        if self.id_buffer is None or not self.size:
            return rows
        return np.where(rows < 0, -1, self.id_buffer[rows])

    def extended(self, codes: Codes, ids: Ids | None) -> "Store":
        size = self.size + len(codes)
        if ids is not None:
            self._check_new(ids, len(codes))
        elif self.next_id + len(codes) - 1 > _MAX_ID:
            raise ValueError("The default ids would pass 2**63 - 1. Pass ids of your own.")
        if not len(codes):
            return self
        if ids is None and self.id_buffer is None:
            return Store(_appended(self.code_buffer, self.size, codes), None, size, size)
        if ids is None:
            ids = self.next_id + np.arange(len(codes))
        return Store(
            _appended(self.code_buffer, self.size, codes),
            _appended(self.ids if self.id_buffer is None else self.id_buffer, self.size, ids),
            size,
            max(self.next_id, int(ids.max()) + 1),
        )

    def _check_new(self, ids: Ids, n_codes: int) -> None:
        if len(ids) != n_codes:
            raise ValueError(f"There are {n_codes:,} codes but {len(ids):,} ids.")
        ordered = np.sort(ids)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise ValueError(f"ids holds {repeated[0]} more than once.")
        may_clash = len(ids) and int(ordered[0]) < self.next_id
        if may_clash and len(known := ids[np.isin(ids, self.ids)]):
            raise ValueError(f"The id {known[0]} is already in the index.")


def _appended(buffer: NDArray[Any], size: int, rows: NDArray[Any]) -> NDArray[Any]:
    """Write `rows` after the first `size` of the buffer, or of a larger copy."""
    if size + len(rows) > len(buffer):
        capacity = max(size + len(rows), size + size // 2)
        larger = allocate((capacity, *buffer.shape[1:]), buffer.dtype, "The index")
        larger[:size] = buffer[:size]
        buffer = larger
    buffer[size : size + len(rows)] = rows
    return buffer
