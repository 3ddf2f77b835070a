"""Lines and cells of text files, as people and spreadsheets write them."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Any

from ..files import FileFormatError, PathLike, open_bytes

MAX_LINE_CHARACTERS = 2**24
_HEAD_LINES = 200  # that decide the separator, and that may hold a header
_SEPARATORS = "\t;|,"

Row = tuple[int, list[str]]  # the line's number, and its cells


def error_at(path: PathLike, line: int, cause: str) -> FileFormatError:
    return FileFormatError(f"{path}, line {line}: {cause}")


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of a UTF-8 file, which is gzipped if its name ends in `.gz`."""
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise error_at(path, number, f"it has over {len(line):,} characters.")
                if "\0" in line:
                    raise error_at(path, number, "it is not UTF-8 text. Save the file as UTF-8.")
                yield line
    except UnicodeDecodeError as error:
        raise FileFormatError(
            f"{path} is not UTF-8 text. Save it as UTF-8 or, if it is gzipped, end its name in .gz."
        ) from error


def read_rows(path: PathLike, separator: str | None = None) -> Iterator[Row]:
    """Each row's cells, stripped of spaces and of empty cells at the end. A blank row has none."""
    separator = separator or separator_of(read_lines(path))
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    record: list[str] = []

    def lines() -> Iterator[str]:
        for line in read_lines(path):
            record.append(line)
            yield line
        record.append("")

    number = 1
    try:
        for cells in csv.reader(lines(), **dialect):
            if len(record) > 1:  # a quoted line break, or a stray quote that has swallowed rows
                list(csv.reader([*record[:-1], record[-1].rstrip()], strict=True, **dialect))
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells
            number += len(record)
            record.clear()
    except csv.Error as error:
        raise error_at(path, number, f"a quotation mark is never closed ({error}).") from error


def read_columns(path: PathLike, *wanted: tuple[str, ...]) -> Iterator[Row]:
    """The cells of some columns, each given by the names that it may have, in every row below
    the header that is not blank."""
    separator, header_line, places, width = find_header(path, *wanted)
    for line, cells in read_rows(path, separator):
        if line <= header_line or not cells:
            continue
        if len(cells) > width:
            raise error_at(path, line, f"it has {len(cells)} cells, but the header has {width}.")
        yield line, [cells[place] if place < len(cells) else "" for place in places]


def find_header(path: PathLike, *wanted: tuple[str, ...]) -> tuple[str, int, list[int], int]:
    """The first line with all these columns: its separator, its number, their places, and how
    many columns it has."""
    head = list(islice(read_lines(path), _HEAD_LINES))
    separators = dict.fromkeys([separator_of(head), *_SEPARATORS])
    nearest: tuple[tuple[int, int], int, list[str], str] = ((0, 0), 1, [], wanted[0][0])
    for (number, line), separator in product(enumerate(head, 1), separators):
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            continue  # a cell too long to be a column's name
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        places = [column_at(path, number, cells, *names) for names in wanted]
        if len(found := [place for place in places if place is not None]) == len(wanted):
            return separator, number, found, len(cells)
        if (likeness := (len(found), min(len(cells), 2))) > nearest[0]:
            nearest = likeness, number, cells, wanted[places.index(None)][0]
    _, number, cells, lacking = nearest
    listed = [cell[:40] for cell in cells[:20]]
    raise error_at(path, number, f"it has no column called {lacking!r}. It has {listed}.")


def separator_of(lines: Iterable[str]) -> str:
    """The separator that splits the most lines; on a tie, the least likely to be part of a cell."""
    votes = Counter(dict.fromkeys(_SEPARATORS, 0))
    for line in islice(lines, _HEAD_LINES):
        unquoted = "".join(line.strip().split('"')[::2])
        votes.update(separator for separator in votes if separator in unquoted)
    best, count = votes.most_common(1)[0]
    return best if count else ","


def column_at(path: PathLike, line: int, cells: list[str], *names: str) -> int | None:
    """The place of the cell that is one of these names, in any letter case if need be."""
    for fold in str, str.casefold:
        wanted = {fold(name.strip()) for name in names}
        places = [place for place, cell in enumerate(cells) if fold(cell) in wanted]
        if len(places) > 1:
            raise error_at(path, line, f"more than one column is called {cells[places[0]]!r}.")
        if places:
            return places[0]
    return None
