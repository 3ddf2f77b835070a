import numpy as np
from numpy.typing import NDArray

def count_votes(
    indptr: NDArray[np.int64],
    labels: NDArray[np.int32],
    neighbors: NDArray[np.int64],
    weights: NDArray[np.float32],
    candidates: NDArray[np.int64],
    slots: NDArray[np.int32],
    out: NDArray[np.float32],
) -> None: ...
def count_associations(
    indptr: NDArray[np.int64],
    features: NDArray[np.int32],
    values: NDArray[np.float32],
    pair_indptr: NDArray[np.int64],
    labels: NDArray[np.int32],
    pair_counts: NDArray[np.float32],
    feature_counts: NDArray[np.float32],
    rarities: NDArray[np.float32],
    label_counts: NDArray[np.float32],
    own_labels: NDArray[np.float32],
    own_row: float,
    candidates: NDArray[np.int64],
    slots: NDArray[np.int32],
    out: NDArray[np.float32],
) -> None: ...
