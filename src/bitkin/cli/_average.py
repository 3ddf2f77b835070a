"""bitkin average"""

import unicodedata
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from ..io.files import Source, atomic_write
from ..io.tables import nfc, read_grouped
from ._files import as_text, write_table
from ._options import Args, add_command, positive
from ._outputs import access_for, check_not_input

_ROLES = {
    "value": "raw values, one a row",
    "weight": "each raw value's precision, on any scale",
    "successes": "with --trials, in place of --value",
    "trials": "how many tries the successes are of",
    "mean": "with --sd and --n, or with --std-error, in place of --value",
    "sd": "the sample standard deviation",
    "n": "how many rows the mean is of, or how often the value is repeated",
    "std_error": "that of the mean",
    "events": "with --exposure, in place of --value",
    "exposure": "the time or population in which the events came",
}


def register(commands: Any) -> None:
    parser = add_command(commands, "average", average, "numbers")
    parser.add_argument("table", metavar="TABLE", type=Source, help="CSV, TSV, JSONL or Parquet")
    hint = "repeat it to group by several columns"
    parser.add_argument("--group", metavar="COLUMN", required=True, action="append", help=hint)
    parser.add_argument("--nested", action="store_true", help="each group leans on those before it")
    for role, hint in _ROLES.items():
        parser.add_argument(f"--{role.replace('_', '-')}", metavar="COLUMN", help=hint)
    repeated: dict[str, Any] = {"metavar": "COLUMN", "action": "append", "default": []}
    parser.add_argument("--adjust-for", **repeated, help="a covariate: numbers or categories")
    parser.add_argument("--crossed", **repeated, help="other groups, such as raters")
    parser.add_argument("--arm", metavar="COLUMN", help="estimate the other arm less the control")
    parser.add_argument("--control", metavar="VALUE", help="with --arm")
    parser.add_argument("--top", type=positive, metavar="K", help="add p_top, for the K highest")
    parser.add_argument("--similarity", choices=["auto", "constant", "minimax"], default="auto")
    parser.add_argument(
        "--level", type=float, default=0.95, help="of the intervals (default: 0.95)"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="also draw the result, as .png, .svg or .pdf"
    )


def average(args: Args) -> None:
    """Print each group's estimated mean as CSV: group,count,mean,estimate,std_error,low,high."""
    if args.plot:
        check_not_input(args.plot, args.table)
        if Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"{args.plot} must end in .png, .svg or .pdf.")
        if find_spec("matplotlib") is None:
            raise ValueError("--plot needs matplotlib. Install bitkin with its 'plot' extra.")
    found, roles = _averaged(args)
    if n_skipped := found.n_rows_left_out:
        warnings.warn(f"Rows skipped for an empty cell: {n_skipped:,}.", stacklevel=1)
    for names in found.names:
        _warn_of_spellings(names)
    if args.plot:
        _plot(args, found, roles.get("value") or roles.get("mean") or " / ".join(roles.values()))
    numbers = np.column_stack([*found.results.values()]).tolist()
    write_table(
        [*(map(as_text, args.group) if args.group[1:] else ["group"]), *found.results],
        (
            [*map(as_text, names), *(f"{x:.15g}" if x == x else "" for x in row)]
            for *names, row in zip(*found.names, numbers, strict=True)
        ),
    )


def _averaged(args: Args) -> tuple[Any, dict[str, Any]]:
    from ..averaging import (
        Arms,
        Numbered,
        Term,
        averaged,
        check_other_column,
        check_roles,
        values_of,
    )

    check_roles(roles := {r: name for r in _ROLES if (name := vars(args)[r]) is not None}, "--")
    if (args.nested or args.adjust_for or args.crossed) and args.similarity != "auto":
        flag = "--nested" if args.nested else "An adjustment"
        raise ValueError(f"{flag} finds its own similarity. Leave out --similarity.")
    if (args.arm is None) != (args.control is None):
        raise ValueError("Give both --arm and --control, or neither.")
    if args.arm and (args.adjust_for or args.crossed):
        raise ValueError(
            "--arm compares the arms as they are. Leave out --adjust-for and --crossed."
        )
    others = {
        "crossed": args.crossed,
        "arm": [args.arm] * bool(args.arm),
        "adjust_for": args.adjust_for,
    }
    for role, names in others.items():
        for name in names:
            check_other_column(name, role, args.group, roles, "--")
    groups = [*args.group, *args.crossed, *others["arm"]]
    table = read_grouped(args.table, [*roles.values()], groups, args.adjust_for)
    given = dict(zip(roles, zip(roles.values(), table.values, strict=True), strict=True))
    columns, n = [Numbered(*each) for each in table.groups], len(args.group)
    terms = [Term.of(*pair, True) for pair in zip(args.crossed, columns[n:], strict=False)]
    for name, column in zip(args.adjust_for, table.covariates, strict=True):
        terms.append(
            Term.of(name, Numbered(*column) if isinstance(column, tuple) else column, False)
        )
    options: dict[str, Any] = {"terms": terms, "top": args.top, "similarity": args.similarity}
    options["arms"] = args.arm and Arms(args.arm, columns[-1], nfc(args.control.strip()))
    return averaged(
        columns[:n], values_of(given, table.place), args.nested, args.level, **options
    ), roles


def _warn_of_spellings(names: Array) -> None:
    """Ids may differ in no more than this, so the groups are not joined."""
    first: dict[str, str] = {}
    for name in map(str, names):
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            message = f"{other!r} and {name!r} are two groups. If they are one, spell them alike."
            warnings.warn(message, stacklevel=1)
            break


def _plot(args: Args, found: Any, what: str) -> None:
    from ..averaging import drawn

    names = dict(zip(args.group, found.names, strict=True))
    figure = drawn(names, found.results, int(np.clip(args.top or 0, 30, 100)))
    figure.axes[0].set_xlabel(f"{what}, with {100 * args.level:g}% intervals", parse_math=False)
    with atomic_write(args.plot, access_for(args)) as file:
        figure.savefig(file, format=Path(args.plot).suffix[1:].lower(), dpi=100)
