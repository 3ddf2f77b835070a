"""The names of labels."""

from ..files import FileFormatError, PathLike, Source
from ._arrays import is_parquet
from ._cells import as_cells
from ._table import NoSuchColumn, Table, head_of, is_json
from ._text import nfc, read_rows

_LABELS = "id", "uri", "label", "tag", "subject"
_NAMES = "name", "label", "preflabel", "synonym", "altlabel"  # how their columns' titles start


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
    try:
        table = next(filter(None, (_with(source, label) for label in _LABELS)))
    except StopIteration:
        return _without_header(source)
    (first,) = table.places
    others = [p for p, n in enumerate(table.names) if p != first and n.lower().startswith(_NAMES)]
    rows = [
        row
        for _, columns in table.blocks([first, *others])
        for row in zip(*map(as_cells, columns), strict=True)
    ]
    table.tell(labels=[first], names=others)
    return (
        [(str(row[0]).strip("<>"), *row[1:]) for row in rows]
        if table.names[first] == "uri"
        else rows
    )


def _with(source: Source, label: str) -> Table | None:
    """A name may be such a word too, so a header must also have a column of names."""
    try:
        table = Table(source, (label,))
    except NoSuchColumn:
        return None
    titles = [name.lower() for place, name in enumerate(table.names) if place != table.places[0]]
    return table if any(title.startswith(_NAMES) for title in titles) else None


def _without_header(source: Source) -> list[tuple[object, ...]]:
    if is_parquet(source) or is_json(source) or not any("\t" in line for line in head_of(source)):
        return []
    rows = [cells for _, cells in read_rows(source.changed(quotes=False), "\t") if cells]
    source.tell(f"{source}: {len(rows):,} lines of a label and its name.")
    # Annif's third column is a notation, and its URIs are in angle brackets.
    return [
        (label.strip("<>"), *cells[:1]) if label[:1] == "<" else (label, *cells)
        for label, *cells in rows
    ]
