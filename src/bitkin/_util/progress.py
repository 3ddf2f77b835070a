"""Progress bars, on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from .threads import chunks, run_tasks

T = TypeVar("T")


class Bar(tqdm):
    monitor_interval = 0  # tqdm's monitor is a thread that would outlive the call


@contextmanager
def counter(
    total: int | None, what: str, show: bool, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yield a function that moves a bar on by some units."""
    if not show:
        yield lambda _: None
        return
    with Bar(total=total, desc=what, unit=f" {unit}", leave=False) as bar:
        yield bar.update


def track(parts: Iterable[slice], total: int, what: str, show: bool, unit: str) -> Iterator[slice]:
    """Yield consecutive slices of range(total), and count each one once it is done."""
    with counter(total, what, show, unit) as advance:
        for part in parts:
            yield part
            advance(part.stop - part.start)


def counted(n: int, what: str, show: bool, unit: str) -> Iterator[slice]:
    """The same, for n steps of one unit each."""
    return track(chunks(n, 1), n, what, show, unit)


def map_chunks(
    work: Callable[[slice], T], parts: Iterable[slice], n_threads: int, *bar: Any
) -> list[T]:
    """`work` of each of these consecutive slices, in order, done on threads. `bar` is the
    arguments of `counter` after the total."""
    tasks, results = list(parts), {}
    with counter(tasks[-1].stop if tasks else 0, *bar) as advance:

        def run(part: slice) -> None:
            results[part.start] = work(part)
            advance(part.stop - part.start)

        run_tasks(run, tasks, n_threads)
    return [results.pop(part.start) for part in tasks]
