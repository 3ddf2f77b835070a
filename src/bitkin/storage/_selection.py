"""The rows of one snapshot that a search may return."""

import numpy as np

from .._kernels.arrays import Words
from .._kernels.search.rows import list_marked
from ._bitmaps import Bitmap, are_set, bitmap, count_set
from ._ids import Ids


class Selection:
    """Some of a snapshot's rows, as a bitmap and as a list. Each is made when first asked for.

    Attributes
    ----------
    n_rows : int
        How many rows may be returned.
    listed : int64 array, or None
        The same as `rows`, if that has been made.
    """

    def __init__(
        self, size: int, n_rows: int, *, skipped: Bitmap | None = None, rows: Ids | None = None
    ) -> None:
        """Give either form. `skipped` is of whole words."""
        self._size, self.n_rows, self._skipped, self.listed = size, n_rows, skipped, rows

    @classmethod
    def of_bitmap(cls, kept: Bitmap, size: int) -> "Selection":
        return cls(size, count_set(kept), skipped=~kept)

    @classmethod
    def of_rows(cls, rows: Ids, size: int) -> "Selection":
        """From rows in any order. Repeats and -1 are passed over."""
        if len(rows) >= max(size / 512, 256):  # fewer are quicker sorted than marked
            return cls.of_bitmap(bitmap(rows, size).view(np.uint8), size)
        rows = np.sort(rows)
        is_new = rows >= 0
        is_new[1:] &= rows[1:] != rows[:-1]
        rows = rows[is_new]
        return cls(size, len(rows), rows=rows)

    def without(self, other: "Selection") -> "Selection":
        if self.listed is not None:
            rows = self.listed[are_set(other.skipped, self.listed)]
            return Selection(self._size, len(rows), rows=rows)
        kept = self._kept()
        kept &= ~other._kept()
        return Selection.of_bitmap(kept.view(np.uint8), self._size)

    def _kept(self) -> Words:
        """A new bitmap of whole words."""
        kept = np.full(self._size // 64 + 1, 2**64 - 1, np.uint64)
        skipped = self.skipped.view(np.uint64)
        kept[: len(skipped)] ^= skipped
        kept[-1] &= np.uint64(2 ** (self._size % 64) - 1)
        return kept

    @property
    def skipped(self) -> Bitmap:
        """A bit for each row that may not be returned. Rows past its end are not marked."""
        if self._skipped is None:
            self._skipped = ~bitmap(self.rows, self._size).view(np.uint8)
        return self._skipped

    @property
    def rows(self) -> Ids:
        """The rows that may be returned, in rising order."""
        if self.listed is None:
            list_marked(self._kept(), rows := np.empty(self.n_rows, np.int64))
            self.listed = rows
        return self.listed
