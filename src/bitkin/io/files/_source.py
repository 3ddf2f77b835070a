"""A file to read, with what its user has said about it."""

import copy
import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._util.locks import cached_property
from ._atomic import PathLike


@dataclass
class Source(os.PathLike[str]):
    """It serves as a path. A pipe, or `-` for standard input, is copied once to a temporary file,
    since a reader looks at the start of a file before it reads the whole."""

    name: str
    quotes: bool = True  # whether quotation marks enclose cells
    header: bool | None = None
    decimal: str | None = None
    drop: Sequence[str] = ()  # columns that are not features
    keep: Sequence[str] = ()  # and those that are, whatever they look like
    id_column: str | None = None
    dtype: str | None = None  # of vectors in bytes or base64
    mapped: bool | None = False  # whether an array stays in its file; None, if it is huge
    tell: Callable[[str], object] = len  # is told what was read

    def changed(self, **options: Any) -> "Source":
        """The same file, which is not copied from a pipe again."""
        twin = copy.copy(self)
        vars(twin).update(options, _file=self._file, _original=self)
        return twin

    @classmethod
    def of(cls, path: PathLike) -> "Source":
        return path if isinstance(path, cls) else cls(os.fspath(path))

    def __str__(self) -> str:
        return self.name

    def __fspath__(self) -> str:
        return self._file

    @cached_property
    def _file(self) -> str:
        path = Path(self.name)
        if self.name != "-" and not (path.exists() and stat.S_ISFIFO(path.stat().st_mode)):
            return self.name
        folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        spool = Path(folder, path.name)
        with (
            nullcontext(sys.stdin.buffer) if self.name == "-" else path.open("rb") as pipe,
            spool.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        return str(spool)
