"""The store: events are added and never changed, and leave only when they are pruned."""

from collections.abc import Collection, Container, Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, tuple_

from wxokit.runtime.destinations import Event
from wxokit.runtime.secrets import case_alias

from .engines import Database
from .jsonl import EventFile
from .reading import PAGE, Reading
from .rows import Row, as_key, inserts, row
from .sqlite import PATIENCE
from .tables import UNINDEXED_TIME, events, imports


def timestamp(moment: datetime) -> str:
    """A time as events spell it."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def in_case(case_id: str) -> ColumnElement[bool]:
    """Whole traces belong to a case, since a call may learn its case only after it has started."""
    named, names = events.alias(), {as_key(case_id), case_alias(case_id) or as_key(case_id)}
    return events.c.trace_id.in_(select(named.c.trace_id).where(named.c.case_id.in_(names)))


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
        with self.transaction(PATIENCE) as connection:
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

    def traces_of(self, case_ids: Collection[str]) -> dict[str, set[str]]:
        """The traces of each of these cases."""
        found: dict[str, set[str]] = {as_key(case_id): set() for case_id in case_ids}
        pairs = select(events.c.case_id, events.c.trace_id).distinct().where(events.c.case_id.in_(found))
        with self.transaction() as connection:
            for case_id, trace_id in connection.execute(pairs):
                found[case_id].add(trace_id)
        return {case_id: found[as_key(case_id)] for case_id in case_ids}

    def traces_since(self, moment: datetime, trace_ids: Iterable[str]) -> set[str]:
        """Those of these traces that have had an event since then."""
        found, left = set[str](), iter(trace_ids)
        recent = select(events.c.trace_id).distinct().where(timestamp(moment) <= UNINDEXED_TIME)
        with self.transaction() as connection:
            while page := list(islice(left, PAGE)):
                found.update(connection.scalars(recent.where(events.c.trace_id.in_(page))))
        return found

    def prune(self, before: datetime, *, keep: Container[str] = (), dry_run: bool = False) -> int:
        """Delete the cases, and the traces with no case, that have had no event since then. Returns how many events.

        The traces in `keep` stay.
        """
        cutoff, count = timestamp(before), 0
        order = events.c.ts, events.c.seq
        page = old = select(*order, events.c.trace_id).where(events.c.ts < cutoff).order_by(*order).limit(PAGE)
        # Each trace is judged once, since that reads all of its events.
        judged: set[str] = set()
        while True:
            # In short transactions, so that writers get their turn.
            with self.transaction() as connection:
                if not (rows := connection.execute(page).all()):
                    return count
                traces = {each.trace_id for each in rows if each.trace_id not in keep} - judged
                sizes = dict(connection.execute(_old(traces, cutoff)).all())
                if not dry_run:
                    connection.execute(delete(events).where(events.c.trace_id.in_(sizes), cutoff > UNINDEXED_TIME))
            judged |= traces if dry_run else traces.difference(sizes)
            count, last = count + sum(sizes.values()), rows[-1]
            page = old.where(events.c.ts >= last.ts, tuple_(*order) > (last.ts, last.seq))


def _old(traces: set[str], before: str) -> "Select[str, int]":
    """Those that are neither recent themselves, nor part of a case that is, each with its number of events."""
    in_same_case = events.alias()
    last_of_case = select(func.max(in_same_case.c.ts)).where(in_same_case.c.case_id == events.c.case_id)
    return (
        select(events.c.trace_id, func.count())
        .where(events.c.trace_id.in_(traces))
        .group_by(events.c.trace_id)
        .having(func.max(func.coalesce(last_of_case.scalar_subquery(), events.c.ts)) < before)
    )
