"""One state of an index: the ids of its rows, and which of those have been removed."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._util.locks import cached_property
from .._util.threads import chunks
from ._bitmaps import NO_ROWS, Bitmap, are_set, with_bits
from ._id_maps import CountedIds, ListedIds
from ._ids import (
    AnyIds,
    Ids,
    IdsLike,
    IdType,
    as_ids,
    as_new_ids,
    check_distinct,
    check_type,
    new_ids,
)
from ._selection import Selection

_STEP = 2**20  # rows between looks for Ctrl-C


class Numbering:
    """Snapshots that share one give each row the same number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """Each kind of index has a subclass, which adds its rows and its searches.

    A change makes a new snapshot, and writes only to spare rows past this one's size. So a search
    that holds a snapshot needs no lock, and a change that fails leaves nothing behind. A removed
    row keeps its number, under a tombstone, until the subclass numbers the rows afresh.
    """

    id_map: CountedIds | ListedIds
    size: int  # above every row's number
    next_id: int  # above every whole-number id so far
    tombstones: Bitmap = field(default_factory=lambda: NO_ROWS)
    n_removed: int = 0
    numbering: Numbering = field(default_factory=Numbering)

    @classmethod
    def of(cls, size: int, ids: AnyIds | None, next_id: int, **fields: Any) -> Self:
        """It uses the ids in place. With none, each is its row's number."""
        id_map = CountedIds(np.empty(0, np.int64), 0) if ids is None else ListedIds(ids)
        return cls(id_map=id_map, size=size, next_id=next_id, **fields)

    def __len__(self) -> int:
        return self.size - self.n_removed

    @property
    def ids(self) -> AnyIds:
        """In the order of adding."""
        return self.ids_at(self.live_rows())

    @property
    def id_type(self) -> IdType:
        """The first rows settle it for good."""
        return str if self.id_map.are_text else int if self.next_id or self.size else None

    @cached_property
    def selection(self) -> Selection:
        """Every row that is not removed."""
        return Selection(self.size, len(self), skipped=self.tombstones)

    def ids_at(self, rows: Ids) -> AnyIds:
        """The id of each row. -1 stays -1, or becomes None among texts. It may return `rows`."""
        if rows.size <= _STEP or self.id_map.are_rows:
            return self.id_map.at(rows, self.size)
        ids = np.empty(rows.shape, object if self.id_map.are_text else np.int64)
        for part in chunks(rows.size, _STEP):
            ids.reshape(-1)[part] = self.id_map.at(rows.flat[part], self.size)
        return ids

    def find(self, ids: AnyIds, name: str = "ids") -> Ids:
        """The row of each id, or -1."""
        check_type(ids, self.id_type, name)
        if not self.size:
            return np.full(len(ids), -1, np.int64)
        return self.id_map.rows_of(ids, self.size, self.tombstones)

    def rows_of(self, given: IdsLike) -> Ids:
        """The row of each of a user's ids. An unknown id is an error."""
        rows = self.find(ids := as_ids(given, "ids"))
        if len(unknown := ids[rows < 0]):
            raise ValueError(f"The id {unknown.item(0)!r} is not in the index.")
        return rows

    def live_rows(self) -> Ids:
        return np.flatnonzero(self._are_live) if self.n_removed else np.arange(self.size)

    def by_row(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """From a boolean for each of `ids` to one for each row number. It may return `mask`."""
        if not self.n_removed:
            return mask
        spread = np.zeros(self.size, bool)
        spread[self._are_live] = mask
        return spread

    @cached_property
    def _are_live(self) -> NDArray[np.bool_]:
        return np.unpackbits(self.tombstones, count=self.size, bitorder="little") == 0

    def saved_ids(self) -> AnyIds | None:
        """Each row's id, or None if that is its number."""
        if isinstance(self.id_map, ListedIds):
            return self.id_map.first(self.size)
        return None if self.id_map.are_rows else self.ids_at(np.arange(self.size))

    def extended(self, n_rows: int, given: IdsLike | None) -> tuple[Self, AnyIds]:
        """With ids for more rows, and those ids, in a new array. By default, they count on."""
        own = None if given is None else as_new_ids(given).copy()
        ids = new_ids(own, n_rows, self.next_id, self.id_type)
        may_be_known = own is not None and len(ids)
        may_be_known = may_be_known and (ids.dtype == object or ids.min() < self.next_id)
        if may_be_known and len(known := ids[self.find(ids) >= 0]):
            raise ValueError(f"The id {known.item(0)!r} is already in the index.")
        longer = self._appended(ids, counted=own is None)
        return longer, ids.astype(object, copy=False) if longer.id_map.are_text else ids

    def replaced(self, n_rows: int, given: IdsLike) -> tuple[Self, Ids]:
        """A snapshot with these ids for new rows, and the rows that had them, now removed."""
        ids = new_ids(as_new_ids(given), n_rows, self.next_id, self.id_type)
        rows = self.find(ids)
        rows = rows[rows >= 0]
        return self.with_tombstones(rows)._appended(ids, counted=False), rows

    def removed(self, given: IdsLike) -> tuple[Self, Ids]:
        """With tombstones for the rows of these ids, and those rows."""
        check_distinct(ids := as_ids(given, "ids"))
        return self.with_tombstones(rows := self.rows_of(ids)), rows

    def without(self, given: IdsLike, n_threads: int) -> Self:
        """The same, and ready to be searched."""
        raise NotImplementedError

    def with_tombstones(self, rows: Ids) -> Self:
        """For rows that are distinct, and not yet removed."""
        if not len(rows):
            return self
        tombstones = with_bits(self.tombstones, rows, self.size)
        return replace(self, tombstones=tombstones, n_removed=self.n_removed + len(rows))

    def _appended(self, ids: AnyIds, counted: bool) -> Self:
        if not len(ids):
            return self
        id_map, next_id = self.id_map, self.next_id
        if isinstance(id_map, CountedIds) and not counted:
            id_map = ListedIds(self.ids_at(np.arange(self.size)).astype(ids.dtype, copy=False))
        if isinstance(id_map, ListedIds):
            id_map.append(self.size, ids)
        if not id_map.are_text:
            next_id = max(next_id, int(ids[-1] if counted else ids.max()) + 1)
        return replace(self, id_map=id_map, size=self.size + len(ids), next_id=next_id)

    def renumbered(self, kept: Ids, **fields: Any) -> Self:
        """With only these rows, numbered from 0. They rise, and hold every row that is not removed.

        `fields` are those of the subclass, for the new numbers.
        """
        ids, removed = self.ids_at(kept), np.flatnonzero(are_set(self.tombstones, kept))
        # Counted ids cost 2 bits for each id ever given, and listed ones 64 for each that is left.
        is_counted = isinstance(self.id_map, CountedIds) and self.next_id < 32 * len(ids)
        return replace(
            self,
            id_map=CountedIds(ids, self.next_id) if is_counted else ListedIds(ids),
            size=len(kept),
            tombstones=with_bits(NO_ROWS, removed, len(kept)) if len(removed) else NO_ROWS,
            n_removed=len(removed),
            numbering=Numbering(),
            **fields,
        )

    def detached(self) -> Self:
        """The same, but with no spare room. Two snapshots that both added rows in the same room
        would overwrite each other's."""
        id_map = self.id_map
        if isinstance(id_map, ListedIds):
            id_map = ListedIds(id_map.first(self.size))
        return replace(self, id_map=id_map, numbering=Numbering())
