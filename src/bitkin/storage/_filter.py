"""From the `allowed` of a search to its rows."""

from typing import Annotated, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..io.format import Field, Saved, State
from ._bitmaps import NO_MARKS, Marks, joined
from ._buffer import Buffer
from ._ids import AnyIds, Ids, IdsLike, as_ids, check_type
from ._selection import Selection
from ._snapshot import Store


class _Resolved(NamedTuple):
    """A filter's rows in one store."""

    size: int
    n_removed: int
    kept: Marks


class Filter(Saved, name="Filter"):
    """A set of ids to pass as `allowed`, which remembers its rows. `index.filter` makes one."""

    _ids: Annotated[AnyIds, Field("ids", np.ndarray)]

    def __init__(self, ids: IdsLike) -> None:
        self._ids = as_ids(ids, "allowed", missing=True).copy()
        self._ids.flags.writeable = False
        self._members: frozenset[str] | Ids | None = None  # made when first needed
        # Threads that race to fill these only repeat some work, as any entry is true.
        self._selections: WeakKeyDictionary[Store, Selection] = WeakKeyDictionary()
        # The stores between two compactions share a buffer, and number their rows alike.
        self._latest: WeakKeyDictionary[Buffer, _Resolved] = WeakKeyDictionary()

    @property
    def ids(self) -> AnyIds:
        """The ids that it allows, read-only."""
        return self._ids

    def __repr__(self) -> str:
        return f"<Filter of {len(self._ids):,} ids>"

    def _adopt(self, contents: State) -> None:
        Filter.__init__(self, contents["_ids"])

    def _resolve(self, store: Store) -> Selection:
        check_type(self._ids, store.id_type, "allowed")
        last = self._latest.get(store.buffer)
        is_later = not last or (store.size >= last.size and store.n_removed >= last.n_removed)
        if last and is_later and store.size - last.size < len(self._ids):
            kept = self._caught_up(last, store)
        else:
            kept = joined(NO_MARKS, store.find(self._ids), store.size)
        if is_later:
            self._latest[store.buffer] = _Resolved(store.size, store.n_removed, kept)
        return self._selections.setdefault(store, Selection.of_marks(kept, store.size))

    def _caught_up(self, last: _Resolved, store: Store) -> Marks:
        """Look up only the rows that have been added since."""
        rows = np.arange(last.size, store.size)
        if len(rows):
            rows = rows[self._allows(store.ids_at(rows))]
        kept = joined(last.kept, rows, store.size)
        kept[: len(store.removed)] &= ~store.removed
        return kept

    def _allows(self, ids: AnyIds) -> Any:
        if self._members is None:
            are_text = self._ids.dtype == object
            self._members = frozenset(self._ids.tolist()) if are_text else np.sort(self._ids)
        if isinstance(members := self._members, frozenset):
            return [text in members for text in ids.tolist()]
        return members.take(members.searchsorted(ids), mode="clip") == ids


Allowed = IdsLike | Filter | None


def selection_of(store: Store, allowed: Allowed) -> Selection:
    """The rows that a search may return. None or a filter gives one object for each store."""
    if allowed is None:
        return store.selection
    if isinstance(allowed, Filter):
        return allowed._selections.get(store) or allowed._resolve(store)
    ids = as_ids(allowed, "allowed", missing=True)
    return Selection.of_rows(store.find(ids, "allowed"), store.size)
