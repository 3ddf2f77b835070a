"""Runs the search kernels over the rows of one store that one filter allows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array, Floats, Longs, Words
from .._kernels.vectors.search import Searcher
from .._util.locks import cached_property
from .._util.memory import require_memory
from .._util.simd import tier_number
from .._util.threads import STEP_SECONDS, for_each_chunk
from ..storage import Selection
from ._checks import checked_rows, refuse
from ._encoder import Encoder
from ._lists import Lists

MAX_LISTED_K = 2048  # a search of the lists looks through its best rows to spot a repeat
POSTINGS_AN_EFFORT = 60  # about how many are scanned for each unit of effort
POSTINGS_A_ROW = 8  # ranking a row takes as long as scanning this many


class Setting(NamedTuple):
    """How hard a search tries; see `_kernels/vectors/probing.pxd`. No effort ranks every row."""

    effort: float = 0
    slack: float = 0
    far_effort: float = 0  # for a query whose own neighbourhood a filter hides
    far_slack: float = 0


class Finder:
    def __init__(
        self, encoder: Encoder, lists: Lists | None, words: Words, selection: Selection
    ) -> None:
        self.encoder, self.lists, self.words, self.selection = encoder, lists, words, selection
        self._is_plain = encoder.hasher is None

    @cached_property
    def _listed(self) -> Searcher:
        assert self.lists
        codec, runs = (
            self.encoder.codecs[0],
            [(r.starts, r.rows, r.blocks) for r in self.lists.runs],
        )
        reader = codec.reader(self.encoder.first_part(self.words))
        centroids = self.lists.centroids.searched_by(codec.metric)
        share = self.selection.n_rows / len(self.words)
        return Searcher(reader, self.selection.skipped, centroids, runs, self.lists.n_rows, share)

    @cached_property
    def _exact(self) -> Searcher:
        reader = self.encoder.codecs[-1].reader(self.encoder.last_part(self.words))
        return Searcher(reader, self.selection.skipped)

    def find(
        self, queries: Array, k: int, setting: Setting, n_threads: int | None
    ) -> tuple[Floats, Longs]:
        """The distances and rows for a user's queries."""
        if len(queries) * k > 2**16:
            require_memory(12 * len(queries) * k, f"The result for k={k}")
        distances, rows = np.empty((len(queries), k), "f4"), np.empty((len(queries), k), np.int64)
        is_ready = queries.dtype == np.float32 and queries.flags.carray and self._is_plain

        def find(part: slice) -> None:
            vectors = queries[part] if is_ready else self._checked(queries, part)
            weights = self.encoder.weights(queries[part])
            refused = self.fill(vectors, weights, setting, distances[part], rows[part])
            if refused >= 0:
                refuse(queries, part.start + refused, self.encoder.metric, "queries")

        for_each_chunk(len(queries), find, self.seconds(setting), n_threads)
        return distances, rows

    def shortcut(self, k: int, setting: Setting) -> Callable[[int, object], Any] | None:
        """The kernel's `search_one`, where that alone can answer, and soon."""
        is_narrow = not setting.effort and 2 * self.selection.n_rows < len(self.words)
        if (
            not self._is_plain
            or is_narrow
            or k > MAX_LISTED_K
            or self.seconds(setting) > STEP_SECONDS
        ):
            return None
        return partial((self._listed if setting.effort else self._exact).search_one, k, setting)

    def _checked(self, queries: Array, part: slice) -> Floats:
        return checked_rows(queries, part, self.encoder.metric, "queries")[0]

    def can_try(self, k: int, effort: float) -> bool:
        """Whether the lists can be searched so."""
        return effort < np.inf and self._n_candidates(k, effort) <= MAX_LISTED_K

    def _n_candidates(self, k: int, effort: float) -> int:
        """More than k, where a hasher's codes find them and the vectors then rank them."""
        return k + int(2 * effort) if len(self.encoder.codecs) > 1 else k

    def seconds(self, setting: Setting) -> float:
        """Roughly, for one query."""
        n_postings = POSTINGS_A_ROW * self.selection.n_rows
        if setting.effort:
            n_postings = min(n_postings, int(min(POSTINGS_AN_EFFORT * setting.effort, 2**40)))
        return (3000 + n_postings) * 1e-11 * self.encoder.codecs[-1].width

    def fill(
        self,
        vectors: Floats,
        weights: Floats | None,
        setting: Setting,
        distances: Floats,
        rows: Longs,
        own: Longs | None = None,
    ) -> int:
        """As the kernel's search. `weights` are the hasher's, where there is one."""
        if weights is None:
            return self._fill(vectors, setting, distances, rows, own)
        if len(self.encoder.codecs) == 1:
            refused = self._fill(weights, setting, distances, rows, own)
            # From minus the product to the total weight of the bits that differ.
            np.maximum(
                (distances + np.abs(weights).sum(axis=1, keepdims=True)) / 2, 0, out=distances
            )
            return refused
        if not setting.effort:
            return self._fill(vectors, setting, distances, rows, own)
        shape = len(rows), self._n_candidates(rows.shape[1], setting.effort)
        candidates = np.full(shape, -1, np.int64)
        refused = self._fill(weights, setting, np.empty(shape, np.float32), candidates, None)
        return max(
            refused, self._exact.rank(tier_number(), vectors, candidates, distances, rows, own)
        )

    def _fill(
        self, queries: Floats, setting: Setting, distances: Floats, rows: Longs, own: Longs | None
    ) -> int:
        if not setting.effort and 2 * self.selection.n_rows < len(self.words):
            candidates = self.selection.rows[None]
            return self._exact.rank(tier_number(), queries, candidates, distances, rows, own)
        searcher = self._listed if setting.effort else self._exact
        return searcher.search(tier_number(), queries, setting, distances, rows, own)
