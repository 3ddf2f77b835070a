"""Where the numbers start in a text table, which may have a title, a header, both or neither."""

import re
from typing import NamedTuple

from ..files import FileFormatError, Source
from ._cells import BASE64, MISSING, NUMBER, holds_list
from ._text import Row, error_at

# A capital in movieId or userID marks a word.
ID_NAME = re.compile(r"(?i:(.*[-_ .])?(ids?|uuid|guid))|.*[a-z](Id|ID)")
NOT_FEATURES = re.compile(
    r"(?i:|#|idx|index|row|unnamed: \d+|__index_level_\d+__|id[-_ ].*"
    f"|labels?|class|target|category)|{ID_NAME.pattern}"
)


class Heading(NamedTuple):
    n_lines: int
    header: list[str]  # or nothing
    width: int
    n_rows: int | None = None  # if it declares them, as word2vec's does


def is_spaced(lines: list[str]) -> bool:
    """Whether spaces part the cells, as in `numpy.savetxt` and in files of word vectors."""
    if any(re.search(r'(^|[,;|\t])"\[', line) for line in lines[:5]):
        return False  # NumPy prints a long array on several lines, which look so
    rows = [line.strip("\t\n ").split(" ") for line in lines[-3:]]
    if any(re.search(r'[,;|\t\[\]"]', "".join(row[1:])) for row in rows[-1:]):
        return False  # only the first cell may be any word
    rows = [row for row in rows if not re.search(r"\w[,;|\t]|[,;|\t]\S", row[0])]
    return any(len(row) > 1 and NUMBER.fullmatch(row[-1]) for row in rows)


def is_comment(cells: list[str], width: int) -> bool:
    """Unlike a spreadsheet's #DIV/0!, and the vector of the word #."""
    if cells[0] == "#":
        return len(cells) != width or not all(map(NUMBER.fullmatch, cells[1:]))
    return cells[0].startswith(("# ", "#\t"))


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or holds_list(cell)


def heading_of(source: Source, head: list[Row], spaced: bool) -> Heading:
    """`head` has the first rows that are not blank."""
    widths = [len(cells) for _, cells in head[-5:] if cells[0][:1] != "#"]
    width = max(widths, key=lambda each: (widths.count(each), each), default=0)
    rows = [row for row in head if not is_comment(row[1], width)]
    top = rows[0][1] if rows else []
    if spaced and len(top) == 2 < width and top[0].isdecimal() and top[1] == str(width - 1):
        return Heading(rows[0][0], [], width, int(top[0][:20]))
    first = _first_row(source, rows, width, spaced)
    line, cells = rows[first]
    above = [cells for number, cells in head if number < line]
    header = above[-1] if above and source.header is not False else []
    if header and is_comment(header, width):  # as numpy.savetxt writes it
        header = header[1:] if spaced else [header[0].lstrip("# "), *header[1:]]
    elif header and len(header) == len(cells) - 1 and (header[1:] or not is_value(cells[0])):
        header = ["", *header]  # R names no column for its row names
    header = header if len(header) in (len(cells), width) else []
    return Heading(line - 1, header, len(header or cells))


def _first_row(source: Source, rows: list[Row], width: int, spaced: bool) -> int:
    are_words = [_are_words(cells) for _, cells in rows[:20]]
    for first, (_, cells) in enumerate(rows[:20]):
        # A title may have a year in it, but is narrower than the table.
        is_narrow = len(cells) < width and cells[0] and not is_value(cells[0])
        is_title = is_narrow and (any(are_words[first:][:5]) or "." not in "".join(cells[1:]))
        if not (are_words[first] or is_title):
            has_header = first > 0 and len(rows[first - 1][1]) >= width - 1
            if source.header is None and not has_header:
                first += _is_numbered(source, rows[first:], spaced)
            elif source.header and not has_header:
                first += 1
            if first < len(rows):
                return first
            break
    raise FileFormatError(f"{source} holds no row of numbers. Is it a table of vectors?")


def _are_words(cells: list[str]) -> bool:
    """Whether they could be a header. A row of gaps, or of one slip many times, is not."""
    if any(is_value(cell) or (len(cell) > 40 and BASE64.fullmatch(cell)) for cell in cells):
        return False
    words = [cell for cell in cells if cell.lower() not in MISSING]
    return len(words) == 1 or len({*words}) > 1


def _is_numbered(source: Source, rows: list[Row], spaced: bool) -> bool:
    """Whether a row with numbers is a header, as pandas' 0, 1, 2 is, and a row of years may be."""
    (line, cells), later = rows[0], [cell for _, row in rows[1:] for cell in row]
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if not (numbers and later and all(map(str.isdecimal, numbers))):
        return False
    is_named = not is_value(cells[0]) and not spaced
    counts = numbers[1:] and numbers == [*map(str, range(len(numbers)))]
    if is_named and cells[0] and NOT_FEATURES.fullmatch(cells[0]):
        return True
    if counts and (is_named or len(numbers) >= 8 or not all(map(str.isdecimal, later))):
        return True
    if counts or is_named:
        cause = "it could be a vector or a header. Say which, with --header or --no-header."
        raise error_at(source, line, cause)
    return False
