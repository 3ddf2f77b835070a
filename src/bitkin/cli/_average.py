"""bitkin average"""

import unicodedata
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._kernels.arrays import Array
from ..io.files import Source, atomic_write
from ..io.tables import read_grouped
from ._files import as_text, write_table
from ._options import Args, add_command
from ._outputs import access_for, check_not_input

_MOST_PLOTTED = 100
_ROLES = {
    "value": "raw values, one a row",
    "weight": "of each raw value",
    "successes": "with --trials, in place of --value",
    "trials": "how many tries the successes are of",
    "mean": "with --sd and --n, in place of --value",
    "sd": "the sample standard deviation",
    "n": "how many rows the mean is of",
}


def register(commands: Any) -> None:
    parser = add_command(commands, "average", average, "numbers")
    parser.add_argument("table", metavar="TABLE", type=Source, help="CSV, TSV, JSONL or Parquet")
    hint = "repeat it to group by several columns"
    parser.add_argument("--group", metavar="COLUMN", required=True, action="append", help=hint)
    parser.add_argument("--nested", action="store_true", help="each group leans on those before it")
    for role, hint in _ROLES.items():
        parser.add_argument(f"--{role}", metavar="COLUMN", help=hint)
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
    from ..averaging import Numbered, averaged, check_roles, values_of

    check_roles(roles := {r: name for r in _ROLES if (name := vars(args)[r]) is not None}, "--")
    if args.nested and args.similarity != "auto":
        raise ValueError("--nested finds its own similarity. Leave out --similarity.")
    table = read_grouped(args.table, [*roles.values()], args.group)
    given = dict(zip(roles, zip(roles.values(), table.values, strict=True), strict=True))
    values = values_of(given, table.place)
    found = averaged(
        [Numbered(*each) for each in table.groups], values, args.nested, args.level, args.similarity
    )
    if n_skipped := found.n_rows_left_out():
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
    from matplotlib.figure import Figure

    order = np.argsort(found.results["estimate"])
    shown = order[
        np.linspace(0, len(order) - 1, min(len(order), _MOST_PLOTTED)).round().astype(int)
    ]
    counts, means, estimates, _, low, high = (each[shown] for each in found.results.values())
    places = np.arange(len(shown))
    figure = Figure(figsize=(7, 1.8 + 0.15 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(places, low, high, alpha=0.25, linewidth=6, label=f"{100 * args.level:g}% interval")
    arrow = {"arrowstyle": "->", "color": "grey", "linewidth": 0.7, "shrinkA": 1, "shrinkB": 2}
    for place in places[counts > 0]:
        axes.annotate("", (estimates[place], place), (means[place], place), arrowprops=arrow)
    axes.plot(means, places, "o", color="grey", fillstyle="none", markersize=4, label="raw mean")
    axes.plot(estimates, places, "o", markersize=4, label="estimate")
    titles = [" / ".join(str(names[i]) for names in found.names)[-40:] for i in shown]
    labels = [f"{title} ({count:,.10g})" for title, count in zip(titles, counts, strict=True)]
    axes.set_yticks(places, labels, fontsize=7, parse_math=False)
    axes.set_ylim(-1, len(shown))
    axes.set_xlabel(what, parse_math=False)
    some = f": {len(shown)} of {len(order):,}, spread evenly" * (len(shown) < len(order))
    axes.set_ylabel(f"{' / '.join(args.group)} (count){some}", parse_math=False)
    figure.legend(loc="outside upper center", ncols=3)
    with atomic_write(args.plot, access_for(args)) as file:
        figure.savefig(file, format=Path(args.plot).suffix[1:].lower(), dpi=100)
