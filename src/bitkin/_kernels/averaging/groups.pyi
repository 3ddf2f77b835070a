from typing import Any

import numpy as np
from numpy.typing import NDArray

def add_moments(
    groups: NDArray[np.int64],
    values: NDArray[np.floating],
    weights: NDArray[np.float64] | None,
    table: NDArray[np.float64],
) -> None: ...
def number_keys(keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> NDArray[np.uint64]: ...
def hash_texts(
    offsets: NDArray[np.int64], data: NDArray[np.uint8], keys: NDArray[np.uint64]
) -> None: ...
def number_objects(keys: list[Any], numbers: NDArray[np.int64], seen: dict[Any, int]) -> None: ...
