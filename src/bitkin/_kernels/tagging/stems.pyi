from ..arrays import Bytes, Floats, Ints, Longs

def find_stems(
    texts: Bytes,
    ends: Longs,
    words: Bytes,
    entries: Longs,
    buckets: Longs,
    shift: int,
    slots: Ints,
    starts: Longs,
    found: Ints,
    facts: Floats,
) -> None: ...
