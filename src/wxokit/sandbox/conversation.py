"""Runs an agent: its model chooses calls, and gets their results, until it answers or runs out of steps."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from wxokit.project.errors import ProjectError, suggest
from wxokit.project.scenario_parts import HAND_OFF, STEP_LIMIT

from . import Outcome
from .recording import TURN, Recording
from .team import Member
from .toolbox import Entry

Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """A call that a model asks for. `arguments` is its own text, which may not be JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    text: str = ""
    requests: tuple[Request, ...] = ()


class Model(Protocol):
    #: For reports: `script`, or `model` and its name.
    @property
    def label(self) -> str: ...

    def reply(self, messages: list[Json], member: Member | None) -> Reply:
        """With no `member`, it has no tools."""


@dataclass
class Made:
    """A call that was made. It has no `entry` if it is a hand-off, or if the agent has no such tool."""

    tool: str
    arguments: Json
    entry: Entry | None = None
    outcome: Outcome = field(default_factory=lambda: Outcome.refusal("Unfinished", "The turn ended first."))
    is_hand_off: bool = False


@dataclass
class Exchange:
    """What came of a user's message. With a `problem`, there is no answer."""

    calls: list[Made] = field(default_factory=list)
    answer: str = ""
    steps: int = 0
    problem: str | None = None


class EndpointError(ProjectError):
    """The model's endpoint is down or wrongly set, which says nothing about the agent."""


class Stopped(Exception):
    """The turn cannot go on, through the fault of the agent or its model."""


@dataclass
class Conversation:
    """`on_call` and `on_result` hear of each call as it happens."""

    leader: Member
    recording: Recording
    max_steps: int = STEP_LIMIT
    on_call: Callable[[Made], None] = lambda made: None
    on_result: Callable[[Made], None] = lambda made: None
    _histories: dict[str, list[Json]] = field(default_factory=dict)

    def say(self, text: str, model: Model) -> Exchange:
        exchange, context = Exchange(), dict(self.recording.context)
        given: Json = {"agent": self.leader.agent.name, "user": text, "chosen_by": model.label}
        given |= {"context": context} if context else {}
        with self.recording.step(TURN, given) as span:
            try:
                exchange.answer = self._ask(self.leader, text, model, exchange)
            except Stopped as stop:
                exchange.problem = str(stop)
                span.problems.append(exchange.problem)
            span.output = {"answer": exchange.answer, "steps": exchange.steps}
        return exchange

    def _ask(self, member: Member, text: str, model: Model, exchange: Exchange) -> str:
        history = self._histories.setdefault(member.agent.name, [])
        history.append({"role": "user", "content": text})
        while True:
            self._count_step(exchange)
            prompt = {"role": "system", "content": member.prompt(self.recording.context)}
            reply = model.reply([prompt, *history], member)
            if not reply.requests:
                history.append({"role": "assistant", "content": reply.text})
                return reply.text
            self._count_step(exchange)
            results = [self._serve(member, request, model, exchange) for request in reply.requests]
            # Only now, since an endpoint refuses a history in which a call has no result.
            history += [{"role": "assistant", "content": reply.text, "tool_calls": _listed(reply)}, *results]

    def _count_step(self, exchange: Exchange) -> None:
        if exchange.steps == self.max_steps:
            raise Stopped(
                f"the agent reached its limit of {self.max_steps} steps with no answer, after {len(exchange.calls)} "
                "calls. Each reply of the model is a step, and so is each round of calls. Make a chain one meta-tool."
            )
        exchange.steps += 1

    def _serve(self, member: Member, request: Request, model: Model, exchange: Exchange) -> Json:
        entry, helper = member.tools.get(request.name), member.collaborators.get(request.name)
        name = entry.name if entry else HAND_OFF + helper.agent.name if helper else request.name
        arguments = _parsed(request.arguments)
        made = Made(name, arguments or {}, entry, is_hand_off=helper is not None)
        exchange.calls.append(made)
        self.on_call(made)
        if arguments is None:
            made.outcome = Outcome.refusal("Refusal", "The arguments are not a JSON object. Send them again.")
        elif helper:
            answer = self._ask(helper, str(arguments.get("message", "")), model, exchange)
            made.outcome = Outcome({"content": answer}, None, [])
        elif entry:
            made.outcome = _misnamed(entry, arguments) or self.recording.call(entry, arguments)
            self.recording.context |= made.outcome.response.get("context_updates") or {}
        else:
            advice = suggest(name, [*member.tools, *member.collaborators])
            made.outcome = Outcome.refusal("UnknownTool", f"The agent {member.agent.name} has no tool {name}. {advice}")
        self.on_result(made)
        return {"role": "tool", "tool_call_id": request.id, "content": told(made.outcome)}


def told(outcome: Outcome) -> str:
    """What the model reads of a call."""
    content = {"error": outcome.failure.message} if outcome.failure else outcome.response["content"]
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _parsed(text: str) -> Json | None:
    try:
        arguments = json.loads(text.strip() or "{}")
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _misnamed(entry: Entry, arguments: Json) -> Outcome | None:
    """A person may use an operation's short names. Nothing says that the platform takes them from a model."""
    known = entry.schema["properties"]
    if entry.kind != "openapi" or (unknown := next((name for name in arguments if name not in known), None)) is None:
        return None
    return Outcome.refusal("Refusal", f"{unknown} is not an argument of {entry.name}. It takes {', '.join(known)}.")


def _listed(reply: Reply) -> list[Json]:
    return [
        {
            "id": each.id,
            "type": "function",
            # Servers parse the history's arguments, and fail on those that are broken.
            "function": {"name": each.name, "arguments": json.dumps(_parsed(each.arguments) or {}, ensure_ascii=False)},
        }
        for each in reply.requests
    ]
