from ..arrays import Bytes, Floats, Longs

def compare(
    wide: int,
    queries: Floats,
    vectors: Bytes,
    kind: int,
    gaps: bool,
    candidates: Longs,
    out: Floats,
) -> None: ...
