"""What every index does, whatever its rows hold: ids, changes, and saving."""

import threading
from collections.abc import Set
from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.arrays import Words
from ..._util.validation import check_int
from ...io.format import Dense, Field, Saved, State
from ._ids import Ids, as_ids
from ._store import Store

MAX_K = 2**31 - 1

AnyIndex = TypeVar("AnyIndex", bound="Index")
Allowed = ArrayLike | Set[int] | None


def as_allowed(allowed: Allowed) -> Ids | None:
    return None if allowed is None else as_ids(allowed, "allowed", low=-1)


class Index(Saved):
    """Rows of 64-bit words under ids. A subclass makes such rows of what users add, and searches
    them. A search reads `_store` once and needs no lock, as a change replaces the store whole."""

    # What is saved, which `_contents` reads from the store.
    _data: Annotated[Words, Field("codes", Dense(np.uint64, "rows", "words"))]
    _ids: Annotated[Ids | None, Field("ids", Dense(np.int64, "rows"), None)]
    _next_id: Annotated[int, Field("next_id")]

    def __init__(self, store: Store) -> None:
        self._store, self._writing = store, threading.Lock()

    @property
    def ids(self) -> Ids:
        """The ids in the index, in the order of adding."""
        store = self._store
        return store.ids_at(store.live_rows())

    def __len__(self) -> int:
        return len(self._store)

    def remove(self, ids: ArrayLike | Set[int]) -> None:
        """Remove the rows with these ids. The other ids stay as they are.

        An unknown or repeated id is an error, after which the index is as it was.

        Examples
        --------
        >>> from bitkin import FlatIndex, pack_bits
        >>> index = FlatIndex(2)
        >>> index.add(pack_bits([[1, 0], [0, 1], [1, 1]]))
        >>> index.remove([1])
        >>> index.ids
        array([0, 2])
        """
        unwanted = as_ids(ids, "ids")
        with self._writing:
            self._store = self._prepared(self._store.without(unwanted))

    def _add(self, data: Words, ids: ArrayLike | None) -> None:
        new_ids = None if ids is None else as_ids(ids, "ids")
        with self._writing:
            self._store = self._prepared(self._store.extended(data, new_ids))

    def _prepared(self, store: Store) -> Store:
        """A changed store, made ready to be searched."""
        return store

    def _contents(self) -> State:
        return self._contents_of(self._prepared(self._store.compacted()))

    def _contents_of(self, store: Store) -> State:
        return {"_data": store.data, "_ids": store.saved_ids(), "_next_id": store.next_id}

    def _adopt(self, contents: State) -> None:
        next_id = check_int(contents["_next_id"], "next_id", 0)
        Index.__init__(self, Store.of(contents["_data"], contents["_ids"], next_id))


def store_of(index: Index) -> Store:
    """The index as it is now. With `with_store`, it lets a cluster keep indexes as plain values."""
    return index._store


def with_store(index: AnyIndex, store: Store) -> AnyIndex:
    """Make a new index hold this store, without copying it."""
    index._store = index._prepared(store)
    return index
