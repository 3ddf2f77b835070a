"""bitkin dedupe"""

import argparse
import math
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array, Floats, Longs
from .._util.progress import counter
from .._util.threads import chunks
from ..io.files import Source
from ..io.tables import (
    Table,
    VectorColumn,
    as_cells,
    as_texts,
    holds_array,
    is_fps,
    nfc,
    read_ids,
    read_numbers,
    unguarded,
)
from ..search import FlatIndex
from ..storage import as_ids, new_ids
from ..vectors import STORES, VectorIndex, check_vectors
from ._files import read_dense, write_table
from ._hashes import add_hash_options, as_hashes, hash_column
from ._ids import IDS_HELP
from ._options import Args, add_command, refuse_flags
from ._records import Reading
from ._results import write_columns


class _Rows(NamedTuple):
    values: Array  # packed codes, or vectors
    ids: Array | None
    prefer: Any = None
    n_bits: int = 0


def register(commands: Any) -> None:
    parser = add_command(commands, "dedupe", dedupe, "numbers cells", threads=True)
    parser.add_argument("table", metavar="TABLE", type=Source, help="or a .npy file of vectors")
    add_hash_options(parser)
    parser.add_argument("--vectors", metavar="COLUMN", help="a table's column of lists of numbers")
    parser.add_argument("--id", metavar="COLUMN", help="default: the row, counted from 0")
    parser.add_argument("--ids", metavar="FILE", type=Source, help=f"for a .npy file: {IDS_HELP}")
    hint = "for hashes, bits that may differ (default: 0); for vectors, a distance such as 0.05"
    parser.add_argument("--radius", type=_radius, help=hint)
    parser.add_argument("--prefer", metavar="COLUMN", help="keep the highest (default: the first)")
    group = parser.add_argument_group("for vectors")
    group.add_argument("--metric", choices=["cosine", "euclidean"], help="default: cosine")
    group.add_argument("--recall", type=float, help="the share of pairs to find (default: 0.99)")
    group.add_argument("--store", choices=STORES, help="default: float32, which rounds nothing")


def _radius(text: str) -> float:
    try:
        if 0 <= (radius := float(text)) < math.inf:
            return radius
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number of at least 0, not {text!r}")


def dedupe(args: Args) -> None:
    """Print which row to keep in place of each, as CSV: id,keeper,distance."""
    is_array = holds_array(args.table)
    if is_fps(args.table):
        args.hash, args.id = hash_column(args, args.table), args.id or "id"
    _check_flags(args, is_array)
    rows = _of_array(args) if is_array else _of_table(args)
    keepers, distances = (_by_vectors if args.hash is None else _by_hashes)(rows, args)
    ids = np.arange(len(keepers)) if rows.ids is None else rows.ids
    write_table(["id", "keeper", "distance"], [])
    write_columns(ids, ids[keepers], distances)


def _check_flags(args: Args, is_array: bool) -> None:
    refuse = partial(refuse_flags, args)
    if is_array:
        if args.ids is None:
            refuse(f"names a column, but {args.table} is an array. Use --ids FILE.", "id")
        refuse(f"names a column, but {args.table} is an array. Leave it out.", "vectors", "prefer")
        refuse("names a column. For an array of codes, see 'bitkin index duplicates'.", "hash")
    else:
        refuse("is for an array. For a table, use --id COLUMN.", "ids")
        if (args.hash is None) == (args.vectors is None):
            raise ValueError("Say what to compare, with either --hash COLUMN or --vectors COLUMN.")
    if args.hash is not None:
        refuse("is for vectors, not hashes. Leave it out.", "metric", "recall", "store", "dtype")
        if (args.radius or 0) % 1:
            raise ValueError("For hashes, --radius counts bits. Give a whole number.")
        return
    refuse("is for hashes, not vectors. Leave it out.", "base", "bits", "bitorder")
    if args.radius is None:
        raise ValueError("Vectors need a --radius. For a cosine of at least 0.95, it is 0.05.")
    if args.recall is not None and not 0 < args.recall <= 1:
        raise ValueError(f"--recall must be above 0 and at most 1, not {args.recall:g}.")


def _of_array(args: Args) -> _Rows:
    vectors = read_dense(args.table)
    if vectors.dtype == np.uint64:
        raise ValueError(f"{args.table} holds packed codes. See 'bitkin index duplicates'.")
    if args.ids is None:
        return _Rows(vectors, None)
    return _Rows(
        vectors, new_ids(as_ids(read_ids(args.ids, str, len(vectors)), "ids"), len(vectors), 0)
    )


def _of_table(args: Args) -> _Rows:
    given = {
        "hashes": args.hash,
        "vectors": args.vectors,
        "ids": args.id,
        "preference": args.prefer,
    }
    roles = {role: given[role] for role in reversed(given) if given[role] is not None}
    wanted = ((name,) for name in roles.values())
    table = Table(args.table, *wanted, n_numeric=int("preference" in roles))
    places = dict(zip(roles, table.places, strict=True))
    lines: list[int] = []
    cells: dict[str, list[Any]] = {role: [] for role in roles}  # of vectors, whole blocks
    vectors_in = VectorColumn(table, places.get("vectors", 0))
    with counter(None, "reading", args.progress and "vectors" in roles, "rows") as advance:
        for numbers, columns in table.blocks():
            lines += map(int, numbers)
            for role, column in zip(roles, columns, strict=True):
                is_vector = role == "vectors"
                cells[role] += [vectors_in(numbers, column)] if is_vector else as_cells(column)
            advance(len(numbers))
    if "hashes" in roles:
        values, n_bits, _ = as_hashes(table, lines, cells["hashes"], args, args.bits, Reading())
    else:
        values, n_bits = _vectors(table, lines, cells["vectors"], args.metric), 0
    ids = None if args.id is None else _ids(table, lines, cells["ids"])
    prefer = None if args.prefer is None else _preference(table, lines, cells["preference"])
    table.tell(**{role: [places[role]] for role in given if role in places})
    return _Rows(values, ids, prefer, n_bits)


def _by_hashes(rows: _Rows, args: Args) -> tuple[Longs, Array]:
    codes, radius = rows.values, int(args.radius or 0)
    (index := FlatIndex(rows.n_bits)).add(codes)
    keepers = index.duplicate_groups(radius, prefer=rows.prefer, n_threads=args.threads)[1]
    return keepers, np.bitwise_count(codes ^ codes[keepers]).sum(axis=1)


def _by_vectors(rows: _Rows, args: Args) -> tuple[Longs, Array]:
    vectors, metric = rows.values, args.metric or "cosine"
    index = VectorIndex(
        vectors.shape[1], metric, store=args.store or "float32", verbose=args.progress
    )
    check_vectors(vectors, index.dim, metric, str(args.table))
    index.add(vectors, n_threads=args.threads)
    keepers = index.duplicate_groups(
        args.radius, prefer=rows.prefer, recall=args.recall or 0.99, n_threads=args.threads
    )[1]
    return keepers, _distances(vectors, keepers, metric)


def _distances(vectors: Array, keepers: Longs, metric: str) -> Floats:
    """Of each vector from its keeper. They come from differences, so a copy's is exactly 0."""
    distances = np.zeros(len(vectors), np.float32)
    dropped = np.flatnonzero(keepers != np.arange(len(keepers)))
    for part in chunks(len(dropped), 2**20 // vectors.shape[1]):
        rows = dropped[part]
        pairs = np.array([vectors[rows], vectors[keepers[rows]]], float)
        if metric == "cosine":
            pairs /= np.linalg.norm(pairs, axis=2, keepdims=True)
        squares = np.square(pairs[0] - pairs[1]).sum(axis=1)
        distances[rows] = squares / 2 if metric == "cosine" else np.sqrt(squares)
    return distances


def _vectors(table: Table, lines: list[int], blocks: list[Array], metric: str | None) -> Array:
    if not blocks:
        raise ValueError(f"{table.source} has no rows.")
    vectors = np.concatenate(blocks)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise table.error(lines[is_finite.argmin()], "its vector has a missing or infinite value.")
    if metric != "euclidean" and not (has_length := vectors.any(axis=1)).all():
        cause = "its vector is all zeros, which has no cosine with anything. Drop that row."
        raise table.error(lines[has_length.argmin()], cause)
    return vectors


def _ids(table: Table, lines: list[int], cells: list[Any]) -> Any:
    """As they were typed, since they may name files."""
    seen: dict[str, int] = {}
    ids = [*map(unguarded, as_texts(cells))] if table.dialect.separator else as_texts(cells)
    for line, name in zip(lines, map(nfc, ids), strict=True):
        if not name:
            raise table.error(line, "its id is empty.")
        if (first := seen.setdefault(name, line)) != line:
            raise table.error(line, f"the id {name[:60]!r} is also that of {table.where(first)}.")
    return np.array(ids, object)


def _preference(table: Table, lines: list[int], cells: list[Any]) -> Any:
    """Numbers, or dates as 2024-12-31, with any time."""
    if "" in cells:
        raise table.error(lines[cells.index("")], "it has no value to prefer it by.")
    texts = [*map(str, cells)]
    if all(text.isdecimal() and len(text) < 20 for text in texts):  # exact, unlike floats
        return np.array(texts, np.uint64)
    if texts[0][4:8:3] != "--":
        return read_numbers(table, lines, [texts])[:, 0]
    times = []
    for line, text in zip(lines, texts, strict=True):
        try:
            time = datetime.fromisoformat(text)
        except ValueError as error:
            raise table.error(line, f"{text[:40]!r} is not a date like 2024-12-31.") from error
        times.append(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
    return times
