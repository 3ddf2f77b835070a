"""The ids that commands read from files, for every kind of index."""

import unicodedata
from typing import Any

from ..io.files import Source
from ..io.tables import read_ids

IDS_HELP = "a .npy array, or text with one id a line"


def add_text_ids_option(parser: Any) -> None:
    parser.add_argument("--text-ids", action="store_true", help="read ids such as 007 as text")


def ids_for(index: Any, path: Source | None, text_ids: bool = False) -> Any:
    """A file's ids, read as the type that the index holds, or as `--text-ids` says.

    Without a file, it gives None.
    """
    held = index.snapshot().id_type
    if text_ids and held is int:
        raise ValueError("This index's ids are whole numbers. Leave out --text-ids.")
    if path is None:
        if text_ids or held is str:
            raise ValueError("Text ids have no default. Add --ids FILE.")
        return None
    cure = "" if held else "For ids that are text, build the index with --text-ids."
    ids = read_ids(path, text=text_ids or (None if held is None else held is str), cure=cure)
    if held is str:  # an index that was built in Python may hold them decomposed
        others = (unicodedata.normalize("NFD", each) for each in ids.tolist())
        ids = [
            b if a != b and a not in index and b in index else a
            for a, b in zip(ids.tolist(), others, strict=True)
        ]
    return ids
