"""What the commands' options share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from ..io.files import Source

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
    if name not in ("demo", "info", "duplicates"):
        add_table_options(parser)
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


class Once(argparse.Action):
    """In place of argparse's default action, which keeps only the last of a repeated option."""

    def __call__(self, parser: Any, args: Args, value: Any, option: str | None = None) -> None:
        given = vars(args).setdefault("_given", {})
        if given.setdefault(self.dest, value) != value:
            parser.error(f"{option} is given twice, and takes one value")
        setattr(args, self.dest, value)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a table that could be read in two ways")
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="where 1,234 is in doubt"
    )
    group.add_argument("--no-quotes", action="store_true", help="quotation marks are only text")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="above vectors")
    group.add_argument("--drop", action="append", default=[], metavar="COLUMN", help="no feature")
    group.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="a feature")


def apply_table_options(args: Args, tell: Callable[[str], object]) -> None:
    """To each file that the command reads. A column of labels is never a feature."""
    for source in vars(args).values():
        if isinstance(source, Source):
            source.quotes, source.header, source.decimal = (
                not args.no_quotes,
                args.header,
                args.decimal,
            )
            source.drop = [*args.drop, *filter(None, [getattr(args, "column", None)])]
            source.keep, source.mapped, source.tell = args.keep, False, tell
