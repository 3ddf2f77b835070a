"""Files of ids."""

import re
import warnings
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike
from ._arrays import is_array_file, read_array
from ._text import column_at, error_at, read_rows

_MAX_HEADING_ROWS = 10


def read_ids(path: PathLike) -> Any:
    """From an array, a file with one id a line, or the column of a table that is called id."""
    if is_array_file(path):
        return read_array(path)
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
            cure = "Call the column of ids 'id'." if place is None else f"The header has {width}."
            raise error_at(path, line, f"it has {len(cells)} cells. {cure}")
        cell = cells[place or 0] if (place or 0) < len(cells) else ""
        # A spreadsheet may write 7 as 7.0 or 7,00. It rounds the ids that it writes as 1.2E+17.
        if not (whole := re.fullmatch(r"(\d{1,19})([.,]00?)?", cell)) or int(whole[1]) >= 2**63:
            raise error_at(path, line, f"{cell!r} is not an id: plain digits, below 2**63.")
        ids.append(int(whole[1]))
    if heading and not ids:
        raise FileFormatError(f"{path} holds no id. An id is a whole number.")
    if heading:
        warnings.warn(f"{path}: {' / '.join(heading)!r} is taken as a heading.", stacklevel=2)
    return np.array(ids, np.int64)
