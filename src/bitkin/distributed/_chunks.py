"""Users' collections, as chunks of the same rows."""

from collections.abc import Callable
from typing import Any

import dask
import numpy as np
import scipy.sparse
from distributed import Client, Future

from .._util.validation import counting_from
from ._spread import Spread


def is_chunked(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and (isinstance(data[0], Future) or dask.is_dask_collection(data[0]))
    return dask.is_dask_collection(data)


def chunks_of(data: Any, client: Client) -> Spread:
    """From a Dask array, data frame or bag, or a list of delayed values or futures. Anything else
    is one chunk."""
    if not is_chunked(data):
        return Spread(client, []).beside([data])
    if hasattr(data, "rechunk"):
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel().tolist()
    elif hasattr(data, "to_delayed"):
        data = data.to_delayed()
    elif not isinstance(data, list | tuple):
        data = [data]
    return Spread(client, list(client.compute(list(data))))


def lined_up(client: Client, **collections: Any) -> tuple[list[int], list[Spread]]:
    """The sizes of the first collection's chunks that have rows, and every collection cut so."""
    (first, leader), *_ = collections.items()
    if not is_chunked(leader):
        raise TypeError(
            f"{first} must be a Dask array or data frame, or a list of delayed chunks, not a "
            f"{type(leader).__name__}. For data in memory, call the estimator's own fit."
        )
    spreads = {name: chunks_of(data, client) for name, data in collections.items()}
    found = {name: spread.then(_length).gathered() for name, spread in spreads.items()}
    sizes = [size for size in found[first] if size]
    if not sizes:
        raise ValueError(f"{first} has no rows.")
    for name, theirs in found.items():
        if sum(theirs) != sum(sizes):
            raise ValueError(f"{first} has {sum(sizes):,} rows, but {name} has {sum(theirs):,}.")
    return sizes, [_recut(spreads[name], found[name], sizes) for name in collections]


def _length(chunk: Any) -> int:
    return chunk.shape[0] if hasattr(chunk, "shape") else len(chunk)


def _recut(spread: Spread, sizes: list[int], wanted: list[int]) -> Spread:
    client, futures, starts = spread.client, spread.futures(), np.cumsum([0, *sizes]).tolist()

    def piece(number: int, start: int, stop: int) -> Future:
        rows = slice(max(start - starts[number], 0), min(stop - starts[number], sizes[number]))
        if rows == slice(0, sizes[number]):
            return futures[number]
        return client.submit(_rows, futures[number], rows, pure=False)

    recut = []
    for stop, size in zip(np.cumsum(wanted).tolist(), wanted, strict=True):
        first, last = np.searchsorted(starts, [stop - size, stop - 1], "right") - 1
        pieces = [piece(n, stop - size, stop) for n in range(first, last + 1) if sizes[n]]
        recut.append(client.submit(stacked, *pieces, pure=False) if pieces[1:] else pieces[0])
    return Spread(client, recut)


def _rows(chunk: Any, rows: slice) -> Any:
    if scipy.sparse.issparse(chunk):
        return chunk.tocsr()[rows]
    return getattr(chunk, "iloc", chunk)[rows]


def stacked(*pieces: Any) -> Any:
    if any(map(scipy.sparse.issparse, pieces)):
        return scipy.sparse.vstack(pieces, "csr")
    if isinstance(pieces[0], list | tuple):
        return [row for piece in pieces for row in piece]
    return np.concatenate(pieces)


def on_each(sizes: list[int], function: Callable[..., Any], first: Spread, *others: Any) -> Spread:
    """function(first, *others) in each chunk, where that checks users' rows."""
    starts = first.beside(np.cumsum([0, *sizes[:-1]]).tolist())
    return starts.then(counting_from, function, first, *others).kept()
