"""The files that several commands read, and the CSV that they print."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import bitkin

from .._util.memory import fits_easily
from ..io.files import Source
from ..io.format import load
from ..io.tables import guarded, read_vectors

# A spreadsheet may be set to part cells at semicolons or tabs.
_NEEDS_QUOTES = re.compile(r'[,";\t\r\n]|^ | $')


def load_saved(path: str) -> Any:
    """A mapped file that someone overwrites would crash the command, so only a huge one is."""
    return load(path, mmap=not fits_easily(Path(path).stat().st_size))


def load_as(path: str, kind: Any, what: str) -> Any:
    """Load a saved object of this class."""
    if not isinstance(obj := load_saved(path), kind):
        raise ValueError(f"{path} holds a {type(obj).__name__}, but {what} is needed here.")
    return obj


def load_hasher(path: str, verbose: bool = False) -> Any:
    return load_as(path, bitkin.hashing.Hasher, "a hasher").set_params(verbose=verbose)


def columns_of(hasher: Any) -> list[str] | None:
    """Without a hasher, scikit-learn is not loaded."""
    return None if hasher is None else bitkin.hashing.noted_columns(hasher)


def read_dense(path: Source, columns: list[str] | None = None) -> Any:
    vectors = read_vectors(path, columns=columns)
    if not isinstance(vectors, np.ndarray):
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
    text = guarded(str(value))
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
