"""Threads over kernels that release the GIL.

Each call makes its own pool: a pool that outlives a call, like OpenMP's, hangs after `fork`.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .limits import cpu_limit
from .validation import check_int

T = TypeVar("T")

INLINE_SECONDS = 0.001  # less work than this does not repay a thread
STEP_SECONDS = 0.02  # how long a kernel runs before Ctrl-C is looked for


def resolve_threads(n_threads: int | None) -> int:
    """`None` means every CPU that the process may use, capped by `OMP_NUM_THREADS`."""
    if n_threads is not None:
        return check_int(n_threads, "n_threads", 1)
    return cpu_limit()


def useful_threads(n_threads: int | None, seconds: float) -> int:
    """How many threads to use for about this much work."""
    # Asking the system, or a full check, would be much of the time of a small search.
    is_one = type(n_threads) is int and n_threads == 1
    if is_one or (n_threads is None and seconds < INLINE_SECONDS):
        return 1
    return max(1, min(resolve_threads(n_threads), int(2 * seconds / INLINE_SECONDS)))


def chunks(n: int, size: float) -> Iterator[slice]:
    """Cover range(n) with slices of at most `size`, and at least one, each."""
    step = max(1, int(size))
    return (slice(first, min(first + step, n)) for first in range(0, n, step))


def even_parts(n: int, n_parts: int) -> list[slice]:
    """Cover range(n) with at most `n_parts` slices of about one size."""
    return list(chunks(n, -(-n // max(1, n_parts))))


class _Stopped(Exception):
    """Another thread of the same call has failed."""


_current = threading.local()


def checkpoint() -> None:
    """End the running task if another has failed. A long task calls this between its steps."""
    if any(stop.is_set() for stop in getattr(_current, "stops", ())):
        raise _Stopped


def run_tasks(work: Callable[[T], None], tasks: Sequence[T], n_threads: int) -> None:
    """Call `work` on each task, on this thread and `n_threads - 1` others.

    After an error or Ctrl-C, each thread stops at its next `checkpoint`.
    """
    n_helpers = min(n_threads, len(tasks)) - 1
    if n_helpers < 1:
        for task in tasks:
            work(task)
        return
    pending, stop = iter(tasks), threading.Event()
    outer = getattr(_current, "stops", ())

    def drain() -> None:
        _current.stops = (*outer, stop)
        try:
            for task in pending:
                checkpoint()
                work(task)
        except _Stopped:
            if not stop.is_set():
                raise  # it is an enclosing call that is stopping
        except BaseException:
            stop.set()
            raise
        finally:
            _current.stops = outer

    with ThreadPoolExecutor(n_helpers) as pool:
        try:
            helpers = [pool.submit(drain) for _ in range(n_helpers)]
            drain()
            for helper in helpers:
                helper.result()
        finally:
            stop.set()


def in_one_piece(size: int, work: Callable[[], T]) -> T:
    """Do work on `size` values that releases the GIL but cannot be cut into steps, such as a sort.

    A large piece runs on another thread, which Ctrl-C leaves to finish alone. So it must change
    nothing that outlives the call.
    """
    if size < 2**20:
        return work()
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work).result()
    finally:
        pool.shutdown(wait=sys.exc_info()[0] is None)


def for_each_chunk(
    n: int, work: Callable[[slice], None], seconds_each: float, n_threads: int | None
) -> None:
    """Share range(n) among threads, in slices short enough to answer Ctrl-C."""
    n_threads = useful_threads(n_threads, n * seconds_each)
    n_steps = int(n * seconds_each / STEP_SECONDS / n_threads) + 1
    run_tasks(work, even_parts(n, n_steps * n_threads), n_threads)
