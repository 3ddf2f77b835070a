"""What the commands' options share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from ..io.files import Source, suffix_of
from ..io.tables import Table, holds_array, nfc

Args = argparse.Namespace

_COLUMNS = {"action": "append", "metavar": "COLUMN"}
_DTYPES = "float16", "float32", "float64", "int8", "uint8"
# Each flag, with the kinds of input that heed it.
_TABLE_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--decimal": ("vectors numbers", {"choices": ".,", "help": "where 1,234 is in doubt"}),
    "--no-quotes": (
        "vectors numbers ids texts",
        {"action": "store_true", "default": None, "help": "quotation marks are only text"},
    ),
    "--header": (
        "vectors ids lines",
        {"action": argparse.BooleanOptionalAction, "help": "whether the first row is one"},
    ),
    "--drop": ("vectors", _COLUMNS | {"help": "it is no feature"}),
    "--keep": ("vectors", _COLUMNS | {"help": "it is a feature, or holds the vectors"}),
    "--dtype": ("vectors cells", {"choices": _DTYPES, "help": "of vectors in bytes or base64"}),
    "--id": ("ids", {"metavar": "COLUMN", "help": "the column of ids"}),
}


def add_command(
    commands: Any, name: str, run: Callable[[Args], None], reads: str = "", threads: bool = False
) -> argparse.ArgumentParser:
    """Add a command, described by the docstring of `run`. `reads` has the kinds of text input."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    switch, hint = argparse.BooleanOptionalAction, "show progress bars (default: on a terminal)"
    parser.add_argument("--progress", action=switch, default=sys.stderr.isatty(), help=hint)
    if threads:
        parser.add_argument("--threads", type=positive, metavar="N", help="default: every CPU")
    group = parser.add_argument_group("for a table that could be read in two ways")
    for flag, (kinds, options) in _TABLE_FLAGS.items():
        if {*kinds.split()} & {*reads.split()}:
            group.add_argument(flag, **options)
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


def refuse_flags(args: Args, cause: str, *names: str) -> None:
    for name in names:
        if (value := getattr(args, name, None)) is not None and (
            value is not False or name == "header"
        ):
            no = "no-" * (value is False)
            raise ValueError(f"--{no}{name.replace('_', '-')} {cause}")


def apply_table_options(args: Args, tell: Callable[[str], object]) -> None:
    """To each file that the command reads. A column of labels or ids is never a feature."""
    get = vars(args).get
    sources = [each for each in vars(args).values() if isinstance(each, Source)]
    for source in sources:
        source.quotes, source.header = not get("no_quotes"), get("header")
        source.decimal, source.dtype, source.id_column = get("decimal"), get("dtype"), get("id")
        source.drop = [*(get("drop") or ()), *filter(None, [get("column"), get("id")])]
        source.keep, source.mapped, source.tell = get("keep") or (), None, tell
    flags = "decimal", "no_quotes", "header", "drop", "dtype"
    if any(get(flag) is not None for flag in flags) and all(map(holds_array, sources)):
        refuse_flags(args, "is for a table, and this command was given none.", *flags)
    if not (get("ids") or get("allowed") or get("table")):
        refuse_flags(args, "names a column of --ids or --allowed. Add that file.", "id")
    if named := [*(get("drop") or ()), *(get("keep") or ())]:
        _check_columns(named, [*filter(None, map(get, ("vectors", "queries", "codes")))])


def _check_columns(names: list[str], sources: list[Source]) -> None:
    if any(suffix_of(source) == ".npz" for source in sources):
        return
    known = [name for source in sources if not holds_array(source) for name in Table(source).names]
    for name in names:
        if nfc(name).casefold() not in {nfc(each).casefold() for each in known}:
            raise ValueError(f"No table of vectors has a column {name!r}. They have {known[:20]}.")
