"""A picture of the highest groups."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._util.validation import check_int
from ._averages import RESULTS
from ._groups import as_frame

_LONGEST = 48  # characters of a name


def plot_averages(averages: Any, top: int = 30, *, ax: Any = None) -> Any:
    """Draw the groups with the highest estimates: each raw mean, moving to its estimate.

    It needs matplotlib, as in the `plot` extra.

    Parameters
    ----------
    averages : the frame that `average` or `compare` returned
    top : int
        How many groups to show, up to 200.
    ax : matplotlib Axes, optional
        The default is a new figure of the right height, outside pyplot.

    Returns
    -------
    matplotlib Figure
    """
    if as_frame(averages) is None or {*RESULTS} - {*nw.from_native(averages).columns}:
        raise TypeError("averages must be a frame from average or compare, with all its columns.")
    columns = nw.from_native(averages, eager_only=True).to_dict()
    results = {
        n: columns.pop(n).to_numpy().astype(float) for n in (*RESULTS, "p_top") if n in columns
    }
    return drawn({name: each.to_list() for name, each in columns.items()}, results, top, ax)


def drawn(names: dict[Any, Any], results: dict[str, Any], top: int, axes: Any = None) -> Any:
    from matplotlib.figure import Figure

    shown = np.argsort(-results["estimate"], kind="stable")[: check_int(top, "top", 1, 200)][::-1]
    counts, means, estimates, _, low, high = (results[name][shown] for name in RESULTS)
    places = np.arange(len(shown))
    if axes is None:
        axes = Figure(figsize=(9, 1.8 + 0.25 * len(shown)), layout="constrained").subplots()
    axes.hlines(places, low, high, alpha=0.25, linewidth=8, label="interval")
    arrow = {"arrowstyle": "->", "color": "grey", "linewidth": 0.7, "shrinkA": 1, "shrinkB": 2}
    for place in places[~np.isnan(means)]:
        axes.annotate("", (estimates[place], place), (means[place], place), arrowprops=arrow)
    axes.plot(means, places, "o", color="grey", fillstyle="none", markersize=5, label="raw mean")
    axes.plot(estimates, places, "o", markersize=5, label="estimate")
    labels = []
    for row, count in zip(shown, counts, strict=True):
        name = " / ".join(str(each[row]) for each in names.values())
        name = name if len(name) <= _LONGEST else f"{name[: _LONGEST - 17]}…{name[-16:]}"
        chance = f", {results['p_top'][row]:.0%}" if "p_top" in results else ""
        labels.append(f"{name} ({count:,.10g}{chance})")
    axes.set_yticks(places, labels, fontsize=9, parse_math=False)
    axes.set_ylim(-1, len(shown))
    notes = "count, chance of the top" if "p_top" in results else "count"
    share = f"the highest {len(shown)} of {len(results['estimate']):,}"
    title = f"{' / '.join(map(str, names))} ({notes}): {share}"
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.legend(loc="lower right")
    return axes.figure
