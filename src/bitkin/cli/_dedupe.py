"""bitkin dedupe"""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..io.files import Source
from ..io.tables import Numbers, Table, as_cells, as_names
from ..search import FlatIndex
from ._files import write_table
from ._hashes import add_hash_options, as_hashes
from ._options import Args, add_command, not_negative
from ._results import write_columns


def register(commands: Any) -> None:
    parser = add_command(commands, "dedupe", dedupe, threads=True)
    parser.add_argument("table", metavar="TABLE", type=Source)
    add_hash_options(parser, required=True)
    parser.add_argument("--id", metavar="COLUMN", help="default: the row, counted from 0")
    parser.add_argument(
        "--radius", type=not_negative, default=0, help="bits that may differ (default: 0)"
    )
    parser.add_argument("--prefer", metavar="COLUMN", help="keep the highest (default: the first)")


def dedupe(args: Args) -> None:
    """Print which row to keep in place of each, as CSV: id,keeper,distance."""
    roles = {"hashes": args.hash, "ids": args.id, "preference": args.prefer}
    roles = {role: name for role, name in roles.items() if name is not None}
    table = Table(args.table, *((name,) for name in roles.values()))
    lines: list[int] = []
    cells: dict[str, list[Any]] = {role: [] for role in roles}
    for numbers, columns in table.blocks():
        lines += numbers
        for role, column in zip(roles, columns, strict=True):
            cells[role] += as_cells(column)
    codes, n_bits = as_hashes(table, lines, cells["hashes"], args.base, args.bits)
    ids = _ids(table, lines, cells["ids"]) if args.id is not None else np.arange(len(codes))
    prefer = None if args.prefer is None else _preference(table, lines, cells["preference"])
    table.tell(**{role: [place] for role, place in zip(roles, table.places, strict=True)})
    (index := FlatIndex(n_bits)).add(codes)
    keepers = index.duplicate_groups(args.radius, prefer=prefer, n_threads=args.threads)[1]
    write_table(["id", "keeper", "distance"], [])
    write_columns(ids, ids[keepers], np.bitwise_count(codes ^ codes[keepers]).sum(axis=1))


def _ids(table: Table, lines: list[int], cells: list[Any]) -> Any:
    """As they were typed, since they may name files."""
    seen: dict[str, int] = {}
    for line, name in zip(lines, as_names(cells), strict=True):
        if not name:
            raise table.error(line, "its id is empty.")
        if (first := seen.setdefault(name, line)) != line:
            raise table.error(line, f"the id {name[:60]!r} is also that of {table.where(first)}.")
    return np.array([*map(str, cells)], object)


def _preference(table: Table, lines: list[int], cells: list[Any]) -> Any:
    """Numbers, or dates as 2024-12-31, with any time."""
    if "" in cells:
        raise table.error(lines[cells.index("")], "it has no value to prefer it by.")
    texts = [*map(str, cells)]
    if all(text.isdecimal() and len(text) < 20 for text in texts):  # exact, unlike floats
        return np.array(texts, np.uint64)
    if texts[0][4:8:3] != "--":
        return Numbers(table).of_cells(lines, texts)
    times = []
    for line, text in zip(lines, texts, strict=True):
        try:
            time = datetime.fromisoformat(text)
        except ValueError as error:
            raise table.error(line, f"{text[:40]!r} is not a date like 2024-12-31.") from error
        times.append(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
    return times
