"""Shares a batch of queries among threads, and among the lists or a scan of every row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._kernels.vectors.search import Searcher
from .._linalg.rows import squared_lengths
from .._util.blas import one_blas_thread
from .._util.memory import allocate
from .._util.simd import tier_number
from .._util.threads import checkpoint, chunks, even_parts, run_tasks, useful_threads
from ..storage import Selection
from ._centroids import median_of
from ._checks import checked_rows, refuse
from ._state import VectorState
from ._stored import StoredVectors

MATCH = np.dtype([("query", np.uint32), ("row", np.uint32), ("distance", np.float32)])

_BATCH = 2048  # queries that share the reading of the lists
_BATCH_SECONDS = 0.2  # and the longest that they may keep Ctrl-C waiting
_MIN_BLOCKED = 8  # queries, from which a matrix product repays decoding the rows
_BLOCK_ROWS = 2048  # that are decoded at a time, and stay in the second cache


class Request(NamedTuple):
    """What is asked for every query of a batch."""

    selection: Selection
    recall: float
    k: int  # 0 for the matches within a radius
    radius: float = 0  # in the kernels' distance
    most_matches: int = 0
    fixed: tuple[int, float] | None = None  # the lists and the slack, in place of the stop rule


class Found(NamedTuple):
    distances: Floats
    rows: Longs
    matches: Array  # of MATCH, in no order, and with repeats


def seconds_a_query(state: VectorState, request: Request) -> tuple[float, bool]:
    """Roughly, and whether every allowed row is ranked."""
    n_rows, width = request.selection.n_rows, state.stored.codec.width
    n_postings = state.searcher.expected_postings(request.k, request.recall, n_rows)
    is_exact = not n_postings and not request.fixed
    return 1e-11 * width * (500 + 20 * request.k + (n_postings or 3 * n_rows)), is_exact


def in_batches(
    state: VectorState,
    request: Request,
    n_queries: int,
    do: Callable[[slice], None],
    n_threads: int | None,
    matches_a_query: float = 0,
) -> None:
    seconds, is_exact = seconds_a_query(state, request)
    seconds += 3e-7 * matches_a_query
    n_threads = useful_threads(n_threads, n_queries * seconds)
    # A blocked product looks for Ctrl-C after each block.
    is_blocked = is_exact and _is_blocked(request, _BATCH) and matches_a_query < 1000
    size = _BATCH // 2 if is_blocked else min(_BATCH, _BATCH_SECONDS / seconds)
    n_parts = -(-n_queries // (max(1, int(size)) * n_threads)) * n_threads
    run_tasks(do, even_parts(n_queries, n_parts), n_threads)


def nearest(
    state: VectorState,
    queries: Array,
    request: Request,
    n_threads: int | None,
    work: Longs | None = None,
) -> tuple[Floats, Longs]:
    """The distances and rows for a user's queries. `work` gets what the kernel counts."""
    distances = allocate((len(queries), request.k), np.float32, f"The result for k={request.k}")
    rows = allocate(distances.shape, np.int64, f"The result for k={request.k}")

    def search(part: slice) -> None:
        taken = as_queries(state, queries, part)
        own_work = None if work is None else work[part]
        refused = fill(state, taken, request, distances[part], rows[part], work=own_work)[0]
        if refused >= 0:
            refuse(queries, part.start + refused, state.settings.metric, "queries")
        if state.encoder.hasher:  # from minus the product to the weight of the bits that differ
            total = np.abs(taken).sum(axis=1, keepdims=True)
            np.maximum((distances[part] + total) / 2, 0, out=distances[part])

    in_batches(state, request, len(queries), search, n_threads)
    return distances, rows


def as_queries(state: VectorState, queries: Array, part: slice | Longs) -> Floats:
    """Some of a user's queries as the kernels take them. They check those that need no copy."""
    hasher = state.encoder.hasher
    if (
        queries.dtype == np.float32
        and queries.flags.c_contiguous
        and queries.flags.aligned
        and not hasher
    ):
        return queries[part]
    floats = checked_rows(queries, part, state.settings.metric, "queries")[0]
    return hasher.weights(queries[part]) if hasher else floats


def fill(
    state: VectorState,
    queries: Floats,
    request: Request,
    distances: Floats,
    rows: Longs,
    own: Longs | None = None,
    work: Longs | None = None,
) -> tuple[int, Array]:
    """As the kernel's search, which gives any query that it refuses, and the matches."""
    searcher, options = state.searcher, (request.radius, request.most_matches, own)
    is_blocked = _is_blocked(request, len(queries)) and work is None
    if is_blocked and seconds_a_query(state, request)[1] and _are_fine(state, queries):
        matches = _blocked(searcher, state.stored, queries, request, distances, rows, own)
        return -1, np.frombuffer(matches, MATCH)
    refused, matches = searcher.search(
        *(tier_number(), queries, request.selection, request.recall, distances, rows),
        *(*options, work, request.fixed),
    )
    return refused, np.frombuffer(matches, MATCH)


def _is_blocked(request: Request, n_queries: int) -> bool:
    return n_queries >= _MIN_BLOCKED and request.selection.n_rows >= max(256, 4 * request.k)


def _are_fine(state: VectorState, queries: Floats) -> bool:
    try:
        checked_rows(queries, slice(None), state.stored.codec.metric, "queries")
    except ValueError:
        return False  # the kernel says which it is
    return True


def _blocked(
    searcher: Searcher,
    stored: StoredVectors,
    queries: Floats,
    request: Request,
    distances: Floats,
    tags: Longs,
    own: Longs | None,
) -> bytes:
    """Rank every allowed row. A matrix product bounds each distance from below, and the kernel
    reranks the rows whose bounds could count, so the answers are those of one query at a time."""
    codec, allowed, matches = stored.codec, request.selection.rows, []
    is_inner, points = codec.metric == "inner_product", codec.query_points(queries)
    centre = 0 if is_inner else median_of(stored.points(allowed[:: len(allowed) // 64]))
    left = np.ones((len(points), codec.width + 1), np.float32)
    np.subtract(centre, points, out=left[:, :-1])
    squares = squared_lengths(left[:, :-1])
    # Each bound is lowered by more than the kernel's rounding can add up to.
    if is_inner:
        left[:, -1], offsets = -1e-3 * np.sqrt(squares), np.zeros_like(squares)
    else:
        offsets = np.float32(0.499) * squares
    right = np.empty((_BLOCK_ROWS, codec.width + 1), np.float32)
    distances[:], tags[:] = np.inf, -1
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        for part in chunks(len(allowed), _BLOCK_ROWS):
            checkpoint()
            block, n = allowed[part], part.stop - part.start
            np.subtract(stored.points(block), centre, out=right[:n, :-1])
            theirs = squared_lengths(right[:n, :-1])
            right[:n, -1] = (
                np.sqrt(theirs) if is_inner else 0.499 * theirs + stored.allowances(block)
            )
            right[n : n + 32] = 0
            for some in chunks(len(points), 128):
                bounds = left[some] @ right[: -(-n // 32) * 32].T
                bounds[:, n:] = np.inf
                options = request.radius, request.most_matches, None if own is None else own[some]
                found = searcher.refine(
                    *(tier_number(), queries[some], block, bounds, offsets[some]),
                    *(part.stop == len(allowed), distances[some], tags[some]),
                    *options,
                )
                if found:
                    matches.append(np.frombuffer(found, MATCH).copy())
                    matches[-1]["query"] += some.start
                    if sum(map(len, matches)) > request.most_matches:
                        raise MemoryError(
                            f"The radius matches over {request.most_matches:,} pairs."
                        )
    return b"".join(each.tobytes() for each in matches)
