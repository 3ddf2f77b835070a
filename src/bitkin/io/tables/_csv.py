"""The body of a text table, through pyarrow.csv.

That parser gives no line numbers, and takes neither comments, spaces before quotation marks, nor
rows of another width. So it is handed blocks of text in which each line is one row.
"""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..files import Source
from ._cells import NUMBER, Block
from ._dialect import Dialect
from ._heading import is_comment
from ._text import MAX_LINE_CHARACTERS, cells_of, error_at, read_chunks

BLOCK_CHARACTERS = 2**20
_CURE = "If quotation marks are only text in this file, add --no-quotes."


def csv_blocks(
    source: Source, dialect: Dialect, places: list[int], empty_rows: bool
) -> Iterator[Block]:
    """With `empty_rows`, a row of empty cells is a row like any other."""
    size, line, rest = max(BLOCK_CHARACTERS, 1000 * dialect.width), 1, ""
    for chunk in read_chunks(source, size):
        *above, text = (rest + chunk).split("\n", max(0, dialect.n_above + 1 - line))
        line += len(above)
        if len(chunk) < size:  # blank lines at the end are no rows
            text = text.rstrip("\n") + "\n" * bool(text.strip("\n"))
        text, rest = _whole_rows(source, dialect, text, line)
        if len(rest) > MAX_LINE_CHARACTERS:
            break
        lines = line + np.arange(text.count("\n") + 1)
        if "\r" in text:
            lines[1:] += np.cumsum([row.count("\r") for row in text.split("\n")[:-1]])
        line, (text, lines) = lines[-1], _without_blanks(dialect, text, lines[:-1], empty_rows)
        if text:
            yield lines, _columns(source, dialect, text, lines, places)
    if rest:
        raise error_at(source, line, f"a quotation mark is never closed. {_CURE}")


def _whole_rows(source: Source, dialect: Dialect, text: str, line: int) -> tuple[str, str]:
    """The rows, and the start of any that goes on in the next chunk.

    In a quoted cell, a line break becomes "\\r", and NULs at the ends keep its spaces from being
    trimmed. Neither is otherwise in the text.
    """
    if not dialect.quotes or '"' not in text or _is_plainly_quoted(text, dialect.separator):
        return text, ""

    def refusal(match: re.Match[str], cause: str) -> Exception:
        return error_at(source, line + text.count("\n", 0, match.start()), f"{cause}. {_CURE}")

    def on_one_line(match: re.Match[str]) -> str:
        cell, closing, after = match.groups()
        if "\n" in cell and closing:
            if after.strip(" "):
                raise refusal(match, "a quotation mark is never closed")
            rows = text[text.rfind("\n", 0, match.start()) + 1 : text.find("\n", match.end())]
            widths = [row.count(dialect.separator) + 1 for row in rows.split("\n") if row.strip()]
            if len(widths) > 1 and {*widths} == {dialect.width} != {1}:
                error = refusal(
                    match, f"quotation marks join {len(widths)} lines that look like rows"
                )
                if dialect.separator == "\t":  # a real cell seldom holds tabs
                    raise error
                doubts.append(error)
        cell = cell.replace("\n", "\r")
        return f'"{cell}{closing}{after}' if after.strip(" ") or not closing else f'"\0{cell}\0"'

    doubts: list[Exception] = []
    end = f"[^{dialect.separator}\n]"
    marked = re.sub(f'(?<!{end}) *+"((?:[^"]++|"")*+)("?)({end}*+)', on_one_line, text)
    for doubt in doubts[:1]:
        warnings.warn(str(doubt), stacklevel=2)
    whole, newline, rest = marked.rpartition("\n")
    return whole + newline, rest.replace("\r", "\n").replace("\0", "")


def _is_plainly_quoted(text: str, separator: str) -> bool:
    """Whether each quoted cell is on one line, with no space beside its quotation marks."""
    data = np.frombuffer(text.encode(), np.uint8)
    quotes, ends = np.flatnonzero(data == ord('"')), np.flatnonzero(data == ord("\n"))
    return bool(
        np.isin(data[quotes[::2] - 1], [*f'{separator}\n"'.encode()]).all()
        and not (quotes.searchsorted(ends) % 2).any()
        and ord(" ") not in data[np.append(quotes[::2] + 1, quotes[1::2] - 1)]
    )


def _without_blanks(dialect: Dialect, text: str, lines: Any, empty_rows: bool) -> tuple[str, Any]:
    """And without comments. Where spaces part the cells, each run of them becomes one."""
    mark, is_single = dialect.separator, len(dialect.names) == 1
    if mark == " ":
        text = text.replace("\t", " ").replace(" \n", "\n")
        if "  " in text or "\n " in text or " \n" in text or text[:1] == " ":
            text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    blank = " " if empty_rows else f" \t{mark}" + '"\0' * (dialect.quotes and not is_single)
    may_go = re.compile(f"\n(?:[{blank}]*+\n|#)" if dialect.comments else f"\n[{blank}]*+\n")
    if (empty_rows and is_single) or not may_go.search("\n" + text):
        return text, lines

    def is_row(row: str) -> bool:
        if dialect.comments and row[:1] == "#":
            return not is_comment(cells_of(row, mark, False), len(dialect.names))
        return bool(row.strip(blank))

    rows = text.split("\n")[:-1]
    kept = [place for place, row in enumerate(rows) if is_row(row)]
    return "".join(f"{rows[place]}\n" for place in kept), lines[kept]


def _columns(source: Source, dialect: Dialect, text: str, lines: Any, places: list[int]) -> Any:
    spare = [*range(len(dialect.names), dialect.width)]  # these must be empty
    columns, uneven = _parsed(text, dialect, places + spare)
    if uneven or any(cell for column in columns[len(places) :] for cell in column.to_pylist()):
        rows = text.split("\n")
        for row in range(len(lines)) if spare else uneven:
            rows[row] = _evened(source, dialect, rows[row], lines[row])
        columns = _parsed("\n".join(rows), dialect, places)[0]
    return columns[: len(places)]


def _parsed(text: str, dialect: Dialect, places: list[int]) -> tuple[list[Any], list[int]]:
    """The trimmed columns, and the rows that were left out for having another width."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    def note(row: Any) -> str:
        uneven.append(row.number - 1)
        return "skip"

    uneven: list[int] = []
    data, names, taken = text.encode(), [*map(str, range(dialect.width))], [*map(str, places)]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quotes and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(taken, pa.string()), include_columns=taken),
    )
    columns = [] if uneven else table.combine_chunks().to_batches()[0].columns
    if any(space in text for space in " \t".replace(dialect.separator, "")):
        columns = [pc.ascii_trim(column, " \t") for column in columns]
    if "\0" in text:
        columns = [pc.replace_substring(pc.ascii_trim(c, "\0"), "\0", " ") for c in columns]
        columns = [pc.replace_substring(column, "\r", "\n") for column in columns]
    return columns, uneven


def _evened(source: Source, dialect: Dialect, row: str, line: int) -> str:
    """A row as wide as the rest. Below a header it may lack its last cells, unlike a footnote."""
    cells = cells_of(row.replace('"\0\0"', ""), dialect.separator, dialect.quotes)
    width = len(dialect.names)
    if dialect.separator == " " and len(cells) > width and not NUMBER.fullmatch(cells[-width]):
        cells[: 1 - width] = ["\0".join(cells[: 1 - width])]  # some of GloVe's words have spaces
    may_be_short = dialect.separator in row and (dialect.has_header or dialect.form == "FPS")
    if len(cells) > width or (len(cells) < width and not may_be_short):
        cause = f"it has {len(cells)} cells, but the table has {width}, read with {dialect}."
        raise error_at(source, line, cause)
    if dialect.quotes:
        cells = ['"{}"'.format(cell.replace('"', '""')) for cell in cells]
    return dialect.separator.join(cells + [""] * (dialect.width - len(cells)))
