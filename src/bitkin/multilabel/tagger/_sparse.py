"""Sparse matrices as the kernels read them, and products that touch few of their entries."""

import threading
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Parts, Places, Sparse
from ..._kernels.tagging import sparse
from ..._linalg.products import csr_parts
from ..._util.threads import chunks, run_tasks

Found = tuple[Floats, Places]  # scores and their columns, best first; -1 is none
WHOLE = 1e12  # a budget that reads every entry

_scratch = threading.local()


def zeros(size: int, dtype: Any, use: str = "zeros") -> Array:
    """This thread's scratch array. Kernels leave it as zeros, so it is kept between calls, and
    scoring one row takes no time for each label."""
    if len(vars(_scratch).get(use, ())) < size + 1:
        vars(_scratch)[use] = np.zeros(size + 1, np.int32)
    return vars(_scratch)[use][: size + 1].view(dtype)


class SparseRows:
    """The rows of a sparse matrix."""

    def __init__(self, matrix: Matrix) -> None:
        self.parts, self.shape = csr_parts(matrix), matrix.shape

    @classmethod
    def by_column(cls, matrix: Sparse) -> Self:
        """An inverted index: a row for each column, with its largest entries first."""
        self = cls(matrix.T)
        columns, values = np.empty_like(self.parts[1]), np.empty_like(self.parts[2])
        sparse.sort_lists(self.parts, columns, values)
        self.parts = self.parts[0], columns, values
        return self

    def top(self, rows: Parts, k: int, budget: float = WHOLE) -> Found:
        """The k highest in each row of rows @ self."""
        shape, width = (len(rows[0]) - 1, k), self.shape[1]
        scores, columns = np.empty(shape, np.float32), np.empty(shape, np.int64)
        scratch = zeros(width, np.float32), zeros(width, np.int32, "touched")
        sparse.top_products(rows, self.parts, budget, *scratch, scores, columns)
        return scores, columns

    def tally(self, rows: Parts, columns: Places) -> Floats:
        """In these distinct columns of rows @ self: the sum, and its largest term."""
        out = np.zeros((*columns.shape, 2), np.float32)
        sparse.tally(rows, self.parts, columns, zeros(self.shape[1], np.int32), out)
        return out

    def products(self, rows: Parts, chosen: Places) -> Floats:
        """The product of each of `rows` with the chosen rows of this matrix."""
        out = np.empty(chosen.shape, np.float32)
        sparse.pair_products(rows, self.parts, chosen, zeros(self.shape[1], np.float32), out)
        return out


def sliced(parts: Parts, rows: slice) -> Parts:
    return parts[0][rows.start : rows.stop + 1], parts[1], parts[2]


def as_sparse(found: Found, width: int) -> Sparse:
    kept = (found[1] >= 0) & (found[0] != 0)
    return csr_of(found[0][kept], found[1][kept], kept.sum(axis=1), width)


def csr_of(values: Array, columns: Array, lengths: Array, width: int) -> Sparse:
    starts = np.append(0, lengths.cumsum()).astype(np.int32 if len(values) < 2**31 else np.int64)
    return scipy.sparse.csr_array(
        (values, columns.astype(np.int32, copy=False), starts), (len(lengths), width)
    )


def in_blocks(n_rows: int, make: Any, n_threads: int, size: int = 1024) -> Sparse:
    """Stack the sparse matrices that `make` gives for slices of the rows."""
    made: dict[int, Sparse] = {}
    run_tasks(
        lambda rows: made.update({rows.start: make(rows)}), [*chunks(n_rows, size)], n_threads
    )
    return scipy.sparse.vstack([made.pop(first) for first in sorted(made)], "csr")
