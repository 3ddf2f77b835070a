"""From rows to ids and back: ids that are counted, listed numbers, and listed texts."""

import numpy as np

from .._kernels.search.ids import find_counted, find_rows, insert_rows
from .._util.locks import new_lock
from .._util.memory import allocate
from .._util.threads import chunks
from ._bitmaps import Bitmap, are_set, bitmap
from ._buffer import Buffer
from ._ids import AnyIds, Ids

_STEP = 2**18  # ids between looks for Ctrl-C


class CountedIds:
    """Ids that count up with the rows. They take no memory, or two bits each once some are gone.

    Of the ids below `span`, only those in `kept` have a row, and a bitmap marks them. Such an id's
    row is the number of marks before its own. That is quick to count, since `_before` has the
    total up to each word. Every later id has a row, and exceeds it by the number that are gone.
    """

    are_text = False

    def __init__(self, kept: Ids, span: int) -> None:
        self._span, self._n_kept, bits = span, len(kept), bitmap(kept, span)
        self.are_rows = span == len(kept)
        counts = np.bitwise_count(bits)
        self._counts = np.stack([bits.view(np.int64), np.cumsum(counts, dtype=np.int64) - counts])
        self._bits, self._before = self._counts[0].view(np.uint64), self._counts[1]

    def at(self, rows: Ids, size: int) -> Ids:
        """The id of each row; -1 stays -1."""
        if self.are_rows:
            return rows
        ids = rows.copy()
        find_counted(self._counts, self._n_kept, self._span - self._n_kept, ids.ravel())
        return ids

    def rows_of(self, ids: Ids, size: int, tombstones: Bitmap) -> Ids:
        """The row of each id, or -1."""
        rows = ids - (self._span - self._n_kept)
        if not self.are_rows:
            early = (ids >= 0) & (ids < self._span)
            words, places = ids[early] >> 6, (ids[early] & 63).astype(np.uint64)
            # The shift drops the marks of later ids, and leaves the id's own as the highest bit.
            up_to_own = self._bits[words] << (63 - places)
            marks_before = self._before[words] + np.bitwise_count(up_to_own) - 1
            rows[early] = np.where(up_to_own >> 63, marks_before, -1)
        rows[(ids < 0) | (rows >= size)] = -1
        if len(tombstones):
            rows[are_set(tombstones, rows)] = -1
        return rows


class NumberTable:
    """A hash table from whole numbers to rows, which one thread may add to while others read."""

    def __init__(self, n_rows: int) -> None:
        n_slots = max(8, 1 << (3 * n_rows // 2).bit_length())
        self.capacity = 2 * n_slots // 3
        self._slots = allocate((n_slots,), np.int64, "The table of ids")
        self._slots.fill(-1)
        self._earlier = np.zeros(self.capacity, np.int64)  # untouched until an id comes back

    def enter(self, known: Ids, tombstones: Bitmap, first: int) -> None:
        insert_rows(self._slots, self._earlier, known, tombstones, first)

    def find(self, known: Ids, tombstones: Bitmap, ids: Ids, out: Ids) -> None:
        find_rows(self._slots, self._earlier, known, tombstones, ids, out)


class TextTable:
    """The same for texts, by their hashes. A dictionary takes four times the memory, and waits for
    it at each step of each look-up."""

    def __init__(self, n_rows: int) -> None:
        self._table = NumberTable(n_rows)
        self.capacity = self._table.capacity
        self._hashes = np.empty(self.capacity, np.int64)

    def enter(self, known: AnyIds, tombstones: Bitmap, first: int) -> None:
        self._hashes[first : len(known)] = _hashes_of(known[first:])
        self._table.enter(self._hashes[: len(known)], tombstones, first)

    def find(self, known: AnyIds, tombstones: Bitmap, ids: AnyIds, out: Ids) -> None:
        hashes, sought = self._hashes[: len(known)], _hashes_of(ids)
        self._table.find(hashes, tombstones, sought, out)
        for place in ((known.take(out) != ids) & (out >= 0)).nonzero()[0]:  # two texts, one hash
            rows = np.flatnonzero(hashes == sought[place])
            out[place] = rows[
                (known[rows] == ids[place : place + 1]) & ~are_set(tombstones, rows)
            ].max(initial=-1)


def _hashes_of(texts: AnyIds) -> Ids:
    return np.fromiter(map(hash, texts.tolist()), np.int64, len(texts))


class ListedIds:
    """Any ids, one for each row. A hash table of them is made when one is first looked for.

    Snapshots of several sizes share it. So the table has each id's latest row, and for each row the
    one that had its id before, which is how an older snapshot finds its own.
    """

    are_rows = False

    def __init__(self, ids: AnyIds) -> None:
        self.are_text = ids.dtype == object
        self._buffer, self._entering = Buffer(ids), new_lock()
        self._table: NumberTable | TextTable | None = None
        self._n_entered = 0

    def first(self, size: int) -> AnyIds:
        return self._buffer.first(size)

    def append(self, size: int, ids: AnyIds) -> None:
        with self._entering:
            if self._n_entered > size:  # rows of a change that failed
                self._table = None
        self._buffer.append(size, ids)

    def at(self, rows: Ids, size: int) -> AnyIds:
        known = self._buffer.first(size)
        ids = known.take(rows) if size else np.empty(rows.shape, known.dtype)
        if rows.size and rows.item(rows.argmin()) < 0:  # far quicker than min, for a few rows
            ids[rows < 0] = None if self.are_text else -1
        return ids

    def rows_of(self, ids: AnyIds, size: int, tombstones: Bitmap) -> Ids:
        known, rows = self.first(size), np.empty(len(ids), np.int64)
        table = self._table_for(known, tombstones)
        for part in chunks(len(ids), _STEP):
            table.find(known, tombstones, ids[part], rows[part])
        return rows

    def _table_for(self, known: AnyIds, tombstones: Bitmap) -> NumberTable | TextTable:
        with self._entering:
            table, self._table = self._table, None  # Ctrl-C must not leave one half filled
            if table is None or len(known) > table.capacity:
                table = (TextTable if self.are_text else NumberTable)(len(known))
                self._n_entered = 0
            for first in range(self._n_entered, len(known), _STEP):
                table.enter(known[: first + _STEP], tombstones, first)
            self._n_entered = max(self._n_entered, len(known))
            self._table = table
            return table
