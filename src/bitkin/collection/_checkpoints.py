"""The index's file, which saves building it at every opening, and the erasing of deleted rows."""

import os
import secrets
from contextlib import suppress
from functools import partial

from ..io import FileFormatError, load, save
from ..io.files import Access
from ..storage import note_of, set_note
from ..vectors import VectorIndex
from ._connections import waiting
from ._database import CHECKPOINTS, Database, Transaction
from ._mirror import Indexed, Mirror
from ._schema import State

# A checkpoint is due after so many changed rows, or this share of all of them if that is more. The
# cost of checkpoints is then in proportion to the writes.
_DUE_ROWS, _DUE_SHARE = 2000, 0.05
_DUE_AT_CLOSING = 50


def loaded(database: Database) -> tuple[Indexed, bool]:
    """The last checkpoint or else an empty index, and whether a checkpoint has been lost."""
    tried = None
    while True:  # another process may replace the file between our finding its name and opening it
        database.catalogue = None
        with database.reading() as tx:
            state = tx.state
        if state.checkpoint in (None, tried):
            return Indexed.of(0, 0, VectorIndex(state.dim, state.metric)), bool(state.checkpoint)
        tried = str(state.checkpoint)
        with suppress(OSError, FileFormatError):
            index = load(database.folder / tried, mmap=True)
            # Another sound file may have been copied over it.
            if isinstance(index, VectorIndex) and note_of(index) == {"checkpoint": tried}:
                return Indexed.of(state.checkpoint_version, state.checkpoint_last_key, index), False


def is_due(state: State, version: int) -> bool:
    return version - state.checkpoint_version >= max(_DUE_ROWS, _DUE_SHARE * state.n_rows)


def try_checkpoint(database: Database, mirror: Mirror) -> None:
    """Nothing is lost without one, so neither a full disk nor another writer is an error."""
    with suppress(OSError), database.writing(patience=0) as tx:
        _checkpoint(database, mirror, tx)


def finish(database: Database, mirror: Mirror) -> None:
    """Leave the folder quick to open, and with nothing of the rows that were deleted."""
    database.catalogue = None
    with database.reading() as tx:
        state = tx.state
    if state.deleted_at > state.erased_at:
        with database.writing() as tx:
            _checkpoint(database, mirror, tx)
        _erase(database, tx.version)
    elif mirror.indexed.version - state.checkpoint_version >= _DUE_AT_CLOSING:
        try_checkpoint(database, mirror)


def _checkpoint(database: Database, mirror: Mirror, tx: Transaction) -> None:
    """Inside a write, so that no other process is making one, and every other file can go."""
    indexed = mirror.at(tx, (), index=True)[0]
    index, kept = indexed.changeable(), tx.state.checkpoint
    name = f"index-{secrets.token_hex(8)}.bitkin"
    set_note(index, {"checkpoint": name})
    _tidy(database, kept)
    try:
        with open(database.folder / name, "xb", opener=partial(os.open, mode=0o600)) as file:
            Access.of(database.path).give(database.folder / name)
            save(index, file)
            file.flush()
            os.fsync(file.fileno())
        tx.set_state(
            checkpoint=name,
            checkpoint_version=indexed.version,
            checkpoint_last_key=indexed.last_key,
        )
        tx.commit()
    except BaseException:
        (database.folder / name).unlink(missing_ok=True)
        raise
    if kept:
        with suppress(OSError):
            (database.folder / kept).unlink()


def _tidy(database: Database, kept: str | None) -> None:
    """Inside a write, delete what killed processes have left. Windows keeps a mapped file."""
    for path in database.folder.glob(CHECKPOINTS):
        if path.name != kept:
            with suppress(OSError):
                path.unlink()


def _erase(database: Database, version: int) -> None:
    """SQLite zeroes a deleted row, but not the stale copies that it left as its page was split."""
    with database.connection() as connection:
        waiting(connection, "VACUUM")
    with database.writing() as tx:
        tx.set_state(erased_at=max(version, tx.state.erased_at))
        tx.commit()
        # The last to close deletes the log, but two that close at once can each leave it.
        tx.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
