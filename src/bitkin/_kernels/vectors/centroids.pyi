from typing_extensions import disjoint_base

from ..arrays import Bytes, Floats, Ints, Longs, Unsigned
from .rows import Stored

@disjoint_base
class CentreSet:
    def __init__(
        self, stored: Stored, blocks: Bytes, typical_f: float, anchor_length: float
    ) -> None: ...
    def assign(self, tier: int, points: Floats, out: Ints) -> None: ...

def write_entries(
    tier_number: int,
    stored: Stored,
    centres: Stored,
    origin: Floats,
    inner: bool,
    rows: Unsigned,
    lists: Ints,
    blocks: Bytes,
) -> None: ...
def sort_entries(choices: Ints, first_row: int, places: Longs, rows: Unsigned) -> None: ...
