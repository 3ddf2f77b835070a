"""Calibration queries, and the deep searches that trace them.

A row of the index is an easy query: its copies lie beside it, and it is where the rows are dense.
So most families are made harder than that, each in its own way, and the rule must serve them all.
"""

from enum import IntEnum

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._kernels.vectors import tracing
from .._kernels.vectors.search import Searcher
from .._util.simd import tier_number
from .._util.threads import chunks
from ..storage import Selection
from ._postings import InvertedLists
from ._stop_rule import FEATURE_STEP, N_MODELS, NOT_FULL, SLACKS, WHOLE, Traces
from ._stored import StoredVectors
from ._tuning import DEEP_SLACK, KS, PATIENCE
from ._work import Work


class Family(IntEnum):
    ROW = 0  # a row
    ROW_AFAR = 1  # the same, with its neighbourhood hidden, as by a filter
    BLEND = 2  # between two rows
    BLEND_AFAR = 3
    STRAY = 4  # a row, less some of what it shares with its list, as a short text is to a long one
    NOISE = 5  # a random direction
    EXAMPLE = 6  # a query that was given to `calibrate`
    EXAMPLE_AFAR = 7


SYNTHETIC = [*Family][: Family.EXAMPLE]
# (rule) The least and the most of its nearest rows that a query of each family has hidden.
_HIDDEN = np.array([(1, 2), (8, 256), (0, 48), (16, 256), (1, 64), (0, 4), (0, 0), (1, 16)])


def random_rows(lists: InvertedLists, weights: Array, n: int, rng: np.random.Generator) -> Longs:
    """Rows from lists that are drawn by these weights, so that copies do not crowd out the rest."""
    numbers = rng.choice(len(lists), n, p=weights / weights.sum())
    return lists.row_at(numbers, rng.integers(lists.directory["n_primary"][numbers]))


def synthetic(
    families: Array,
    rows: Longs,
    others: Longs,
    stored: StoredVectors,
    lists: InvertedLists,
    rng: np.random.Generator,
) -> Floats:
    """A query of each of these families, from the row and the other row beside it."""
    codec, shares = stored.codec, rng.random((len(rows), 1))
    queries, seconds = (stored.as_queries(each, rng).astype(float) for each in (rows, others))
    if codec.metric == "cosine":
        queries, seconds = (
            each / np.linalg.norm(each, axis=1)[:, None] for each in (queries, seconds)
        )
    centroids = lists.centroids
    nearest = centroids.assign(stored.points(rows), 1)[0][:, 0].astype(np.int64)
    around = codec.rotated_back(centroids.points(np.append(nearest, len(centroids))))
    around = (codec.rotated_back(around) if codec.kind == "bits" else around)[:, : codec.dim]
    centroid, hub = around[:-1], around[-1]
    noise = rng.standard_normal(queries.shape) / codec.dim**0.5
    noise *= np.linalg.norm(queries - hub, axis=1, keepdims=True)
    kinds = (Family.BLEND, Family.BLEND_AFAR), Family.STRAY, Family.NOISE
    made = np.select(
        [np.isin(families, kind)[:, None] for kind in kinds],
        [
            queries + shares / 2 * (seconds - queries),
            queries - (0.3 + 0.7 * shares) * (centroid - hub),
            noise + hub * (1.5 * shares - 0.5).clip(0),
        ],
        queries,
    )
    return made.astype(np.float32)


def traced(
    searcher: Searcher,
    selection: Selection,
    queries: Floats,
    families: Array,
    metric: str,
    work: Work,
) -> Traces:
    """Queries that the index cannot take, such as one of zeros under cosine, are left out."""
    least, most = _HIDDEN[families].T + 1
    n_hidden = np.exp(work.rng.uniform(np.log(least), np.log(most + 1))).astype(int) - 1
    n_hidden = np.minimum(n_hidden, selection.n_rows // 4)
    radius_models = work.rng.integers(len(KS), size=len(queries))
    parts: dict[int, Traces] = {}

    def trace(some: slice) -> None:
        for part in chunks(some.stop - some.start, 64):  # more would not stay in the cache
            part = slice(some.start + part.start, some.start + part.stop)
            hidden = _hidden_distances(searcher, selection, queries[part], n_hidden[part], metric)
            found = _traces(searcher, queries[part], hidden, families[part], radius_models[part])
            parts[part.start] = found

    work.share(len(queries), trace, 3e-4, "calibrating", "queries")
    return sum((parts[first] for first in sorted(parts)), Traces.none())


def _hidden_distances(
    searcher: Searcher, selection: Selection, queries: Floats, n_hidden: Longs, metric: str
) -> Floats:
    """Rows are hidden by distance, so that copies go together. A shallow search will do."""
    hidden = np.full(len(queries), -np.inf)
    for low, k in (0, 16), (16, 64), (64, _HIDDEN.max()):
        if len(some := np.flatnonzero((n_hidden > low) & (n_hidden <= k))):
            found = np.full((len(some), k), np.inf, np.float32), np.empty((len(some), k), np.int64)
            fixed = 8 + k // 8, 1
            searcher.search(tier_number(), queries[some], selection, 0.5, *found, fixed=fixed)
            distances = np.where(np.isfinite(found[0]), found[0], -np.inf)
            hidden[some] = np.maximum.accumulate(distances, 1)[
                np.arange(len(some)), n_hidden[some] - 1
            ]
    is_set = hidden > -np.inf
    if metric == "euclidean":
        hidden[is_set] = hidden[is_set] ** 2 / 2
    hidden[is_set] += 1e-6 * np.abs(hidden[is_set])
    return hidden.astype(np.float32)


def _traces(
    searcher: Searcher, queries: Floats, hidden: Floats, families: Array, radius_models: Longs
) -> Traces:
    n, depth, ks = len(queries), KS[-1], np.array(KS)
    features = np.empty((n, tracing.max_rounds, N_MODELS, tracing.n_features), np.float32)
    n_rounds, estimates = np.empty(n, np.int64), np.empty((n, depth, 2), np.float32)
    distances, tags = np.empty((n, depth), np.float32), np.empty((n, depth), np.int64)
    tracing.trace(
        *(searcher, tier_number(), queries, hidden, ks, ks[radius_models], DEEP_SLACK, PATIENCE),
        *(features, n_rounds, distances, tags, estimates),
    )
    is_kept = (n_rounds > 0) & (tags[:, -1] >= 0)
    n_rounds *= is_kept
    n_most = n_rounds.max()
    is_round = np.arange(n_most) < n_rounds[:, None]
    missing = np.empty((n, n_most, N_MODELS))
    beyond = np.empty((n, N_MODELS, len(SLACKS)))
    for model, k in enumerate(KS):
        kth = distances[:, k - 1, None]
        # Of rows that tie, the first to arrive count.
        arrivals = np.sort(np.where(distances <= kth, tags & 255, 255), axis=1)[:, None, :k]
        missing[..., model] = (arrivals > np.arange(n_most)[:, None]).mean(axis=2)
        with np.errstate(invalid="ignore"):
            bounds = estimates[:, None, :k, 0] - SLACKS[:, None] * estimates[:, None, :k, 1]
            beyond[:, model] = (bounds > kth[..., None]).mean(axis=2)
    own = np.arange(n)
    missing[..., -1], beyond[:, -1] = missing[own, :, radius_models], beyond[own, radius_models]
    rounded = np.nan_to_num(np.rint(features[:, :n_most][is_round] / FEATURE_STEP), nan=NOT_FULL)
    return Traces(
        families[is_kept].astype(np.uint8),
        n_rounds[is_kept].astype(np.uint8),
        np.rint(WHOLE * beyond[is_kept]).astype(np.uint8),
        rounded.astype(np.int8),
        np.rint(WHOLE * missing[is_round]).astype(np.uint8),
    )
