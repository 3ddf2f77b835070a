"""One state of a `VectorIndex`, with its searches and the writes that make the next."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats, Longs
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import chunks, resolve_threads
from .._util.validation import check_int, check_real
from ..storage import EXTENT_ROWS, MAX_K, Allowed, AnyIds, IdsLike, best_first, selection_of
from . import _writes as writes
from ._checks import as_vectors, check_vectors
from ._graph import graph_of
from ._ranges import keepers_of, pairs_of, within
from ._search import Request, nearest
from ._state import VectorState
from ._stored import StoredVectors
from ._tuning import MAX_EXAMPLES, MIN_LISTED, UNWARNED_LOSS
from ._work import Work

# One query that needs more postings goes in steps, between which Ctrl-C is heard.
_DIRECT_WORK = 1e7


class Effort(NamedTuple):
    """What `VectorIndex.explain` gives. Each array has a place for each query."""

    lists_visited: Longs
    postings_scanned: Longs
    rows_reranked: Longs


def check_recall(recall: Any) -> float:
    return check_real(recall, "recall", 0, 1, above=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorSnapshot(VectorState):
    def get(self, ids: IdsLike) -> Floats:
        if self.settings.store is None:
            raise ValueError("This index keeps only codes. To get vectors, use store='auto'.")
        rows = self.rows_of(ids)
        vectors = allocate((len(rows), self.encoder.dim), np.float32)
        for part in chunks(len(rows), 2**20 // self.stored.codec.width):
            vectors[part] = self.stored.vectors(rows[part])
        return vectors

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        is_plain = allowed is None and excluded is None
        selection = self.selection if is_plain else selection_of(self, allowed, excluded)
        # Full checks would be a tenth of one query's time, so the usual arguments skip them.
        if type(k) is not int or not 0 < k <= MAX_K:
            k = check_int(k, "k", 1, MAX_K)
        if recall is None:
            recall = self.settings.recall
        elif type(recall) is not float or not 0 < recall <= 1:
            recall = check_recall(recall)
        if (n_threads is None or n_threads == 1) and not self.encoder.hasher:
            found = self.searcher.search_one(
                tier_number(), queries, k, recall, selection, _DIRECT_WORK
            )
            if found:
                return found if self.id_map.are_rows else (found[0], self.ids_at(found[1]))
        checked, shown = as_vectors(queries, self.encoder.dim, "queries")
        distances, rows = nearest(self, checked, Request(selection, recall, k), n_threads)
        return distances[shown], self.ids_at(rows[shown])

    def explain(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> Effort:
        checked, shown = as_vectors(queries, self.encoder.dim, "queries")
        selection = selection_of(self, allowed, excluded)
        work = np.empty((len(checked), 3), np.int64)
        request = Request(selection, self.checked_recall(recall), check_int(k, "k", 1, MAX_K))
        nearest(self, checked, request, n_threads, work)
        return Effort(*work[shown].T)

    def range_search(
        self,
        queries: ArrayLike,
        radius: float,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Longs, Floats, AnyIds]:
        metric, work = self.settings.metric, self.work(n_threads)
        checked = check_vectors(queries, self.encoder.dim, metric, "queries")
        selection, radius = selection_of(self, allowed, excluded), self._radius(radius)
        matches = within(self, checked, selection, radius, self.checked_recall(recall), work)
        offsets = matches["query"].searchsorted(np.arange(len(checked) + 1))
        return offsets, matches["distance"].copy(), self.ids_at(matches["row"].astype(np.int64))

    def near_duplicates(
        self,
        radius: float,
        *,
        recall: float = 0.99,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> tuple[AnyIds, AnyIds, Floats]:
        work = self.work(n_threads, verbose)
        pairs = pairs_of(self, self._radius(radius), check_recall(recall), work)
        earlier, later = (self.ids_at(pairs[end].astype(np.int64)) for end in ("query", "row"))
        return earlier, later, pairs["distance"].copy()

    def duplicate_groups(
        self,
        radius: float,
        *,
        prefer: ArrayLike | None = None,
        recall: float = 0.99,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> tuple[AnyIds, AnyIds]:
        rows, work = self.live_rows(), self.work(n_threads, verbose)
        order, keepers = best_first(prefer, len(rows)), np.empty_like(rows)
        keepers[order] = keepers_of(
            self, rows[order], self._radius(radius), check_recall(recall), work
        )
        return self.ids_at(rows), self.ids_at(keepers)

    def neighbor_graph(
        self,
        k: int,
        *,
        recall: float | None = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> tuple[Floats, AnyIds]:
        asked = check_int(k, "k", 1, MAX_K), self.checked_recall(recall)
        distances, rows = graph_of(self, *asked, self.work(n_threads, verbose))
        return distances, self.ids_at(rows)

    def _radius(self, radius: float) -> float:
        may_be_negative = self.settings.metric == "inner_product" and not self.encoder.hasher
        return check_real(radius, "radius", -1e30 if may_be_negative else 0, 1e30)

    def checked_recall(self, recall: float | None) -> float:
        return self.settings.recall if recall is None else check_recall(recall)

    def warning(self, k: int, recall: float | None) -> str:
        """What to tell a user whose stored vectors are too coarse for this recall, or nothing."""
        recall = recall or self.settings.recall
        if (loss := self.precision.loss_at(k)) < 1 - recall + UNWARNED_LOSS:
            return ""
        return (
            f"On this data, store={self.settings.store!r} allows a recall of only about "
            f"{1 - loss:.2f} at k={k}, not {recall}. Build the index with "
            f"store={'float32' if self.settings.store == 'auto' else 'auto'!r}."
        )

    def work(self, n_threads: int | None, verbose: bool = False) -> Work:
        rng = np.random.default_rng([self.settings.seed, self.next_id, len(self)])
        return Work(resolve_threads(n_threads), rng, verbose)

    def added(self, vectors: ArrayLike, given: IdsLike | None, work: Work) -> tuple[Self, AnyIds]:
        checked = as_vectors(vectors, self.encoder.dim, "vectors")[0]
        longer, ids = self.extended(len(checked), given)
        return writes.written(longer, checked, writes.NO_ROWS, work), ids

    def upserted(self, vectors: ArrayLike, given: IdsLike, work: Work) -> Self:
        checked = as_vectors(vectors, self.encoder.dim, "vectors")[0]
        longer, removed = self.replaced(len(checked), given)
        return writes.written(longer, checked, removed, work)

    def without(self, given: IdsLike, n_threads: int) -> Self:
        shorter, removed = self.removed(given)
        return writes.written(shorter, None, removed, self.work(n_threads))

    def optimized(self, work: Work) -> Self:
        rows = self.live_rows()
        dense = self.renumbered(
            rows, stored=StoredVectors.of(self.stored.codec).extended(self.stored, rows)
        )
        if len(dense) < MIN_LISTED:
            return replace(dense, lists=None, upkeep=None, calibration=None)
        return writes.finished(writes.rebuilt(dense, work), dense.size, writes.NO_ROWS, work)

    def merged(self, other: "VectorSnapshot", work: Work) -> Self:
        """With the other's rows after its own. None is quantised again."""
        _check_alike(self, other)
        longer = self.extended(len(other), other.ids)[0]
        encoder, anchors = self.encoder.taking_in(other.encoder)
        stored = replace(self.stored, codec=encoder.codec)
        stored = stored.extended(other.stored, other.live_rows(), anchors)
        for part in chunks(len(other), EXTENT_ROWS):
            encoder = encoder.counting(stored.rows.take(self.size + np.r_[part]), 1)
        precision = max(self.precision, other.precision, key=lambda each: each.losses.max())
        longer = replace(longer, encoder=encoder, stored=stored, precision=precision)
        longer = writes.listed(longer, self.size, writes.NO_ROWS, work)
        return writes.finished(longer, self.size, writes.NO_ROWS, work)

    def calibrated(self, queries: ArrayLike, work: Work) -> Self:
        given = check_vectors(queries, self.encoder.dim, self.settings.metric, "queries")
        if not len(given):
            raise ValueError("queries is empty. Pass a few hundred typical ones.")
        kept = work.rng.choice(len(given), min(len(given), MAX_EXAMPLES), replace=False)
        state = replace(self, examples=given[np.sort(kept)].astype("f4", order="C"))
        if not state.calibration or not len(state.calibration.traces):
            return state
        return replace(
            state, calibration=state.calibration.with_examples(writes.subject_of(state), work)
        )

    @property
    def row_bytes(self) -> int:
        """With its postings, roughly."""
        return 12 * self.stored.codec.n_words

    def detached(self) -> Self:
        stored = replace(
            self.stored, rows=self.stored.rows.detached(), fine=self.stored.fine.detached()
        )
        lists = self.lists and replace(self.lists, handed_on=[])
        return replace(super().detached(), stored=stored, lists=lists)


def _check_alike(one: VectorState, other: VectorState) -> None:
    ours, theirs = one.encoder, other.encoder
    differences = {
        "dim": ours.dim != theirs.dim,
        "metric": one.settings.metric != other.settings.metric,
        "store": ours.codec.kind != theirs.codec.kind,
        "hasher": len({each.hasher and each.hasher.checksum for each in (ours, theirs)}) > 1,
        "random_state": ours.codec.is_rotated
        and not np.array_equal(ours.codec.flips, theirs.codec.flips),
    }
    if differing := [name for name, differs in differences.items() if differs]:
        raise ValueError(
            f"The two indexes differ in {differing[0]}, so their rows cannot be joined. "
            "Make both alike, or add the other's vectors to this one."
        )
