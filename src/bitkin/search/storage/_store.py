"""The codes of an index and their ids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._kernels.search.rows import list_marked
from ..._util.threads import chunks
from ..codes import Codes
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
    def of(cls, codes: Codes, ids: Ids | None, next_id: int) -> "Store":
        """A store that uses these arrays in place. With no ids, each is its row's number."""
        id_map = CountedIds(np.empty(0, np.int64), 0) if ids is None else ListedIds(ids)
        return cls(Buffer(codes), id_map, len(codes), next_id, NO_MARKS)

    def __len__(self) -> int:
        return self.size - self.n_removed

    @property
    def codes(self) -> Codes:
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
            return View(self.codes, 0, self.size, self.removed)
        rows = self.find(allowed)
        if 512 * len(rows) < self.size:
            rows = np.sort(rows)
            rows = rows[np.diff(rows, prepend=-1) > 0]
        else:
            words = bitmap(rows, self.size)
            n_rows = int(np.bitwise_count(words).sum())
            if 4 * n_rows > 3 * self.size:  # too few are left out to repay copying the rest
                return View(self.codes, 0, self.size, ~words.view(np.uint8))
            list_marked(words, rows := rows[:n_rows])
        return View(self.codes, 0, len(rows), NO_MARKS, rows)

    def extended(self, codes: Codes, ids: Ids | None) -> "Store":
        id_map, next_id = self.ids, self.next_id + len(codes)
        if ids is not None or isinstance(id_map, ListedIds) or next_id > MAX_ID:
            ids = new_ids(ids, len(codes), self.next_id)
            if not len(ids):
                return self
            if int(ids.min()) < self.next_id and len(known := ids[self.find(ids) >= 0]):
                raise ValueError(f"The id {known[0]} is already in the index.")
            if isinstance(id_map, CountedIds):
                id_map = ListedIds(self.ids_at(np.arange(self.size)))
            id_map.buffer.append(self.size, ids)
            next_id = max(self.next_id, int(ids.max()) + 1)
        self.buffer.append(self.size, codes)
        return replace(self, ids=id_map, size=self.size + len(codes), next_id=next_id)

    def without(self, ids: Ids) -> "Store":
        check_distinct(ids)
        rows = self.rows_of(ids)
        removed = bitmap(rows, self.size).view(np.uint8)
        removed[: len(self.removed)] |= self.removed
        store = replace(self, removed=removed, n_removed=self.n_removed + len(rows))
        return store.compacted() if 5 * store.n_removed >= store.size else store

    def compacted(self) -> "Store":
        """The same codes and ids, with no removed row among them."""
        if not self.n_removed:
            return self
        rows = self.live_rows()
        codes, ids = take(self.codes, rows), self.ids_at(rows)
        if isinstance(self.ids, CountedIds) and self.next_id < 32 * len(ids):
            return Store(
                Buffer(codes), CountedIds(ids, self.next_id), len(ids), self.next_id, NO_MARKS
            )
        return Store.of(codes, ids, self.next_id)

    def saved_ids(self) -> Ids | None:
        """Each row's id, or None if that is its number."""
        if isinstance(self.ids, ListedIds):
            return self.ids.buffer.first(self.size)
        return None if self.ids.are_rows else self.ids_at(np.arange(self.size))
