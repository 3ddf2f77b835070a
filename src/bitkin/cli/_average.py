"""bitkin average"""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import bitkin

from ..io.files import atomic_write
from ..io.tables import read_grouped
from ._files import as_text, check_output, write_table
from ._options import Args, add_command

_MOST_PLOTTED = 100


def register(commands: Any) -> None:
    parser = add_command(commands, "average", average)
    parser.add_argument("table", metavar="TABLE", help="CSV, TSV or Parquet")
    parser.add_argument("--value", metavar="COLUMN", required=True)
    parser.add_argument("--group", metavar="COLUMN", required=True)
    parser.add_argument("--similarity", choices=["auto", "constant", "minimax"], default="auto")
    parser.add_argument(
        "--level", type=float, default=0.95, help="of the intervals (default: 0.95)"
    )
    parser.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="where 1,234 is in doubt"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="also draw the result, as .png, .svg or .pdf"
    )


def average(args: Args) -> None:
    """Print each group's estimated mean as CSV: group,count,mean,estimate,std_error,low,high."""
    if args.plot:
        check_output(args.plot, args.table)
        if Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"{args.plot} must end in .png, .svg or .pdf.")
        if find_spec("matplotlib") is None:
            raise ValueError("--plot needs matplotlib. Install bitkin with its 'plot' extra.")
    table = read_grouped(args.table, args.value, args.group, args.decimal)
    if not len(table.values):
        raise ValueError(f"No row of {args.table} has both a {args.value!r} and a {args.group!r}.")
    if table.n_skipped:
        warnings.warn(f"Rows skipped for an empty cell: {table.n_skipped:,}.", stacklevel=1)
    model = bitkin.MultiTaskAveraging(args.similarity).fit(table.values, table.groups)
    low, high = model.interval(args.level)
    if args.plot:
        _plot(args, model, low, high)
    numbers = np.column_stack([model.sample_means_, model.means_, model.std_errors_, low, high])
    rows = zip(model.groups_, model.counts_, numbers.tolist(), strict=True)
    write_table(
        ["group", "count", "mean", "estimate", "std_error", "low", "high"],
        ([as_text(group), count, *(f"{x:.15g}" for x in row)] for group, count, row in rows),
    )


def _plot(args: Args, model: Any, low: Any, high: Any) -> None:
    from matplotlib.figure import Figure

    order = np.argsort(model.means_)
    shown = order[
        np.linspace(0, len(order) - 1, min(len(order), _MOST_PLOTTED)).round().astype(int)
    ]
    places = np.arange(len(shown))
    figure = Figure(figsize=(7, 1.8 + 0.13 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(places, low[shown], high[shown], alpha=0.5, label=f"{100 * args.level:g}% interval")
    axes.plot(model.means_[shown], places, "o", markersize=4, label="estimate")
    axes.plot(model.sample_means_[shown], places, "x", markersize=4, label="raw mean")
    axes.axvline(model.overall_mean_, color="grey", linestyle=":", label="overall mean")
    names = [f"{str(model.groups_[i])[:30]} ({model.counts_[i]:,})" for i in shown]
    axes.set_yticks(places, names, fontsize=7, parse_math=False)
    axes.set_ylim(-1, len(shown))
    axes.set_xlabel(args.value, parse_math=False)
    some = f": {len(shown)} of {len(order):,}, spread evenly" * (len(shown) < len(order))
    axes.set_ylabel(f"{args.group} (rows){some}", parse_math=False)
    figure.legend(loc="outside upper center", ncols=4)
    with atomic_write(args.plot) as file:
        figure.savefig(file, format=Path(args.plot).suffix[1:].lower(), dpi=100)
