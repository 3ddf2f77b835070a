"""How often each sparse feature and each label occur together."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ..._kernels.arrays import Places, Sparse
from ..._linalg.products import csr_parts
from ..._util.locks import cached_property
from ...io.format import Csr, Field, Saved
from ._patches import replacing, spliced, with_width
from ._proposals import N_PROPOSED, Features, Proposal, lead
from ._sparse import Found, SparseRows, as_sparse, in_blocks, sliced


@dataclass(frozen=True, eq=False)
class Associations(Saved, name="FeatureLabels"):
    """For each sparse feature, its commonest labels, with the share of its rows that have them."""

    shares: Annotated[Sparse, Field("shares", Csr(np.float32, "features", "labels"))]

    @classmethod
    def of(cls, X: Sparse, Y: Sparse, n_threads: int) -> Self:
        labels, (starts, rows, ones) = SparseRows(Y), csr_parts(X.T)
        ones, counts = np.ones_like(ones), np.diff(starts).astype(np.float32)

        def shares(features: slice) -> Sparse:
            both, columns = labels.top(sliced((starts, rows, ones), features), 32)
            return as_sparse((both / (counts[features, None] + 2), columns), Y.shape[1])

        return cls(in_blocks(X.shape[1], shares, n_threads, 4096))

    def patched(self, X: Sparse, Y: Sparse, features: Places) -> "Associations":
        """With the shares of these features, and of any new ones, from all their rows."""
        features = np.union1d(features, np.arange(self.shares.shape[0], X.shape[1]))
        if not len(features):
            return Associations(with_width(self.shares, Y.shape[1]))
        fresh = Associations.of(X[:, features], Y, 1).shares
        return Associations(spliced(self.shares, replacing(features, X.shape[1]), fresh))

    @cached_property
    def _sparse(self) -> SparseRows:
        return SparseRows(self.shares)

    def likeliest(self, X: Sparse, k: int) -> Found:
        starts, features, values = csr_parts(X)
        return self._sparse.top((starts, features, np.abs(values)), k)

    def propose(self, X: Sparse) -> Proposal:
        starts, columns, values = csr_parts(X)
        weighted = starts, columns, np.abs(values)
        plain = starts, columns, np.ones_like(values)

        def features(candidates: Places) -> Features:
            total, largest = self._sparse.tally(plain, candidates).transpose(2, 0, 1)
            log_weighted = np.log(0.01 + self._sparse.tally(weighted, candidates))
            return {
                "score": largest,
                "log_sum": np.log(0.01 + total),
                "log_max": np.log(0.01 + largest),
                "log_weighted_sum": log_weighted[..., 0],
                "log_weighted_max": log_weighted[..., 1],
                "lead": lead(log_weighted[..., 0]),
                "log_length": np.log1p(np.diff(starts))[:, None],
            }

        return Proposal(self.likeliest(X, N_PROPOSED)[1], features)
