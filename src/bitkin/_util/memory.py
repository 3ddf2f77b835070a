"""Refusing what cannot fit, before the system grants it and then kills the process."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

PHYSICAL_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def require_memory(n_bytes: int, what: str) -> None:
    if n_bytes > PHYSICAL_BYTES:
        raise MemoryError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB, "
            f"but this machine has {PHYSICAL_BYTES / 2**30:,.1f} GiB."
        )


def allocate(shape: tuple[int, ...], dtype: DTypeLike, what: str = "The result") -> NDArray[Any]:
    """An uninitialised array, or a `MemoryError` with the size needed."""
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, f"{what}, of shape {shape},")
    return np.empty(shape, dtype)
