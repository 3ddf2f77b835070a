"""How a table is written, which is decided once, from its head."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product, takewhile

from ..files import PathLike, Source, starts_with, suffix_of
from ._cells import NUMBERS
from ._heading import heading_of, is_spaced
from ._text import SEPARATORS, cells_of, error_at, head_of, nfc, separator_of, split_lines, trimmed

Wanted = tuple[str, ...] | re.Pattern[str]  # the names that a column may have
_MAX_TITLE_LINES = 200


@dataclass(frozen=True)
class Dialect:
    form: str  # "CSV", "FPS", "JSON Lines", "Parquet" or "Feather"
    names: Sequence[str]  # without a header, "1", "2" and so on
    has_header: bool = True
    n_above: int = 0  # the lines above the first row
    separator: str = ""
    quotes: bool = False  # whether quotation marks enclose cells
    width: int = 0  # the cells in most rows, with any empty ones at the end
    decimal: str = ""  # the mark, if the head shows it or the user has said
    comments: bool = False  # whether a line that starts with "# " is one
    indexes: Sequence[str] = ()  # the columns that are known to hold ids
    n_rows: int | None = None  # if the file declares them
    n_bits: int | None = None  # likewise, of a fingerprint

    def __str__(self) -> str:
        header = f"a header in line {self.n_above}" if self.has_header else "no header"
        return f"cells parted by {self.separator!r}, and {header}" if self.separator else self.form


def column_at(path: PathLike, line: int, cells: Sequence[str], wanted: Wanted) -> int | None:
    """The place of the cell that is one of these names, in any letter case if need be."""
    for fold in str, str.casefold:
        if isinstance(wanted, tuple):
            names = {fold(nfc(name.strip())) for name in wanted}
            places = [place for place, cell in enumerate(cells) if fold(nfc(cell)) in names]
        else:
            places = [place for place, cell in enumerate(cells) if wanted.fullmatch(cell)]
        if len(places) > 1:
            found = [cells[place] for place in places[:9]]
            cure = "Rename one." if isinstance(wanted, tuple) else "Name one, with --id."
            raise error_at(path, line, f"more than one column could be meant: {found}. {cure}")
        if places:
            return places[0]
    return None


def is_fps(path: PathLike) -> bool:
    return suffix_of(path) == ".fps" or starts_with(path, b"#FPS1")


def text_dialect(source: Source, wanted: Sequence[Wanted], n_numeric: int) -> Dialect:
    """With no wanted column, it is a table of numbers. Otherwise the first so many hold them."""
    lines = head_of(source)
    if is_fps(source):
        return _fps_dialect(lines)
    n_rows, has_header = None, True
    if wanted:
        n_above, separator, names = _header_with(source, lines, wanted)
    else:
        filled = [line for line in lines if line.strip() and not line.startswith("# ")]
        separator = " " if is_spaced(filled) else separator_of(filled)
        rows = ((n, trimmed(cells)) for n, cells in split_lines(lines, separator, source.quotes))
        head = [*islice((row for row in rows if row[1]), 50)]
        n_above, header, width, n_rows = heading_of(source, head, separator == " ")
        has_header, names = bool(header), header or [str(n + 1) for n in range(width)]
    quotes = source.quotes and separator != " "
    body = [cells for _, cells in split_lines(lines[n_above:], separator, quotes) if any(cells)]
    widths = [width for width, _ in Counter(map(len, body)).most_common(1)]
    numeric = {column_at(source, n_above, names, each) for each in wanted[:n_numeric]}
    numbers = (cell for row in body for j, cell in enumerate(row) if not wanted or j in numeric)
    layout = separator, quotes, max([len(names), *widths]), source.decimal or _mark_of(numbers)
    indexes = names[:1] * (n_rows is not None)
    return Dialect("CSV", names, has_header, n_above, *layout, not wanted, indexes, n_rows)


def _header_with(
    source: Source, lines: list[str], wanted: Sequence[Wanted]
) -> tuple[int, str, list[str]]:
    """The first line that has all the wanted columns, with its separator and its cells. Failing
    that, it gives the line that is most like one, for the error."""
    best: tuple[tuple[int, int], int, str, list[str]] = (-1, 0), 1, ",", []
    separators = dict.fromkeys([separator_of(lines), *SEPARATORS])
    for (line, text), mark in product(enumerate(lines[:_MAX_TITLE_LINES], 1), separators):
        cells = cells_of(text.removeprefix("# "), mark, source.quotes)
        n_found = sum(column_at(source, line, cells, each) is not None for each in wanted)
        if n_found == len(wanted):  # in a single column, a ; or a | is only text
            return line, mark if mark in text or mark == "\t" else ",", cells
        if (likeness := (n_found, min(len(cells), 2))) > best[0]:
            best = likeness, line, mark, cells
    return best[1:]


def _mark_of(cells: Iterable[str]) -> str:
    """That of the first number which can be read in only one way."""
    for cell in cells:
        marks = [mark for mark, number in NUMBERS.items() if number.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return ""


def _fps_dialect(lines: list[str]) -> Dialect:
    """After lines that start with #, each has a fingerprint in hex, its id, and perhaps more."""
    header = [*takewhile(lambda line: line[0] == "#", lines)]
    width = max([2, *(line.count("\t") + 1 for line in lines[len(header) :])])
    names = ["fingerprint", "id", *map(str, range(3, width + 1))]
    length = re.search(r"(?m)^#num_bits=(\d{1,9})\s*$", "".join(header))
    n_bits = int(length[1]) if length else None
    return Dialect("FPS", names, False, len(header), "\t", width=width, n_bits=n_bits)
