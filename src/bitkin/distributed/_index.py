"""An index whose codes are on the workers of a cluster."""

from typing import Any

import numpy as np
from distributed import Client
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats
from .._util.validation import check_int
from ..search import Distances, FlatIndex, as_batch, as_weights, check_radius
from ..search.codes import as_queries
from ..search.scan import Method, asymmetric_method, hamming_method, no_neighbors
from ..storage import (
    MAX_K,
    Allowed,
    AnyIds,
    Ids,
)
from ._code_shard import CodeShard
from ._sharded import Sharded, in_order
from ._shards import Calls


class ShardedIndex(Sharded):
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

    _shard_type = CodeShard

    def __init__(self, n_bits: int, client: Client) -> None:
        super().__init__(FlatIndex(n_bits), client)

    @property
    def n_bits(self) -> int:
        """The length of a code."""
        return self._maker.empty.n_bits

    def __repr__(self) -> str:
        return f"<ShardedIndex of {len(self):,} codes of {self.n_bits} bits>"

    def add(self, codes: Any, ids: Any = None) -> Any:
        """As `FlatIndex.add`. `codes` and `ids` may also be Dask arrays, a shard to a chunk.

        The ids of such codes are returned as a Dask array, since they may not fit on the client.

        Parameters
        ----------
        codes : packed codes, one a row, as a NumPy or Dask array
        ids : array-like of shape (n,), of int or of str, optional

        Returns
        -------
        ids : array of shape (n,)
        """
        return self._add(codes, ids)

    def upsert(self, codes: Any, ids: Any) -> None:
        """As `FlatIndex.upsert`. It takes Dask arrays, as `add` does.

        Parameters
        ----------
        codes : packed codes, one a row, as a NumPy or Dask array
        ids : array-like of shape (n,), of int or of str
        """
        self._upsert(codes, ids)

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Distances, AnyIds]:
        """As `FlatIndex.search`.

        Parameters
        ----------
        queries : packed codes, one a row, or a single 1-D code
        k : int
        allowed, excluded : array-like of ids, or a filter, optional
        n_threads : int, optional

        Returns
        -------
        distances : int32 array of shape (n, k)
        ids : array of shape (n, k)
        """
        words, shown = as_queries(queries, self.n_bits)
        found = self._find("search", words, k, (allowed, excluded), n_threads)
        distances, ids = self._best(hamming_method(1), len(words), k, found)
        return distances[shown], ids[shown]

    def search_asymmetric(
        self,
        weights: ArrayLike,
        k: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        """As `FlatIndex.search_asymmetric`.

        Parameters
        ----------
        weights : array-like of shape (n, n_bits)
        k : int
        allowed, excluded : array-like of ids, or a filter, optional
        n_threads : int, optional

        Returns
        -------
        scores : float32 array of shape (n, k)
        ids : array of shape (n, k)
        """
        weights, shown = as_batch(weights, self.n_bits, "weights")
        weights = as_weights(weights, self.n_bits)
        found = self._find("search_asymmetric", weights, k, (allowed, excluded), n_threads)
        costs, ids = self._best(asymmetric_method(1), len(weights), k, ((-s, i) for s, i in found))
        return -costs[shown], ids[shown]

    def range_search(
        self,
        queries: ArrayLike,
        radius: int,
        *,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Ids, Distances, AnyIds]:
        """As `FlatIndex.range_search`.

        Parameters
        ----------
        queries : packed codes, one a row, or a single 1-D code
        radius : int
        allowed, excluded : array-like of ids, or a filter, optional
        n_threads : int, optional

        Returns
        -------
        offsets : int64 array of shape (n + 1,)
        distances, ids : arrays of shape (n_matches,)
        """
        words = as_queries(queries, self.n_bits)[0]
        radius = check_radius(radius, self.n_bits)
        found = self._find("range_search", words, radius, (allowed, excluded), n_threads)
        return self._ranges(found, len(words), np.int32)

    def near_duplicates(
        self, radius: int, *, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds, Distances]:
        """As `FlatIndex.near_duplicates`. Every shard meets every other, so here they travel.

        Parameters
        ----------
        radius : int
        n_threads : int, optional

        Returns
        -------
        ids_a, ids_b, distances : arrays of shape (n_pairs,)
        """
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
        return tuple(in_order(parts, [self._no_ids()] * 2, np.int32)[1:])

    def _best(self, method: Method, n_queries: int, k: int, parts: Any) -> tuple[Any, AnyIds]:
        missing = no_neighbors(method, n_queries, check_int(k, "k", 1, MAX_K), copies=6)
        return self._merged(missing, parts)
