from typing import Any

from typing_extensions import disjoint_base

from ..arrays import Array, Bytes, Floats, Longs, Shorts, Unsigned, Words
from .rows import RowReader

@disjoint_base
class Coder:
    def __init__(
        self, tier: int, rows: RowReader, centroids: RowReader, origin: Floats, inner: bool
    ) -> None: ...
    def write_groups(
        self,
        groups: Longs,
        members: Shorts,
        variances: Floats,
        penalty: float,
        blocks: Bytes,
        group_blocks: Bytes,
    ) -> None: ...
    def write_lists(
        self,
        new: Array,
        old: Array,
        numbers: Longs,
        starts: Longs,
        members: Unsigned,
        places: Longs,
    ) -> None: ...

def allocate_lists(directory: Array, width: int, numbers: Longs, owners: list[Any]) -> None: ...
def copy_lists(directory: Array, width: int, out: Bytes) -> None: ...
def read_rows(directory: Array, width: int, primary: bool, out: Unsigned) -> None: ...
def find_members(
    old: Array,
    width: int,
    numbers: Longs,
    assignments: Shorts,
    joining_starts: Longs,
    joining: Unsigned,
    is_moved: Bytes,
    starts: Longs,
    n_primary: Unsigned,
    members: Unsigned,
    places: Longs,
) -> None: ...
def find_assignments(directory: Array, width: int, out: Shorts) -> bool: ...
def renumber_rows(directory: Array, width: int, kept: Words) -> None: ...
def read_places(directory: Array, width: int, places: Longs, out: Longs) -> None: ...
