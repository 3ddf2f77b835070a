"""Searches by radius, and the pairs and the groups of near-duplicates that are made of them."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._kernels.search.rows import mark
from .._util.memory import memory_limit, require_memory
from .._util.progress import counter
from .._util.threads import chunks, in_one_piece
from ..storage import Selection, with_bits
from ._graph import for_own_rows, in_list_order
from ._search import MATCH, Request, as_queries, fill, in_batches
from ._state import VectorState
from ._work import Work

# A match is held as found, as sorted and as returned, and most are found two or three times.
_BYTES_A_MATCH = 64
_PILOT = 64  # queries that show whether there will be far too many matches
_RIVALS = 512  # rows that are compared with each other, before the keepers among them search

Queries = Callable[[slice | Longs], Floats]  # some of them, as the kernels take them


def request_for(state: VectorState, selection: Selection, radius: float, recall: float) -> Request:
    """Its radius is a little wide, so that rounding loses no match."""
    reach = radius**2 / 2 if state.stored.codec.metric == "euclidean" else radius
    reach = float(np.clip(reach + 1e-6 * abs(reach), -3e38, 3e38))
    return Request(selection, recall, 0, reach, memory_limit() // _BYTES_A_MATCH)


def matches_of(
    state: VectorState,
    queries: Queries,
    n_queries: int,
    request: Request,
    radius: float,
    work: Work,
    own: Longs | None = None,
) -> Array:
    """Of MATCH, each once, in the order of their queries and then of their rows. A query does not
    match its row in `own`."""
    parts, counting, n_matches = {}, threading.Lock(), 0

    def found(some: slice | Longs, most: int) -> Array:
        taken = queries(some)
        none = np.empty((len(taken), 0), np.float32), np.empty((len(taken), 0), np.int64)
        asked = request._replace(most_matches=most)
        matches = fill(state, taken, asked, *none, None if own is None else own[some])[1]
        matches = matches[matches["distance"] <= np.float32(np.clip(radius, -3e38, 3e38))]
        return _distinct(matches)

    def require(n: float) -> None:
        what = f"A radius of {radius:g} matches {n:,.0f} pairs or more. Holding them"
        require_memory(_BYTES_A_MATCH * n, what)

    def search(part: slice) -> None:
        nonlocal n_matches
        parts[part.start] = matches = found(part, request.most_matches - n_matches)
        matches["query"] += part.start
        with counting:
            n_matches += len(matches)
        require(n_matches)
        advance(part.stop - part.start)

    typical = 0.0
    if n_queries > 16 * _PILOT:
        pilot = found(np.linspace(0, n_queries - 1, _PILOT).astype(int), request.most_matches)
        counts = np.sort(np.bincount(pilot["query"], minlength=_PILOT))
        require(counts[:-4].sum() / _PILOT * n_queries / 2)  # a few queries prove nothing
        typical = counts.mean()
    with counter(n_queries, "searching", work.verbose, "rows") as advance:
        in_batches(state, request, n_queries, search, work.n_threads, typical)
    return np.concatenate([np.empty(0, MATCH), *(parts.pop(first) for first in sorted(parts))])


def _distinct(matches: Array) -> Array:
    keys = matches["query"].astype(np.uint64) << np.uint64(32) | matches["row"]
    return matches[in_one_piece(len(keys), lambda: np.unique(keys, return_index=True)[1])]


def within(
    state: VectorState,
    queries: Array,
    selection: Selection,
    radius: float,
    recall: float,
    work: Work,
) -> Array:
    """Of MATCH, for a user's queries, in the order of the result."""
    if not state.encoder.hasher:
        request = request_for(state, selection, radius, recall)
        taken = partial(as_queries, state, queries)
        return _nearest_first(matches_of(state, taken, len(queries), request, radius, work))
    # The kernels know minus the product, in which each query has a radius of its own.
    parts, n_matches = [np.empty(0, MATCH)], 0
    for number in range(len(queries)):
        weights = as_queries(state, queries, slice(number, number + 1))
        reach = 2 * radius - (total := float(np.abs(weights).sum()))
        request = request_for(state, selection, reach, recall)
        parts.append(matches := matches_of(state, weights.__getitem__, 1, request, reach, work))
        matches["query"] = number
        matches["distance"] = ((matches["distance"] + total) / 2).clip(0, radius)
        require_memory(_BYTES_A_MATCH * (n_matches := n_matches + len(matches)), "The matches")
    return _nearest_first(np.concatenate(parts))


def _nearest_first(matches: Array) -> Array:
    """Within each query, for matches that are in the order of their queries and rows."""
    keys = matches["distance"], matches["query"]
    return matches[in_one_piece(len(matches), lambda: np.lexsort(keys))]


def pairs_of(state: VectorState, radius: float, recall: float, work: Work) -> Array:
    """Of MATCH, whose query is the earlier row. Each row searches, so a pair has two chances."""
    state, rows = for_own_rows(state), in_list_order(state)
    request = request_for(state, state.selection, radius, recall)

    def queries(some: slice | Longs) -> Floats:
        return state.stored.vectors(rows[some])

    matches = matches_of(state, queries, len(rows), request, radius, work, rows)
    ends = rows[matches["query"]], matches["row"].copy()
    matches["query"], matches["row"] = np.minimum(*ends), np.maximum(*ends)
    return _nearest_first(_distinct(matches))


def keepers_of(
    state: VectorState, ranked: Longs, radius: float, recall: float, work: Work
) -> Longs:
    """For each of all the rows, which come best first, the row that is kept in its place.

    Only keepers search, and only among the rows that are still free. Keepers are far apart, so few
    of them find the same row, however many rows are alike.
    """
    state, quiet = for_own_rows(state), work._replace(verbose=False)
    is_metric = state.stored.codec.metric != "inner_product"
    ranks = np.empty(state.size, np.int64)
    ranks[ranked] = np.arange(len(ranked))
    keepers = np.arange(len(ranked))  # as ranks
    # An exact copy goes wherever the best of its kind does, so that none can be missed.
    originals = ranks[state.stored.originals(ranked)] if is_metric else keepers.copy()
    is_copy, keepers = originals != keepers, originals.copy()
    taken = with_bits(state.tombstones, ranked[is_copy], state.size)
    n_free = len(ranked) - int(is_copy.sum())

    def near(rows: Longs, selection: Selection, recall: float) -> tuple[Longs, Longs]:
        request = request_for(state, selection, radius, recall)
        vectors = state.stored.vectors(rows)
        matches = matches_of(state, vectors.__getitem__, len(rows), request, radius, quiet, rows)
        return ranks[rows[matches["query"]]], ranks[matches["row"]]

    with counter(len(ranked), "grouping", work.verbose, "rows") as advance:
        for part in chunks(len(ranked), _RIVALS):
            advance(part.stop - part.start)
            places = np.arange(part.start, part.stop)
            if not len(places := places[keepers[part] == places]):
                continue
            rows = ranked[places]
            among = Selection(state.size, len(rows), rows=np.sort(rows))
            _settle(keepers, *near(rows, among, 1))
            mark(taken, rows)
            n_free -= len(rows)
            free = Selection(state.size, n_free, skipped=taken)
            owners, claimed = near(rows[keepers[places] == places], free, recall)
            np.minimum.at(keepers, claimed, owners)
            mark(taken, ranked[claimed := np.unique(claimed)])
            n_free -= len(claimed)
    return ranked[keepers[originals]]


def _settle(keepers: Longs, owners: Longs, others: Longs) -> None:
    """From the best onwards, each that is still its own keeper takes its free partners."""
    owners, others = owners[owners < others], others[owners < others]
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    for owner, partners in zip(owners[firsts].tolist(), np.split(others, firsts[1:]), strict=False):
        if keepers[owner] == owner:
            keepers[partners[keepers[partners] == partners]] = owner
