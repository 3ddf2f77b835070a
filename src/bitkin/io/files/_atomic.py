"""Writing a file whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ._access import Access

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """The file that a write to `path` would replace, with links followed."""
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not target.is_file():
        raise ValueError(f"Cannot write {path}: it exists, and is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists():  # a rename would take no notice of the file's own protection
        os.close(os.open(target, os.O_WRONLY))
    return target


@contextmanager
def atomic_write(path: PathLike, access: Access | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` only once it is complete and on disk.

    It gets the access of the file that it replaces, or else any that is given.
    """
    target = check_writable(path)
    access = Access.of(target) if target.exists() else access
    temporary = target.with_name(f".bitkin-{secrets.token_hex(8)}.tmp")
    try:
        # No one may open it before it has its access, as they could go on reading it afterwards.
        opener = partial(os.open, mode=0o600 if access else 0o666)
        with open(temporary, "xb", opener=opener) as file:
            if access:
                access.give(temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(target.parent)


def sync_folder(path: Path) -> None:
    """Make the names in a folder survive a power cut, where the system can."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _replace(new: Path, old: Path) -> None:
    try:
        new.replace(old)
    except PermissionError as error:
        if sys.platform != "win32":
            raise
        raise PermissionError(
            f"Cannot replace {old}: Windows keeps a file that is open, as one loaded with "
            "mmap=True is. Save under another name."
        ) from error


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make others that write this file wait. The system frees the lock if its holder is killed."""
    from filelock import FileLock  # slow to import, and most programs only read

    target = check_writable(path)
    name = target.with_name(f".{target.name[:60]}.lock")
    with FileLock(name, mode=0o666, is_singleton=True) as lock:  # a thread may take it again
        try:
            yield
        finally:
            # filelock lets go of a file that has been deleted, and waits for the next one.
            if lock.lock_counter == 1:
                with suppress(OSError):
                    name.unlink()
