"""Vectors in the rows of a table: in one column of lists, or in a column for each feature."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..._kernels.arrays import Array
from ..files import FileFormatError, PathLike
from ._cells import Numbers, as_cells, holds_list, items_of
from ._header import NOT_FEATURES, is_value
from ._table import Table
from ._text import column_at, nfc


class Features:
    """`order` names the features of the table that a model was fitted on."""

    def __init__(self, path: PathLike, order: list[str] | None = None) -> None:
        self._table = table = Table(path)
        first = next(table.blocks(list(range(len(table.names)))), None) if table.names else None
        if first is None:
            raise FileFormatError(f"{path} holds no rows.")
        samples = [as_cells(column[:50]) for column in first[1]]
        drop, keep = (self._named(names) for names in (table.source.drop, table.source.keep))
        lists = [p for p, cells in enumerate(samples) if _holds_vector(cells[0]) and p not in drop]
        if len(lists) > 1:
            names = [table.names[place] for place in lists[:20]]
            raise FileFormatError(
                f"{path} has several columns of lists, {names}. --drop all but one."
            )
        self._are_lists, known = bool(lists), self._named(order or ())
        if lists or (order and len(known) == len(order)):
            self.places = lists or known
            return
        self.places = [
            p
            for p in range(len(samples))
            if p in keep or not (p in drop or self._is_id(p, samples[p]))
        ]
        if not self.places:
            raise FileFormatError(f"{path} has no column of features. It has {table.names[:20]}.")
        self._check(samples, keep)
        if (
            unasked := [n for p, n in enumerate(table.names) if p not in {*self.places, *drop}]
            if len(self.places) < len(samples)
            else []
        ):
            warnings.warn(f"{path}: the columns {unasked} are not taken as features.", stacklevel=2)

    def _named(self, names: Sequence[str]) -> list[int]:
        table = self._table
        exact = {nfc(name): place for place, name in enumerate(table.names)}
        places = (
            exact.get(nfc(n)) if nfc(n) in exact else column_at(table.source, 1, table.names, n)
            for n in names
        )
        return [place for place in places if place is not None]

    def _is_id(self, place: int, cells: Sequence[Any]) -> bool:
        table = self._table
        if table.has_header:
            return table.names[place] in table.indexes or bool(
                NOT_FEATURES.fullmatch(table.names[place])
            )
        return not place and 2 * sum(map(is_value, cells)) < len(cells) > 1

    def _check(self, samples: list[Sequence[Any]], keep: list[int]) -> None:
        """Refuse a column of text, and one of distinct whole numbers among fractions."""
        texts = {place: [str(cell) for cell in samples[place]] for place in self.places}
        whole = [place for place, cells in texts.items() if all(map(str.isdecimal, cells))]
        for place, cells in texts.items():
            name = self._table.names[place]
            is_arrow_text = (
                not self._table.separator
                and isinstance(samples[place][0], str)
                and self._table.is_typed
            )
            if is_arrow_text or (len(cells) > 1 and not any(map(is_value, cells)) and any(cells)):
                raise FileFormatError(
                    f"{self._table.source}: the column {name!r} does not hold only numbers. "
                    f"Add --drop {name!r}."
                )
            if (
                whole == [place]
                and len(texts) > 2
                and place not in keep
                and _could_be_ids(cells, place)
            ):
                raise FileFormatError(
                    f"{self._table.source}: the column {name!r} could be ids or a feature. Say "
                    "which, with --drop or --keep; in Python, list the features as `columns`."
                )

    @property
    def names(self) -> list[str]:
        is_named = self._table.has_header and not self._are_lists
        return [self._table.names[place] for place in self.places] if is_named else []

    def blocks(self) -> Iterator[Array]:
        table = self._table
        numbers, lists = Numbers(table), VectorColumn(table)
        sums = last = np.zeros(1)
        for lines, columns in table.blocks(self.places, flat=True):
            block = lists(lines, columns[0]) if self._are_lists else numbers(lines, columns)
            sums, last = sums + block.sum(axis=0, dtype=float), block[-1]
            yield block
        if (
            table.separator
            and table.n_rows > 4
            and np.count_nonzero(last) > 1
            and np.allclose(2.0 * last, sums, 1e-4, 0)
        ):
            raise table.error(lines[-1], "it is the sum of the rows above it. Remove that total.")
        table.tell(
            features=self.places, left_out=sorted({*range(len(table.names))} - {*self.places})
        )


class VectorColumn:
    """Reads a column of lists, block by block. All the lists have one length."""

    def __init__(self, table: Table) -> None:
        self._table, self._numbers, self._width = table, Numbers(table), 0

    def __call__(self, lines: Sequence[int], column: Any) -> Array:
        if is_arrow := hasattr(getattr(column, "type", None), "value_field"):
            lengths = column.value_lengths().fill_null(0).to_numpy()
        else:
            rows = [self._items(*pair) for pair in zip(lines, as_cells(column), strict=True)]
            lengths = np.array(list(map(len, rows)))
        self._width = self._width or lengths[0]
        if (wrong := (lengths != self._width) | (lengths == 0)).any():
            cause = "its list of numbers is missing, empty, or unlike the first in length."
            raise self._table.error(lines[wrong.argmax()], cause)
        values = (
            self._numbers(lines, [column.flatten()])
            if is_arrow
            else self._numbers.of_cells(lines, [*chain(*rows)])
        )
        return values.reshape(len(lines), -1)

    def _items(self, line: int, cell: Any) -> list[Any]:
        try:
            return cell if isinstance(cell, list) else items_of(str(cell)) or []
        except ValueError as error:
            raise self._table.error(line, f"{cell[:40]!r} {error}") from None


def _holds_vector(cell: Any) -> bool:
    if not holds_list(cell):
        return False
    first = (
        cell[:1]
        if isinstance(cell, list)
        else cell[:60].replace(",", " ").replace("(", " ").split()[:3]
    )
    return any(is_value(str(item).strip("[]{})")) for item in first)


def _could_be_ids(cells: list[str], place: int) -> bool:
    values = [int(cell[:30]) for cell in cells]
    if len(values) >= 3 and values == list(range(values[0], values[0] + len(values))):
        return True
    return not place and len(set(values)) == len(values) >= 20
