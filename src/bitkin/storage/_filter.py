"""From the `allowed` of a search to its rows."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.arrays import refuse_masked
from .._util.locks import cached_property
from ..io.format import Field, Saved, State
from ._bitmaps import NO_ROWS, Bitmap, packed, places_of, with_bits
from ._ids import AnyIds, Ids, IdsLike, as_ids, check_type, refuse_mask
from ._selection import Selection
from ._snapshot import Numbering, Snapshot


class _Resolved(NamedTuple):
    """A filter's rows in one snapshot."""

    size: int
    n_removed: int
    kept: Bitmap


class Filter(Saved, name="Filter"):
    """Ids that remember their rows, for `allowed` or `excluded`. `index.filter` makes one."""

    _saved_ids: Annotated[AnyIds, Field("ids", np.ndarray)]

    def __init__(self, ids: IdsLike) -> None:
        own = as_ids(ids, "allowed", missing=True).copy()
        self._start(len(own), lambda: own)

    @classmethod
    def _of_mask(cls, snapshot: Snapshot, mask: NDArray[np.bool_]) -> Self:
        """Its ids are not listed until they are needed, which they are once rows are added."""
        id_map, size = snapshot.id_map, snapshot.size  # the filter must not keep the rows alive
        kept = packed(snapshot.by_row(mask))
        selection, made = Selection.of_bitmap(kept, size), object.__new__(cls)
        made._start(selection.n_rows, lambda: id_map.at(places_of(kept), size))
        made._selections[snapshot] = selection
        made._latest[snapshot.numbering] = _Resolved(size, snapshot.n_removed, kept)
        return made

    def _start(self, n_ids: int, list_ids: Callable[[], AnyIds]) -> None:
        self._n_ids, self._list_ids = n_ids, list_ids
        self._members: frozenset[str] | Ids | None = None  # made when first needed
        # Threads that race to fill these only repeat some work, as any entry is true.
        self._selections: WeakKeyDictionary[Snapshot, Selection] = WeakKeyDictionary()
        self._latest: WeakKeyDictionary[Numbering, _Resolved] = WeakKeyDictionary()

    @cached_property
    def _ids(self) -> AnyIds:
        ids = self._list_ids()
        ids.flags.writeable = False
        return ids

    @property
    def ids(self) -> AnyIds:
        """The ids that it holds, read-only."""
        return self._ids

    def __repr__(self) -> str:
        return f"<Filter of {self._n_ids:,} ids>"

    def _contents(self) -> State:
        return {"_saved_ids": self._ids}

    def _adopt(self, contents: State) -> None:
        Filter.__init__(self, contents["_saved_ids"])

    def _resolve(self, snapshot: Snapshot, name: str) -> Selection:
        last = self._latest.get(snapshot.numbering)
        if not last or snapshot.size != last.size:
            check_type(self._ids, snapshot.id_type, name)
        is_later = not last or (snapshot.size >= last.size and snapshot.n_removed >= last.n_removed)
        if last and is_later and snapshot.size - last.size < self._n_ids:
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


def check_ids_or_mask(ids: IdsLike | None, mask: ArrayLike | None) -> None:
    if (ids is None) == (mask is None):
        raise TypeError("filter takes either ids or mask=, and not both.")


def as_mask(mask: Any, n_ids: int) -> NDArray[np.bool_]:
    refuse_masked(mask, "mask")
    array = np.asarray(mask)
    if array.dtype == object and array.ndim == 1:  # as from a column that may have gaps
        for row, cell in enumerate(array.tolist()):
            if not isinstance(cell, bool | np.bool_):
                raise TypeError(f"Row {row} of mask is {cell!r:.60}. Make each True or False.")
    elif array.size and array.dtype != bool:
        raise TypeError(
            f"mask must hold booleans, but has dtype {array.dtype}. "
            "Pass the result of a comparison or, for ids, call filter(ids)."
        )
    if array.shape != (n_ids,):
        raise ValueError(
            f"mask must have one boolean for each of the index's {n_ids:,} ids, "
            f"but has shape {array.shape}."
        )
    return array.astype(bool, copy=False)


def mask_filter(snapshot: Snapshot, mask: Any) -> Filter:
    return Filter._of_mask(snapshot, as_mask(mask, len(snapshot)))


def selection_of(snapshot: Snapshot, allowed: Allowed, excluded: Allowed = None) -> Selection:
    """The rows that a search may return. None or a filter gives one object for each snapshot."""
    selection = snapshot.selection if allowed is None else _rows_of(snapshot, allowed, "allowed")
    if excluded is None:
        return selection
    return selection.without(_rows_of(snapshot, excluded, "excluded"))


def _rows_of(snapshot: Snapshot, given: IdsLike | Filter, name: str) -> Selection:
    if isinstance(given, Filter):
        return given._selections.get(snapshot) or given._resolve(snapshot, name)
    refuse_mask(ids := as_ids(given, name, missing=True), len(snapshot), name)
    return Selection.of_rows(snapshot.find(ids, name), snapshot.size)
