from typing_extensions import disjoint_base

from ..arrays import Floats, Longs, Words

@disjoint_base
class RowReader:
    def __init__(
        self,
        words: Words,
        kind: int,
        dim: int,
        inner: bool,
        unit: bool,
        signs: Floats,
        anchors: Floats,
    ) -> None: ...
    def read_points(self, tier: int, rows: Longs, out: Floats) -> None: ...

def rotate(wide: bool, points: Floats, signs: Floats, back: bool) -> None: ...
