"""The nearest neighbours of an index's own rows."""

from dataclasses import replace

import numpy as np

from .._kernels.arrays import Floats, Longs
from .._util.memory import allocate
from .._util.progress import counter
from .._util.threads import chunks
from ._search import Request, fill, in_batches
from ._state import VectorState
from ._work import Work
from ._writes import subject_of


def for_own_rows(state: VectorState) -> VectorState:
    """With a stop rule for queries that are the rows themselves, and no others."""
    if state.settings.store is None:
        raise ValueError(
            "This index keeps only codes, so its rows cannot be queries. Use store='auto'."
        )
    if not state.calibration or not state.calibration.rule:
        return state
    return replace(state, calibration=state.calibration.for_rows(subject_of(state)))


def in_list_order(state: VectorState) -> Longs:
    """Every row. Neighbours in this order visit the same lists, which then stay in the cache."""
    if not (lists := state.lists):
        return state.live_rows()
    return lists.rows_of(lists.centroids.places.argsort(), primary=True)[0]


def graph_of(state: VectorState, k: int, recall: float, work: Work) -> tuple[Floats, Longs]:
    """The distances and rows, for each row in the order of adding. Of equal rows, one searches."""
    state, rows, live = for_own_rows(state), in_list_order(state), state.live_rows()
    distances = allocate((len(rows), k), np.float32, f"The graph for k={k}")
    neighbours = allocate(distances.shape, np.int64, f"The graph for k={k}")
    originals = state.stored.originals(rows)
    is_copied = np.isin(originals, originals[originals != rows])
    lone, shared = rows[~is_copied], np.unique(originals[is_copied])
    with counter(len(lone) + len(shared), "searching", work.verbose, "rows") as advance:

        def search(queries: Longs, k: int, is_own_hidden: bool) -> tuple[Floats, Longs]:
            found = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
            own = queries if is_own_hidden else None
            fill(state, state.stored.vectors(queries), request._replace(k=k), *found, own)
            advance(len(queries))
            return found

        def search_lone(part: slice) -> None:
            places = live.searchsorted(lone[part])
            distances[places], neighbours[places] = search(lone[part], k, True)

        def search_shared(part: slice) -> None:
            theirs[0][part], theirs[1][part] = search(shared[part], k + 1, False)

        request = Request(state.selection, recall, k)
        theirs = np.empty((len(shared), k + 1), "f4"), np.empty((len(shared), k + 1), np.int64)
        in_batches(state, request, len(lone), search_lone, work.n_threads)
        in_batches(state, request, len(shared), search_shared, work.n_threads)
    copies, sources = rows[is_copied], shared.searchsorted(originals[is_copied])
    for part in chunks(len(copies), 2**20 // k):
        found, places = theirs[1][sources[part]], live.searchsorted(copies[part])
        is_kept = found != copies[part, None]
        is_kept[is_kept.all(axis=1), -1] = False
        distances[places] = theirs[0][sources[part]][is_kept].reshape(-1, k)
        neighbours[places] = found[is_kept].reshape(-1, k)
    return distances, neighbours
