"""Tables whose cells have types: JSON Lines, Feather, and Parquet in a file or a folder.

A field of a nested record is a column of its own, called "record.field".
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..files import FileFormatError, PathLike, Source, open_unpacked, starts_with, suffix_of
from ._cells import Block
from ._dialect import Dialect, column_at
from ._text import error_at, head_of, read_lines

BLOCK_CELLS = 2**18
# Numbers stay as typed.
_parse_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def record_form(path: PathLike) -> str | None:
    """None for a text table."""
    if Path(path).is_dir() or starts_with(path, b"PAR1") or suffix_of(path) == ".parquet":
        return "Parquet"
    if starts_with(path, b"ARROW1", b"\xff\xff\xff\xff"):
        return "Feather"
    first = next((line for line in read_lines(path) if line.strip()), "")
    is_json = suffix_of(path) in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\{\s*"', first)
    return "JSON Lines" if is_json else None


def record_dialect(source: Source, form: str) -> Dialect:
    if form == "JSON Lines":
        head = islice(_records(source), len(head_of(source)))
        names = dict.fromkeys(name for _, record in head for name in record)
        nests = {name.rpartition(".")[0] for name in names}  # which are null in some records
        return Dialect(form, [name for name in names if name not in nests - {""}], decimal=".")
    part, partitions = _parts(source)[0]
    with _opened(part, form) as file:
        schema = file.schema_arrow if form == "Parquet" else file.schema
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        own = [name for field in schema for name in _leaves(field)]
    return Dialect(form, [*own, *(n for n in partitions if n not in own)], indexes=indexes)


def _records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(read_lines(source), 1):
        if text.isspace():
            continue
        try:
            if isinstance(record := _parse_json(text), dict):
                yield line, _flat(record) if text.count("{") > 1 else record
                continue
            cause = "it is not a JSON object."
        except (json.JSONDecodeError, RecursionError) as error:
            cause = f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})."
        raise error_at(source, line, f"{cause} Each line must be one whole object.")


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, cell in record.items():
        cells |= _flat(cell, f"{prefix}{name}.") if type(cell) is dict else {prefix + name: cell}
    return cells


def json_blocks(source: Source, columns: list[tuple[str, ...]], required: bool) -> Iterator[Block]:
    """Each column is its usual name, and then any others. Some writers leave out a null's key."""

    def cell_of(line: int, record: dict[str, Any], names: Any) -> Any:
        if (place := column_at(source, line, keys := [*record], names)) is None and required:
            raise error_at(source, line, f"it has no key {names[0]!r}. It has {keys[:20]}.")
        return None if place is None else record[keys[place]]

    records = _records(source)
    while block := [*islice(records, max(1, min(1024, BLOCK_CELLS // len(columns))))]:
        cells = [
            [r[names[0]] if names[0] in r else cell_of(line, r, names) for line, r in block]
            for names in columns
        ]
        yield [line for line, _ in block], cells


def _parts(source: Source) -> list[tuple[PathLike, dict[str, str]]]:
    """Each file, with the values that Hive's folders, such as year=2024, give all its rows."""
    if not (folder := Path(source)).is_dir():
        return [(source, {})]
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    names = [name for name in names if not re.search(r"(^|/)(\.|_[^=/]*(/|$))", name)]
    if not names:
        raise FileFormatError(f"{source} is a folder with no Parquet file in it.")
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    keys = (re.findall(r"([^/=]+)=([^/]*)/", name) for name in names)
    partitions = [
        {k: unquote(v.replace("__HIVE_DEFAULT_PARTITION__", "")) for k, v in each} for each in keys
    ]
    return [(folder / name, each) for name, each in zip(names, partitions, strict=True)]


@contextmanager
def _opened(path: PathLike, form: str) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet

    with open_unpacked(path) as file:
        try:
            if form == "Parquet":
                yield pa.parquet.ParquetFile(file)
            else:
                yield (pa.ipc.open_file if starts_with(path, b"ARROW1") else pa.ipc.open_stream)(
                    file
                )
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
            raise FileFormatError(f"{path} cannot be read as {form}: {error}") from error


def _leaves(field: Any) -> list[str]:
    is_record = str(field.type).startswith("struct")
    return (
        [name for part in field.flatten() for name in _leaves(part)] if is_record else [field.name]
    )


def arrow_blocks(source: Source, form: str, names: list[str]) -> Iterator[Block]:
    import pyarrow as pa

    n_rows = 0
    for part, partitions in _parts(source):
        with _opened(part, form) as file:
            for batch in _batches(file, form, {*names}):
                table = pa.Table.from_batches([batch])
                while any(map(pa.types.is_struct, table.schema.types)):
                    table = table.flatten()
                own = {
                    n: _plain(c.chunk(0))
                    for n, c in zip(table.column_names, table.columns, strict=True)
                }
                columns = [
                    own[n] if n in own else pa.repeat(partitions[n], len(batch)) for n in names
                ]
                yield range(n_rows, n_rows := n_rows + len(batch)), columns


def _batches(file: Any, form: str, names: set[str]) -> Iterator[Any]:
    schema = file.schema_arrow if form == "Parquet" else file.schema
    fields = [field for field in schema if not names.isdisjoint(_leaves(field))] or [schema[0]]
    has_vectors = any(field.type.num_fields or "binary" in str(field.type) for field in fields)
    size = 2048 if has_vectors else max(2048, BLOCK_CELLS // len(fields))
    taken = [field.name for field in fields]
    if form == "Parquet":
        yield from file.iter_batches(size, columns=taken)
        return
    is_stream = not hasattr(file, "get_batch")
    for batch in file if is_stream else map(file.get_batch, range(file.num_record_batches)):
        yield from (batch.select(taken).slice(at, size) for at in range(0, len(batch), size))


def _plain(column: Any) -> Any:
    """Without a dictionary, a view or an extension type, which few of Arrow's functions take."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    wider = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return column.cast(wider[str(column.type)]) if str(column.type) in wider else column
