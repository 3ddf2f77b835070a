"""An index whose codes are on the workers of a cluster."""

import secrets
import threading
from pathlib import Path
from typing import Any, NoReturn, Self
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Client, Future
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats
from .._linalg.rows import lowest
from .._util.memory import require_memory
from .._util.threads import resolve_threads
from .._util.validation import check_int
from ..io.files import FileFormatError, PathLike
from ..search import Distances, as_batch, as_weights, check_radius
from ..search.codes import Codes, as_codes, check_n_bits, n_words
from ..search.scan import Method, asymmetric_method, hamming_method, no_neighbors
from ..search.storage import (
    MAX_K,
    Allowed,
    AnyIds,
    Filter,
    Ids,
    IdsLike,
    IdType,
    as_ids,
    as_sought,
    check_distinct,
    check_type,
)
from ._folder import Manifest, has_manifest, read_manifest, write_manifest
from ._placing import check_unshared, new_shards, replaced_ids, with_few_shards
from ._shard import Shard
from ._shards import Calls, Held, hold
from ._spread import check_client


class ShardedIndex:
    """Exact Hamming search over codes that are spread among the workers of a Dask cluster.

    It has the methods of `FlatIndex`, and gives the same answers, ties included. `n_threads` is
    for each shard; the default shares the cluster's threads among the shards.

    If a worker dies, its shards are rebuilt from the files of the last `save` or `load`, or from
    the Dask array that they came from. Where there is neither, a call raises `DataLostError`.

    Parameters
    ----------
    n_bits : int
    client : dask.distributed.Client
    """

    def __init__(self, n_bits: int, client: Client) -> None:
        check_client(client)
        self._n_bits, self._client = check_n_bits(n_bits), client
        self._shards: tuple[Held, ...] = ()  # in the order of adding, which settles ties
        self._next_id, self._writing = 0, threading.Lock()
        self._text = False  # set before the first shard of text ids, and read after the shards
        # What the workers have made of each filter, by the key of the shard.
        self._filters: WeakKeyDictionary[Filter, dict[Any, Future]] = WeakKeyDictionary()

    @property
    def _id_type(self) -> IdType:
        return str if self._text else int if self._next_id else None

    def _no_ids(self) -> AnyIds:
        return np.empty(0, object if self._text else np.int64)

    @property
    def n_bits(self) -> int:
        """The length of a code."""
        return self._n_bits

    @property
    def ids(self) -> AnyIds:
        """The ids in the index, in the order of adding."""
        require_memory(16 * len(self), "The list of ids")
        shards = self._shards
        calls = Calls(self._client, shards)
        for number in range(len(shards)):
            calls.submit(number, "ids")
        return np.concatenate([self._no_ids(), *calls.results()])

    def __len__(self) -> int:
        return sum(shard.facts.size for shard in self._shards)

    def __repr__(self) -> str:
        return f"<ShardedIndex of {len(self):,} codes of {self.n_bits} bits>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A ShardedIndex lives on its cluster. Use its save method instead.")

    def __contains__(self, value: object) -> bool:
        shards = self._shards
        if (sought := as_sought(value, self._id_type)) is None:
            return False
        calls = Calls(self._client, shards)
        for number, shard in enumerate(shards):
            if shard.covers(sought)[0]:
                calls.submit(number, "has", sought)
        return any(found[0] for found in calls.results())

    def add(self, codes: Any, ids: Any = None) -> Any:
        """As `FlatIndex.add`. `codes` and `ids` may also be Dask arrays, a shard to a chunk.

        The ids of such codes are returned as a Dask array, since they may not fit on the client.
        """
        with self._writing:
            old, (new, added) = self._shards, self._new_shards(codes, ids)
            check_unshared(self._client, [*old, *new], len(old))
            self._swap_in(old, new)
        return added

    def upsert(self, codes: Any, ids: Any) -> None:
        """As `FlatIndex.upsert`. It takes Dask arrays, as `add` does."""
        if ids is None:
            raise ValueError("upsert needs the ids of the rows. For default ids, call add.")
        with self._writing:
            old, (new, _) = self._shards, self._new_shards(codes, ids)
            check_unshared(self._client, new, 0)
            self._swap_in(self._without(old, replaced_ids(self._client, old, new)), new)

    def _new_shards(self, codes: Any, ids: Any) -> tuple[list[Held], Any]:
        return new_shards(
            self._client, self._shards, codes, ids, self.n_bits, self._next_id, self._id_type
        )

    def _swap_in(self, old: tuple[Held, ...], new: list[Held]) -> None:
        shards = with_few_shards(self._client, [*old, *new], self.n_bits)
        self._text |= any(shard.facts.text for shard in new)
        self._next_id = max([self._next_id, *(shard.facts.high + 1 for shard in new)])
        self._shards = shards

    def remove(self, ids: IdsLike) -> None:
        """As `FlatIndex.remove`."""
        check_distinct(unwanted := as_ids(ids, "ids"))
        with self._writing:
            owners = self._look_up(self._shards, unwanted)[0]
            by_shard = {n: unwanted[owners == n] for n in np.unique(owners).tolist()}
            self._shards = self._without(self._shards, by_shard)

    def _without(self, old: tuple[Held, ...], by_shard: dict[int, AnyIds]) -> tuple[Held, ...]:
        shards, calls = list(old), Calls(self._client, old)
        futures = [calls.submit(number, "without", ids) for number, ids in by_shard.items()]
        for number, shard in zip(by_shard, hold(self._client, futures), strict=True):
            shards[number] = shard
        return tuple(shard for shard in shards if shard.facts.size)

    def filter(self, ids: IdsLike) -> Filter:
        """As `FlatIndex.filter`. Its ids travel to each shard once, and again if that changes."""
        made = Filter(ids)
        check_type(made.ids, self._id_type, "allowed")
        return made

    def get(self, ids: IdsLike) -> Codes:
        """As `FlatIndex.get`."""
        return self._look_up(self._shards, as_ids(ids, "ids"))[1]

    def _look_up(self, shards: tuple[Held, ...], ids: AnyIds) -> tuple[Ids, Codes]:
        """The shard and the code of each id."""
        check_type(ids, self._id_type, "ids")
        owners, codes = np.full(len(ids), -1), np.empty((len(ids), n_words(self.n_bits)), np.uint64)
        calls, asked = Calls(self._client, shards), {}
        for number, shard in enumerate(shards):
            if len(places := np.flatnonzero(shard.covers(ids))):
                asked[number] = places
                calls.submit(number, "get", ids[places])
        for (number, places), (found, theirs) in zip(asked.items(), calls.results(), strict=True):
            owners[places[found]], codes[places[found]] = number, theirs
        if len(unknown := ids[owners < 0]):
            raise ValueError(f"The id {unknown.item(0)!r} is not in the index.")
        return owners, codes

    def search(
        self, queries: ArrayLike, k: int, *, allowed: Allowed = None, n_threads: int | None = None
    ) -> tuple[Distances, AnyIds]:
        """As `FlatIndex.search`."""
        queries, shown = as_batch(queries)
        words = as_codes(queries, self.n_bits, "queries")
        found = self._find("search", words, k, allowed, n_threads)
        distances, ids = self._best(hamming_method(1), len(words), k, found)
        return distances[shown], ids[shown]

    def search_asymmetric(
        self, weights: ArrayLike, k: int, *, allowed: Allowed = None, n_threads: int | None = None
    ) -> tuple[Floats, AnyIds]:
        """As `FlatIndex.search_asymmetric`."""
        weights, shown = as_batch(weights)
        weights = as_weights(weights, self.n_bits)
        found = self._find("search_asymmetric", weights, k, allowed, n_threads)
        costs, ids = self._best(asymmetric_method(1), len(weights), k, ((-s, i) for s, i in found))
        return -costs[shown], ids[shown]

    def range_search(
        self,
        queries: ArrayLike,
        radius: int,
        *,
        allowed: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Distances, AnyIds]:
        """As `FlatIndex.range_search`."""
        words = as_codes(as_batch(queries)[0], self.n_bits, "queries")
        radius = check_radius(radius, self.n_bits)
        found = self._find("range_search", words, radius, allowed, n_threads)
        numbers = np.arange(len(words))
        parts = (
            (numbers.repeat(np.diff(offsets)), ids, distances) for offsets, distances, ids in found
        )
        owners, ids, distances = _in_order(parts, [self._no_ids()])
        return np.searchsorted(owners, np.arange(len(words) + 1)), distances, ids

    def near_duplicates(
        self, radius: int, *, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds, Distances]:
        """As `FlatIndex.near_duplicates`. Every shard meets every other, so here they travel."""
        radius, shards = check_radius(radius, self.n_bits), self._shards
        calls, n_threads = Calls(self._client, shards), self._threads(shards, n_threads)
        for number in range(len(shards)):
            calls.submit(number, "has", np.empty(0, np.int64))  # so that a lost one is named
        list(calls.results())
        firsts = []
        for first, shard in enumerate(shards):
            for second in range(first, len(shards)):
                calls.submit(
                    second, "pairs", shard.future if second > first else None, radius, n_threads
                )
                firsts.append(first << 40)
        found = zip(firsts, calls.results(), strict=True)
        parts = ((first + rows, *rest) for first, (rows, *rest) in found)
        return tuple(_in_order(parts, [self._no_ids()] * 2)[1:])

    def _find(
        self, method: str, queries: Any, reach: int, allowed: Allowed, n_threads: int | None
    ) -> Any:
        shards = self._shards
        calls, n_threads = Calls(self._client, shards), self._threads(shards, n_threads)
        for number, theirs in enumerate(self._allowed_in(shards, allowed)):
            calls.submit(number, "find", method, queries, reach, theirs, n_threads)
        yield from calls.results()

    def _allowed_in(self, shards: tuple[Held, ...], allowed: Allowed) -> list[Any]:
        """For each shard: None, the allowed ids that it may have, or a filter on its worker."""
        if allowed is None:
            return [None] * len(shards)
        ids = (
            allowed.ids if isinstance(allowed, Filter) else as_ids(allowed, "allowed", missing=True)
        )
        check_type(ids, self._id_type, "allowed")
        if not isinstance(allowed, Filter):
            return [ids[shard.covers(ids)] for shard in shards]
        keys, made = [shard.future.key for shard in shards], dict(self._filters.get(allowed, {}))
        if lacking := [number for number, key in enumerate(keys) if key not in made]:
            calls = Calls(self._client, shards)
            for n in lacking:
                made[keys[n]] = calls.submit(n, "filter", ids[shards[n].covers(ids)])
        self._filters[allowed] = {key: made[key] for key in keys}
        return [made[key] for key in keys]

    def _best(self, method: Method, n_queries: int, k: int, parts: Any) -> tuple[Any, AnyIds]:
        """Merge the shards' results as they come. An earlier shard wins a tie."""
        values, ids = no_neighbors(method, n_queries, check_int(k, "k", 1, MAX_K), copies=6)
        for part in parts:
            values, ids = lowest([(values, ids), part], k, by_id=False)
        if self._text:
            ids = np.where(values == method.missing, np.array(None), ids)
        return values, ids

    def _threads(self, shards: tuple[Held, ...], n_threads: int | None) -> int:
        if n_threads is not None:
            return resolve_threads(n_threads)
        threads = self._client.nthreads().values()
        return max(1, min(min(threads, default=1), sum(threads) // max(1, len(shards))))

    def save(self, folder: PathLike) -> None:
        """Write a `.bitkin` file for each shard, and then a manifest.

        The client and every worker must see the folder at the same path. After any failure, an
        index that was saved there before is still whole.
        """
        folder = Path(folder).resolve()
        folder.mkdir(exist_ok=True)
        with self._writing:
            before = read_manifest(folder).shards if has_manifest(folder) else {}
            calls, token = Calls(self._client, self._shards), secrets.token_hex(4)
            names = [f"shard-{token}-{number}.bitkin" for number in range(len(self._shards))]
            try:
                for number, name in enumerate(names):
                    calls.submit(number, "write", str(folder / name))
                shards = dict(zip(names, calls.results(), strict=True))
                manifest = Manifest(self.n_bits, self._next_id, shards, self._text)
                saved = self._read(folder, manifest)
            except BaseException:
                _delete(folder, names)
                raise
            write_manifest(folder, manifest)
            self._shards = saved
            _delete(folder, before)

    @classmethod
    def load(cls, folder: PathLike, client: Client) -> Self:
        """Open what `save` wrote. Each worker checks its shards' files, and maps them."""
        manifest = read_manifest(folder := Path(folder).resolve())
        index = cls(manifest.n_bits, client)
        index._shards, index._next_id = index._read(folder, manifest), manifest.next_id
        index._text = manifest.text
        return index

    def _read(self, folder: Path, manifest: Manifest) -> tuple[Held, ...]:
        if missing := [name for name in manifest.shards if not (folder / name).exists()]:
            raise FileFormatError(f"{folder} lacks the shard {missing[0]}, or is not shared.")
        paths = [str(folder / name) for name in manifest.shards]
        shards = hold(self._client, self._client.map(Shard.read, paths, pure=False))
        for path, shard, facts in zip(paths, shards, manifest.shards.values(), strict=True):
            if shard.facts != facts:
                raise FileFormatError(f"{path} is not the shard that the manifest describes.")
        return tuple(shards)


def _in_order(parts: Any, no_ids: list[AnyIds]) -> Any:
    """The shards' columns joined, and sorted stably by the first and then by the last.

    `no_ids` has an empty array for each column between those.
    """
    kept: list[Any] = [(np.empty(0, np.int64), *no_ids, np.empty(0, np.int32))]
    for part in parts:
        kept.append(part)
        require_memory(80 * sum(len(each[0]) for each in kept), "Holding the matches")
    columns = [np.concatenate(column) for column in zip(*kept, strict=True)]
    order = np.lexsort((columns[-1], columns[0]))
    return [column[order] for column in columns]


def _delete(folder: Path, names: Any) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
