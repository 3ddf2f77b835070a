from typing import final

from ..arrays import Bytes, Ints, Longs, Unsigned, Words

def count_keys(codes: Words, start: int, width: int, counts: Unsigned) -> None: ...
def place_rows(
    codes: Words,
    first_row: int,
    table: int,
    stride: int,
    width: int,
    places: Unsigned,
    tables: Unsigned,
) -> None: ...

@final
class Prober:
    def __init__(
        self,
        tier_number: int,
        codes: Words,
        first_row: int,
        skipped: Bytes,
        offsets: Unsigned,
        rows: Unsigned,
        stride: int,
        scan_cost: float,
        gamble: float,
    ) -> None: ...
    def nearest(
        self, queries: Words, radii: Ints, distances: Ints, rows: Longs, finished: Bytes
    ) -> None: ...
    def within(
        self, queries: Words, first: int, radius: int, after: Longs, finished: Bytes
    ) -> tuple[int, Words]: ...
