"""The rows that one search looks at."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._kernels.arrays import Words
from .._kernels.search.rows import gather
from .._util.memory import allocate
from .._util.threads import STEP_SECONDS, chunks
from ._bitmaps import NO_ROWS, Bitmap
from ._ids import Ids
from ._selection import Selection

_GATHERED_WORDS = 2**15  # a copy of this many is still in the cache when it is scanned


def take(codes: Words, rows: Ids) -> Words:
    out = allocate((len(rows), codes.shape[1]), np.uint64, "A copy of the rows")
    for part in chunks(len(rows), 2**21 // codes.shape[1]):
        gather(codes, rows[part], out[part])
    return out


@dataclass(frozen=True)
class View:
    """The rows from `start` to `stop`, less any that are marked in `skipped`.

    Where a filter leaves few rows, `chosen` lists them instead, and `start` and `stop` count its
    entries. A scan sees either kind as consecutive "places", which `rows_at` turns back into rows.
    """

    codes: Words
    start: int
    stop: int
    skipped: Bitmap
    chosen: Ids | None = None  # in rising order

    @classmethod
    def skipping(cls, codes: Words, selection: Selection) -> "View":
        """All the rows as they lie, less those that are not selected."""
        return cls(codes, 0, len(codes), selection.skipped)

    @classmethod
    def gathering(cls, codes: Words, selection: Selection) -> "View":
        """The selected rows, which a scan copies together first."""
        return cls(codes, 0, selection.n_rows, NO_ROWS, selection.rows)

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def words(self) -> int:
        return self.codes.shape[1]

    def between(self, start: int, stop: int) -> "View":
        return replace(self, start=start, stop=stop)

    def steps(self, seconds_a_row: float, n_sharers: int) -> Iterator[slice]:
        """The places, in slices short enough to answer Ctrl-C. Several threads may draw on them."""
        size = STEP_SECONDS / seconds_a_row
        if n_sharers > 1:  # enough slices for the threads to finish together
            size = min(size, len(self) / (8 * n_sharers))
        if self.chosen is not None:
            size = min(size, _GATHERED_WORDS / self.words)
        parts = chunks(len(self), (size // 512 + 1) * 512)  # whole runs of the kernel
        return iter([slice(self.start + part.start, self.start + part.stop) for part in parts])

    def codes_at(self, places: slice) -> Words:
        return self.codes[places] if self.chosen is None else take(self.codes, self.chosen[places])

    def rows_at(self, places: Ids) -> Ids:
        """The row at each place; -1 stays -1."""
        if self.chosen is None or not len(self.chosen):
            return places
        return np.where(places < 0, -1, self.chosen[places])
