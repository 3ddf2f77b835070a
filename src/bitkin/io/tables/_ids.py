"""Files of ids."""

import re
from collections.abc import Container
from itertools import takewhile
from typing import Any

import numpy as np

from ..files import FileFormatError, PathLike, Source
from ._arrays import is_array_file, read_array
from ._cells import as_texts, unguarded
from ._heading import ID_NAME, is_spaced
from ._lists import read_list
from ._records import record_form
from ._table import Table
from ._text import error_at, head_of

# A spreadsheet may write 7 as 7.0 or 7,00. It rounds the ids that it writes as 1.2E+17.
_WHOLE = re.compile(r"(\d{1,19})|(\d{1,15})[.,]00?", re.ASCII)
_NUMBER = re.compile(r"[-+]?[\d.,]++([eE][-+]?\d++)?")
_NOT_A_PLAIN_NUMBER = re.compile(r"0\d++|[-+]\d++|\d{20,}")
_CURE = "For a table, name the column with --id. For a heading, add --header."


def read_ids(
    path: PathLike,
    kind: type | None = int,
    n_rows: int | None = None,
    known: Container[Any] = (),
    cure: str = "",
) -> Any:
    """From an array, a file with one id a line, a table's column, or word vectors.

    With no `kind`, they are text if most are, or if numbers would not print as they were typed.
    `n_rows` are those that need a new id. Without it, the ids are sought among the `known`.
    """
    names = (source := Source.of(path)).id_column, "id", "ids"
    if is_array_file(source):
        array = read_array(source, 1, [*filter(None, names[:1] if names[0] else names)])
        is_text = array.dtype.kind == "S" or (kind is str and array.dtype.kind in "iu")
        return np.array(as_texts(array.tolist()), object) if is_text else array
    lines, ids = _cells(source, kind, n_rows, known)
    if "" in ids:
        raise error_at(source, lines[ids.index("")], "its id is empty.")
    if n_rows not in (None, len(ids)):
        count = f"{len(ids):,} ids, for {n_rows:,} rows"
        raise FileFormatError(
            f"{source} has {count}. The first is {''.join(ids[:1])[:60]!r}. {_CURE}"
        )
    if kind is None:
        are_texts = 2 * sum(not _NUMBER.fullmatch(each) for each in ids) > len(ids)
        is_long = (len(each) == 19 and each.isdecimal() and int(each) >= 2**63 for each in ids)
        kind = (
            str
            if are_texts or any(map(_NOT_A_PLAIN_NUMBER.fullmatch, ids)) or any(is_long)
            else int
        )
    if kind is str:
        return np.array(ids if record_form(source) else [*map(unguarded, ids)], object)
    numbers = np.empty(len(ids), np.int64)
    for row, text in enumerate(ids):
        whole = _WHOLE.fullmatch(text)
        if (
            not whole
            or int(whole[1] or whole[2]) >= 2**63
            or (n_rows and _NOT_A_PLAIN_NUMBER.match(text))
        ):
            cause = f"{text[:40]!r} is not an id: plain digits, below 2**63. {cure or _CURE}"
            raise error_at(source, lines[row], cause)
        numbers[row] = int(whole[1] or whole[2])
    return numbers


def _cells(
    source: Source, kind: type | None, n_rows: int | None, known: Container[Any]
) -> tuple[list[int], list[str]]:
    if table := _table(source):
        lines, (cells,) = table.columns(table.places or [0])
        title, is_list = table.names[0], len(table.names) == 1 and table.dialect.n_above == 1
        if is_list and not source.id_column and source.header is None and title in known:
            raise error_at(
                source, 1, f"{title!r} could be a header or an id. Add --header or --no-header."
            )
        if not (is_list and n_rows == len(lines) + 1):  # or else the header was the first id
            table.tell(ids=table.places or [0])
            return lines, as_texts(cells)
    lines, ids = read_list(source)
    # Above numbers, a line with a word in it can be nothing but a heading.
    n_words = len([*takewhile(re.compile(r"\W*+[^\W\d]{2}").match, ids[:10])])
    are_numbers = kind is not str and n_words < len(ids) and _NUMBER.fullmatch(ids[-1])
    is_heading = are_numbers and source.header is None and n_rows in (None, len(ids) - n_words)
    first = n_words if is_heading else int(bool(source.header))
    source.tell(
        f"{source}: {len(ids[first:]):,} ids, one a line, from line {(lines[first:] or [1])[0]}."
    )
    return lines[first:], ids[first:]


def _table(source: Source) -> Table | None:
    if source.id_column:
        return Table(source, (source.id_column,))
    if table := Table.headed(source, ("id", "ids")) or Table.headed(source, ID_NAME):
        return table
    if record_form(source):
        names = Table(source).names
        if len(names) == 1:
            return Table(source, (names[0],))
        raise FileFormatError(
            f"{source} has the columns {names[:20]}. Name that of ids, with --id."
        )
    head = [line for line in head_of(source) if line.strip()]
    return Table(source) if is_spaced(head) and head[-1].count(".") > 1 else None
