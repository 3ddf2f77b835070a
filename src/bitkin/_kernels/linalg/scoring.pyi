import numpy as np
from numpy.typing import NDArray

def score_and_select(
    indptr: NDArray[np.int64],
    features: NDArray[np.int32],
    values: NDArray[np.float32],
    weight_indptr: NDArray[np.int64],
    labels: NDArray[np.int32],
    weights: NDArray[np.float32],
    scores: NDArray[np.float32],
    top_scores: NDArray[np.float32],
    top_labels: NDArray[np.int64],
) -> None: ...
