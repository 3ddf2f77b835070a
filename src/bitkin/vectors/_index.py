"""`VectorIndex`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Floats
from .._util.memory import allocate
from .._util.progress import counter
from .._util.simd import tier_number
from .._util.threads import chunks, resolve_threads
from .._util.validation import check_choice, check_int, check_real
from ..io.format import Field, State
from ..search import as_batch, check_metric
from ..storage import (
    MAX_K,
    Allowed,
    AnyIds,
    IdsLike,
    Index,
    Store,
    as_ids,
    selection_of,
    twin_of,
)
from ._calibration import N_PROBES
from ._checks import as_vectors, check_vectors
from ._codecs import MAX_DIM
from ._encoder import Encoder, NewRows
from ._plan import MAX_ROWS, Plan
from ._work import Work

STORES = "int8", "float16", "float32"


class VectorIndex(Index, name="VectorIndex"):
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
        The form of the vectors that rank the candidates. None keeps only binary codes, which then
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
    _stored_as: Annotated[str | None, Field("store")]
    _seed: Annotated[int, Field("seed")]
    _plan: Annotated[Plan, Field("plan", apart=True)]  # only in files; a store holds its own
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
        self._recall, self.verbose = check_recall(recall), verbose
        self._stored_as = None if store is None else check_choice(store, "store", STORES)
        if hasher is not None and not hasattr(hasher, "_code_map"):
            raise TypeError(f"hasher must be a fitted hasher of bitkin's, not {hasher!r:.60}.")
        self._seed = int(np.random.default_rng(random_state).integers(2**63))
        code_map = None if hasher is None else hasher._code_map()
        encoder = Encoder.new(dim, metric, store, code_map, self._seed)
        empty = Store.of(np.empty((0, encoder.n_words), np.uint64), None, 0)
        super().__init__(replace(empty, tables=(Plan(encoder),)))
        self._dim = dim

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self._dim

    @property
    def metric(self) -> str:
        """One of "cosine", "inner_product" and "euclidean"."""
        return _plan_of(self._store).encoder.metric

    @property
    def recall(self) -> float:
        """The recall of a search that names none."""
        return self._recall

    @property
    def store(self) -> str | None:
        """The form of the stored vectors."""
        return self._stored_as

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors of {self.dim} dimensions, by {self.metric}>"

    def add(
        self, vectors: ArrayLike, ids: IdsLike | None = None, *, n_threads: int | None = None
    ) -> AnyIds:
        """Copy vectors into the index. After an error or Ctrl-C the index is as it was.

        Now and then, as the index grows, a call also forms the lists again, and takes as long as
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
        with self._taking(vectors, n_threads) as (rows, options):
            return self._add(rows, ids, **options)

    def upsert(self, vectors: ArrayLike, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """Add vectors, in place of any that have these ids. No search sees one of them missing.

        Parameters
        ----------
        vectors : array-like of shape (n, dim)
        ids : array-like of shape (n,), of int or of str
        n_threads : int, optional
            As for `add`. A replaced vector counts as added last.
        """
        with self._taking(vectors, n_threads) as (rows, options):
            self._upsert(rows, ids, **options)

    def remove(self, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """Remove the vectors with these ids. After an error the index is as it was.

        Once a fifth of the rows have been removed or replaced, the lists are formed again.

        Parameters
        ----------
        ids : array-like of int or of str
            An unknown or repeated id is an error.
        n_threads : int, optional
        """
        unwanted = as_ids(ids, "ids")
        with self._writing:
            self._store = self._prepared(self._store.without(unwanted), self._work(n_threads))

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
        if self._stored_as is None:
            raise ValueError("This index keeps only codes. To get vectors, use store='int8'.")
        store = self._store
        encoder, rows = _plan_of(store).encoder, self._rows_of(store, ids)
        vectors = allocate((len(rows), self.dim), np.float32)
        for part in chunks(len(rows), 2**20 // encoder.forms[-1].width):
            vectors[part] = encoder.forms[-1].vectors(encoder.last_part(store.data), rows[part])
        return vectors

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
        distances, ids, warning = search_quietly(self, queries, k, recall, allowed, n_threads)
        if warning:
            warnings.warn(warning, stacklevel=2)
        return distances, ids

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
        queries = check_vectors(as_batch(queries)[0], self._dim, self.metric, "queries")
        if not len(queries):
            raise ValueError("queries is empty. Pass a few hundred typical ones.")
        with self._writing:
            store, work = self._store, self._work(n_threads)
            kept = work.rng.choice(len(queries), min(len(queries), N_PROBES), replace=False)
            plan = replace(_plan_of(store), examples=queries[np.sort(kept)].astype("f4", order="C"))
            self._store = replace(store, tables=(plan.measured(store, work),))

    def _work(self, n_threads: int | None) -> Work:
        rng = np.random.default_rng([self._seed, self._store.size])
        return Work(resolve_threads(n_threads), rng, self.verbose)

    @contextmanager
    def _taking(self, vectors: ArrayLike, n_threads: int | None) -> Iterator[tuple[Any, State]]:
        """Holds the lock, and yields the rows to store and the options for `_prepared`."""
        vectors = as_vectors(as_batch(vectors)[0], self._dim, "vectors")
        with self._writing, counter(len(vectors), "adding", self.verbose, "rows") as advance:
            store, work = self._store, self._work(n_threads)
            if store.size + len(vectors) > MAX_ROWS:
                raise ValueError(f"An index holds at most {MAX_ROWS:,} rows. Shard it.")
            encoder = _plan_of(store).encoder.ready_for(vectors, store.data, work)
            yield (
                NewRows(encoder, vectors, work.n_threads, advance),
                {"work": work, "encoder": encoder},
            )

    def _prepared(
        self, store: Store, work: Work | None = None, encoder: Encoder | None = None, **_: Any
    ) -> Store:
        plan = _plan_of(self._store)
        if store.buffer is not self._store.buffer:
            plan = plan.renumbered()
        plan = replace(plan, encoder=encoder or plan.encoder)
        return replace(store, tables=(plan.caught_up(store, work or self._work(None)),))

    def _contents(self) -> State:
        """Removed rows stay, as marks. Dropping them would change the lists, and so the answers."""
        store, own = self._store, ("_recall", "_stored_as", "_seed")
        return (
            self._contents_of(store) | {n: vars(self)[n] for n in own} | {"_plan": _plan_of(store)}
        )

    def _adopt(self, contents: State) -> None:
        super()._adopt(contents)
        plan, self._stored_as = contents["_plan"], contents["_stored_as"]
        plan.check_fit(self._store)
        self._store, self._dim = replace(self._store, tables=(plan,)), plan.encoder.dim
        self._recall = check_recall(contents["_recall"])
        self._seed = check_int(contents["_seed"], "seed", 0)


def check_recall(recall: Any) -> float:
    return check_real(recall, "recall", 0, 1, above=True)


def _plan_of(store: Store) -> Plan:
    return store.tables[0]


def search_quietly(
    index: VectorIndex,
    queries: Any,
    k: int,
    recall: float | None,
    allowed: Allowed,
    n_threads: int | None,
) -> tuple[Floats, AnyIds, str]:
    """As `search`, but it returns any warning, so that a cluster can pass that on."""
    store = index._store
    selection = selection_of(store, allowed)
    # Checks would take a third of one query's time, so arguments seen before are not checked again.
    is_usual = type(k) is int and (recall is None or type(recall) is float)
    if not (is_usual and (prepared := selection.notes.get((k, recall)))):
        k, recall = check_int(k, "k", 1, MAX_K), None if recall is None else check_recall(recall)
        if not (prepared := selection.notes.get((k, recall))):
            prepared = _plan_of(store).prepared(store, selection, k, recall or index._recall)
            if len(selection.notes) < 1000:
                selection.notes[k, recall] = prepared
    finder, setting, warning, shortcut = prepared
    if shortcut and n_threads in (None, 1) and (found := shortcut(tier_number(), queries)):
        return found[0], store.ids_at(found[1]), warning
    queries, shown = as_batch(queries)
    distances, rows = finder.find(as_vectors(queries, index._dim, "queries"), k, setting, n_threads)
    return distances[shown], store.ids_at(rows[shown]), warning


def joined(first: VectorIndex, second: VectorIndex, n_threads: int) -> VectorIndex:
    """The rows of two indexes that began as copies of one, with no vector rounded again."""
    plan, later = _plan_of(first._store), _plan_of(second._store)
    encoder, words = plan.encoder.taking_in(later.encoder, second._store.compacted().data)
    data, ids = np.vstack([first._store.compacted().data, words]), np.r_[first.ids, second.ids]
    both = twin_of(first)
    store = Store.of(data, ids, max(first._store.next_id, second._store.next_id))
    both._store = both._prepared(store, both._work(n_threads), encoder)
    return both
