"""The steps of a write, from one state to the next. None changes what a search can see."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._kernels.arrays import Array, Floats, Longs, Words
from .._linalg.rows import squared_lengths
from .._util.blas import one_blas_thread
from .._util.progress import counter
from .._util.simd import tier_number
from .._util.threads import chunks, run_tasks
from ..storage import EXTENT_ROWS, are_set, ranks_of
from ._build import build_lists
from ._calibrator import Calibration, Subject, family_size
from ._checks import checked_rows, is_far_out, rounding_share
from ._maintenance import Maintainer, Upkeep
from ._precision import sibling_ratios, with_exact_copies
from ._state import VectorState
from ._stored import StoredVectors
from ._tuning import (
    ANCHOR_INTERVAL,
    ANCHOR_ROWS,
    ANCHOR_SAMPLE,
    MAX_ROUNDING,
    MAX_ROWS,
    MIN_CALIBRATED,
    MIN_LISTED,
    REBUILD_SHARE,
    ROUNDING_PROBES,
)
from ._work import Work

State = TypeVar("State", bound=VectorState)
NO_ROWS = np.empty(0, np.int64)


def written(state: State, vectors: Array | None, removed: Longs, work: Work) -> State:
    """`state` already has the ids of the new vectors, and tombstones for the removed rows."""
    n_old = state.stored.size
    if state.size > MAX_ROWS:
        raise ValueError(f"An index holds at most {MAX_ROWS:,} rows. Shard it.")
    if vectors is None or not len(vectors):
        return finished(listed(state, n_old, removed, work), n_old, removed, work)
    _check_rounding(state, vectors)
    state = listed(_stored(state, vectors, work), n_old, removed, work)
    if state.settings.store == "auto" and state.stored.codec.kind == "int8":
        state = _refined(state, vectors, work)
    if state.stored.codec.kind in ("int8", "float16"):
        found = state.searcher, state.selection, state.stored
        state = replace(state, precision=state.precision.measured(*found, vectors, work))
    return finished(state, n_old, removed, work)


def _check_rounding(state: VectorState, vectors: Array) -> None:
    if state.settings.store is None or np.can_cast(vectors.dtype, np.float32):
        return
    n_old = state.stored.size
    latest = state.stored.vectors(_live(state, n_old - 4 * ROUNDING_PROBES, n_old))
    if is_far_out(vectors, latest) and rounding_share(vectors, latest) > MAX_ROUNDING:
        raise ValueError(
            "The vectors lie so far from zero that float32, in which the index works, cannot tell "
            "neighbours apart. Subtract their mean from them and from every query."
        )


def finished(state: State, n_old: int, removed: Longs, work: Work) -> State:
    """The last steps, once the rows from `n_old` on are in the lists, and no removed one."""
    if len(removed):
        state = forgetting(state, removed, work)
    state = _calibrated(state, n_old, len(removed), work)
    if len(removed):
        state = _compacted(state, len(removed))
    return _warmed(state)


def _warmed(state: State) -> State:
    """One search makes all that the next needs, and brings it back into the CPU's caches."""
    if state.worst_loss < 1 and len(latest := _live(state, state.size - 1, state.size)):
        query = state.stored.as_queries(latest, np.random.default_rng(0))
        state.searcher.search_one(tier_number(), query, 10, 0.9, state.selection, 30_000)
    return state


def _stored(state: State, vectors: Array, work: Work) -> State:
    """The vectors are read in pieces, so they may be a memory map of any size."""
    state = _with_anchors(state, vectors, work)
    encoder, stored, metric = state.encoder, state.stored, state.settings.metric
    with counter(len(vectors), "adding", work.verbose, "rows") as advance:
        for piece in chunks(len(vectors), EXTENT_ROWS):
            rows = np.empty((piece.stop - piece.start, encoder.codec.n_words), np.uint64)

            def encode(part: slice, rows: Words = rows, first: int = piece.start) -> None:
                given = slice(first + part.start, first + part.stop)
                rows[part] = state.encoder.encode(vectors, given, metric)
                advance(part.stop - part.start)

            run_tasks(encode, [*chunks(len(rows), 2**16 // encoder.codec.width)], work.n_threads)
            encoder, stored = encoder.counting(rows, 1), stored.appended(rows)
    return replace(state, encoder=encoder, stored=stored)


def _with_anchors(state: State, vectors: Array, work: Work) -> State:
    """They are learned from these vectors and, where those are few, from the latest rows."""
    codec, before, after = state.stored.codec, state.stored.size, state.size
    is_due = before.bit_length() < after.bit_length()
    if not codec.is_rotated or not (is_due or before // ANCHOR_INTERVAL < after // ANCHOR_INTERVAL):
        return state
    sample = np.sort(work.rng.choice(len(vectors), min(len(vectors), ANCHOR_SAMPLE), replace=False))
    points = codec.to_points(*checked_rows(vectors, sample, state.settings.metric, "vectors"))
    latest = _live(state, before - max(0, ANCHOR_INTERVAL // 8 - len(vectors)), before)
    stored = state.stored.points(latest)
    points = np.vstack([codec.rotated_back(stored) if codec.kind == "bits" else stored, points])
    # Copies, and rows that were quantised alike, must count once.
    keys = np.einsum("ij,j->i", points, work.rng.standard_normal(codec.width))
    if len(points := points[np.unique(keys, return_index=True)[1]]) < ANCHOR_ROWS:
        return state
    encoder = state.encoder.with_anchors_for(points, work.rng)
    return replace(state, encoder=encoder, stored=replace(state.stored, codec=encoder.codec))


def _live(state: VectorState, first: int, stop: int) -> Longs:
    rows = np.arange(max(0, first), stop)
    return rows[~are_set(state.tombstones, rows)]


def listed(state: State, n_old: int, removed: Longs, work: Work) -> State:
    """With the rows from `n_old` on in the lists, and the removed ones out of them."""
    n_new = state.size - n_old
    if len(state) < (MIN_LISTED // 2 if state.lists else MIN_LISTED):
        return replace(state, lists=None, upkeep=None, calibration=None)
    if (
        not state.lists
        or not state.upkeep
        or n_new + len(removed) / 4 >= REBUILD_SHARE * (len(state) - n_new)
    ):
        return rebuilt(state, work)
    quiet = work._replace(verbose=False)
    maintainer = Maintainer(state.lists, state.upkeep, n_old, state.stored, quiet)
    with counter(n_new, "listing", work.verbose, "rows") as advance, one_blas_thread():
        lists, upkeep = maintainer.write(np.arange(n_old, state.size), removed, advance)
    return replace(state, lists=lists, upkeep=upkeep)


def rebuilt(state: State, work: Work, assignments: Array | None = None) -> State:
    """With new lists, which are due a whole calibration."""
    lists, spread = build_lists(state.stored, state.live_rows(), work, assignments)
    upkeep = Upkeep.of(lists, state.stored, spread)
    return uncalibrated(replace(state, lists=lists, upkeep=upkeep))


def uncalibrated(state: State) -> State:
    assert state.upkeep
    size = family_size(len(state), state.stored.codec.width) * (len(state) >= MIN_CALIBRATED)
    return replace(state, calibration=replace(Calibration.none(state.upkeep.spread), credit=size))


def _refined(state: State, vectors: Array, work: Work) -> State:
    rows = np.arange(state.size - len(vectors), state.size)
    if lists := state.lists:
        others, groups = lists.rows_of(np.unique(lists.primary_lists(rows)), primary=True)
    else:
        others, groups = state.live_rows(), np.zeros(len(state), np.int64)
    ratios = sibling_ratios(state.stored, rows, others, groups, work)
    precision, is_chosen = state.precision.choose(ratios, len(state) - len(rows))
    # Among the first few rows, a family's later members cannot be foreseen, and copies cost little.
    stored = with_exact_copies(state.stored, vectors, np.flatnonzero(is_chosen | (not lists)))
    return replace(state, precision=precision, stored=stored)


def forgetting(state: State, removed: Longs, work: Work) -> State:
    """Without the anchors and the examples that would give the removed rows away."""
    encoder, examples = state.encoder, state.examples
    for part in chunks(len(removed), EXTENT_ROWS):
        encoder = encoder.counting(state.stored.rows.take(removed[part]), -1)
        if examples is not None:
            examples = examples[~are_copies(state, examples, removed[part])]
    encoder = encoder.without_unused()
    if encoder.codec is not state.stored.codec:
        state = replace(state, stored=replace(state.stored, codec=encoder.codec))
    state = replace(state, encoder=encoder)
    if examples is None or state.examples is None or len(examples) == len(state.examples):
        return state
    state = replace(state, examples=examples if len(examples) else None)
    if not state.calibration:
        return state
    return replace(state, calibration=state.calibration.with_ball(subject_of(state), work))


def are_copies(state: VectorState, queries: Floats, rows: Longs) -> Array:
    """Which of these queries point the way of one of these rows, as far as the index can tell."""
    codec, is_copy = state.stored.codec, np.zeros(len(queries), bool)
    points = codec.query_points(as_taken(state, queries))
    # The signs of a vector have a cosine of 0.8 with it.
    least = 0.7 if codec.kind in ("bits", "code") else 0.999
    centre = state.lists.centroids.origin * (codec.metric != "inner_product") if state.lists else 0
    points = points - centre
    points /= np.sqrt(squared_lengths(points))[:, None] + np.float32(1e-30)
    with one_blas_thread():
        for part in chunks(len(rows), 1024):
            theirs = state.stored.points(rows[part]) - centre
            is_copy |= (points @ theirs.T >= least * np.sqrt(squared_lengths(theirs))).any(axis=1)
    return is_copy


def as_taken(state: VectorState, queries: Floats) -> Floats:
    """As the kernels take them."""
    return state.encoder.hasher.weights(queries) if state.encoder.hasher else queries


def subject_of(state: VectorState) -> Subject:
    assert state.lists
    assert state.upkeep
    examples = None if state.examples is None else as_taken(state, state.examples)
    losses = np.append(state.precision.losses, state.precision.losses[0])
    weights = state.upkeep.n_distinct(state.lists).astype(float)
    return Subject(
        state.searcher, state.selection, state.stored, state.lists, weights, examples, losses
    )


def _calibrated(state: State, n_old: int, n_removed: int, work: Work) -> State:
    if not (calibration := state.calibration) or len(state) < MIN_CALIBRATED:
        return state
    is_new, n_new = not len(calibration.traces), state.size - n_old
    calibration = calibration.earning(n_new + n_removed / 4, len(state), state.stored.codec.width)
    if calibration.is_due:
        # The rows that have come since the last queries were made, roughly.
        n_latest = 0 if is_new or not n_new else max(n_new, len(state) // 100)
        latest, subject = _live(state, state.size - n_latest, state.size), subject_of(state)
        calibration = calibration.refreshed(subject, latest, work)
        if is_new and state.examples is not None:
            calibration = calibration.with_examples(subject, work)
    return replace(state, calibration=calibration)


def _compacted(state: State, n_removed: int) -> State:
    """Give back the memory of removed rows, and once two thirds of the pages have no row left,
    their numbers. That takes a pass over the postings and the ids, but moves no row."""
    stored, n_extents = state.stored, 1 + 8 * n_removed // EXTENT_ROWS
    rows, fine = (
        each.compacted(state.tombstones, n_extents) for each in (stored.rows, stored.fine)
    )
    if rows is not stored.rows or fine is not stored.fine:
        state = replace(state, stored=replace(stored, rows=rows, fine=fine))
    if 3 * state.n_removed < 2 * state.size:
        return state
    live, dead = rows.stored.copy(), state.tombstones.view(np.uint64)[: len(rows.table)]
    live[: len(dead)] &= ~dead
    is_kept = live != 0
    is_kept[-1] = True  # the next rows may go there
    if 3 * is_kept.sum() > len(is_kept):
        return state
    pages = np.flatnonzero(is_kept)
    kept = (64 * pages[:, None] + np.arange(64)).ravel()
    kept = kept[kept < state.size]
    stored = StoredVectors(stored.codec, rows.with_pages(pages), fine.with_pages(pages), len(kept))
    lists = state.lists and state.lists.renumbered(ranks_of(is_kept * np.uint64(2**64 - 1)))
    return state.renumbered(kept, stored=stored, lists=lists)
