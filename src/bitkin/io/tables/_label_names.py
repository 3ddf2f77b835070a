"""The names of labels."""

import re

from ..files import FileFormatError, PathLike, Source
from ._records import record_form
from ._table import Table
from ._text import nfc, read_lines

_LABELS = "id", "uri", "label", "tag", "subject"
# The whole title of a column of names, with any number or language: never label_id or namespace.
_NAMES = re.compile(
    r"(?i)(skos:)?(pref|alt|label|tag|subject)?[-_ ]?(name|label|synonym)s?"
    r"([-_ ]?\d+|[-_ @](?!id|ix|no|nr)[a-z]{2})?"
)


def read_names(path: PathLike) -> dict[str, list[str]]:
    """From a table with a column of labels and columns of names, or from lines of a label, a tab
    and a name, as Annif's are. A label may have several rows, and | parts synonyms."""
    source = Source.of(path)
    names: dict[str, list[str]] = {}
    for label, *cells in _rows(source):
        texts = (
            text
            for cell in cells
            for text in (cell if isinstance(cell, list) else str(cell).split("|"))
        )
        if key := nfc(str(label)):
            names.setdefault(key, []).extend(
                nfc(str(text).strip()) for text in texts if str(text).strip()
            )
    names = {label: given for label, given in names.items() if given}
    if not names:
        raise FileFormatError(f"{source} names no label. It needs the columns id and name.")
    return names


def _rows(source: Source) -> list[tuple[object, ...]]:
    for table in filter(None, (Table.headed(source, (label,)) for label in _LABELS)):
        (first,) = table.places
        # A name may be such a word too, so a header must also have a column of names.
        if others := [p for p, n in enumerate(table.names) if p != first and _NAMES.fullmatch(n)]:
            labels, *names = table.columns([first, *others])[1]
            table.tell(labels=[first], names=others)
            if table.names[first].lower() == "uri":
                labels = [str(label).strip("<>") for label in labels]
            return [*zip(labels, *names, strict=True)]
    lines = [] if record_form(source) else read_lines(source)
    rows = [[*map(str.strip, line.split("\t"))] for line in lines if "\t" in line.strip()]
    source.tell(f"{source}: {len(rows):,} lines of a label and its name.")
    # Annif's third column is a notation, and its URIs are in angle brackets.
    return [(row[0].strip("<>"), row[1]) if row[0][:1] == "<" else (*row,) for row in rows]
