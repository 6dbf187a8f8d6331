"""The observable contract: a `started` event for each call, then exactly one that ends it, and audit events between."""

import os
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .connections import Environment, environment
from .destinations import MORE_REPAIRS, AuditError, Destination, Event, destination
from .redaction import Redactor, field_names
from .secrets import REDACTED, case_alias, secrets_in

if TYPE_CHECKING:
    from .coercion import Problem

FORMAT_VERSION = 1
MAX_REPAIRS = 50
#: An event shows no more, and one more tells it that there are others.
REPAIRS_WANTED = MAX_REPAIRS + 1
_STATUSES = ("started", "completed", "failed", "refused")
_BLANK: Event = dict.fromkeys(
    "v id ts event trace_id span_id parent_id case_id tool domain kind status".split()
    + "duration_ms input repairs output error".split()
) | {"v": FORMAT_VERSION, "status": "started"}

current_call: ContextVar["Call | None"] = ContextVar("wxokit_call", default=None)

# A generator of our own, so that a tool which seeds `random` does not repeat ids. It saves each call a system call.
_random = random.Random()
_random_bits = _random.getrandbits
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


@lru_cache(maxsize=1)
def _settings(now: Environment) -> tuple[Destination | None, frozenset[str]]:
    setting, token = (now.variables.get(name, "") for name in ("WXOKIT_TRACE", "WXOKIT_TRACE_TOKEN"))
    return destination(setting, token), secrets_in(now)


def _prefix(kind: str, name: str) -> str:
    return f"{'step' if kind == 'step' else 'tool'}.{name}"


class Source:
    """What all the calls of one tool have in common."""

    def __init__(
        self,
        name: str,
        *,
        kind: str,
        domain: str | None = None,
        connections: Iterable[str] = (),
        redact: Iterable[str] = (),
    ) -> None:
        self.name = name
        self.kind = kind
        self.domain = domain
        self.connections = tuple(connections)
        self.redact = field_names(redact)
        self.prefix = _prefix(kind, name)
        #: A `started` event with the fields that never change. A copy of it is quicker to make than a new one.
        self.blank = _BLANK | {"event": f"{self.prefix}.started", "tool": name or None, "domain": domain, "kind": kind}


class Call:
    """One call, which hangs under the call that is current when it is made."""

    __slots__ = (
        *("source", "redactor", "span_id", "trace_id", "parent_id", "case_id", "refusal", "is_over", "began_at"),
        *("ended_at", "_write", "_ids", "_began", "_started", "_audits", "_notes"),
    )

    def __init__(self, source: Source, write: Destination | None = None) -> None:
        usual, secrets = _settings(environment())
        ids, second = _random_bits(384).to_bytes(48).hex(), _second()
        self.source = source
        self.redactor = Redactor(source.redact, secrets)
        self.span_id = ids[:16]
        self.trace_id = ids[16:48]
        self.parent_id: str | None = None
        self.case_id: str | None = None
        #: Why this call's own arguments were refused. A refusal from a call inside it is a failure of this one.
        self.refusal: Exception | None = None
        #: Whether its final event is written. Later endings are passed over.
        self.is_over = False
        #: For a call that is written after the fact, or ended by another process: its times, from `time.time()`.
        self.began_at: float | None = None
        self.ended_at: float | None = None
        self._write = write or usual
        self._ids = second + ids[48:72], second + ids[72:]
        self._began = time.perf_counter()
        self._started: Event | None = None
        self._audits: list[str] | None = None
        self._notes: Mapping[str, Any] | None = None
        if parent := current_call.get():
            self.trace_id, self.parent_id, self.case_id = parent.trace_id, parent.span_id, parent.case_id
            self.redactor.names |= parent.redactor.names
            self.redactor.secrets |= parent.redactor.secrets
            self.redactor.index = parent.redactor.index

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-01"

    def pin(self, key: str) -> None:
        """Derive this call's ids, and those of its audit events, from its trace and `key`.

        A store keeps the first event of each id, so whoever replays the call adds only what is missing. Set `trace_id`,
        `parent_id` and `case_id` first, if they are stored ones. An attempt that may end otherwise needs its own key.
        """
        ids = _digest(self.trace_id, key)
        self.span_id, self._ids = ids[:16], (ids[16:48], ids[48:80])
        self._audits = []

    def start(self, arguments: Mapping[str, Any], repairs: Sequence[Mapping[str, Any]] = ()) -> None:
        if self._write is None:
            return
        redactor = self.redactor
        recorded = redactor.clean(arguments)
        if "case_id" in arguments:
            case_id = recorded.get("case_id")
            is_plain = type(case_id) is str and REDACTED not in case_id
            self.case_id = (case_id[:500] if is_plain else self.case_name(arguments["case_id"])) or self.case_id
        shown: list[Mapping[str, Any]] = []
        for repair in repairs:
            if len(shown) == MAX_REPAIRS:
                shown.append(MORE_REPAIRS)
                break
            path = repair["path"]
            # Without its quotes, it is in the input for all to see.
            if repair["rule"] == "quoted-scalar" and isinstance(recorded.get(path), int) and len(repair["from"]) < 20:
                shown.append(repair)
                continue
            before = redactor.clean_at(path, repair["from"], 500, 1_000)
            shown.append(
                {
                    "path": path if path in recorded else redactor.clean(path, 200),
                    "rule": repair["rule"],
                    "from": before,
                }
            )
        self._started = self._event(self._ids[0], recorded, shown)
        if self.began_at:
            self._started["ts"] = _timestamp(self.began_at)
        self._write(self._started)

    def refuse(self, sent: Mapping[str, Any], problems: Sequence["Problem"]) -> Exception:
        """The error for arguments that could not be repaired, which starts the call with them as they were sent."""
        from .coercion import Refusal

        if self._started is None:
            # A secret under a misspelt name is a secret still.
            misspelt = (each.path for each in problems if each.meant and self.redactor.is_secret(each.meant))
            self.redactor.names |= field_names(misspelt)
            self.start(sent)
        self.refusal = Refusal(problems, self.redactor)
        return self.refusal

    def complete(self, output: object) -> None:
        if self._write is not None:
            self._end("completed", self.redactor.clean(output), None)

    def fail(self, error: BaseException) -> None:
        if self._write is not None:
            status = "refused" if error is self.refusal else "failed"
            try:
                message = str(error)
            except Exception:  # noqa: BLE001 - a broken `__str__` must not hide the failure
                message = ""
            self._end(status, None, {"type": type(error).__name__, "message": self.redactor.clean(message)})

    def _end(self, status: str, output: object, error: object) -> None:
        if self._started is None:
            self.start({})
        if self._write is None or self._started is None or self.is_over:
            return
        self.is_over = True
        event = self._started.copy()
        event["id"] = self._ids[1]
        event["ts"] = _timestamp(self.ended_at)
        event["event"] = f"{self.source.prefix}.{status}"
        event["case_id"] = self.case_id
        event["status"] = status
        took = (self.ended_at or time.time()) - self.began_at if self.began_at else time.perf_counter() - self._began
        event["duration_ms"] = int(took * 1e6) / 1e3 if took > 0 else 0.0
        event["output"] = output
        event["error"] = error
        if not self._notes:
            self._write(event)
            return
        if notes := {name: note for name, note in self._notes.items() if note not in (event["input"], output, None)}:
            event["data"] = notes
        # It stands for an audit event, so it is committed too. But the work is done, and must not fail for that.
        with suppress(AuditError):
            getattr(self._write, "commit", self._write)(event)

    def audit(self, case_id: object, name: str, payload: object) -> None:
        """Write an audit event under this call."""
        if self._write is None:
            return
        data, commit = self.redactor.clean(payload), getattr(self._write, "commit", None)
        prefix, _, status = name.rpartition(".")
        if self._started and not self.is_over and prefix == self.source.prefix and status in _STATUSES:
            # The call writes its own lifecycle. What this payload adds to it goes out with the final event.
            self._notes = {**(self._notes or {}), status: data}
            self.case_id = self.case_id or self.case_name(case_id)
            if commit:
                commit(self._started | {"case_id": self.case_id})
            return
        ids = _second() + _random.randbytes(20).hex()
        if self._audits is not None:
            self._audits.append(content := _digest(self._ids, case_id, name, data))
            ids = _digest(content, self._audits.count(content))[:48]
        event = self._event(ids[:32], None, [])
        event.update(event=self.redactor.clean(name, text_limit=200), status=None)
        event.update(kind="audit", span_id=ids[32:], parent_id=self.span_id if self.source.name else None, data=data)
        event["case_id"] = self.case_name(case_id) or self.case_id
        (commit or self._write)(event)

    def _event(self, event_id: str, arguments: object, repairs: list[Any]) -> Event:
        event = self.source.blank.copy()
        event["id"] = event_id
        event["ts"] = _timestamp()
        event["trace_id"] = self.trace_id
        event["span_id"] = self.span_id
        event["parent_id"] = self.parent_id
        event["case_id"] = self.case_id
        event["input"] = arguments
        event["repairs"] = repairs
        return event

    def case_name(self, case_id: object) -> str | None:
        """A case's id as events hold it. Never with a part hidden, which would make one case of many."""
        shown = self.redactor.clean({"case_id": case_id}).get("case_id")
        if type(shown) is str and REDACTED in shown:
            return case_alias(case_id) if isinstance(case_id, str) else None
        return str(shown)[:500] if type(shown) in (str, int) else None


_NO_TOOL = Source("", kind="audit")


def write_audit(case_id: str | int | None, event: str, payload: object = None) -> None:
    """Record that something happened in a case. Inside a call, the event hangs under that call.

    If events go to a database, this returns once the event is committed, and raises `AuditError` if it cannot be.
    """
    if not isinstance(event, str) or not event:
        raise TypeError("write_audit(case_id, event, payload) needs an event name as text, such as 'case.approved'.")
    (current_call.get() or Call(_NO_TOOL)).audit(case_id, event, payload)


def ended(started: Event, error: Mapping[str, str]) -> Event:
    """The `failed` event of a call whose process died, for whoever outlives it to write."""
    took = time.time() - datetime.fromisoformat(started["ts"]).timestamp()
    return started | {
        "id": _random.randbytes(16).hex(),
        "ts": _timestamp(),
        "event": f"{_prefix(started['kind'], started['tool'])}.failed",
        "status": "failed",
        "duration_ms": round(max(took, 0) * 1e3, 3),
        "error": dict(error),
    }


def _second() -> str:
    """Starts an event's id. Ids that rise keep to one page of a store's index, which halves the cost of writing."""
    return int(time.time()).to_bytes(4).hex()


def _digest(*parts: object) -> str:
    from hashlib import sha512

    return sha512(ascii(parts).encode()).hexdigest()


def _timestamp(moment: float | None = None) -> str:
    nanoseconds = str(int(moment * 1e9) if moment else time.time_ns())
    return f"{_clock(nanoseconds[:-9])}.{nanoseconds[-9:-3]}Z"


@lru_cache(maxsize=1)
def _clock(second: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(second)))
