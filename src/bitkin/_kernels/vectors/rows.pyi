from typing_extensions import disjoint_base

from ..arrays import Doubles, Floats, Ints, Longs, Words

@disjoint_base
class RowReader:
    def __init__(
        self,
        pages: object,
        fine: object,
        n_rows: int,
        kind: int,
        dim: int,
        inner: bool,
        unit: bool,
        signs: Floats,
        anchors: Floats,
    ) -> None: ...
    def read_points(self, tier: int, rows: Longs, out: Floats) -> None: ...
    def add_residuals(
        self,
        tier: int,
        rows: Longs,
        groups: Longs,
        centroids: Floats,
        caps: Doubles,
        sums: Doubles,
        moments: Doubles,
    ) -> None: ...
    def hash_rows(self, rows: Longs, out: Words) -> None: ...

def rotate(wide: int, points: Floats, signs: Floats, back: bool) -> None: ...
def encode_int8(
    wide: int, points: Floats, anchors: Floats, chosen: Ints, is_exact: bool, out: Words
) -> None: ...
