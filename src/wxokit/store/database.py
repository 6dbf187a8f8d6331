"""The store: events are added and never changed, and leave only when they are pruned."""

from collections.abc import Container, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, func, insert, or_, select, tuple_

from wxokit.runtime.destinations import Event

from .engines import Database
from .jsonl import EventFile
from .reading import PAGE, Reading
from .rows import Row, as_key, inserts, row
from .sqlite import PATIENCE
from .tables import events, imports


def timestamp(moment: datetime) -> str:
    """A time as events spell it."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def in_case(case_id: str) -> ColumnElement[bool]:
    """Whole traces belong to a case, since a call may learn its case only after it has started."""
    named = events.alias()
    return events.c.trace_id.in_(select(named.c.trace_id).where(named.c.case_id == as_key(case_id)))


class Store(Database, Reading):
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

    def fetch(self, statement: str, *values: object) -> Sequence[Any]:
        with self.transaction() as connection:
            return connection.exec_driver_sql(statement if self.path else statement.replace("?", "%s"), values).all()

    def absorb(self, file: EventFile) -> None:
        """Add what has been written to a `.jsonl` file since the last time. The file is left as it is."""
        mark = imports.c.file == (name := file.fingerprint())
        with self.transaction() as connection:
            start = connection.scalar(select(imports.c.position).where(mark)) or 0
        if start == (size := file.path.stat().st_size):
            return
        unread = file.read(start=start if start < size else 0)
        while batch := list(islice(unread, PAGE)):
            self.append(batch)
        with self.transaction() as connection:
            connection.execute(delete(imports).where(mark))
            connection.execute(insert(imports).values(file=name, position=file.position))

    def traces_with(self, trace_id: str, case_id: str | None) -> dict[str, str]:
        """That trace and those of that case, each with the time of its last event."""
        which = events.c.trace_id == as_key(trace_id)
        last = select(events.c.trace_id, func.max(events.c.ts)).group_by(events.c.trace_id)
        with self.transaction() as connection:
            return {
                trace: ts
                for each in ([which, in_case(case_id)] if case_id else [which])
                for trace, ts in connection.execute(last.where(each))
            }

    def prune(self, before: datetime, *, keep: Container[str] = (), dry_run: bool = False) -> int:
        """Delete the cases, and the traces with no case, that have had no event since then. Returns how many events.

        The traces in `keep` stay.
        """
        order, count = (events.c.ts, events.c.seq), 0
        page = old = _old(timestamp(before)).order_by(*order).limit(PAGE)
        while True:
            # In short transactions, so that writers get their turn.
            with self.transaction() as connection:
                if not (rows := connection.execute(page).all()):
                    return count
                going = [each.seq for each in rows if each.trace_id not in keep]
                if not dry_run:
                    connection.execute(delete(events).where(events.c.seq.in_(going)))
            count, last = count + len(going), rows[-1]
            page = old.where(events.c.ts >= last.ts, tuple_(*order) > (last.ts, last.seq))


def _old(before: str) -> "Select[int, str, str]":
    """The events of traces that are neither recent themselves, nor part of a case that is."""
    sibling, in_same_case = events.alias(), events.alias()
    case_is_recent = exists().where(in_same_case.c.case_id == sibling.c.case_id, in_same_case.c.ts >= before)
    is_kept = exists().where(sibling.c.trace_id == events.c.trace_id, or_(sibling.c.ts >= before, case_is_recent))
    return select(events.c.seq, events.c.ts, events.c.trace_id).where(events.c.ts < before, ~is_kept)
