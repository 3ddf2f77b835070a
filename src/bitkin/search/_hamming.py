"""The searches of packed codes by Hamming distance. `_flat.py` documents each."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats, Ints
from .._util.validation import as_real_matrix, check_int, check_magnitude, check_real
from ..storage import (
    MAX_K,
    NO_ROWS,
    Allowed,
    AnyIds,
    Ids,
    Selection,
    View,
    best_first,
    selection_of,
    take,
)
from ._base import CodeSnapshot, as_batch
from ._groups import keepers_of
from .codes import Codes, as_queries, n_words
from .scan import (
    Finder,
    asymmetric_method,
    hamming_method,
    nearest,
    scan_within,
    top_k,
    view_for,
    within,
)

Distances = Ints


def as_weights(weights: ArrayLike, n_bits: int) -> Array:
    weights = as_real_matrix(weights, "weights")
    if weights.shape[1] != n_bits or weights.dtype.kind in "bu":
        raise ValueError(
            f"weights must have a signed number for each of the {n_bits} bits, but has "
            f"{weights.shape[1]} {weights.dtype} columns. Use hasher.query_weights(X)."
        )
    check_magnitude(weights, "weights")
    if weights.dtype.kind == "f" and weights.itemsize > 4:
        largest = np.maximum(weights.max(axis=1), -weights.min(axis=1))
        if (is_tiny := (largest > 0) & (largest < 1e-38)).any():
            raise ValueError(
                f"Row {is_tiny.argmax()} of weights has no value beyond 1e-38, so float32 cannot "
                "hold its scores. Scale it up."
            )
    return weights


def check_radius(radius: Any, n_bits: int) -> int:
    return min(check_int(radius, "radius", 0), n_bits)


class HammingSnapshot(CodeSnapshot):
    """It scans every code. A subclass may find the same answers more quickly."""

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Distances, AnyIds]:
        words, shown = as_queries(queries, self.n_bits)
        k = check_int(k, "k", 1, MAX_K)
        distances, rows = self._nearest(selection_of(self, allowed, excluded), words, k, n_threads)
        if shown == 0:
            distances, rows = distances[0], rows[0]
        return distances, self.ids_at(rows)

    def range_search(
        self,
        queries: ArrayLike,
        radius: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Distances, AnyIds]:
        words = as_queries(queries, self.n_bits)[0]
        radius = check_radius(radius, self.n_bits)
        find, view = self._finder(selection_of(self, allowed, excluded), len(words))
        offsets, distances, rows = within(find, view, words, radius, None, n_threads)
        return offsets, distances, self.ids_at(rows)

    def near_duplicates(
        self, radius: int, *, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds, Distances]:
        radius = check_radius(radius, self.n_bits)
        find, view = self._finder(self.selection, len(self))
        own = self.live_rows()
        queries = take(view.codes, own) if self.n_removed else view.codes
        offsets, distances, rows = within(find, view, queries, radius, own, n_threads)
        return self.ids_at(own.repeat(np.diff(offsets))), self.ids_at(rows), distances

    def duplicate_groups(
        self, radius: int, *, prefer: ArrayLike | None = None, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds]:
        radius = check_radius(radius, self.n_bits)
        rows = self.live_rows()
        order = best_first(prefer, len(rows))
        ranked, keepers = rows[order], np.empty_like(rows)
        keepers[order] = ranked[keepers_of(self.data, ranked, self.n_bits, radius, n_threads)]
        return self.ids_at(rows), self.ids_at(keepers)

    def match(
        self,
        queries: ArrayLike,
        *,
        ratio: float | None = 0.8,
        mutual: bool = True,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, AnyIds, Distances]:
        words = as_queries(queries, self.n_bits)[0]
        if ratio is not None:
            ratio = check_real(ratio, "ratio", 0, 1, above=True)
        distances, rows = self._nearest(selection_of(self, allowed, excluded), words, 2, n_threads)
        is_clear = True if ratio is None else distances[:, 0] < ratio * distances[:, 1]
        kept = np.flatnonzero((rows[:, 0] >= 0) & is_clear)
        if mutual:
            every = Selection(len(words), len(words), skipped=NO_ROWS)
            back = nearest(words, every, take(self.data, rows[kept, 0]), 1, n_threads)[1]
            kept = kept[back[:, 0] == kept]
        return kept, self.ids_at(rows[kept, 0]), distances[kept, 0]

    def search_asymmetric(
        self,
        weights: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        weights, shown = as_batch(weights, self.n_bits, "weights")
        weights = as_weights(weights, self.n_bits)
        k = check_int(k, "k", 1, MAX_K)
        method = asymmetric_method(n_words(self.n_bits))
        view = view_for(method, self.data, selection_of(self, allowed, excluded), len(weights))
        costs, rows = top_k(method, view, weights, k, n_threads)
        return np.subtract(0, costs, out=costs)[shown], self.ids_at(rows[shown])

    def _nearest(
        self, selection: Selection, queries: Codes, k: int, n_threads: int | None
    ) -> tuple[Distances, Ids]:
        return nearest(self.data, selection, queries, k, n_threads)

    def _finder(self, selection: Selection, n_queries: int) -> tuple[Finder, View]:
        """How to search these rows by radius, and the form in which that takes them."""
        method = hamming_method(n_words(self.n_bits))
        return scan_within, view_for(method, self.data, selection, n_queries)
