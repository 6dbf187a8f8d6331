"""The store: events are added and never changed, and leave only when they are pruned."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import ColumnElement, Select, delete, exists, func, insert, or_, select, tuple_

from wxokit.runtime.destinations import Event

from .engines import Database
from .jsonl import SHORTEST_PREFIX, EventFile
from .rows import Row, as_key, inserts, row
from .sqlite import PATIENCE
from .tables import events, imports

_PAGE = 1_000


def timestamp(moment: datetime) -> str:
    """A time as events spell it."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def in_case(case_id: str) -> ColumnElement[bool]:
    """Whole traces belong to a case, since a call may learn its case only after it has started."""
    named = events.alias()
    return events.c.trace_id.in_(select(named.c.trace_id).where(named.c.case_id == as_key(case_id)))


def starts_with(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """For hexadecimal ids. Unlike LIKE, a range uses the index in both databases."""
    return (column >= as_key(prefix)) & (column < as_key(prefix) + "g")


class Store(Database):
    """Threads may share it. Each method raises `StoreError` if the database cannot be used."""

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, batch: Sequence[Event]) -> None:
        """Commit all of these events or none. One whose id is there already is passed over."""
        self.append_rows(list(map(row, batch)))

    def append_rows(self, rows: Sequence[Row]) -> None:
        with self.transaction() as connection:
            if not self.path:
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{PATIENCE}s'")
            for statement, values in inserts(rows, "?" if self.path else "%s"):
                connection.exec_driver_sql(statement, values)

    def case(self, case_id: str) -> Iterator[Event]:
        """The events of each trace that has this case id, by time and then by arrival."""
        return self._read(in_case(case_id))

    def trace(self, trace_id: str) -> Iterator[Event]:
        return self._read(events.c.trace_id == as_key(trace_id))

    def find(self, identifier: str) -> list[Event]:
        """The events of a case, or else of each trace that has a trace id or span id that starts with this."""
        found = list(self.case(identifier))
        for column in ("trace_id", "span_id") if len(identifier) >= SHORTEST_PREFIX else ():
            named = events.alias()
            traces = select(named.c.trace_id).where(starts_with(named.c[column], identifier))
            found = found or list(self._read(events.c.trace_id.in_(traces)))
        return found

    def latest(self) -> list[Event]:
        """The events of the trace that has the newest one."""
        newest = select(events.c.trace_id).order_by(events.c.ts.desc(), events.c.seq.desc()).limit(1)
        with self.transaction() as connection:
            trace_id = connection.scalar(newest)
        return list(self.trace(trace_id)) if trace_id else []

    def _read(self, which: ColumnElement[bool]) -> Iterator[Event]:
        """A page at a time, with no connection held in between."""
        order = (events.c.ts, events.c.seq)
        page = query = select(*order, events.c.body).where(which).order_by(*order).limit(_PAGE)
        while True:
            with self.transaction() as connection:
                rows = connection.execute(page).all()
            yield from (json.loads(each.body) for each in rows)
            if len(rows) < _PAGE:
                return
            page = query.where(tuple_(*order) > (rows[-1].ts, rows[-1].seq))

    def absorb(self, file: EventFile) -> None:
        """Add what has been written to a `.jsonl` file since the last time. The file is left as it is."""
        mark = imports.c.file == (name := file.fingerprint())
        with self.transaction() as connection:
            start = connection.scalar(select(imports.c.position).where(mark)) or 0
        if start == (size := file.path.stat().st_size):
            return
        unread = file.read(start=start if start < size else 0)
        while batch := list(islice(unread, _PAGE)):
            self.append(batch)
        with self.transaction() as connection:
            connection.execute(delete(imports).where(mark))
            connection.execute(insert(imports).values(file=name, position=file.position))

    def count_old(self, before: datetime) -> int:
        """How many events `prune` would delete."""
        with self.transaction() as connection:
            return connection.scalar(select(func.count()).select_from(_old(timestamp(before)).subquery())) or 0

    def prune(self, before: datetime) -> int:
        """Delete the cases, and the traces with no case, that have had no event since then. Returns how many events."""
        deleted, reached = 0, ""
        while True:
            # In short transactions, so that writers get their turn.
            with self.transaction() as connection:
                page = _old(timestamp(before)).where(events.c.ts >= reached).order_by(events.c.ts).limit(_PAGE)
                if not (rows := connection.execute(page).all()):
                    return deleted
                gone = connection.execute(delete(events).where(events.c.seq.in_([each.seq for each in rows])))
            deleted, reached = deleted + gone.rowcount, rows[-1].ts


def _old(before: str) -> "Select[int, str]":
    """The events of traces that are neither recent themselves, nor part of a case that is."""
    sibling, in_same_case = events.alias(), events.alias()
    case_is_recent = exists().where(in_same_case.c.case_id == sibling.c.case_id, in_same_case.c.ts >= before)
    is_kept = exists().where(sibling.c.trace_id == events.c.trace_id, or_(sibling.c.ts >= before, case_is_recent))
    return select(events.c.seq, events.c.ts).where(events.c.ts < before, ~is_kept)
