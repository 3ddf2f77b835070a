import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Scratch: ...

@disjoint_base
class Sieve(Scratch):
    def __init__(
        self, tier_number: int, queries: NDArray[np.uint64], skipped: NDArray[np.uint8], limit: int
    ) -> None: ...
    def feed(self, codes: NDArray[np.uint64], first_row: int) -> int: ...
