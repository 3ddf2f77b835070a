"""LIBSVM's multi-label lines, and the Extreme Classification Repository's header above them."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from ..._kernels.arrays import Array, Longs
from ..files import FileFormatError, PathLike
from ..tables import error_at

MAX_COLUMNS = 100_000_000  # of features, and a tenth as many labels

Line = tuple[int, str]


def read_svmlight(path: PathLike, lines: Iterator[Line]) -> tuple[Any, Any, Longs, bool]:
    """X with each feature in the column that the file writes, Y, the number of each label, and
    whether a header declared the sizes."""
    first = next(lines)
    header = re.fullmatch(r"\s*+(\d{1,18})\s++(\d{1,18})\s++(\d{1,18})\s*+", first[1])
    n_rows, n_features, n_labels = map(int, header.groups()) if header else (0, 0, 0)
    if n_features > MAX_COLUMNS or n_labels > MAX_COLUMNS // 10:
        cause = f"the limits are {MAX_COLUMNS:,} features and {MAX_COLUMNS // 10:,} labels."
        raise error_at(path, first[0], cause)
    lines = lines if header else chain([first], lines)
    limits = (n_features, n_labels) if header else (MAX_COLUMNS, MAX_COLUMNS // 10)

    parts, sets, blanks = [], [], []
    while batch := list(islice(lines, 4096)):
        texts = (text for _, text in batch if not _is_comment(text))
        blanks += [len(text.strip("\n")) if text.isspace() else -1 for text in texts]
        if batch := [(n, text) for n, text in batch if not (text.isspace() or _is_comment(text))]:
            X, labels = _parse(path, batch)
            _check(path, batch, X, labels, limits, bool(header))
            parts.append(X)
            sets += [sorted(set(map(int, row))) for row in labels]
    if not parts and not (header and n_rows):
        raise FileFormatError(f"{path} holds no rows.")
    width = n_features if header else max(part.shape[1] for part in parts)
    for part in parts:
        part.resize((part.shape[0], width))
    X = scipy.sparse.vstack([scipy.sparse.csr_array((0, width), dtype=np.float32), *parts], "csr")
    written = np.fromiter(chain.from_iterable(sets), np.int64)
    numbers = np.arange(n_labels) if header else np.unique(written)
    columns, starts = np.searchsorted(numbers, written), np.cumsum([0, *map(len, sets)])
    ones = np.ones(len(written), np.int8)
    Y = scipy.sparse.csr_array((ones, columns, starts), (len(sets), len(numbers)))
    if header and n_rows != len(sets):
        X, Y = _with_empty_rows(path, X, Y, np.array(blanks), n_rows)
    return X, Y, numbers, bool(header)


def _is_comment(text: str) -> bool:
    return text.lstrip().startswith("#")


def _parse(path: PathLike, batch: list[Line]) -> tuple[Any, list[Any]]:
    """scikit-learn's parser names no line, so a batch that it refuses is halved until it does."""
    try:
        return _load("".join(text for _, text in batch))
    except (ValueError, OverflowError):
        if len(batch) == 1:
            return _parse_untidy(path, *batch[0])
    halves = _parse(path, batch[: len(batch) // 2]), _parse(path, batch[len(batch) // 2 :])
    for X, _ in halves:
        X.resize((X.shape[0], max(half[0].shape[1] for half in halves)))
    return scipy.sparse.vstack([halves[0][0], halves[1][0]], "csr"), halves[0][1] + halves[1][1]


def _parse_untidy(path: PathLike, number: int, text: str) -> tuple[Any, list[Any]]:
    """Allow spaces around the commas of labels, and features in any order."""
    tokens = re.sub(
        r" ?, ?(?=\d++(?:[ ,]|$))", ",", " ".join(text.partition("#")[0].split())
    ).split()
    labels = [] if ":" in tokens[0] else [tokens.pop(0).rstrip(",")]
    if labels and not re.fullmatch(r"\d+(,\d+)*", labels[0]):
        raise error_at(
            path, number, f"{labels[0][:40]!r} is not a list of label numbers, like 3,17."
        )
    features: dict[int, str] = {}
    for token in tokens:
        if not re.fullmatch(r"\d{1,9}:[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?", token, re.ASCII):
            raise error_at(path, number, f"{token[:40]!r} is not feature:value, like 12:0.5.")
        if (feature := int(token.partition(":")[0])) in features:
            raise error_at(path, number, f"feature {feature} is given twice.")
        features[feature] = token
    try:
        return _load(" ".join([*labels, *(features[key] for key in sorted(features))]))
    except ValueError as error:
        raise error_at(path, number, f"{error}.") from error


def _load(text: str) -> tuple[Any, list[Any]]:
    X, labels = load_svmlight_file(
        io.BytesIO(text.encode()), dtype=np.float32, multilabel=True, zero_based=True
    )
    X = scipy.sparse.csr_array(X)
    X.resize((X.shape[0], X.indices.max(initial=-1) + 1))
    X.eliminate_zeros()
    return X, labels


def _check(
    path: PathLike, batch: list[Line], X: Any, labels: list[Any], limits: Any, declared: bool
) -> None:
    source = "that the header declares" if declared else "that a file may have"
    if X.shape[0] != len(batch):
        raise error_at(path, batch[0][0], "a line near here holds only unprintable characters.")
    wrong = (X.indices >= limits[0]) | ~np.isfinite(X.data)
    if wrong.any():
        place = wrong.argmax()
        feature, row = X.indices[place], np.searchsorted(X.indptr, place, "right") - 1
        cause = f"feature {feature} is not a finite float32 number."
        if feature >= limits[0]:
            cause = f"feature {feature} is outside the {limits[0]} features {source} (from 0)."
        raise error_at(path, batch[row][0], cause)
    for (number, _), row_labels in zip(batch, labels, strict=True):
        for label in row_labels:
            if not (0 <= label < limits[1] and label.is_integer()):
                cause = (
                    f"label {label:g} is outside the {limits[1]} labels {source} (they start at 0)."
                )
                raise error_at(path, number, cause)


def _with_empty_rows(path: PathLike, X: Any, Y: Any, blanks: Array, n_rows: int) -> tuple[Any, Any]:
    """A row with no label and no feature is a blank line, and only the header's count tells.

    `blanks` has the length of each blank line, and -1 for every other.
    """
    filled = blanks < 0
    for is_row in blanks != 0, np.arange(len(blanks)) < n_rows:
        if is_row.sum() == n_rows and is_row[filled].all():
            ends = np.concatenate([[0], np.cumsum(filled[is_row])])
            X, Y = (
                scipy.sparse.csr_array((m.data, m.indices, m.indptr[ends]), (n_rows, m.shape[1]))
                for m in (X, Y)
            )
            return X, Y
    raise FileFormatError(f"{path} has {X.shape[0]:,} rows, but its header declares {n_rows:,}.")
