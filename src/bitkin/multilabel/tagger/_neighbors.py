"""Finds the nearest of some sparse or dense rows, without comparing a query with them all."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Matrix, Places
from ..._kernels.linalg.vectors import compare
from ..._linalg.products import add_and_select, csr_parts
from ..._linalg.rows import squared_lengths
from ..._util.locks import cached_property
from ..._util.simd import wide_vectors
from ...io.format import Field, Saved, State, dense_or_csr
from ...vectors import VectorIndex
from ._patches import Patch, with_width
from ._sparse import Found, SparseRows

_MAX_SCANNED = 8192  # dense rows, which are all compared
_MAX_WIDTH = 1024  # wider ones are searched through a random projection


@dataclass(frozen=True, eq=False)
class NeighborIndex(Saved, name="Nearest"):
    """The similarity of sparse rows is their product. That of dense ones is 1 less half their
    squared distance. For rows of length 1, both are the cosine."""

    rows: Annotated[Matrix, Field("rows", *dense_or_csr("items", "width"))]
    index: Annotated[VectorIndex | None, Field("index", apart=True)] = None
    patch: Patch | None = None  # which is searched, in place of an index of these very rows

    @classmethod
    def of(cls, rows: Matrix, n_threads: int) -> Self:
        if scipy.sparse.issparse(rows) or len(rows) <= _MAX_SCANNED:
            return cls(rows)
        index = VectorIndex(min(rows.shape[1], _MAX_WIDTH), "euclidean")
        index.add(cls(rows)._narrowed(rows), n_threads=n_threads)
        return cls(rows, index)

    def patched(self, rows: Matrix, origins: Places) -> "NeighborIndex":
        """For rows that differ little. `origins` has each one's place among these, or -1."""
        patch = self.patch.then(origins) if self.patch else Patch(self, self.rows.shape[0], origins)
        return NeighborIndex(rows, None, patch)

    def rare_among(self, features: Places, most: int) -> tuple[Places, Places]:
        """Of patched sparse rows: the features that few have, and some rows that include those."""
        assert self.patch
        starts, rows, _ = self.patch.base.postings.parts
        firsts, stops = (starts.take(each, mode="clip") for each in (features, features + 1))
        is_rare = stops - firsts <= most
        lists = [
            rows[first:stop] for first, stop in zip(firsts[is_rare], stops[is_rare], strict=True)
        ]
        found = self.patch.places[np.concatenate([*lists, [-1]])]
        return features[is_rare], np.union1d(found[found >= 0], self.patch.changed)

    @cached_property
    def _changed(self) -> "NeighborIndex | None":
        changed = self.patch.changed if self.patch else ()
        return NeighborIndex(self.rows[changed]) if len(changed) else None

    @cached_property
    def _whole(self) -> "NeighborIndex":
        return NeighborIndex.of(self.rows, 1)

    def _contents(self) -> State:
        return {"rows": self.rows, "index": self._whole.index if self.patch else self.index}

    def _check_values(self) -> None:
        if self.index and not np.array_equal(self.index.ids, np.arange(self.rows.shape[0])):
            raise ValueError("The index does not fit its rows.")

    @cached_property
    def _projection(self) -> Floats:
        """It is not saved, so it comes from the generator whose stream NumPy never changes."""
        signs = np.random.RandomState(0).randint(
            2, size=(self.rows.shape[1], _MAX_WIDTH), dtype="i1"
        )
        return np.divide(2 * signs - 1, _MAX_WIDTH**0.5, dtype=np.float32)

    def _narrowed(self, rows: Floats) -> Floats:
        rows = rows if rows.shape[1] <= _MAX_WIDTH else rows @ self._projection
        return rows * (np.abs(rows) > 1e-12)  # the index refuses tiny rows, but not zeros

    @cached_property
    def _half_squares(self) -> Floats:
        return np.divide(squared_lengths(self.rows), 2, dtype=np.float32)

    @cached_property
    def _sparse(self) -> SparseRows:
        return SparseRows(self.rows)

    @cached_property
    def postings(self) -> SparseRows:
        return SparseRows.by_column(self.rows)

    def find(self, X: Matrix, k: int, budget: float, n_checked: int = 0) -> Found:
        """The k most similar rows. A sparse query reads about `budget` postings, which leaves out
        part of each product, so its best `n_checked` rows are then reranked exactly."""
        if patch := self.patch:
            narrow = with_width(X, patch.base.rows.shape[1])
            changed = self._changed.find(X, k, budget, n_checked) if self._changed else None
            return patch.merged(patch.base.find(narrow, k + 4, budget, n_checked), changed, k)
        if scipy.sparse.issparse(X):
            scores, places = self.postings.top(csr_parts(X), max(k, n_checked), budget)
            if not n_checked:
                return scores, places
        elif self.index is None:
            # A few more than k, as BLAS rounds a product differently in each batch.
            places = add_and_select(X @ self.rows.T - self._half_squares, k + 8)[1]
        else:
            places = self.index.snapshot().search(self._narrowed(X), k, n_threads=1)[1]
        scores = np.where(places < 0, -np.inf, self.similarities(X, places))
        order = np.lexsort((places, -scores))[:, :k]
        places = np.take_along_axis(places, order, 1)
        return np.where(places < 0, 0, np.take_along_axis(scores, order, 1)), places

    def similarities(self, X: Matrix, chosen: Places) -> Floats:
        if scipy.sparse.issparse(X):
            return self._sparse.products(csr_parts(X), chosen)
        sums = np.zeros((*chosen.shape, 2), np.float32)  # the second is the squared distance
        rows = np.ascontiguousarray(self.rows).view(np.uint8)
        compare(wide_vectors(), np.ascontiguousarray(X), rows, 0, True, chosen, sums)
        return np.subtract(1, sums[..., 1] / 2, dtype=np.float32)
