"""The one way in for arrays of numbers, from NumPy, pandas, polars, Arrow or PyTorch."""

from collections import Counter
from typing import Any

import numpy as np

from .._kernels.arrays import Array


def as_numbers(x: Any, name: str) -> Array:
    """As `numpy.asarray`, which it does not copy more often.

    A column of lists becomes a matrix, a null NaN, and bfloat16 float32. Masked values are refused.
    The caller checks the type and the shape.
    """
    if type(x) is not np.ndarray:
        refuse_masked(x, name)
        try:
            x = np.asarray(x.float() if str(getattr(x, "dtype", "")) == "torch.bfloat16" else x)
        except ValueError:
            if isinstance(x, list | tuple):
                _check_alike(x, name)
            raise
    if x.dtype.kind in "biuf" and x.dtype.isbuiltin != 2:
        return x
    if x.dtype.name.startswith(("bfloat", "float8")):
        return x.astype(np.float32)
    if x.dtype.kind != "O" or not x.size:
        return x
    if x.shape[1:] in ((), (1,)) and any(
        isinstance(cell, list | tuple | np.ndarray) for cell in x.flat
    ):
        return _stacked(x.ravel(), name)
    if any(isinstance(cell, str | bytes | dict) for cell in x.flat):
        return x
    cells = [np.nan if cell is None or type(cell).__name__ == "NAType" else cell for cell in x.flat]
    try:
        return np.array(cells, np.float64).reshape(x.shape)
    except (TypeError, ValueError):
        return x


def refuse_masked(x: Any, name: str) -> None:
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        row = np.argwhere(np.atleast_1d(x.mask))[0, 0]
        raise ValueError(f"{name} is masked in row {row}. Drop that row or fill the value in.")


def _check_alike(rows: Any, name: str) -> None:
    """A row is wrong if it is unlike most."""
    lengths = [len(row) if _is_row(row) else 0 for row in rows]
    usual = Counter(filter(None, lengths)).most_common(1)
    for row, length in enumerate(lengths if usual else []):
        if length != usual[0][0]:
            has = f"{length:,} values" if length else "no vector"
            raise ValueError(
                f"Row {row} of {name} has {has}, but most have {usual[0][0]:,} values. "
                "Mend that row, or drop it."
            )


def _is_row(cell: Any) -> bool:
    return np.iterable(cell) and not isinstance(cell, str | bytes | dict)


def _stacked(column: Array, name: str) -> Array:
    _check_alike(column, name)
    return as_numbers(np.array(column.tolist()), name)


def is_foreign(x: Any) -> bool:
    """Whether scikit-learn would misread or refuse what `as_numbers` reads."""
    if isinstance(x, list | tuple) and any(map(_is_row, x[:2])):
        _check_alike(x, "X")  # scikit-learn would name no row
    if isinstance(x, np.ma.MaskedArray) or (
        "float" in (kind := str(getattr(x, "dtype", ""))) and ("bfloat" in kind or "float8" in kind)
    ):
        return True
    if len(
        shape := getattr(x, "shape", (0, 0) if isinstance(x, list | tuple) else (0,))
    ) == 1 or shape[1:] == (1,):
        return hasattr(x, "__array__") and as_numbers(x, "X").shape != np.asarray(x).shape
    return False
