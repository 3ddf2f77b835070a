"""Vectors in the rows of a table: in one column, or in a column for each feature."""

import base64
import binascii
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from ..._kernels.arrays import Array
from ..files import FileFormatError, PathLike
from ._cells import BASE64, MISSING, NUMBER, as_cells, holds_list, items_of
from ._heading import NOT_FEATURES, is_value
from ._numbers import as_arrow, as_numpy, numbers_in, read_numbers
from ._table import Table
from ._text import nfc


class Features:
    """`order` names the features of the table that a model or an index was made from."""

    def __init__(self, path: PathLike, order: list[str] | None = None) -> None:
        self._table = table = Table(path)
        if not (samples := table.sample()):
            raise FileFormatError(f"{path} holds no rows.")
        drop, keep = ({*self._named(names)} for names in (table.source.drop, table.source.keep))
        known = self._named(order or ()) if table.dialect.has_header else []
        is_known = bool(order) and None not in known and table.dialect.has_header
        columns = known if is_known else [p for p in range(len(samples)) if p not in drop]
        lists = [p for p in columns if _holds_vectors(samples[p])]
        lists = lists or [p for p in columns if _holds_bytes(samples[p]) and not self._is_id(p, [])]
        if len(lists := [p for p in lists if p in keep] or lists) > 1:
            names = [table.names[place] for place in lists[:20]]
            raise FileFormatError(f"{path} has several columns of vectors, {names}. --keep one.")
        self._is_one_column = bool(lists)
        self.places = lists or columns
        if lists or is_known:
            return
        self.places = [p for p in columns if p in keep or not self._is_id(p, samples[p])]
        if order and not _are_numbered(order) and not _are_numbered(self.names):
            missing = [name for name, place in zip(order, known, strict=True) if place is None]
            raise FileFormatError(
                f"{path} lacks {missing[:5]}, which the first table had. Columns are matched by "
                "name, so rename them. An array has no names, and is taken in order."
            )
        if not self.places:
            raise FileFormatError(f"{path} has no column of features. It has {table.names[:20]}.")
        self._check(samples, keep)
        if unasked := [table.names[place] for place in sorted({*columns} - {*self.places})]:
            warnings.warn(f"{path}: the columns {unasked} are not taken as features.", stacklevel=2)

    def _named(self, names: Sequence[str]) -> list[Any]:
        """The place of each, in any letter case if need be, or None."""
        exact = {nfc(name): place for place, name in enumerate(self._table.names)}
        places = {name.casefold(): place for name, place in exact.items()}
        return [exact.get(nfc(name), places.get(nfc(name).casefold())) for name in names]

    def _is_id(self, place: int, cells: Sequence[Any]) -> bool:
        dialect = self._table.dialect
        if dialect.has_header or dialect.indexes:
            name = dialect.names[place]
            return name in dialect.indexes or bool(NOT_FEATURES.fullmatch(name))
        n_words = sum(not is_value(cell) and cell.lower() not in MISSING for cell in cells)
        return not place and 2 * n_words > len(cells) > 1

    def _check(self, samples: list[Sequence[Any]], keep: set[int]) -> None:
        """Refuse a column of text, and one of distinct whole numbers among fractions."""
        table, texts = self._table, {place: [*map(str, samples[place])] for place in self.places}
        whole = [place for place, cells in texts.items() if all(map(str.isdecimal, cells))]
        for place, cells in texts.items():
            where = f"{table.source}: the column {(name := table.names[place])!r}"
            if len(cells) > 1 and not any(map(is_value, cells)) and any(cells):
                raise FileFormatError(f"{where} does not hold only numbers. Add --drop {name!r}.")
            if (
                whole == [place]
                and len(texts) > 2
                and place not in keep
                and _could_be_ids(cells, place)
            ):
                raise FileFormatError(
                    f"{where} could be ids or a feature. Say which, with --drop or --keep; "
                    "in Python, list the features as `columns`."
                )

    @property
    def names(self) -> list[str]:
        is_named = self._table.dialect.has_header and not self._is_one_column
        return [self._table.names[place] for place in self.places] if is_named else []

    def blocks(self) -> Iterator[Array]:
        table, vectors = self._table, VectorColumn(self._table, self.places[0])
        sums = last = np.zeros(1)
        for lines, columns in table.blocks(self.places):
            block = (
                vectors(lines, *columns)
                if self._is_one_column
                else read_numbers(table, lines, columns)
            )
            sums, last = sums + block.sum(axis=0, dtype=float), block[-1]
            yield block
        may_be_total = table.dialect.separator and table.n_rows > 3 and np.count_nonzero(last) > 1
        if may_be_total and np.allclose(2.0 * last, sums, 1e-4, 0):
            raise table.error(lines[-1], "it is the sum of the rows above it. Remove that total.")
        others = sorted({*range(len(table.names))} - {*self.places})
        table.tell(features=self.places, left_out=others)


class VectorColumn:
    """Reads a column of lists, bytes or base64, block by block. All have one length."""

    def __init__(self, table: Table, place: int) -> None:
        self._table, self._name, self._length = table, table.names[place], 0

    def __call__(self, lines: Any, column: Any) -> Array:
        if hasattr(getattr(column, "type", None), "value_field"):  # an Arrow list
            self._check(lines, column.value_lengths().fill_null(0).to_numpy())
            return self._numbers(lines, column.flatten())
        if (values := self._of_plain_lists(lines, column)) is not None:
            return values
        rows = [self._items(*pair) for pair in zip(lines, as_cells(column), strict=True)]
        self._check(lines, np.array([*map(len, rows)]))
        if {*map(type, rows)} == {bytes}:
            return self._of_bytes(lines, b"".join(rows))
        return self._numbers(lines, as_arrow([*chain(*rows)]))

    def _check(self, lines: Any, lengths: Array) -> None:
        self._length = self._length or int(np.median(lengths))
        if (wrong := (lengths != self._length) | (lengths == 0)).any():
            cause = f"its vector in {self._name!r} is missing, empty, or unlike most in length."
            raise self._table.error(lines[wrong.argmax()], cause)

    def _numbers(self, lines: Any, cells: Any) -> Array:
        lines = np.broadcast_to(np.asarray(lines)[:, None], (len(lines), self._length))
        return numbers_in(self._table, lines.flat, cells, mark=".").reshape(lines.shape)

    def _of_plain_lists(self, lines: Any, column: Any) -> Array | None:
        """The usual kind, such as "[0.1, 0.2]", is split by Arrow, many times as quickly."""
        import pyarrow.compute as pc

        if self._table.dialect.separator:
            is_plain = pc.match_substring_regex(column, r"^\[[-+.\deE\s,]+\]$")
            if pc.all(is_plain).as_py() and not pc.any(pc.match_substring(column, "...")).as_py():
                spaced = pc.ascii_trim(pc.replace_substring(column, ",", " "), "[] \n")
                lists = pc.ascii_split_whitespace(spaced)
                self._check(lines, as_numpy(lists.value_lengths()))
                return self._numbers(lines, lists.flatten())
        return None

    def _items(self, line: int, cell: Any) -> Any:
        if isinstance(cell, list | bytes):
            return cell
        try:
            return items_of(str(cell)) or _decoded(cell)
        except ValueError as error:
            raise self._table.error(line, f"{cell[:40]!r} {error}") from None

    def _of_bytes(self, lines: Any, content: bytes) -> Array:
        dtype = np.dtype(self._table.source.dtype or "float32").newbyteorder("<")
        if not self._length % dtype.itemsize:
            values = np.frombuffer(content, dtype).reshape(len(lines), -1)
            if self._table.source.dtype or _are_natural(values):
                return values
        cause = f"the bytes in {self._name!r} are not {dtype.name} values. Give their --dtype."
        raise self._table.error(lines[0], cause)


def _decoded(cell: Any) -> Any:
    with suppress(binascii.Error, TypeError, ValueError):
        return base64.b64decode(cell, validate=True)
    return []


def _are_natural(values: Array) -> bool:
    """Read as float32, the bytes of any other type span dozens of orders of magnitude."""
    powers = np.frexp(values[values != 0][:4096])[1]
    return bool(len(powers) == 0 or np.ptp(np.quantile(powers, [0.1, 0.9])) < 12)


def _holds_vectors(cells: Sequence[Any]) -> bool:
    first = next((cell for cell in cells if cell and holds_list(cell)), None)
    if isinstance(first, str):
        first = first[:60].replace(",", " ").replace("(", " ").split()
    return any(NUMBER.fullmatch(str(item).strip("[]{})")) for item in (first or [])[:3])


def _holds_bytes(cells: Sequence[Any]) -> bool:
    """Of one length, and too long to be ids. Hex, which is also base64, holds hashes."""
    filled = [cell for cell in cells if cell != ""]
    if not all(
        isinstance(c, bytes) or (isinstance(c, str) and BASE64.fullmatch(c)) for c in filled
    ):
        return False
    is_hex = all(isinstance(c, str) and not c.strip("0123456789abcdefABCDEF") for c in filled)
    return len({*map(len, filled)}) == 1 and not is_hex and len(filled[0]) > 24


def _are_numbered(names: Sequence[str]) -> bool:
    """As pandas numbers the columns of an array."""
    return [*names] == [*map(str, range(len(names)))]


def _could_be_ids(cells: list[str], place: int) -> bool:
    values = [int(cell[:30]) for cell in cells]
    if len(values) >= 3 and values == list(range(values[0], values[0] + len(values))):
        return True
    return not place and len(set(values)) == len(values) >= 20
