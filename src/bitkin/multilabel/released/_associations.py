"""How often each sparse feature and each label occur together.

Ridge regression shrinks a rare word heavily, even where it all but names the label. These counts
let the reranker see that.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Parts, Places, Sparse
from ..._kernels.tagging.votes import count_associations
from ..._linalg.products import csr_parts
from ..._util.locks import cached_property
from ..._util.threads import chunks
from ...io.format import Csr, Dense, Field, Saved


@dataclass(frozen=True)
class Associations(Saved, name="Associations"):
    # The rows that have both, where those are 2 or more.
    pairs: Annotated[Sparse, Field("pairs", Csr(np.float32, "features", "labels"))]
    feature_counts: Annotated[Floats, Field("feature_counts", Dense(np.float32, "features"))]
    rarities: Annotated[Floats, Field("rarities", Dense(np.float32, "features"))]

    @classmethod
    def of(cls, columns: Sparse, Y: Sparse) -> Self:
        """`columns` is X' in CSR form."""
        present, blocks = (columns != 0).astype(np.float32), []
        for features in chunks(present.shape[0], 2**23 // Y.shape[1]):
            blocks.append(block := present[features] @ Y)
            block.data[block.data < 2] = 0
            block.eliminate_zeros()
            block.sort_indices()
        counts = np.diff(present.indptr).astype(np.float32)
        rarities = np.log((Y.shape[0] + 1) / (counts + 1))
        return cls(scipy.sparse.vstack(blocks, format="csr"), counts, rarities)

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.pairs)

    def clues(self, X: Sparse, candidates: Places, counts: Floats, own: Floats | None) -> Floats:
        """`counts` has each candidate's rows. For a training row, `own` marks its labels."""
        out = np.zeros((*candidates.shape, 4), np.float32)
        known = *csr_parts(X), *self._parts, self.feature_counts, self.rarities, counts
        own_labels = np.zeros_like(counts) if own is None else own
        slots = np.full(self.pairs.shape[1], -1, np.int32)
        count_associations(*known, own_labels, own is not None, candidates, slots, out)
        return np.sqrt(out)
