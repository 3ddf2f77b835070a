from typing_extensions import disjoint_base

from ..arrays import Bytes, Floats, Shorts
from .rows import RowReader

@disjoint_base
class CentroidSet:
    def __init__(
        self,
        reader: RowReader,
        blocks: Bytes,
        numbers: Shorts,
        group_blocks: Bytes,
        variances: Floats,
        penalty: float,
        typical_scale: float,
    ) -> None: ...
    def assign(self, tier: int, points: Floats, out: Shorts, squares: Floats) -> None: ...
