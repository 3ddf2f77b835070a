"""The rows of an index and their ids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.arrays import Words
from .._util.locks import cached_property
from .._util.threads import chunks
from ._bitmaps import NO_MARKS, Marks, joined
from ._buffer import Buffer
from ._id_maps import CountedIds, ListedIds
from ._ids import AnyIds, Ids, IdType, check_distinct, check_type, new_ids
from ._selection import Selection
from ._view import take

_STEP = 2**20  # rows between looks for Ctrl-C


@dataclass(frozen=True, eq=False)
class Store:
    """One state of an index.

    A change makes a new store, and writes only to spare rows past this one's size. So a search
    that holds a store needs no lock, and a change that fails leaves nothing behind. A removed row
    is only marked, until a fifth of the rows are.
    """

    buffer: Buffer
    ids: CountedIds | ListedIds
    size: int  # with the removed rows
    next_id: int  # above every whole-number id so far
    removed: Marks
    n_removed: int = 0
    tables: tuple[Any, ...] = ()  # what an index has built over these rows, in this order

    @classmethod
    def of(cls, data: Words, ids: AnyIds | None, next_id: int) -> "Store":
        """A store that uses these arrays in place. With no ids, each is its row's number."""
        id_map = CountedIds(np.empty(0, np.int64), 0) if ids is None else ListedIds(ids)
        return cls(Buffer(data), id_map, len(data), next_id, NO_MARKS)

    def __len__(self) -> int:
        return self.size - self.n_removed

    @property
    def data(self) -> Words:
        return self.buffer.first(self.size)

    @property
    def id_type(self) -> IdType:
        """The first rows settle it for good."""
        return str if self.ids.are_text else int if self.next_id or self.size else None

    @cached_property
    def selection(self) -> Selection:
        """Every row that is not removed."""
        return Selection(self.size, len(self), skipped=self.removed)

    def ids_at(self, rows: Ids) -> AnyIds:
        """The id of each row. -1 stays -1, or becomes None among texts. It may return `rows`."""
        if rows.size <= _STEP or self.ids.are_rows:
            return self.ids.at(rows, self.size)
        ids = np.empty(rows.shape, object if self.ids.are_text else np.int64)
        for part in chunks(rows.size, _STEP):
            ids.reshape(-1)[part] = self.ids.at(rows.flat[part], self.size)
        return ids

    def find(self, ids: AnyIds, name: str = "ids") -> Ids:
        """The row of each id, or -1."""
        check_type(ids, self.id_type, name)
        if not self.size:
            return np.full(len(ids), -1, np.int64)
        return self.ids.rows_of(ids, self.size, self.removed)

    def rows_of(self, ids: AnyIds) -> Ids:
        rows = self.find(ids)
        if len(unknown := ids[rows < 0]):
            raise ValueError(f"The id {unknown.item(0)!r} is not in the index.")
        return rows

    def live_rows(self) -> Ids:
        marks = np.unpackbits(self.removed, count=self.size, bitorder="little")
        return np.flatnonzero(marks == 0) if self.n_removed else np.arange(self.size)

    def extended(self, data: Words, ids: AnyIds | None) -> tuple["Store", AnyIds]:
        """With more rows, and the ids of those. Without `ids`, they count on."""
        counted, ids = ids is None, new_ids(ids, len(data), self.next_id, self.id_type)
        may_be_known = (
            not counted and len(ids) and (ids.dtype == object or ids.min() < self.next_id)
        )
        if may_be_known and len(known := ids[self.find(ids) >= 0]):
            raise ValueError(f"The id {known.item(0)!r} is already in the index.")
        return self._appended(data, ids, counted), ids

    def upserted(self, data: Words, ids: AnyIds) -> "Store":
        """With these rows at the end, in place of any that have their ids."""
        rows = self.find(new_ids(ids, len(data), self.next_id, self.id_type))
        return self.with_removed(rows[rows >= 0])._appended(data, ids, False)._tidied()

    def without(self, ids: AnyIds) -> "Store":
        check_distinct(ids)
        return self.with_removed(self.rows_of(ids))._tidied()

    def with_removed(self, rows: Ids) -> "Store":
        """With these rows marked, and never compacted. They are distinct, and not yet removed."""
        if not len(rows):
            return self
        removed = joined(self.removed, rows, self.size)
        return replace(self, removed=removed, n_removed=self.n_removed + len(rows))

    def _appended(self, data: Words, ids: AnyIds, counted: bool) -> "Store":
        if not len(ids):
            return self
        id_map, next_id = self.ids, self.next_id
        if isinstance(id_map, CountedIds) and not counted:
            id_map = ListedIds(self.ids_at(np.arange(self.size)).astype(ids.dtype, copy=False))
        if isinstance(id_map, ListedIds):
            id_map.append(self.size, ids)
        if not id_map.are_text:
            next_id = max(next_id, int(ids[-1] if counted else ids.max()) + 1)
        self.buffer.append(self.size, data)
        return replace(self, ids=id_map, size=self.size + len(data), next_id=next_id)

    def _tidied(self) -> "Store":
        return self.compacted() if 5 * self.n_removed >= self.size else self

    def compacted(self) -> "Store":
        """The same rows and ids, with no removed row among them."""
        if not self.n_removed:
            return self
        rows = self.live_rows()
        data, ids = take(self.data, rows), self.ids_at(rows)
        # Counted ids cost 2 bits for each id ever given, and listed ones 64 for each that is left.
        if isinstance(self.ids, CountedIds) and self.next_id < 32 * len(ids):
            return replace(Store.of(data, None, self.next_id), ids=CountedIds(ids, self.next_id))
        return Store.of(data, ids, self.next_id)

    def saved_ids(self) -> AnyIds | None:
        """Each row's id, or None if that is its number."""
        if isinstance(self.ids, ListedIds):
            return self.ids.first(self.size)
        return None if self.ids.are_rows else self.ids_at(np.arange(self.size))
