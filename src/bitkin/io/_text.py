"""Lines and cells of text files, as people and spreadsheets write them."""

import csv
import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from ._atomic import PathLike
from ._errors import FileFormatError

MAX_LINE_CHARACTERS = 2**24
_HEAD_LINES = 200  # that decide the separator

Row = tuple[int, list[str]]  # the line's number, and its cells


def error_at(path: PathLike, line: int, cause: str) -> FileFormatError:
    return FileFormatError(f"{path}, line {line}: {cause}")


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of a UTF-8 file, which is gzipped if its name ends in `.gz`."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise error_at(path, number, f"it has over {len(line):,} characters.")
                if "\0" in line:
                    raise error_at(path, number, "it is not UTF-8 text. Save the file as UTF-8.")
                yield line
    except UnicodeDecodeError as error:
        raise FileFormatError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileFormatError(f"{path} is not a whole gzip file: {error}.") from error


def read_rows(path: PathLike) -> Iterator[Row]:
    """Each row's cells, stripped of spaces and of empty cells at the end. A blank row has none."""
    lines = read_lines(path)
    head = list(islice(lines, _HEAD_LINES))
    reader = csv.reader(chain(head, lines), delimiter=separator_of(head), skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n") and next(lines, None) is None:
                raise error_at(path, number, "a quotation mark is never closed.")
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise error_at(path, number, f"{error}. Is a quotation mark left open?") from error


def separator_of(lines: Iterable[str]) -> str:
    """The separator that splits the most lines; on a tie, the least likely to be part of a cell."""
    votes = Counter(dict.fromkeys("\t;|,", 0))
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
