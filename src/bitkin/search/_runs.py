"""Tables that cannot grow, over rows that do: each "run" of consecutive rows has its own."""

from collections.abc import Callable
from typing import Any

from .codes import Codes


def extended(
    runs: tuple[Any, ...], codes: Codes, build: Callable[[Codes, int], Any], least: int, most: int
) -> tuple[Any, ...]:
    """Extend the runs over all but the last few rows. `build` takes some rows, and their start.

    A new run takes in those before it that are not much longer. So there are only a few runs,
    and a row is sorted only a few times as the index grows.
    """
    while len(codes) - (start := runs[-1].stop if runs else 0) >= least:
        stop = min(len(codes), start + most)
        while runs and len(runs[-1]) < 4 * (stop - start) and stop - runs[-1].start <= most:
            start, runs = runs[-1].start, runs[:-1]
        runs = (*runs, build(codes[start:stop], start))
    return runs
