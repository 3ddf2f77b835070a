"""A shard of packed codes."""

import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..io.files import Access, FileFormatError
from ..io.format import load, save
from ..search import FlatIndex, HammingSnapshot
from ..search.codes import Codes, as_codes
from ..storage import AnyIds, as_ids, new_ids
from ._shard import Facts, Shard


class CodeShard(Shard):
    index_type = FlatIndex

    @classmethod
    def checked(cls, rows: Any, empty: Any) -> Codes:
        return as_codes(rows, empty.n_bits, "codes")

    @classmethod
    def of(cls, rows: Any, ids: Any, first_id: int, empty: Any, n_threads: int = 1) -> Self:
        words = cls.checked(rows, empty)
        if ids is not None:
            ids, first_id = np.ascontiguousarray(new_ids(as_ids(ids, "ids"), len(words), 0)), 0
        checksum = zlib.crc32(words.reshape(-1).view(np.uint8).data)
        facts = Facts.of(checksum, range(first_id, first_id + len(words)) if ids is None else ids)
        next_id = facts.high + 1 - first_id
        return cls(HammingSnapshot.holding(words, ids, next_id, empty.n_bits), first_id, facts)

    @classmethod
    def read(cls, path: str) -> Self:
        snapshot = load(path, mmap=True).snapshot()
        return cls.of(snapshot.data, snapshot.saved_ids(), 0, snapshot)

    def write(self, path: str, empty: Any) -> Facts:
        whole = self.of(*self.contents(), 0, self.snapshot)
        save(whole.as_index(), path)
        return whole.facts

    def joined_with(self, later: Self) -> Self:
        codes, ids = map(np.concatenate, zip(self.contents(), later.contents(), strict=True))
        return self.of(codes, ids, 0, self.snapshot)

    @classmethod
    def describe(cls, empty: Any, spare: Path, access: Access | None) -> dict[str, Any]:
        return {"n_bits": empty.n_bits}

    @classmethod
    def empty_for(cls, kind: dict[str, Any], folder: Path) -> FlatIndex:
        if "n_bits" not in kind:
            raise FileFormatError(f"{folder} holds vectors. Call ShardedVectorIndex.load.")
        return FlatIndex(kind["n_bits"])

    def contents(self) -> tuple[Codes, AnyIds]:
        return self.snapshot.compacted().data, self.ids()

    def pairs(self, earlier: Self | None, radius: int, n_threads: int) -> tuple[Any, ...]:
        """Near-duplicates within this shard, or between an earlier one and this: the row of the
        first of each pair, its id, its partner's id, and their distance."""
        if earlier is None:
            a, b, distances = self.snapshot.near_duplicates(radius, n_threads=n_threads)
            return self.snapshot.find(a), self._outer(a), self._outer(b), distances
        codes, ids = earlier.contents()
        offsets, distances, b = self.find("range_search", codes, radius, {"n_threads": n_threads})
        rows = earlier.snapshot.live_rows()
        return rows.repeat(np.diff(offsets)), ids.repeat(np.diff(offsets)), b, distances
