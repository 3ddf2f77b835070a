"""The labels of the nearest training rows, as in k-nearest-neighbour classification."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..._kernels.arrays import Matrix, Places, Sparse
from ..._linalg.products import as_parts
from ..._util.locks import cached_property
from ...io.format import Csr, Field, Saved
from ._neighbors import NeighborIndex
from ._proposals import N_PROPOSED, Features, Proposal, lead
from ._sparse import Found, SparseRows
from ._svms import has_labels

_N_NEIGHBORS = 80


@dataclass(frozen=True, eq=False)
class NeighborVotes(Saved, name="Voters"):
    """The nearest training rows vote for their labels."""

    rows: Annotated[NeighborIndex, Field("rows")]
    labels: Annotated[Sparse, Field("labels", Csr(np.float32, "items", "labels"))]

    @cached_property
    def _labels(self) -> SparseRows:
        return SparseRows(self.labels)

    def neighbors(self, X: Matrix, hidden: Sparse | None = None) -> Found:
        """`hidden` has the training rows that each row must not see."""
        near, rows = self.rows.find(X, _N_NEIGHBORS + 1, 20_000, _N_NEIGHBORS + 20)
        if hidden is None:
            return near[:, :-1].clip(0, 1), rows[:, :-1]
        is_hidden = has_labels(hidden, rows) > 0
        order = np.argsort(is_hidden, axis=1, kind="stable")[:, :-1]
        near = np.take_along_axis(near.clip(0, 1), order, 1)
        # The places that are left over go to no row, at the distance of the farthest that stays.
        rows = np.take_along_axis(np.where(is_hidden, -1, rows), order, 1)
        return np.minimum.accumulate(near, axis=1) * (rows[:, :1] >= 0), rows

    def propose(self, X: Matrix, hidden: Sparse | None = None) -> Proposal:
        near, rows = self.neighbors(X, hidden)
        # The narrow vote counts only a neighbour's lead over the farthest one. Its last term keeps
        # rounding from deciding among neighbours at one distance.
        weights = near**3, (near - near[:, -1:] + 1e-3 * near) ** 3
        if hidden is not None:
            weights = weights[0] * (rows >= 0), weights[1] * (rows >= 0)
        broad, narrow = (
            as_parts(w / np.maximum(w.sum(1, keepdims=True), 1e-30), rows) for w in weights
        )

        def features(candidates: Places) -> Features:
            broad_vote, narrow_vote = (
                self._labels.tally(each, candidates)[..., 0] for each in (broad, narrow)
            )
            total, nearest = self._labels.tally(as_parts(near, rows), candidates).transpose(2, 0, 1)
            log_broad = np.log(0.005 + broad_vote)
            return {
                "score": broad_vote,
                "narrow": narrow_vote,
                "log_broad": log_broad,
                "log_narrow": np.log(0.005 + narrow_vote),
                "log_total": np.log(0.005 + total),
                "nearest": nearest,
                "nearest_lead": lead(nearest),
                "log_broad_lead": lead(log_broad),
                "first_similarity": near[:, :1],
                "tenth_similarity": near[:, 9:10],
            }

        return Proposal(self._labels.top(broad, N_PROPOSED)[1], features)
