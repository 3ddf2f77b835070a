"""The training rows, kept so that a new row can be compared with them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Parts
from ..._linalg.products import add_and_select, csr_parts
from ..._linalg.rows import squared_lengths
from ..._util.locks import cached_property
from ...io.format import Dense, Field, Saved, dense_or_csr


@dataclass(frozen=True)
class TrainingRows(Saved, name="Rows"):
    """Weighted rows. A similarity is 1 - distance^2 / 2, which for unit rows is the cosine."""

    columns: Annotated[Matrix, Field("columns", *dense_or_csr("features", "rows"))]  # X'
    offsets: Annotated[Floats | None, Field("offsets", Dense(np.float32, "rows"), None)]

    @classmethod
    def of(cls, X: Matrix, unit: bool) -> Self:
        columns = X.T.tocsr() if scipy.sparse.issparse(X) else np.ascontiguousarray(X.T)
        return cls(columns, None if unit else (1 - squared_lengths(X) / 2).astype("f"))

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.columns)

    def similarities(self, X: Matrix) -> Floats:
        if isinstance(self.columns, np.ndarray):
            out = X @ self.columns
        else:
            out = np.zeros((X.shape[0], self.columns.shape[1]), np.float32)
            add_and_select(out, 0, (csr_parts(X), self._parts))
        if self.offsets is not None:
            out += self.offsets
            out -= squared_lengths(X)[:, None] / 2
        return out
