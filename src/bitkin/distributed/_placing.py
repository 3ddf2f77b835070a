"""Makes shards of new codes, and keeps the shards few."""

from itertools import pairwise
from typing import Any

import numpy as np
from distributed import Client, Future

from .._util.threads import even_parts
from .._util.validation import counting_from
from ..search.codes import as_codes, n_words
from ..search.storage import as_ids, check_room, new_ids
from ._chunks import is_chunked, lined_up
from ._shard import Shard
from ._shards import Calls, Held, hold, least_loaded
from ._spread import naming_losses

_SHARD_BYTES = 2**28
_MIN_ROWS = 256  # fewer are not shared among the workers
_SHARDS_A_THREAD = 8


def new_shards(
    client: Client, old: tuple[Held, ...], codes: Any, ids: Any, n_bits: int, next_id: int
) -> list[Held]:
    loads, futures = Calls(client, old).loads(), []
    if is_chunked(codes):
        futures = _from_chunks(client, loads, codes, ids, n_bits, next_id)
    else:
        words = as_codes(codes, n_bits, "codes")
        if ids is None:
            check_room(next_id, len(words))
        else:
            ids = new_ids(as_ids(ids, "ids"), len(words), next_id)
        n_parts = max(-(-words.nbytes // _SHARD_BYTES), min(len(loads), len(words) // _MIN_ROWS))
        for rows in even_parts(len(words), n_parts):
            # Copied, since workers that are threads of this process would share the caller's.
            theirs = None if ids is None else ids[rows].copy()
            shard = Shard.of(words[rows].copy(), theirs, n_bits, next_id + rows.start)
            futures.append(
                client.scatter(shard, hash=False, **least_loaded(loads, shard.facts.size))
            )
    new = hold(client, futures)
    _check_distinct(client, [*old, *new], len(old))
    return new


def _from_chunks(
    client: Client, loads: dict[str, float], codes: Any, ids: Any, n_bits: int, next_id: int
) -> list[Future]:
    if getattr(codes, "shape", (1,))[0] == 0:
        return []
    with naming_losses("A chunk of the codes", "The index is as it was."):
        sizes, spreads = lined_up(client, codes=codes, **({} if ids is None else {"ids": ids}))
    if ids is None:
        check_room(next_id, sum(sizes))
    futures, first = [], 0
    for number, size in enumerate(sizes):
        theirs = None if ids is None else spreads[1].futures()[number]
        making = Shard.of, spreads[0].futures()[number], theirs, n_bits, next_id + first
        place = least_loaded(loads, size)
        place["allow_other_workers"] = bool(place)
        futures.append(client.submit(counting_from, first, *making, pure=False, **place))
        first += size
    return futures


def _check_distinct(client: Client, shards: list[Held], n_old: int) -> None:
    calls = Calls(client, shards)
    for second in range(n_old, len(shards)):
        for first in range(second):
            if shards[first].overlaps(shards[second]):
                calls.submit(first, "shared_with", shards[second].future)
    for shared in calls.results():
        if len(shared):
            raise ValueError(f"The id {shared[0]} is already in the index, or is given twice.")


def with_few_shards(client: Client, shards: list[Held], n_bits: int) -> tuple[Held, ...]:
    """Join the smallest neighbours, so that many small additions do not slow every search."""
    most = _SHARDS_A_THREAD * max(1, sum(client.nthreads().values()))
    while len(shards) > most:
        sizes = [a.facts.size + b.facts.size for a, b in pairwise(shards)]
        if 8 * n_words(n_bits) * sizes[first := int(np.argmin(sizes))] > _SHARD_BYTES:
            break
        pair = shards[first : first + 2]
        joined = Calls(client, shards).submit(first, "joined_with", pair[1].future)
        shards[first : first + 2] = hold(client, [joined])
    return tuple(shards)
