"""A copy of a collection's files, as of one moment, while it is in use."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..io.files import Access, sync_folder
from ._database import CHECKPOINTS, Database
from ._schema import FILE_NAME


@contextmanager
def copied(database: Database, target: Path) -> Iterator[Path]:
    """Yield the copy, in a folder that gets its name only if all goes well."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target} exists. Back up into a new folder, or an empty one.")
    if target.is_relative_to(database.folder):
        raise ValueError(f"{target} is inside the collection. Back up into another folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    (draft := target.with_name(f".bitkin-{secrets.token_hex(8)}.tmp")).mkdir(0o700)
    try:
        with database.connection() as connection:
            connection.execute("VACUUM INTO ?", (str(draft / FILE_NAME),))
        for path in database.folder.glob(CHECKPOINTS):
            with suppress(FileNotFoundError):  # the copy then builds its own
                shutil.copyfile(path, draft / path.name)
        yield draft
        for path in draft.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            Access.of(database.path).give(path)
        Access.of(target if target.exists() else database.folder).give(draft)
        if target.exists():
            target.rmdir()
        draft.rename(target)
        sync_folder(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
