"""`TanimotoIndex`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Doubles
from .._kernels.search.tanimoto import Similar
from .._util.memory import require_memory
from .._util.simd import tier_number
from .._util.threads import checkpoint, for_each_chunk
from .._util.validation import check_int, check_real
from ..storage import MAX_K, Allowed, AnyIds, Ids, Selection, View, selection_of
from ._base import CodeIndex, CodeSnapshot
from ._columns import covering
from .codes import Codes, as_queries

_SECONDS_A_WORD = 1e-9  # of rows as they are; by column, a search reads a tenth or less of them
_BYTES_A_MATCH = 48  # as found, as sorted and as returned


class TanimotoSnapshot(CodeSnapshot):
    """Each of its runs holds some of the rows again, by column."""

    def indexed(self) -> Self:
        runs = covering(self.runs, self.data)
        return self if runs is self.runs else replace(self, runs=runs)

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Doubles, AnyIds]:
        words, shown = as_queries(queries, self.n_bits)
        k = check_int(k, "k", 1, MAX_K)
        require_memory(_BYTES_A_MATCH * len(words) * k, f"The result for k={k}")
        similarities, rows = np.full((len(words), k), -np.inf), np.full((len(words), k), -1)
        for query, (values, found) in enumerate(
            _search(self, words, k, 0, selection_of(self, allowed, excluded), n_threads)
        ):
            similarities[query, : len(found)], rows[query, : len(found)] = values, found
        return similarities[shown], self.ids_at(rows[shown])

    def range_search(
        self,
        queries: ArrayLike,
        threshold: float,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Doubles, AnyIds]:
        words = as_queries(queries, self.n_bits)[0]
        threshold = check_real(threshold, "threshold", 0, 1)
        found = _search(self, words, 0, threshold, selection_of(self, allowed, excluded), n_threads)
        similarities, rows = zip((np.empty(0), np.empty(0, np.int64)), *found, strict=True)
        offsets = np.cumsum([*map(len, rows)])
        return offsets, np.concatenate(similarities), self.ids_at(np.concatenate(rows))


class TanimotoIndex(CodeIndex[TanimotoSnapshot], name="TanimotoIndex"):
    """Exact search of fingerprints by Tanimoto similarity, with the values that RDKit gives.

    The similarity is the bits that two fingerprints share, over those that either has. It is 0
    for two empty ones. Ids, filters, changes and threads are as for `FlatIndex`. The index holds
    its fingerprints twice, by row and by column. Its file has them once.

    Parameters
    ----------
    n_bits : int
        The length of a fingerprint, from 1 to 65,536.

    Examples
    --------
    >>> from bitkin import pack_bits
    >>> index = TanimotoIndex(4)
    >>> index.upsert(pack_bits([[1, 1, 0, 0], [1, 1, 1, 1]]), ["ethanol", "aspirin"])
    >>> index.search(pack_bits([[1, 1, 1, 0]])[0], k=1)
    (array([0.75]), array(['aspirin'], dtype=object))
    """

    _snapshot_type = TanimotoSnapshot

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Doubles, AnyIds]:
        """Find the k most similar fingerprints to each query.

        Parameters
        ----------
        queries : packed codes, one a row
            A single 1-D code gives 1-D results.
        k : int
        allowed, excluded, n_threads : optional
            As for `FlatIndex.search`.

        Returns
        -------
        similarities : float64 array of shape (len(queries), k)
        ids : array of shape (len(queries), k)
            Most similar first, with ties going to the one added first. Where there are fewer than
            k, the remaining places hold id -1, or None, and similarity -inf.
        """
        return self._snapshot.search(
            queries, k, allowed=allowed, excluded=excluded, n_threads=n_threads
        )

    def range_search(
        self,
        queries: ArrayLike,
        threshold: float,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Doubles, AnyIds]:
        """Find every fingerprint whose similarity to a query is at least `threshold`.

        Parameters
        ----------
        queries : packed codes, one a row, or a single 1-D code
        threshold : float
            From 0 to 1.
        allowed, excluded, n_threads : optional
            As for `FlatIndex.search`.

        Returns
        -------
        offsets : int64 array of shape (len(queries) + 1,)
        similarities : float64 array of shape (n_matches,)
        ids : array of shape (n_matches,)
            Query i has the places `offsets[i]:offsets[i + 1]` of these two, in the order of
            `search`.
        """
        return self._snapshot.range_search(
            queries, threshold, allowed=allowed, excluded=excluded, n_threads=n_threads
        )


def _search(
    snapshot: CodeSnapshot,
    queries: Codes,
    k: int,
    threshold: float,
    selection: Selection,
    n_threads: int | None,
) -> list[tuple[Doubles, Ids]]:
    """Each query's similarities and rows, in order. A k of 0 sets no limit on their number."""
    n_found = 0
    results: list[Any] = [None] * len(queries)

    def search(part: slice) -> None:
        nonlocal n_found
        for number in range(part.start, part.stop):
            similarities, rows = _similar(snapshot, selection, queries[number], k, threshold)
            order = np.lexsort((rows, -similarities))
            results[number] = similarities[order], rows[order]
            n_found += len(rows)
            require_memory(_BYTES_A_MATCH * n_found, "Holding the matches so far")

    for_each_chunk(len(queries), search, snapshot.data.size * _SECONDS_A_WORD / 10, n_threads)
    return results


def _similar(
    snapshot: CodeSnapshot, selection: Selection, query: Codes, k: int, threshold: float
) -> tuple[Doubles, Ids]:
    # By column, a search reads at most the query's bits of every row.
    n_set = int.from_bytes(query.tobytes()).bit_count()
    is_narrow = selection.n_rows * 64 * len(query) < snapshot.size * n_set / 2
    view = (View.gathering if is_narrow else View.skipping)(snapshot.data, selection)
    runs = () if is_narrow else snapshot.runs
    similar = Similar(tier_number(), query, view.skipped, k, threshold)
    for run in runs:
        checkpoint()
        similar.feed_columns(run.bits, run.rarest, run.rows, run.n_set, run.start)
    rest = view.between(runs[-1].stop, view.stop) if runs else view
    for step in rest.steps(view.words * _SECONDS_A_WORD, 1):
        checkpoint()
        similar.feed_rows(view.codes_at(step), step.start)
    similarities, places = similar.take()
    return similarities, view.rows_at(places)
