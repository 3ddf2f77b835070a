"""What the commands' options share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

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
