"""Short names for the types of the arrays that kernels, and all above them, pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Reals = NDArray[np.floating]
Signs = NDArray[np.int8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Unsigned = NDArray[np.uint32]
Words = NDArray[np.uint64]
Places = Longs  # the numbers of rows, columns or groups
Array = NDArray[Any]
Matrix = Any  # a 2-D NumPy array, or a SciPy matrix or array in CSR form
Sparse = Any  # a SciPy sparse array
Parts = tuple[Longs, Ints, Floats]  # a CSR matrix's row pointers, columns and values
