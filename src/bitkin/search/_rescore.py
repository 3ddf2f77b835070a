"""Ranks candidates again, by the vectors that their codes came from."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats
from .._kernels.linalg.vectors import compare
from .._linalg.rows import lowest, unit_rows
from .._util.memory import require_memory
from .._util.simd import wide_vectors
from .._util.threads import for_each_chunk
from .._util.validation import as_real_matrix, check_choice, check_finite, check_int, not_finite
from ..storage import MAX_K, Ids

_METRICS = {name: name for name in ("cosine", "inner_product", "euclidean")}
_METRICS |= {"ip": "inner_product", "dot": "inner_product", "l2": "euclidean"}
_KINDS = {np.dtype(np.float32): 0, np.dtype(np.float16): 1, np.dtype(np.int8): 2}


def check_metric(metric: Any) -> str:
    """Its full name."""
    return _METRICS[check_choice(metric, "metric", _METRICS)]


def rescore(
    queries: ArrayLike,
    vectors: ArrayLike,
    candidates: ArrayLike,
    k: int,
    *,
    metric: str = "cosine",
    n_threads: int | None = None,
) -> tuple[Floats, Ids]:
    """Keep the k of each query's candidates whose vectors are nearest to it.

    Parameters
    ----------
    queries : array-like of shape (n, d)
    vectors : array of shape (n_vectors, d)
        Only the candidates' rows are read, so it may be memory-mapped and larger than memory.
        float32, float16 and int8 are the fast types. int8 values are taken as they are, so for
        Euclidean distance put the queries on the same scale.
    candidates : int array of shape (n, m)
        Rows of `vectors`, such as the ids from a search. -1 and repeats are skipped.
    k : int
    metric : {"cosine", "inner_product", "euclidean"}
        The distance is 1 less the cosine, minus the inner product, or the Euclidean distance,
        not squared. A zero vector has a cosine of 0. "ip", "dot" and "l2" are also taken.
    n_threads : int, optional

    Returns
    -------
    distances : float32 array of shape (n, k)
    ids : int64 array of shape (n, k)
        Nearest first, with ties going to the lower id. Where there are fewer than k candidates,
        the remaining places hold id -1 and an infinite distance.

    Examples
    --------
    >>> vectors = np.float32([[0, 4], [3, 0], [1, 0]])
    >>> rescore([[0.0, 0.0]], vectors, [[0, 1, -1]], k=2, metric="euclidean")
    (array([[3., 4.]], dtype=float32), array([[1, 0]]))
    """
    metric = check_metric(metric)
    k = check_int(k, "k", 1, MAX_K)
    left, right = as_real_matrix(queries, "queries"), as_real_matrix(vectors, "vectors")
    if left.shape[1] != right.shape[1] or not left.shape[1]:
        raise ValueError(
            f"queries has {left.shape[1]} columns and vectors has {right.shape[1]}. "
            "Both must be the vectors themselves, not codes."
        )
    check_finite(left, "queries")
    listed = _as_candidates(candidates, len(left), len(right))
    require_memory(12 * len(left) * k, f"The result for k={k}")
    distances = np.full((len(left), k), np.inf, np.float32)
    ids = np.full((len(left), k), -1, np.int64)

    def rank(part: slice) -> None:
        rows = np.sort(listed[part].astype(np.int64, order="C"))
        rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = -1
        found = _distances(left[part], right, rows, metric)
        places = part, slice(rows.shape[1])
        distances[places], ids[places] = lowest([(found, rows)], k, by_id=False)

    seconds_a_value = 3e-10 if _is_fast(right) else 5e-9
    seconds = listed.shape[1] * (5e-8 + seconds_a_value * right.shape[1])
    for_each_chunk(len(left), rank, seconds, n_threads)
    return distances, ids


def _as_candidates(candidates: ArrayLike, n_queries: int, n_vectors: int) -> Array:
    array = np.asarray(candidates)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"candidates must be the ids from a search, but has dtype {array.dtype}.")
    if array.ndim != 2 or len(array) != n_queries:
        raise ValueError(
            f"candidates must have a row for each of the {n_queries:,} queries, "
            f"but has shape {array.shape}."
        )
    if array.size and (array.min() < -1 or array.max() >= n_vectors):
        bad = array.min() if array.min() < -1 else array.max()
        raise ValueError(
            f"candidates holds {bad}, but vectors has {n_vectors:,} rows. "
            "Each id must be its vector's row, or -1."
        )
    return array


def _is_fast(vectors: Array) -> bool:
    whole_rows = vectors.strides[1] == vectors.itemsize
    return vectors.dtype in _KINDS and whole_rows and vectors.flags.aligned


def _distances(queries: Array, vectors: Array, rows: Ids, metric: str) -> Any:
    queries = unit_rows(queries.astype(np.float64)) if metric == "cosine" else queries
    sums = np.zeros((*rows.shape, 2), np.float32)
    with np.errstate(all="ignore"):
        if _is_fast(vectors):
            left, right = np.require(queries, np.float32, ["C", "A"]), vectors.view(np.uint8)
            kind = _KINDS[vectors.dtype]
            compare(wide_vectors(), left, right, kind, metric == "euclidean", rows, sums)
        found = _from_sums(sums[..., 0], sums[..., 1], metric)
        # Other types, and sums that are outside float32's range or may be, are done in float64.
        doubtful = ~((sums[..., 1] > 1e-30) & np.isfinite(sums).all(axis=2))
        query, place = np.nonzero(doubtful & (rows >= 0))
        if len(query):
            found[query, place] = _in_float64(queries[query], vectors, rows[query, place], metric)
    if not np.isfinite(found[query, place]).all():
        raise ValueError("A distance is too large for float32. Scale the vectors down.")
    found[rows < 0] = np.inf
    return found


def _in_float64(queries: Array, vectors: Array, rows: Ids, metric: str) -> Any:
    chosen = vectors[rows].astype(np.float64)
    if not (finite := np.isfinite(chosen)).all():
        place = np.unravel_index(finite.argmin(), chosen.shape)
        raise not_finite("vectors", chosen[place], int(rows[place[0]]))
    if metric == "euclidean":
        return np.linalg.norm(chosen - queries, axis=1)
    dots = np.einsum("ij,ij->i", unit_rows(chosen) if metric == "cosine" else chosen, queries)
    return _from_sums(dots, 1, metric)


def _from_sums(dots: Any, squares: Any, metric: str) -> Any:
    if metric == "cosine":
        return np.clip(1 - dots / np.sqrt(squares), 0, 2)
    return np.sqrt(squares) if metric == "euclidean" else 0 - dots
