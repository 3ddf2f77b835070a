"""From the `allowed` of a search to its rows."""

from typing import Annotated, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..io.format import Field, Saved, State
from ._bitmaps import NO_ROWS, Bitmap, with_bits
from ._ids import AnyIds, Ids, IdsLike, as_ids, check_type
from ._selection import Selection
from ._snapshot import Numbering, Snapshot


class _Resolved(NamedTuple):
    """A filter's rows in one snapshot."""

    size: int
    n_removed: int
    kept: Bitmap


class Filter(Saved, name="Filter"):
    """A set of ids to pass as `allowed` or `excluded`, which remembers its rows. `index.filter` makes one."""

    _ids: Annotated[AnyIds, Field("ids", np.ndarray)]

    def __init__(self, ids: IdsLike) -> None:
        self._ids = as_ids(ids, "allowed", missing=True).copy()
        self._ids.flags.writeable = False
        self._members: frozenset[str] | Ids | None = None  # made when first needed
        # Threads that race to fill these only repeat some work, as any entry is true.
        self._selections: WeakKeyDictionary[Snapshot, Selection] = WeakKeyDictionary()
        self._latest: WeakKeyDictionary[Numbering, _Resolved] = WeakKeyDictionary()

    @property
    def ids(self) -> AnyIds:
        """The ids that it allows, read-only."""
        return self._ids

    def __repr__(self) -> str:
        return f"<Filter of {len(self._ids):,} ids>"

    def _adopt(self, contents: State) -> None:
        Filter.__init__(self, contents["_ids"])

    def _resolve(self, snapshot: Snapshot, name: str) -> Selection:
        check_type(self._ids, snapshot.id_type, name)
        last = self._latest.get(snapshot.numbering)
        is_later = not last or (snapshot.size >= last.size and snapshot.n_removed >= last.n_removed)
        if last and is_later and snapshot.size - last.size < len(self._ids):
            kept = self._caught_up(last, snapshot)
        else:
            kept = with_bits(NO_ROWS, snapshot.find(self._ids), snapshot.size)
        if is_later:
            self._latest[snapshot.numbering] = _Resolved(snapshot.size, snapshot.n_removed, kept)
        return self._selections.setdefault(snapshot, Selection.of_bitmap(kept, snapshot.size))

    def _caught_up(self, last: _Resolved, snapshot: Snapshot) -> Bitmap:
        """Look up only the rows that have been added since."""
        rows = np.arange(last.size, snapshot.size)
        if len(rows):
            rows = rows[self._allows(snapshot.ids_at(rows))]
        kept = with_bits(last.kept, rows, snapshot.size)
        kept[: len(snapshot.tombstones)] &= ~snapshot.tombstones
        return kept

    def _allows(self, ids: AnyIds) -> Any:
        if self._members is None:
            are_text = self._ids.dtype == object
            self._members = frozenset(self._ids.tolist()) if are_text else np.sort(self._ids)
        if isinstance(members := self._members, frozenset):
            return [text in members for text in ids.tolist()]
        return members.take(members.searchsorted(ids), mode="clip") == ids


Allowed = IdsLike | Filter | None


def selection_of(snapshot: Snapshot, allowed: Allowed, excluded: Allowed = None) -> Selection:
    """The rows that a search may return. None or a filter gives one object for each snapshot."""
    selection = snapshot.selection if allowed is None else _rows_of(snapshot, allowed, "allowed")
    if excluded is None:
        return selection
    return selection.without(_rows_of(snapshot, excluded, "excluded"))


def _rows_of(snapshot: Snapshot, given: IdsLike | Filter, name: str) -> Selection:
    if isinstance(given, Filter):
        return given._selections.get(snapshot) or given._resolve(snapshot, name)
    return Selection.of_rows(snapshot.find(as_ids(given, name, missing=True), name), snapshot.size)
