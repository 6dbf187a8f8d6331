"""Notices that a backend process has died, which DBOS leaves to its user.

Each process counts up in a row of its own. One whose count stands still for its lease is dead. A watcher tells the time
by its own count, so no two clocks are compared, and an outage of the database is not taken for a death.
"""

import logging
import threading
from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.schema import CreateTable

from wxokit.store import StoreError
from wxokit.store.engines import Database

logger = logging.getLogger("wxokit.runs")

_BEATS_A_LEASE = 5
_LONGEST_PAUSE = 2.0
_workers = sa.Table(
    "wxokit_workers",
    sa.MetaData(),
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
    sa.Column("lease", sa.Float, nullable=False),
)


def has_been_used(database: Database) -> bool:
    """Whether a backend has ever started on this database. DBOS's tables are there by then."""
    with database.transaction() as connection:
        return sa.inspect(connection).has_table(_workers.name)


class Liveness:
    def __init__(self, database: Database, own_id: str, lease: float) -> None:
        self._database = database
        self._id = own_id
        self._lease = lease
        self._pause = min(lease / _BEATS_A_LEASE, _LONGEST_PAUSE)
        self._beats = 0
        self._takes_over = True
        self._seen: dict[str, tuple[int, float]] = {}
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        with database.transaction() as connection:
            if database.path is None:
                # In PostgreSQL, `IF NOT EXISTS` fails when two processes start together.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(_workers.name))))
            connection.execute(CreateTable(_workers, if_not_exists=True))
        self._beat()

    def watch(self, busy: Callable[[], set[str]], take_over: Callable[[list[str]], object]) -> None:
        """Keep beating, and hand to `take_over` those of the processes that hold runs which are dead or gone."""

        def look() -> None:
            # In this order, since a process has its row before it has a run.
            if self._takes_over and (dead := busy() - self._alive()):
                take_over(sorted(dead))

        # Apart, since taking over can wait long for a lock that the dead process holds.
        self._threads = [
            threading.Thread(target=self._repeat, args=[job], name="wxokit-liveness", daemon=True)
            for job in (self._beat, look)
        ]
        for thread in self._threads:
            thread.start()

    def stop_taking_over(self) -> None:
        """The beats go on while this process finishes its steps."""
        self._takes_over = False

    def leave(self) -> None:
        """Let the others take this process's runs at once."""
        self._stopping.set()
        for thread in self._threads:
            thread.join(_LONGEST_PAUSE)
        try:
            with self._database.transaction() as connection:
                connection.execute(_workers.delete().where(_workers.c.id == self._id))
        except StoreError as error:
            logger.warning("%s Other processes take over when the lease ends.", error)

    def _repeat(self, job: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                job()
            except Exception as error:  # noqa: BLE001 - if this thread ended, the process would be taken for dead
                logger.warning("Cannot watch for dead processes, and will try again: %s", error)
            self._stopping.wait(self._pause)

    def _beat(self) -> None:
        beats = self._beats + 1
        with self._database.transaction() as connection:
            if self._database.path is None:
                # Or a host that vanishes here would keep its row locked until TCP gives up.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            updated = connection.execute(_workers.update().where(_workers.c.id == self._id).values(beats=beats))
            if not updated.rowcount:
                connection.execute(_workers.insert().values(id=self._id, beats=beats, lease=self._lease))
        self._beats = beats

    def _alive(self) -> set[str]:
        now = self._beats * self._pause
        with self._database.transaction() as connection:
            rows = connection.execute(_workers.select()).all()
        seen = {}
        for worker, beats, lease in rows:
            before, since = self._seen.get(worker, (None, now))
            if beats != before or now - since <= lease:
                seen[worker] = beats, since if beats == before else now
            else:
                with self._database.transaction() as connection:
                    connection.execute(_workers.delete().where(_workers.c.id == worker, _workers.c.beats == beats))
        self._seen = seen
        return {*seen, self._id}
