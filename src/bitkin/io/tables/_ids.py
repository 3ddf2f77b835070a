"""Files of ids."""

import re
import warnings
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike, Source
from ._arrays import is_array_file, is_parquet, read_array
from ._cells import as_names
from ._header import is_spaced
from ._table import NoSuchColumn, Table, head_of, is_json
from ._text import cells_of, error_at, read_lines, separator_of

_MAX_HEADING_ROWS = 10
_NUMBER = re.compile(r'"?[-+]?[\d.]++([eE][-+]?\d++)?"?($|[,;\t|])')


def read_ids(path: PathLike, *, text: bool | None = False, cure: str = "") -> Any:
    """From an array, a file with one id a line, a table's column called id, or word vectors.

    With `text=None` they are text if the last and most others are, so that a heading or a slip
    never changes their type. `cure` ends the error for an id that is not a number.
    """
    if is_array_file(source := Source.of(path)):
        array = read_array(source)
        return array.astype(str) if text and array.dtype.kind in "iu" else array
    if table := _table(source):
        lines, cells = table.column(None if table.places else 0)
        table.tell(ids=table.places or [0])
    else:  # each whole line is one, since names hold commas and quotes
        rows = [
            (n, line.strip())
            for n, line in enumerate(read_lines(source), 1)
            if line.strip(" \t\n,;")
        ]
        lines, cells = [n for n, _ in rows], [line for _, line in rows]
    if "" in (names := as_names(cells)):
        raise error_at(source, lines[names.index("")], "its id is empty.")
    if text is None:
        words = [not _NUMBER.match(name) for name in names]
        text = 2 * sum(words) > len(words) and words[-1]
    return np.array(names, object) if text else _as_numbers(source, lines, names, bool(table), cure)


def _table(source: Source) -> Table | None:
    try:
        return Table(source, ("id", "ids"))
    except NoSuchColumn:
        if is_parquet(source) or is_json(source):
            raise
    head = [line for line in head_of(source) if line.strip()]
    return Table(source) if is_spaced(head) and head[-1].count(".") > 1 else None


def _as_numbers(
    source: Source, lines: list[int], names: list[str], are_cells: bool, cure: str
) -> Any:
    ids: list[int] = []
    heading: list[str] = []
    separator = separator_of(names[:200])
    for line, name in zip(lines, names, strict=True):
        cell, *others = (
            [name] if are_cells or name.isdecimal() else cells_of(name, separator) or [""]
        )
        # A heading has a word in it, and an id with a slip in it has not.
        if (
            not (ids or are_cells)
            and re.match(r"\W*+[^\W\d]{2}", cell)
            and len(heading) < _MAX_HEADING_ROWS
        ):
            heading.append(name)
            continue
        if others:
            raise error_at(
                source, line, f"it has {len(others) + 1} cells. Call the column of ids 'id'."
            )
        # A spreadsheet may write 7 as 7.0 or 7,00. It rounds the ids that it writes as 1.2E+17.
        if not (whole := re.fullmatch(r"(\d{1,19})([.,]00?)?", cell)) or int(whole[1]) >= (
            2**53 if whole[2] else 2**63
        ):
            raise error_at(
                source,
                line,
                f"{cell[:40]!r} is not an id: plain digits, below 2**63. {cure}".rstrip(),
            )
        ids.append(int(whole[1]))
    if heading and not ids:
        raise FileFormatError(f"{source} holds no id. An id is a whole number. {cure}".rstrip())
    if heading:
        warnings.warn(f"{source}: {' / '.join(heading)!r} is taken as a heading.", stacklevel=2)
    return np.array(ids, np.int64)
