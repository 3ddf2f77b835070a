"""A batch of training rows, and the triplets in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Places
from .._kernels.hashing.mining import mine_triplets
from ..metrics import mean_average_precision
from ..search.codes import hamming_distances, pack_bits


def _distances(outputs: NDArray[Any]) -> NDArray[np.int32]:
    return hamming_distances(pack_bits(outputs > 0), n_threads=1)


@dataclass(frozen=True)
class RelatedBatch:
    """Rows whose every pair is similar (1), dissimilar (-1) or neither (0)."""

    rows: Places
    relation: NDArray[np.int8]  # [anchor, other]
    n_candidates: int  # an anchor is paired with the nearest of this many similar rows

    def triplets(self, outputs: NDArray[Any], rng: np.random.Generator) -> Places:
        """Mine a triplet for each anchor. The nearest dissimilar row of all would collapse the
        codes of overlapping classes, so it is the nearest beyond the similar one."""
        found = np.empty((len(self.rows), 3), np.int64)
        random = rng.integers(0, 2**32, len(self.rows), np.uint32)
        count = mine_triplets(_distances(outputs), self.relation, self.n_candidates, random, found)
        return found[:count]

    def score(self, outputs: NDArray[Any], held_out: NDArray[np.bool_] | None) -> float | None:
        """Mean average precision of the anchors: the held-out ones, if there is such a share."""
        anchors = (self.relation > 0).any(axis=1)
        if held_out is not None:
            anchors &= held_out[self.rows]
        if not anchors.any():
            return None
        relation = self.relation[anchors]
        distances = np.where(relation, _distances(outputs)[anchors], outputs.shape[1] + 1)
        return mean_average_precision(relation > 0, distances)


@dataclass(frozen=True)
class TripletBatch:
    """Given triplets, as places in `rows`."""

    rows: Places
    places: Places

    def triplets(self, outputs: NDArray[Any], rng: np.random.Generator) -> Places:
        return self.places

    def score(self, outputs: NDArray[Any], held_out: NDArray[np.bool_] | None) -> float | None:
        """The share of triplets in the right order, with half for a tie."""
        return float(np.mean(1 - np.sign(distance_gaps(outputs, self.places))) / 2)


Batch = RelatedBatch | TripletBatch


def distance_gaps(outputs: NDArray[Any], triplets: Places) -> NDArray[np.int64]:
    """d(h, h+) - d(h, h-) for each triplet, where h is the signs of the outputs."""
    anchor, pos, neg = (outputs > 0)[triplets.T]
    return (anchor != pos).sum(axis=1) - (anchor != neg).sum(axis=1)
