"""The questions that the timeline asks. Each list is newest first, and is paged by the last row of the page before."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Connection, FromClause, Text, and_, case, exists, func, or_, select, tuple_

from wxokit.runtime.destinations import Event

from .database import Store, in_case
from .rows import as_key
from .tables import events

T = TypeVar("T")
#: A row's place in time: its `ts` and its `seq`.
Cursor = tuple[str, int]
ERRORS = ("failed", "refused")
_is_of_a_run = re.compile(
    r"run\.(waiting|completed|failed|rejected|expired|resumed)|approval\.(approved|rejected|expired)"
).fullmatch


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    #: Where the next page starts, if there is one.
    older: Cursor | None


@dataclass(frozen=True)
class Filter:
    """`status` is an event's, or `errors` for both kinds. `text` is looked for anywhere in an event."""

    text: str = ""
    status: str = ""
    tool: str = ""
    kind: str = ""
    since: str = ""

    def terms(self, store: Store, table: FromClause) -> list[ColumnElement[bool]]:
        column = table.c
        terms = [column[name] == as_key(value) for name in ("tool", "kind") if (value := getattr(self, name))]
        if self.status:
            terms.append(column.status.in_(ERRORS if self.status == "errors" else [as_key(self.status)]))
        if self.since:
            terms.append(column.ts >= self.since)
        if self.text:
            spelled = json.dumps(as_key(self.text), ensure_ascii=False)[1:-1]
            terms.append(_holds(store, column.body, spelled))
        return terms


def _holds(store: Store, body: ColumnElement[str], text: str) -> ColumnElement[bool]:
    """In any case. SQLite's LIKE sees to that for ASCII, at a third of the cost of `lower`, and neither does beyond."""
    if not store.path:
        return body.icontains(text, autoescape=True)
    if text.isascii():
        return body.like("%" + re.sub(r"[%_/]", r"/\g<0>", text) + "%", escape="/")
    spellings = ({each for each in (letter, letter.lower(), letter.upper()) if len(each) == 1} for letter in text)
    pattern = "".join("^" if "^" in each else f"[{''.join(each)}]" for each in spellings)
    return body.bool_op("GLOB")(f"*{pattern}*")


@dataclass(frozen=True)
class Case:
    """`run` is the name of the last event that says what became of a meta-tool's run in it."""

    id: str
    calls: int
    errors: int
    latest: Event
    run: str | None


@dataclass
class ToolFigures:
    """Over the calls that have ended. `repairs` counts calls by argument and rule."""

    name: str
    kind: str
    calls: int
    failed: int
    refused: int
    p50: float | None
    p95: float | None
    repaired: int = 0
    repairs: Counter[tuple[str, str]] = field(default_factory=Counter)


def _stands_for_its_span() -> ColumnElement[bool]:
    """A final event repeats all that `started` said, so that one counts only while there is no other."""
    end = events.alias()
    has_ended = exists().where(
        end.c.trace_id == events.c.trace_id, end.c.span_id == events.c.span_id, end.c.status != "started"
    )
    return or_(events.c.status.is_distinct_from("started"), ~has_ended)


def _newest(connection: Connection, terms: list[ColumnElement[bool]], before: Cursor | None, size: int) -> Page[Any]:
    query = select(events.c.ts, events.c.seq, events.c.case_id, events.c.body).where(*terms)
    if before:
        query = query.where(events.c.ts <= before[0], tuple_(events.c.ts, events.c.seq) < before)
    rows = connection.execute(query.order_by(events.c.ts.desc(), events.c.seq.desc()).limit(size + 1)).all()
    return Page(list(rows[:size]), (rows[size - 1].ts, rows[size - 1].seq) if len(rows) > size else None)


def _spans(store: Store, terms: list[ColumnElement[bool]], before: Cursor | None, size: int) -> Page[Event]:
    with store.transaction() as connection:
        page = _newest(connection, [*terms, _stands_for_its_span()], before, size)
    return Page([json.loads(row.body) for row in page.items], page.older)


def spans_of_case(store: Store, case_id: str, before: Cursor | None, size: int) -> Page[Event]:
    return _spans(store, [in_case(case_id)], before, size)


def spans_of_trace(store: Store, trace_id: str, before: Cursor | None, size: int) -> Page[Event]:
    """The id may be cut short. Unlike LIKE, a range uses the index in both databases."""
    return _spans(store, [events.c.trace_id >= trace_id, events.c.trace_id < trace_id + "g"], before, size)


def calls(store: Store, wanted: Filter, before: Cursor | None, size: int) -> Page[Event]:
    """Steps and audit events are left out, unless the filter asks for that kind, a name or some text."""
    everything = wanted.kind or wanted.text
    left_out = [] if everything else ["audit"] if wanted.tool else ["audit", "step"]
    return _spans(store, [*wanted.terms(store, events), events.c.kind.not_in(left_out)], before, size)


def cases(store: Store, wanted: Filter, before: Cursor | None, size: int) -> Page[Case]:
    """The cases that have an event which passes the filter, by their latest event."""
    later, any_one = events.alias(), events.alias()
    # Walking back through time and keeping each case's last event reads only as far as the page reaches.
    is_latest = ~exists().where(
        later.c.case_id == events.c.case_id,
        later.c.ts >= events.c.ts,
        or_(later.c.ts > events.c.ts, later.c.seq > events.c.seq),
    )
    terms = [func.length(events.c.case_id) > 0, is_latest]
    if wanted.since:
        terms.append(events.c.ts >= wanted.since)
    passes = wanted.terms(store, any_one)
    if wanted.text:
        # A search finds little, so one pass in the table's own order beats a visit to each case.
        terms.insert(0, events.c.case_id.concat("").in_(select(any_one.c.case_id).where(*passes)))
    elif passes:
        # Comparing each of the case's own events is far cheaper than the index of a busy tool, which SQLite would take.
        matches = select(func.max(case((and_(*passes), 1)))).where(any_one.c.case_id == events.c.case_id)
        terms.append(case((is_latest, matches.scalar_subquery())) == 1)
    is_call = events.c.kind.not_in(["step", "audit"])
    with store.transaction() as connection:
        page = _newest(connection, terms, before, size)
        totals = select(
            events.c.case_id,
            func.count(case((is_call, events.c.span_id)).distinct()),
            func.count(case((events.c.status.in_(ERRORS), 1))),
        ).where(events.c.case_id.in_([row.case_id for row in page.items]))
        found = {each[0]: each for each in connection.execute(totals.group_by(events.c.case_id))}
        of_runs = select(events.c.case_id, events.c.body).where(
            events.c.case_id.in_(found),
            events.c.kind == "audit",
            or_(events.c.body.contains('"run.'), events.c.body.contains('"approval.')),
        )
        rows = connection.execute(of_runs.order_by(events.c.ts, events.c.seq))
        runs = {case_id: name for case_id, body in rows if _is_of_a_run(name := json.loads(body)["event"])}
    listed = [row for row in page.items if row.case_id in found]
    return Page([Case(*found[row.case_id], json.loads(row.body), runs.get(row.case_id)) for row in listed], page.older)


def tool_names(store: Store, limit: int = 500) -> list[str]:
    """One step through the index for each name, where DISTINCT would read every event."""
    names = select(func.min(events.c.tool).label("name")).cte(recursive=True)
    following = select(func.min(events.c.tool)).where(events.c.tool > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    with store.transaction() as connection:
        return list(connection.scalars(select(names.c.name).where(names.c.name.is_not(None)).limit(limit)))


def tool_figures(store: Store, since: str) -> list[ToolFigures]:
    """Each tool and step, busiest first. Percentiles are by nearest rank, and leave out refusals, which never ran."""
    recent = [events.c.ts >= since, events.c.status.in_(["completed", *ERRORS])]
    durations: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    outcomes: Counter[tuple[tuple[str, str], str]] = Counter()
    repairs: Counter[tuple[tuple[str, str], str]] = Counter()
    # With `tool` first, SQLite would group by its index, and visit the table at random.
    columns = events.c.kind, events.c.tool, events.c.status, events.c.repaired
    times = func.aggregate_strings(events.c.duration_ms if store.path else events.c.duration_ms.cast(Text), " ")
    with store.transaction() as connection:
        rows = connection.execute(select(*columns, func.count(), times).where(*recent).group_by(*columns)).all()
    for kind, name, status, repaired, count, took in rows:
        timed = durations[tool := (name or "", kind)]
        outcomes[tool, status] += count
        if status != "refused" and took:
            timed += map(float, took.split())
        if repaired:
            repairs[tool, repaired] += count
    figures = {}
    for tool, timed in durations.items():
        timed.sort()
        completed, failed, refused = (outcomes[tool, status] for status in ("completed", *ERRORS))
        p50, p95 = (timed[(len(timed) * percent - 1) // 100] if timed else None for percent in (50, 95))
        figures[tool] = ToolFigures(*tool, completed + failed + refused, failed, refused, p50, p95)
    for (tool, repaired), count in repairs.items():
        figures[tool].repaired += count
        figures[tool].repairs.update(dict.fromkeys(map(tuple, json.loads(repaired)), count))
    return sorted(figures.values(), key=lambda each: (-each.calls, each.name))
