"""Texts and their labels: from a table, or from the lines of fastText, Annif or PECOS."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..files import PathLike, Source, suffix_of
from ._arrays import is_array_file
from ._labels import label_sets
from ._records import record_form
from ._table import Table
from ._text import error_at, head_of, nfc, read_lines

_LABEL_NAMES = "labels", "label", "tags", "tag"
_ANNIF_NAMES = "subject_uris", "subjects"
_NUMBERS = re.compile(r"\d++(?:,\d++)*+|")
_FEATURES = re.compile(r"(?:\s*+\d++:[-+.\deE]++)*+\s*+(?:#.*)?", re.S)
_PREFIX = "__label__"


@dataclass(frozen=True)
class Texts:
    texts: list[str]
    labels: list[list[str]]  # empty unless asked for
    form: str | None = None  # as `label_sets` gives it


def _fasttext(line: str) -> tuple[str, list[str]] | None:
    words = line.split()
    labels = [word.removeprefix(_PREFIX) for word in words if word.startswith(_PREFIX)]
    return " ".join(word for word in words if not word.startswith(_PREFIX)), labels


def _annif(line: str) -> tuple[str, list[str]] | None:
    text, _, subjects = line.partition("\t")
    uris = [uri.strip("<>") for uri in subjects.split()]
    return (text, uris) if all(":" in uri for uri in uris) else None


def _pecos(line: str) -> tuple[str, list[str]] | None:
    labels, tab, text = line.partition("\t")
    return (
        (text, [*filter(None, labels.split(","))]) if tab and _NUMBERS.fullmatch(labels) else None
    )


def _line_format(path: PathLike) -> str | None:
    """The name of a format that has no header."""
    lines = [line for line in head_of(path)[:200] if line.strip()]
    if lines and any(word.startswith(_PREFIX) for word in lines[0].split()):
        return "fastText's"
    if all(map(_annif, lines[:20])) and any(re.search(r"\t\s*+(<|\w++://)", x) for x in lines):
        return "Annif's"
    are_features = all(_FEATURES.fullmatch(line.partition("\t")[2]) for line in lines)
    return "PECOS's" if all(map(_pecos, lines[:20])) and not are_features else None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "fastText's": _fasttext,
    "Annif's": _annif,
    "PECOS's": _pecos,
    "plain": lambda line: (line, []),
}


def holds_texts(path: PathLike) -> bool:
    """As opposed to one of `read_multilabel`'s files."""
    if is_array_file(path):
        return False
    if suffix_of(path) in (".csv", ".tsv") or record_form(path) or _line_format(path):
        return True
    header = re.compile(r"""(?i)(^|[,;|\t])"?text"?\s*+($|[,;|\t])""")
    return any(header.search(line) for line in head_of(path)[:5] if line[:1] not in "@%#")


def read_texts(
    path: PathLike,
    text: str | None = None,
    labels: str | None = None,
    separator: str | None = None,
    form: str | None = None,
    *,
    labelled: bool = True,
) -> Texts:
    """`text` and `labels` name the columns. `separator` and `form` are as for `label_sets`."""
    source = Source.of(path)
    lines_are = None if record_form(source) else _line_format(source)
    wanted = [(text or "text",), (labels,) if labels else _LABEL_NAMES][: 1 + labelled]
    table = None
    if lines_are in (None, "PECOS's"):  # as the lines of a table with numbered rows are
        table = Table.headed(source, *wanted)
        if labelled and not (table or labels):
            table = Table.headed(source, wanted[0], _ANNIF_NAMES)
    must_have_header = text or suffix_of(source) in (".csv", ".tsv") or record_form(source)
    if not (table or lines_are) and (labelled or (must_have_header and source.header is not False)):
        table = Table(source, *wanted)
    if not table:
        return _read_lines(source, lines_are or "plain", labelled)
    # Answers are numbered by row, so there an empty row must count.
    lines, (texts, *cells) = table.columns(empty_rows=not labelled)
    for line, cell in zip(lines, texts, strict=True):
        if not isinstance(cell, str):
            raise table.error(line, f"the text is a {type(cell).__name__}, not a string.")
    table.tell(text=table.places[:1], labels=table.places[1:])
    if not labelled:
        return Texts(texts, [])
    column = table.names[table.places[1]].lower()
    if column == "subject_uris" and separator is None:
        cells[0] = [cell.split() if isinstance(cell, str) else cell for cell in cells[0]]
    sets, form = label_sets(
        cells[0], separator, lambda row, why: table.error(lines[row], why), form
    )
    if column in _ANNIF_NAMES:
        sets = [[name.strip("<>") for name in names] for names in sets]
    return Texts(texts, sets, form)


def _read_lines(source: Source, name: str, labelled: bool) -> Texts:
    texts: list[str] = []
    sets = []
    for number, line in enumerate(read_lines(source), 1):
        if line.strip():
            if (row := _PARSERS[name](line.rstrip("\n"))) is None:
                raise error_at(source, number, f"it is not in {name} form, as the first lines are.")
            texts += [""] * (0 if labelled else number - 1 - len(texts)) + [row[0].strip()]
            sets.append(list(dict.fromkeys(map(nfc, row[1]))))
    source.tell(f"{source}: {len(texts):,} texts, one a line, in {name} form.")
    return Texts(texts, sets if labelled else [], "")
