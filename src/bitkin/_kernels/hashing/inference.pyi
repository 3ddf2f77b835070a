import numpy as np
from numpy.typing import NDArray

def infer_hinge(
    f: NDArray[np.floating],
    pos: NDArray[np.floating],
    neg: NDArray[np.floating],
    margin: float,
    g: NDArray[np.int8],
    g_pos: NDArray[np.int8],
    g_neg: NDArray[np.int8],
) -> None: ...
def infer_any_loss(
    f: NDArray[np.floating],
    pos: NDArray[np.floating],
    neg: NDArray[np.floating],
    loss: NDArray[np.float64],
    g: NDArray[np.int8],
    g_pos: NDArray[np.int8],
    g_neg: NDArray[np.int8],
) -> None: ...
