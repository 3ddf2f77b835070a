"""What a Tagger knows of a row: its candidate labels, and the clues for and against each.

A clue is one number about a row and a candidate. A saved reranker has a weight for each clue by its
place, so their order, which `Sources.evidence` sets, is part of the file format.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..._kernels.arrays import Floats, Matrix, Parts, Places, Sparse
from ..._kernels.tagging.votes import count_votes
from ..._linalg.products import add_and_select, as_parts, csr_parts
from ..._util.locks import cached_property
from ..._util.validation import check_int
from ...io.format import Csr, Field, Saved
from ..core import Landmarks, Ridge, Rows
from ._associations import Associations
from ._neighbors import Neighbors, Projection, Space

_N_NEIGHBORS = 40
# The two votes' shares of the blend that picks the candidates. The regression has the rest.
_LEARNED_SHARE, _RAW_SHARE = 0.25, 0.15
_BROAD, _NARROW, _SIMILARITY = range(3)  # what `_vote_weights` gives each neighbour
_FIRST_AND_TENTH = slice(0, 10, 9)


@dataclass(frozen=True)
class Evidence:
    blend: Floats  # for every label, a weighted sum of the regression and the two votes
    candidates: Places  # the best by that
    clues: Floats  # rows by candidates by clues; the first is the blend
    learned: Neighbors  # by predicted labels
    raw: Neighbors  # by features


@dataclass(frozen=True)
class Sources(Saved, name="Sources"):
    """Everything that was learned from the training rows, short of how to weigh it."""

    ridge: Annotated[Ridge, Field("ridge")]
    landmarks: Annotated[Landmarks | None, Field("landmarks")]
    rows: Annotated[Rows, Field("rows")]
    labels: Annotated[Sparse, Field("labels", Csr(np.float32, "rows", "labels"))]
    projection: Annotated[Projection, Field("projection")]
    space: Annotated[Space, Field("space")]
    associations: Annotated[Associations | None, Field("associations")]
    n_candidates: Annotated[int, Field("n_candidates")]

    def _check_values(self) -> None:
        check_int(self.n_candidates, "n_candidates", 1, self.labels.shape[1])

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.labels)

    @cached_property
    def counts(self) -> Floats:
        return np.bincount(self.labels.indices, minlength=self.labels.shape[1]).astype(np.float32)

    def evidence(self, X: Matrix) -> Evidence:
        """Of new rows, once weighted."""
        similarities, scores = self.rows.similarities(X), [self.ridge.scores(X)]
        if self.landmarks is not None:
            scores.append(self.landmarks.scores(similarities[:, self.landmarks.rows]))
        regression = averaged(scores)
        raw = add_and_select(similarities, _N_NEIGHBORS)
        learned = self.space.nearest(self.projection(regression), _N_NEIGHBORS)
        weights = _vote_weights(learned[0]), _vote_weights(raw[0])
        # Where no label stands out, the row's direction in the learned space is only noise.
        lead = (regression - self.projection.frequencies).max(axis=1, keepdims=True)
        trust = _LEARNED_SHARE * (4 * lead).clip(0, 1)
        shares = np.hstack([trust * weights[0][..., _BROAD], _RAW_SHARE * weights[1][..., _BROAD]])
        votes = as_parts(shares, np.hstack([learned[1], raw[1]]))
        blend = regression * (1 - _RAW_SHARE - trust).astype(np.float32)
        best, candidates = add_and_select(blend, self.n_candidates, (votes, self._parts))

        places = np.arange(len(best))[:, None], candidates
        counts = self.counts[candidates]
        # First the blend and each regression's score, plain and as logs, and the label's frequency.
        estimates = np.stack([best, *(each[places] for each in scores)], axis=2).clip(-0.5, 1.5)
        clues = [estimates, np.log(0.02 + np.maximum(estimates, 0)), np.log1p(counts)[..., None]]
        # Then from each kind of neighbour: the two votes, the similarity of the nearest one that
        # has the label, and the logs of the votes.
        for neighbors, each in zip((learned, raw), weights, strict=True):
            tally = self._tally(neighbors[1], each, candidates)
            clues += [tally, np.log(0.02 + tally[..., [_BROAD, _NARROW]])]
        if self.associations is not None:
            clues.append(self.associations.clues(X, candidates, counts))
        clues.append(_context(estimates[..., 0], weights))
        return Evidence(blend, candidates, np.concatenate(clues, axis=2), learned, raw)

    def _tally(self, neighbors: Places, weights: Floats, candidates: Places) -> Floats:
        out = np.zeros((*candidates.shape, weights.shape[2]), np.float32)
        slots = np.full(self.labels.shape[1], -1, np.int32)
        count_votes(*self._parts[:2], neighbors, weights, candidates, slots, out)
        return out


def averaged(scores: list[Floats]) -> Floats:
    return scores[0] if len(scores) == 1 else (scores[0] + scores[1]) / 2


def _vote_weights(similarities: Floats) -> Floats:
    """For each neighbour: its share of a broad vote and of a narrow one, and its similarity."""
    near = similarities.clip(0, 1)
    # The narrow vote counts only a neighbour's lead over the farthest one. Its last term keeps
    # rounding from deciding among neighbours at one distance.
    votes = np.stack([near, near - near[:, -1:] + 1e-3 * near], axis=2) ** 3
    return np.dstack([votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-30), near])


def _context(best: Floats, weights: tuple[Floats, Floats]) -> Floats:
    """A candidate's rank, how strong its rivals are, and how near the neighbours."""
    rank = np.log1p(np.arange(best.shape[1])).astype(np.float32)
    strongest, total = best[:, :1], np.log(0.1 + np.maximum(best, 0).sum(axis=1, keepdims=True))
    nearness = np.hstack([each[:, _FIRST_AND_TENTH, _SIMILARITY] for each in weights])
    return np.stack(np.broadcast_arrays(rank, strongest, total, *nearness.T[..., None]), axis=2)
