"""Makes shards of new rows, and keeps the shards few."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from .._util.threads import even_parts
from .._util.validation import counting_from
from ..storage import AnyIds, IdType, as_new_ids, check_countable, new_ids
from ._chunks import is_chunked, lined_up
from ._shard import Maker, Shard
from ._shards import Calls, Held, hold, least_loaded
from ._spread import naming_losses

_SHARD_BYTES = 2**28
_MIN_ROWS = 256  # fewer are not shared among the workers
_SHARDS_A_THREAD = 8


def new_shards(
    client: Client,
    old: tuple[Held, ...],
    data: Any,
    ids: Any,
    maker: Maker,
    next_id: int,
    held: IdType,
) -> tuple[list[Held], Any]:
    """The shards, and their ids. Those of chunked rows stay on the workers, as a Dask array."""
    loads, futures = Calls(client, old).loads(), []
    if ids is None:
        check_countable(next_id, 0, held)
    if is_chunked(data):
        futures = _from_chunks(client, loads, data, ids, maker, next_id)
    else:
        whole = maker.shard_type.checked(data, maker.empty)
        own = None if ids is None else as_new_ids(ids).copy()
        ids = new_ids(own, len(whole), next_id, held)
        n_parts = max(-(-whole.nbytes // _SHARD_BYTES), min(len(loads), len(whole) // _MIN_ROWS))
        for rows in even_parts(len(whole), n_parts):
            # Copied, since workers that are threads of this process would share the caller's.
            place = least_loaded(loads, rows.stop - rows.start)
            given, theirs = (None if a is None else a[rows].copy() for a in (whole, own))
            making = maker, given, theirs, next_id + rows.start
            futures.append(_submit(client, rows.start, *making, **place))
    new = hold(client, futures)
    types = {str if shard.facts.text else int for shard in new} | ({held} if held else set())
    if len(types) > 1:
        raise TypeError("An index's ids must be all whole numbers or all text, but these mix them.")
    dtype = np.dtype(object if str in types else np.int64)
    return new, _lazy_ids(new, dtype) if is_chunked(data) else ids.astype(dtype, copy=False)


def _lazy_ids(shards: list[Held], dtype: np.dtype[Any]) -> Any:
    import dask.array as da  # slow to import, and not needed for rows in memory

    ids_of = dask.delayed(Shard.ids)
    parts = [da.from_delayed(ids_of(each.future), (each.facts.size,), dtype) for each in shards]
    return da.concatenate(parts) if parts else da.empty(0, dtype=dtype)


def _from_chunks(
    client: Client, loads: dict[str, float], data: Any, ids: Any, maker: Maker, next_id: int
) -> list[Future]:
    if getattr(data, "shape", (1,))[0] == 0:
        return []
    with naming_losses("A chunk of the rows", "The index is as it was."):
        sizes, spreads = lined_up(client, rows=data, **({} if ids is None else {"ids": ids}))
    if ids is None:
        check_countable(next_id, sum(sizes), None)
    futures, first = [], 0
    for number, size in enumerate(sizes):
        theirs = None if ids is None else spreads[1].futures()[number]
        making = maker, spreads[0].futures()[number], theirs, next_id + first
        futures.append(_submit(client, first, *making, **least_loaded(loads, size)))
        first += size
    return futures


def _submit(client: Client, first_row: int, *making: Any, **place: Any) -> Future:
    """Rows in memory travel inside the task. The scheduler keeps that, and so can make the shard
    again. Scattered rows would go with their worker, even when it is scaled down on purpose."""
    place["allow_other_workers"] = bool(place)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        return client.submit(counting_from, first_row, *making, pure=False, **place)


def check_unshared(client: Client, shards: list[Held], n_old: int) -> None:
    """Require that no shard after the first `n_old` has an id of any other."""
    calls = Calls(client, shards)
    for second in range(n_old, len(shards)):
        for first in range(second):
            if shards[first].overlaps(shards[second]):
                calls.submit(first, "shared_with", shards[second].future, 1)
    for shared in calls.results():
        if len(shared):
            raise ValueError(
                f"The id {shared.item(0)!r} is already in the index, or is given twice."
            )


def replaced_ids(client: Client, old: tuple[Held, ...], new: list[Held]) -> dict[int, AnyIds]:
    """By the number of an old shard, its ids that a new one has too."""
    calls, parts = Calls(client, old), defaultdict(list)
    pairs = [(n, later) for n, shard in enumerate(old) for later in new if shard.overlaps(later)]
    for number, later in pairs:
        calls.submit(number, "shared_with", later.future, None)
    for (number, _), shared in zip(pairs, calls.results(), strict=True):
        if len(shared):
            parts[number].append(shared)
    return {number: np.concatenate(shared) for number, shared in parts.items()}


def with_few_shards(client: Client, shards: list[Held], maker: Maker) -> tuple[Held, ...]:
    """Join the smallest neighbours, so that many small additions do not slow every search."""
    most = _SHARDS_A_THREAD * max(1, sum(client.nthreads().values()))
    row_bytes = maker.empty.snapshot().row_bytes
    while len(shards) > most:
        sizes = [a.facts.size + b.facts.size for a, b in pairwise(shards)]
        if row_bytes * sizes[first := int(np.argmin(sizes))] > _SHARD_BYTES:
            break
        pair = shards[first : first + 2]
        joined = Calls(client, shards).submit(first, "joined_with", pair[1].future)
        shards[first : first + 2] = hold(client, [joined])
    return tuple(shards)
