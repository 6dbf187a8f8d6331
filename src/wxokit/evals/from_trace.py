"""Turns what a trace recorded into a scenario that does it again."""

import json
import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from wxokit.build.toolkits import build_toolkit
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError
from wxokit.project.history import event_file, read_history
from wxokit.project.scenario_parts import Json
from wxokit.project.targets import find_toolkits
from wxokit.runtime.destinations import Event
from wxokit.runtime.secrets import REDACTED, case_alias
from wxokit.sandbox.recording import TURN
from wxokit.store.jsonl import SHORTEST_PREFIX

_CALLS = ("python", "openapi", "mcp")
_is_hidden = re.compile(rf"{re.escape(REDACTED)}|\[cut[:\]]|\[[0-9]+ bytes\]").search
_is_fleeting = re.compile(r"\d\d-\d\d[T ]\d\d:\d\d|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-|[0-9a-f]{16}").search


def scenario_from_trace(project: Project, identifier: str, progress: Callable[[str], None]) -> tuple[Json, list[str]]:
    """The scenario, and advice for whoever keeps it."""
    spans = _spans(project, identifier, progress)
    calls = [span for span in spans.values() if span["kind"] in _CALLS and span["status"] != "started"]
    calls = [span for span in calls if not any(each["kind"] in _CALLS for each in _above(span, spans))]
    turns = [span for span in spans.values() if (span["kind"], span["tool"]) == ("step", TURN)]
    turns = [span for span in turns if {"agent", "user"} <= (span["input"] or {}).keys()]
    by_span = [span for span in calls if len(identifier) >= SHORTEST_PREFIX and span["span_id"].startswith(identifier)]
    by_case = [span for span in calls if span["case_id"] in (identifier, case_alias(identifier) or identifier)]
    if by_span or by_case:
        calls, turns = by_span or by_case, []
    if not calls and not turns:
        raise ProjectError(f"The trace holds no finished call or chat {identifier!r}. `wxokit trace` shows the latest.")
    steps = {span["span_id"]: _step(project, span) for span in calls}
    document: Json = {"description": f"What {identifier} recorded."}
    if turns:
        document["agent"] = turns[0]["input"]["agent"]
        document |= {"context": context} if (context := turns[0]["input"].get("context")) else {}
        document["turns"] = [
            {
                "user": turn["input"]["user"],
                "calls": [steps[span["span_id"]] for span in calls if turn in _above(span, spans)],
            }
            for turn in turns
        ]
    else:
        document["calls"] = list(steps.values())
    advice = ["It runs against the mocks. Check it for personal data, and for results that differ from run to run."]
    if _is_hidden(json.dumps([[step["args"] for step in steps.values()], [turn["input"] for turn in turns]])):
        advice.append(f"warning: the trace hid or cut some input. Put test values in place of {REDACTED} and [cut].")
    return document, advice


def _spans(project: Project, identifier: str, progress: Callable[[str], None]) -> dict[str, Event]:
    """The last event of each span, in the order in which the spans began."""
    file = event_file(project)
    events = file.find(identifier) if file else read_history(project, progress, identifier)[1]
    return {event["span_id"]: event for event in sorted(events, key=lambda event: event["ts"])}


def _above(span: Event, spans: dict[str, Event]) -> list[Event]:
    above: list[Event] = []
    while span["parent_id"] in spans and len(above) < len(spans):
        above.append(span := spans[span["parent_id"]])
    return above


def _step(project: Project, span: Event) -> Json:
    arguments = dict(span["input"] or {})
    for repair in span["repairs"]:
        # As the model sent it, so that the repair is tested too.
        if repair["path"] in arguments and not _is_hidden(json.dumps(repair["from"])):
            arguments[repair["path"]] = repair["from"]
    expect = {"status": span["status"]}
    if span["error"]:
        # Its start, up to the first word that will not be the same next time.
        words = span["error"]["message"].partition("\n")[0].split(" ")[:12]
        expect |= {"error": text} if (text := " ".join(takewhile(_is_lasting, words)).strip()) else {}
    elif kept := _lasting(span["output"]):
        expect["result"] = kept[0]
    return {"tool": _name(project, span), "args": arguments, "expect": expect}


def _is_lasting(text: str) -> bool:
    return not (_is_hidden(text) or _is_fleeting(text))


def _lasting(value: Any) -> list[Any]:
    """In a list of one, the value less its secrets, times and generated ids. An empty list if nothing is left."""
    if isinstance(value, dict) and value:
        kept = {key: part[0] for key, held in value.items() if _is_lasting(key) and (part := _lasting(held))}
        return [kept] if kept else []
    if isinstance(value, list):
        parts = list(map(_lasting, value))
        return [[part[0] for part in parts]] if all(parts) else []
    return [] if isinstance(value, str) and not _is_lasting(value) else [value]


def _name(project: Project, span: Event) -> str:
    """The gateway's events have its own name for a server, and the tool's name without its toolkit's."""
    for file in find_toolkits(project) if span["kind"] != "python" and span["domain"] else ():
        built = build_toolkit(project, file.path)
        name = f"{built.toolkit.name}:{span['tool']}"
        if (built.gateway or built.toolkit).name == span["domain"] and any(tool.name == name for tool in built.tools):
            return name
    return str(span["tool"])
