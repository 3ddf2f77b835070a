"""Sources of evidence. Each proposes labels for some rows, and then gives features of any label.

A feature here is one number about a row and a candidate label. A saved reranker knows each by its
name, so a name must keep its meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Floats, Matrix, Places, Sparse
from ..._linalg.products import as_parts, csr_parts
from ..._linalg.rows import squared_lengths, unit_rows
from ..._util.locks import cached_property
from ...io.format import Csr, Field, Saved
from ._neighbors import Nearest
from ._sparse import Found, Lists, as_sparse, in_blocks, sliced

N_PROPOSED = 64
_N_NEIGHBORS = 80


Features = dict[str, Floats]  # each has a row for each row, and a column for each candidate or one


class Proposal(NamedTuple):
    labels: Places  # for each row, best first; -1 is none
    features: Callable[[Places], Features]  # of any candidates; "score" is the source's own opinion


def lead(scores: Floats) -> Floats:
    """How far each candidate is behind the row's best."""
    return scores - scores.max(axis=1, keepdims=True)


def is_empty(X: Matrix) -> Array:
    """Which weighted rows have no feature that was seen in training."""
    return squared_lengths(X) == 0 if scipy.sparse.issparse(X) else np.zeros(len(X), bool)


def out_of_reach(vectors: Floats) -> Floats:
    """Move the rows of zeros, which stand for nothing, far from every row of about length 1."""
    vectors[~vectors.any(axis=1), 0] = 4
    return vectors


@dataclass(frozen=True, eq=False)
class Voters(Saved, name="Voters"):
    """The nearest training rows vote for their labels."""

    rows: Annotated[Nearest, Field("rows")]
    labels: Annotated[Sparse, Field("labels", Csr(np.float32, "items", "labels"))]

    @cached_property
    def _labels(self) -> Lists:
        return Lists(self.labels)

    def neighbors(self, X: Matrix, without: Places | None = None) -> Found:
        """`without` has each row's own place among the training rows."""
        near, rows = self.rows.find(X, _N_NEIGHBORS + 1, 20_000, _N_NEIGHBORS + 20)
        is_own = rows == (-2 if without is None else without[:, None])
        order = np.argsort(is_own, axis=1, kind="stable")[:, :-1]
        return np.take_along_axis(near, order, 1).clip(0, 1), np.take_along_axis(rows, order, 1)

    def propose(self, X: Matrix, without: Places | None = None) -> Proposal:
        near, rows = self.neighbors(X, without)
        # The narrow vote counts only a neighbour's lead over the farthest one. Its last term keeps
        # rounding from deciding among neighbours at one distance.
        weights = near**3, (near - near[:, -1:] + 1e-3 * near) ** 3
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


@dataclass(frozen=True, eq=False)
class Centroids(Saved, name="Centroids"):
    """The direction of each label's rows: of sparse ones, only its largest features."""

    centres: Annotated[Nearest, Field("centres", apart=True)]

    @classmethod
    def of(cls, X: Matrix, Y: Sparse, n_threads: int) -> Self:
        if not scipy.sparse.issparse(X):
            return cls(Nearest.of(out_of_reach(unit_rows(Y.T @ X)), n_threads))
        rows, members = Lists(X), csr_parts(Y.T)

        def centres(labels: slice) -> Sparse:
            return unit_rows(as_sparse(rows.top(sliced(members, labels), 128), X.shape[1]))

        return cls(Nearest(in_blocks(Y.shape[1], centres, n_threads)))

    def propose(self, X: Matrix) -> Proposal:
        def features(candidates: Places) -> Features:
            near = self.centres.similarities(X, candidates).clip(-1, 1)
            return {"score": near, "lead": lead(near), "root": np.sqrt(near.clip(0))}

        return Proposal(self.centres.find(X, N_PROPOSED, 10_000)[1], features)


@dataclass(frozen=True, eq=False)
class Associations(Saved, name="FeatureLabels"):
    """For each sparse feature, its commonest labels, with the share of its rows that have them."""

    shares: Annotated[Sparse, Field("shares", Csr(np.float32, "features", "labels"))]

    @classmethod
    def of(cls, X: Sparse, Y: Sparse, n_threads: int) -> Self:
        labels, (starts, rows, ones) = Lists(Y), csr_parts(X.T)
        ones, counts = np.ones_like(ones), np.diff(starts).astype(np.float32)

        def shares(features: slice) -> Sparse:
            both, columns = labels.top(sliced((starts, rows, ones), features), 32)
            return as_sparse((both / (counts[features, None] + 2), columns), Y.shape[1])

        return cls(in_blocks(X.shape[1], shares, n_threads, 4096))

    @cached_property
    def _lists(self) -> Lists:
        return Lists(self.shares)

    def likeliest(self, X: Sparse, k: int) -> Found:
        starts, features, values = csr_parts(X)
        return self._lists.top((starts, features, np.abs(values)), k)

    def propose(self, X: Sparse) -> Proposal:
        starts, columns, values = csr_parts(X)
        weighted = starts, columns, np.abs(values)
        plain = starts, columns, np.ones_like(values)

        def features(candidates: Places) -> Features:
            total, largest = self._lists.tally(plain, candidates).transpose(2, 0, 1)
            log_weighted = np.log(0.01 + self._lists.tally(weighted, candidates))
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
