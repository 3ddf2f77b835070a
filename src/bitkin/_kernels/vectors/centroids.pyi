from typing_extensions import disjoint_base

from ..arrays import Bytes, Floats, Ints, Longs, Unsigned
from .rows import RowReader

@disjoint_base
class CentroidSet:
    def __init__(
        self, stored: RowReader, blocks: Bytes, typical_scale: float, anchor_length: float
    ) -> None: ...
    def assign(self, tier: int, points: Floats, out: Ints) -> None: ...

def write_postings(
    tier_number: int,
    stored: RowReader,
    centroids: RowReader,
    origin: Floats,
    inner: bool,
    rows: Unsigned,
    lists: Ints,
    blocks: Bytes,
) -> None: ...
def sort_postings(assignments: Ints, first_row: int, places: Longs, rows: Unsigned) -> None: ...
