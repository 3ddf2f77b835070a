"""The files that several commands read, and the CSV that they print."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bitkin

from .._util.memory import fits_easily
from ..io.files import PathLike, Source, check_writable
from ..io.format import load
from ..io.tables import read_vectors

_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r]|\s*+[-=+@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet may be set to part cells at semicolons or tabs.
_NEEDS_QUOTES = re.compile(r'[,";\t\r\n]')


def check_output(output: str, *inputs: PathLike | None) -> None:
    """Before any long work: the output can be written, and is not an input."""
    target = check_writable(output)
    if target.exists() and any(p and Path(p).exists() and target.samefile(p) for p in inputs):
        raise ValueError(f"{output} is also an input. Write to another file.")


def load_saved(path: str) -> Any:
    """A mapped file that someone overwrites would crash the command, so only a huge one is."""
    return load(path, mmap=not fits_easily(Path(path).stat().st_size))


def load_with(path: str, method: str, what: str) -> Any:
    """Load a saved object that has this method."""
    if not hasattr(obj := load_saved(path), method):
        raise ValueError(f"{path} holds a {type(obj).__name__}, but {what} is needed here.")
    return obj


def load_hasher(path: str, verbose: bool = False) -> Any:
    return load_with(path, "encode", "a hasher").set_params(verbose=verbose)


def columns_of(hasher: Any) -> list[str] | None:
    """Without a hasher, scikit-learn is not loaded."""
    return None if hasher is None else bitkin.hashing.noted_columns(hasher)


def read_dense(path: Source, columns: list[str] | None = None) -> Any:
    vectors = read_vectors(path, columns=columns)
    if hasattr(vectors, "toarray"):
        raise ValueError(f"{path} is sparse, but dense vectors are needed. Save it as .npy.")
    return vectors


def write_table(header: Sequence[object] | None, rows: Iterable[Iterable[object]]) -> None:
    """A user's text must have been through `as_text`."""
    if sys.stdout is None:
        raise ValueError("Standard output is closed, so there is nowhere to print the table.")
    for part in [header] if header else [], rows:
        sys.stdout.writelines(",".join(map(str, row)) + "\n" for row in part)


def as_text(value: object) -> str:
    """One cell of CSV, which a spreadsheet will not run as a formula."""
    if _FORMULA.match(text := str(value)) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
