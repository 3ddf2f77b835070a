"""An index whose vectors are on the workers of a cluster."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from distributed import Client
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats, Longs
from ..io.files import Access, FileFormatError, atomic_write
from ..io.format import load, read_container, save
from ..storage import Allowed, AnyIds
from ..vectors import VectorIndex, VectorSnapshot, as_vectors
from ._shard import Facts, Shard
from ._sharded import Sharded
from ._shards import Calls, Held, hold


class VectorShard(Shard):
    """Its snapshot has the true ids, as they cost little beside a vector."""

    index_type = VectorIndex

    @classmethod
    def around(cls, snapshot: VectorSnapshot) -> Self:
        return cls(
            snapshot, 0, Facts.of(snapshot.stored.checksum(snapshot.live_rows()), snapshot.ids)
        )

    @classmethod
    def checked(cls, rows: Any, empty: Any) -> Array:
        return as_vectors(rows, empty.dim, "vectors")[0]

    @classmethod
    def of(cls, rows: Any, ids: Any, first_id: int, empty: Any, n_threads: int = 1) -> Self:
        index = VectorIndex.from_snapshot(empty.snapshot())
        ids = first_id + np.arange(len(rows)) if ids is None else ids
        index.add(rows, ids, n_threads=n_threads)
        return cls.around(index.snapshot())

    @classmethod
    def read(cls, path: str) -> Self:
        snapshot = load(path, mmap=True).snapshot()
        return cls(snapshot, 0, Facts.of(_checksum_in(path), snapshot.ids))

    def write(self, path: str, empty: Any) -> Facts:
        snapshot = _with_examples_among(self.snapshot, empty.snapshot().examples)
        save(VectorIndex.from_snapshot(snapshot), path)
        return Facts.of(_checksum_in(path), self.snapshot.ids)

    def joined_with(self, later: Self) -> Self:
        own = self.snapshot.detached()
        return self.around(own.merged(later.snapshot, own.work(1)))

    @classmethod
    def describe(cls, empty: Any, spare: Path, access: Access | None) -> dict[str, Any]:
        with atomic_write(spare, access) as file:
            save(empty, file)
        return {"empty": spare.name}

    @classmethod
    def empty_for(cls, kind: dict[str, Any], folder: Path) -> VectorIndex:
        if "empty" not in kind:
            raise FileFormatError(f"{folder} holds packed codes. Call ShardedIndex.load.")
        return load(folder / kind["empty"])

    def find(
        self, method: str, queries: Any, reach: Any, options: dict[str, Any], *filters: Any
    ) -> tuple[Any, ...]:
        """Any warning follows the results."""
        warning = self.snapshot.warning(reach, options["recall"]) if method == "search" else ""
        return *super().find(method, queries, reach, options, *filters), warning

    def examples(self) -> Floats | None:
        return self.snapshot.examples

    def calibrated(self, queries: Array) -> Self:
        return replace(self, snapshot=self.snapshot.calibrated(queries, self.snapshot.work(1)))


def _with_examples_among(snapshot: VectorSnapshot, allowed: Floats | None) -> VectorSnapshot:
    """Without those of its calibration queries that are not among these."""
    if (examples := snapshot.examples) is None:
        return snapshot
    known = set() if allowed is None else {row.tobytes() for row in allowed}
    is_kept = np.array([row.tobytes() in known for row in examples])
    if is_kept.all():
        return snapshot
    if is_kept.any():
        return snapshot.calibrated(examples[is_kept], snapshot.work(1))
    calibration = snapshot.calibration
    if calibration:
        calibration = replace(calibration, example_rule=None, ball_centre=None)
    return replace(snapshot, examples=None, calibration=calibration)


def _checksum_in(path: str) -> int:
    """Of the rows as a file has them."""
    return int(read_container(path, mmap=True, verify=False)[0]["crc32:codes"], 16)


class ShardedVectorIndex(Sharded):
    """A `VectorIndex` whose vectors are spread among the workers of a Dask cluster.

    It has the same searches by queries, and the same changes. Each shard is searched at the recall
    asked for, so the whole has at least that. Saving, and the loss of a worker, are as for
    `ShardedIndex`.

    Parameters
    ----------
    dim : int
    client : dask.distributed.Client
    metric, recall, store, hasher, random_state : optional
        As for `VectorIndex`.
    """

    _shard_type = VectorShard

    def __init__(
        self,
        dim: int,
        client: Client,
        metric: str = "cosine",
        *,
        recall: float = 0.95,
        store: str | None = "auto",
        hasher: Any = None,
        random_state: int | None = 0,
    ) -> None:
        options = {"recall": recall, "store": store, "hasher": hasher, "random_state": random_state}
        super().__init__(VectorIndex(dim, metric, **options), client)

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self._maker.empty.dim

    def __repr__(self) -> str:
        return f"<ShardedVectorIndex of {len(self):,} vectors of {self.dim} dimensions>"

    def add(self, vectors: Any, ids: Any = None, *, n_threads: int | None = None) -> Any:
        """As `VectorIndex.add`. `vectors` and `ids` may also be Dask arrays, a shard to a chunk.

        The ids of such vectors are returned as a Dask array. `n_threads` is for each shard, and is
        1 by default, as shards are built side by side.

        Parameters
        ----------
        vectors : NumPy or Dask array of shape (n, dim)
        ids : array-like of shape (n,), of int or of str, optional
        n_threads : int, optional

        Returns
        -------
        ids : array of shape (n,)
        """
        return self._add(vectors, ids, n_threads)

    def upsert(self, vectors: Any, ids: Any, *, n_threads: int | None = None) -> None:
        """As `VectorIndex.upsert`. It takes Dask arrays and `n_threads` as `add` does.

        Parameters
        ----------
        vectors : NumPy or Dask array of shape (n, dim)
        ids : array-like of shape (n,), of int or of str
        n_threads : int, optional
        """
        self._upsert(vectors, ids, n_threads)

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        """As `VectorIndex.search`. `n_threads` is for each shard.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
        k : int
        recall : float, optional
        allowed, excluded : array-like of ids, or a filter, optional
        n_threads : int, optional

        Returns
        -------
        distances : float32 array of shape (n, k)
        ids : array of shape (n, k)
        """
        queries, shown = as_vectors(queries, self.dim, "queries")
        missing = self._maker.empty.search(queries, k, recall=recall)  # which checks them all
        found = list(
            self._find("search", queries, k, (allowed, excluded), n_threads, recall=recall)
        )
        if warning := max((part[2] for part in found), default=""):
            warnings.warn(warning, stacklevel=2)
        distances, ids = self._merged(missing, (part[:2] for part in found))
        return distances[shown], ids[shown]

    def range_search(
        self,
        queries: ArrayLike,
        radius: float,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Longs, Floats, AnyIds]:
        """As `VectorIndex.range_search`. `n_threads` is for each shard.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
        radius : float
        recall : float, optional
        allowed, excluded : array-like of ids, or a filter, optional
        n_threads : int, optional

        Returns
        -------
        offsets : int64 array of shape (n + 1,)
        distances, ids : arrays of shape (n_matches,)
        """
        queries, filters = as_vectors(queries, self.dim, "queries")[0], (allowed, excluded)
        self._maker.empty.range_search(queries, radius, recall=recall)  # which checks them all
        found = self._find("range_search", queries, radius, filters, n_threads, recall=recall)
        return self._ranges(found, len(queries), np.float32)

    def calibrate(self, queries: ArrayLike) -> None:
        """As `VectorIndex.calibrate`, for every shard, now and later.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
        """
        with self._writing:
            (empty := VectorIndex.from_snapshot(self._maker.empty.snapshot())).calibrate(queries)
            calls = Calls(self._client, self._shards)
            examples = empty.snapshot().examples  # every shard must keep the same sample
            futures = [calls.submit(n, "calibrated", examples) for n in range(len(self._shards))]
            self._shards = tuple(hold(self._client, futures))
            self._maker = replace(self._maker, empty=empty)

    def _note_removals(self, shards: list[Held]) -> None:
        """A shard drops any calibration query that is a copy of a row that it has lost. The empty
        index then drops it too, and the other shards do when they are saved."""
        if (empty := self._maker.empty.snapshot()).examples is None:
            return
        calls = Calls(self._client, shards)
        for number in range(len(shards)):
            calls.submit(number, "examples")
        for theirs in calls.results():
            empty = _with_examples_among(empty, theirs)
        self._maker = replace(self._maker, empty=VectorIndex.from_snapshot(empty))
