"""Vectors with their fields, in one folder. SQLite is the truth, and all else is a cache of it.

    Collection.upsert       _collection.py: checks its arguments, with _values.py for the fields
    -> Database.writing     _database.py: one transaction, on the tables of _schema.py
       -> insert, remove    _rows.py: the SQL
       -> Mirror.commit     _mirror.py: the index takes the change, SQLite commits, it is published
    -> try_checkpoint       _checkpoints.py: now and then, the index is saved for the next opening

    Collection.search
    -> Where                _where.py: from a dictionary to a tree of conditions
    -> Mirror.at            _mirror.py: replays other processes' writes into the index and _table.py
    -> Where.mask           _where.py: from the table's _columns.py to a boolean for each row
    -> hits_of              _search.py: the index's search, and then the fields of what it found

A row has a key, which is never used again, and a new vector is a new key. The index and the table
hold only keys, in rising order, so that one mask serves both. A search runs inside a transaction,
on the index and the table of just that version. docs/file-format.md has the schema.
"""

from ._collection import Collection
from ._description import describe
from ._results import Hit, Item
from ._schema import is_collection
from ._values import is_field_value

__all__ = ["Collection", "Hit", "Item"]
