"""A run's events. They hang under the call that started it, in whichever process it goes on."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NotRequired, TypedDict

from wxokit.runtime.destinations import AuditError
from wxokit.runtime.events import Call, Source, ended
from wxokit.store import StoreError, flush, open_store

_INTERRUPTED = {"type": "Interrupted", "message": "Its process ended while it ran, so it runs again."}


class Origin(TypedDict):
    """What is stored of the call that started a run. `nonce` tells the run from any other with its key."""

    nonce: str
    #: A digest of the arguments that were sent, without defaults.
    sent: NotRequired[str]
    trace_id: str
    span_id: str
    case_id: str | None
    domain: str | None
    connections: list[str]
    redact: list[str]


class Stamp(TypedDict):
    """Enough to write a step's events again."""

    pin: str
    began: float
    ended: float


def origin_of(call: Call, case_id: str | None, sent: str) -> Origin:
    return {
        "nonce": os.urandom(16).hex(),
        "sent": sent,
        "trace_id": call.trace_id,
        "span_id": call.span_id,
        "case_id": call.case_name(case_id) or call.case_id,
        "domain": call.source.domain,
        "connections": list(call.source.connections),
        "redact": sorted(call.redactor.names),
    }


class RunCall(Call):
    """Stands for the call that started a run, and writes no start or end of its own."""

    #: While a replay is behind the record, the body's audit events have been written before.
    is_replaying = False
    #: While a halt unwinds the body, whose `finally` blocks will run again at its real end.
    is_muted = False

    def __init__(self, tool: str, origin: Origin, *, pinned: bool = False) -> None:
        super().__init__(
            Source(
                tool, kind="step", domain=origin["domain"], connections=origin["connections"], redact=origin["redact"]
            )
        )
        self.trace_id, self.case_id = origin["trace_id"], origin["case_id"]
        if pinned:
            self.pin(origin["nonce"])
        self.span_id = origin["span_id"]

    def audit(self, case_id: object, name: str, payload: object) -> None:
        if not self.is_muted and (not self.is_replaying or hasattr(self._write, "commit")):
            super().audit(case_id, name, payload)


def announce(tool: str, origin: Origin, event: str, data: Mapping[str, Any] | None = None) -> None:
    """Say what became of a run. In a database this commits its steps' events too, and if it cannot, they are logged."""
    with suppress(AuditError):
        RunCall(tool, origin).audit(None, event, data)


class StepCall(Call):
    """One attempt at a recorded step: a new one, or with a `stamp`, one that was made before."""

    def __init__(self, source: Source, stamp: Stamp | None = None) -> None:
        super().__init__(source)
        self._pin = stamp["pin"] if stamp else os.urandom(8).hex()
        self.pin(self._pin)
        self.began_at = self._since = stamp["began"] if stamp else time.time()
        #: Whether its events go to a database, which may have lost them in a crash, and which ignores a repeat.
        self.is_stored = hasattr(self._write, "commit")

    def stamp(self) -> Stamp:
        return {"pin": self._pin, "began": self._since, "ended": time.time()}

    def start_again(self, arguments: Mapping[str, Any]) -> None:
        write = self._write
        if write and not self.is_stored:
            self._write = lambda event: None
        self.start(arguments)
        self._write = write

    def end_interrupted(self) -> None:
        """End the earlier attempts at this step that died with their process, and the calls inside them."""
        if not (self.is_stored and self._write):
            return
        flush()
        with suppress(StoreError), open_store(os.environ["WXOKIT_TRACE"]) as store:
            spans = {event["span_id"]: event for event in store.trace(self.trace_id) if event["status"]}
            dead: set[str] = set()
            for span_id, event in spans.items():
                is_attempt = (event["parent_id"], event["event"]) == (self.parent_id, f"{self.source.prefix}.started")
                if is_attempt or (event["parent_id"] in dead and event["event"].startswith("step.")):
                    dead.add(span_id)
                    if event["status"] == "started":
                        self._write(ended(event, _INTERRUPTED))
