"""Reads events back from a `.jsonl` destination."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

_SHORTEST_PREFIX = 6


class EventFile:
    """`skipped` counts the lines of the last reading that were not events, such as one cut short by a full disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped = 0
        self.position = 0

    def read(self, holding: bytes = b"", start: int = 0) -> Iterator[Event]:
        """The events in order, from byte `start` to `position`. Lines without `holding` are not parsed."""
        self.skipped, self.position = 0, start
        with self.path.open("rb") as file:
            file.seek(start)
            for line in file:
                self.position += len(line)
                if holding not in line or line.isspace():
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
        traces = {
            event["trace_id"]
            for event in self.read(identifier.encode() if identifier.isascii() and identifier.isalnum() else b"")
            if event.get("case_id") == identifier
            or (is_prefix and (event["trace_id"].startswith(identifier) or event["span_id"].startswith(identifier)))
        }
        only = next(iter(traces)).encode() if len(traces) == 1 else b""
        return [event for event in self.read(only) if event["trace_id"] in traces] if traces else []

    def latest(self) -> list[Event]:
        """The events of the trace that was written to last."""
        last = None
        for event in self.read():
            last = event["trace_id"]
        return self.find(last) if last else []
