import numpy as np
from numpy.typing import NDArray

MAX_BATCH: int

def mine_triplets(
    distances: NDArray[np.int32],
    relation: NDArray[np.int8],
    n_candidates: int,
    random: NDArray[np.uint32],
    out: NDArray[np.int64],
) -> int: ...
def add_rows(
    values: NDArray[np.floating], rows: NDArray[np.int64], out: NDArray[np.floating]
) -> None: ...
