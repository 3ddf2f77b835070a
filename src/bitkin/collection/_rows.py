"""The SQL that reads and writes rows. Names and values are only ever parameters."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._util.threads import chunks
from ._database import Field, Transaction
from ._schema import LOG_SPAN
from ._values import DECODERS, Cells, mixed

_MAX_PARAMETERS = 900  # every build of SQLite allows as many


def _among(tx: Transaction, query: str, values: Sequence[Any]) -> list[Any]:
    """The rows of a query that has `IN ()`, with these values there."""
    found = []
    for first in range(0, len(values), _MAX_PARAMETERS):
        some = values[first : first + _MAX_PARAMETERS]
        found += tx.execute(query.replace("()", f"({'?,' * (len(some) - 1)}?)"), some).fetchall()
    return found


def keys_of(tx: Transaction, ids: list[str]) -> dict[str, int]:
    return dict(_among(tx, "SELECT id, key FROM items WHERE id IN ()", ids))


def keys_after(tx: Transaction, key: int) -> Longs:
    rows = tx.execute("SELECT key FROM items WHERE key > ? ORDER BY key", (key,))
    return np.fromiter((key for (key,) in rows), np.int64)


def records_of(
    tx: Transaction, keys: list[int], wanted: list[Field] | None
) -> dict[int, tuple[str, dict[str, Any]]]:
    """Each key's id and fields."""
    only = (
        "" if wanted is None else f"AND field IN ({','.join(str(f.number) for f in wanted) or 0})"
    )
    query = (
        "SELECT items.key, id, field, value FROM items "
        f"LEFT JOIN cells ON cells.key = items.key {only} WHERE items.key IN ()"
    )
    known = tx.catalogue.by_number
    records: dict[int, tuple[str, dict[str, Any]]] = {}
    for key, id_, number, value in _among(tx, query, keys):
        record = records.get(key) or records.setdefault(key, (id_, {}))
        if number:
            _, name, kind = known[number]
            record[1][name] = DECODERS[kind](value) if kind in DECODERS else value
    return records


def vectors_of(tx: Transaction, keys: list[int]) -> Floats:
    """For keys in rising order."""
    query = "SELECT vector FROM vectors WHERE key IN () ORDER BY key"
    vectors = np.empty((len(keys), tx.state.dim), np.float32)
    for part in chunks(len(keys), 8 * _MAX_PARAMETERS):
        joined = b"".join(vector for (vector,) in _among(tx, query, keys[part]))
        vectors[part] = np.frombuffer(joined, "<f4").reshape(vectors[part].shape)
    return vectors


def cells_in(tx: Transaction, field: int, keys: Longs, after: int) -> tuple[Longs, list[Any]]:
    """The keys that have this field, of those given and of all after one, and their values."""
    query = f"SELECT key, value FROM cells WHERE field = {field:d} AND key "
    rows = _among(tx, query + "IN ()", keys.tolist())
    rows += tx.execute(query + "> ?", (after,)).fetchall()
    return np.array([row[0] for row in rows], np.int64), [row[1] for row in rows]


class Changes(NamedTuple):
    """Of the rows that there were at some version. Both are in rising order."""

    removed: Longs
    updated: Longs


def changes_since(tx: Transaction, version: int, last_key: int) -> Changes | None:
    """None, if the log no longer goes back so far."""
    if version < tx.version - LOG_SPAN:
        return None
    query = "SELECT key, max(is_removed) FROM changes WHERE version > ? AND key <= ? GROUP BY key"
    rows = np.array(sorted(tx.execute(query, (version, last_key))), np.int64).reshape(-1, 2)
    return Changes(rows[rows[:, 1] == 1, 0], rows[rows[:, 1] == 0, 0])


def record_write(
    tx: Transaction, n_added: int, removed: list[int], updated: list[int]
) -> tuple[int, int]:
    """Log a write, and return the version and the last key that it leads to."""
    size, before = n_added + len(removed) + len(updated), tx.state
    version, last_key = before.version + size, before.last_key + n_added
    tx.set_state(version=version, last_key=last_key, n_rows=before.n_rows + n_added - len(removed))
    tx.execute("DELETE FROM changes WHERE version <= ?", (version - LOG_SPAN,))
    for keys, is_removed in ((removed, 1), (updated, 0)) if size <= LOG_SPAN else ():
        entries = zip(repeat(version), keys, repeat(is_removed))
        tx.executemany("INSERT INTO changes VALUES (?, ?, ?)", entries)
    return version, last_key


def remove(tx: Transaction, keys: list[int]) -> None:
    for table in "items", "vectors", "cells":
        _among(tx, f"DELETE FROM {table} WHERE key IN ()", keys)


def insert(tx: Transaction, keys: Sequence[int], ids: list[str], vectors: Array) -> None:
    def blobs() -> Iterator[Any]:
        for part in chunks(len(vectors), 4096):
            yield from np.ascontiguousarray(vectors[part], "<f4")

    tx.executemany("INSERT INTO items VALUES (?, ?)", zip(keys, ids, strict=True))
    tx.executemany("INSERT INTO vectors VALUES (?, ?)", zip(keys, blobs(), strict=True))


def write_cells(tx: Transaction, keys: Sequence[int], fields: dict[str, Cells]) -> None:
    """A missing value takes the place of any that was there."""
    entries: list[tuple[int, int, Any]] = []
    for name, cells in fields.items():
        own = [keys[row] for row in cells.rows]
        if (known := tx.catalogue.by_name.get(name)) and own[0] <= tx.state.last_key:
            _among(tx, f"DELETE FROM cells WHERE field = {known.number:d} AND key IN ()", own)
        entries += zip(own, repeat(_number_for(tx, name, cells)), cells.values)
    entries.sort()  # into the table's order, which fills its pages
    tx.executemany("INSERT INTO cells VALUES (?, ?, ?)", (e for e in entries if e[2] is not None))


def _number_for(tx: Transaction, name: str, cells: Cells) -> int:
    """A field keeps its kind for as long as any row has it."""
    if known := tx.catalogue.by_name.get(name):
        if not cells.kind or cells.kind == known.kind:
            return known.number
        query = "SELECT 1 FROM cells WHERE field = ? LIMIT 1"
        if known.kind and tx.execute(query, (known.number,)).fetchall():
            first = next(place for place, value in enumerate(cells.values) if value is not None)
            raise mixed(name, known.kind, cells.kind, cells.rows[first])
    made = tx.execute("REPLACE INTO fields (name, kind) VALUES (?, ?)", (name, cells.kind))
    return made.lastrowid or 0
