"""Progress bars, on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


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
