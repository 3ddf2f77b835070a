"""The `bitkin` command. Each module here adds one command, and imports what it needs to run."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from .. import __version__
from ..io.files import locked
from . import _average, _dedupe, _demo, _hash, _index, _info, _tag, _vectors
from ._options import Once, apply_table_options
from ._outputs import output_of

__all__ = ["main"]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def _report(message: object, *_: object, **__: object) -> None:
    print("bitkin:", *str(message).split(), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for a mistake of the user's."""
    parser = _Parser(
        prog="bitkin", description="Search vectors and codes, tag items, and average groups."
    )
    parser.add_argument("--version", action="version", version=f"bitkin {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _demo, _info, _vectors, _hash, _index, _dedupe, _tag, _average:
        module.register(commands)
    args = parser.parse_args(argv)
    was_read: list[str] = []  # said at the end, so that a mistake stays one line
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = _report
            apply_table_options(args, _report if args.progress else was_read.append)
            with locked(output) if (output := output_of(args)) else nullcontext():
                args.run(args)
        print(end="", flush=True)
        if was_read:
            _report(" ".join(was_read))
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        _report(f"{error.filename}: {error.strerror}." if error.filename else error)
        return 2
    except MemoryError as error:
        _report(f"Out of memory. {error}")
        return 2
    except (ValueError, TypeError) as error:
        _report(error)
        return 2
    return 0
