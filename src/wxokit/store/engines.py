"""Connects to either database, and keeps its tables at the current format."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, QueuePool, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from . import sqlite
from .rows import FORMAT, VERSION_TABLE
from .urls import StoreError, normalise_url, sqlite_path

# Unless the URL says otherwise. libpq's own defaults wait minutes for a server that is gone.
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000"}
_MIGRATION_LOCK = int.from_bytes(b"wxokit")
# Alembic keeps the migration that is running in a global.
_migrating = threading.Lock()


class Database:
    """Nothing is connected to until it is needed, so a database that is down at first is used once it is up."""

    def __init__(self, url: str) -> None:
        self.url = normalise_url(url)
        self.path = sqlite_path(self.url)
        self._engine = self._create_engine()
        address = self._engine.url
        #: For messages: it has no password.
        self.name = str(self.path or f"PostgreSQL database {address.database or ''} at {address.host or 'this host'}")
        self._prepared: int | None = None

    def _create_engine(self) -> Engine:
        if path := self.path:
            return create_engine("sqlite://", creator=lambda: sqlite.connect(path), poolclass=QueuePool)
        try:
            url = make_url(self.url)
            if "@" in (url.host or ""):
                raise ValueError("the rest of the password would be taken for the host, and shown in errors")
            return create_engine(url.set(query={**_POSTGRES_DEFAULTS, **url.query}), pool_pre_ping=True)
        except ImportError:
            raise StoreError("PostgreSQL needs psycopg. Install wxokit with its `postgres` extra.") from None
        except (ArgumentError, ValueError):
            raise StoreError(
                "The database URL is not postgresql://USER:PASSWORD@HOST:PORT/NAME. Percent-encode the password."
            ) from None

    @contextmanager
    def transaction(self, seconds: int | None = None) -> Iterator[Connection]:
        """On PostgreSQL, a statement is cancelled after `seconds`."""
        try:
            if self._prepared != self._identity():
                self._prepare()
            with self._engine.begin() as connection:
                if seconds and not self.path:
                    connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{seconds}s'")
                yield connection
        except (SQLAlchemyError, OSError) as error:
            # The driver's first line only: SQLAlchemy's own text repeats the statement and its values.
            reason = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise StoreError(f"Cannot use {self.name}: {reason.rstrip('.')}.") from None

    def close(self) -> None:
        """Close the idle connections. It connects again if it is used again."""
        self._engine.dispose()

    def _identity(self) -> int:
        """It changes if the file is deleted. Commits to the old one would succeed, and be lost."""
        if self.path is None:
            return 0
        return self.path.stat().st_ino if self.path.exists() else -1

    def _prepare(self) -> None:
        with _migrating:
            self._engine.dispose()
            with self._engine.begin() as connection:
                if self._version(connection) != FORMAT:
                    from .migrations import upgrade

                    # Of the processes that start together, one migrates. The others wait, and find nothing to do.
                    lock = "BEGIN IMMEDIATE" if self.path else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
                    connection.exec_driver_sql(lock)
                    upgrade(connection)
            self._prepared = self._identity()

    def _version(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        version: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if version and version > FORMAT:
            raise StoreError(f"{self.name} has format {version}, and this wxokit knows {FORMAT}. Upgrade wxokit.")
        return version
