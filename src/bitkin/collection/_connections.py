"""Connections to one SQLite file, which threads borrow, and none of which crosses a fork."""

import errno
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from ..io.files import FileFormatError

Held = TypeVar("Held")

PATIENCE = 600.0  # the seconds that a write waits for another
_STEP = 0.1  # of that wait, after which Ctrl-C is heard
_PRAGMAS = (
    "synchronous = FULL",  # a commit is on the disk before it returns
    "fullfsync = ON",  # and on macOS, past the disk's cache
    "secure_delete = ON",
    "journal_size_limit = 16777216",
    "cache_size = -16384",  # in KiB
    "mmap_size = 2147418112",  # reads then share the system's cache
)


def waiting(connection: sqlite3.Connection, statement: str, patience: float = PATIENCE) -> Any:
    """The rows of a statement that needs a lock."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return connection.execute(statement).fetchall()
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        time.sleep(_STEP / 100)  # some locks are refused at once


def _code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explained(error: sqlite3.Error, path: Path) -> Exception:
    match _code_of(error):
        case sqlite3.SQLITE_BUSY:
            return TimeoutError(f"{path} stays locked. Find the process that is writing to it.")
        case sqlite3.SQLITE_FULL:
            return OSError(errno.ENOSPC, "The disk is full, so nothing was changed", str(path))
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return PermissionError(f"Cannot use {path} ({error}). Its folder must be writable.")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return FileFormatError(f"{path} is damaged ({error}). Restore it from a backup.")
        case sqlite3.SQLITE_TOOBIG:
            return ValueError("A value is too long: SQLite holds at most 10⁹ bytes in one.")
    return OSError(f"SQLite failed on {path}: {error}.")


class _Connection(sqlite3.Connection):
    is_open = True

    def close(self) -> None:
        self.is_open = False
        super().close()


class Pool:
    def __init__(self, path: Path) -> None:
        self.path, self.is_closed = path, False
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        # Weak, as Ctrl-C can keep one from being given back. It is then closed by being dropped.
        self._open: list[weakref.ref[_Connection]] = []
        self._gate = threading.Lock()
        self.give_back = self._idle.put
        with _registry:
            _pools.add(self)
        weakref.finalize(self, _close_idle, self._idle)

    def borrow(self) -> sqlite3.Connection:
        """A thread must not borrow a second, or a fork could wait for ever."""
        with self._gate:
            if self.is_closed:
                raise ValueError(f"The collection in {self.path.parent} is closed. Open it again.")
            try:
                return self._idle.get_nowait()
            except Empty:
                return self._connect()

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw, a file that has been deleted is an error, and is not made again empty.
        uri = f"{self.path.as_uri()}?mode=rw"
        made = _Connection(uri, _STEP, isolation_level=None, check_same_thread=False, uri=True)
        try:
            for pragma in _PRAGMAS:
                waiting(made, f"PRAGMA {pragma}")
        except BaseException:
            made.close()
            raise
        self._open.append(weakref.ref(made))
        return made

    def drain(self) -> None:
        """Wait for the transactions that are under way, and close every connection."""
        while self._open:
            with suppress(Empty):
                self._idle.get(timeout=_STEP).close()
            self._open = [each for each in self._open if getattr(each(), "is_open", False)]

    def close(self) -> None:
        with self._gate:
            self.is_closed = True
            self.drain()


class Lease(Generic[Held]):
    """Lends a connection, or what is made of one, for a `with`. What is not committed is undone."""

    def __init__(self, pool: Pool, start: Callable[[sqlite3.Connection], Held]) -> None:
        self._pool, self._start = pool, start
        self._connection: sqlite3.Connection | None = None

    def __enter__(self) -> Held:
        try:
            self._connection = self._pool.borrow()
            return self._start(self._connection)
        except BaseException as error:
            self.__exit__(None, error)
            raise

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if connection := self._connection:
            try:
                connection.rollback()
            finally:
                self._pool.give_back(connection)
        if isinstance(error, sqlite3.Error):
            raise explained(error, self._pool.path) from error


def _close_idle(idle: SimpleQueue[sqlite3.Connection]) -> None:
    while not idle.empty():
        idle.get().close()


# A child inherits SQLite's belief that it holds the file's locks, but not the locks. Even its new
# connections would then corrupt the file: https://sqlite.org/howtocorrupt.html, section 2.
_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_paused: list[Pool] = []
_registry = threading.Lock()


def _pause() -> None:
    _registry.acquire()
    for pool in _pools:
        pool._gate.acquire()
        _paused.append(pool)
        pool.drain()


def _resume() -> None:
    while _paused:
        _paused.pop()._gate.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume)
