"""The rows of one snapshot that a search may return."""

from typing import Any

import numpy as np

from .._kernels.search.rows import list_marked
from ._bitmaps import Bitmap, bitmap, count_set
from ._ids import Ids


class Selection:
    """Some of a snapshot's rows, as a bitmap and as a list. Each is made when first asked for.

    Attributes
    ----------
    n_rows : int
        How many rows may be returned.
    notes : dict
        For an index to cache things in. They must not refer to the snapshot itself, or a filter
        would keep it alive.
    """

    def __init__(
        self, size: int, n_rows: int, *, skipped: Bitmap | None = None, rows: Ids | None = None
    ) -> None:
        """Give either form. `skipped` is of whole words."""
        self._size, self.n_rows, self._skipped, self._rows = size, n_rows, skipped, rows
        self.notes: dict[Any, Any] = {}

    @classmethod
    def of_bitmap(cls, kept: Bitmap, size: int) -> "Selection":
        return cls(size, count_set(kept), skipped=~kept)

    @classmethod
    def of_rows(cls, rows: Ids, size: int) -> "Selection":
        """From rows in any order. Repeats and -1 are passed over."""
        if len(rows) >= size / 512:  # a very few are quickest sorted, and more are quickest marked
            return cls.of_bitmap(bitmap(rows, size).view(np.uint8), size)
        rows = np.sort(rows)
        rows = rows[np.diff(rows, prepend=-1) > 0]
        return cls(size, len(rows), rows=rows)

    @property
    def skipped(self) -> Bitmap:
        """A bit for each row that may not be returned. Rows past its end are not marked."""
        if self._skipped is None:
            self._skipped = ~bitmap(self.rows, self._size).view(np.uint8)
        return self._skipped

    @property
    def rows(self) -> Ids:
        """The rows that may be returned, in rising order."""
        if self._rows is None:
            skipped = self.skipped.view(np.uint64)
            kept = np.full(self._size // 64 + 1, 2**64 - 1, np.uint64)
            kept[: len(skipped)] ^= skipped
            kept[-1] &= np.uint64(2 ** (self._size % 64) - 1)
            list_marked(kept, rows := np.empty(self.n_rows, np.int64))
            self._rows = rows
        return self._rows
