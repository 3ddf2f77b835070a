"""The tables of a collection's database, and the checks that it is one."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from ..io.files import FileFormatError, PathLike

FILE_NAME = "collection.sqlite"
SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"bitk")
# `changes` has every removal and update of so many versions. A process that is farther behind
# compares all its keys instead.
LOG_SPAN = 20_000

_TABLES = """
CREATE TABLE state (
    dim INTEGER NOT NULL,
    metric TEXT NOT NULL,
    recall REAL NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    last_key INTEGER NOT NULL DEFAULT 0,
    n_rows INTEGER NOT NULL DEFAULT 0,
    deleted_at INTEGER NOT NULL DEFAULT 0,
    erased_at INTEGER NOT NULL DEFAULT 0,
    checkpoint TEXT,
    checkpoint_version INTEGER NOT NULL DEFAULT 0,
    checkpoint_last_key INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE items (key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE fields (field INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, kind TEXT);
CREATE TABLE cells (key INTEGER, field INTEGER, value, PRIMARY KEY (key, field)) WITHOUT ROWID;
CREATE TABLE changes (
    version INTEGER, key INTEGER, is_removed INTEGER NOT NULL, PRIMARY KEY (version, key)
) WITHOUT ROWID
"""


class State(NamedTuple):
    """The one row of the table `state`."""

    dim: int
    metric: str
    recall: float
    version: int  # each write raises it by the number of rows that it adds, updates or removes
    last_key: int
    n_rows: int
    deleted_at: int  # the version of the latest `delete`
    erased_at: int  # and the latest at which no trace of a deleted row was left
    checkpoint: str | None  # the name of the index's file
    checkpoint_version: int
    checkpoint_last_key: int


def is_collection(folder: PathLike) -> bool:
    return Path(folder, FILE_NAME).is_file()


def has_tables(connection: sqlite3.Connection, path: Path) -> bool:
    """False for a database that is still empty. Any other that is not ours is an error."""
    marks = "pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
    application, version, n_tables = connection.execute(f"SELECT * FROM {marks}").fetchone()
    if n_tables and application != APPLICATION_ID:
        raise FileFormatError(f"{path} is a database of another program's, not a collection.")
    if n_tables and version > SCHEMA_VERSION:
        raise FileFormatError(
            f"{path} has schema version {version}, and this bitkin reads up to {SCHEMA_VERSION}. "
            "Upgrade bitkin."
        )
    return bool(n_tables)


def create_tables(connection: sqlite3.Connection, dim: int, metric: str, recall: float) -> None:
    for statement in _TABLES.split(";"):
        connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    row = dim, metric, recall
    connection.execute("INSERT INTO state (dim, metric, recall) VALUES (?, ?, ?)", row)
