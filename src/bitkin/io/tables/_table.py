"""A file's columns, whatever its form."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, Self

from ..files import FileFormatError, PathLike, Source, suffix_of
from ._cells import Block, as_cells
from ._csv import csv_blocks
from ._dialect import Wanted, column_at, text_dialect
from ._records import arrow_blocks, json_blocks, record_dialect, record_form
from ._text import error_at, head_of, split_lines, trimmed


class NoSuchColumn(FileFormatError):
    pass


class Table:
    """The header of a text table is its first line with all the `wanted` columns, of which the
    first `n_numeric` hold numbers. With none wanted, it is a table of numbers.

    `places` are those of the wanted columns among the `names`.
    """

    def __init__(self, path: PathLike, *wanted: Wanted, n_numeric: int = 0) -> None:
        self.source = source = Source.of(path)
        form, self.n_rows = record_form(source), 0
        self.dialect = (
            record_dialect(source, form) if form else text_dialect(source, wanted, n_numeric)
        )
        self.names = self.dialect.names or [each[0] for each in wanted if isinstance(each, tuple)]
        self.places = [self._place_of(each) for each in wanted]
        self._aliases = {p: n for p, n in zip(self.places, wanted, strict=True) if type(n) is tuple}
        self._are_keys_required = bool(wanted) and not n_numeric

    def _place_of(self, wanted: Wanted) -> int:
        line = max(1, self.dialect.n_above)
        if self.dialect.form == "JSON Lines" and isinstance(wanted, tuple):  # keys may vary
            wanted = next(((name,) for name in wanted if name in self.names), wanted)
        if (place := column_at(self.source, line, self.names, wanted)) is None:
            called = f"called {wanted[0]!r}" if isinstance(wanted, tuple) else "of ids"
            cause = f"it has no column {called}. It has {[name[:40] for name in self.names[:20]]}."
            raise NoSuchColumn(str(error_at(self.source, line, cause)))
        return place

    @classmethod
    def headed(cls, source: Source, *wanted: Wanted) -> Self | None:
        """For a file that may instead be a list with no header, one of whose lines could read like
        one. So nothing but a title may be above a header, and the lines below must fit it."""
        with suppress(NoSuchColumn):
            table = cls(source, *wanted)
            if table.dialect.form != "CSV" or source.header:
                return table
            dialect, width = table.dialect, len(table.names)
            rows = [*islice(split_lines(head_of(source), dialect.separator, dialect.quotes), 220)]
            above = [len(trimmed(cells)) for line, cells in rows if line < dialect.n_above]
            below = [
                len(cells) >= width for line, cells in rows if line > dialect.n_above and cells
            ]
            is_table = suffix_of(source) in (".csv", ".tsv")
            if width == 1:
                is_header = not any(above) or (is_table and not above[-1])
            else:
                is_below_title = not above or above[-1] < width or len(wanted) > 1
                is_header = is_below_title and (is_table or 2 * sum(below) >= len(below))
            return table if is_header and source.header is None else None
        return None

    def blocks(self, places: list[int] | None = None, empty_rows: bool = False) -> Iterator[Block]:
        """These columns, or the wanted ones, of all the rows."""
        source, dialect, places = self.source, self.dialect, places or self.places
        if dialect.separator:
            blocks = csv_blocks(source, dialect, places, empty_rows)
        elif dialect.form == "JSON Lines":
            names = [(self.names[place], *self._aliases.get(place, ())) for place in places]
            blocks = json_blocks(source, names, self._are_keys_required)
        else:
            blocks = arrow_blocks(source, dialect.form, [self.names[place] for place in places])
        self.n_rows = 0
        for block in blocks:
            self.n_rows += len(block[0])
            yield block
        if dialect.n_rows not in (None, self.n_rows):
            declared = f"but declares {dialect.n_rows:,}"
            raise FileFormatError(f"{source} has {self.n_rows:,} rows, {declared}.")

    def columns(self, places: list[int] | None = None, empty_rows: bool = False) -> Block:
        """The same in one block, of Python's values."""
        lines: list[int] = []
        columns: list[list[Any]] = [[] for _ in places or self.places]
        for numbers, parts in self.blocks(places, empty_rows):
            lines += map(int, numbers)
            for column, part in zip(columns, parts, strict=True):
                column += as_cells(part)
        return lines, columns

    def sample(self, n_rows: int = 50) -> list[Sequence[Any]]:
        """The first few cells of every column, or nothing if there is no row."""
        dialect, everything = self.dialect, [*range(len(self.names))]
        if not dialect.separator:
            _, columns = next(self.blocks(everything), (None, [])) if everything else (None, [])
            return [as_cells(column[:n_rows]) for column in columns]
        rows = split_lines(
            head_of(self.source)[dialect.n_above :], dialect.separator, dialect.quotes
        )
        filled = (cells for _, cells in rows if any(cells) and not cells[0].startswith("# "))
        cells = zip_longest(everything, *islice(filled, n_rows), fillvalue="")
        return [column[1:] for column in islice(cells, len(everything)) if column[1:]]

    def where(self, line: int) -> str:
        return f"{'row' if self.dialect.form in ('Parquet', 'Feather') else 'line'} {line}"

    def error(self, line: int, cause: str) -> FileFormatError:
        return FileFormatError(f"{self.source}, {self.where(line)}: {cause}")

    def tell(self, **roles: Sequence[int]) -> None:
        """Say what was read, once it has been."""
        parts = [f"{self.n_rows:,} rows"]
        for role, places in roles.items():
            names = [repr(self.names[place][:40]) for place in places]
            if len(names) > 5:
                names = [f"{len(names):,} columns, {names[0]} to {names[-1]}"]
            parts += [f"{role.replace('_', ' ')}: {', '.join(names)}"] * bool(names)
        self.source.tell(f"{self.source}: {'; '.join(parts)}.")
