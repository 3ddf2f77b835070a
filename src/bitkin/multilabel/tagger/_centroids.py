"""The similarity of a row to each label's centroid, as in Rocchio's classifier."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import csr_parts
from ..._linalg.rows import unit_rows
from ...io.format import Field, Saved
from ._neighbors import NeighborIndex
from ._proposals import N_PROPOSED, Features, Proposal, lead
from ._sparse import SparseRows, as_sparse, in_blocks, sliced


def out_of_reach(vectors: Floats) -> Floats:
    """Move the rows of zeros, which stand for nothing, far from every row of about length 1."""
    vectors[~vectors.any(axis=1), 0] = 4
    return vectors


@dataclass(frozen=True, eq=False)
class LabelCentroids(Saved, name="Centroids"):
    """The direction of each label's rows: of sparse ones, only its largest features."""

    centres: Annotated[NeighborIndex, Field("centres", apart=True)]

    @classmethod
    def of(cls, X: Matrix, Y: Sparse, n_threads: int) -> Self:
        if not scipy.sparse.issparse(X):
            return cls(NeighborIndex.of(out_of_reach(unit_rows(Y.T @ X)), n_threads))
        rows, members = SparseRows(X), csr_parts(Y.T)

        def centres(labels: slice) -> Sparse:
            return unit_rows(as_sparse(rows.top(sliced(members, labels), 128), X.shape[1]))

        return cls(NeighborIndex(in_blocks(Y.shape[1], centres, n_threads)))

    def propose(self, X: Matrix) -> Proposal:
        def features(candidates: Places) -> Features:
            near = self.centres.similarities(X, candidates).clip(-1, 1)
            return {"score": near, "lead": lead(near), "root": np.sqrt(near.clip(0))}

        return Proposal(self.centres.find(X, N_PROPOSED, 10_000)[1], features)
