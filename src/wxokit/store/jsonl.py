"""Reads events back from a `.jsonl` destination."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

from wxokit.runtime.destinations import Event
from wxokit.runtime.secrets import case_alias

from .parsing import parse_event

SHORTEST_PREFIX = 6
# Longer than any one event.
_TAIL_BYTES = 2_000_000


def traces_named(identifier: str, events: Iterable[Event]) -> set[str]:
    """The traces that have this case id, or a trace or span id that starts with it."""
    is_prefix, cases = len(identifier) >= SHORTEST_PREFIX, {identifier, case_alias(identifier) or identifier}
    return {
        event["trace_id"]
        for event in events
        if event["case_id"] in cases
        or (is_prefix and (event["trace_id"].startswith(identifier) or event["span_id"].startswith(identifier)))
    }


class EventFile:
    """`skipped` counts the lines of the last reading that were not events, such as one cut short by a full disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped = 0
        self.position = 0

    def fingerprint(self) -> str:
        """The same while the file grows or moves, and another once it is begun anew."""
        with self.path.open("rb") as file:
            return sha256(file.readline(_TAIL_BYTES)).hexdigest()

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
                    yield parse_event(line.removeprefix(b"\xef\xbb\xbf"))
                except ValueError:
                    self.skipped += 1
                    if not line.endswith(b"\n"):  # it may still be being written, so the next reading starts at it
                        self.position -= len(line)
                        return

    def find(self, identifier: str) -> list[Event]:
        """All the events of each trace that the identifier names."""
        # The longest part of it that every JSON writer spells the same way.
        needle = max(re.findall(r"[A-Za-z0-9_.-]*", identifier), key=len)
        traces = traces_named(identifier, self.read(needle.encode(), (case_alias(identifier) or needle).encode()))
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
