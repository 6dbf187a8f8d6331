"""Reads a case or a trace back. It is the driver's own SQL, so that `wxokit trace` need not import SQLAlchemy."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from wxokit.runtime.destinations import Event
from wxokit.runtime.secrets import case_alias

from .jsonl import SHORTEST_PREFIX
from .rows import as_key

PAGE = 1_000
_WHOLE_TRACES = "trace_id IN (SELECT trace_id FROM wxokit_events WHERE {})"


class Reading:
    def fetch(self, statement: str, *values: object) -> Sequence[Any]:
        """The rows of a query that has a `?` for each value."""
        raise NotImplementedError

    def case(self, case_id: str) -> Iterator[Event]:
        """The events of each trace that has this case id, by time and then by arrival."""
        return self._read(_WHOLE_TRACES.format("case_id IN (?, ?)"), as_key(case_id), case_alias(case_id))

    def trace(self, trace_id: str) -> Iterator[Event]:
        return self._read("trace_id = ?", as_key(trace_id))

    def find(self, identifier: str) -> list[Event]:
        """The events of a case, or else of each trace that has a trace id or span id that starts with this."""
        found, prefix = list(self.case(identifier)), as_key(identifier)
        for column in ("trace_id", "span_id") if len(identifier) >= SHORTEST_PREFIX else ():
            which = _WHOLE_TRACES.format(f"{column} >= ? AND {column} < ?")
            found = found or list(self._read(which, prefix, prefix + "g"))
        return found

    def latest(self) -> list[Event]:
        """The events of the trace that has the newest one."""
        newest = self.fetch("SELECT trace_id FROM wxokit_events ORDER BY ts DESC, seq DESC LIMIT 1")
        return list(self.trace(newest[0][0])) if newest else []

    def _read(self, which: str, *values: str | None) -> Iterator[Event]:
        """A page at a time, with no connection held in between."""
        keys = [seq for _, seq in sorted(self.fetch(f"SELECT ts, seq FROM wxokit_events WHERE {which}", *values))]
        for start in range(0, len(keys), PAGE):
            page = ",".join(map(str, keys[start : start + PAGE]))
            rows = self.fetch(f"SELECT body FROM wxokit_events WHERE seq IN ({page}) ORDER BY ts, seq")
            yield from (json.loads(body) for (body,) in rows)
