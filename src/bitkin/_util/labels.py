"""Class labels and indicator matrices, checked."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray


def is_label_matrix(y: Any) -> bool:
    try:
        shape = y.shape if scipy.sparse.issparse(y) else np.asarray(y).shape
    except ValueError as error:
        raise ValueError(
            "The rows of y differ in length. For several labels a row, pass the indicator "
            "matrix that scikit-learn's MultiLabelBinarizer makes."
        ) from error
    return len(shape) == 2 and shape[1] > 1


def check_same_rows(n_rows: int, n_labelled: int) -> None:
    if n_labelled != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {n_labelled:,}.")


def encode_classes(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's place among them."""
    labels = np.asarray(y.toarray() if scipy.sparse.issparse(y) else y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        encode_classes(np.array(y, object), n_rows)  # or a NaN among the names would become "nan"
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must hold one label a row, but has shape {labels.shape}.")
    labels = labels.ravel()
    check_same_rows(n_rows, len(labels))
    if labels.dtype.kind == "O":
        for row, label in enumerate(labels):
            if not isinstance(label, str | int | float | np.generic) or label != label:
                raise ValueError(f"y has {label!r} in row {row}, which is not a label.")
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("y mixes text and numbers. Convert it to one of the two.")
        if not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
    if (
        labels.dtype.kind == "f"
        and not (whole := np.isfinite(labels) & (labels == labels.round())).all()
    ):
        row = whole.argmin()
        value = "NaN" if np.isnan(labels[row]) else labels[row]
        raise ValueError(
            f"y has {value} in row {row}, but must hold classes, not continuous values."
        )
    return np.unique(labels, return_inverse=True)


def as_indicator(Y: Any, n_rows: int) -> Any:
    """A matrix of 0 and 1, as a canonical float32 CSR array of its own."""
    if not scipy.sparse.issparse(Y) and (Y := np.asarray(Y)).dtype.kind not in "biuf":
        raise ValueError(f"A 2-D y must be a matrix of 0 and 1, but has dtype {Y.dtype}.")
    matrix = scipy.sparse.csr_array(Y if Y.dtype != np.float16 else Y.astype(float), copy=True)
    check_same_rows(n_rows, matrix.shape[0])
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (wrong := matrix.data != 1).any():
        place = wrong.argmax()
        row = np.searchsorted(matrix.indptr, place, "right") - 1
        raise ValueError(
            f"A 2-D y must be a matrix of 0 and 1, but row {row} holds {matrix.data[place]}."
        )
    return matrix.astype(np.float32)
