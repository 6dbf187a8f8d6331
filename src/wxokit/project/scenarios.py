"""The scenario file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .documents import Table
from .errors import suggest
from .files import walk
from .yaml_files import read_yaml

_STATUSES = ("completed", "failed", "refused")


@dataclass(frozen=True)
class Step:
    """One call. `expect` holds only the checks that the file makes. `where` is its file and line."""

    where: str
    tool: str
    arguments: dict[str, Any]
    context: dict[str, Any]
    expect: dict[str, Any]


def find_scenarios(root: Path) -> list[Path]:
    return list(walk(root / "evals", ".yaml", ".yml", skip=()))


def read_scenario(path: Path) -> list[Step]:
    return [read_step(call, path, index) for index, call in enumerate(calls_of(read_yaml(path), path))]


def calls_of(document: Any, path: Path) -> list[Any]:
    scenario = Table(document or {}, path)
    scenario.allow("description", "calls")
    scenario.get("description", str)
    return scenario.require("calls", list)


def read_step(given: Any, path: Path, index: int) -> Step:
    call = Table(given, path, f"calls[{index}]")
    call.allow("tool", "args", "context", "expect")
    expect = call.table("expect")
    expect.allow("status", "result", "error", "events")
    if not expect.values:
        raise call.error("asserts nothing. Under `expect`, give a status, a result, an error or events")
    status = expect.get("status", str)
    if "status" in expect.values and status not in _STATUSES:
        raise expect.error(f"cannot be {status}. {suggest(str(status), _STATUSES)}", "status")
    if "error" in expect.values:
        expect.require("error", str)
    for event in expect.require("events", list) if "events" in expect.values else ():
        if not isinstance(event, dict) or not event:
            raise expect.error("must list the fields of each event, such as `- status: completed`", "events")
    arguments, context = call.get("args", dict) or {}, call.get("context", dict) or {}
    return Step(call.where(), call.require("tool", str), arguments, context, expect.values)
