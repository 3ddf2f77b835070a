from typing import final

import numpy as np
from numpy.typing import NDArray

from .sieve import Sieve

@final
class Scan(Sieve):
    def __init__(
        self, tier_number: int, queries: NDArray[np.uint64], skipped: NDArray[np.uint8], k: int
    ) -> None: ...
    def finish(self, distances: NDArray[np.int32], rows: NDArray[np.int64]) -> None: ...

@final
class RangeScan(Sieve):
    def __init__(
        self,
        tier_number: int,
        queries: NDArray[np.uint64],
        skipped: NDArray[np.uint8],
        radius: int,
        after: NDArray[np.int64],
    ) -> None: ...
    def take(self) -> NDArray[np.uint64]: ...
