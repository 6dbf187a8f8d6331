"""A timeline for the terminal."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wxokit.runtime.destinations import Event

_WIDEST_VALUE = 400


def printable(text: str) -> str:
    """Text that cannot move the cursor or change the terminal: whatever is not printable is spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def render(events: Iterable[Event]) -> str:
    """Each trace as a tree of its calls and audit events, in the order in which they began."""
    traces: dict[str, dict[str, list[Event]]] = {}
    for event in sorted(events, key=lambda event: event["ts"]):
        traces.setdefault(event["trace_id"], {}).setdefault(event["span_id"], []).append(event)
    return "\n\n".join("\n".join(_trace(trace_id, spans)) for trace_id, spans in traces.items())


def _trace(trace_id: str, spans: dict[str, list[Event]]) -> Iterator[str]:
    first = next(iter(spans.values()))[0]
    cases = dict.fromkeys(_word(event["case_id"]) for span in spans.values() for event in span if event.get("case_id"))
    yield f"trace {_word(trace_id)}  {_word(first['ts'][:10])} UTC" + "".join(f"  case {case}" for case in cases)
    depths: dict[str, int] = {}
    children: dict[str | None, list[str]] = {}
    for span_id, span in spans.items():
        parent = str(span[0].get("parent_id"))
        depths[span_id] = depths[parent] + 1 if parent in depths else 0
        children.setdefault(parent if depths[span_id] else None, []).append(span_id)
    pending = children[None][::-1]
    while pending:
        span_id = pending.pop()
        yield from _span(spans[span_id][0], spans[span_id][-1], "  " * depths[span_id])
        pending += children.get(span_id, [])[::-1]


def _span(first: Event, last: Event, indent: str) -> Iterator[str]:
    clock = _word(first["ts"][11:23])
    if last.get("kind") == "audit":
        yield f"{clock}  {indent}audit {_word(last.get('event'))}  {_value(last.get('data'))}"
        return
    labels = ", ".join(_word(label) for label in (last.get("kind"), last.get("domain")) if label)
    took = last.get("duration_ms")
    ending = (
        f"{_word(last.get('status'))} in {took:.1f} ms" if isinstance(took, int | float) else "started, with no end"
    )
    yield f"{clock}  {indent}{_word(last.get('tool'))} ({labels})  {ending}"
    margin = " " * (len(clock) + 4) + indent
    yield f"{margin}input   {_value(last.get('input'))}"
    for repair in last.get("repairs") or ():
        where = _word(repair.get("path") or "arguments")
        yield f"{margin}repair  {where} was {_value(repair.get('from'))} ({_word(repair.get('rule'))})"
    if error := last.get("error"):
        message = printable(f"{error.get('type')}: {error.get('message')}")
        yield f"{margin}error   " + message.replace("\n", f"\n{margin}        ")
    elif last.get("status") == "completed":
        yield f"{margin}output  {_value(last.get('output'))}"


def _word(value: object) -> str:
    return printable(str(value)).replace("\n", "\\n")


def _value(value: object) -> str:
    text = printable(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _WIDEST_VALUE else text[:_WIDEST_VALUE] + "..."
