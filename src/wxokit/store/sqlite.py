"""SQLite files, through the standard library alone."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from wxokit.runtime.destinations import Event

from .reading import Reading
from .rows import FORMAT, VERSION_TABLE, inserts, row

#: How long a write waits for another, in seconds.
PATIENCE = 10
_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    -- These cut the cost of a batch: busy pages are copied and read less often, and its undo log needs no file.
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA cache_size = -16000;
    PRAGMA temp_store = MEMORY;
"""


def connect(path: Path) -> sqlite3.Connection:
    """A connection whose commits reach the disk, and whose readers never hold up a writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Never an existing file: closing it would release the locks that this process's other connections hold.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    connection = sqlite3.connect(path, timeout=PATIENCE, check_same_thread=False, cached_statements=32)
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            connection.executescript(_SETTINGS)
        except sqlite3.Error as error:
            # When two processes turn a new file to WAL, SQLite fails one of them without waiting.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.01)
        else:
            return connection


def append_if_current(path: Path, events: Sequence[Event]) -> bool:
    """Add events to a store that needs no migration, which spares a short command the import of SQLAlchemy."""
    with suppress(sqlite3.Error, OSError), closing(connect(path)) as connection:
        if _is_current(connection):
            with connection:
                for statement, values in inserts(list(map(row, events)), "?"):
                    connection.execute(statement, values)
            return True
    return False


def find_if_current(path: Path, identifier: str | None) -> list[Event] | None:
    """`find`, or with no identifier `latest`, on the same terms."""
    with suppress(sqlite3.Error, OSError), closing(connect(path)) as connection:
        if _is_current(connection):
            reading = _Reading(connection)
            return reading.find(identifier) if identifier else reading.latest()
    return None


def _is_current(connection: sqlite3.Connection) -> bool:
    return connection.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchall() == [(FORMAT,)]


class _Reading(Reading):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def fetch(self, statement: str, *values: object) -> Sequence[Any]:
        return self._connection.execute(statement, values).fetchall()
