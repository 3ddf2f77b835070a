"""Whether 9 bits are enough: exact copies of the rows for which they are not, and the recall that
quantisation still loses. Both are judged as rows arrive, while the given vectors are at hand."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from .._kernels.arrays import Array, Doubles, Longs
from .._kernels.vectors.search import Searcher
from .._kernels.vectors.siblings import nearest_siblings
from .._util.simd import tier_number
from .._util.threads import chunks
from ..io.format import Dense, Field, Saved
from ..storage import EXTENT_ROWS, Selection
from ._checks import checked_rows
from ._stored import StoredVectors
from ._tuning import (
    KS,
    LOSS_QUERIES,
    MAX_TIGHT_RATIO,
    SIBLINGS,
    TIGHT_RATIO,
    TIGHT_SHARE,
    TOLERATED_LOSS,
)
from ._work import Work

_RATIOS = np.geomspace(TIGHT_RATIO, MAX_TIGHT_RATIO, 8)
_MEMORY = 2048  # the latest rows, that weigh most in a running mean


@dataclass(frozen=True, eq=False)
class Precision(Saved, name="Precision"):
    # Running means over the latest rows: the share that had a sibling within each of _RATIOS, and
    # the loss that is expected of the others.
    tight: Annotated[Doubles, Field("tight", Dense(np.float64, 2, len(_RATIOS)))]
    losses: Annotated[Doubles, Field("losses", Dense(np.float64, len(KS)))]  # of recall, at each k
    n_queries: Annotated[float, Field("n_queries")]  # that those rest on
    credit: Annotated[float, Field("credit")]  # the queries that are due

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((2, len(_RATIOS))), np.zeros(len(KS)), 0.0, 0.0)

    def loss_at(self, k: int) -> float:
        return float(np.interp(np.log(k), np.log(KS), self.losses))

    def choose(self, ratios: Array, n_before: int) -> tuple[Self, Array]:
        """Which new rows get exact copies, given their nearest siblings' distances over their own
        quantisation errors. Two rows change places for about 0.45 / ratio of the queries."""
        is_within = ratios < _RATIOS[:, None]
        losses = np.where(is_within, 0, 0.45 / np.maximum(ratios, 1)).mean(axis=1)
        weight = len(ratios) / (len(ratios) + min(n_before, _MEMORY))
        tight = (1 - weight) * self.tight + weight * np.array([is_within.mean(axis=1), losses])
        level = min(int((tight[1] > TOLERATED_LOSS).sum()), len(_RATIOS) - 1)
        is_for_all = tight[0, level] >= TIGHT_SHARE and len(ratios) < n_before
        return replace(self, tight=tight), is_within[level] | is_for_all

    def measured(
        self,
        searcher: Searcher,
        selection: Selection,
        stored: StoredVectors,
        vectors: Array,
        work: Work,
    ) -> Self:
        """With the loss measured on some of these vectors, the last rows, if that is due."""
        credit = self.credit + min(LOSS_QUERIES / selection.n_rows, 1) * len(vectors)
        if (n := min(int(credit), len(vectors))) < min(8, len(vectors)) or selection.n_rows < 3:
            return replace(self, credit=min(credit, 8))
        chosen = np.sort(work.rng.choice(len(vectors), n, replace=False))
        # A row with many copies would be slow to search for again and again.
        chosen = (
            stored.distinct(chosen + stored.size - len(vectors))[0] - stored.size + len(vectors)
        )
        credit, n = credit - n, len(chosen)
        parts = chunks(n, 2**14 // stored.codec.width)
        lost = sum(
            _lost(searcher, selection, stored, vectors, chosen[part], work) for part in parts
        )
        weight = min(self.n_queries, LOSS_QUERIES) * (1 - len(vectors) / selection.n_rows)
        losses = (weight * self.losses + lost) / (weight + n)
        return replace(self, losses=losses, n_queries=weight + n, credit=min(credit, 8))


def sibling_ratios(
    stored: StoredVectors, rows: Longs, others: Longs, groups: Longs, work: Work
) -> Array:
    """For each of `rows`, which rise: the distance to the nearest of `others` in its own group,
    over its quantisation error. `others` hold all the rows, and come group by group."""
    places = np.flatnonzero(others >= rows[0])
    edges = np.append(0, np.bincount(groups).cumsum())
    starts = np.maximum(edges[groups[places]], places - SIBLINGS // 2)
    stops = np.minimum(edges[groups[places] + 1], starts + SIBLINGS)
    codec, ratios = replace(stored.codec, metric="euclidean"), np.empty(len(rows))
    reader = codec.reader(stored.rows, stored.size)

    def compare(part: slice) -> None:
        own, squares = others[places[part]], np.empty(part.stop - part.start, np.float32)
        nearest_siblings(tier_number(), reader, own, starts[part], stops[part], others, squares)
        errors = stored.codec.quantisation_error(stored.rows.take(own)) * codec.width**0.5
        ratios[own - rows[0]] = np.sqrt(squares.clip(0)) / np.maximum(errors, 1e-30)

    seconds = 3e-11 * codec.width * float((stops - starts).mean() + 30)
    work._replace(verbose=False).share(len(places), compare, seconds, "", "")
    return ratios


def with_exact_copies(stored: StoredVectors, vectors: Array, chosen: Longs) -> StoredVectors:
    """Of some of these vectors, which are the last rows."""
    fine, first = stored.fine, stored.size - len(vectors)
    for part in chunks(len(chosen), EXTENT_ROWS):
        given = checked_rows(vectors, chosen[part], stored.codec.metric, "vectors")
        fine = fine.appended(first + chosen[part], stored.codec.fine.encode_floats(*given))
    return replace(stored, fine=fine)


def _lost(
    searcher: Searcher,
    selection: Selection,
    stored: StoredVectors,
    vectors: Array,
    chosen: Longs,
    work: Work,
) -> Doubles:
    """The shares of the true neighbours that the chosen vectors miss, summed, at each k.

    The truth of a new row is its given vector. An older row's is gone, and noise stands in for it.
    """
    codec, first = stored.codec, stored.size - len(vectors)
    queries, k = checked_rows(vectors, chosen, codec.metric, "vectors")[0], 32
    found = np.empty((len(chosen), k), np.float32), np.empty((len(chosen), k), np.int64)
    searcher.search(tier_number(), queries, selection, 1, *found, own=first + chosen, fixed=(4, 2))
    is_found, rows = found[1] >= 0, np.where(found[1] >= 0, found[1], first).ravel()
    truth: Doubles = np.empty((len(rows), codec.dim))
    is_old = rows < first
    truth[~is_old] = vectors[rows[~is_old] - first].astype(np.float32)
    if is_old.any():
        old = rows[is_old]
        errors = codec.quantisation_error(stored.rows.take(old)) * ~stored.fine.holds(old)
        known = stored.vectors(old)
        errors *= np.linalg.norm(known, axis=1) if codec.metric == "cosine" else 1
        # Equal rows get equal noise, so that they still tie.
        noise = work.rng.standard_normal((61, codec.dim))[stored.hashes(old) % np.uint64(61)]
        truth[is_old] = known + errors[:, None] * noise
    truth, points = truth.reshape(len(chosen), k, -1), queries.astype(float)[:, None]
    if codec.metric == "cosine":
        truth, points = (
            each / np.linalg.norm(each, axis=2, keepdims=True) for each in (truth, points)
        )
    if codec.metric == "inner_product":
        distances = -(truth * points).sum(axis=2)
    else:
        distances = np.einsum("ijk,ijk->ij", truth - points, truth - points)
    distances[~is_found] = np.inf
    # Ties, to the precision of float32, are no loss. Above a k of 16, the loss changes little.
    kth = np.sort(distances, axis=1)
    kth += 1e-6 * np.abs(kth)
    ks = np.minimum(KS, k // 2)
    return np.array([(distances[:, :n] > kth[:, n - 1, None]).mean(axis=1).sum() for n in ks])
