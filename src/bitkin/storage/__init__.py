"""Rows under ids, for every kind of index.

    Index                   _index.py: takes the lock, and swaps in the next snapshot
    -> Snapshot.extended    _snapshot.py: a new state, which shares memory with the old
       -> as_ids            _ids.py: whole numbers or texts, checked
       -> the id map        _id_maps.py: ids that are counted, or listed under a hash table
       -> Buffer.append     _buffer.py: writes past the rows that any search can see

A search reads one snapshot. `selection_of` (`_filter.py`) gives the `Selection` of its rows that
may be returned, and a scan takes those as a `View`. docs/internals.md has the invariants.
"""

from ._bitmaps import NO_ROWS, Bitmap, are_set, bitmap, with_bits
from ._buffer import Buffer
from ._filter import Allowed, Filter, as_mask, check_ids_or_mask, mask_filter, selection_of
from ._ids import (
    AnyIds,
    Ids,
    IdsLike,
    IdType,
    as_ids,
    as_new_ids,
    as_sought,
    best_first,
    check_countable,
    check_distinct,
    check_type,
    new_ids,
    refuse_mask,
)
from ._index import MAX_K, Index, note_of, set_note
from ._pages import EXTENT_ROWS, PagedRows, ranks_of
from ._selection import Selection
from ._snapshot import Snapshot
from ._texts import pack_texts
from ._view import View, take
