from ..arrays import Floats, Longs
from .rows import RowReader

def nearest_siblings(
    tier: int,
    reader: RowReader,
    rows: Longs,
    starts: Longs,
    stops: Longs,
    others: Longs,
    out: Floats,
) -> None: ...
