"""The rows of an index and their ids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._kernels.arrays import Words
from ..._kernels.search.rows import list_marked
from ..._util.threads import chunks
from ._buffer import Buffer
from ._ids import (
    MAX_ID,
    NO_MARKS,
    CountedIds,
    Ids,
    ListedIds,
    Marks,
    bitmap,
    check_distinct,
    new_ids,
)
from ._view import View, take

_STEP = 2**20  # rows between looks for Ctrl-C


@dataclass(frozen=True)
class Store:
    """One state of an index.

    A change makes a new store, and writes only to spare rows past this one's size. So a search
    that holds a store needs no lock, and a change that fails leaves nothing behind. A removed row
    is only marked, until a fifth of the rows are.
    """

    buffer: Buffer
    ids: CountedIds | ListedIds
    size: int  # with the removed rows
    next_id: int  # above every id so far
    removed: Marks
    n_removed: int = 0
    tables: tuple[Any, ...] = ()  # what an index has built over these rows, in this order

    @classmethod
    def of(cls, data: Words, ids: Ids | None, next_id: int) -> "Store":
        """A store that uses these arrays in place. With no ids, each is its row's number."""
        id_map = CountedIds(np.empty(0, np.int64), 0) if ids is None else ListedIds(ids)
        return cls(Buffer(data), id_map, len(data), next_id, NO_MARKS)

    def __len__(self) -> int:
        return self.size - self.n_removed

    @property
    def data(self) -> Words:
        return self.buffer.first(self.size)

    def ids_at(self, rows: Ids) -> Ids:
        """The id of each row; -1 stays -1."""
        if isinstance(self.ids, CountedIds) and self.ids.are_rows:
            return rows
        ids = np.empty(rows.shape, np.int64)
        for part in chunks(rows.size, _STEP):
            ids.reshape(-1)[part] = self.ids.at(rows.flat[part], self.size)
        return ids

    def find(self, ids: Ids) -> Ids:
        """The row of each id, or -1."""
        return self.ids.rows_of(ids, self.size, self.removed)

    def rows_of(self, ids: Ids) -> Ids:
        rows = self.find(ids)
        if len(unknown := ids[rows < 0]):
            raise ValueError(f"The id {unknown[0]} is not in the index.")
        return rows

    def live_rows(self) -> Ids:
        marks = np.unpackbits(self.removed, count=self.size, bitorder="little")
        return np.flatnonzero(marks == 0) if self.n_removed else np.arange(self.size)

    def view(self, allowed: Ids | None = None) -> View:
        """The rows to search: all that are not removed, or those of them with these ids."""
        if allowed is None:
            return View(self.data, 0, self.size, self.removed)
        rows = self.find(allowed)
        # The chosen rows are wanted once each and in order. A very few are quickest sorted, and
        # more are marked in a bitmap and then listed from it.
        if len(rows) < self.size / 512:
            rows = np.sort(rows)
            rows = rows[np.diff(rows, prepend=-1) > 0]  # drops repeats, and the -1 of unknown ids
        else:
            words = bitmap(rows, self.size)
            n_rows = int(np.bitwise_count(words).sum())
            # A scan copies the chosen rows together first. Where they are most of the index, it
            # is quicker to scan all the rows as they lie, and to skip the others.
            if n_rows > 0.75 * self.size:
                return View(self.data, 0, self.size, skipped=~words.view(np.uint8))
            list_marked(words, rows := rows[:n_rows])
        return View(self.data, 0, len(rows), NO_MARKS, chosen=rows)

    def extended(self, data: Words, ids: Ids | None) -> "Store":
        id_map, next_id = self.ids, self.next_id + len(data)
        if ids is not None or isinstance(id_map, ListedIds) or next_id > MAX_ID:
            ids = new_ids(ids, len(data), self.next_id)
            if not len(ids):
                return self
            if int(ids.min()) < self.next_id and len(known := ids[self.find(ids) >= 0]):
                raise ValueError(f"The id {known[0]} is already in the index.")
            if isinstance(id_map, CountedIds):
                id_map = ListedIds(self.ids_at(np.arange(self.size)))
            id_map.append(self.size, ids)
            next_id = max(self.next_id, int(ids.max()) + 1)
        self.buffer.append(self.size, data)
        return replace(self, ids=id_map, size=self.size + len(data), next_id=next_id)

    def without(self, ids: Ids) -> "Store":
        check_distinct(ids)
        rows = self.rows_of(ids)
        removed = bitmap(rows, self.size).view(np.uint8)
        removed[: len(self.removed)] |= self.removed
        store = replace(self, removed=removed, n_removed=self.n_removed + len(rows))
        return store.compacted() if 5 * store.n_removed >= store.size else store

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

    def saved_ids(self) -> Ids | None:
        """Each row's id, or None if that is its number."""
        if isinstance(self.ids, ListedIds):
            return self.ids.first(self.size)
        return None if self.ids.are_rows else self.ids_at(np.arange(self.size))
