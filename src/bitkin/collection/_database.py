"""A collection's database: opening it, and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..io.files import FileFormatError, sync_folder
from ._connections import PATIENCE, Lease, Pool, explained, waiting
from ._schema import FILE_NAME, State, create_tables, has_tables
from ._values import Kind

CHECKPOINTS = f"index-{'[0-9a-f]' * 16}.bitkin"
_MAX_WAL_BYTES = 2**26


class Field(NamedTuple):
    number: int  # a field that changes its kind gets a new one
    name: str
    kind: Kind | None  # None until it has had a value


class Catalogue:
    """All that is known of one version, but for its rows."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.state = State(*connection.execute("SELECT * FROM state").fetchone())
        fields = [Field(*row) for row in connection.execute("SELECT * FROM fields")]
        self.by_name = {field.name: field for field in fields}
        self.by_number = {field.number: field for field in fields}


class Transaction:
    """It sees one version. One that writes changes nothing unless it is committed."""

    def __init__(self, database: "Database", connection: sqlite3.Connection, writes: bool) -> None:
        self._database, self.writes = database, writes
        self.execute, self.executemany = connection.execute, connection.executemany
        self.commit, self._connection = connection.commit, connection
        self._look()

    def _look(self) -> None:
        ((self.version,),) = waiting(self._connection, "SELECT version FROM state")
        known = self._database.catalogue
        # A checkpoint changes the state but not the version, so a write looks again.
        if self.writes or not known or known.state.version != self.version:
            known = self._database.catalogue = Catalogue(self._connection)
        self.catalogue: Catalogue = known
        self.state = known.state

    def renew(self) -> None:
        """Move on to the latest version."""
        if not self.writes:
            self.commit()
            self.execute("BEGIN")
            self._look()

    def set_state(self, **values: Any) -> None:
        """The names are those of `State`. `self.state` stays as the transaction found it."""
        settings = ", ".join(f"{name} = :{name}" for name in values)
        self.execute(f"UPDATE state SET {settings}", values)


class Database:
    def __init__(self, folder: Path, new: tuple[int, str, float] | None = None) -> None:
        """`new` is the dim, metric and recall with which to make it, if it is not there."""
        self.folder, self.path = folder, folder / FILE_NAME
        self.catalogue: Catalogue | None = None
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file, but a collection is a folder.")
        if not self.path.exists():
            self._check_makeable(new)
            folder.mkdir(parents=True, exist_ok=True)
            # Not `touch`: closing any descriptor of a file drops all this process's locks on it.
            try:
                sqlite3.connect(self.path).close()
            except sqlite3.Error as error:
                raise explained(error, self.path) from error
        self._pool = Pool(self.path)
        self.close = self._pool.close
        try:
            self._prepare(new)
        except BaseException:
            self.close()
            raise

    @property
    def is_closed(self) -> bool:
        return self._pool.is_closed

    def _check_makeable(self, new: object) -> None:
        if any(self.folder.glob(CHECKPOINTS)):
            raise FileFormatError(
                f"{self.path} has been lost or emptied. Restore it from a backup."
            )
        if not new:
            raise FileNotFoundError(
                f"There is no collection in {self.folder}. Pass dim to make one."
            )

    def _prepare(self, new: tuple[int, str, float] | None) -> None:
        with self.connection() as connection:
            waiting(connection, "BEGIN")
            waiting(connection, "PRAGMA schema_version")
            if not (is_made := has_tables(connection, self.path)):
                self._check_makeable(new)
            connection.commit()
            waiting(connection, "PRAGMA journal_mode = WAL")
            if new and not is_made:
                waiting(connection, "BEGIN IMMEDIATE")
                if not has_tables(connection, self.path):  # another process may have been quicker
                    create_tables(connection, *new)
                connection.commit()
                sync_folder(self.folder.parent)

    def connection(self) -> Lease[sqlite3.Connection]:
        return Lease(self._pool, lambda connection: connection)

    def reading(self) -> Lease[Transaction]:
        return Lease(self._pool, self._begin)

    def _begin(self, connection: sqlite3.Connection) -> Transaction:
        connection.execute("BEGIN")
        return Transaction(self, connection, writes=False)

    @contextmanager
    def writing(self, patience: float = PATIENCE) -> Iterator[Transaction]:
        with self.connection() as connection:
            waiting(connection, "BEGIN IMMEDIATE", patience)
            yield Transaction(self, connection, writes=True)
            # SQLite starts its log again only when no one reads it, which may be never by chance.
            with suppress(OSError, sqlite3.Error):
                if Path(f"{self.path}-wal").stat().st_size > _MAX_WAL_BYTES:
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
