from typing import final

import numpy as np
from numpy.typing import NDArray

from .sieve import Scratch

@final
class AsymmetricScan(Scratch):
    def __init__(
        self, tier_number: int, weights: NDArray[np.float64], skipped: NDArray[np.uint8], k: int
    ) -> None: ...
    def feed(self, codes: NDArray[np.uint64], first_row: int) -> int: ...
    def finish(self, costs: NDArray[np.float32], rows: NDArray[np.int64]) -> None: ...
