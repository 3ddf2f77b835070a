from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]

def sparse_product(
    wide: bool,
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    data: _Floats,
    dense: _Floats,
    out: _Floats,
) -> None: ...
def add_shifts(q: _Floats, p: _Floats, shifts: _Floats, sums: _Floats) -> None: ...
def step_residual(
    r: _Floats, q: _Floats, steps: _Floats, diagonal: _Floats, shifts: _Floats, sums: _Floats
) -> None: ...
def step_direction(
    x: _Floats,
    p: _Floats,
    r: _Floats,
    steps: _Floats,
    ratios: _Floats,
    diagonal: _Floats,
    shifts: _Floats,
) -> None: ...
def add_column_norms(
    x: _Floats, absolute: NDArray[np.float64], squared: NDArray[np.float64]
) -> None: ...
