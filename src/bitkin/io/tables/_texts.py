"""Texts and their labels: from a table, or from the lines of fastText, Annif or PECOS."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..files import PathLike, Source, suffix_of
from ._arrays import is_array_file, is_parquet
from ._cells import as_cells
from ._labels import label_sets
from ._table import NoSuchColumn, Table, head_of, is_json
from ._text import error_at, nfc, read_lines

_TEXT_NAMES, _LABEL_NAMES = ("text",), ("labels", "label", "tags", "tag")
_ANNIF_NAMES = "subject_uris", "subjects"
_NUMBERS = re.compile(r"\d++(?:,\d++)*+|")
_FEATURES = re.compile(r"(?:\s*+\d++:[-+.\deE]++)*+\s*+(?:#.*)?", re.S)
_PREFIX = "__label__"


@dataclass(frozen=True)
class Texts:
    texts: list[str]
    labels: list[list[str]]  # empty unless asked for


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


def _line_format(
    path: PathLike,
) -> tuple[str, Callable[[str], tuple[str, list[str]] | None]] | None:
    """The name and the parser of a format that has no header."""
    lines = [line for line in head_of(path) if line.strip()]
    if lines and any(word.startswith(_PREFIX) for word in lines[0].split()):
        return "fastText's", _fasttext
    if all(map(_annif, lines[:20])) and any(
        re.search(r"\t\s*+(<|\w++://)", line) for line in lines
    ):
        return "Annif's", _annif
    if all(map(_pecos, lines[:20])) and not all(
        _FEATURES.fullmatch(line.partition("\t")[2]) for line in lines
    ):
        return "PECOS's", _pecos
    return None


def holds_texts(path: PathLike) -> bool:
    """As opposed to one of `read_multilabel`'s files."""
    if is_array_file(path):
        return False
    if (
        suffix_of(path) in (".csv", ".tsv")
        or is_parquet(path)
        or is_json(path)
        or _line_format(path)
    ):
        return True
    return any(
        re.search(r"""(?i)(^|[,;|\t])"?text"?\s*+($|[,;|\t])""", line)
        for line in head_of(path)[:5]
        if line[:1] not in "@%#"
    )


def read_texts(
    path: PathLike,
    text: str | None = None,
    labels: str | None = None,
    separator: str | None = None,
    *,
    labelled: bool = True,
) -> Texts:
    """`text` and `labels` name the columns, and `separator` is as for `label_sets`."""
    source = Source.of(path)
    wanted: list[tuple[str, ...]] = [
        (text,) if text else _TEXT_NAMES,
        (labels,) if labels else _LABEL_NAMES,
    ]
    try:
        table = _table(source, wanted[: 1 + labelled], is_default=not labels)
    except NoSuchColumn:
        if is_parquet(source) or is_json(source):
            raise
        if found := _line_format(source):
            return _read_lines(source, *found, labelled)
        if (
            labelled
            or text
            or (suffix_of(source) in (".csv", ".tsv") and source.header is not False)
        ):
            raise
        return _read_lines(source, "plain", lambda line: (line, []), labelled)
    lines: list[int] = []
    columns: list[list[Any]] = [[] for _ in table.places]
    for numbers, parts in table.blocks():
        lines += numbers
        for column, part in zip(columns, parts, strict=True):
            column += as_cells(part)
    for line, cell in zip(lines, columns[0], strict=True):
        if not isinstance(cell, str):
            raise table.error(line, f"the text is a {type(cell).__name__}, not a string.")
    sets = (
        label_sets(columns[1], separator, lambda row, cause: table.error(lines[row], cause))
        if labelled
        else []
    )
    if labelled and not separator and table.names[table.places[1]] in _ANNIF_NAMES:
        sets = [[name.strip("<>") for name in names] for names in sets]
    table.tell(text=table.places[:1], labels=table.places[1:])
    return Texts(columns[0], sets)


def _table(source: Source, wanted: list[tuple[str, ...]], is_default: bool) -> Table:
    try:
        return Table(source, *wanted)
    except NoSuchColumn:
        with suppress(NoSuchColumn):
            if is_default and wanted[1:]:
                return Table(source, wanted[0], _ANNIF_NAMES)
        raise


def _read_lines(source: Source, name: str, parse: Callable[[str], Any], labelled: bool) -> Texts:
    texts, sets = [], []
    for number, line in enumerate(read_lines(source), 1):
        if line.strip():
            if (row := parse(line.rstrip("\n"))) is None:
                raise error_at(source, number, f"it is not in {name} form, as the first lines are.")
            texts.append(row[0].strip())
            sets.append(list(dict.fromkeys(map(nfc, row[1]))))
    source.tell(f"{source}: {len(texts):,} texts, one a line, in {name} form.")
    return Texts(texts, sets if labelled else [])
