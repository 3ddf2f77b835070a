"""Sources of evidence. Each looks at some rows, proposes labels, and then gives clues about any.

A clue is one number about a row and a candidate label. A saved reranker has a weight for each
clue by its place, so their order is part of the file format.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places, Sparse
from ..._linalg.products import as_parts, csr_parts
from ..._linalg.rows import unit_rows
from ..._util.locks import cached_property
from ...io.format import Csr, Field, Saved
from ._lists import Found, Lists, as_sparse, in_blocks, sliced
from ._nearest import Nearest

N_PROPOSED = 64
_N_NEIGHBORS = 80


class Look(NamedTuple):
    proposed: Places  # for each row, best first; -1 is none
    clues: Callable[[Places], list[Floats]]  # the first is a rough chance, from 0 to 1


def lead(scores: Floats) -> Floats:
    """How far each candidate is behind the row's best."""
    return scores - scores.max(axis=1, keepdims=True)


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

    def look(self, X: Matrix, without: Places | None = None) -> Look:
        near, rows = self.neighbors(X, without)
        # The narrow vote counts only a neighbour's lead over the farthest one. Its last term keeps
        # rounding from deciding among neighbours at one distance.
        weights = near**3, (near - near[:, -1:] + 1e-3 * near) ** 3
        broad, narrow = (
            as_parts(w / np.maximum(w.sum(1, keepdims=True), 1e-30), rows) for w in weights
        )

        def clues(candidates: Places) -> list[Floats]:
            votes = [self._labels.tally(each, candidates)[..., 0] for each in (broad, narrow)]
            total, nearest = self._labels.tally(as_parts(near, rows), candidates).transpose(2, 0, 1)
            logs = [np.log(0.005 + each) for each in (*votes, total)]
            return [
                *votes,
                *logs,
                nearest,
                lead(nearest),
                lead(logs[0]),
                near[:, :1],
                near[:, 9:10],
            ]

        return Look(self._labels.top(broad, N_PROPOSED)[1], clues)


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

    def look(self, X: Matrix) -> Look:
        def clues(candidates: Places) -> list[Floats]:
            near = self.centres.similarities(X, candidates).clip(-1, 1)
            return [near, lead(near), np.sqrt(near.clip(0))]

        return Look(self.centres.find(X, N_PROPOSED, 10_000)[1], clues)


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

    def look(self, X: Sparse) -> Look:
        starts, features, values = csr_parts(X)
        weighted, plain = (
            (starts, features, np.abs(values)),
            (starts, features, np.ones_like(values)),
        )

        def clues(candidates: Places) -> list[Floats]:
            tallies = np.dstack([self._lists.tally(each, candidates) for each in (plain, weighted)])
            logs = np.log(0.01 + tallies).transpose(2, 0, 1)
            return [tallies[..., 1], *logs, lead(logs[2]), np.log1p(np.diff(starts))[:, None]]

        return Look(self.likeliest(X, N_PROPOSED)[1], clues)
