"""What every index on a cluster does, whatever its rows hold: ids, changes, and saving."""

import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Client, Future
from numpy.typing import ArrayLike

from .._kernels.arrays import Array
from .._linalg.rows import lowest
from .._util.locks import new_lock
from .._util.memory import require_memory
from .._util.threads import resolve_threads
from ..io.files import Access, FileFormatError, PathLike, atomic_write, for_copy, origin_of
from ..storage import (
    Allowed,
    AnyIds,
    Filter,
    Ids,
    IdsLike,
    IdType,
    as_ids,
    as_mask,
    as_sought,
    check_distinct,
    check_ids_or_mask,
    check_type,
    refuse_mask,
)
from ._folder import (
    MANIFEST,
    Hold,
    Manifest,
    delete_unheld,
    manifest_at,
    read_manifest,
    write_manifest,
)
from ._placing import check_unshared, new_shards, replaced_ids, with_few_shards
from ._shard import Maker, Shard
from ._shards import Calls, Held, hold
from ._spread import check_client


class Sharded:
    """A subclass gives an empty index, of which each shard is a filled copy, and adds searches."""

    _shard_type: ClassVar[type[Shard]]

    def __init__(self, empty: Any, client: Client) -> None:
        check_client(client)
        self._maker, self._client = Maker(self._shard_type, empty), client
        self._shards: tuple[Held, ...] = ()  # in the order of adding, which settles ties
        self._next_id, self._writing = 0, new_lock()
        self._hold: Hold | None = None  # on the files from which lost shards are read again
        self._text = False  # set before the first shard of text ids, and read after the shards
        # What the workers have made of each filter, by the key of the shard.
        self._filters: WeakKeyDictionary[Filter, dict[Any, Future]] = WeakKeyDictionary()

    @property
    def _id_type(self) -> IdType:
        return str if self._text else int if self._next_id else None

    def _no_ids(self) -> AnyIds:
        return np.empty(0, object if self._text else np.int64)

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

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"A {type(self).__name__} lives on its cluster. Use its save method instead."
        )

    def __contains__(self, value: object) -> bool:
        shards = self._shards
        if (sought := as_sought(value, self._id_type)) is None:
            return False
        calls = Calls(self._client, shards)
        for number, shard in enumerate(shards):
            if shard.covers(sought)[0]:
                calls.submit(number, "has", sought)
        return any(found[0] for found in calls.results())

    def _add(self, rows: Any, ids: Any, n_threads: int | None = None) -> Any:
        with self._writing:
            old, (new, added) = self._shards, self._new_shards(rows, ids, n_threads)
            check_unshared(self._client, [*old, *new], len(old))
            self._swap_in(old, new)
        return added

    def _upsert(self, rows: Any, ids: Any, n_threads: int | None = None) -> None:
        if ids is None:
            raise ValueError("upsert needs the ids of the rows. For default ids, call add.")
        with self._writing:
            old, (new, _) = self._shards, self._new_shards(rows, ids, n_threads)
            check_unshared(self._client, new, 0)
            self._swap_in(self._without(old, replaced_ids(self._client, old, new), n_threads), new)

    def _new_shards(self, rows: Any, ids: Any, n_threads: int | None) -> tuple[list[Held], Any]:
        maker = replace(
            self._maker, n_threads=1 if n_threads is None else resolve_threads(n_threads)
        )
        return new_shards(
            self._client, self._shards, rows, ids, maker, self._next_id, self._id_type
        )

    def _swap_in(self, old: tuple[Held, ...], new: list[Held]) -> None:
        shards = with_few_shards(self._client, [*old, *new], self._maker)
        self._text |= any(shard.facts.text for shard in new)
        self._next_id = max([self._next_id, *(shard.facts.high + 1 for shard in new)])
        self._shards = shards

    def remove(self, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """As `FlatIndex.remove`.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str
        n_threads : int, optional
            For each shard.
        """
        check_distinct(unwanted := as_ids(ids, "ids"))
        with self._writing:
            owners = self._owners(self._shards, unwanted)
            by_shard = {n: unwanted[owners == n] for n in np.unique(owners).tolist()}
            self._shards = self._without(self._shards, by_shard, n_threads)

    def _without(
        self, old: tuple[Held, ...], by_shard: dict[int, AnyIds], n_threads: int | None
    ) -> tuple[Held, ...]:
        n_threads = 1 if n_threads is None else resolve_threads(n_threads)
        shards, calls = list(old), Calls(self._client, old)
        futures = [
            calls.submit(number, "without", ids, n_threads) for number, ids in by_shard.items()
        ]
        for number, shard in zip(by_shard, hold(self._client, futures), strict=True):
            shards[number] = shard
        self._note_removals([shards[number] for number in by_shard])
        return tuple(shard for shard in shards if shard.facts.size)

    def _note_removals(self, shards: list[Held]) -> None:
        """These have just lost rows."""

    def filter(self, ids: IdsLike | None = None, *, mask: ArrayLike | None = None) -> Filter:
        """As `FlatIndex.filter`. Its ids travel to each shard once, and again if that changes.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str, optional
        mask : array-like of bool, of shape (len(index),), optional
            In place of `ids`: one boolean for each of the index's `ids`, which are then fetched.

        Returns
        -------
        Filter
        """
        check_ids_or_mask(ids, mask)
        if ids is None:
            held = self.ids
            ids = held[as_mask(mask, len(held))]
        made = Filter(ids)
        check_type(made.ids, self._id_type, "allowed")
        refuse_mask(made.ids, len(self), "ids")
        return made

    def get(self, ids: IdsLike) -> Array:
        """As the `get` of an index in one process.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str

        Returns
        -------
        array with a row for each id
        """
        shards, sought, none = self._shards, as_ids(ids, "ids"), self._maker.empty.get([])
        owners, calls = self._owners(shards, sought), Calls(self._client, shards)
        rows = np.empty((len(sought), none.shape[1]), none.dtype)
        numbers = np.unique(owners).tolist()
        for number in numbers:
            calls.submit(number, "get", sought[owners == number])
        for number, theirs in zip(numbers, calls.results(), strict=True):
            rows[owners == number] = theirs
        return rows

    def _owners(self, shards: tuple[Held, ...], ids: AnyIds) -> Ids:
        """The shard of each id."""
        check_type(ids, self._id_type, "ids")
        owners, calls, asked = np.full(len(ids), -1), Calls(self._client, shards), {}
        for number, shard in enumerate(shards):
            if len(places := np.flatnonzero(shard.covers(ids))):
                asked[number] = places
                calls.submit(number, "has", ids[places])
        for (number, places), found in zip(asked.items(), calls.results(), strict=True):
            owners[places[found]] = number
        if len(unknown := ids[owners < 0]):
            raise ValueError(f"The id {unknown.item(0)!r} is not in the index.")
        return owners

    def _find(
        self,
        method: str,
        queries: Any,
        reach: Any,
        filters: tuple[Allowed, Allowed],
        n_threads: int | None,
        **options: Any,
    ) -> Any:
        """`filters` are `allowed` and `excluded`."""
        shards = self._shards
        calls, options["n_threads"] = Calls(self._client, shards), self._threads(shards, n_threads)
        allowed, excluded = map(partial(self._ids_in, shards), filters, ("allowed", "excluded"))
        for number, theirs in enumerate(zip(allowed, excluded, strict=True)):
            calls.submit(number, "find", method, queries, reach, options, *theirs)
        yield from calls.results()

    def _ids_in(self, shards: tuple[Held, ...], allowed: Allowed, name: str) -> list[Any]:
        """For each shard: None, those of the ids that it may have, or a filter on its worker."""
        if allowed is None:
            return [None] * len(shards)
        ids = allowed.ids if isinstance(allowed, Filter) else as_ids(allowed, name, missing=True)
        check_type(ids, self._id_type, name)
        if not isinstance(allowed, Filter):
            refuse_mask(ids, len(self), name)
            return [ids[shard.covers(ids)] for shard in shards]
        keys, made = [shard.future.key for shard in shards], dict(self._filters.get(allowed, {}))
        if lacking := [number for number, key in enumerate(keys) if key not in made]:
            calls = Calls(self._client, shards)
            for n in lacking:
                made[keys[n]] = calls.submit(n, "filter", ids[shards[n].covers(ids)])
        self._filters[allowed] = {key: made[key] for key in keys}
        return [made[key] for key in keys]

    def _merged(self, missing: tuple[Array, Ids], parts: Any) -> tuple[Array, AnyIds]:
        """Merge the shards' results, as they come, into results with every place missing.

        An earlier shard wins a tie.
        """
        values, ids = missing
        for part in parts:
            values, ids = lowest([(values, ids), part], values.shape[1], by_id=False)
        if self._text:
            ids = np.where(values == missing[0], np.array(None), ids)
        return values, ids

    def _ranges(self, parts: Any, n_queries: int, dtype: type) -> tuple[Ids, Array, AnyIds]:
        """Merge the shards' results of a search by radius."""
        numbers = np.arange(n_queries)
        columns = (
            (numbers.repeat(np.diff(offsets)), ids, values) for offsets, values, ids, *_ in parts
        )
        owners, ids, distances = in_order(columns, [self._no_ids()], dtype)
        return np.searchsorted(owners, np.arange(n_queries + 1)), distances, ids

    def _threads(self, shards: tuple[Held, ...], n_threads: int | None) -> int:
        if n_threads is not None:
            return resolve_threads(n_threads)
        threads = self._client.nthreads().values()
        return max(1, min(min(threads, default=1), sum(threads) // max(1, len(shards))))

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write a `.bitkin` file for each shard, and then a manifest.

        The client and every worker must see the folder at the same path. After any failure, an
        index that was saved there before is still whole. Its files stay for as long as another
        index has them loaded, and are deleted by the first save after that.

        Parameters
        ----------
        folder : str or Path
        force : bool
            As for `bitkin.save`.
        """
        folder, origin = Path(folder).resolve(), origin_of(self)
        folder.mkdir(0o700 if origin.access else 0o777, exist_ok=True)
        with self._writing, origin.guarding(folder / MANIFEST, manifest_at, force, lock=True):
            before = read_manifest(folder).files if (folder / MANIFEST).exists() else []
            try:
                manifest = self._write_shards(folder, _accesses(folder, before) or [origin.access])
                saved = self._read(folder, manifest)
            except BaseException:
                delete_unheld(folder, before)
                raise
            write_manifest(folder, manifest, origin.access)
            self._shards, self._hold = saved, Hold(folder, manifest)
            origin.note(folder / MANIFEST, manifest)
            delete_unheld(folder, manifest.files)

    def _write_shards(self, folder: Path, accesses: list[Access | None]) -> Manifest:
        """Each file gets the access of its forerunner, from an empty one that it replaces."""
        calls, token = Calls(self._client, self._shards), secrets.token_hex(4)
        names = [f"shard-{token}-{number}.bitkin" for number in range(len(self._shards))]
        empty, others = folder / f"empty-{token}.bitkin", for_copy(accesses) or accesses[0]
        for number, name in enumerate(names):
            with atomic_write(folder / name, (accesses[number:] or [others])[0]):
                pass
            calls.submit(number, "write", str(folder / name), self._maker.empty)
        shards = dict(zip(names, calls.results(), strict=True))
        kind = self._shard_type.describe(self._maker.empty, empty, others)
        return Manifest(kind, self._next_id, shards, self._text)

    @classmethod
    def load(cls, folder: PathLike, client: Client) -> Self:
        """Open what `save` wrote. Each worker checks its shards' files, and maps them.

        Parameters
        ----------
        folder : str or Path
        client : dask.distributed.Client

        Returns
        -------
        index
        """
        folder, manifest = Path(folder).resolve(), None
        while (latest := read_manifest(folder)) != manifest:  # until no save has come between
            manifest, held = latest, Hold(folder, latest)
        index = object.__new__(cls)
        Sharded.__init__(index, cls._shard_type.empty_for(latest.kind, folder), client)
        index._shards, index._next_id = index._read(folder, latest), latest.next_id
        index._text, index._hold = latest.text, held
        origin_of(index).note(folder / MANIFEST, latest)
        origin_of(index).take_in(*_accesses(folder, [".", MANIFEST, *latest.files]))
        return index

    def _read(self, folder: Path, manifest: Manifest) -> tuple[Held, ...]:
        if missing := [name for name in manifest.shards if not (folder / name).exists()]:
            raise FileFormatError(f"{folder} lacks the shard {missing[0]}, or is not shared.")
        paths = [str(folder / name) for name in manifest.shards]
        shards = hold(self._client, self._client.map(self._shard_type.read, paths, pure=False))
        for path, shard, facts in zip(paths, shards, manifest.shards.values(), strict=True):
            if shard.facts != facts:
                raise FileFormatError(f"{path} is not the shard that the manifest describes.")
        return tuple(shards)


def in_order(parts: Any, no_ids: list[AnyIds], dtype: type) -> Any:
    """The shards' columns joined, and sorted stably by the first and then by the last.

    `no_ids` has an empty array for each column between those.
    """
    kept: list[Any] = [(np.empty(0, np.int64), *no_ids, np.empty(0, dtype))]
    for part in parts:
        kept.append(part)
        require_memory(80 * sum(len(each[0]) for each in kept), "Holding the matches")
    columns = [np.concatenate(column) for column in zip(*kept, strict=True)]
    order = np.lexsort((columns[-1], columns[0]))
    return [column[order] for column in columns]


def _accesses(folder: Path, names: list[str]) -> list[Access | None]:
    return [Access.of(folder / name) for name in names if (folder / name).exists()]
