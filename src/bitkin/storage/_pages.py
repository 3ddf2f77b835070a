"""Rows that keep their numbers, while the memory that holds them is mapped, added to or compacted.

A page is 64 consecutive row numbers. A table gives each page's address, and which of its rows are
stored. The memory of a run of pages is one array, an extent, which a mapped file may back.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from .._kernels.arrays import Longs, Words
from .._kernels.search.rows import gather_paged, list_marked
from .._util.memory import aligned
from ._bitmaps import Bitmap, bitmap

# Compacting an extent of this many rows takes about a millisecond. At 256 dimensions it is just
# large enough for NumPy to ask for huge pages.
EXTENT_ROWS = 2**14
_ADDRESS, _STORED = range(2)  # the columns of the table


class Extent(NamedTuple):
    memory: Words
    first_page: int  # its pages end where the next extent's begin
    n_used: int  # the rows after these are spare, and no snapshot reads them


@dataclass(frozen=True, eq=False)
class PagedRows:
    n_words: int  # in a row
    table: Words
    extents: tuple[Extent, ...]

    @classmethod
    def of(cls, rows: Words, stored: Words | None = None) -> Self:
        """It uses these rows in place. They have the numbers whose bits are set in `stored`, or by
        default those from 0."""
        if stored is None:
            stored = np.full(-(-len(rows) // 64), 2**64 - 1, np.uint64)
            stored[len(rows) // 64 :] = 2 ** (len(rows) % 64) - 1
        table = _table(stored, rows)
        firsts = np.append(ranks_of(stored)[:: EXTENT_ROWS // 64, 0], len(rows)).astype(int)
        extents = (
            Extent(rows[first:stop], number * EXTENT_ROWS // 64, stop - first)
            for number, (first, stop) in enumerate(pairwise(firsts))
        )
        return cls(rows.shape[1], table, tuple(extents))

    @property
    def stored(self) -> Words:
        """A bit for each number whose row is here."""
        return self.table[:, _STORED]

    @property
    def n_bytes(self) -> int:
        return sum(extent.memory.nbytes for extent in self.extents)

    def holds(self, numbers: Longs) -> np.ndarray:
        words = np.append(self.stored, np.uint64(0))[np.minimum(numbers >> 6, len(self.table))]
        return (words >> (numbers & 63).astype(np.uint64) & np.uint64(1)).astype(bool)

    def take(self, numbers: Longs, n_words: int | None = None) -> Words:
        """A copy of these rows, or of their first few words."""
        rows = aligned((len(numbers), n_words or self.n_words), np.uint64, "A copy of the rows")
        gather_paged(self, numbers, rows)
        return rows

    def appended(self, numbers: Longs, rows: Words) -> Self:
        """With rows whose numbers rise, from above all those so far."""
        if not len(rows):
            return self
        page = int(numbers[0]) >> 6
        stored = bitmap(numbers - 64 * page, int(numbers[-1]) - 64 * page)
        stored[:1] |= self.stored[page : page + 1].sum(dtype=np.uint64)
        n_before = int(np.bitwise_count(self.stored[page:]).sum())  # in the same page
        extents = list(self.extents)
        if extents and extents[-1].n_used + len(rows) <= len(extents[-1].memory):
            memory, first_page, n_used = extents.pop()
        else:
            n_private = sum(each.n_used for each in extents if each.memory.flags.writeable)
            capacity = max(n_before + len(rows), min(64 + n_private // 8, EXTENT_ROWS))
            memory = aligned((capacity, self.n_words), np.uint64, "The rows")
            memory[:n_before] = self.take(_numbers_in(self.stored[page:], page))
            first_page, n_used = page, n_before
        memory[n_used : n_used + len(rows)] = rows
        extents.append(Extent(memory, first_page, n_used + len(rows)))
        table = np.zeros((page + len(stored), 2), np.uint64)
        table[: len(self.table)] = self.table
        table[page:] = _table(stored, memory[n_used - n_before :])
        return replace(self, table=table, extents=tuple(extents))

    def compacted(self, tombstones: Bitmap, n_extents: int) -> Self:
        """With up to so many extents made anew without their removed rows: those that waste the
        most, if that is a fifth. A mapped extent costs no memory, so it stays while it is used."""
        live, dead = self.stored.copy(), tombstones.view(np.uint64)[: len(self.table)]
        live[: len(dead)] &= ~dead
        edges = np.array([*(extent.first_page for extent in self.extents), len(live)])
        n_live = np.diff(np.append(0, np.bitwise_count(live).cumsum(dtype=np.int64))[edges])
        waste = [
            1 - n / max(extent.n_used, 1) if extent.memory.flags.writeable or not n else 0
            for extent, n in zip(self.extents, n_live.tolist(), strict=True)
        ]
        if max(waste, default=0) < 0.2:
            return self
        table, extents = self.table.copy(), list(self.extents)
        for number in np.argsort(waste, kind="stable")[::-1][:n_extents]:
            if waste[number] >= 0.2:
                pages = slice(*edges[number : number + 2])
                memory = self.take(_numbers_in(live[pages], pages.start))
                table[pages] = _table(live[pages], memory)
                extents[number] = Extent(memory, int(pages.start), len(memory))
        return replace(self, table=table, extents=tuple(each for each in extents if each.n_used))

    def with_pages(self, kept: Longs) -> Self:
        """Only these pages, numbered afresh. No row is moved."""
        kept = kept[kept < len(self.table)]
        extents = (
            extent._replace(first_page=int(kept.searchsorted(extent.first_page)))
            for extent in self.extents
        )
        return replace(self, table=self.table[kept], extents=tuple(extents))

    def detached(self) -> Self:
        """With no spare rows, which another user of the same memory may write to."""
        extents = (each._replace(memory=each.memory[: each.n_used]) for each in self.extents)
        return replace(self, extents=tuple(extents))


def ranks_of(bits: Words) -> Words:
    """For each word of a bitmap: how many bits are set before it, and the word."""
    counts = np.bitwise_count(bits).astype(np.uint64)
    return np.column_stack([counts.cumsum() - counts, bits])


def _table(stored: Words, rows: Words) -> Words:
    table = ranks_of(stored)
    table[:, _ADDRESS] *= np.uint64(8 * rows.shape[1])
    table[:, _ADDRESS] += np.uint64(rows.ctypes.data)
    return table


def _numbers_in(stored: Words, first_page: int) -> Longs:
    numbers = np.empty(int(np.bitwise_count(stored).sum()), np.int64)
    list_marked(np.ascontiguousarray(stored), numbers)
    return numbers + 64 * first_page
