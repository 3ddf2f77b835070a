from typing import final

import numpy as np
from numpy.typing import NDArray

def count_keys(
    codes: NDArray[np.uint64], start: int, width: int, counts: NDArray[np.uint32]
) -> None: ...
def place_rows(
    codes: NDArray[np.uint64],
    first_row: int,
    table: int,
    stride: int,
    width: int,
    places: NDArray[np.uint32],
    tables: NDArray[np.uint32],
) -> None: ...

@final
class Prober:
    def __init__(
        self,
        tier_number: int,
        codes: NDArray[np.uint64],
        first_row: int,
        skipped: NDArray[np.uint8],
        offsets: NDArray[np.uint32],
        rows: NDArray[np.uint32],
        stride: int,
        scan_cost: float,
        gamble: float,
    ) -> None: ...
    def nearest(
        self,
        queries: NDArray[np.uint64],
        radii: NDArray[np.int32],
        distances: NDArray[np.int32],
        rows: NDArray[np.int64],
        finished: NDArray[np.uint8],
    ) -> None: ...
    def within(
        self,
        queries: NDArray[np.uint64],
        first: int,
        radius: int,
        after: NDArray[np.int64],
        finished: NDArray[np.uint8],
    ) -> tuple[int, NDArray[np.uint64]]: ...
