"""LIBSVM's multi-label lines, and the Extreme Classification Repository's header above them."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NoReturn

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Array, Longs
from ..files import FileFormatError, PathLike
from ..tables import error_at

MAX_COLUMNS = 100_000_000  # of features, and a tenth as many labels

Line = tuple[int, str]

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
_LABELS = rf"{_NUMBER}(?!:)(?:\s*+,\s*+{_NUMBER}(?!:))*+(?:\s*+,)?+"
_FEATURE = re.compile(rf"\d{{1,9}}:{_NUMBER}", re.ASCII)
# The labels, any query id, and the features. Their values are checked as they are converted.
_LINE = re.compile(rf"\s*+({_LABELS}|)\s*+(?:qid:\d++\s*+)?((?:(?<!\S)\d{{1,9}}+:[^\s:]++\s*+)*+)")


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
    while batch := list(islice(lines, 512)):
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
    """The features, which may come in any order, and each line's labels."""
    found = [_LINE.fullmatch(text.partition("#")[0]) or _refuse(path, n, text) for n, text in batch]
    numbers = " ".join(line[2].rstrip() for line in found).replace(":", " ")
    try:
        pairs = np.loadtxt([numbers], comments=None) if numbers.strip() else np.empty(0)
    except ValueError:
        bad = (line for line, each in zip(batch, found, strict=True) if _first_fault(each[2]))
        _refuse(path, *next(bad))
    with np.errstate(over="ignore"):
        columns, values = pairs[::2].astype(np.int32), pairs[1::2].astype(np.float32)
    starts = np.cumsum([0, *(line[2].count(":") for line in found)], dtype=np.int32)
    X = scipy.sparse.csr_array((values, columns, starts), (len(found), columns.max(initial=-1) + 1))
    X.sort_indices()
    if not X.has_canonical_format:
        rows = np.arange(len(found)).repeat(np.diff(starts))
        place = np.argmax((np.diff(X.indices) == 0) & (np.diff(rows) == 0))
        raise error_at(path, batch[rows[place]][0], f"feature {X.indices[place]} is given twice.")
    X.eliminate_zeros()
    return X, [[*map(float, line[1].replace(",", " ").split())] for line in found]


def _first_fault(features: str) -> str | None:
    return next((each for each in features.split() if not _FEATURE.fullmatch(each)), None)


def _refuse(path: PathLike, number: int, text: str) -> NoReturn:
    first, *_ = words = text.partition("#")[0].split() or [text]
    if ":" not in first and not re.fullmatch(_LABELS, first):
        raise error_at(path, number, f"{first[:40]!r} is not a list of label numbers, like 3,17.")
    wrong = _first_fault(re.sub(rf"^{_LABELS}", "", " ".join(words))) or text
    raise error_at(path, number, f"{wrong[:40]!r} is not feature:value, like 12:0.5.")


def _check(
    path: PathLike, batch: list[Line], X: Any, labels: list[Any], limits: Any, declared: bool
) -> None:
    source = "that the header declares" if declared else "that a file may have"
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
