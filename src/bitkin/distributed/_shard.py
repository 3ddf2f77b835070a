"""One shard of an index, and what a worker does with it. A shard is never changed."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.arrays import Array
from ..io.files import Access
from ..storage import AnyIds, Filter, pack_texts


@dataclass(frozen=True)
class Facts:
    """What the client knows of a shard."""

    size: int
    low: int  # no id is below this
    high: int  # or above this
    checksum: int  # of the rows and ids with which it was made
    text: bool = False  # whether its ids are; `low` and `high` are then 0 and -1

    @classmethod
    def of(cls, checksum: int, ids: AnyIds | range) -> Self:
        """From the CRC-32 of the rows."""
        if isinstance(ids, range):
            return cls(len(ids), ids.start, ids.stop - 1, checksum)
        if ids.dtype != object:
            return cls(len(ids), int(ids.min()), int(ids.max()), zlib.crc32(ids.data, checksum))
        for array in pack_texts(ids).values():
            checksum = zlib.crc32(array.data, checksum)
        return cls(len(ids), 0, -1, checksum, text=True)


@dataclass(frozen=True)
class Shard(ABC):
    snapshot: Any
    offset: int  # added to the snapshot's ids, so that ids which count up take no memory
    facts: Facts

    index_type: ClassVar[Any]

    def as_index(self) -> Any:
        return self.index_type.from_snapshot(self.snapshot)

    def __getstate__(self) -> dict[str, Any]:
        """A shard travels between workers as an index, which knows how to be pickled."""
        return vars(self) | {"snapshot": self.as_index()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, snapshot=state["snapshot"].snapshot())

    @classmethod
    @abstractmethod
    def checked(cls, rows: Any, empty: Any) -> Array:
        """A user's rows, as an array that can be cut into shards."""

    @classmethod
    @abstractmethod
    def of(cls, rows: Any, ids: Any, first_id: int, empty: Any, n_threads: int = 1) -> Self:
        """Without `ids`, they count up from `first_id`."""

    @classmethod
    @abstractmethod
    def read(cls, path: str) -> Self: ...

    @abstractmethod
    def write(self, path: str, empty: Any) -> Facts:
        """As an index with the true ids. Returns the facts that reading it will give."""

    @abstractmethod
    def joined_with(self, later: Self) -> Self: ...

    @classmethod
    @abstractmethod
    def describe(cls, empty: Any, spare: Path, access: Access | None) -> dict[str, Any]:
        """What a manifest says of the empty index, which may be saved at `spare`."""

    @classmethod
    @abstractmethod
    def empty_for(cls, kind: dict[str, Any], folder: Path) -> Any:
        """The inverse."""

    def __sizeof__(self) -> int:
        """Dask weighs this against moving a task."""
        return self.snapshot.size * self.snapshot.row_bytes

    def _inner(self, ids: AnyIds) -> AnyIds:
        """These ids as the shard's own snapshot has them."""
        return ids - self.offset if self.offset else ids

    def _outer(self, ids: AnyIds) -> AnyIds:
        return np.where(ids < 0, -1, ids + self.offset) if self.offset else ids

    def ids(self) -> AnyIds:
        return self._outer(self.snapshot.ids)

    def has(self, ids: AnyIds) -> NDArray[np.bool_]:
        return self.snapshot.find(self._inner(ids)) >= 0

    def shared_with(self, other: "Shard", most: int | None) -> AnyIds:
        """The ids that both have, or the first so many."""
        ids = other.ids()
        return ids[self.has(ids)][:most]

    def get(self, ids: AnyIds) -> Array:
        return self.snapshot.get(self._inner(ids))

    def without(self, ids: AnyIds, n_threads: int) -> "Shard":
        rest = self.snapshot.without(self._inner(ids), n_threads)
        return replace(self, snapshot=rest, facts=replace(self.facts, size=len(rest)))

    def filter(self, ids: AnyIds) -> Filter:
        return Filter(self._inner(ids))

    def find(
        self, method: str, queries: Any, reach: Any, options: dict[str, Any], *filters: Any
    ) -> tuple[Any, ...]:
        """One of the index's searches. `allowed` and `excluded` follow its other options. Each is
        None, some ids, or a filter that this shard made."""
        local = (self._inner(each) if isinstance(each, np.ndarray) else each for each in filters)
        options = options | dict(zip(("allowed", "excluded"), local, strict=False))
        *values, ids = getattr(self.snapshot, method)(queries, reach, **options)
        return *values, self._outer(ids)


@dataclass(frozen=True)
class Maker:
    """How the shards of one index are made."""

    shard_type: type[Shard]
    empty: Any  # the index of which each holds a filled copy
    n_threads: int = 1

    def __call__(self, rows: Any, ids: Any, first_id: int) -> Shard:
        return self.shard_type.of(rows, ids, first_id, self.empty, self.n_threads)


class SourceChanged(Exception):
    """A shard was rebuilt, and is not what it was."""


def call(shard: Shard, expected: Facts, method: str, *arguments: Any) -> Any:
    if shard.facts != expected:
        raise SourceChanged
    return getattr(shard, method)(*arguments)
