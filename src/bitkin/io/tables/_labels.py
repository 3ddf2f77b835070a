"""Cells that each hold several labels."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from ..files import PathLike
from ._cells import holds_list, items_of
from ._text import nfc

SEPARATORS = "|;,"
# A URI may hold a separator, unless another URI follows that.
_URI = re.compile(r"<[^<>]++>|(?:\w++://|urn:)(?:[^\s<>,;|]|[,;|](?!\s|$|\w++://|urn:))++")
_FLAGS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "0.": 0, "1.": 1, "false": 0, "true": 1}

Refuse = Callable[[int, str], Exception]  # from a row and a cause


def label_sets(
    cells: Sequence[Any], separator: str | None, refuse: Refuse, form: str | None = None
) -> tuple[list[list[str]], str]:
    """A cell is a list, a printed list, URIs, or a text in which `separator` parts the labels. By
    default that is the one of | ; and , that the texts have.

    It also returns their form: the separators, "flags" for a 0 or 1 for each label, or else "".
    Given the form of an earlier file, it reads these cells as those were read.
    """
    bare = not separator and all(holds_list(cell) for cell in cells if cell != "")
    values: list[Any] = []
    for row, cell in enumerate(cells):
        try:
            values.append(_parsed(cell, bare, separator))
        except ValueError as error:
            raise refuse(row, f"{cell[:60]!r} {error}") from None
    texts = [(row, value) for row, value in enumerate(values) if isinstance(value, str)]
    found = form if form and form != "flags" else _separator_of(texts, refuse, separator, form)
    marks = re.escape(separator) if separator is not None else found and f"[{found}]"
    for row, text in texts:
        values[row] = re.split(marks, text) if marks else [text]
    if {*map(type, chain.from_iterable(values))} - {str}:
        values = [
            [_name(n, at, refuse) for n in row if n is not None] for at, row in enumerate(values)
        ]
    lengths = {*map(len, values)}
    is_matrix = form in (None, "flags", SEPARATORS) and len(lengths) == 1 < max(lengths)
    if is_matrix and all(name.strip().lower() in _FLAGS for row in values for name in row):
        flags = ([_FLAGS[name.strip().lower()] for name in row] for row in values)
        return [[str(j) for j, flag in enumerate(row) if flag] for row in flags], "flags"
    if form == "flags" and values:
        raise refuse(0, "the model's labels came as a 0 or a 1 for each, and these do not.")
    tidy = cache(lambda name: nfc(name.strip()))
    return [[*filter(None, dict.fromkeys(map(tidy, row)))] for row in values], found


def _parsed(cell: Any, bare: bool, separator: str | None) -> Any:
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    if (items := items_of(cell, bare)) is not None:
        return items
    uris = _URI.findall(cell) if not separator and ("<" in cell or ":" in cell) else []
    return uris if uris and not _URI.sub("", cell).strip() else cell


def _name(item: Any, row: int, refuse: Refuse) -> str:
    if isinstance(item, dict) and isinstance(name := item.get("uri") or item.get("label"), str):
        return name  # a subject of Annif's
    if isinstance(item, list | dict):
        raise refuse(row, f"the labels must be a list of names, not {item!r:.60}.")
    return str(item)


def _separator_of(
    texts: list[tuple[int, str]], refuse: Refuse, given: str | None, form: str | None
) -> str:
    found = {mark: next((row for row, text in texts if mark in text), None) for mark in SEPARATORS}
    used = [(mark, row) for mark, row in found.items() if row is not None and given is None]
    if len(used) > 1:
        cause = f"labels hold both {used[0][0]!r} and {used[1][0]!r}."
        raise refuse(used[1][1], f"{cause} Say which parts them, with --separator.")
    if used and form == "":
        cause = f"labels hold {used[0][0]!r}, which parted none when the model was fitted."
        raise refuse(used[0][1], f"{cause} Add --separator {used[0][0]!r}, or --separator ''.")
    return used[0][0] if used else ""


def warn_if_all_differ(path: PathLike, sets: list[list[str]]) -> None:
    counts = Counter(name for names in sets for name in names)
    alone = [names[0] for names in sets if names and all(counts[name] == 1 for name in names)]
    if len(alone) > 0.8 * len(sets) and len(sets) >= 10:
        warnings.warn(
            f"{path}: nearly every row has a label of its own, such as {alone[0][:60]!r}. Is that "
            "the right column, and are its labels parted as --separator says?",
            stacklevel=2,
        )
