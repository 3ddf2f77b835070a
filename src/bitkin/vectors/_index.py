"""`VectorIndex`."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats, Longs
from .._util.validation import check_choice, check_int
from ..search import check_metric
from ..storage import Allowed, AnyIds, IdsLike
from ._anchors import Encoder
from ._precision import Precision
from ._saving import STORES, SavedVectors
from ._snapshot import Effort, VectorSnapshot, check_recall
from ._state import Settings
from ._stored import StoredVectors
from ._tuning import MAX_DIM, UNWARNED_LOSS
from ._work import Work


class VectorIndex(SavedVectors, name="VectorIndex"):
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
    store : {"auto", "int8", "float16", "float32", None}
        The codec of the vectors that rank the candidates. "auto" is "int8", with an exact copy of
        each row that is too near another for that to tell them apart. None keeps only binary codes,
        which then rank the rows; recall is then against a full scan of those.
    hasher : a fitted hasher, optional
        With `store=None`, its codes are what is kept, and a distance is the total size of the
        query's `query_weights` over the bits that differ from it. The index keeps a copy. Stored
        vectors find their neighbours better by themselves, so with those it is not used.
    random_state : int or None
        With one number, the same calls make the same index, on any number of threads.
    verbose : bool
        Show the progress of changes, and of jobs on all the rows.

    Examples
    --------
    >>> index = VectorIndex(2)
    >>> index.add([[1.0, 0.0], [0.0, 2.0], [3.0, 4.0]], ids=["east", "north", "between"])
    array(['east', 'north', 'between'], dtype=object)
    >>> distances, ids = index.search([0.0, 1.0], k=2)
    >>> ids.tolist(), distances.round(3)
    (['north', 'between'], array([0. , 0.2], dtype=float32))
    """

    verbose = False

    def __init__(
        self,
        dim: int,
        metric: str = "cosine",
        *,
        recall: float = 0.95,
        store: str | None = "auto",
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
        if code_map and (len(code_map.mean) != dim or code_map.n_bits > MAX_DIM):
            raise ValueError(
                f"The hasher makes {code_map.n_bits:,} bits of {len(code_map.mean):,} dimensions. "
                f"Fit one that makes at most {MAX_DIM:,} of the index's {dim:,}."
            )
        encoder = Encoder.new(dim, metric, store, None if store else code_map, seed)
        parts = {"stored": StoredVectors.of(encoder.codec), "precision": Precision.none()}
        settings = Settings(metric, recall, store, seed)
        super().__init__(VectorSnapshot.of(0, None, 0, settings=settings, encoder=encoder, **parts))

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self._snapshot.encoder.dim

    @property
    def metric(self) -> str:
        """One of "cosine", "inner_product" and "euclidean"."""
        return self._snapshot.settings.metric

    @property
    def recall(self) -> float:
        """The recall of a search that names none."""
        return self._snapshot.settings.recall

    @property
    def store(self) -> str | None:
        """The codec of the stored vectors."""
        return self._snapshot.settings.store

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors of {self.dim} dimensions, by {self.metric}>"

    def add(
        self, vectors: ArrayLike, ids: IdsLike | None = None, *, n_threads: int | None = None
    ) -> AnyIds:
        """Copy vectors into the index. After an error or Ctrl-C the index is as it was.

        Its time is in proportion to the vectors. One that doubles the index builds it afresh.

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
        with self._writing:
            self._snapshot, added = self._snapshot.added(vectors, ids, self._work(n_threads))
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
        with self._writing:
            self._snapshot = self._snapshot.upserted(vectors, ids, self._work(n_threads))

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
        excluded: Allowed = None,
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
        excluded : array-like of ids, or a filter, optional
            Search all but these. It wins over `allowed`.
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
        found = snapshot.search(
            queries, k, recall=recall, allowed=allowed, excluded=excluded, n_threads=n_threads
        )
        if snapshot.worst_loss > UNWARNED_LOSS and (warning := snapshot.warning(k, recall)):
            warnings.warn(warning, stacklevel=2)
        return found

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
        """Find the vectors within a distance of each query.

        Parameters
        ----------
        queries : array-like of shape (n, dim) or (dim,)
        radius : float
            A distance in the index's metric. For a cosine of at least 0.95, it is 0.05.
        recall : float, optional
            The share of all the pairs of a query and a match that are found.
        allowed, excluded, n_threads : optional
            As for `search`.

        Returns
        -------
        offsets : int64 array of shape (n + 1,)
        distances : float32 array
        ids : array
            Query i has the places `offsets[i]:offsets[i + 1]` of these two, in the order of
            `search`.

        Raises
        ------
        MemoryError
            If the result would not fit, before the memory runs out.

        Examples
        --------
        >>> index = VectorIndex(1, "euclidean")
        >>> index.upsert([[0.0], [1.0], [4.0]], ["a", "b", "c"])
        >>> index.range_search([[0.75], [9.0]], radius=1)
        (array([0, 2, 2]), array([0.25, 0.75], dtype=float32), array(['b', 'a'], dtype=object))
        """
        return self._snapshot.range_search(
            queries, radius, recall=recall, allowed=allowed, excluded=excluded, n_threads=n_threads
        )

    def near_duplicates(
        self, radius: float, *, recall: float = 0.99, n_threads: int | None = None
    ) -> tuple[AnyIds, AnyIds, Floats]:
        """Find each pair of vectors in the index that are within a distance of each other, once.

        Parameters
        ----------
        radius : float
            As for `range_search`, whose limit on memory holds here too.
        recall : float
            The share of the pairs that are found.
        n_threads : int, optional

        Returns
        -------
        ids_a, ids_b : arrays
            `ids_a` has the one of each pair that was added first, in the order of adding. Its
            partners are in the order of `search`.
        distances : float32 array

        Examples
        --------
        >>> index = VectorIndex(1, "euclidean")
        >>> index.upsert([[0.0], [1.0], [4.0]], [7, 8, 9])
        >>> index.near_duplicates(radius=1)
        (array([7]), array([8]), array([1.], dtype=float32))
        """
        return self._snapshot.near_duplicates(
            radius, recall=recall, n_threads=n_threads, verbose=self.verbose
        )

    def duplicate_groups(
        self,
        radius: float,
        *,
        prefer: ArrayLike | None = None,
        recall: float = 0.99,
        n_threads: int | None = None,
    ) -> tuple[AnyIds, AnyIds]:
        """Choose which of the near-duplicates to keep.

        The most preferred vector is kept, in place of all within the radius of it; then the most
        preferred of the rest, and so on. So each is within the radius of its keeper, and groups
        never chain. Memory is linear in the vectors.

        Parameters
        ----------
        radius : float
            As for `range_search`.
        prefer : array-like of shape (len(index),), optional
            A number or a date for each vector, in the order of `ids`. The highest is kept, and of
            equals the one added first.
        recall : float
            The share of the pairs that are found. A pair that is missed leaves both kept.
        n_threads : int, optional

        Returns
        -------
        ids : array of shape (len(index),)
            Every id, in the order of adding.
        keepers : array of shape (len(index),)
            The id that is kept in the place of each, which for a keeper is its own.

        Examples
        --------
        >>> index = VectorIndex(1, "euclidean")
        >>> index.upsert([[0.0], [1.0], [4.0]], ["draft", "final", "other"])
        >>> index.duplicate_groups(radius=1, prefer=[1, 2, 1])[1]
        array(['final', 'final', 'other'], dtype=object)
        """
        return self._snapshot.duplicate_groups(
            radius, prefer=prefer, recall=recall, n_threads=n_threads, verbose=self.verbose
        )

    def neighbor_graph(
        self, k: int, *, recall: float | None = None, n_threads: int | None = None
    ) -> tuple[Floats, AnyIds]:
        """Find the k nearest other vectors to each vector in the index.

        Parameters
        ----------
        k : int
        recall, n_threads : optional
            As for `search`.

        Returns
        -------
        distances, ids : arrays of shape (len(index), k)
            As from `search`, with a row for each of the index's `ids`. A vector is not its own
            neighbour, but its copies are.

        Examples
        --------
        >>> index = VectorIndex(1, "euclidean")
        >>> index.upsert([[0.0], [1.0], [4.0]], [7, 8, 9])
        >>> index.neighbor_graph(k=1)[1].ravel()
        array([8, 7, 8])
        """
        snapshot = self._snapshot
        found = snapshot.neighbor_graph(k, recall=recall, n_threads=n_threads, verbose=self.verbose)
        if warning := snapshot.warning(k, recall):
            warnings.warn(warning, stacklevel=2)
        return found

    def explain(
        self,
        queries: ArrayLike,
        k: int,
        *,
        recall: float | None = None,
        allowed: Allowed = None,
        excluded: Allowed = None,
        n_threads: int | None = None,
    ) -> Effort:
        """Search, and give the work that each query took instead of its results.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
        k : int
        recall, allowed, excluded, n_threads : optional
            As for `search`.

        Returns
        -------
        lists_visited, postings_scanned, rows_reranked : int64 arrays of shape (n,)
            In a named tuple. A query that ranks every allowed row visits no list.

        Examples
        --------
        >>> index = VectorIndex(2)
        >>> index.upsert([[1.0, 0.0], [0.0, 2.0]], ["east", "north"])
        >>> index.explain([[0.0, 1.0]], k=1)
        Effort(lists_visited=array([0]), postings_scanned=array([0]), rows_reranked=array([2]))
        """
        return self._snapshot.explain(
            queries, k, recall=recall, allowed=allowed, excluded=excluded, n_threads=n_threads
        )

    def optimize(self, *, n_threads: int | None = None) -> None:
        """Build the lists afresh, and calibrate afresh. It takes as long as adding all the rows.

        Each write keeps the lists good, so it is never needed. After many, it can make searches a
        little quicker. No stored vector changes, and searches go on meanwhile.

        Parameters
        ----------
        n_threads : int, optional
        """
        with self._writing:
            self._snapshot = self._snapshot.optimized(self._work(n_threads))

    def merge(self, other: "VectorIndex", *, n_threads: int | None = None) -> None:
        """Add all the rows of another index, under their ids, exactly as it stores them.

        Parameters
        ----------
        other : VectorIndex
            It stays as it is. It must have the same `dim`, `metric`, `store`, `hasher` and
            `random_state`, and none of this index's ids.
        n_threads : int, optional

        Examples
        --------
        >>> index, other = VectorIndex(2), VectorIndex(2)
        >>> index.upsert([1.0, 0.0], "east"), other.upsert([0.0, 2.0], "north")
        (None, None)
        >>> index.merge(other)
        >>> index.ids
        array(['east', 'north'], dtype=object)
        """
        if not isinstance(other, VectorIndex):
            raise TypeError(f"merge takes another VectorIndex, not a {type(other).__name__}.")
        with self._writing:
            self._snapshot = self._snapshot.merged(other._snapshot, self._work(n_threads))

    def calibrate(self, queries: ArrayLike, *, n_threads: int | None = None) -> None:
        """Make searches quicker or surer for queries like these. The recall does not need it.

        It helps where queries are unlike the rows, and other queries keep their recall. The index
        keeps up to 1,000 of them, in place of any before, and uses them again as it changes.

        Parameters
        ----------
        queries : array-like of shape (n, dim)
            A few hundred typical ones.
        n_threads : int, optional
        """
        with self._writing:
            self._snapshot = self._snapshot.calibrated(queries, self._work(n_threads))

    def _work(self, n_threads: int | None) -> Work:
        return self._snapshot.work(n_threads, self.verbose)
