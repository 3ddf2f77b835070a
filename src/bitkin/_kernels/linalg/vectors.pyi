import numpy as np
from numpy.typing import NDArray

def compare(
    wide: bool,
    queries: NDArray[np.float32],
    vectors: NDArray[np.uint8],
    kind: int,
    gaps: bool,
    candidates: NDArray[np.int64],
    out: NDArray[np.float32],
) -> None: ...
