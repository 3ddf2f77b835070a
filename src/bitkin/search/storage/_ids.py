"""The ids of an index's rows."""

import threading
from collections.abc import Set

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._kernels.search.ids import find_rows, find_set_bits, insert_rows
from ..._kernels.search.rows import mark
from ..._util.memory import allocate
from ..._util.threads import chunks, in_one_piece
from ._buffer import Buffer

Ids = NDArray[np.int64]
Marks = NDArray[np.uint8]  # a bit for each row, lowest first; rows past the end are not marked

MAX_ID = 2**63 - 1
NO_MARKS: Marks = np.empty(0, np.uint8)
_STEP = 2**20  # ids between looks for Ctrl-C


def as_ids(ids: ArrayLike | Set[int], name: str, *, low: int = 0) -> Ids:
    array = np.atleast_1d(list(ids) if isinstance(ids, Set) else ids)
    if array.size and array.dtype.kind not in "iu":
        cure = " For a mask, pass ids[mask]." if array.dtype == bool else ""
        raise TypeError(f"{name} must hold 64-bit integers, but has dtype {array.dtype}.{cure}")
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}.")
    if array.size and (array.min() < low or array.max() > MAX_ID):
        bad = array.min() if array.min() < low else array.max()
        raise ValueError(f"{name} holds {bad}, but an id is from 0 to 2**63 - 1.")
    return np.require(array, np.int64, "A")


def check_distinct(ids: Ids) -> None:
    if not (ids[1:] > ids[:-1]).all():
        ordered = in_one_piece(len(ids), lambda: np.sort(ids))
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise ValueError(f"ids holds {repeated[0]} more than once.")


def check_room(next_id: int, n_codes: int) -> None:
    if next_id + n_codes - 1 > MAX_ID:
        raise ValueError("The default ids would pass 2**63 - 1. Pass ids of your own.")


def new_ids(ids: Ids | None, n_codes: int, next_id: int) -> Ids:
    """The ids for some new codes: the user's own, or else the next in the count."""
    if ids is None:
        check_room(next_id, n_codes)
        return np.arange(n_codes) + min(next_id, MAX_ID)
    if len(ids) != n_codes:
        raise ValueError(f"There are {n_codes:,} codes but {len(ids):,} ids.")
    check_distinct(ids)
    return ids


def are_marked(marks: Marks, rows: Ids) -> NDArray[np.bool_]:
    found = (rows >= 0) & (rows >> 3 < len(marks))
    found[found] = marks[rows[found] >> 3] >> (rows[found] & 7) & 1
    return found


def bitmap(places: Ids, size: int) -> NDArray[np.uint64]:
    """Whole words, with the bits at these places set. -1 is passed over."""
    words = np.zeros(size // 64 + 1, np.uint64)
    for part in chunks(len(places), 8 * _STEP):
        mark(words.view(np.uint8), places[part])
    return words


class CountedIds:
    """Ids that count up with the rows. They take no memory, or two bits each once some are gone.

    Of the ids below `span`, only those in `kept` have a row, and a bitmap marks them. Such an id's
    row is the number of marks before its own. That is quick to count, since `_before` has the
    total up to each word. Every later id has a row, and exceeds it by the number that are gone.
    """

    def __init__(self, kept: Ids, span: int) -> None:
        self._span, self._n_kept, self._bits = span, len(kept), bitmap(kept, span)
        counts = np.bitwise_count(self._bits)
        self._before = np.cumsum(counts, dtype=np.int64) - counts

    @property
    def are_rows(self) -> bool:
        return self._span == self._n_kept

    def at(self, rows: Ids, size: int) -> Ids:
        """The id of each row; -1 stays -1."""
        if self.are_rows:
            return rows
        ids = np.where(rows < 0, -1, rows + (self._span - self._n_kept))
        early = (rows >= 0) & (rows < self._n_kept)
        # Row r has the mark with r others before it: find its word, and then its place there.
        words = np.searchsorted(self._before, rows[early], "right") - 1
        places = np.empty(len(words), np.int64)
        find_set_bits(self._bits[words], rows[early] - self._before[words], places)
        ids[early] = 64 * words + places
        return ids

    def rows_of(self, ids: Ids, size: int, removed: Marks) -> Ids:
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
        if len(removed):
            rows[are_marked(removed, rows)] = -1
        return rows


class NumberTable:
    """A hash table from whole numbers to rows, which one thread may add to while others read."""

    def __init__(self, n_rows: int) -> None:
        n_slots = max(8, 1 << (3 * n_rows // 2).bit_length())
        self.capacity = 2 * n_slots // 3
        self._slots = allocate((n_slots,), np.int64, "The table of ids")
        self._slots.fill(-1)
        self._earlier = np.zeros(self.capacity, np.int64)  # untouched until an id comes back

    def enter(self, known: Ids, removed: Marks, first: int) -> None:
        insert_rows(self._slots, self._earlier, known, removed, first)

    def find(self, known: Ids, removed: Marks, ids: Ids, out: Ids) -> None:
        find_rows(self._slots, self._earlier, known, removed, ids, out)


class ListedIds:
    """Any ids, one for each row. A hash table of them is made when one is first looked for.

    Stores of several sizes share it. So the table has each id's latest row, and for each row the
    one that had its id before, which is how an older store finds its own.
    """

    def __init__(self, ids: Ids) -> None:
        self._buffer, self._entering = Buffer(ids), threading.Lock()
        self._table: NumberTable | None = None
        self._n_entered = 0

    def first(self, size: int) -> Ids:
        return self._buffer.first(size)

    def append(self, size: int, ids: Ids) -> None:
        with self._entering:
            if self._n_entered > size:  # rows of a change that failed
                self._table = None
        self._buffer.append(size, ids)

    def at(self, rows: Ids, size: int) -> Ids:
        return np.where(rows < 0, -1, self.first(size)[rows]) if size else rows

    def rows_of(self, ids: Ids, size: int, removed: Marks) -> Ids:
        known, rows = self.first(size), np.empty(len(ids), np.int64)
        table = self._table_for(known, removed)
        for part in chunks(len(ids), _STEP):
            table.find(known, removed, ids[part], rows[part])
        return rows

    def _table_for(self, known: Ids, removed: Marks) -> NumberTable:
        with self._entering:
            table, self._table = self._table, None  # Ctrl-C must not leave one half filled
            if table is None or len(known) > table.capacity:
                table, self._n_entered = NumberTable(len(known)), 0
            for first in range(self._n_entered, len(known), _STEP):
                table.enter(known[: first + _STEP], removed, first)
            self._n_entered = max(self._n_entered, len(known))
            self._table = table
            return table
