"""Products of sparse and dense float32 matrices, through the kernels."""

import numpy as np
import scipy.sparse

from .._kernels.arrays import Array, Floats, Matrix, Parts, Places, Sparse
from .._kernels.linalg.linear import sparse_product
from .._kernels.linalg.scoring import score_and_select
from .._util.locks import cached_property
from .._util.memory import aligned
from .._util.simd import wide_vectors
from .._util.threads import checkpoint, even_parts

_STEP = 2**27  # multiplications between looks for Ctrl-C


class Operator:
    """A dense or sparse matrix that multiplies dense float32 columns, without the GIL."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.sparse = matrix, scipy.sparse.issparse(matrix)
        self._parts = csr_parts(matrix) if self.sparse else None

    def __matmul__(self, columns: Array) -> Floats:
        columns = np.ascontiguousarray(columns, np.float32)
        if self._parts is None and columns.shape[1] == 1:
            # With one column, BLAS would round a row differently by its place in the matrix.
            return np.einsum("ij,jk->ik", self.matrix, columns)
        if self._parts is None:
            return self.matrix @ columns
        out = aligned((self.matrix.shape[0], columns.shape[1]), np.float32, "A product")
        indptr, indices, data = self._parts
        for rows in even_parts(len(out), len(data) * columns.shape[1] // _STEP + 1):
            checkpoint()
            part = indptr[rows.start : rows.stop + 1]
            sparse_product(wide_vectors(), part, indices, data, columns, out[rows])
        return out

    @cached_property
    def T(self) -> "Operator":
        return Operator(self.matrix.T)


def product_by_rows(rows: Matrix, columns: Floats) -> Floats:
    """A row's result does not depend on the other rows, to the bit, so neither do its ties.

    BLAS sums in another order for another shape. In float64 that is far below float32's last digit.
    """
    if scipy.sparse.issparse(rows):
        return Operator(rows) @ columns
    return (rows.astype(np.float64) @ columns.astype(np.float64)).astype(np.float32)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def csr_parts(matrix: Matrix) -> Parts:
    """The arrays of a CSR form, in the types that the kernels take."""
    if getattr(matrix, "format", None) != "csr":
        matrix = scipy.sparse.csr_array(matrix)
    arrays = matrix.indptr, matrix.indices, matrix.data
    indptr, indices, data = map(np.ascontiguousarray, arrays, (np.int64, np.int32, np.float32))
    return indptr, indices, data


def as_parts(values: Array, columns: Places) -> Parts:
    """The CSR matrix that has these values in these columns of each row, where -1 is none."""
    indices = np.maximum(columns, 0).astype(np.int32).ravel()
    data = np.where(columns < 0, 0, values).astype(np.float32, copy=False).ravel()
    return np.arange(len(values) + 1) * values.shape[1], indices, data


def add_and_select(
    scores: Floats, k: int, product: tuple[Parts, Parts] | None = None
) -> tuple[Floats, Places]:
    """Add a product of two CSR matrices to `scores`. Give each row's k best, or for k = 0 all."""
    if product is None:
        nothing = np.zeros(len(scores) + 1, np.int64), np.empty(0, np.int32), np.empty(0, "f")
        product = nothing, nothing
    best, places = np.empty((len(scores), k), np.float32), np.empty((len(scores), k), np.int64)
    score_and_select(*product[0], *product[1], scores, best, places)
    return best if k else scores, places


def sparse_columns(dense: Floats) -> Sparse:
    places = np.flatnonzero(dense != 0)
    rows, columns = np.divmod(places.astype(np.int32), dense.shape[1])
    return scipy.sparse.csc_array((dense.ravel()[places], (rows, columns)), dense.shape)
