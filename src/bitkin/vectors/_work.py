"""The threads, the random numbers and the progress bars of one change to an index."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._util.progress import map_chunks
from .._util.threads import STEP_SECONDS, chunks, useful_threads


class Work(NamedTuple):
    n_threads: int
    rng: np.random.Generator
    verbose: bool = False

    def share(
        self, n: int, do: Callable[[slice], None], seconds_each: float, what: str, unit: str
    ) -> None:
        """Share range(n) among the threads, in slices short enough to answer Ctrl-C."""
        n_threads = useful_threads(self.n_threads, n * seconds_each)
        size = min(STEP_SECONDS / seconds_each, n if n_threads == 1 else n / (4 * n_threads))
        map_chunks(do, chunks(n, size), n_threads, what, self.verbose, unit)
