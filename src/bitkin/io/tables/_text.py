"""The lines of text files, and the cells of single lines."""

import importlib.util
import io
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..files import FileFormatError, PathLike, open_bytes

MAX_LINE_CHARACTERS = 2**24
SEPARATORS = "\t;|,"
_HEAD_CHARACTERS, _HEAD_LINES = 2**16, 12  # a file's head has at least so many of each
_BINARY = {
    b"\x89HDF": "an HDF5 file",
    b"\x80[\2-\5]": "a pickle, which is never loaded",
    b"SQLite format": "an SQLite database",
    b"PK\3\4": "a zip archive, as .xlsx and .pt files are",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "gzipped, though its name does not end in .gz",
    b"BZh\\d1AY|\xfd7zXZ|\\(\xb5/\xfd": "compressed by bzip2, xz or zstd",
    b"ORC|Obj\1|FEA1": "an ORC, Avro or Feather 1 file",
    b"...\0{5}{": "a safetensors or .bitkin file",
    b"\x93NUMPY": "a NumPy array, and a table is needed here",
    b"\\d+ \\d+\n.*[\1-\10]": "in word2vec's binary form",
    b"(?!\xff\xfe|\xfe\xff).*[\1-\10]": "a binary file",
}

Row = tuple[int, list[str]]  # the line's number, and its cells

nfc = partial(unicodedata.normalize, "NFC")

# A copy of Python's CSV parser, since its limit on a cell's length is shared by all its users.
_spec: Any = importlib.util.find_spec("_csv")
_spec.loader.exec_module(_csv := importlib.util.module_from_spec(_spec))
_csv.field_size_limit(2 * MAX_LINE_CHARACTERS)


def error_at(path: PathLike, line: int, cause: str) -> FileFormatError:
    return FileFormatError(f"{path}, line {line}: {cause}")


def read_chunks(path: PathLike, size: int = 2**13) -> Iterator[str]:
    """Whole lines, each with its "\\n", of a UTF-8 file, gzipped if its name ends in `.gz`."""
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            number = 1
            while text := file.read(size) + (rest := file.readline(MAX_LINE_CHARACTERS)):
                if "\0" in text:
                    line = number + text.count("\n", 0, text.index("\0"))
                    raise _not_text(path, f"{path}, line {line}: it")
                number += text.count("\n")
                if len(rest) == MAX_LINE_CHARACTERS:
                    raise error_at(path, number, f"it has over {MAX_LINE_CHARACTERS:,} characters.")
                yield text if text[-1] == "\n" else text + "\n"
    except UnicodeDecodeError as error:
        raise _not_text(path, str(path)) from error


def _not_text(path: PathLike, where: str) -> FileFormatError:
    with open_bytes(path) as file:
        start = file.read(2000)
    for mark, name in _BINARY.items():
        if re.match(mark, start, re.S):
            formats = "a table as CSV, JSON Lines or Parquet, or an array as .npy"
            return FileFormatError(f"{path} is {name}. Save {formats}.")
    return FileFormatError(f"{where} is not UTF-8 text. Save the file as UTF-8.")


def read_lines(path: PathLike) -> Iterator[str]:
    for chunk in read_chunks(path):
        yield from io.StringIO(chunk)


def head_of(path: PathLike) -> list[str]:
    """The first lines, from which all is decided."""
    lines: list[str] = []
    for chunk in read_chunks(path, _HEAD_CHARACTERS):
        lines += io.StringIO(chunk)
        if len(lines) >= _HEAD_LINES:
            break
    return lines


def split_lines(lines: list[str], separator: str, quotes: bool) -> Iterator[Row]:
    """Rows with all their cells, even empty ones at the end. A blank row has none."""
    if separator == " ":
        rows: Any = ([*filter(None, line.strip(" \t\n").split(" "))] for line in lines)
        yield from enumerate(rows, 1)
        return
    rows = _csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=3 * (not quotes))
    number = 1
    for cells in rows:
        yield number, [cell.strip(" \t") for cell in cells]
        number = rows.line_num + 1


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)]


def cells_of(line: str, separator: str, quotes: bool = True) -> list[str]:
    return trimmed(next(split_lines([line], separator, quotes))[1])


def separator_of(lines: list[str]) -> str:
    """The separator that splits the most lines; on a tie, the least likely to be part of a cell."""
    unquoted = re.sub(r'"[^"]*+"|"\Z', "x", "".join(lines)).split("\n")[:200]
    votes = {mark: sum(mark in line.strip(" ") for line in unquoted) for mark in SEPARATORS}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else ","
