"""What one process holds in memory, kept level with the database."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from .._kernels.arrays import Array
from .._util.locks import new_lock
from .._util.threads import chunks
from ..vectors import VectorIndex, VectorSnapshot
from . import _rows as rows
from ._database import Transaction
from ._table import Table
from ._where import fields_named

_REPLAY_VALUES = 2**27  # of the vectors that are read at a time


class Indexed(NamedTuple):
    """The index at one version."""

    version: int
    last_key: int
    writable: VectorIndex
    snapshot: VectorSnapshot

    @classmethod
    def of(cls, version: int, last_key: int, index: VectorIndex) -> Self:
        return cls(version, last_key, index, index.snapshot())

    def changeable(self) -> VectorIndex:
        """The index, less whatever a write that then failed had done to it."""
        is_same = self.writable.snapshot() is self.snapshot
        return self.writable if is_same else VectorIndex.from_snapshot(self.snapshot)

    def caught_up(self, tx: Transaction, n_threads: int | None) -> "Indexed":
        if self.version == tx.version:
            return self
        index = self.changeable()
        if changes := rows.changes_since(tx, self.version, self.last_key):
            removed = changes.removed
        else:
            removed = np.setdiff1d(index.ids, rows.keys_after(tx, 0), assume_unique=True)
        if len(removed):
            index.remove(removed, n_threads=n_threads)
        keys = rows.keys_after(tx, self.last_key)
        for part in chunks(len(keys), _REPLAY_VALUES // index.dim):
            index.add(rows.vectors_of(tx, keys[part].tolist()), keys[part], n_threads=n_threads)
        return Indexed.of(tx.version, tx.state.last_key, index)


class Mirror:
    """The index and the table are each replaced whole, so that reading them takes no lock."""

    def __init__(self, indexed: Indexed) -> None:
        self.indexed, self._table, self._replaying = indexed, Table(), new_lock()

    def at(
        self, tx: Transaction, names: Collection[str], n_threads: int | None = None, *, index: bool
    ) -> tuple[Indexed, Table]:
        """The index, if it is asked for, and a table with these fields, if there are any.

        They are at the version of `tx`, which moves on if they are already past it.
        """
        for _ in range(2):
            indexed, table = self.indexed, self._table
            is_ready = not index or indexed.version == tx.version
            if is_ready and (not names or self._has(table, tx, names)):
                return indexed, table
            tx.renew()
        with self._replaying:
            tx.renew()
            if names and tx.state.n_rows:
                fields = fields_named(names, tx.catalogue)
                self._table = self._table.caught_up(tx).with_fields(tx, fields)
            if index:
                self.indexed = self.indexed.caught_up(tx, n_threads)
            return self.indexed, self._table

    def release(self) -> None:
        """Give back the memory, and the mapped file."""
        self.indexed, self._table = Indexed.of(0, 0, VectorIndex(1)), Table()

    @staticmethod
    def _has(table: Table, tx: Transaction, names: Collection[str]) -> bool:
        if not tx.state.n_rows:
            return True
        numbers = (field.number for field in fields_named(names, tx.catalogue))
        return table.version == tx.version and all(each in table.columns for each in numbers)

    def commit(
        self,
        tx: Transaction,
        n_threads: int | None,
        *,
        added: Array | None = None,
        removed: list[int],
        updated: list[int],
    ) -> None:
        """Finish a write, which began by bringing the index to its version.

        The index goes first, since it may refuse the vectors. Searches go on meanwhile.
        """
        index, first = self.indexed.changeable(), tx.state.last_key + 1
        version, last_key = rows.record_write(
            tx, 0 if added is None else len(added), removed, updated
        )
        if removed:
            index.remove(removed, n_threads=n_threads)
        if added is not None:
            index.add(added, np.arange(first, last_key + 1), n_threads=n_threads)
        with self._replaying:
            tx.commit()
            self.indexed = Indexed.of(version, last_key, index)
