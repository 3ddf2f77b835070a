"""What every index does, whatever its rows hold: ids, filters, locking and saving."""

from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._util.locks import new_lock
from .._util.threads import resolve_threads
from .._util.validation import check_int
from ..io.format import Dense, Field, Saved, State
from ._filter import Filter, check_ids_or_mask, mask_filter, selection_of
from ._ids import AnyIds, Ids, IdsLike, as_sought, refuse_mask
from ._snapshot import Snapshot
from ._texts import pack_texts, unpack_texts

MAX_K = 2**31 - 1

AnySnapshot = TypeVar("AnySnapshot", bound=Snapshot)

_SAVED_TEXTS = {"utf8": Dense(np.uint8, "id bytes"), "ends": Dense(np.int64, "rows")}


class Index(Saved, Generic[AnySnapshot]):
    """A reference to the latest snapshot, and a lock under which changes take turns to replace it.

    A subclass documents the searches, and hands each to the snapshot.
    """

    _snapshot_type: type[AnySnapshot]

    # What is saved, which `_contents` reads from the snapshot.
    _data: Annotated[Any, Field("codes", Dense(np.uint64, "rows", "words"))]
    _ids: Annotated[Ids | State | None, Field("ids", Dense(np.int64, "rows"), _SAVED_TEXTS, None)]
    _next_id: Annotated[int, Field("next_id")]
    _note: Annotated[State | None, Field("note", dict, optional=True)] = None

    def __init__(self, snapshot: AnySnapshot) -> None:
        self._snapshot, self._writing = snapshot, new_lock()

    def snapshot(self) -> AnySnapshot:
        """The index as it is now. It takes no time, and later changes do not show in it.

        Returns
        -------
        snapshot
            It has the index's searches, `get`, `ids` and a length. Its other members are private.
        """
        return self._snapshot

    @classmethod
    def from_snapshot(cls, snapshot: AnySnapshot) -> Self:
        """A new index that starts from a snapshot of one of its kind, without copying it.

        Parameters
        ----------
        snapshot : what `snapshot` returned

        Returns
        -------
        index
        """
        if not isinstance(snapshot, cls._snapshot_type):
            raise TypeError(f"This is no snapshot of a {cls.__name__}: {snapshot!r:.60}.")
        index = object.__new__(cls)
        Index.__init__(index, snapshot.detached())
        return index

    @property
    def ids(self) -> AnyIds:
        """The ids in the index, in the order of adding."""
        return self._snapshot.ids

    def __len__(self) -> int:
        return len(self._snapshot)

    def __contains__(self, value: object) -> bool:
        snapshot = self._snapshot
        sought = as_sought(value, snapshot.id_type)
        return sought is not None and bool(snapshot.find(sought)[0] >= 0)

    def filter(self, ids: IdsLike | None = None, *, mask: ArrayLike | None = None) -> Filter:
        """Make a filter, to pass as `allowed` or `excluded` to many searches.

        It saves looking up the ids. It stays right as the index changes: an id of it that is added
        later then counts. Threads may share it.

        Parameters
        ----------
        ids : array-like or set, of int or of str, optional
        mask : array-like of bool, of shape (len(index),), optional
            In place of `ids`: one boolean for each of the index's `ids`. The filter is that of
            `index.ids[mask]`, but no id is looked up.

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
        >>> index.filter(mask=[True, False]).ids
        array(['a'], dtype=object)
        """
        check_ids_or_mask(ids, mask)
        snapshot = self._snapshot
        if ids is None:
            return mask_filter(snapshot, mask)
        refuse_mask((made := Filter(ids)).ids, len(snapshot), "ids")
        selection_of(snapshot, made)  # so that the first search is as quick as the rest
        return made

    def remove(self, ids: IdsLike, *, n_threads: int | None = None) -> None:
        """Remove the rows with these ids. The other ids stay as they are.

        An unknown or repeated id is an error, after which the index is as it was.

        Parameters
        ----------
        ids : array-like of shape (n,), of int or of str
        n_threads : int, optional
            The most that it may use. An index of codes needs only one.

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
        with self._writing:
            self._snapshot = self._snapshot.without(ids, resolve_threads(n_threads))

    def _saved_ids(self, snapshot: AnySnapshot) -> State:
        """Of a snapshot that has no removed row. Any note goes with them."""
        ids: Any = snapshot.saved_ids()
        packed = pack_texts(ids) if snapshot.id_map.are_text else ids
        note = {} if self._note is None else {"_note": self._note}
        return {"_ids": packed, "_next_id": snapshot.next_id} | note

    def _snapshot_of(self, contents: State, **fields: Any) -> AnySnapshot:
        """The inverse. `fields` are those that the subclass adds."""
        self._note = contents.get("_note")
        next_id, ids = check_int(contents["_next_id"], "next_id", 0), contents["_ids"]
        ids = unpack_texts(**ids) if isinstance(ids, dict) else ids
        return self._snapshot_type.of(len(contents["_data"]), ids, next_id, **fields)


def note_of(index: Index[Any]) -> State | None:
    """What the index's maker has recorded in it, such as how its rows were read."""
    return index._note


def set_note(index: Index[Any], note: State) -> None:
    index._note = note
