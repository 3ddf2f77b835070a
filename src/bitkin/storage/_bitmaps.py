"""Sets of rows, as bitmaps."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.search.rows import mark
from .._util.threads import chunks
from ._ids import Ids

Bitmap = NDArray[np.uint8]  # a bit for each row, lowest first; rows past the end are not set

NO_ROWS: Bitmap = np.empty(0, np.uint8)


def are_set(bits: Bitmap, rows: Ids) -> NDArray[np.bool_]:
    found = (rows >= 0) & (rows >> 3 < len(bits))
    found[found] = bits[rows[found] >> 3] >> (rows[found] & 7) & 1
    return found


def bitmap(places: Ids, size: int) -> NDArray[np.uint64]:
    """Whole words, with the bits at these places set. -1 is passed over."""
    words = np.zeros(size // 64 + 1, np.uint64)
    for part in chunks(len(places), 2**23):
        mark(words.view(np.uint8), places[part])
    return words


def with_bits(bits: Bitmap, rows: Ids, size: int) -> Bitmap:
    """A new bitmap of whole words, with these bits set and also those of these rows."""
    both = bitmap(rows, size).view(np.uint8)
    both[: len(bits)] |= bits
    return both


def count_set(bits: Bitmap) -> int:
    """For a bitmap of whole words."""
    return int(np.bitwise_count(bits.view(np.uint64)).sum())
