from typing import final

from typing_extensions import disjoint_base

from ..arrays import Bytes, Ints, Longs, Words

@disjoint_base
class Sieve:
    def __init__(self, tier_number: int, queries: Words, skipped: Bytes, limit: int) -> None: ...
    def feed(self, codes: Words, first_row: int) -> int: ...

@final
class Scan(Sieve):
    def __init__(self, tier_number: int, queries: Words, skipped: Bytes, k: int) -> None: ...
    def finish(self, distances: Ints, rows: Longs) -> None: ...

@final
class RangeScan(Sieve):
    def __init__(
        self, tier_number: int, queries: Words, skipped: Bytes, radius: int, after: Longs
    ) -> None: ...
    def take(self) -> Words: ...

def nearest_to_one(
    tier_number: int,
    query: Words,
    codes: Words,
    skipped: Bytes,
    k: int,
    distances: Ints,
    rows: Longs,
) -> None: ...
def find_keepers(tier_number: int, codes: Words, radius: int, out: Longs) -> None: ...
def fill_distances(tier_number: int, a: Words, b: Words, out: Ints) -> None: ...
