"""`VectorIndex`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats
from .._util.progress import counter
from .._util.validation import check_choice, check_int
from ..io.format import Field, State
from ..search import as_batch, check_metric
from ..storage import (
    Allowed,
    AnyIds,
    IdsLike,
    Index,
)
from ._checks import as_vectors
from ._codecs import MAX_DIM
from ._encoder import Encoder, NewRows
from ._plan import MAX_ROWS, Plan
from ._snapshot import VectorSnapshot, check_recall
from ._work import Work

STORES = "int8", "float16", "float32"


class VectorIndex(Index[VectorSnapshot], name="VectorIndex"):
    """Approximate search of float vectors, at the recall that you ask for.

    There is nothing to train or tune. Any number of threads may search it while another changes
    it: each sees it wholly before or wholly after a change.

    Parameters
    ----------
    dim : int
        The length of a vector, up to 4,096.
    metric : {"cosine", "inner_product", "euclidean"}
        The distance is 1 less the cosine, minus the inner product, or the Euclidean distance,
        not squared. "ip", "dot" and "l2" are also taken.
    recall : float
        The share of the true k nearest that a search finds, on average over queries. At 1, every
        stored vector is ranked.
    store : {"int8", "float16", "float32", None}
        The codec of the vectors that rank the candidates. None keeps only binary codes, which then
        rank the rows; recall is then against a full scan of those.
    hasher : a fitted hasher, optional
        Its codes find the candidates. The index keeps a copy. With `store=None`, a distance is the
        total size of the query's `query_weights` over the bits that differ from it.
    random_state : int or None
        With one number, the same calls make the same index, on any number of threads.
    verbose : bool
        Show the progress of changes.

    Examples
    --------
    >>> index = VectorIndex(2)
    >>> index.add([[1.0, 0.0], [0.0, 2.0], [3.0, 4.0]], ids=["east", "north", "between"])
    array(['east', 'north', 'between'], dtype=object)
    >>> distances, ids = index.search([0.0, 1.0], k=2)
    >>> ids.tolist(), distances.round(3)
    (['north', 'between'], array([0. , 0.2], dtype=float32))
    """

    _recall: Annotated[float, Field("recall")]
    _store: Annotated[str | None, Field("store")]
    _seed: Annotated[int, Field("seed")]
    _plan: Annotated[Plan, Field("plan", apart=True)]
    _snapshot_type = VectorSnapshot
    verbose = False

    def __init__(
        self,
        dim: int,
        metric: str = "cosine",
        *,
        recall: float = 0.95,
        store: str | None = "int8",
        hasher: Any = None,
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        dim, metric = check_int(dim, "dim", 1, MAX_DIM), check_metric(metric)
        recall, self.verbose = check_recall(recall), verbose
        store = None if store is None else check_choice(store, "store", STORES)
        if hasher is not None and not hasattr(hasher, "_code_map"):
            raise TypeError(f"hasher must be a fitted hasher of bitkin's, not {hasher!r:.60}.")
        seed = int(np.random.default_rng(random_state).integers(2**63))
        code_map = None if hasher is None else hasher._code_map()
        encoder = Encoder.new(dim, metric, store, code_map, seed)
        no_rows = np.empty((0, encoder.n_words), np.uint64)
        settings = {"plan": Plan(encoder), "recall": recall, "store": store, "seed": seed}
        super().__init__(VectorSnapshot.of(no_rows, None, 0, **settings))

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self._snapshot.plan.encoder.dim

    @property
    def metric(self) -> str:
        """One of "cosine", "inner_product" and "euclidean"."""
        return self._snapshot.plan.encoder.metric

    @property
    def recall(self) -> float:
        """The recall of a search that names none."""
        return self._snapshot.recall

    @property
    def store(self) -> str | None:
        """The codec of the stored vectors."""
        return self._snapshot.store

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors of {self.dim} dimensions, by {self.metric}>"

    def add(
        self, vectors: ArrayLike, ids: IdsLike | None = None, *, n_threads: int | None = None
    ) -> AnyIds:
        """Copy vectors into the index. After an error or Ctrl-C the index is as it was.

        Now and then, as the index grows, a call also codecs the lists again, and takes as long as
        building the whole index.

        Parameters
        ----------
        vectors : array-like of shape (n, dim) or (dim,)
            It is read in pieces, so it may be a memory map that is larger than memory.
        ids : array-like of int or of str, optional
            As for `FlatIndex.add`.
        n_threads : int, optional
            The default is every CPU that the process may use.

        Returns
        -------
        ids : int64 array, or object array of str
        """
        with self._taking(vectors, n_threads) as (rows, work):
            longer, added = self._snapshot.extended(rows, ids)
            self._snapshot = longer.caught_up(work, rows.encoder)
        return added

    def upsert(self, vectors: ArrayLike, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """Add vectors, in place of any that have these ids. No search sees one of them missing.

        Parameters
        ----------
        vectors : array-like of shape (n, dim)
        ids : array-like of shape (n,), of int or of str
        n_threads : int, optional
            As for `add`. A replaced vector counts as added last.
        """
        with self._taking(vectors, n_threads) as (rows, work):
            self._snapshot = self._snapshot.upserted(rows, ids).caught_up(work, rows.encoder)

    def remove(self, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """Remove the vectors with these ids. After an error the index is as it was.

        Once a fifth of the rows have been removed or replaced, the lists are formed again.

        Parameters
        ----------
        ids : array-like of int or of str
            An unknown or repeated id is an error.
        n_threads : int, optional
        """
        with self._writing:
            self._snapshot = self._snapshot.without(ids, self._work(n_threads))

    def get(self, ids: IdsLike) -> Floats:
        """The vectors with these ids, as nearly as `store` has kept them.

        Parameters
        ----------
        ids : array-like of int or of str
            An unknown id is an error.

        Returns
        -------
        vectors : float32 array of shape (len(ids), dim)
        """
        return self._snapshot.get(ids)

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        n_threads: int | None = None,
    ) -> tuple[Floats, AnyIds]:
        """Find the k nearest vectors to each query.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
            A single 1-D query gives 1-D results.
        k : int
        recall : float, optional
            In place of the index's own.
        allowed : array-like of ids, or a filter from `filter`, optional
            Search only these ids. Any that are not in the index are passed over.
        n_threads : int, optional
            The default is every CPU that the process may use. The result does not depend on it.

        Returns
        -------
        distances : float32 array of shape (n, k)
        ids : int64 array of shape (n, k)
            Nearest first, with ties going to the vector added first. Where there are fewer than k
            vectors, the remaining places hold id -1 and an infinite distance. Text ids come in an
            object array, with None in those places.

        Warns
        -----
        UserWarning
            If the stored vectors are too coarse for this recall.
        """
        snapshot = self._snapshot
        found = snapshot.search(queries, k, recall=recall, allowed=allowed, n_threads=n_threads)
        if warning := snapshot.warning(k, recall):
            warnings.warn(warning, stacklevel=2)
        return found

    def calibrate(self, queries: ArrayLike, *, n_threads: int | None = None) -> None:
        """Measure the effort that each recall needs on these queries, instead of on the rows.

        Call it where queries are unlike the rows, such as questions against passages. The index
        keeps up to 1,000 of them, and measures with those again as it changes.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
            A few hundred typical ones. With fewer, searches try harder to be safe.
        n_threads : int, optional
        """
        with self._writing:
            self._snapshot = self._snapshot.calibrated(queries, self._work(n_threads))

    def _work(self, n_threads: int | None) -> Work:
        return self._snapshot.work(n_threads, self.verbose)

    @contextmanager
    def _taking(self, vectors: ArrayLike, n_threads: int | None) -> Iterator[tuple[Any, Work]]:
        """Holds the lock, and yields the rows to store."""
        vectors = as_vectors(as_batch(vectors)[0], self.dim, "vectors")
        with self._writing, counter(len(vectors), "adding", self.verbose, "rows") as advance:
            snapshot, work = self._snapshot, self._work(n_threads)
            if snapshot.size + len(vectors) > MAX_ROWS:
                raise ValueError(f"An index holds at most {MAX_ROWS:,} rows. Shard it.")
            encoder = snapshot.plan.encoder.ready_for(vectors, snapshot.data, work)
            yield NewRows(encoder, vectors, work.n_threads, advance), work

    def _contents(self) -> State:
        """Removed rows stay. Dropping them would change the lists, and so the answers."""
        snapshot = self._snapshot
        own = {f"_{name}": getattr(snapshot, name) for name in ("recall", "store", "seed", "plan")}
        return self._contents_of(snapshot) | own

    def _adopt(self, contents: State) -> None:
        snapshot = self._snapshot_of(
            contents,
            plan=contents["_plan"],
            recall=check_recall(contents["_recall"]),
            store=contents["_store"],
            seed=check_int(contents["_seed"], "seed", 0),
        )
        snapshot.plan.check_fit(snapshot)
        Index.__init__(self, snapshot)
