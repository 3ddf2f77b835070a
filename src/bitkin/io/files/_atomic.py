"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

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
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` only once it is complete and on disk."""
    target = check_writable(path)
    temporary = target.with_name(f".bitkin-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                _copy_access(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    # This makes the rename itself survive a power cut. The write has succeeded even if it cannot.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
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


def _copy_access(old: Path, new: Path) -> None:
    """Only root may give a file away, and others only to a group of their own."""
    if sys.platform != "win32":
        for owner, group in (-1, old.stat().st_gid), (old.stat().st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, group)
    shutil.copymode(old, new)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make other commands that write this file wait. The system frees the lock if one is killed."""
    target = check_writable(path)
    lock = target.with_name(f".{target.name[:200]}.lock")
    while True:
        file = os.fdopen(os.open(lock, os.O_RDONLY | os.O_CREAT, 0o666), "rb")
        with file:
            _wait_for(file)
            # Its last holder deletes it, so a lock on that old file keeps no one out.
            if _is_same(file, lock):
                try:
                    yield
                finally:
                    if sys.platform == "win32":  # it deletes a file only if no one has it open
                        file.close()
                    with suppress(OSError):
                        lock.unlink()
                return


def _is_same(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _wait_for(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        while True:  # its own way of waiting gives up after ten seconds
            with suppress(PermissionError):
                return msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            time.sleep(0.05)
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX)
