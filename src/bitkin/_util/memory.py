"""Refusing what cannot fit, before the system grants it and then kills the process."""

import math
import os
import sys

import numpy as np
from numpy.typing import DTypeLike

from .._kernels.arrays import Array
from .limits import memory_quotas

_SMALL_BYTES = 2**24  # not worth asking the system about


def memory_limit() -> int:
    """The least of the machine's memory, the container's, and the process's address space."""
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX, which starts with its own size
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return min(status[1], status[3])  # the physical memory, and what the process may commit
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *memory_quotas()]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def require_memory(n_bytes: float, what: str) -> None:
    if n_bytes > _SMALL_BYTES and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB, "
            f"but this process can have {limit / 2**30:,.1f} GiB."
        )


def fits_easily(n_bytes: int) -> bool:
    return n_bytes < memory_limit() / 4


def allocate(shape: tuple[int, ...], dtype: DTypeLike, what: str = "The result") -> Array:
    """An uninitialised array, or a `MemoryError` with the size needed."""
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, f"{what}, of shape {shape},")
    return np.empty(shape, dtype)


def aligned(shape: tuple[int, ...], dtype: DTypeLike, what: str = "An array") -> Array:
    """The same, but from the start of a cache line, so that no vector straddles two."""
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    require_memory(size * itemsize, f"{what}, of shape {shape},")
    memory = np.empty(size + 64 // itemsize, dtype)
    first = -memory.ctypes.data % 64 // itemsize
    return memory[first : first + size].reshape(shape)
