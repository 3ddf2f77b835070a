"""The ids that commands read from files, for every kind of index."""

from typing import Any
from unicodedata import normalize

import numpy as np

from ..io.files import Source
from ..io.tables import guarded, read_ids
from ..storage import as_ids

IDS_HELP = "an array, a table, or text with one id a line"


def add_text_ids_option(parser: Any) -> None:
    parser.add_argument("--text-ids", action="store_true", help="read ids such as 7 as text")


def new_ids_for(index: Any, path: Source | None, n_rows: int, text_ids: bool) -> Any:
    """Of the type that the index holds, or that `--text-ids` says. Without a file, None."""
    held = index.snapshot().id_type
    if text_ids and held is int:
        raise ValueError("This index's ids are whole numbers. Leave out --text-ids.")
    if path is None:
        if text_ids or held is str:
            raise ValueError("Text ids have no default. Add --ids FILE.")
        return None
    cure = "For ids that are text, build the index with --text-ids."
    return _as_held(index, read_ids(path, str if text_ids else held, n_rows, cure=cure))


def sought_ids(index: Any, path: Source) -> Any:
    return _as_held(index, read_ids(path, index.snapshot().id_type, known=index))


def filter_for(index: Any, path: Source | None) -> Any:
    if path is None:
        return None
    ids = sought_ids(index, path)
    if not (index.snapshot().find(as_ids(ids, str(path), missing=True), str(path)) >= 0).any():
        first = f"The first is {ids[:1].tolist()[0]!r:.60}. " if len(ids) else ""
        raise ValueError(
            f"{path} has no id that is in the index. {first}For a table, name the column with --id."
        )
    return index.filter(ids)


def _as_held(index: Any, ids: Any) -> Any:
    """An id that the index lacks may be there in another Unicode form, or with its apostrophe."""
    snapshot = index.snapshot()
    if snapshot.id_type is not str:
        return ids
    ids = as_ids(ids, "ids").copy()
    for row in np.flatnonzero(snapshot.find(ids) < 0):
        spellings = {normalize("NFC", ids[row]), normalize("NFD", ids[row]), guarded(ids[row])}
        ids[row] = next((each for each in spellings - {ids[row]} if each in index), ids[row])
    return ids
