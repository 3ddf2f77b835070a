"""Rows under ids, for every kind of index.

    Index._add            _index.py: takes the lock, and swaps in the next store
    -> as_ids             _ids.py: whole numbers or texts, checked
    -> Store.extended     _store.py: a new state, which shares memory with the old
    -> the ids            _id_maps.py: counted, or listed under a hash table
    -> Buffer.append      _buffer.py: writes past the rows that any search can see

A search reads one store. `selection_of` (`_filter.py`) gives the `Selection` of its rows that may
be returned, and a scan takes those as a `View`.
"""

from ._bitmaps import NO_MARKS, Marks, are_marked, bitmap
from ._buffer import aligned
from ._filter import Allowed, Filter, selection_of
from ._ids import (
    AnyIds,
    Ids,
    IdsLike,
    IdType,
    as_ids,
    as_sought,
    check_countable,
    check_distinct,
    check_type,
    new_ids,
)
from ._index import MAX_K, Index, store_of, twin_of, with_store
from ._selection import Selection
from ._snapshot import Store
from ._texts import pack_texts
from ._view import View, take
