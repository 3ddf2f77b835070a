"""What the learners share. Unlike the rest of this package, it loads scikit-learn."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from .._kernels.arrays import Longs, Matrix
from .arrays import as_numbers, is_foreign
from .threads import chunks
from .validation import check_finite, not_finite

_BLOCK_VALUES = 2**20


@contextmanager
def unchanged_on_error(estimator: object) -> Iterator[None]:
    """Put back the attributes after an error or Ctrl-C. `fit` must replace, not mutate, them."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def generator_from(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))


def check_features(
    estimator: object, X: Any, *, reset: bool, min_rows: int = 0, name: str = "X"
) -> Matrix:
    """Validate X in blocks. A numeric array, mapped or not, is neither copied nor converted."""
    if reset or not _is_plain(estimator, X, min_rows):
        X = as_numbers(X, name) if is_foreign(X) else X
        options = {"ensure_all_finite": False, "ensure_min_samples": min_rows}
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", **options)
    if X.dtype.kind not in "biuf":
        X = X.astype(np.float64)
    if not scipy.sparse.issparse(X):
        for rows in row_blocks(X):
            check_finite(X[rows], name, rows.start)
    elif not (finite := np.isfinite(X.data)).all():
        place = finite.argmin()
        raise not_finite(name, X.data[place], int(np.searchsorted(X.indptr, place, "right")) - 1)
    return X


def _is_plain(estimator: object, X: Any, min_rows: int) -> bool:
    """Whether scikit-learn's checks, which outlast the prediction of one row, would pass X on."""
    return (
        type(X) in (np.ndarray, scipy.sparse.csr_array, scipy.sparse.csr_matrix)
        and X.dtype.kind in "biuf"
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and X.shape[0] >= min_rows
        and not hasattr(estimator, "feature_names_in_")
    )


def row_blocks(X: Matrix, n_rows: int | None = None, width: int = 1) -> Iterator[slice]:
    """Slices of range(n_rows) small enough to copy from X, and to map to `width` columns."""
    values = X.nnz // max(1, X.shape[0]) if scipy.sparse.issparse(X) else X.shape[1]
    return chunks(X.shape[0] if n_rows is None else n_rows, _BLOCK_VALUES // max(values, width, 1))


def sample_rows(n: int, at_most: int, rng: np.random.Generator) -> Longs:
    """Distinct random rows, in order, so that a mapped file is read forwards."""
    return np.arange(n) if n <= at_most else np.sort(rng.choice(n, at_most, replace=False))


def is_mapped(X: Matrix) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def wild_rows(X: Matrix) -> Longs:
    """The few rows that each lie farther from the middle than all ordinary rows put together.

    A mean or a variance would describe only them.
    """
    if X.shape[0] < 20:
        return np.empty(0, np.int64)
    if scipy.sparse.issparse(X):
        squares = np.asarray(X.astype(float).power(2).sum(axis=1)).ravel()
    else:
        middle = np.median(X[:: len(X) // 255 + 1].astype(float), axis=0)
        with np.errstate(over="ignore"):
            squares = np.concatenate(
                [np.square(X[rows] - middle).sum(axis=1) for rows in row_blocks(X)]
            )
    ordinary = squares <= np.quantile(squares, 0.95, method="lower")
    limit = max(squares[ordinary].sum(), 400 * squares[ordinary].max())
    return np.flatnonzero(squares > (limit or np.inf))
