"""The feature matrix with its intercept, as the products that the solvers need."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from .._kernels.linear import sparse_product
from .._kernels.scoring import score_and_select
from .._util.estimators import Matrix, row_blocks
from .._util.simd import wide_vectors

Floats = NDArray[np.float32]
Places = NDArray[np.int64]
Sparse = Any  # a SciPy sparse array
Parts = tuple[Places, NDArray[np.int32], Floats]

_MAX_MAGNITUDE = 1e12  # squares, and sums of them, must fit float32


def aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array that starts on a cache line, so that fetching a row takes the fewest."""
    size = shape[0] * shape[1]
    buffer = np.empty(size + 16, np.float32)
    first = -buffer.__array_interface__["data"][0] % 64 // 4
    return buffer[first : first + size].reshape(shape)


class Operator:
    """A dense or sparse matrix that multiplies dense float32 columns, without the GIL."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.sparse = matrix, scipy.sparse.issparse(matrix)
        self._parts = csr_parts(matrix) if self.sparse else None

    def __matmul__(self, columns: NDArray[Any]) -> Floats:
        columns = np.ascontiguousarray(columns, np.float32)
        if self._parts is None:
            return self.matrix @ columns
        out = aligned((self.matrix.shape[0], columns.shape[1]))
        sparse_product(wide_vectors(), *self._parts, columns, out)
        return out

    @cached_property
    def T(self) -> "Operator":
        return Operator(self.matrix.T)


def csr_parts(matrix: Matrix) -> Parts:
    """The arrays of a CSR form, in the types that the kernels take."""
    if getattr(matrix, "format", None) != "csr":
        matrix = scipy.sparse.csr_array(matrix)
    return (
        np.ascontiguousarray(matrix.indptr, np.int64),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.data, np.float32),
    )


def as_parts(values: NDArray[Any], columns: Places) -> Parts:
    """The CSR matrix that has these values in these columns of each row, where -1 is none."""
    return (
        np.arange(len(values) + 1) * values.shape[1],
        np.maximum(columns, 0).astype(np.int32).ravel(),
        np.where(columns < 0, 0, values).astype(np.float32, copy=False).ravel(),
    )


def add_and_select(
    scores: Floats, k: int, product: tuple[Parts, Parts] | None = None
) -> tuple[Floats, Places]:
    """Add a product of two CSR matrices to `scores`. Give each row's k best, or for k = 0 all."""
    if product is None:
        nothing = (
            np.zeros(len(scores) + 1, np.int64),
            np.empty(0, np.int32),
            np.empty(0, np.float32),
        )
        product = nothing, nothing
    best, places = np.empty((len(scores), k), np.float32), np.empty((len(scores), k), np.int64)
    score_and_select(*product[0], *product[1], scores, best, places)
    return best if k else scores, places


def sparse_columns(dense: Floats) -> Sparse:
    places = np.flatnonzero(dense != 0)
    rows, columns = np.divmod(places.astype(np.int32), dense.shape[1])
    return scipy.sparse.csc_array((dense.ravel()[places], (rows, columns)), dense.shape)


def check_range(X: Matrix, training: bool = False) -> None:
    """X must suit float32 arithmetic."""
    values = X.data if scipy.sparse.issparse(X) else X
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest > _MAX_MAGNITUDE:
        raise ValueError(
            f"X holds {largest:g}, and the limit is {_MAX_MAGNITUDE:g}. Scale it down."
        )
    if training and 0 < largest < 1 / _MAX_MAGNITUDE:
        raise ValueError(f"All of X is below {1 / _MAX_MAGNITUDE:g}. Scale it up.")


class Design(Operator):
    """X with a last column for the intercept, which is as large as a typical row is long."""

    @classmethod
    def with_intercept(cls, X: Matrix) -> "Design":
        if not scipy.sparse.issparse(X) and np.count_nonzero(X) > 0.2 * X.size:
            matrix = np.zeros((X.shape[0], X.shape[1] + 1), np.float32)
            matrix[:, :-1] = X
            matrix[:, -1] = np.sqrt(np.einsum("ij,ij->", matrix, matrix, dtype=float) / len(X)) or 1
            return cls(matrix)
        X = scipy.sparse.csr_array(X.astype(np.float32))
        X.sum_duplicates()
        length = np.sqrt(np.square(X.data, dtype=float).sum() / X.shape[0]) or 1
        column = scipy.sparse.csr_array(np.full((X.shape[0], 1), length, np.float32))
        return cls(scipy.sparse.hstack([X, column], format="csr"))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def n_values(self) -> int:
        return self.matrix.size

    @cached_property
    def intercept(self) -> float:
        return float(self.matrix[0, -1])

    def rows(self, rows: NDArray[Any]) -> "Design":
        return Design(self.matrix[rows])

    def dense_rows(self, rows: NDArray[Any]) -> Floats:
        return self.matrix[rows].toarray() if self.sparse else self.matrix[rows]

    def gram_times(self, columns: Floats) -> Floats:
        return self.T @ (self @ columns)

    def gram(self, of_rows: bool) -> NDArray[np.float64]:
        """X'X, or with `of_rows` XX', in float64."""
        tall = self.matrix.T if of_rows else self.matrix
        if self.sparse and self.n_values < 0.05 * np.prod(self.shape):
            tall = tall.astype(np.float64)
            return (tall.T @ tall).toarray()
        tall = tall.tocsr() if self.sparse else tall
        gram = np.zeros((tall.shape[1],) * 2)
        for rows in row_blocks(tall, width=tall.shape[1] // 4):
            block = (tall[rows].toarray() if self.sparse else tall[rows]).astype(np.float64)
            gram += block.T @ block
        return gram

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of X'X."""
        if self.sparse:
            return (self.matrix * self.matrix).sum(axis=0, dtype=float).astype(np.float32)
        return np.einsum("ij,ij->j", self.matrix, self.matrix, dtype=float).astype(np.float32)

    def negligible(self, score: float) -> Floats:
        """For each feature, the weight that moves a row's score about this far if all of the
        row's weights are as large. The intercept's is 0."""
        largest = abs(self.matrix).max(axis=0)
        largest = largest.toarray().ravel() if self.sparse else largest
        reach = largest * np.float32(np.sqrt(self.n_values / self.shape[0]))
        weights = np.divide(score, reach, out=np.full_like(reach, np.inf), where=reach > 0)
        weights[-1] = 0
        return weights[:, None]
