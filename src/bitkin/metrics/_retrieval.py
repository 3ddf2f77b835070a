"""How good the neighbours that a search found are."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.threads import chunks
from .._util.validation import as_real_matrix, check_2d, check_finite, check_int


def neighbor_recall(true_ids: ArrayLike, ids: ArrayLike, k: int | None = None) -> float:
    """The share of the true neighbours that are among the first k found.

    Parameters
    ----------
    true_ids : int array of shape (n_queries, n_true)
    ids : int array of shape (n_queries, n_found)
        In both, -1 marks an empty place.
    k : int, optional
        The default is every column of `ids`.

    Returns
    -------
    float

    Examples
    --------
    >>> neighbor_recall([[4, 7]], [[7, 1, 4]], k=2)
    0.5
    """
    truth, found = _as_ids(true_ids, "true_ids", None), _as_ids(ids, "ids", k)
    _check_same_queries(true_ids=len(truth), ids=len(found))
    wanted = truth >= 0
    if not wanted.any():
        raise ValueError("true_ids holds no neighbour, so recall is undefined.")
    hits = np.array([np.isin(*rows) for rows in zip(truth, found, strict=True)]) & wanted
    counted = wanted.any(axis=1)
    return float(np.mean(hits.sum(axis=1)[counted] / wanted.sum(axis=1)[counted]))


def neighbor_precision(
    query_labels: ArrayLike, labels: ArrayLike, ids: ArrayLike, k: int | None = None
) -> float:
    """Precision at k: the share of the first k found that have the query's class.

    Parameters
    ----------
    query_labels : array of shape (n_queries,), or indicator matrix (n_queries, n_labels)
    labels : the same, for the database
        With indicator matrices, a row is relevant if it shares any label with the query.
    ids : int array of shape (n_queries, n_found)
        Rows of the database. An empty place, -1, counts as wrong.
    k : int, optional
        The default is every column of `ids`.

    Returns
    -------
    float

    Examples
    --------
    >>> neighbor_precision(["cat"], ["cat", "dog", "cat"], [[2, 1, 0]], k=2)
    0.5
    """
    found = _as_ids(ids, "ids", k)
    ours, theirs = _as_labels(query_labels), _as_labels(labels)
    _check_same_queries(query_labels=ours.shape[0], ids=len(found))
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    if ours.shape[1:] != theirs.shape[1:] or ("U" in kinds and kinds & set("biuf")):
        raise ValueError("query_labels and labels must be labels of one kind.")
    if found.max() >= theirs.shape[0]:
        raise ValueError(f"ids holds {found.max()}, but labels has {theirs.shape[0]} rows.")
    if ours.ndim == 1:
        relevant = theirs[found] == ours[:, None]
    else:
        relevant = np.column_stack([(theirs[place] * ours).sum(axis=1) > 0 for place in found.T])
    return float(np.mean(relevant & (found >= 0)))


def mean_average_precision(relevant: ArrayLike, distances: ArrayLike) -> float:
    """Mean average precision, averaged over every order in which ties could be broken.

    Hamming distances tie often, so the usual figure depends on the order of the database. This
    is its exact expectation under a random order (McSherry and Najork, ECIR 2008). Queries with
    nothing relevant are left out.

    Parameters
    ----------
    relevant : bool array of shape (n_queries, n_database)
    distances : array of the same shape
        Smaller is nearer, as from `hamming_distances`. Negate scores.

    Returns
    -------
    float

    Examples
    --------
    >>> mean_average_precision([[True, False]], [[3, 3]])  # the mean of 1 and 1/2
    0.75
    """
    flags, values = as_real_matrix(relevant, "relevant"), as_real_matrix(distances, "distances")
    if flags.shape != values.shape:
        raise ValueError(f"relevant has shape {flags.shape}, but distances has {values.shape}.")
    precisions = []
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, values.shape[1] + 1))])
    for rows in chunks(len(values), 2**20 // (values.shape[1] + 1)):
        check_finite(values[rows], "distances", rows.start)
        if not ((flags[rows] == 0) | (flags[rows] == 1)).all():
            raise ValueError("relevant must hold only 0 and 1. Are the two arguments swapped?")
        pairs = zip(flags[rows] == 1, values[rows], strict=True)
        precisions += [_average_precision(*pair, harmonic) for pair in pairs if pair[0].any()]
    if not precisions:
        raise ValueError("No query has a relevant row, so average precision is undefined.")
    return float(np.mean(precisions))


def _average_precision(
    relevant: NDArray[np.bool_], distances: NDArray[Any], harmonic: NDArray[np.float64]
) -> float:
    levels, hits = np.unique(distances[relevant], return_counts=True)
    ordered = np.sort(distances)
    before, through = (np.searchsorted(ordered, levels, side) for side in ("left", "right"))
    tied = through - before
    # A hit at place j of a tie has rank before + j, and on average first + (j - 1) * rate hits
    # up to and including it. The sum of that ratio over j has a closed form.
    first, rate = np.cumsum(hits) - hits + 1, (hits - 1) / np.maximum(tied - 1, 1)
    total = rate * tied + (first - rate * (before + 1)) * (harmonic[through] - harmonic[before])
    return float(np.sum(hits / tied * total) / hits.sum())


def _as_ids(ids: ArrayLike, name: str, k: int | None) -> NDArray[Any]:
    array = np.asarray(ids)
    check_2d(array, name, "query")
    if not array.size:
        raise ValueError(f"{name} is empty, with shape {array.shape}.")
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, but has dtype {array.dtype}.")
    return array if k is None else array[:, : check_int(k, "k", 1, array.shape[1])]


def _as_labels(labels: Any) -> Any:
    if hasattr(labels, "tocsr"):
        from scipy.sparse import csr_array  # already loaded, by whoever made this matrix

        return csr_array(labels) != 0
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1:
        return array != 0
    return array.ravel()


def _check_same_queries(**counts: int) -> None:
    if len(set(counts.values())) > 1:
        sizes = " and ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"There must be one row a query, but {sizes}.")
