"""The inverted lists: for each centroid, the RaBitQ codes and the numbers of its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._kernels.arrays import Array, Bytes, Longs, Unsigned, Words
from .._kernels.vectors import postings as kernel
from .._util.memory import aligned, require_memory
from ..storage import Buffer, bitmap
from ._centroids import NO_LIST, Assignments, Centroids, block_bytes
from ._groups import BLOCK_POSTINGS
from ._stored import StoredVectors
from ._work import Work

# As `InvertedList` in _kernels/vectors/postings.pxd.
ENTRY = np.dtype([("address", np.uint64), ("count", np.uint32), ("n_primary", np.uint32)])


def list_bytes(counts: Array, width: int) -> Longs:
    return -(-counts.astype(np.int64) // BLOCK_POSTINGS) * (block_bytes(width) + 4 * BLOCK_POSTINGS)


@dataclass(frozen=True, eq=False)
class InvertedLists:
    """Each row has a posting in the list of its nearest centroid, its primary list, and in up to
    two more. Each list is one piece of memory that is never changed. A write makes new ones for the
    lists that it touches, and a new directory, so no list holds anything of a removed row.
    """

    centroids: Centroids
    directory: Array  # an ENTRY for each list
    owners: list[Any]  # of each list's memory
    n_assignments: int
    # Each row's lists, by row number. It is derived from the lists when a write first needs it, and
    # each write takes it from the lists before and changes it in place. One that fails loses it.
    handed_on: list[Buffer]

    @classmethod
    def empty(cls, centroids: Centroids, n_assignments: int) -> Self:
        directory = np.zeros(len(centroids), ENTRY)
        return cls(centroids, directory, [None] * len(centroids), n_assignments, [])

    def in_memory(self, postings: Bytes) -> Self:
        """With all the lists end to end in this array."""
        directory, sizes = self.directory.copy(), list_bytes(self.directory["count"], self.width)
        if sizes.sum() != len(postings):
            raise ValueError("The lists' sizes do not fit their postings.")
        if postings.ctypes.data % 64 and postings.flags.writeable:  # as from a pickle
            postings, given = aligned(postings.shape, np.uint8), postings
            postings[:] = given
        directory["address"] = postings.ctypes.data + sizes.cumsum() - sizes
        return replace(self, directory=directory, owners=[postings] * len(self), handed_on=[])

    def __len__(self) -> int:
        return len(self.directory)

    @property
    def width(self) -> int:
        return len(self.centroids.origin)

    def rows_of(self, numbers: Longs, primary: bool) -> tuple[Longs, Longs]:
        """The rows of these lists, and for each the place of its list in `numbers`."""
        entries = self.directory[numbers]
        counts = entries["n_primary" if primary else "count"]
        rows = np.empty(counts.sum(), np.uint32)
        kernel.read_rows(entries, self.width, primary, rows)
        return rows.astype(np.int64), np.arange(len(numbers)).repeat(counts)

    def row_at(self, numbers: Longs, places: Longs) -> Longs:
        """The row at a place in each of these lists."""
        rows = np.empty(len(numbers), np.int64)
        kernel.read_places(self.directory[numbers], self.width, places, rows)
        return rows

    def primary_lists(self, rows: Longs) -> Longs:
        """Only for the write that made these lists."""
        return self.handed_on[0].first(int(rows.max()) + 1)[rows, 0].astype(np.int64)

    def renumbered(self, ranks: Words) -> Self:
        """With each row's number replaced by its rank among some that are kept."""
        return self.in_memory(self.packed(slice(None), ranks))

    def packed(self, numbers: slice, ranks: Words | None) -> Bytes:
        """A copy of some lists, end to end. With `ranks`, their rows are numbered afresh."""
        entries = self.directory[numbers].copy()
        sizes = list_bytes(entries["count"], self.width)
        postings = aligned((int(sizes.sum()),), np.dtype(np.uint8))
        kernel.copy_lists(entries, self.width, postings)
        if ranks is not None:
            entries["address"] = postings.ctypes.data + sizes.cumsum() - sizes
            kernel.renumber_rows(entries, self.width, ranks)
        return postings

    def take_assignments(self, size: int) -> Buffer:
        """For a write, which hands them on to the lists that it makes. They have `size` rows."""
        if self.handed_on:
            buffer = self.handed_on.pop()
        else:
            table = np.full((size, self.n_assignments), NO_LIST, np.uint16)
            fits = kernel.find_assignments(self.directory, self.width, table)
            if not fits or (table[table[:, 0] == NO_LIST] != NO_LIST).any():
                raise ValueError("The index's file is damaged: its lists do not fit its rows.")
            buffer = Buffer(table)
        return buffer


class ListEditor:
    """Makes the next inverted lists from the last, in steps. Only its write ever sees those."""

    def __init__(self, lists: InvertedLists, n_old: int, stored: StoredVectors, work: Work) -> None:
        """The rows of `stored` from `n_old` on are in no list yet."""
        self._buffer = lists.take_assignments(n_old)
        self._buffer.append(
            n_old, np.full((stored.size - n_old, lists.n_assignments), NO_LIST, np.uint16)
        )
        self.assignments: Assignments = self._buffer.first(stored.size)
        self.lists = replace(
            lists, directory=lists.directory.copy(), owners=[*lists.owners], handed_on=[]
        )
        self.stored, self.work = stored, work

    def finished(self) -> InvertedLists:
        return replace(self.lists, handed_on=[self._buffer])

    def set_centroids(self, centroids: Centroids) -> None:
        """Any further lists start empty. `move` must then code again those that have changed."""
        lists, n_more = self.lists, len(centroids) - len(self.lists)
        directory = np.append(lists.directory, np.zeros(n_more, ENTRY))
        owners = lists.owners + [None] * n_more
        self.lists = replace(lists, centroids=centroids, directory=directory, owners=owners)

    def move(self, rows: Longs, assignments: Assignments, recoded: Longs) -> None:
        """Give these distinct rows other lists, or none. Those in `recoded` have new centroids."""
        before = self.assignments[rows]
        is_moved = (before != assignments).any(axis=1)
        rows, before, after = rows[is_moved], before[is_moved], assignments[is_moved]
        self.assignments[rows] = after
        joins = after != NO_LIST
        for column in before.T:
            joins &= after != column[:, None]
        joined = after[joins]
        joining = np.broadcast_to(rows[:, None], joins.shape)[joins].astype(np.uint32)
        is_touched = np.zeros(NO_LIST + 1, bool)
        is_touched[before], is_touched[after], is_touched[recoded] = True, True, True
        numbers = np.flatnonzero(is_touched[: len(self.lists)])
        if len(numbers):
            n_joining = np.bincount(joined, minlength=len(self.lists))[numbers]
            joining = joining[joined.argsort(kind="stable")]
            self._write(numbers, n_joining, joining, rows, np.isin(numbers, recoded, kind="table"))

    def _write(
        self, numbers: Longs, n_joining: Longs, joining: Unsigned, moved: Longs, is_recoded: Array
    ) -> None:
        lists, width = self.lists, self.lists.width
        # The old lists are read until the last new one is written.
        old, _old_owners = lists.directory[numbers], [*lists.owners]
        room = int(old["count"].sum()) + len(joining)
        require_memory(room * (16 + width // 8), "The inverted lists")
        starts, n_primary = np.empty(len(numbers) + 1, np.int64), np.empty(len(numbers), np.uint32)
        members, places = np.empty(room, np.uint32), np.empty(room, np.int64)
        kernel.find_members(
            *(old, width, numbers, self.assignments, np.append(0, n_joining.cumsum()), joining),
            *(bitmap(moved, self.stored.size).view(np.uint8), starts, n_primary, members, places),
        )
        counts = np.diff(starts)
        if is_recoded.any():
            places[: starts[-1]][is_recoded.repeat(counts)] = -1
            old["count"][is_recoded] = 0
        lists.directory["count"][numbers], lists.directory["n_primary"][numbers] = counts, n_primary
        if len(numbers) == len(lists) and not old["count"].any():  # one array can have huge pages
            n_bytes = int(list_bytes(counts, width).sum())
            lists = self.lists = lists.in_memory(aligned((n_bytes,), np.dtype(np.uint8)))
        else:
            kernel.allocate_lists(lists.directory, width, numbers, lists.owners)
        coder = lists.centroids.coder(self.stored.reader, self.stored.codec.metric)

        def write(part: slice) -> None:
            coder.write_lists(
                lists.directory, old[part], numbers[part], starts[part], members, places
            )

        n_coded = len(joining) + int(counts[is_recoded].sum()) + room // 32
        self.work.share(
            len(numbers), write, 1e-9 * width * (1 + n_coded / len(numbers)), "coding", "lists"
        )

    def drop(self, numbers: Longs) -> tuple[Longs, Longs, Longs]:
        """Delete these lists, and move the last ones into their places. Returns the rows that need
        new assignments, and the places from which and to which lists have moved."""
        lists, n = self.lists, len(self.lists) - len(numbers)
        orphans = np.unique(lists.rows_of(numbers, primary=False)[0])
        theirs = self.assignments[orphans]
        self.assignments[orphans] = np.where(np.isin(theirs, numbers), NO_LIST, theirs)
        holes, fillers = numbers[numbers < n], np.setdiff1d(np.arange(n, len(lists)), numbers)
        for hole, filler in zip(holes.tolist(), fillers.tolist(), strict=True):
            rows = lists.rows_of(np.array([filler]), primary=False)[0]
            self.assignments[rows] = np.where(
                self.assignments[rows] == filler, hole, self.assignments[rows]
            )
            lists.directory[hole] = lists.directory[filler]
            lists.owners[hole] = lists.owners[filler]
        centroids = lists.centroids.shortened(n, holes, fillers)
        self.lists = replace(
            lists, centroids=centroids, directory=lists.directory[:n], owners=lists.owners[:n]
        )
        return orphans, fillers, holes
