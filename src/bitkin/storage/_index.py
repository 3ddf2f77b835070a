"""What every index does, whatever its rows hold: ids, changes, and saving."""

from typing import Annotated, Any, TypeVar

import numpy as np

from .._kernels.arrays import Words
from .._util.locks import new_lock
from .._util.validation import check_int
from ..io.format import Dense, Field, Saved, State
from ._bitmaps import Marks
from ._filter import Filter, selection_of
from ._ids import AnyIds, Ids, IdsLike, as_ids, as_sought
from ._snapshot import Store
from ._texts import pack_texts, unpack_texts

MAX_K = 2**31 - 1

AnyIndex = TypeVar("AnyIndex", bound="Index")

_SAVED_TEXTS = {"utf8": Dense(np.uint8, "id bytes"), "ends": Dense(np.int64, "rows")}


class Index(Saved):
    """Rows of 64-bit words under ids. A subclass makes such rows of what users add, and searches
    them. A search reads `_store` once and needs no lock, as a change replaces the store whole."""

    # What is saved, which `_contents` reads from the store.
    _data: Annotated[Words, Field("codes", Dense(np.uint64, "rows", "words"))]
    _ids: Annotated[Ids | State | None, Field("ids", Dense(np.int64, "rows"), _SAVED_TEXTS, None)]
    _next_id: Annotated[int, Field("next_id")]
    _removed: Annotated[Marks, Field("removed", Dense(np.uint8, "mark bytes"), optional=True)]

    def __init__(self, store: Store) -> None:
        self._store, self._writing = store, new_lock()

    @property
    def ids(self) -> AnyIds:
        """The ids in the index, in the order of adding."""
        store = self._store
        return store.ids_at(store.live_rows())

    def __len__(self) -> int:
        return len(self._store)

    def __contains__(self, value: object) -> bool:
        store = self._store
        sought = as_sought(value, store.id_type)
        return sought is not None and bool(store.find(sought)[0] >= 0)

    def filter(self, ids: IdsLike) -> Filter:
        """Make a filter, to pass as `allowed` to many searches. It saves looking up the ids.

        It stays right as the index changes: an id of it that is added later is then allowed.
        Threads may share it.

        Parameters
        ----------
        ids : array-like or set, of int or of str

        Returns
        -------
        Filter

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index, codes = FlatIndex(2), pack_bits([[1, 0], [0, 1]])
        >>> mine = index.filter(["b", "c"])
        >>> index.upsert(codes, ["a", "b"])
        >>> index.search(codes[0], k=2, allowed=mine)[1]
        array(['b', None], dtype=object)
        """
        made = Filter(ids)
        selection_of(self._store, made)  # so that the first search is as quick as the rest
        return made

    def remove(self, ids: IdsLike) -> None:
        """Remove the rows with these ids. The other ids stay as they are.

        An unknown or repeated id is an error, after which the index is as it was.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(2)
        >>> index.add(pack_bits([[1, 0], [0, 1], [1, 1]]))
        array([0, 1, 2])
        >>> index.remove([1])
        >>> index.ids
        array([0, 2])
        """
        unwanted = as_ids(ids, "ids")
        with self._writing:
            self._store = self._prepared(self._store.without(unwanted))

    def _add(self, data: Words, ids: IdsLike | None, **options: Any) -> AnyIds:
        """Returns the ids, in a new array. The options are for `_prepared`."""
        own = None if ids is None else as_ids(ids, "ids").copy()
        with self._writing:
            store, added = self._store.extended(data, own)
            self._store = self._prepared(store, **options)
        return added.astype(object, copy=False) if store.ids.are_text else added

    def _upsert(self, data: Words, ids: IdsLike, **options: Any) -> None:
        own = as_ids(ids, "ids")
        with self._writing:
            self._store = self._prepared(self._store.upserted(data, own), **options)

    def _rows_of(self, store: Store, ids: IdsLike) -> Ids:
        """The row of each of a user's ids. An unknown id is an error."""
        return store.rows_of(as_ids(ids, "ids"))

    def _prepared(self, store: Store, **options: Any) -> Store:
        """A changed store, made ready to be searched."""
        return store

    def _contents(self) -> State:
        """A subclass whose rows must keep their numbers returns `_contents_of(self._store)`."""
        return self._contents_of(self._prepared(self._store.compacted()))

    def _contents_of(self, store: Store) -> State:
        ids: Any = store.saved_ids()
        saved_ids = pack_texts(ids) if store.ids.are_text else ids
        contents = {"_data": store.data, "_ids": saved_ids, "_next_id": store.next_id}
        return contents | ({"_removed": store.removed} if store.n_removed else {})

    def _adopt(self, contents: State) -> None:
        next_id, ids = check_int(contents["_next_id"], "next_id", 0), contents["_ids"]
        ids = unpack_texts(**ids) if isinstance(ids, dict) else ids
        store = Store.of(contents["_data"], ids, next_id)
        if "_removed" in contents:
            removed = np.flatnonzero(np.unpackbits(contents["_removed"], bitorder="little"))
            if (removed >= store.size).any():
                raise ValueError("A row that is marked as removed is past the last row.")
            store = store.with_removed(removed)
        Index.__init__(self, store)


def store_of(index: Index) -> Store:
    """The index as it is now. With `with_store`, it lets a cluster keep indexes as plain values."""
    return index._store


def with_store(index: AnyIndex, store: Store) -> AnyIndex:
    """Make a new index hold this store, without copying it."""
    index._store = index._prepared(store)
    return index


def twin_of(index: AnyIndex) -> AnyIndex:
    """An index that shares this one's store. Neither may gain rows, as both would write there."""
    twin = object.__new__(type(index))
    vars(twin).update(vars(index), _writing=new_lock())
    return twin
