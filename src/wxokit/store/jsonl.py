"""Reads events back from a `.jsonl` destination."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

_SHORTEST_PREFIX = 6
# Longer than any one event.
_TAIL_BYTES = 2_000_000


class EventFile:
    """`skipped` counts the lines of the last reading that were not events, such as one cut short by a full disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped = 0
        self.position = 0

    def read(self, *needles: bytes, start: int = 0) -> Iterator[Event]:
        """The events in order, from byte `start` to `position`. Given needles, lines with none are not parsed."""
        self.skipped, self.position = 0, start
        holds = re.compile(b"|".join(map(re.escape, needles)) if len(needles) <= 50 else b"").search
        with self.path.open("rb") as file:
            file.seek(start)
            for line in file:
                self.position += len(line)
                if not holds(line) or line.isspace():
                    continue
                try:
                    event = json.loads(line)
                except (ValueError, RecursionError):
                    event = None
                if isinstance(event, dict) and all(
                    type(event.get(key)) is str for key in ("trace_id", "span_id", "ts")
                ):
                    yield event
                else:
                    self.skipped += 1

    def find(self, identifier: str) -> list[Event]:
        """All the events of each trace that has this case id, or a trace or span id that starts with it."""
        is_prefix = len(identifier) >= _SHORTEST_PREFIX
        # The longest part of it that every JSON writer spells the same way.
        needle = max(re.findall(r"[A-Za-z0-9_.-]*", identifier), key=len)
        traces = {
            event["trace_id"]
            for event in self.read(needle.encode())
            if event.get("case_id") == identifier
            or (is_prefix and (event["trace_id"].startswith(identifier) or event["span_id"].startswith(identifier)))
        }
        skipped = self.skipped
        events = (
            [event for event in self.read(*map(str.encode, traces)) if event["trace_id"] in traces] if traces else []
        )
        self.skipped = max(self.skipped, skipped)
        return events

    def latest(self) -> list[Event]:
        """The events of the trace that was written to last."""
        tail = list(self.read(start=max(0, self.path.stat().st_size - _TAIL_BYTES)))
        return self.find(tail[-1]["trace_id"]) if tail else []
