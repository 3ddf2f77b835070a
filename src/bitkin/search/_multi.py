"""Multi-index hashing, as an index."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from .._linalg.rows import lowest
from .._util.threads import for_each_chunk
from ..io.format import Dense, Field, State
from ..storage import Ids, Selection, View
from ._flat import HammingIndex
from ._hamming import Distances, HammingSnapshot
from ._tables import Tables, covering, probe_within
from .codes import Codes
from .scan import (
    Finder,
    hamming_method,
    no_neighbors,
    top_k,
)

MIN_SECONDS = 3e-4  # a quicker scan does not repay setting up the look-ups
# m tables, each with where its keys' rows begin, and those rows.
_SAVED_RUN = {"offsets": Dense(np.uint32, "m", "keys+1"), "rows": Dense(np.uint32, "m", "run")}


class MultiSnapshot(HammingSnapshot):
    """Each of its runs is a set of hash tables."""

    def indexed(self) -> Self:
        runs = covering(self.runs, self.data, self.n_bits)
        return self if runs is self.runs else replace(self, runs=runs)

    def _nearest(
        self, selection: Selection, queries: Codes, k: int, n_threads: int | None
    ) -> tuple[Distances, Ids]:
        if self._is_quicker_scanned(selection, len(queries)) or k > len(self.runs[0]):
            return super()._nearest(selection, queries, k, n_threads)
        view, (first, *others) = View.skipping(self.data, selection), self.runs
        radii = np.full(len(queries), self.n_bits, np.int32)
        best = self._nearest_in(first, view, queries, k, radii, n_threads)
        for run in others:
            radii = np.minimum(best[0][:, -1] - 1, self.n_bits)  # a later row loses a tie
            best = lowest([best, self._nearest_in(run, view, queries, k, radii, n_threads)], k)
        if len(rest := view.between(self.runs[-1].stop, view.stop)):
            scanned = top_k(hamming_method(view.words), rest, queries, k, n_threads)
            best = lowest([best, scanned], k)
        return best

    def _nearest_in(
        self, run: Tables, view: View, queries: Codes, k: int, radii: Any, n_threads: int | None
    ) -> tuple[Distances, Ids]:
        method, seconds = hamming_method(view.words), run.scan_seconds(view.words, len(queries))
        distances, rows = no_neighbors(method, len(queries), k, copies=4)
        finished = np.empty(len(queries), np.uint8)

        def probe(part: slice) -> None:
            prober = run.prober(view, self.n_bits, seconds)
            prober.nearest(queries[part], radii[part], distances[part], rows[part], finished[part])

        for_each_chunk(len(queries), probe, seconds / 4, n_threads)
        if len(left := np.flatnonzero(finished == 0)):
            part = view.between(run.start, run.stop)
            distances[left], rows[left] = top_k(method, part, queries[left], k, n_threads)
        return distances, rows

    def _finder(self, selection: Selection, n_queries: int) -> tuple[Finder, View]:
        if self._is_quicker_scanned(selection, n_queries):
            return super()._finder(selection, n_queries)
        return partial(probe_within, self.n_bits, self.runs), View.skipping(self.data, selection)

    def _is_quicker_scanned(self, selection: Selection, n_queries: int) -> bool:
        """A selective filter leaves few rows to scan, and makes most of a bucket useless."""
        if not self.runs or 8 * selection.n_rows < self.size:
            return True
        words = self.data.shape[1]
        return hamming_method(words).seconds(n_queries, selection.n_rows * words) < MIN_SECONDS


class MultiIndex(HammingIndex, name="MultiIndex"):
    """Exact Hamming search, by multi-index hashing (Norouzi, Punjani and Fleet, 2012).

    It has the methods of `FlatIndex`, and gives the same answers. Where the answers lie within
    about an eighth of the bits of a query, it looks at only a few of the codes. For any other
    query it falls back to the scan. Its tables take about twice the memory of the codes.

    Parameters
    ----------
    n_bits : int
        The length of a code, from 1 to 65,536.

    Examples
    --------
    >>> codes = np.random.default_rng(0).integers(0, 256, (100_000, 8), np.uint8)
    >>> index = MultiIndex(64)
    >>> ids = index.add(codes)
    >>> index.range_search(codes[[7]] ^ np.uint8([1, 0, 0, 0, 0, 0, 0, 1]), radius=3)
    (array([0, 1]), array([2], dtype=int32), array([7]))
    """

    _runs: Annotated[list[State], Field("tables", [_SAVED_RUN])]
    _snapshot_type = MultiSnapshot

    def _contents_of(self, snapshot: HammingSnapshot) -> State:
        tables = [{"offsets": run.offsets, "rows": run.rows} for run in snapshot.indexed().runs]
        return super()._contents_of(snapshot) | {"_runs": tables}

    def _with_runs(self, snapshot: HammingSnapshot, contents: State) -> HammingSnapshot:
        runs: list[Tables] = []
        for arrays in contents["_runs"]:
            runs.append(Tables(runs[-1].stop if runs else 0, arrays["offsets"], arrays["rows"]))
            runs[-1].check(snapshot.n_bits)
        if runs and runs[-1].stop > len(snapshot):
            raise ValueError("The hash tables have more rows than there are codes.")
        return replace(snapshot, runs=tuple(runs))
