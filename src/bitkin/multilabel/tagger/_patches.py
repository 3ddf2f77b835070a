"""Changing a few rows of a large matrix, and searching it without indexing it again."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Matrix, Places, Sparse
from ..._linalg.rows import lowest
from ..._util.locks import cached_property
from ._sparse import Found, csr_of


def replacing(rows: Places, n_rows: int) -> Places:
    """The origins that give these rows new contents. They must include any that are added."""
    origins = np.arange(n_rows)
    origins[rows] = -1
    return origins


def spliced(old: Matrix, origins: Places, fresh: Matrix) -> Matrix:
    """Each row is the old one that `origins` names or, for -1, the next fresh one, whose width all
    get. Runs of rows are copied whole."""
    is_fresh = origins < 0
    sources = np.where(is_fresh, is_fresh.cumsum() - 1, origins)
    breaks = np.flatnonzero((np.diff(sources) != 1) | np.diff(is_fresh)) + 1
    runs = [
        (fresh if is_fresh[first] else old, sources[first], sources[first] + stop - first)
        for first, stop in pairwise([0, *breaks.tolist(), len(origins)])
    ]
    if not scipy.sparse.issparse(old):
        return np.vstack([matrix[first:stop] for matrix, first, stop in runs])
    spans = [(each, slice(each.indptr[first], each.indptr[stop])) for each, first, stop in runs]
    return csr_of(
        np.concatenate([each.data[span] for each, span in spans]),
        np.concatenate([each.indices[span] for each, span in spans]),
        np.concatenate([np.diff(each.indptr[first : stop + 1]) for each, first, stop in runs]),
        fresh.shape[1],
    )


def with_width(matrix: Matrix, width: int) -> Matrix:
    """Sparse rows, with columns of zeros added or their last columns dropped."""
    if matrix.shape[1] >= width:
        return matrix if matrix.shape[1] == width else matrix[:, :width]
    parts = matrix.data, matrix.indices, matrix.indptr
    widened: Sparse = scipy.sparse.csr_array(parts, (matrix.shape[0], width))
    return widened


@dataclass(frozen=True, eq=False)
class Patch:
    """How some rows differ from those of an older `base`, which is already indexed."""

    base: Any
    n_base: int
    origins: Places  # each row's place in the base, or -1

    def then(self, origins: Places) -> Self:
        return type(self)(self.base, self.n_base, np.append(self.origins, -1)[origins])

    @cached_property
    def changed(self) -> Places:
        return np.flatnonzero(self.origins < 0)

    @cached_property
    def places(self) -> Places:
        """Where each row of the base is now, or -1. The last is for the row -1."""
        places = np.full(self.n_base + 1, -1)
        places[self.origins] = np.arange(len(self.origins))
        places[-1] = -1
        return places

    def merged(self, of_base: Found, of_changed: Found | None, k: int) -> Found:
        parts = [(of_base[0], self.places[of_base[1]])]
        if of_changed:
            parts.append((of_changed[0], np.append(self.changed, -1)[of_changed[1]]))
        ranked = [(np.where(rows < 0, np.inf, -scores), rows) for scores, rows in parts]
        costs, rows = lowest(ranked, k)
        return np.where(rows < 0, 0, -costs), rows
