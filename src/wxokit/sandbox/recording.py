"""One run of a scenario, or one chat: its calls, gathered into one trace with no secret in it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from wxokit.runtime.destinations import Event
from wxokit.runtime.errors import ToolError
from wxokit.runtime.events import Call, Source
from wxokit.runtime.redaction import Redactor, field_names
from wxokit.runtime.secrets import REDACTED

from . import Outcome, Sandbox
from .conditions import Conditions
from .toolbox import Entry

Json = dict[str, Any]

#: The step that holds a user's message, the calls that it led to, and the answer.
TURN = "turn"
_DOMAIN = "wxokit"


@dataclass
class Span:
    """What a step ends with: its `output`, or the `problems` that fail it."""

    output: Json = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Logged:
    """A call that reached a tool, with the request context that it had."""

    entry: Entry
    arguments: Json
    context: Json
    outcome: Outcome


class Recording:
    """`context` is the request context of every call.

    `redactor` knows each secret that the calls have shown, so it can clean a message or an answer that repeats one.
    """

    def __init__(self, sandbox: Sandbox, context: Mapping[str, Any], conditions: Conditions) -> None:
        self.context = dict(context)
        self.conditions = conditions
        self.log: list[Logged] = []
        self._sandbox = sandbox
        self._events: list[Event] = []
        first = Call(Source("", kind="step"), self._events.append)
        self.trace_id = first.trace_id
        self.redactor: Redactor = first.redactor
        self._parent: str | None = None
        # What a mock went on to do after an earlier run must not meet this one's expectations.
        sandbox.journal.pass_on(sandbox.journal.collect(None, []))

    @contextmanager
    def step(self, name: str, given: Json) -> Iterator[Span]:
        """Calls meanwhile hang under it. It is written when it ends, since only then are its secrets known."""
        call, span = self._new_call(Source(name, kind="step", domain=_DOMAIN), time.time()), Span()
        self._parent = call.span_id
        try:
            yield span
        except BaseException as error:
            span.problems.append(str(error) or type(error).__name__)
            raise
        finally:
            self._parent = call.parent_id
            call.start(given)
            if span.problems:
                call.fail(AssertionError("\n".join(span.problems)))
            else:
                call.complete(span.output)
            if self._parent is None:
                self._sandbox.journal.pass_on(sorted(self._events, key=lambda event: event["ts"]))
                self._events.clear()

    def scrub(self, text: str) -> str:
        return self.redactor.scrub(text, by_name=False)

    def call(self, entry: Entry, arguments: Json, context: Mapping[str, Any] | None = None) -> Outcome:
        began, entries = time.time(), {**self.context, **(context or {})}
        outcome = self._sandbox.attempt(entry.built, entry.tool, arguments, entries, self.conditions)
        self.log.append(Logged(entry, arguments, entries, outcome))
        self.learn(self.log[-1])
        for event in outcome.events:
            self._events.append(event | {"trace_id": self.trace_id, "parent_id": self._parent_of(event, outcome)})
        if entry.is_silent:
            self._stand_in(entry, arguments, outcome, began)
        return outcome

    def learn(self, call: Logged) -> None:
        """Note a call's secrets."""
        content = call.outcome.response.get("content")
        self.redactor.clean([call.arguments, content])
        for event in call.outcome.events:
            self._learn(call.arguments | call.entry.flat(call.arguments), event["input"])
            self._learn(content, event["output"])

    def _parent_of(self, event: Event, outcome: Outcome) -> str | None:
        # A backend's first span names the sender's, which is left out as the same call.
        is_sent = event["kind"] == "openapi" and all(each["span_id"] != event["parent_id"] for each in outcome.events)
        return self._parent if is_sent else event["parent_id"] or self._parent

    def _stand_in(self, entry: Entry, arguments: Json, outcome: Outcome, began: float) -> None:
        call = self._new_call(Source(entry.name, kind="python"), began)
        call.start(arguments)
        if outcome.failure:
            call.fail(ToolError(outcome.failure.message))
        else:
            call.complete(outcome.response["content"])

    def _new_call(self, source: Source, began: float) -> Call:
        call = Call(source, self._events.append)
        call.trace_id, call.parent_id, call.began_at, call.redactor = self.trace_id, self._parent, began, self.redactor
        return call

    def _learn(self, real: Any, recorded: Any) -> None:
        """What a tool hid in its own event, perhaps by its `redact=`, is a secret here too."""
        if recorded == REDACTED:
            self.redactor.learn(real)
        elif isinstance(real, dict) and isinstance(recorded, dict):
            for key in real.keys() & recorded.keys():
                self._learn(real[key], recorded[key])
                if recorded[key] == REDACTED:
                    self.redactor.names |= field_names([key])
        elif isinstance(real, list) and isinstance(recorded, list):
            for pair in zip(real, recorded, strict=False):
                self._learn(*pair)
