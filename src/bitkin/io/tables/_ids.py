"""Files of ids."""

import csv
import re
import warnings
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike
from ._arrays import is_array_file, read_array
from ._text import column_at, error_at, read_columns, read_lines, read_rows, separator_of

_MAX_HEADING_ROWS = 10
_NUMBER = re.compile(r'"?[-+]?[\d.]+([eE][-+]?\d+)?"?($|[,;\t|])')


def read_ids(path: PathLike, *, text: bool | None = False, cure: str = "") -> Any:
    """From an array, a file with one id a line, or the column of a table that is called id.

    With `text=None` they are text if the last and most others are, so that a heading or a slip
    never changes their type. `cure` ends the error for an id that is not a number.
    """
    if is_array_file(path):
        array = read_array(path)
        return array.astype(str) if text and array.dtype.kind in "iu" else array
    if text is None:
        words = [not _NUMBER.match(each) for each in _read_texts(path)]
        text = 2 * sum(words) > len(words) and words[-1]
    return np.array(_read_texts(path), object) if text else _read_numbers(path, cure)


def _read_texts(path: PathLike) -> list[str]:
    """Without a column called id, each whole line is one, since names hold commas and quotes."""
    lines = [(n, line.strip()) for n, line in enumerate(read_lines(path), 1) if line.strip()]
    if not lines or not _is_header(path, *lines[0]):
        return [line for _, line in lines]
    rows = list(read_columns(path, ("id", "ids")))
    if empty := [line for line, (cell,) in rows if not cell]:
        raise error_at(path, empty[0], "its id is empty.")
    return [cell for _, (cell,) in rows]


def _is_header(path: PathLike, number: int, line: str) -> bool:
    try:
        cells = next(csv.reader([line], delimiter=separator_of([line]), skipinitialspace=True))
    except csv.Error:  # a cell too long to be a column's name
        return False
    return column_at(path, number, [cell.strip() for cell in cells], "id", "ids") is not None


def _read_numbers(path: PathLike, cure: str) -> Any:
    ids: list[int] = []
    heading: list[str] = []
    place, width = None, 1
    for line, cells in read_rows(path):
        if not cells:
            continue
        if not ids and place is None:
            if (place := column_at(path, line, cells, "id", "ids")) is not None:
                heading, width = [], len(cells)
                continue
            # A heading has a word in it, and an id with a slip in it has not.
            if re.match(r"\W*[^\W\d]{2}", cells[0]) and len(heading) < _MAX_HEADING_ROWS:
                heading.append(",".join(cells))
                continue
        if len(cells) > width:
            hint = "Call the column of ids 'id'." if place is None else f"The header has {width}."
            raise error_at(path, line, f"it has {len(cells)} cells. {hint}")
        cell = cells[place or 0] if (place or 0) < len(cells) else ""
        # A spreadsheet may write 7 as 7.0 or 7,00. It rounds the ids that it writes as 1.2E+17.
        if not (whole := re.fullmatch(r"(\d{1,19})([.,]00?)?", cell)) or int(whole[1]) >= 2**63:
            cause = f"{cell!r} is not an id: plain digits, below 2**63. {cure}"
            raise error_at(path, line, cause.rstrip())
        ids.append(int(whole[1]))
    if heading and not ids:
        raise FileFormatError(f"{path} holds no id. An id is a whole number. {cure}".rstrip())
    if heading:
        warnings.warn(f"{path}: {' / '.join(heading)!r} is taken as a heading.", stacklevel=2)
    return np.array(ids, np.int64)
