import numpy as np
from numpy.typing import NDArray

def admm_update(
    wide: bool, product: NDArray[np.float32], state: NDArray[np.float32], threshold: float
) -> tuple[float, float]: ...
