"""The measures of `bitkin hash evaluate`."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.neighbors import NearestNeighbors

from .._util.progress import track
from .._util.threads import chunks
from ..metrics import mean_average_precision, neighbor_precision, neighbor_recall
from ..search.codes import hamming_distances, unpack_bits


def true_neighbor_recall(X: Any, queries: Any, ids: Any, n_true: int, metric: str) -> float:
    dtype = np.result_type(X.dtype, queries.dtype, np.float32)
    exact = NearestNeighbors(n_neighbors=n_true, algorithm="brute", metric=metric)
    exact.fit(X.astype(dtype, copy=False))
    return neighbor_recall(exact.kneighbors(queries.astype(dtype), return_distance=False), ids)


def label_measures(
    labels: Any, query_labels: Any, codes: Any, asked: Any, ids: Any, progress: bool
) -> dict[str, float]:
    """`asked` holds the queries as they were searched: codes, or weights."""
    precision = neighbor_precision(query_labels, labels, ids)
    total, count = 0.0, 0
    for rows in track(
        chunks(len(ids), 2**23 // len(codes)), len(ids), "ranking", progress, "queries"
    ):
        relevant = _relevance(query_labels[rows], labels)
        if n_answerable := int(relevant.any(axis=1).sum()):
            total += n_answerable * mean_average_precision(relevant, _distances(asked[rows], codes))
            count += n_answerable
    if not count:
        raise ValueError("No query has a label that the vectors have too.")
    return {f"precision_at_{ids.shape[1]}": precision, "mean_average_precision": total / count}


def _relevance(ours: Any, theirs: Any) -> Any:
    if ours.shape[1:] in ((), (1,)):
        return ours.reshape(-1, 1) == theirs.ravel()
    return (scipy.sparse.csr_array(ours != 0) @ scipy.sparse.csr_array(theirs != 0).T).toarray()


def _distances(asked: Any, codes: Any) -> Any:
    if asked.dtype == np.uint64:
        return hamming_distances(asked, codes)
    n_bits = asked.shape[1]
    blocks = (unpack_bits(codes[rows], n_bits) for rows in chunks(len(codes), 2**20 // n_bits))
    return np.hstack([asked @ (1.0 - 2 * bits).T for bits in blocks])
