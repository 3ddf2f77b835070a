"""To do."""

from ._ids import Ids, Marks, are_marked, as_ids, check_distinct, check_room, new_ids
from ._index import MAX_K, Allowed, Index, as_allowed, store_of, with_store
from ._store import Store
from ._view import View, take
