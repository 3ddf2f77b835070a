"""The forms in which labels come: classes, collections of names, and indicator matrices."""

import re
from itertools import chain
from typing import Any, Literal

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from .arrays import as_numbers, refuse_masked

Form = Literal["classes", "sets", "dense", "sparse_array", "sparse_matrix"]

# Of quoted names or of whole numbers, as Python, NumPy or JSON prints it.
_PRINTED_LIST = re.compile(
    r"""(array\()?[\[({]\s*+(np\.str_\()?['"].*['"]\)?,?\s*+[\])}](, dtype=.*\)|\))?"""
    r"|\[[\d\s,]*+\]|\(\)|set\(\)",
    re.S,
)


def as_labels(y: Any) -> NDArray[Any]:
    """NumPy would give each text of a list the length of the longest, and make "nan" of a NaN."""
    refuse_masked(y, "y")
    are_texts = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
    return (
        np.array(y, object)
        if are_texts or str(getattr(y, "dtype", "")) == "String"
        else np.asarray(y)
    )


def is_label_matrix(y: Any) -> bool:
    try:
        shape = y.shape if scipy.sparse.issparse(y) else as_labels(y).shape
    except ValueError as error:
        raise ValueError(
            "The rows of y differ in length. For several labels a row, pass the indicator "
            "matrix that scikit-learn's MultiLabelBinarizer makes."
        ) from error
    return len(shape) == 2 and shape[1] > 1


def check_same_rows(n_rows: int | None, n_labelled: int) -> None:
    if n_rows is not None and n_labelled != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {n_labelled:,}.")


def encode_classes(y: Any, n_rows: int | None) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's place among them."""
    labels = as_labels(y.toarray() if scipy.sparse.issparse(y) else y)
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must hold one label a row, but has shape {labels.shape}.")
    labels = labels.ravel()
    check_same_rows(n_rows, len(labels))
    if labels.dtype.kind == "O" and len(labels):
        for row, label in enumerate(labels):
            if not isinstance(label, str | int | float | np.generic) or label != label:
                raise ValueError(f"y has {label!r} in row {row}, which is not a label.")
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("y mixes text and numbers. Convert it to one of the two.")
        if not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and (odd := np.isinf(labels) | (labels != labels.round())).any():
        row = odd.argmax()
        value = "NaN" if np.isnan(labels[row]) else labels[row]
        raise ValueError(
            f"y has {value} in row {row}, but must hold classes, not continuous values."
        )
    classes, places = np.unique(labels, return_inverse=True)
    if classes.dtype.kind in "OU" and all(map(_PRINTED_LIST.fullmatch, classes.tolist())):
        for label in classes.tolist():
            if label.strip("[](){}"):
                raise ValueError(
                    f"y holds lists that were printed as text, such as {label!r:.60}, and each "
                    "would be one label. Turn them back into lists, as ast.literal_eval does."
                )
    are_texts = isinstance(y, list | tuple) and len(y) and isinstance(classes[0], str)
    return classes.astype(str) if are_texts and max(map(len, classes)) < 256 else classes, places


def as_indicator(Y: Any, n_rows: int | None) -> Any:
    """A matrix of 0 and 1, as a canonical float32 CSR array of its own."""
    if not scipy.sparse.issparse(Y) and (Y := as_numbers(Y, "y")).dtype.kind not in "biuf":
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


def is_label_sets(Y: Any) -> bool:
    """Whether each row is a collection of names. Equal lists of only 0 and 1 are a matrix."""
    if scipy.sparse.issparse(Y) or not np.iterable(Y) or len(getattr(Y, "shape", ())) > 1:
        return False
    collections = (list, tuple, set, frozenset, np.ndarray)
    if not any(isinstance(row, collections) for row in Y):
        return False
    for number, row in enumerate(Y):
        if not isinstance(row, collections):
            raise ValueError(f"Row {number} of y is {row!r}, but the others are lists of labels.")
    if len({len(row) for row in Y}) > 1 or any(isinstance(row, set | frozenset) for row in Y):
        return True
    if any(isinstance(label, str) for row in Y for label in row[:1]):
        return True
    if (array := np.asarray(list(Y))).dtype.kind not in "biuf" or not array.size:
        return True
    # Distinct whole numbers in each row can be names. Anything else is checked as a matrix.
    distinct = (np.diff(np.sort(array.astype(float), axis=1), axis=1) > 0).all()
    return bool((array % 1 == 0).all() and distinct and array.max() > 1)


def _whole(label: Any) -> Any:
    """scikit-learn's loader of LIBSVM files gives labels as floats."""
    is_whole = (
        isinstance(label, float | np.floating) and abs(float(label)) < 2**53 and label % 1 == 0
    )
    return int(label) if is_whole else label


def encode_sets(Y: Any) -> tuple[NDArray[Any], Any]:
    """The sorted names in these collections, and their float32 CSR indicator matrix."""
    rows = [set(row) for row in Y]
    if not (is_plain := all(type(label) is str for label in set().union(*rows))):
        rows = [set(map(_whole, row)) for row in rows]
    for number, row in enumerate([] if is_plain else rows):
        for label in row:
            if not isinstance(label, str | int | np.integer):
                raise ValueError(f"y has {label!r} in row {number}. A label is text or an integer.")
    known = set().union(*rows)
    if len({isinstance(label, str) for label in known}) > 1:
        raise ValueError("y mixes text and numbers. Convert it to one of the two.")
    places = {name: place for place, name in enumerate(sorted(known))}
    textual = any(isinstance(name, str) for name in known)
    names = np.array(list(places), object if textual else np.int64)
    return names, indicator_of([{places[name] for name in row} for row in rows], len(places))


def indicator_of(rows: list[set[int]], n_labels: int) -> Any:
    """The float32 CSR matrix that has a 1 in these columns of each row."""
    columns = [column for row in rows for column in sorted(row)]
    parts = np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array(parts, (len(rows), n_labels))


def encode_labels(Y: Any, n_rows: int | None) -> tuple[Form, NDArray[Any], Any]:
    """The form of Y, the name of each label, and the indicator matrix."""
    form: Form
    if Y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    Y = Y.to_pylist() if hasattr(Y, "to_pylist") and hasattr(Y, "type") else Y
    Y = Y.to_list() if str(getattr(Y, "dtype", "")).startswith("List") else Y
    if is_label_sets(Y):
        form, (names, matrix) = "sets", encode_sets(Y)
        check_same_rows(n_rows, matrix.shape[0])
    elif scipy.sparse.issparse(Y) and Y.ndim == 2:
        form = "sparse_matrix" if scipy.sparse.isspmatrix(Y) else "sparse_array"
        matrix, names = as_indicator(Y, n_rows), np.arange(Y.shape[1])
    elif (array := as_labels(Y.toarray() if scipy.sparse.issparse(Y) else Y)).ndim == 2 and (
        array.shape[1] > 1 or np.isin(array, (0, 1)).all()
    ):
        form, matrix, names = "dense", as_indicator(array, n_rows), np.arange(array.shape[1])
    else:
        form, (names, places) = "classes", encode_classes(Y, n_rows)
        parts = np.ones(len(places), np.float32), places, np.arange(len(places) + 1)
        matrix = scipy.sparse.csr_array(parts, (len(places), len(names)))
    return form, names, matrix


def decode_labels(form: Form, names: NDArray[Any], chosen: Any) -> Any:
    """An indicator matrix, in the form in which the training labels came."""
    if form == "sets":
        return [row.tolist() for row in np.split(names[chosen.indices], chosen.indptr[1:])[:-1]]
    if form == "dense":
        return chosen.toarray()
    return scipy.sparse.csr_matrix(chosen) if form == "sparse_matrix" else chosen


def joined_classes(known: Any, *parts: Any) -> tuple[NDArray[Any], list[NDArray[np.int64]]]:
    """The sorted labels of all these lists, and the places of each list's own among them. The first
    list must be sorted, and may be far the longest."""
    known = np.asarray(known).astype(object)
    lists = [each.tolist() if isinstance(each, np.ndarray) else list(each) for each in parts]
    if len(are_texts := {isinstance(label, str) for label in chain(known[:1], *lists)}) > 1:
        raise ValueError("The labels mix text and numbers. Convert them to one of the two.")
    others, old = np.array(sorted({*chain(*lists)}), object), np.arange(len(known))
    at = known.searchsorted(others)
    is_new = np.r_[known, [None]][at] != others
    classes = np.insert(known, at[is_new], others[is_new])
    places = dict(zip(others.tolist(), at + is_new.cumsum() - is_new, strict=True))
    return classes if True in are_texts else np.array(classes.tolist()), [
        old + at[is_new].searchsorted(old, "right"),
        *(np.array([places[label] for label in each], np.int64) for each in lists),
    ]
