"""Cells that each hold several labels."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from ..files import PathLike
from ._cells import holds_list, items_of
from ._text import nfc

_SEPARATORS = "|;,"
_URI = re.compile(r"<[^<>]++>|\w++://[^\s<>,;|]++")
_FLAGS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "0.": 0, "1.": 1, "false": 0, "true": 1}

Refuse = Callable[[int, str], Exception]  # from a row and a cause


def label_sets(
    cells: Sequence[Any], separator: str | None, refuse: Refuse, *, any_mark: bool = False
) -> list[list[str]]:
    """A cell is a list, a printed list, URIs, or a text in which `separator` parts the labels. By
    default that is the one of | ; and , that the texts have, or with `any_mark` all three."""
    bare = not separator and all(holds_list(cell) for cell in cells if cell != "")
    values: list[Any] = []
    for row, cell in enumerate(cells):
        try:
            values.append(_parsed(cell, bare, separator))
        except ValueError as error:
            raise refuse(row, f"{cell[:60]!r} {error}") from None
    texts = [(row, value) for row, value in enumerate(values) if isinstance(value, str)]
    marks = f"[{_SEPARATORS}]" if any_mark else re.escape(separator or _separator_of(texts, refuse))
    for row, text in texts:
        values[row] = re.split(marks, text) if marks else [text]
    for row, names in enumerate(values):
        if not all(isinstance(name, str) for name in names):
            values[row] = [_name(name, row, refuse) for name in names if name is not None]
    if len({len(names) for names in values}) == 1 < len(values[0]) and all(
        n.strip().lower() in _FLAGS for row in values for n in row
    ):
        return [
            [str(j) for j, flag in enumerate(row) if _FLAGS[flag.strip().lower()]] for row in values
        ]
    return [list(dict.fromkeys(nfc(n.strip()) for n in names if n.strip())) for names in values]


def _parsed(cell: Any, bare: bool, separator: str | None) -> Any:
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    if (items := items_of(cell, bare)) is not None:
        return items
    uris = _URI.findall(cell) if not separator and ("<" in cell or "://" in cell) else []
    return uris if uris and not _URI.sub("", cell).strip() else cell


def _name(item: Any, row: int, refuse: Refuse) -> str:
    if isinstance(item, dict) and isinstance(name := item.get("uri") or item.get("label"), str):
        return name  # a subject of Annif's
    if isinstance(item, list | dict):
        raise refuse(row, f"the labels must be a list of names, not {item!r:.60}.")
    return str(item)


def _separator_of(texts: list[tuple[int, str]], refuse: Refuse) -> str:
    found = {mark: next((row for row, text in texts if mark in text), None) for mark in _SEPARATORS}
    used = [(mark, row) for mark, row in found.items() if row is not None]
    if len(used) > 1:
        cause = f"labels hold both {used[0][0]!r} and {used[1][0]!r}."
        raise refuse(used[1][1], f"{cause} Say which parts them, with --separator.")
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
