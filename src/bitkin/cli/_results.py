"""Prints the results of a search, for every kind of index."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from .._util.progress import track
from .._util.threads import chunks
from .._util.validation import counting_from
from ._files import as_text, write_table

Found = tuple[Array, Array, Array]  # how many results each query has, and their values and ids


def without_gaps(values: Array, ids: Array) -> Found:
    found = ids != None if ids.dtype == object else ids >= 0  # noqa: E711
    return found.sum(axis=1), values[found], ids[found]


def write_results(
    find: Callable[[Any], Found], queries: Any, k: int, value: str, progress: bool
) -> None:
    find(queries[:0])  # a mistake is reported before the header is printed
    write_table(["query", "rank", "id", value], [])
    parts = chunks(len(queries), min(1024, 2**20 // k))
    for part in track(parts, len(queries), "searching", progress, "queries"):
        counts, values, ids = counting_from(part.start, find, queries[part])
        ranks = np.arange(len(ids)) - (counts.cumsum() - counts).repeat(counts) + 1
        write_columns(np.arange(part.start, part.stop).repeat(counts), ranks, ids, values)


def write_columns(*columns: Array) -> None:
    for part in chunks(len(columns[0]), 2**16):
        write_table(None, zip(*(_as_cells(column[part]) for column in columns), strict=True))


def _as_cells(column: Array) -> list[Any]:
    return list(map(as_text, column)) if column.dtype == object else column.astype(str).tolist()
