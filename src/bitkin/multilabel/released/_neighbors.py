"""A row's nearest training rows, by their features and by their predicted labels."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..._kernels.arrays import Floats, Places, Signs
from ..._kernels.linalg.linear import sparse_product
from ..._linalg.products import add_and_select, as_parts
from ..._util.locks import cached_property
from ..._util.simd import wide_vectors
from ...io.format import Dense, Field, Saved
from ...search import FlatIndex, rescore
from ...search.codes import Codes, pack_bits, unpack_bits

N_BITS = 512
_SHORTLIST = 200  # found by Hamming distance, and then rescored
_TOP_LABELS = 64  # that make up a row's place in the learned space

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
