"""The questions that the timeline asks. Each list is newest first, and is paged by the last row of the page before."""

import json
import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    and_,
    case,
    exists,
    func,
    literal_column,
    or_,
    select,
    tuple_,
)

from wxokit.runtime.destinations import Event
from wxokit.runtime.secrets import case_alias

from .database import Store, in_case
from .rows import as_key
from .tables import IS_ERROR, UNINDEXED_TIME, events

#: A row's place in time: its `ts` and its `seq`.
Cursor = tuple[str, int]
ERRORS = ("failed", "refused")
#: In seconds. A browser has given up by then, and will ask again.
LONGEST_QUERY = 60
_is_of_a_run = re.compile(
    r"run\.(waiting|completed|failed|rejected|expired|resumed)|approval\.(approved|rejected|expired)"
).fullmatch


@dataclass(frozen=True)
class Page[T]:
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
        if self.status in ("errors", *ERRORS) and table is events:
            terms.append(literal_column(f"({IS_ERROR})"))
        if self.since:
            terms.append(column.ts >= self.since)
        if self.text:
            found = _holds(store, column.body, json.dumps(as_key(self.text), ensure_ascii=False)[1:-1])
            terms.append(or_(column.case_id == alias, found) if (alias := case_alias(self.text)) else found)
        return terms


def _holds(store: Store, body: ColumnElement[str], text: str) -> ColumnElement[bool]:
    """In any case. SQLite's LIKE sees to that for ASCII, at a third of the cost of `lower`, and neither does beyond."""
    if not store.path:
        return body.icontains(text, autoescape=True)
    escaped = re.sub(r"[%_/]", r"/\g<0>", text)
    if text.isascii():
        return body.like(f"%{escaped}%", escape="/")
    spellings = ({each for each in (letter, letter.lower(), letter.upper()) if len(each) == 1} for letter in text)
    pattern = "".join("^" if "^" in each else f"[{''.join(each)}]" for each in spellings)
    # GLOB is ten times slower, so it sees only what has the text's ASCII parts and its first letter, in either case.
    loose = body.like("%" + re.sub(r"[^\0-\x7f]+", "%", escaped) + "%", escape="/")
    letter = next(each for each in text if not each.isascii())
    has_letter = or_(*(body.bool_op("GLOB")(f"*{each}*") for each in sorted({letter, letter.lower(), letter.upper()})))
    return and_(loose, has_letter, body.bool_op("GLOB")(f"*{pattern}*"))


@dataclass(frozen=True)
class Case:
    """`run` is the name of the last event that says what became of a meta-tool's run in it."""

    id: str
    calls: int
    errors: int
    latest: Event
    run: str | None


def _stands_for_its_span() -> ColumnElement[bool]:
    """A final event repeats all that `started` said, so that one counts only while there is no other."""
    end = events.alias()
    has_ended = exists().where(
        end.c.trace_id == events.c.trace_id, end.c.span_id == events.c.span_id, end.c.status != "started"
    )
    return or_(events.c.status.is_distinct_from("started"), ~has_ended)


def _newest(
    connection: Connection,
    terms: list[ColumnElement[bool]],
    before: Cursor | None,
    size: int,
    time: ColumnElement[str],
) -> Page[Any]:
    query = select(events.c.ts, events.c.seq, events.c.case_id, events.c.body).where(*terms)
    if before:
        query = query.where(time <= before[0], tuple_(time, events.c.seq) < before)
    rows = connection.execute(query.order_by(time.desc(), events.c.seq.desc()).limit(size + 1)).all()
    return Page(list(rows[:size]), (rows[size - 1].ts, rows[size - 1].seq) if len(rows) > size else None)


def _spans(
    store: Store, terms: list[ColumnElement[bool]], before: Cursor | None, size: int, time: ColumnElement[str]
) -> Page[Event]:
    with store.transaction(LONGEST_QUERY) as connection:
        page = _newest(connection, [*terms, _stands_for_its_span()], before, size, time)
    return Page([json.loads(row.body) for row in page.items], page.older)


def spans_of_case(store: Store, case_id: str, before: Cursor | None, size: int) -> Page[Event]:
    """By the index of time, PostgreSQL would walk back through all events, and search the whole trace of each."""
    return _spans(store, [in_case(case_id)], before, size, UNINDEXED_TIME)


def spans_of_trace(store: Store, trace_id: str, before: Cursor | None, size: int) -> Page[Event]:
    """The id may be cut short. Unlike LIKE, a range uses the index in both databases."""
    return _spans(
        store, [events.c.trace_id >= trace_id, events.c.trace_id < trace_id + "g"], before, size, UNINDEXED_TIME
    )


def calls(store: Store, wanted: Filter, before: Cursor | None, size: int) -> Page[Event]:
    """Steps and audit events are left out, unless the filter asks for that kind, a name or some text."""
    everything = wanted.kind or wanted.text
    left_out = [] if everything else ["audit"] if wanted.tool else ["audit", "step"]
    return _spans(store, [*wanted.terms(store, events), events.c.kind.not_in(left_out)], before, size, events.c.ts)


def cases(store: Store, wanted: Filter, before: Cursor | None, size: int) -> Page[Case]:
    """The cases that have an event which passes the filter, by the latest such event."""
    later = events.alias()
    passes = wanted.terms(store, later)
    # Walking back through time and keeping each case's last event reads only as far as the page reaches.
    is_latest = ~exists().where(
        later.c.case_id == events.c.case_id,
        later.c.ts >= events.c.ts,
        or_(later.c.ts > events.c.ts, later.c.seq > events.c.seq),
        # As one expression, or SQLite would take the index of a busy tool for that of the case.
        *([case((and_(*passes), 1)) == 1] if passes else []),
    )
    terms = [*wanted.terms(store, events), func.length(events.c.case_id) > 0, is_latest]
    with store.transaction(LONGEST_QUERY) as connection:
        page = _newest(connection, terms, before, size, events.c.ts)
        return Page(_summaries(connection, [row.case_id for row in page.items]), page.older)


def _summaries(connection: Connection, case_ids: list[str]) -> list[Case]:
    column, own = events.c, events.alias()
    last = select(own.c.body).where(own.c.case_id == column.case_id).order_by(own.c.ts.desc(), own.c.seq.desc())
    totals = select(
        column.case_id,
        func.count(case((column.kind.not_in(["step", "audit"]), column.span_id)).distinct()),
        func.count(case((column.status.in_(ERRORS), 1))),
        last.limit(1).scalar_subquery(),
    ).where(column.case_id.in_(case_ids))
    of_runs = select(column.case_id, column.body).where(
        column.case_id.in_(case_ids),
        column.kind == "audit",
        or_(column.body.contains('"run.'), column.body.contains('"approval.')),
    )
    rows = connection.execute(of_runs.order_by(column.ts, column.seq))
    runs = {case_id: name for case_id, body in rows if _is_of_a_run(name := json.loads(body)["event"])}
    found = {
        case_id: Case(case_id, calls, errors, json.loads(body), runs.get(case_id))
        for case_id, calls, errors, body in connection.execute(totals.group_by(column.case_id))
    }
    return [found[case_id] for case_id in case_ids if case_id in found]


def tool_names(store: Store, limit: int = 500) -> list[str]:
    """One step through the index for each name, where DISTINCT would read every event."""
    names = select(func.min(events.c.tool).label("name")).cte(recursive=True)
    following = select(func.min(events.c.tool)).where(events.c.tool > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    with store.transaction() as connection:
        return list(connection.scalars(select(names.c.name).where(names.c.name.is_not(None)).limit(limit)))
