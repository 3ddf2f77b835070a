import numpy as np
from numpy.typing import NDArray

def fill_distances(
    tier_number: int, a: NDArray[np.uint64], b: NDArray[np.uint64], out: NDArray[np.int32]
) -> None: ...
