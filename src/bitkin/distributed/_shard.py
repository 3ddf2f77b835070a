"""One shard of an index, and what a worker does with it. A shard is never changed."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io.format import load, save
from ..search import FlatIndex
from ..search.codes import Codes, as_codes
from ..search.storage import Ids, Store, as_ids, new_ids, store_of, with_store


@dataclass(frozen=True)
class Facts:
    """What the client knows of a shard."""

    size: int
    low: int  # no id is below this
    high: int  # or above this
    checksum: int  # of the codes and ids with which it was made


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

    def ids(self) -> Ids:
        return self.index.ids + self.offset

    def contents(self) -> tuple[Codes, Ids]:
        return store_of(self.index).compacted().data, self.ids()

    def has(self, ids: Ids) -> NDArray[np.bool_]:
        return store_of(self.index).find(ids - self.offset) >= 0

    def shared_with(self, other: "Shard") -> Ids:
        """At most one id that both have."""
        ids = other.ids()
        return ids[self.has(ids)][:1]

    def get(self, ids: Ids) -> tuple[NDArray[np.bool_], Codes]:
        return (found := self.has(ids)), self.index.get(ids[found] - self.offset)

    def without(self, ids: Ids) -> "Shard":
        store = store_of(self.index).without(ids - self.offset)
        facts = replace(self.facts, size=len(store))
        return Shard(with_store(FlatIndex(self.index.n_bits), store), self.offset, facts)

    def find(
        self, method: str, queries: Any, reach: int, allowed: Ids | None, n_threads: int
    ) -> tuple[Any, ...]:
        """One of the index's three searches."""
        local = None if allowed is None else allowed - self.offset
        *values, ids = getattr(self.index, method)(
            queries, reach, allowed=local, n_threads=n_threads
        )
        return *values, np.where(ids < 0, -1, ids + self.offset)

    def pairs(self, earlier: "Shard | None", radius: int, n_threads: int) -> tuple[Any, ...]:
        """Near-duplicates within this shard, or between an earlier one and this: the row of the
        first of each pair, its id, its partner's id, and their distance."""
        if earlier is None:
            a, b, distances = self.index.near_duplicates(radius, n_threads=n_threads)
            return store_of(self.index).find(a), a + self.offset, b + self.offset, distances
        codes, ids = earlier.contents()
        offsets, distances, b = self.find("range_search", codes, radius, None, n_threads)
        a = ids.repeat(np.diff(offsets))
        return store_of(earlier.index).find(a - earlier.offset), a, b, distances


class SourceChanged(Exception):
    """A shard was rebuilt, and is not what it was."""


def call(shard: Shard, expected: Facts, method: str, *arguments: Any) -> Any:
    if shard.facts != expected:
        raise SourceChanged
    return getattr(shard, method)(*arguments)
