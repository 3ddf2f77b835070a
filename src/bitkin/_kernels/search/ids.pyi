import numpy as np
from numpy.typing import NDArray

def insert_rows(slots: NDArray[np.int64], ids: NDArray[np.int64], first: int) -> None: ...
def find_rows(
    slots: NDArray[np.int64],
    ids: NDArray[np.int64],
    removed: NDArray[np.uint8],
    wanted: NDArray[np.int64],
    out: NDArray[np.int64],
) -> None: ...
def find_set_bits(
    words: NDArray[np.uint64], ranks: NDArray[np.int64], out: NDArray[np.int64]
) -> None: ...
