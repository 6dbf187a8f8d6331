"""Finds and reads scenario files. Lint uses this too, so it imports nothing heavy."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .documents import Table, shown
from .errors import ProjectError, UsageError, suggest
from .files import glance, walk
from .scenario_cases import read_test_case, whole_number
from .scenario_parts import STEP_LIMIT, Json, Scenario, Step, Stub, Turn
from .yaml_files import read_yaml

SUFFIXES = (".yaml", ".yml", ".json")
_STATUSES = ("completed", "failed", "refused")
_SHARED_KEYS = ("description", "context", "stubs", "faults", "network")
_AGENT_KEYS = ("agent", "turns", "allow", "forbid", "max_calls", "max_steps")
_ANSWER_KEYS = ("contains", "excludes", "matches")
_EVENT_CHOICES = {"status": ("started", *_STATUSES), "kind": ("python", "openapi", "mcp", "step", "audit")}
EVENT_FIELDS = (
    *("v", "id", "ts", "trace_id", "span_id", "parent_id", "duration_ms"),
    *("event", "case_id", "tool", "domain", "kind", "status", "input", "repairs", "output", "error", "data"),
)


def is_test_case(path: Path) -> bool:
    """Whether a file would be read as one of IBM's."""
    return path.suffix.lower() == ".json"


def is_scenario(path: Path) -> bool:
    """Whether a file in `evals/` is meant as one. Other JSON there is data."""
    return not is_test_case(path) or not os.path.isfile(path) or b"goal_details" in glance(path)


def find_scenarios(root: Path, paths: Sequence[Path] = ()) -> list[Path]:
    """Those in these files and folders, or in the project's `evals/`. A file that is named always counts."""
    found: list[Path] = []
    for given in paths or [root]:
        path = given.resolve()
        if not path.is_relative_to(root):
            raise UsageError(f"{given} is outside the project at {root}. Run the command once for each.")
        folder = root / "evals" if path == root else path
        found += [path] if path.is_file() else _scenarios_in(folder)
    return list(dict.fromkeys(found))


def _scenarios_in(top: Path) -> list[Path]:
    """One that would be passed over by mistake is an error, since its run would seem to have passed."""

    def listed(folder: Path, *suffixes: str) -> list[Path]:
        return list(filter(is_scenario, walk(folder, *suffixes, skip=(), ignored=True)))

    for path in listed(top, ".yaml.txt", ".yml.txt"):
        raise ProjectError(f"{shown(path)}: is not read under that name. Name it {path.stem}.")
    for folder, names, _ in os.walk(top):
        names[:] = [name for name in names if not name.startswith(".")]
        for link in filter(Path.is_symlink, (Path(folder, name) for name in names)):
            if not link.resolve().is_relative_to(top) and listed(link, *SUFFIXES):
                raise ProjectError(f"{shown(link)}: is a link to a folder, and is not followed. Copy its scenarios in.")
    return listed(top, *SUFFIXES)


def read_scenario(path: Path) -> Scenario:
    if is_test_case(path):
        return read_test_case(path)
    scenario, errors = parse_scenario(read_yaml(path), path)
    if errors:
        raise errors[0]
    return scenario


def parse_scenario(document: Any, path: Path) -> tuple[Scenario, list[ProjectError]]:
    """All of it that is sound, and the mistake in each call, turn or stub that is not."""
    table, errors = Table(document or {}, path), []
    table.allow("calls", *_SHARED_KEYS, *_AGENT_KEYS)
    table.get("description", str)

    def each[T](key: str, read: Callable[[Table], T]) -> tuple[T, ...]:
        parts = []
        for index, given in enumerate(table.get(key, list) or ()):
            try:
                parts.append(read(Table(given, path, f"{key}[{index}]")))
            except ProjectError as error:
                errors.append(error)
        return tuple(parts)

    stubs, context = each("faults", _fault) + each("stubs", _stub), table.get("context", dict) or {}
    scenario = Scenario(path, context=context, stubs=stubs, network=bool(table.get("network", bool)))
    if "turns" not in table.values and "agent" not in table.values:
        table.require("calls", list)
        if stray := next((key for key in _AGENT_KEYS if key in table.values), None):
            raise table.error("goes with `agent` and `turns`. Under `calls`, the scenario makes every call", stray)
        return replace(scenario, calls=each("calls", _direct_call)), errors
    if "calls" in table.values:
        raise table.error("does not go with `agent` and `turns`. Put the calls inside a turn", "calls")
    given = table.require("turns", list)
    scenario = replace(
        scenario,
        agent=table.require("agent", str),
        turns=each("turns", _turn),
        allow=tuple(_patterns(table, "allow")),
        forbid=tuple(_patterns(table, "forbid")),
        max_calls=whole_number(table, "max_calls", 0),
        max_steps=whole_number(table, "max_steps", 1, 1_000) or STEP_LIMIT,
    )
    asserts = any(turn.answer or turn.events or turn.forbid_events for turn in scenario.turns)
    if not (errors or asserts or scenario.forbid or scenario.max_calls is not None) and all(
        turn.get("calls") is None for turn in given
    ):
        raise table.error("assert nothing. Give a turn calls, an answer or events. `calls: []` expects none", "turns")
    return scenario, errors


def _direct_call(call: Table) -> Step:
    call.allow("tool", "args", "context", "expect")
    if not call.table("expect").values:
        raise call.error("asserts nothing. Under `expect`, give a status, a result, an error or events")
    return _step(call)


def _step(call: Table) -> Step:
    expect = call.table("expect")
    expect.allow("status", "result", "error", "events")
    if "status" in expect.values:
        _choice(expect, "status", _STATUSES)
    if "error" in expect.values:
        expect.require("error", str)
    _events(expect, "events")
    arguments, context = call.get("args", dict) or {}, call.get("context", dict) or {}
    return Step(call.where("tool"), call.require("tool", str), arguments, context, expect.values)


def _choice(table: Table, key: str, choices: Sequence[str]) -> str:
    """The first is the default."""
    if (value := table.values.get(key, choices[0])) not in choices:
        raise table.error(f"cannot be {value}. {suggest(str(value), choices)}", key)
    return str(value)


def _events(table: Table, key: str) -> tuple[Json, ...]:
    events = table.require(key, list) if key in table.values else []
    if not all(isinstance(event, dict) and event for event in events):
        raise table.error("must list the fields of each event, such as `- status: completed`", key)
    for index, given in enumerate(events):
        # Misspelt, a forbidden event would never be found.
        event = Table(given, table.path, f"{table.name}.{key}[{index}]")
        event.allow(*EVENT_FIELDS)
        for name, choices in _EVENT_CHOICES.items():
            if given.get(name) is not None:
                _choice(event, name, choices)
    return tuple(events)


def _items(table: Table, key: str) -> Iterator[Table]:
    """Calls. A name alone stands for `tool: name`."""
    for index, given in enumerate(table.get(key, list) or ()):
        name = ".".join(filter(None, (table.name, f"{key}[{index}]")))
        yield _Named(given, table, key, name) if isinstance(given, str) else Table(given, table.path, name)


class _Named(Table):
    def __init__(self, tool: str, parent: Table, key: str, name: str) -> None:
        super().__init__({"tool": tool}, parent.path, name)
        self._where = parent.where(key)

    def where(self, key: str | None = None) -> str:
        return self._where


def _patterns(table: Table, key: str) -> Iterator[Step]:
    for call in _items(table, key):
        call.allow("tool", "args")
        yield replace(_step(call), is_partial=True)


def _turn(turn: Table) -> Turn:
    turn.allow("user", "calls", "order", "script", "say", "answer", "events", "forbid_events")
    is_ordered, calls = _choice(turn, "order", ("strict", "any")) == "strict", []
    for index, call in enumerate(_items(turn, "calls")):
        call.allow("tool", "args", "match", "ignore", "expect")
        match = _choice(call, "match", ("exact", "partial") if "args" in call.values else ("partial", "exact"))
        rules, after = dict.fromkeys(call.texts("ignore"), "ignore"), frozenset(range(index)[-1:] if is_ordered else ())
        calls.append(replace(_step(call), is_partial=match == "partial", rules=rules, after=after))
    return Turn(
        turn.where(),
        _message(turn, "user"),
        tuple(calls),
        tuple(_patterns(turn, "script") if "script" in turn.values else calls),
        _message(turn, "say") if "say" in turn.values else None,
        _answer(turn),
        _events(turn, "events"),
        _events(turn, "forbid_events"),
    )


def _message(turn: Table, key: str) -> str:
    if isinstance(turn.values.get(key), dict | int | float):
        raise turn.error("must be text. Put it in quotes", key)
    return turn.require(key, str)


def _answer(turn: Table) -> dict[str, list[str]]:
    if "answer" not in turn.values:
        return {}
    if not turn.values["answer"] or not isinstance(turn.values["answer"], dict):
        raise turn.error("needs contains, excludes or matches, such as `answer: {contains: jperez}`", "answer")
    answer = turn.table("answer")
    answer.allow(*_ANSWER_KEYS)
    checks = {key: answer.texts(key) for key in answer.values}
    if empty := next((key for key, texts in checks.items() if not texts), None):
        raise answer.error("is empty", empty)
    for pattern in checks.get("matches", ()):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise answer.error(f"is not a regular expression: {error}", "matches") from None
    return checks


def _request(table: Table) -> str:
    request = table.get("request", str) or "*"
    if not (found := re.fullmatch(r"(?:([A-Za-z]+|\*) +)?([/*][^\s?]*)", request.strip())):
        raise table.error("must be a method and a path with no query, such as `POST /users/*/reset`", "request")
    return f"{(found[1] or '*').upper()} {found[2]}"


def _stub(table: Table) -> Stub:
    table.allow("connection", "request", "status", "json", "text", "headers", "times")
    if "json" in table.values and "text" in table.values:
        raise table.error("does not go with json. Keep one", "text")
    is_json, headers = "json" in table.values, table.table("headers")
    body = json.dumps(table.values["json"]) if is_json else table.get("text", str) or ""
    for name, value in headers.values.items():
        if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII):
            raise headers.error("holds a character that HTTP cannot carry", name)
    return Stub(
        table.where(),
        connection=table.require("connection", str),
        request=_request(table),
        times=whole_number(table, "times", 1),
        status=whole_number(table, "status", 200, 599) or 200,
        body=body.encode(),
        headers={"content-type": "application/json" if is_json else "text/plain; charset=utf-8"}
        | {name.lower(): str(value) for name, value in headers.values.items()},
    )


def _fault(table: Table) -> Stub:
    table.allow("tool", "fault", "request", "times")
    tool, times = table.require("tool", str), whole_number(table, "times", 1)
    stub = Stub(table.where("tool"), tool=tool, request=_request(table), times=times)
    if (fault := table.values.get("fault")) in ("timeout", "bad_json"):
        return replace(stub, fault=fault)
    if not re.fullmatch(r"[45]\d\d", str(fault)):
        raise table.error("must be timeout, bad_json or an HTTP status such as 500", "fault")
    return replace(stub, fault="status", status=int(str(fault)))
