"""Rows that can be added to in amortised constant time, while other threads read them."""

import math
import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from .._util.memory import aligned, require_memory
from .._util.threads import chunks

# From this size, Linux can grow a buffer by moving its pages, so that it never exists twice.
REMAP_BYTES = 2**26
_COPY_BYTES = 2**24  # between looks for Ctrl-C


class Buffer:
    """Its users keep count of the rows. A row that has been counted is never written again."""

    def __init__(self, rows: Array) -> None:
        """Start from these rows, without copying them or ever writing to them."""
        self._memory: Any = rows
        self._dtype, self._row_shape = rows.dtype, rows.shape[1:]
        self._row_bytes = rows.itemsize * math.prod(self._row_shape)
        self._capacity = len(rows)

    def first(self, n: int) -> Array:
        memory = self._memory
        if isinstance(memory, np.ndarray):
            return memory[:n]
        # This view pins the pages: while it lives, the map refuses to be resized.
        values = np.frombuffer(memory, self._dtype, n * self._row_bytes // self._dtype.itemsize)
        return values.reshape(n, *self._row_shape) if self._row_shape else values

    def append(self, n: int, rows: Array) -> None:
        """Write `rows` after the first n."""
        total = n + len(rows)
        if total > self._capacity:
            require_memory(total * self._row_bytes, f"An index of {total:,} rows")
            self._grow(n, max(total, n + n // 2))
        self._copy(rows, self.first(total)[n:])

    def _grow(self, n: int, capacity: int) -> None:
        n_bytes = capacity * self._row_bytes
        if isinstance(self._memory, mmap.mmap):
            with suppress(BufferError, OSError):  # a search holds a view, or there is no room
                self._memory.resize(n_bytes)
                self._capacity = capacity
                return
        if n_bytes < REMAP_BYTES or sys.platform != "linux" or self._dtype.hasobject:
            memory: Any = aligned((capacity, *self._row_shape), self._dtype)
            larger = memory
        else:
            memory = _new_map(n_bytes)
            larger = np.frombuffer(memory, self._dtype).reshape(capacity, *self._row_shape)
        self._copy(self.first(n), larger)
        self._memory, self._capacity = memory, capacity

    def _copy(self, source: Array, target: Array) -> None:
        for part in chunks(len(source), _COPY_BYTES // self._row_bytes):
            target[part] = source[part]


def _new_map(n_bytes: int) -> mmap.mmap:
    try:
        memory = mmap.mmap(-1, n_bytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise MemoryError(f"The index needs {n_bytes / 2**30:,.1f} GiB more.") from error
    with suppress(OSError):  # a kernel may be built without huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory
