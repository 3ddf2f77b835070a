"""Sets of rows, as bitmaps."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.search.rows import mark
from .._util.threads import chunks
from ._ids import Ids

Marks = NDArray[np.uint8]  # a bit for each row, lowest first; rows past the end are not marked

NO_MARKS: Marks = np.empty(0, np.uint8)


def are_marked(marks: Marks, rows: Ids) -> NDArray[np.bool_]:
    found = (rows >= 0) & (rows >> 3 < len(marks))
    found[found] = marks[rows[found] >> 3] >> (rows[found] & 7) & 1
    return found


def bitmap(places: Ids, size: int) -> NDArray[np.uint64]:
    """Whole words, with the bits at these places set. -1 is passed over."""
    words = np.zeros(size // 64 + 1, np.uint64)
    for part in chunks(len(places), 2**23):
        mark(words.view(np.uint8), places[part])
    return words


def joined(marks: Marks, rows: Ids, size: int) -> Marks:
    """A new bitmap of whole words, with these marks and also these rows."""
    both = bitmap(rows, size).view(np.uint8)
    both[: len(marks)] |= marks
    return both


def count_marks(marks: Marks) -> int:
    """For a bitmap of whole words."""
    return int(np.bitwise_count(marks.view(np.uint64)).sum())
