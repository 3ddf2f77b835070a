"""One shard of an index, and what a worker does with it. A shard is never changed."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io.format import load, save
from ..search import FlatIndex
from ..search.codes import Codes, as_codes
from ..search.storage import (
    AnyIds,
    Filter,
    Store,
    as_ids,
    new_ids,
    pack_texts,
    store_of,
    with_store,
)


@dataclass(frozen=True)
class Facts:
    """What the client knows of a shard."""

    size: int
    low: int  # no id is below this
    high: int  # or above this
    checksum: int  # of the codes and ids with which it was made
    text: bool = False  # whether its ids are; `low` and `high` are then 0 and -1


@dataclass(frozen=True)
class Shard:
    index: FlatIndex
    offset: int  # added to the index's ids, so that ids which count up take no memory
    facts: Facts

    @classmethod
    def of(cls, codes: Any, ids: Any, n_bits: int, first_id: int) -> "Shard":
        """Without `ids`, they count up from `first_id`."""
        words = as_codes(codes, n_bits, "codes")
        checksum = zlib.crc32(words.reshape(-1).view(np.uint8).data)
        if ids is None:
            facts = Facts(len(words), first_id, first_id + len(words) - 1, checksum)
            return cls(
                with_store(FlatIndex(n_bits), Store.of(words, None, len(words))), first_id, facts
            )
        ids = np.ascontiguousarray(new_ids(as_ids(ids, "ids"), len(words), 0))
        if ids.dtype == object:
            for array in pack_texts(ids).values():
                checksum = zlib.crc32(array.data, checksum)
            facts = Facts(len(ids), 0, -1, checksum, text=True)
        else:
            facts = Facts(len(ids), int(ids.min()), int(ids.max()), zlib.crc32(ids.data, checksum))
        return cls(with_store(FlatIndex(n_bits), Store.of(words, ids, facts.high + 1)), 0, facts)

    def joined_with(self, later: "Shard") -> "Shard":
        codes, ids = map(np.concatenate, zip(self.contents(), later.contents(), strict=True))
        return Shard.of(codes, ids, self.index.n_bits, 0)

    @classmethod
    def read(cls, path: str) -> "Shard":
        store = store_of(index := load(path, mmap=True))
        return cls.of(store.data, store.saved_ids(), index.n_bits, 0)

    def write(self, path: str) -> Facts:
        """As a `FlatIndex` with the true ids. Returns the facts that reading it will give."""
        whole = Shard.of(*self.contents(), self.index.n_bits, 0)
        save(whole.index, path)
        return whole.facts

    def __sizeof__(self) -> int:
        """Dask weighs this against moving a task."""
        return store_of(self.index).data.nbytes

    def _inner(self, ids: AnyIds) -> AnyIds:
        """These ids as the shard's own index has them."""
        return ids - self.offset if self.offset else ids

    def _outer(self, ids: AnyIds) -> AnyIds:
        return np.where(ids < 0, -1, ids + self.offset) if self.offset else ids

    def ids(self) -> AnyIds:
        return self._outer(self.index.ids)

    def contents(self) -> tuple[Codes, AnyIds]:
        return store_of(self.index).compacted().data, self.ids()

    def has(self, ids: AnyIds) -> NDArray[np.bool_]:
        return store_of(self.index).find(self._inner(ids)) >= 0

    def shared_with(self, other: "Shard", most: int | None) -> AnyIds:
        """The ids that both have, or the first so many."""
        ids = other.ids()
        return ids[self.has(ids)][:most]

    def get(self, ids: AnyIds) -> tuple[NDArray[np.bool_], Codes]:
        return (found := self.has(ids)), self.index.get(self._inner(ids[found]))

    def without(self, ids: AnyIds) -> "Shard":
        store = store_of(self.index).without(self._inner(ids))
        facts = replace(self.facts, size=len(store))
        return Shard(with_store(FlatIndex(self.index.n_bits), store), self.offset, facts)

    def filter(self, ids: AnyIds) -> Filter:
        return self.index.filter(self._inner(ids))

    def find(
        self, method: str, queries: Any, reach: int, allowed: AnyIds | Filter | None, n_threads: int
    ) -> tuple[Any, ...]:
        """One of the index's three searches. A filter is one that this shard made."""
        local = self._inner(allowed) if isinstance(allowed, np.ndarray) else allowed
        *values, ids = getattr(self.index, method)(
            queries, reach, allowed=local, n_threads=n_threads
        )
        return *values, self._outer(ids)

    def pairs(self, earlier: "Shard | None", radius: int, n_threads: int) -> tuple[Any, ...]:
        """Near-duplicates within this shard, or between an earlier one and this: the row of the
        first of each pair, its id, its partner's id, and their distance."""
        if earlier is None:
            a, b, distances = self.index.near_duplicates(radius, n_threads=n_threads)
            return store_of(self.index).find(a), self._outer(a), self._outer(b), distances
        codes, ids = earlier.contents()
        offsets, distances, b = self.find("range_search", codes, radius, None, n_threads)
        rows = store_of(earlier.index).live_rows()
        return rows.repeat(np.diff(offsets)), ids.repeat(np.diff(offsets)), b, distances


class SourceChanged(Exception):
    """A shard was rebuilt, and is not what it was."""


def call(shard: Shard, expected: Facts, method: str, *arguments: Any) -> Any:
    if shard.facts != expected:
        raise SourceChanged
    return getattr(shard, method)(*arguments)
