"""Progress bars, on standard error."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm


class Bar(tqdm):
    monitor_interval = 0  # tqdm's monitor is a thread that would outlive the call


def track(parts: Iterable[slice], total: int, what: str, show: bool, unit: str) -> Iterator[slice]:
    """Yield consecutive slices of range(total), and count each one once it is done."""
    if not show:
        yield from parts
        return
    with Bar(total=total, desc=what, unit=f" {unit}", leave=False) as bar:
        for part in parts:
            yield part
            bar.update(part.stop - part.start)
