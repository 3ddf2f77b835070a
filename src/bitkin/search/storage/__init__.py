"""Rows under ids, for every kind of index.

    Index._add            _index.py: takes the lock, and swaps in the next store
    -> Store.extended     _store.py: a new state, which shares memory with the old
    -> the ids            _ids.py: counted, or listed under a hash table
    -> Buffer.append      _buffer.py: writes past the rows that any search can see

A search takes a `View` (`_view.py`) of one store: its rows, less the removed and the filtered.
"""

from ._ids import Ids, Marks, are_marked, as_ids, check_distinct, check_room, new_ids
from ._index import MAX_K, Allowed, Index, as_allowed, store_of, with_store
from ._store import Store
from ._view import View, take
