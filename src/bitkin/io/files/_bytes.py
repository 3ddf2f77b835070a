"""Opening users' files, and the error for a bad one."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._atomic import PathLike


class FileFormatError(ValueError):
    """A file is damaged, ambiguous or not of the expected format. The message says where."""

    __module__ = "bitkin"


def is_gzipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def suffix_of(path: PathLike) -> str:
    """In lower case, and not counting `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def check_regular(path: PathLike) -> None:
    if Path(path).exists() and not Path(path).is_file():
        raise FileFormatError(f"{path} is not a regular file. Save its content to one first.")


@contextmanager
def open_bytes(path: PathLike) -> Iterator[Any]:
    """A regular file, which is gzipped if its name ends in `.gz`."""
    check_regular(path)
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileFormatError(f"{path} is damaged or cut short: {error}.") from error


@contextmanager
def open_unpacked(path: PathLike) -> Iterator[Any]:
    """The same, as a file that can be mapped. A gzipped one is unpacked into a temporary file."""
    with open_bytes(path) as file:
        if not is_gzipped(path):
            yield file
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(file, unpacked)
            unpacked.seek(0)
            yield unpacked


def starts_with(path: PathLike, *marks: bytes) -> bool:
    if Path(path).is_dir():
        return False
    with open_bytes(path) as file:
        return file.read(8).startswith(marks)
