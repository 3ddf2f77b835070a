"""From a user's ids, labels and columns to the model's rows, labels and columns."""

from typing import Any

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Matrix, Places, Sparse
from ...storage import AnyIds, IdsLike, as_ids, as_new_ids, check_distinct
from ._sparse import csr_of

MIN_WIDTH = 4096  # of rows that are narrowed, so that they are still plainly sparse


def new_ids(given: IdsLike | None, n_rows: int, known: AnyIds, next_id: int) -> AnyIds:
    if given is None:
        if known.dtype == object and n_rows:
            raise ValueError("This model's records have text ids. Pass ids, with one for each row.")
        return np.arange(n_rows) + next_id
    check_distinct(ids := as_new_ids(given))
    if len(ids) != n_rows:
        raise ValueError(f"There are {n_rows:,} rows but {len(ids):,} ids.")
    return _of_type(ids, known)


def known_ids(given: IdsLike, known: AnyIds) -> AnyIds:
    ids = _of_type(as_ids(given, "ids"), known)
    if len(unknown := ids[~are_among(ids, known)]):
        raise ValueError(f"No training record has the id {unknown.item(0)!r}.")
    return ids


def _of_type(ids: AnyIds, known: AnyIds) -> AnyIds:
    if len(ids) and len(known) and ids.dtype != known.dtype:
        kind = "text" if known.dtype == object else "whole numbers"
        raise TypeError(f"ids holds {ids.item(0)!r:.60}, but this model's ids are {kind}.")
    return ids


def are_among(values: Array, others: Array) -> Array:
    members = set(others.tolist())
    return np.fromiter(map(members.__contains__, values.tolist()), bool, len(values))


def with_more(known: Places, others: Places) -> Places:
    """The known ones stay where they are."""
    return np.append(known, np.unique(others[~np.isin(others, known)])).astype(np.int64)


def in_columns(matrix: Sparse, columns: Places, width: int) -> Sparse:
    """Only these columns, in this order. It takes no time for each of those that are dropped."""
    order = np.argsort(columns, kind="stable")
    places = order.take(columns.searchsorted(matrix.indices, sorter=order), mode="clip")
    is_kept = columns[places] == matrix.indices
    lengths = np.diff(np.append(0, is_kept.cumsum())[matrix.indptr])
    return csr_of(matrix.data[is_kept], places[is_kept], lengths, width).sorted_indices()


def used_columns(X: Matrix) -> Places | None:
    """None, unless most of many columns are unused."""
    if not scipy.sparse.issparse(X) or X.shape[1] < 4 * MIN_WIDTH:
        return None
    used = np.flatnonzero(np.bincount(np.append(X.indices, 0)))
    return used if len(used) < X.shape[1] / 2 else None


def narrowed(X: Any, columns: Places | None) -> Matrix:
    if columns is None:
        return X
    return in_columns(scipy.sparse.csr_array(X), columns, max(MIN_WIDTH, len(columns)))
