"""The files that several commands read, and the CSV that they print."""

import csv
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bitkin

from ..io.files import check_writable
from ..io.format import load


def check_output(output: str, *inputs: str | None) -> None:
    """Before any long work: the output can be written, and is not an input."""
    target = check_writable(output)
    if any(path and Path(path).resolve() == target for path in inputs):
        raise ValueError(f"{output} is also an input. Write to another file.")


def load_with(path: str, method: str, what: str, *, mmap: bool = False) -> Any:
    """Load a saved object that has this method."""
    obj = load(path, mmap=mmap)
    if not hasattr(obj, method):
        raise ValueError(f"{path} holds a {type(obj).__name__}, but {what} is needed here.")
    return obj


def load_hasher(path: str, verbose: bool = False) -> Any:
    return load_with(path, "encode", "a hasher").set_params(verbose=verbose)


def columns_of(hasher: Any) -> list[str] | None:
    """Without a hasher, scikit-learn is not loaded."""
    return None if hasher is None else bitkin.hashing.noted_columns(hasher)


def write_table(header: Sequence[str] | None, rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if header:
        writer.writerow(header)
    writer.writerows(rows)


def as_text(value: object) -> object:
    """Keep a user's text from being run as a formula when a spreadsheet opens our CSV."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
