"""The one reader of tables: CSV and its like, JSON Lines, and Parquet."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, product
from operator import itemgetter
from typing import Any

from ..files import FileFormatError, PathLike, Source, suffix_of
from ._arrays import is_parquet, open_parquet
from ._cells import as_cells
from ._header import is_comment, is_spaced, split_heading
from ._text import (
    SEPARATORS,
    Row,
    cells_of,
    column_at,
    error_at,
    read_lines,
    read_rows,
    separator_of,
)

BLOCK_CELLS = 2**16
_HEAD_LINES = 200  # that decide the separator, and that may hold a header
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum):?", re.I)

# Each row's line, and some columns. A column is Arrow's, or else holds texts and lists of texts.
Block = tuple[Sequence[int], list[Any]]

# Numbers stay as typed.
_parse_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def head_of(path: PathLike) -> list[str]:
    return list(islice(read_lines(path), _HEAD_LINES))


def is_json(path: PathLike) -> bool:
    first = next((line for line in read_lines(path) if line.strip()), "")
    return suffix_of(path) in (".jsonl", ".ndjson", ".json") or bool(re.match(r'\s*\{\s*"', first))


class NoSuchColumn(FileFormatError):
    pass


class Table:
    """A file's columns. The header of a text table is its first line with all the `wanted` ones,
    each given by the names that it may have. With none wanted, it is a table of numbers.

    Attributes
    ----------
    names : list of str
        Without a header, they are "1", "2" and so on.
    places : list of int
        Of the wanted columns.
    indexes : list of str
        The columns that pandas has marked as its index.
    total : Row or None
        A last row that is called the total. It is in no block.
    """

    def __init__(self, path: PathLike, *wanted: tuple[str, ...]) -> None:
        self.source, self.separator, self.has_header, self.n_rows = Source.of(path), "", True, 0
        self._wanted = wanted
        self.indexes: list[str] = []
        self.total: Row | None = None
        self._line = 1  # the header's
        self._n_declared: int | None = None  # any count of rows in it
        if is_parquet(self.source):
            self._rows = None
            with open_parquet(self.source) as file:
                self.names = file.schema_arrow.names
                self.indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        elif is_json(self.source):
            self._line, first = next(self._records(), (1, {names[0]: "" for names in wanted}))
            self.names, self._rows = list(first), self._json_rows
        else:
            self._rows = self._text_rows
            self._find_header(wanted) if wanted else self._find_numbers()
        self.places = [self.place_of(*names) for names in wanted]

    def place_of(self, *names: str) -> int:
        if (place := column_at(self.source, self._line, self.names, *names)) is None:
            listed = [name[:40] for name in self.names[:20]]
            cause = f"it has no column called {names[0]!r}. It has {listed}."
            raise NoSuchColumn(str(error_at(self.source, self._line, cause)))
        return place

    def _find_header(self, wanted: Sequence[tuple[str, ...]]) -> None:
        """Failing that, it finds the line that is most like one, for the error."""
        head, best, self.names = head_of(self.source), (-1, 0), []
        separators = dict.fromkeys([separator_of(head), *SEPARATORS])
        for (line, text), separator in product(enumerate(head, 1), separators):
            cells = cells_of(text.removeprefix("# "), separator)
            n_found = sum(column_at(self.source, line, cells, *n) is not None for n in wanted)
            if (likeness := (n_found, min(len(cells), 2))) > best or n_found == len(wanted):
                best, self._line, self.names, self.separator = likeness, line, cells, separator
            if n_found == len(wanted):
                return

    def _find_numbers(self) -> None:
        lines = [
            line for line in head_of(self.source) if line.strip() and not line.startswith("# ")
        ]
        self.separator = " " if is_spaced(lines) else separator_of(lines[:50])
        rows = (row for row in read_rows(self.source, self.separator) if row[1])
        heading = split_heading(self.source, list(islice(rows, 50)), self.separator == " ")
        self._line, header, width, self._n_declared = heading
        self.has_header, self.names = bool(header), header or [str(n + 1) for n in range(width)]

    def _text_rows(self, places: list[int]) -> Iterator[Row]:
        width, held, seen = len(self.names), None, False
        for row in read_rows(self.source, self.separator):
            line, cells = row
            if line <= self._line or not cells or (not self.places and is_comment(cells, width)):
                continue
            if held:
                seen = seen or _is_total(held[1])
                yield held
            held = row if len(cells) == width else self._fitted(line, cells)
        if held and _is_total(held[1]) and not seen:  # if several rows are called so, it is a name
            self.total = held
        elif held:
            yield held

    def _fitted(self, line: int, cells: list[str]) -> Row:
        """A row of another width than the table's."""
        width = len(self.names)
        if len(cells) > width and self._is_word_vector(cells):
            return line, [" ".join(cells[: 1 - width]), *cells[1 - width :]]
        if len(cells) > width or not self.has_header:
            theirs = "the header" if self.has_header else "the first row"
            raise self.error(line, f"it has {len(cells)} cells, but {theirs} has {width}.")
        return line, cells + [""] * (width - len(cells))

    def _is_word_vector(self, cells: list[str]) -> bool:
        """A few of GloVe's words have spaces in them."""
        return self.separator == " " and not re.match(r"[-+]?\.?\d", cells[-len(self.names)])

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(read_lines(self.source), 1):
            try:
                record = _parse_json(text) if text.strip() else {}
            except (json.JSONDecodeError, RecursionError) as error:
                cause = f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})."
                raise error_at(
                    self.source, line, f"{cause} Each line must be one whole object."
                ) from error
            if not isinstance(record, dict):
                raise error_at(self.source, line, "it is not a JSON object. Each line must be one.")
            if text.strip():
                yield line, record

    def _json_rows(self, places: list[int]) -> Iterator[Row]:
        names = [self.names[place] for place in places]
        for line, record in self._records():
            for name in (name for name in names if name not in record):
                aliases = dict(zip(self.places, self._wanted, strict=True)).get(
                    self.names.index(name), [name]
                )
                if (place := column_at(self.source, line, keys := list(record), *aliases)) is None:
                    raise error_at(
                        self.source, line, f"it has no key {name!r}. It has {keys[:20]}."
                    )
                record[name] = record[keys[place]]
            yield line, ["" if (cell := record.get(name)) is None else cell for name in self.names]

    def blocks(self, places: list[int] | None = None, flat: bool = False) -> Iterator[Block]:
        """These columns, or the wanted ones, of all the rows. With `flat`, a text file's come as
        one column, row after row."""
        places, self.n_rows = self.places if places is None else places, 0
        for block in self._parquet_blocks(places) if self.is_typed else self._blocks(places, flat):
            self.n_rows += len(block[0])
            yield block
        if self._n_declared not in (None, self.n_rows):
            raise FileFormatError(
                f"{self.source} has {self.n_rows:,} rows, but declares {self._n_declared:,}."
            )

    def _blocks(self, places: list[int], flat: bool) -> Iterator[Block]:
        assert self._rows
        rows, size = self._rows(places), max(1, min(2048, BLOCK_CELLS // len(self.names)))
        n = len(places)
        pick = itemgetter(*places) if n > 1 else itemgetter(slice(places[0], places[0] + 1))
        while True:
            lines, cells = [], []
            for line, row in islice(rows, size):  # rows that were kept would busy the collector
                lines.append(line)
                cells.extend(pick(row))
            if not lines:
                return
            yield lines, [cells] if flat else [cells[first::n] for first in range(n)]

    def _parquet_blocks(self, places: list[int]) -> Iterator[Block]:
        names = [self.names[place] for place in places]
        with open_parquet(self.source) as file:
            has_lists = any(field.type.num_fields for field in file.schema_arrow)
            size = 2048 if has_lists else max(2048, 4 * BLOCK_CELLS // len(self.names))
            for batch in file.iter_batches(size, columns=list(dict.fromkeys(names))):
                yield range(self.n_rows, self.n_rows + len(batch)), [batch[name] for name in names]

    def column(self, place: int | None = None) -> tuple[list[int], list[Any]]:
        """The lines, and the cells of this column or of the first wanted one."""
        lines: list[int] = []
        cells: list[Any] = []
        for numbers, (part,) in self.blocks(self.places[:1] if place is None else [place]):
            lines += numbers
            cells += as_cells(part)
        return lines, cells

    @property
    def is_typed(self) -> bool:
        return self._rows is None

    def where(self, line: int) -> str:
        return f"{'row' if self.is_typed else 'line'} {line}"

    def error(self, line: int, cause: str) -> FileFormatError:
        return FileFormatError(f"{self.source}, {self.where(line)}: {cause}")

    def tell(self, **roles: Sequence[int]) -> None:
        """Say what was read, once it has been."""
        if self.total:
            warnings.warn(
                f"{self.source}, line {self.total[0]}: the total is left out.", stacklevel=2
            )
        parts = [f"{self.n_rows:,} rows"]
        for role, places in roles.items():
            names = [repr(self.names[place][:40]) for place in places]
            listed = (
                ", ".join(names)
                if len(names) < 6
                else f"{len(names):,} columns, {names[0]} to {names[-1]}"
            )
            parts += [f"{role.replace('_', ' ')}: {listed}"] * bool(names)
        self.source.tell(f"{self.source}: {'; '.join(parts)}.")


def _is_total(cells: list[str]) -> bool:
    """Its first cell is such a word, and the others are numbers."""
    if not _TOTAL.fullmatch(cells[0] or next(filter(None, cells))):
        return False
    others = [*filter(None, cells)][1:]
    return bool(others) and all(cell[-1].isdigit() for cell in others)
