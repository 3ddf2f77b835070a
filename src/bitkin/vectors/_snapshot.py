"""One state of a `VectorIndex`, which can be searched by itself."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import chunks, resolve_threads
from .._util.validation import check_int, check_real
from ..search import as_batch
from ..storage import MAX_K, Allowed, AnyIds, IdsLike, Snapshot, selection_of
from ._calibration import N_PROBES
from ._checks import as_vectors, check_vectors
from ._encoder import Encoder
from ._plan import Plan
from ._work import Work


def check_recall(recall: Any) -> float:
    return check_real(recall, "recall", 0, 1, above=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorSnapshot(Snapshot):
    plan: Plan
    recall: float
    store: str | None
    seed: int

    def work(self, n_threads: int | None, verbose: bool = False) -> Work:
        rng = np.random.default_rng([self.seed, self.size])
        return Work(resolve_threads(n_threads), rng, verbose)

    def caught_up(self, work: Work, encoder: Encoder | None = None) -> Self:
        """With lists and a calibration that are good for the rows as they now are."""
        plan = replace(self.plan, encoder=encoder or self.plan.encoder)
        return replace(self, plan=plan.caught_up(self, work))

    def without(self, given: IdsLike, work: Work | None = None) -> Self:
        return super().without(given).caught_up(work or self.work(None))

    def compacted(self) -> Self:
        return replace(super().compacted(), plan=self.plan.renumbered()) if self.n_removed else self

    def calibrated(self, queries: ArrayLike, work: Work) -> Self:
        encoder = self.plan.encoder
        given = check_vectors(as_batch(queries)[0], encoder.dim, encoder.metric, "queries")
        if not len(given):
            raise ValueError("queries is empty. Pass a few hundred typical ones.")
        kept = work.rng.choice(len(given), min(len(given), N_PROBES), replace=False)
        plan = replace(self.plan, examples=given[np.sort(kept)].astype("f4", order="C"))
        return replace(self, plan=plan.measured(self, work))

    def merged(self, later: Self, n_threads: int) -> Self:
        """With the rows of a snapshot that began as a copy of this. None is quantised again."""
        encoder, rows = self.plan.encoder.taking_in(later.plan.encoder, later.compacted().data)
        both = self.of(
            np.vstack([self.compacted().data, rows]),
            np.r_[self.ids, later.ids],
            max(self.next_id, later.next_id),
            plan=self.plan.renumbered(),
            **{name: getattr(self, name) for name in ("recall", "store", "seed")},
        )
        return both.caught_up(self.work(n_threads), encoder)

    def get(self, ids: IdsLike) -> Floats:
        if self.store is None:
            raise ValueError("This index keeps only codes. To get vectors, use store='int8'.")
        encoder, rows = self.plan.encoder, self.rows_of(ids)
        vectors = allocate((len(rows), encoder.dim), np.float32)
        for part in chunks(len(rows), 2**20 // encoder.codecs[-1].width):
            vectors[part] = encoder.codecs[-1].vectors(encoder.last_part(self.data), rows[part])
        return vectors

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        selection = selection_of(self, allowed)
        # Checks would take a third of one query's time, so arguments seen before skip them.
        is_usual = type(k) is int and (recall is None or type(recall) is float)
        if not (is_usual and (prepared := selection.notes.get((k, recall)))):
            k = check_int(k, "k", 1, MAX_K)
            recall = None if recall is None else check_recall(recall)
            if not (prepared := selection.notes.get((k, recall))):
                prepared = self.plan.prepared(self, selection, k, recall or self.recall)
                if len(selection.notes) < 1000:
                    selection.notes[k, recall] = prepared
        finder, setting, shortcut = prepared
        if shortcut and n_threads in (None, 1) and (found := shortcut(tier_number(), queries)):
            return found[0], self.ids_at(found[1])
        batch, shown = as_batch(queries)
        checked: Array = as_vectors(batch, self.plan.encoder.dim, "queries")
        distances, rows = finder.find(checked, k, setting, n_threads)
        return distances[shown], self.ids_at(rows[shown])

    def warning(self, k: int, recall: float | None) -> str:
        """What to tell a user whose stored vectors are too coarse for this recall, or nothing."""
        return self.plan.warning(k, recall or self.recall)
