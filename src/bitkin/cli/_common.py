"""Options, files and output that several commands share."""

import argparse
import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import bitkin

from ..io.files import check_writable
from ..io.format import load

Args = argparse.Namespace


def add_command(
    commands: Any, name: str, run: Callable[[Args], None], *, threads: bool = False
) -> argparse.ArgumentParser:
    """Add a command, described by the docstring of `run`."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    switch, hint = argparse.BooleanOptionalAction, "show progress bars (default: on a terminal)"
    parser.add_argument("--progress", action=switch, default=sys.stderr.isatty(), help=hint)
    if threads:
        parser.add_argument("--threads", type=positive, metavar="N", help="default: every CPU")
    return parser


def add_group(commands: Any, name: str, description: str) -> Any:
    parser = commands.add_parser(name, help=description, description=description)
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def not_negative(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 0, not {text!r}")
    return int(text)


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
