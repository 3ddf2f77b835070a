"""Work on each row of a matrix alone. It needs only NumPy."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._kernels.arrays import Floats, Longs
from .._util.threads import chunks, in_one_piece


def squared_lengths(X: Any) -> Floats:
    """Of the rows of an array or a CSR matrix."""
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X)
    out = np.empty(X.shape[0], X.dtype)
    for rows in chunks(len(out), 4096):  # all at once would take five times X's values
        ends = X.indptr[rows.start : rows.stop + 1]
        owners = np.arange(len(ends) - 1).repeat(np.diff(ends))
        out[rows] = np.bincount(owners, X.data[ends[0] : ends[-1]] ** 2, len(ends) - 1)
    return out


def unit_rows(X: Any, sums: Any = None) -> Any:
    """A copy of a float array or CSR matrix with rows of length 1. A row of zeros stays so.

    `sums` is the type in which to add up a dense row's squares, if not its own.
    """
    if not isinstance(X, np.ndarray):
        lengths = np.sqrt(squared_lengths(X)).repeat(np.diff(X.indptr))
        return type(X)((X.data / np.where(lengths, lengths, 1), X.indices, X.indptr), X.shape)
    if X.dtype == np.float64:  # a power of two changes no digit, and keeps the squares in range
        X = np.ldexp(X, -np.frexp(np.abs(X).max(axis=1, keepdims=True))[1])
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=sums))
    return np.divide(X, np.where(lengths, lengths, 1)[:, None], out=np.empty_like(X))


def lowest(parts: Sequence[tuple[Any, Longs]], k: int, *, by_id: bool = True) -> tuple[Any, Longs]:
    """Merge results of (values, ids) into each row's k lowest values, in order, and their ids.

    Ties go to the lower id or, without `by_id`, to the earlier place.
    """
    values, ids = map(np.hstack, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
    sort = partial(np.lexsort, (ids, values)) if by_id else partial(values.argsort, kind="stable")
    places = np.arange(len(ids))[:, None], in_one_piece(ids.size, sort)[:, :k]
    return values[places], ids[places]
