"""Lays spans out as trees against time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, pairwise

from wxokit.runtime.destinations import Event

#: Seconds in which nothing begins or ends.
_LONG_WAIT = 10.0


@dataclass(frozen=True)
class Bar:
    """`left` and `width` are percentages of the trace's length."""

    event: Event
    began: datetime
    depth: int
    left: float
    width: float


@dataclass(frozen=True)
class Trace:
    id: str
    began: datetime
    duration_ms: float
    is_to_scale: bool
    bars: list[Bar]


def began(event: Event) -> datetime:
    return _ended(event) - timedelta(milliseconds=event["duration_ms"] or 0)


def _ended(event: Event) -> datetime:
    return datetime.fromisoformat(event["ts"])


def waterfalls(spans: Iterable[Event]) -> list[Trace]:
    """`spans` holds the last event of each. Traces, and the children of a span, are in the order they began."""
    traces: defaultdict[str, list[Event]] = defaultdict(list)
    for event in sorted(spans, key=began):
        traces[event["trace_id"]].append(event)
    return [_trace(trace_id, events) for trace_id, events in traces.items()]


def _trace(trace_id: str, events: list[Event]) -> Trace:
    moments = sorted({moment for event in events for moment in (began(event), _ended(event))})
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(moments)]
    # Drawn to scale, an hour's wait for an approver would leave every step around it too thin to see.
    longest = max((gap for gap in gaps if gap <= _LONG_WAIT), default=0) or _LONG_WAIT
    drawn = list(accumulate((min(gap, longest) for gap in gaps), initial=0.0))
    place = {moment: 100 * offset / (drawn[-1] or 1) for moment, offset in zip(moments, drawn, strict=True)}
    bars = []
    for event, depth in _depth_first(events):
        left, right = place[began(event)], 100 if event["status"] == "started" else place[_ended(event)]
        bars.append(Bar(event, began(event), depth, left, right - left))
    return Trace(trace_id, moments[0], sum(gaps) * 1e3, max(gaps, default=0) <= _LONG_WAIT, bars)


def _depth_first(events: list[Event]) -> Iterator[tuple[Event, int]]:
    known = {event["span_id"] for event in events}
    children: defaultdict[str | None, list[Event]] = defaultdict(list)
    for event in events:
        children[event["parent_id"] if event["parent_id"] in known else None].append(event)
    # After the roots come any spans that are their own ancestors, which no root leads to.
    while children:
        pending = [(event, 0) for event in reversed(children.pop(None if None in children else next(iter(children))))]
        while pending:
            event, depth = pending.pop()
            yield event, depth
            pending += [(child, depth + 1) for child in reversed(children.pop(event["span_id"], []))]
