"""The Tagger and the tokeniser of format version 1, which loading puts in place of today's.

They only predict, and give the answers that they gave. This Tagger scores every label by a blend of
regressions and neighbours' votes, and reranks the best. Its reranker knows each feature by its
place, so the order in `Sources.evidence` is part of that format.
"""

from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from .._kernels.arrays import Array, Floats, Matrix, Parts, Places, Signs, Sparse
from .._kernels.linalg.linear import sparse_product
from .._kernels.tagging.votes import count_associations, count_votes
from .._linalg.products import add_and_select, as_parts, csr_parts
from .._util.locks import cached_property
from .._util.simd import wide_vectors
from .._util.validation import check_int
from ..io.format import Csr, Dense, Field, Saved
from ..search import FlatIndex, rescore
from ..search.codes import Codes, pack_bits, unpack_bits
from .core import Landmarks, Ridge, TrainingRows
from .tagger import Items, Reranker, is_empty

N_BITS = 512
_SHORTLIST = 200  # found by Hamming distance, and then rescored
_TOP_LABELS = 64  # that make up a row's place in the learned space
_N_NEIGHBORS = 40
# The two votes' shares of the blend that picks the candidates. The regression has the rest.
_LEARNED_SHARE, _RAW_SHARE = 0.25, 0.15
_BROAD, _NARROW, _SIMILARITY = range(3)  # what `_vote_weights` gives each neighbour
_FIRST_AND_TENTH = slice(0, 10, 9)
# The reranker scores only the candidates. Among the other labels, the log-odds fall by this much
# for each unit by which a label's blended score is below the last candidate's.
_FALL = 20

Neighbors = tuple[Floats, Places]  # similarities and rows, nearest first; -1 is no row


@dataclass(frozen=True)
class Projection(Saved, name="Projection"):
    """Maps label scores to the "learned space", where rows with like predictions are near.

    Each label has a random vector of -1 and +1, its `corners`. A row's point is the sum of those,
    each weighted by its label's rarity, and by how far its score exceeds its frequency.
    """

    corners: Annotated[Codes, Field("corners", Dense(np.uint64, "labels", N_BITS // 64))]
    label_weights: Annotated[Floats, Field("label_weights", Dense(np.float32, "labels"))]
    frequencies: Annotated[Floats, Field("frequencies", Dense(np.float32, "labels"))]

    @cached_property
    def _matrix(self) -> Floats:
        signs = 2 * unpack_bits(self.corners, N_BITS).astype(np.float32) - 1
        return signs * self.label_weights[:, None]

    def __call__(self, scores: Floats) -> Floats:
        excess = scores - self.frequencies
        if scores.shape[1] <= 4 * _TOP_LABELS:
            return excess @ self._matrix
        best, labels = add_and_select(excess, _TOP_LABELS)
        out = np.empty((len(scores), N_BITS), np.float32)
        sparse_product(wide_vectors(), *as_parts(best, labels), self._matrix, out)
        return out


@dataclass(frozen=True)
class Space(Saved, name="Space"):
    """The training rows in the learned space."""

    index: Annotated[FlatIndex, Field("index")]
    vectors: Annotated[Signs, Field("vectors", Dense(np.int8, "rows", N_BITS))]

    def nearest(self, queries: Floats, k: int) -> Neighbors:
        shortlist = self.index.search(pack_bits(queries), _SHORTLIST, n_threads=1)[1]
        distances, rows = rescore(queries, self.vectors, shortlist, k, n_threads=1)
        return 1 - distances, rows


@dataclass(frozen=True)
class CoOccurrences(Saved, name="Associations"):
    """How often each sparse feature and each label occur together."""

    # The rows that have both, where those are 2 or more.
    pairs: Annotated[Sparse, Field("pairs", Csr(np.float32, "features", "labels"))]
    feature_counts: Annotated[Floats, Field("feature_counts", Dense(np.float32, "features"))]
    rarities: Annotated[Floats, Field("rarities", Dense(np.float32, "features"))]

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.pairs)

    def features(self, X: Sparse, candidates: Places, counts: Floats) -> Floats:
        """`counts` has each candidate's rows."""
        out = np.zeros((*candidates.shape, 4), np.float32)
        known = *csr_parts(X), *self._parts, self.feature_counts, self.rarities, counts
        slots = np.full(self.pairs.shape[1], -1, np.int32)
        count_associations(*known, np.zeros_like(counts), 0, candidates, slots, out)
        return np.sqrt(out)


@dataclass(frozen=True)
class Evidence:
    blend: Floats  # for every label, a weighted sum of the regression and the two votes
    candidates: Places  # the best by that
    features: Floats  # rows by candidates by features; the first is the blend
    learned: Neighbors  # by predicted labels
    raw: Neighbors  # by features


@dataclass(frozen=True)
class Sources(Saved, name="Sources"):
    """Everything that was learned from the training rows, short of how to weigh it."""

    ridge: Annotated[Ridge, Field("ridge")]
    landmarks: Annotated[Landmarks | None, Field("landmarks")]
    rows: Annotated[TrainingRows, Field("rows")]
    labels: Annotated[Sparse, Field("labels", Csr(np.float32, "rows", "labels"))]
    projection: Annotated[Projection, Field("projection")]
    space: Annotated[Space, Field("space")]
    associations: Annotated[CoOccurrences | None, Field("associations")]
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
        regression = _averaged(scores)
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
        features = [estimates, np.log(0.02 + np.maximum(estimates, 0)), np.log1p(counts)[..., None]]
        # Then from each kind of neighbour: the two votes, the similarity of the nearest one that
        # has the label, and the logs of the votes.
        for neighbors, each in zip((learned, raw), weights, strict=True):
            tally = self._tally(neighbors[1], each, candidates)
            features += [tally, np.log(0.02 + tally[..., [_BROAD, _NARROW]])]
        if self.associations is not None:
            features.append(self.associations.features(X, candidates, counts))
        features.append(_context(estimates[..., 0], weights))
        return Evidence(blend, candidates, np.concatenate(features, axis=2), learned, raw)

    def _tally(self, neighbors: Places, weights: Floats, candidates: Places) -> Floats:
        out = np.zeros((*candidates.shape, weights.shape[2]), np.float32)
        slots = np.full(self.labels.shape[1], -1, np.int32)
        count_votes(*self._parts[:2], neighbors, weights, candidates, slots, out)
        return out


def _averaged(scores: list[Floats]) -> Floats:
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


def _refuse_updates(*_: object) -> NoReturn:
    raise ValueError("This model was saved in format version 1, and only predicts. Fit it again.")


@dataclass(frozen=True)
class BlendedModel(Saved, name="TaggerModel1"):
    """It answers as `tagger.Model` does, with every label for a candidate."""

    sources: Annotated[Sources, Field("sources")]
    # How many of a row's labels were not among those reranked, on average.
    missed: Annotated[float, Field("missed")]

    meanings = None
    updatable = _refuse_updates

    @property
    def n_candidates(self) -> int:
        return self.sources.labels.shape[1]

    @property
    def n_records(self) -> int:
        return self.sources.labels.shape[0]

    @property
    def width(self) -> int:
        return max(4096, self.n_candidates)

    def logits(self, items: Items, reranker: Reranker) -> tuple[Places, Floats, Array]:
        """The labels that are not reranked share those that are missed in an average row, and stay
        below the weakest that is."""
        seen = self.sources.evidence(items.X)
        reranked = reranker(seen.features)
        rows, logits = np.arange(len(reranked))[:, None], seen.blend
        logits -= logits[rows, seen.candidates[:, -1:]]
        logits *= _FALL
        logits[rows, seen.candidates] = 0
        total = np.exp(np.maximum(logits, -50)).sum(axis=1, keepdims=True) - (reranked.shape[1] - 1)
        weakest = reranked.min(axis=1, keepdims=True)
        logits += np.minimum(np.log(self.missed / total), weakest - 0.1)
        logits[rows, seen.candidates] = reranked
        return np.tile(np.arange(self.n_candidates), (len(rows), 1)), logits, is_empty(items.X)

    def reasons(self, x: Matrix, labels: Places) -> tuple[Matrix, Neighbors, Sparse]:
        """A neighbour of both kinds has the larger of its two similarities."""
        seen = self.sources.evidence(x)
        similarities = np.append(seen.learned[0], seen.raw[0])
        rows = np.append(seen.learned[1], seen.raw[1])
        voters, places = np.unique(rows[rows >= 0], return_inverse=True)
        nearest = np.zeros(len(voters), np.float32)
        np.maximum.at(nearest, places, np.minimum(similarities[rows >= 0], 1))
        return self.sources.ridge.weights[:, labels].T, (nearest, voters), self.sources.labels


@dataclass(frozen=True)
class CountVocabulary(Saved, name="CountVocabulary"):
    """It answers as `text.Vocabulary` does, through scikit-learn's CountVectorizer."""

    terms: Annotated[Array, Field("terms", Dense(np.object_, "features"))]
    options: Annotated[dict[str, Any], Field("options", dict)]

    extended = _refuse_updates

    @cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(vocabulary=self.terms.tolist(), dtype=np.float32, **self.options)

    def read(self, texts: list[str]) -> tuple[Sparse, list[str]]:
        return self._counter.transform(texts), texts
