"""Sets of rows, as bitmaps."""

import numpy as np
from numpy.typing import NDArray

from .._kernels.search.rows import list_marked, mark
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


def packed(is_set: NDArray[np.bool_]) -> Bitmap:
    """A bitmap of whole words."""
    bits = np.zeros(8 * (len(is_set) // 64 + 1), np.uint8)
    bits[: -(-len(is_set) // 8)] = np.packbits(is_set, bitorder="little")
    return bits


def places_of(bits: Bitmap) -> Ids:
    """Of the set bits of a bitmap of whole words, in rising order."""
    list_marked(bits.view(np.uint64), places := np.empty(count_set(bits), np.int64))
    return places


def with_bits(bits: Bitmap, rows: Ids, size: int) -> Bitmap:
    """A new bitmap of whole words, with these bits set and also those of these rows."""
    both = bitmap(rows, size).view(np.uint8)
    both[: len(bits)] |= bits
    return both


def count_set(bits: Bitmap) -> int:
    """For a bitmap of whole words."""
    return int(np.bitwise_count(bits.view(np.uint64)).sum())
