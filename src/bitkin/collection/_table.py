"""The keys of all the rows, and the fields that filters have named, at one version."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from .._kernels.arrays import Longs
from . import _rows as rows
from ._columns import Column, Edit, empty_column
from ._database import Field, Transaction

_NO_KEYS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Table:
    version: int = 0
    last_key: int = 0
    keys: Longs = field(default_factory=lambda: _NO_KEYS)
    columns: dict[int, Column] = field(default_factory=dict)  # by the field's number

    def caught_up(self, tx: Transaction) -> "Table":
        if self.version == tx.version:
            return self
        if not (changes := rows.changes_since(tx, self.version, self.last_key)):
            return Table(tx.version, tx.state.last_key, rows.keys_after(tx, 0))
        stays = np.ones(len(self.keys), bool)
        stays[self.keys.searchsorted(changes.removed)] = False
        keys = np.append(self.keys[stays], rows.keys_after(tx, self.last_key))
        columns, cleared = {}, keys.searchsorted(changes.updated)
        for number, column in self.columns.items():
            if number in tx.catalogue.by_number and not column.is_bloated:
                owners, values = rows.cells_in(tx, number, changes.updated, self.last_key)
                edit = Edit(stays, len(keys), cleared, keys.searchsorted(owners))
                columns[number] = column.edited(edit, values)
        return Table(tx.version, tx.state.last_key, keys, columns)

    def with_fields(self, tx: Transaction, fields: Iterable[Field]) -> "Table":
        columns = dict(self.columns)
        for number, _, kind in fields:
            if number not in columns:
                owners, values = rows.cells_in(tx, number, _NO_KEYS, 0)
                edit = Edit(
                    np.empty(0, bool), len(self.keys), _NO_KEYS, self.keys.searchsorted(owners)
                )
                columns[number] = empty_column(kind).edited(edit, values)
        return replace(self, columns=columns)
