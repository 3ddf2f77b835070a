"""How often each sparse feature and each label occur together.

Ridge regression shrinks a rare word heavily, even where it all but names the label. These counts
let the reranker see that.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..._kernels.arrays import Floats, Parts, Places, Sparse
from ..._kernels.tagging.votes import count_associations
from ..._linalg.products import csr_parts
from ..._util.locks import cached_property
from ...io.format import Csr, Dense, Field, Saved


@dataclass(frozen=True)
class Associations(Saved, name="Associations"):
    # The rows that have both, where those are 2 or more.
    pairs: Annotated[Sparse, Field("pairs", Csr(np.float32, "features", "labels"))]
    feature_counts: Annotated[Floats, Field("feature_counts", Dense(np.float32, "features"))]
    rarities: Annotated[Floats, Field("rarities", Dense(np.float32, "features"))]

    @cached_property
    def _parts(self) -> Parts:
        return csr_parts(self.pairs)

    def clues(self, X: Sparse, candidates: Places, counts: Floats) -> Floats:
        """`counts` has each candidate's rows."""
        out = np.zeros((*candidates.shape, 4), np.float32)
        known = *csr_parts(X), *self._parts, self.feature_counts, self.rarities, counts
        slots = np.full(self.pairs.shape[1], -1, np.int32)
        count_associations(*known, np.zeros_like(counts), 0, candidates, slots, out)
        return np.sqrt(out)
