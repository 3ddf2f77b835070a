"""Where the numbers start in a text table, which may have a title, a header, both or neither."""

import re

from ..files import FileFormatError, Source
from ._cells import MISSING, NUMBER, holds_list
from ._text import Row, error_at

# Names of columns that are not features. A capital in movieId or userID marks a word.
NOT_FEATURES = re.compile(
    r"(?i:|#|ids?|idx|index|row|unnamed: \d+|__index_level_\d+__|(.*[-_ .])id|id[-_ ].*|uuid|guid"
    r"|labels?|class|target|category)|.*[a-z](Id|ID)"
)


def is_spaced(lines: list[str]) -> bool:
    """Whether spaces part the cells, as in `numpy.savetxt` and in files of word vectors."""
    if any(
        re.search("[,;|\t]", line.strip().partition(" ")[2] or line.strip()) for line in lines[-1:]
    ):
        return False
    rows = (line.split() for line in lines[-3:] if not re.search("[,;|\t]", line.strip()))
    return any(len(cells) > 1 and NUMBER.fullmatch(cells[-1]) for cells in rows)


def is_comment(cells: list[str], width: int) -> bool:
    """Unlike a spreadsheet's #DIV/0!, and the vector of the word #."""
    if cells[0] == "#":
        return len(cells) != width or not all(map(NUMBER.fullmatch, cells[1:]))
    return cells[0].startswith(("# ", "#\t"))


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or (cell and cell.lower() in MISSING) or holds_list(cell))


def split_heading(
    source: Source, head: list[Row], spaced: bool
) -> tuple[int, list[str], int, int | None]:
    """The last line above the numbers, any header, the width, and any declared count of rows."""
    widths = [len(cells) for _, cells in head[-5:] if cells[0][:1] != "#"]
    width = max(widths, key=lambda each: (widths.count(each), each), default=0)
    rows = [row for row in head if not is_comment(row[1], width)]
    top = rows[0][1] if rows else []
    if spaced and len(top) == 2 < width and top[0].isdecimal() and top[1] == str(width - 1):
        return rows[0][0], [], width, int(top[0][:20])  # word2vec's
    first = next((place for place in range(len(rows)) if _starts(rows[place:], width)), None)
    if first is None:
        raise FileFormatError(f"{source} holds no row of numbers. Is it a table of vectors?")
    if source.header or (
        source.header is None and _is_numbered(source, rows[first:], spaced, first)
    ):
        first += not (source.header and first and len(rows[first - 1][1]) >= width - 1)
    if first == len(rows):
        raise FileFormatError(f"{source} holds no row of numbers below its header.")
    line, cells = rows[first]
    above = [cells for number, cells in head if number < line]
    header = above[-1] if above and source.header is not False else []
    if header and is_comment(header, width):  # as numpy.savetxt writes it
        header = header[1:] if spaced else [header[0].lstrip("# "), *header[1:]]
    elif len(header) == len(cells) - 1 > 1 or (
        len(header) == len(cells) - 1 == 1 and not is_value(cells[0])
    ):
        header = ["", *header]  # R names no column for its row names
    header = header if len(header) in (len(cells), width) else []
    return line - 1, header, len(header or cells), None


def _starts(rows: list[Row], width: int) -> bool:
    """Whether the first of these rows is data, even if it has gaps or slips."""
    cells, last = rows[0][1], rows[-1][1]
    if len(cells) < width and (
        not is_value(cells[0]) or any(not any(map(is_value, c)) for _, c in rows[1:10])
    ):
        return not cells[0] and all(map(is_value, filter(None, cells)))  # or else it is a title
    places = [p for p, cell in enumerate(cells) if cell and (p >= len(last) or is_value(last[p]))]
    values = (
        [cells[p] for p in places if is_value(cells[p])] if places else [*filter(is_value, cells)]
    )
    has_fraction = any(NUMBER.fullmatch(cell) and not cell.isdecimal() for cell in values)
    return bool(values) and (
        2 * len(values) >= len(places) or has_fraction or len(set(cells)) < len(cells)
    )


def _is_numbered(source: Source, rows: list[Row], spaced: bool, n_above: int) -> bool:
    """Whether a row of numbers is a header, as pandas' 0, 1, 2 is, and a row of years may be."""
    (line, cells), later = rows[0], [cell for _, row in rows[1:] for cell in row]
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if len(numbers) < 2 or not later:
        return False
    is_named = not is_value(cells[0]) and not spaced
    if is_named and not n_above and cells[0] and NOT_FEATURES.fullmatch(cells[0]):
        return True
    if numbers == list(map(str, range(len(numbers)))):
        if is_named or len(numbers) >= 8 or not all(map(str.isdecimal, later)):
            return True
    elif not (is_named and all(map(str.isdecimal, numbers))):
        return False
    if n_above:
        return False
    raise error_at(
        source, line, "it could be a vector or a header. Say which, with --header or --no-header."
    )
