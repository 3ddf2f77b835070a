"""Lines and cells of text files, as people and spreadsheets write them."""

import importlib.util
import io
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, tee
from typing import Any

from ..files import FileFormatError, PathLike, Source, open_bytes

MAX_LINE_CHARACTERS = 2**24
SEPARATORS = "\t;|,"

Row = tuple[int, list[Any]]  # the line's number, and its cells

nfc = partial(unicodedata.normalize, "NFC")

# A copy of Python's CSV parser, since its limit on a cell's length is shared by all its users.
_spec: Any = importlib.util.find_spec("_csv")
_spec.loader.exec_module(_csv := importlib.util.module_from_spec(_spec))
_csv.field_size_limit(MAX_LINE_CHARACTERS)


def error_at(path: PathLike, line: int, cause: str) -> FileFormatError:
    return FileFormatError(f"{path}, line {line}: {cause}")


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of a UTF-8 file, which is gzipped if its name ends in `.gz`."""
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            number = 1
            while text := file.read(2**13) + file.readline(MAX_LINE_CHARACTERS):
                if "\0" in text:
                    number += text.count("\n", 0, text.index("\0"))
                    raise error_at(path, number, "it is not UTF-8 text. Save the file as UTF-8.")
                lines = list(io.StringIO(text))
                number += len(lines)
                if len(lines[-1]) >= MAX_LINE_CHARACTERS:
                    cause = f"it has over {MAX_LINE_CHARACTERS:,} characters."
                    raise error_at(path, number - 1, cause)
                yield from lines
    except UnicodeDecodeError as error:
        raise FileFormatError(
            f"{path} is not UTF-8 text. Save it as UTF-8 or, if it is gzipped, end its name in .gz."
        ) from error


def _parsed(lines: Iterable[str], separator: str, **options: Any) -> Any:
    return _csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def _tidy(cells: list[str]) -> list[str]:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def cells_of(line: str, separator: str) -> list[str]:
    return _tidy(next(_parsed([line], separator)))


def read_rows(source: Source, separator: str) -> Iterator[Row]:
    """Each row's cells, stripped of spaces and of empty cells at the end. A blank row has none."""
    if separator == " " or not source.quotes:
        for number, line in enumerate(read_lines(source), 1):
            cells = line.split(separator)
            yield number, _tidy([*filter(None, cells)] if separator == " " else cells)
        return
    # Only a cell that is still open takes in the empty line at the end.
    lines, copies = tee(chain(read_lines(source), [""]))
    parser = _parsed(lines, separator)
    number, cure = 1, "If quotation marks are only text in this file, add --no-quotes."
    try:
        for cells, first in zip(parser, copies, strict=True):
            last = parser.line_num
            if last > number:  # a quoted line break, or a stray quote that has swallowed rows
                record = [first, *islice(copies, last - number)]
                list(_parsed([*record[:-1], record[-1].rstrip()], separator, strict=True))
                if {line.count(separator) + 1 for line in record if line.strip()} == {len(cells)}:
                    cause = f"quotation marks join {len(record)} lines that each look like a row. "
                    cause += cure
                    if separator == "\t" and len(cells) > 1:  # a real cell seldom holds tabs
                        raise error_at(source, number, cause)
                    warnings.warn(str(error_at(source, number, cause)), stacklevel=2)
            if first:
                yield number, _tidy(cells)
            number = last + 1
    except _csv.Error as error:
        raise error_at(source, number, f"a quotation mark is never closed. {cure}") from error


def separator_of(lines: Iterable[str]) -> str:
    """The separator that splits the most lines; on a tie, the least likely to be part of a cell."""
    votes = Counter(dict.fromkeys(SEPARATORS, 0))
    for line in lines:
        unquoted = "".join(line.strip("\n ").split('"')[::2])
        votes.update(separator for separator in votes if separator in unquoted)
    best, count = votes.most_common(1)[0]
    return best if count else ","


def column_at(path: PathLike, line: int, cells: list[str], *names: str) -> int | None:
    """The place of the cell that is one of these names, in any letter case if need be."""
    folds: list[Callable[[str], str]] = [nfc, lambda name: nfc(name).casefold()]
    for fold in folds:
        wanted = {fold(name.strip()) for name in names}
        places = [place for place, cell in enumerate(cells) if fold(cell) in wanted]
        if len(places) > 1:
            raise error_at(path, line, f"more than one column is called {cells[places[0]]!r}.")
        if places:
            return places[0]
    return None
