"""Replays scenarios' calls with their arguments mangled as models mangle them.

A call changes its mock, so each way of mangling gets new mocks and replays every scenario in order. One plain replay
first shows which parts of a result differ anyway, such as a new password or a time.
"""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jsonschema_rs

from wxokit.project.scenario_parts import Json
from wxokit.runtime.coercion.outcomes import same
from wxokit.sandbox import Outcome
from wxokit.sandbox.conditions import Conditions
from wxokit.sandbox.conversation import Made
from wxokit.sandbox.recording import Logged, Recording

from .bench import Bench
from .expectations import brief
from .runner import Run

_KEEP: Any = object()
_CLOCK = re.compile(r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?")


def _quoted(value: Any) -> Any:
    return _KEEP if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_python(value: Any) -> Any:
    return str(value) if value is None or isinstance(value, bool | list | dict) else _KEEP


def _bare(value: Any) -> Any:
    if isinstance(value, list) and value and all(type(item) in (str, int) for item in value):
        return value[0] if len(value) == 1 else ", ".join(map(str, value))
    return int(value) if isinstance(value, str) and re.fullmatch(r"[1-9][0-9]{0,14}", value) else _KEEP


_BY_VALUE = {"quoted": _quoted, "python": _as_python, "bare": _bare}
WAYS = (*_BY_VALUE, "null", "wrapped")


def manglings(call: Logged, way: str) -> list[Json]:
    """The call's arguments with all that can be mangled so, and then with each of those alone."""
    entry = call.entry
    sound = json.loads(json.dumps(entry.repaired(call.arguments)))
    if way == "wrapped":
        return [{"arguments": sound}] if sound and "arguments" not in entry.fields else []
    if way == "null":
        changes = dict.fromkeys(name for name in entry.fields if name not in sound)
    else:
        changes = {name: _BY_VALUE[way](value) for name, value in sound.items() if name in entry.fields}
    # A mangled value that the schema takes is another value, and may rightly give another result.
    changes = {name: new for name, new in changes.items() if new is not _KEEP and not _takes(entry.fields[name], new)}
    alone = [sound | {name: new} for name, new in changes.items()] if len(changes) > 1 else []
    return [sound | changes, *alone] if changes else []


def _takes(schema: Json, value: Any) -> bool:
    return (value is None and bool(schema.get("nullable"))) or jsonschema_rs.is_valid(_types_of(schema), value)


def _types_of(schema: Json) -> Json:
    """Only the keywords that mean the same in OpenAPI 3.0 and in every draft, and that refer to nothing."""
    kept = {key: schema[key] for key in ("type", "enum") if key in schema}
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return kept | ({"anyOf": list(map(_types_of, branches))} if branches else {})


def mangle(runs: Sequence[Run], bench: Bench, progress: Callable[[str], None]) -> Iterator[Run]:
    """A run for each scenario and each way that applies to one of its calls."""
    runs = [run for run in runs if run.log]
    ways = [way for way in WAYS if any(manglings(call, way) for run in runs for call in run.log)]
    if not ways:
        progress("warning: no call has an argument that can be mangled.")
        return
    progress(f"mangling: a plain replay, then {', '.join(ways)}, each on new mocks")
    again = [[call.outcome for call in _replay(run, bench, None, ()).log] for run in _afresh(runs, bench)]
    for way in ways:
        for run, outcomes in zip(_afresh(runs, bench), again, strict=True):
            replay = _replay(run, bench, way, outcomes)
            if any(manglings(call, way) for call in run.log):
                yield replay


def _afresh(runs: Sequence[Run], bench: Bench) -> Sequence[Run]:
    bench.reset()
    bench.sandbox.warm({id(call.entry.built): call.entry.built for run in runs for call in run.log}.values())
    return runs


def _replay(run: Run, bench: Bench, way: str | None, again: Sequence[Outcome]) -> Run:
    stubs, network = (run.scenario.stubs, run.scenario.network) if run.scenario else ((), False)
    recording, began = Recording(bench.sandbox, {}, Conditions(stubs, network=network)), time.perf_counter()
    replay = Run(run.name, run.chosen_by, f"mangled: {way or 'not'}", trace_id=recording.trace_id, log=recording.log)
    for call in run.log:
        recording.learn(call)
    with recording.step("scenario", {"scenario": run.name, "variant": replay.variant}) as span:
        for index, call in enumerate(run.log):
            # After a problem the mocks have gone their own way, so the rest is only replayed.
            for arguments in manglings(call, way) if way and not replay.problems else ():
                outcome = recording.call(call.entry, arguments, call.context)
                if not _is_refusal(call, outcome):
                    sent = f"{call.entry.name} {brief(recording.redactor.clean(arguments))}"
                    changes = _changes(call.outcome, again[index], outcome)
                    replay.problems += [recording.scrub(f"{sent}: {change}") for change in changes]
                    break
            else:
                # As a model would after a refusal. The calls that follow may depend on this one.
                recording.call(call.entry, call.arguments, call.context)
        span.problems = replay.problems
    replay.note_calls([Made(each.entry.name, each.arguments, outcome=each.outcome) for each in replay.log], recording)
    replay.seconds = time.perf_counter() - began
    return replay


def _is_refusal(call: Logged, outcome: Outcome) -> bool:
    """A server that is not wxokit's refuses with a 400, or with an error result."""
    failure = outcome.failure
    if failure is None or outcome.status == "refused":
        return failure is not None
    if call.entry.kind == "mcp":
        return not call.entry.tool.observable and failure.type in ("ToolError", "MCPError")
    return call.entry.kind == "openapi" and re.match(r"\S+ answered 400\b", failure.message) is not None


def _changes(first: Outcome, again: Outcome, mangled: Outcome) -> Iterator[str]:
    if _ending(mangled) not in (_ending(first), _ending(again)):
        cause = f": {mangled.failure.type}: {mangled.failure.message}" if mangled.failure else ""
        yield f"expected a refusal or {_ending(first)}, got {mangled.status}{cause}"
    elif first.status == again.status == "completed":
        for key, path in (("content", "result"), ("context_updates", "context")):
            yield from _moved(first.response.get(key), again.response.get(key), mangled.response.get(key), path)


def _ending(outcome: Outcome) -> str:
    """A call that rightly fails must not crash instead. Its message may quote the arguments, so that can differ."""
    if outcome.failure is None or outcome.status == "refused":
        return outcome.status
    answered = re.match(r"\S+ answered (\d{3})\b", outcome.failure.message)
    return f"failed with {answered[1] if answered else outcome.failure.type}"


def _moved(first: Any, again: Any, mangled: Any, path: str) -> Iterator[str]:
    """Where the mangled result differs although the two plain ones agree."""
    three = first, again, mangled
    if all(isinstance(each, dict) and each.keys() == first.keys() for each in three):
        for key in first:
            yield from _moved(first[key], again[key], mangled[key], f"{path}.{key}")
    elif all(isinstance(each, list) and len(each) == len(first) for each in three):
        for index, item in enumerate(first):
            yield from _moved(item, again[index], mangled[index], f"{path}[{index}]")
    elif _has_moved(first, again, mangled):
        yield f"{path} was {brief(first)}, and is now {brief(mangled)}"


def _has_moved(first: Any, again: Any, mangled: Any) -> bool:
    if not all(isinstance(each, str) for each in (first, again, mangled)):
        return not same(first, mangled) and (same(first, again) or _shape(first) == _shape(again) != _shape(mangled))
    # Two replays may fall in one minute, and the third in the next.
    one, two, three = (_CLOCK.sub("", each).split(" ") for each in (first, again, mangled))
    if len(one) != len(two):
        return False
    # One new id in a sentence must not excuse its other words.
    return len(one) != len(three) or any(a == b != c for a, b, c in zip(one, two, three, strict=True))


def _shape(value: Any) -> object:
    if isinstance(value, dict | list):
        return sorted(value) if isinstance(value, dict) else len(value)
    return float if type(value) is int else type(value)
