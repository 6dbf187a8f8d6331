"""What each page shows. These run for a visitor who is signed in, on a thread, and return a template's values."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.exceptions import HTTPException

from wxokit.runtime.secrets import case_alias
from wxokit.store import queries
from wxokit.store.database import Store, timestamp
from wxokit.store.figures import tool_figures
from wxokit.store.queries import Cursor, Filter, Page

from .runs import Run, Runs, RunState
from .waterfall import waterfalls

Query = Mapping[str, str]
Values = dict[str, Any]

ROWS = 50
SPANS = 200
MOST_COUNTED = 99
_PERIODS = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_LONGEST_SEARCH = 200


class Pages:
    def __init__(self, store: Store, runs: Runs | None) -> None:
        self._store = store
        self._runs = runs

    def cases(self, query: Query) -> Values:
        page = queries.cases(self._store, _filter(query), _cursor(query), ROWS)
        failed = self._runs.find("failed", limit=MOST_COUNTED + 1) if self._runs else []
        return self._listing(page) | {"failed": {run.case_id for run in failed}}

    def calls(self, query: Query) -> Values:
        return self._listing(queries.calls(self._store, _filter(query), _cursor(query), ROWS))

    def case(self, query: Query) -> Values:
        case_id = query.get("id", "")
        page = queries.spans_of_case(self._store, case_id, _cursor(query), SPANS)
        runs = self._runs_of(case_alias(case_id) or case_id)
        if not page.items and not runs:
            raise HTTPException(404, f"There is no case “{case_id[:200]}”. It may have been pruned.")
        return _waterfall(page) | {"runs": runs}

    def trace(self, query: Query) -> Values:
        trace_id = query.get("id", "")
        if not re.fullmatch(r"[0-9a-f]{6,32}", trace_id):
            raise HTTPException(400, "A trace id is 32 hexadecimal digits, of which the first six or more will do.")
        page = queries.spans_of_trace(self._store, trace_id, _cursor(query), SPANS)
        if not page.items:
            raise HTTPException(404, f"There is no trace {trace_id}. It may have been pruned.")
        cases = sorted({event["case_id"] for event in page.items if event["case_id"]})
        runs = [run for case in cases[:5] for run in self._runs_of(case) if (run.trace_id or "").startswith(trace_id)]
        return _waterfall(page) | {"runs": runs, "cases": cases}

    def tools(self, query: Query) -> Values:
        period = query.get("period", "7d")
        figures = tool_figures(self._store, _since(period))
        repairs = [(count, tool, *key) for tool in figures for key, count in tool.repairs.items()]
        return {"tools": figures, "period": period, "repairs": sorted(repairs, key=lambda each: -each[0])[:ROWS]}

    def runs(self, query: Query) -> Values:
        state: RunState = "failed" if query.get("state") == "failed" else "waiting"
        if not re.fullmatch(r"[1-9][0-9]{0,5}", page := query.get("page", "1")):
            raise HTTPException(400, "A page is a number from 1 up.")
        found = self._runs.find(state, limit=ROWS + 1, offset=(int(page) - 1) * ROWS) if self._runs else []
        return {"state": state, "runs": found[:ROWS], "page": int(page), "has_more": len(found) > ROWS}

    def waiting(self) -> Sequence[Run] | None:
        """The first of the runs that wait for approval, or None where there are no runs to ask about."""
        return self._runs.find("waiting", limit=MOST_COUNTED + 1) if self._runs else None

    def _runs_of(self, case_id: str) -> list[Run]:
        if not self._runs or not case_id or "\0" in case_id:
            return []
        return [*self._runs.find("waiting", case_id=case_id), *self._runs.find("failed", case_id=case_id)]

    def _listing(self, page: Page[Any]) -> Values:
        return {"items": page.items, "older": _spelled(page.older), "tool_names": queries.tool_names(self._store)}


def _waterfall(page: Page[Any]) -> Values:
    return {"traces": waterfalls(reversed(page.items)), "spans": page.items, "older": _spelled(page.older)}


def _filter(query: Query) -> Filter:
    if len(text := query.get("q", "").strip()) > _LONGEST_SEARCH:
        raise HTTPException(400, f"A search has at most {_LONGEST_SEARCH} characters. Search for a part of it.")
    status, tool, kind = (query.get(name, "") for name in ("status", "tool", "kind"))
    return Filter(text, status, tool, kind, _since(query.get("period") or "all"))


def _since(period: str) -> str:
    if period != "all" and period not in _PERIODS:
        raise HTTPException(400, f"A period is {', '.join(_PERIODS)} or all.")
    return timestamp(datetime.now(UTC) - _PERIODS[period]) if period in _PERIODS else ""


def _spelled(cursor: Cursor | None) -> str | None:
    return f"{cursor[0]}{cursor[1]}" if cursor else None


def _cursor(query: Query) -> Cursor | None:
    if "before" not in query:
        return None
    if not (match := re.fullmatch(r"([0-9T:.-]{26}Z)([0-9]{1,18})", query["before"])):
        raise HTTPException(400, "This link to older events is broken. Start again from the newest.")
    return match[1], int(match[2])
