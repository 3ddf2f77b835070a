"""Holding BLAS to one thread.

The products here are small and many. BLAS's threads spin while they wait for each other, so on a
busy machine they take many times as long as one. Results would also depend on their number.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from .locks import new_lock

_lock = new_lock()
_holders: list[Any] = []  # the count is one for the whole process, so the last to leave restores it


@cache
def _libraries(has_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own. An index does without it, and must not load it."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _holders.append(
            _holders[0] if _holders else _libraries("scipy.linalg" in sys.modules).limit(limits=1)
        )
    try:
        yield
    finally:
        with _lock:
            if _holders and (limit := _holders.pop()) and not _holders:
                limit.restore_original_limits()


def _forget_other_threads() -> None:
    if _holders:
        _holders[0].restore_original_limits()
        _holders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
