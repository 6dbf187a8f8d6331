"""Runs one scenario in the sandbox."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, suggest
from wxokit.project.scenario_parts import ANYTHING, HAND_OFF, Json, Scenario, Step, Turn
from wxokit.project.scenarios import is_test_case, read_scenario
from wxokit.runtime.redaction import Redactor
from wxokit.sandbox.conditions import Conditions
from wxokit.sandbox.conversation import Conversation, EndpointError, Exchange, Made, Model, Stopped
from wxokit.sandbox.recording import Logged, Recording
from wxokit.sandbox.script import FIELD, LABEL, Script
from wxokit.sandbox.toolbox import Entry, sample

from .bench import Bench
from .expectations import forbidden_events, missing_events, unmet, wrong_answer
from .matching import Comparison

_END = "END"
_USER = (
    "You are a user who is talking to an assistant. Your situation: {story}\n"
    f"Answer the assistant briefly, with only what your situation says. If it has done all that you need, say {_END}."
)


@dataclass
class Run:
    """It passed if it has no `problems`. Only `log` holds secrets. `variant` tells a scenario's runs apart."""

    name: str
    chosen_by: str = LABEL
    variant: str = ""
    problems: list[str] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    trace_id: str | None = None
    seconds: float = 0.0
    scenario: Scenario | None = None
    log: list[Logged] = field(default_factory=list)

    def explanation(self) -> list[str]:
        """What went wrong, for a person."""
        diff = ["calls, expected (-) and made (+):", *(f"  {line}" for line in self.diff)] if self.diff else []
        trace = [f"timeline: wxokit trace {self.trace_id}"] if self.trace_id else []
        return [*self.problems, *diff, *trace] if self.problems else []

    def note_calls(self, calls: list[Made], recording: Recording) -> None:
        self.calls += [
            {"tool": made.tool, "args": recording.redactor.clean(made.arguments), "status": made.outcome.status}
            for made in calls
        ]


def run_scenario(path: Path, bench: Bench, model: Model | None = None) -> Run:
    """With no `model`, a script makes the expected calls. A scenario stops at the first call or turn that fails."""
    run, began, redactor = Run(shown(path)), time.perf_counter(), Redactor()
    try:
        run.scenario = scenario = _resolved(read_scenario(path), bench)
        run.notes += scenario.notes
        model = model if scenario.agent else None
        run.chosen_by = model.label if model else LABEL
        recording = Recording(bench.sandbox, scenario.context, Conditions(scenario.stubs, network=scenario.network))
        run.trace_id, run.log, redactor = recording.trace_id, recording.log, recording.redactor
        with recording.step("scenario", {"scenario": run.name, "chosen_by": run.chosen_by}) as span:
            if scenario.agent:
                problems = _talk(scenario, bench, recording, model, run)
            else:
                problems = _call(scenario, bench, recording, run)
            span.problems = run.problems = list(map(recording.scrub, problems or _idle_stubs(recording, model)))
    except EndpointError:
        raise
    except ProjectError as error:
        # It may quote what a mock or a server wrote as it failed.
        run.problems = [redactor.scrub(str(error), by_name=False)]
    run.seconds = time.perf_counter() - began
    return run


def _resolved(scenario: Scenario, bench: Bench) -> Scenario:
    """With each name checked, so that a misspelt one cannot forbid nothing."""
    toolbox = bench.toolbox
    if is_test_case(scenario.path):
        # IBM's cases have the names that the model saw.
        calls = tuple(replace(step, tool=toolbox.resolve(step.tool)) for step in scenario.expected())
        scenario = replace(scenario, turns=(replace(scenario.turns[0], calls=calls, script=calls),))
    for tool, where in scenario.tools_named():
        is_hand_off = scenario.agent and tool.startswith(HAND_OFF) and tool.removeprefix(HAND_OFF) in bench.agents
        if tool not in toolbox and not is_hand_off:
            raise ProjectError(f"{where}: there is no tool {tool}. {toolbox.explain_missing(tool)}")
    named = [(step, list(step.arguments)) for step in (*scenario.forbid, *scenario.allow)]
    named += [(step, list(step.rules)) for step in scenario.expected() if not is_test_case(scenario.path)]
    for step, names in named:
        if (entry := toolbox.get(step.tool)) and (name := _unknown_argument(entry, step, names)):
            raise ProjectError(f"{step.where}: {step.tool} has no argument {name}. {suggest(name, entry.fields)}")
    connections = {app_id for entry in toolbox.values() if entry.kind != "mcp" for app_id in entry.built.connections}
    for stub in scenario.stubs:
        if stub.connection and stub.connection not in connections:
            advice = suggest(stub.connection, connections)
            problem = f"no Python or OpenAPI tool that was built has a connection {stub.connection}"
            raise ProjectError(f"{stub.where}: {problem}. {advice}")
    if scenario.agent and scenario.agent not in bench.agents:
        advice = suggest(scenario.agent, bench.agents)
        raise ProjectError(f"{shown(scenario.path)}: there is no agent {scenario.agent}. {advice}")
    return scenario


def _unknown_argument(entry: Entry, step: Step, names: list[str]) -> str | None:
    """A name may be a path into an argument. A tool with no fields may take any."""
    flat = entry.flat({name: step.arguments.get(name) for name in names}) if entry.fields else {}
    return next((name for name in flat if entry.fields.keys().isdisjoint((name, name.partition(".")[0]))), None)


def _idle_stubs(recording: Recording, model: Model | None) -> Iterator[str]:
    """A fault that never struck has proved nothing. A model, unlike a script, may do with fewer requests."""
    for stub, uses in recording.conditions.uses():
        what = "fault" if stub.fault else "stub"
        if not uses and (stub.fault or not model):
            yield f"{stub.where}: no request met this {what}."
        elif not model and uses < (stub.times or 0):
            yield f"{stub.where}: times is {stub.times}, but only {uses} met this {what}."


def _call(scenario: Scenario, bench: Bench, recording: Recording, run: Run) -> list[str]:
    for step in scenario.calls:
        outcome = recording.call(bench.toolbox[step.tool], step.arguments, step.context)
        run.note_calls([Made(step.tool, step.arguments, outcome=outcome)], recording)
        if problems := list(unmet(step.expect, outcome)):
            return [f"{step.where}: {step.tool}: {problem}" for problem in problems]
    return []


def _talk(scenario: Scenario, bench: Bench, recording: Recording, model: Model | None, run: Run) -> list[str]:
    team, count = bench.team(scenario.agent), 0
    run.notes += team.notes
    conversation = Conversation(team.leader, recording, scenario.max_steps)
    for turn in scenario.turns:
        script = [(step.tool, _scripted(step, bench.toolbox.get(step.tool))) for step in turn.script]
        exchange = conversation.say(turn.user, model or Script(team.leader, script, turn.say))
        if model and turn.story:
            _play_user(scenario, turn, conversation, model, exchange)
        run.note_calls(exchange.calls, recording)
        run.answers.append(recording.redactor.clean(exchange.answer))
        comparison = Comparison(scenario, turn.calls, exchange.calls)
        is_fixed = model is None and turn.say is not None and not FIELD.search(turn.say)
        if is_fixed and turn.answer:
            run.notes.append("the answer was not checked, since a script gave it whatever the tools did.")
        run.notes += map(recording.scrub, (*comparison.notes(), *_unseen(turn, exchange)))
        count += sum(not made.is_hand_off for made in exchange.calls)
        problems = [*comparison.problems(turn.where), *_shortfalls(turn, exchange, checks_answer=not is_fixed)]
        if scenario.max_calls is not None and count > scenario.max_calls:
            problems.append(f"{turn.where}: max_calls: expected at most {scenario.max_calls}, got {count}")
        if problems:
            run.diff = comparison.diff(recording.redactor.clean)
            return [f"{turn.where}: {exchange.problem}"] if exchange.problem else problems
    if model is None and not run.calls:
        run.notes.append("the script made no call, so only a model can fail this.")
    return []


def _unseen(turn: Turn, exchange: Exchange) -> Iterator[str]:
    silent = [made.tool for made in exchange.calls if made.entry and made.entry.is_silent] if turn.forbid_events else []
    return (f"forbid_events cannot see {tool}, since plain @tool writes no events." for tool in dict.fromkeys(silent))


def _shortfalls(turn: Turn, exchange: Exchange, *, checks_answer: bool) -> Iterator[str]:
    events = [event for made in exchange.calls for event in made.outcome.events]
    problems = [exchange.problem] if exchange.problem else []
    problems += [*missing_events(turn.events, events), *forbidden_events(turn.forbid_events, events)]
    problems += wrong_answer(turn.answer, exchange.answer) if checks_answer else ()
    return (f"{turn.where}: {problem}" for problem in problems)


def _scripted(step: Step, entry: Entry | None) -> Json:
    """Where any value will do, a script sends a sample."""

    def filled(value: Any, schema: Json) -> Any:
        if isinstance(value, dict):
            return {name: filled(held, schema.get("properties", {}).get(name, {})) for name, held in value.items()}
        if isinstance(value, list):
            return [filled(item, schema.get("items", {})) for item in value]
        return sample(schema) if value == ANYTHING else value

    if entry is None:
        return step.arguments
    if step.is_partial and not step.arguments:
        return dict(sample(entry.schema))
    return dict(filled(entry.flat(step.arguments), {"properties": entry.fields}))


def _play_user(scenario: Scenario, turn: Turn, conversation: Conversation, model: Model, exchange: Exchange) -> None:
    """While expected calls are missing, the model also answers for the user. All of it counts as one exchange."""
    messages = [{"role": "system", "content": _USER.format(story=turn.story)}]
    messages += [{"role": "user", "content": "How can I help?"}, {"role": "assistant", "content": turn.user}]
    answer = exchange.answer
    for _ in range(turn.replies):
        if exchange.problem or not Comparison(scenario, turn.calls, exchange.calls).missing:
            return
        messages.append({"role": "user", "content": answer})
        try:
            text = model.reply(messages, None).text.strip()
        except Stopped as stop:
            exchange.problem = str(stop)
            return
        if text.strip(".") in ("", _END):
            return
        messages.append({"role": "assistant", "content": text})
        more = conversation.say(text, model)
        answer, exchange.problem = more.answer, more.problem
        exchange.calls += more.calls
        exchange.answer += f"\n{answer}"
