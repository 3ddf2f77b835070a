"""The training data, as the products and sums that the solvers need.

`bitkin.distributed` has subclasses whose rows are on a cluster. Their products have a row for each
training row too, and stay there. So the solvers only pass such a product on: to a transposed
product, to `summed` or to `mapped`, or less another.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Doubles, Floats, Matrix, Places, Sparse
from ..._linalg.products import Operator, dense
from ..._util.estimators import row_blocks
from ..._util.locks import cached_property
from ..._util.threads import checkpoint

_MAX_MAGNITUDE = 1e12  # squares, and sums of them, must fit float32


def summed(function: Callable[..., Any], product: Any, *others: Any) -> Any:
    """The value of a function that is a sum over the rows."""
    if isinstance(product, np.ndarray):
        return function(product, *others)
    return product.summed(function, *others)


def mapped(
    function: Callable[..., tuple[Any, ...]], n_results: int, product: Any, *others: Any
) -> Any:
    """The results of a function that treats each row alone."""
    if isinstance(product, np.ndarray):
        return function(product, *others)
    return product.mapped(function, n_results, *others)


def largest_magnitude(X: Matrix) -> float:
    values = X.data if scipy.sparse.issparse(X) else X
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def check_range(largest: float, training: bool = False) -> None:
    """X's largest magnitude must suit float32 arithmetic."""
    if largest > _MAX_MAGNITUDE:
        raise ValueError(
            f"X holds {largest:g}, and the limit is {_MAX_MAGNITUDE:g}. Scale it down."
        )
    if training and 0 < largest < 1 / _MAX_MAGNITUDE:
        raise ValueError(f"All of X is below {1 / _MAX_MAGNITUDE:g}. Scale it up.")


def survey(X: Matrix) -> Doubles:
    """The values that are not zero, counted only in a dense X, and the sum of their squares.
    Those of separate rows add up, and `layout_of` decides from the total."""
    if scipy.sparse.issparse(X):
        return np.array([0, np.square(_canonical(X).data, dtype=float).sum()])
    blocks = (X[rows].astype(np.float32, copy=False) for rows in row_blocks(X))
    squares = sum(np.einsum("ij,ij->", block, block, dtype=float) for block in blocks)
    return np.array([np.count_nonzero(X), squares])


def layout_of(sums: Doubles, shape: tuple[int, int]) -> tuple[bool, float]:
    """Whether to hold X as sparse, and the length of a typical row."""
    return bool(sums[0] <= 0.2 * shape[0] * shape[1]), float(np.sqrt(sums[1] / shape[0])) or 1


def _canonical(X: Matrix) -> Sparse:
    X = scipy.sparse.csr_array(X.astype(np.float32))
    X.sum_duplicates()
    return X


class Design(Operator):
    """X with a last column for the intercept, which is as large as a typical row is long."""

    in_memory = True

    @classmethod
    def with_intercept(cls, X: Matrix, layout: tuple[bool, float] | None = None) -> "Design":
        sparse, length = layout or layout_of(survey(X), X.shape)
        column = np.full((X.shape[0], 1), length, np.float32)
        if not sparse:
            return cls(np.hstack([X, column], dtype=np.float32, casting="unsafe"))
        return cls(scipy.sparse.hstack([_canonical(X), scipy.sparse.csr_array(column)], "csr"))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def n_values(self) -> int:
        return self.matrix.size

    @cached_property
    def intercept(self) -> float:
        return float(self.matrix[0, -1])

    def rows(self, rows: Places) -> "Design":
        """`rows` is sorted, here and below."""
        return Design(self.matrix[rows])

    def sample(self, rows: Places) -> Matrix:
        """A few rows, in memory."""
        return self.matrix[rows]

    def gram_times(self, columns: Floats) -> Floats:
        return self.T @ (self @ columns)

    def gram(self, of_rows: bool) -> Doubles:
        """X'X, or with `of_rows` XX', in float64."""
        tall = self.matrix.T if of_rows else self.matrix
        if self.sparse and self.n_values < 0.05 * np.prod(self.shape):
            tall = tall.astype(np.float64)
            return (tall.T @ tall).toarray()
        tall = tall.tocsr() if self.sparse else tall
        gram = np.zeros((tall.shape[1],) * 2)
        for rows in row_blocks(tall, width=tall.shape[1] // 4):
            checkpoint()
            block = dense(tall[rows]).astype(np.float64)
            gram += block.T @ block
        return gram

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of X'X."""
        if self.sparse:
            return (self.matrix * self.matrix).sum(axis=0, dtype=float).astype(np.float32)
        return np.einsum("ij,ij->j", self.matrix, self.matrix, dtype=float).astype(np.float32)

    @cached_property
    def largest(self) -> Floats:
        """Each column's largest magnitude."""
        return dense(abs(self.matrix).max(axis=0)).ravel()

    def negligible(self, score: float) -> Floats:
        """For each feature, the weight that moves a row's score about this far if all of the
        row's weights are as large. The intercept's is 0."""
        reach = self.largest * np.float32(np.sqrt(self.n_values / self.shape[0]))
        weights = np.divide(score, reach, out=np.full_like(reach, np.inf), where=reach > 0)
        weights[-1] = 0
        return weights[:, None]


class Labels(Operator):
    """Y, as a float32 CSR array of 0 and 1."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def counts(self) -> Doubles:
        return np.bincount(self.matrix.indices, minlength=self.shape[1]).astype(np.float64)

    def rows(self, rows: Places) -> "Labels":
        return Labels(self.matrix[rows])

    def sample(self, rows: Places) -> Sparse:
        return self.matrix[rows]

    def columns(self, labels: Places) -> "Labels":
        return Labels(self.matrix[:, labels])

    def block(self, labels: slice) -> Floats:
        """A few columns, dense."""
        return self._by_column[:, labels].toarray(order="C")

    @cached_property
    def _by_column(self) -> Sparse:
        return self.matrix.tocsc()
