"""The saved list of a toolkit's tools, and how a server has drifted from it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .documents import Table, is_present, read_json
from .errors import ProjectError

Json = dict[str, Any]

_LABELS = ("title", "$schema")
_ASPECTS = {"description": "description", "outputSchema": "result schema", "annotations": "annotations"}


def snapshot_path(toolkit_file: Path) -> Path:
    return toolkit_file.with_suffix(".tools.json")


def entries(tools: Iterable[Json]) -> list[Json]:
    """What a snapshot keeps of the tools that a server lists."""
    return [
        {"name": tool["name"], "description": tool.get("description") or "", "inputSchema": tool["inputSchema"]}
        | {key: tool[key] for key in ("annotations", "outputSchema") if key in tool}
        for tool in sorted(tools, key=lambda tool: tool["name"])
    ]


def snapshot_text(toolkit: str, tools: Iterable[Json]) -> str:
    return json.dumps({"toolkit": toolkit, "tools": entries(tools)}, indent=2, ensure_ascii=False) + "\n"


def read_snapshot(toolkit_file: Path) -> list[Json] | None:
    """The tools that are saved beside a toolkit file, or None if there is no snapshot."""
    path = snapshot_path(toolkit_file)
    if not is_present(path):
        return None
    try:
        return _tools(read_json(path))
    except ProjectError as error:
        raise ProjectError(f"{error} `wxokit add mcp NAME --update` saves it again.") from None


def _tools(snapshot: Table) -> list[Json]:
    names: set[str] = set()
    if (tools := snapshot.get("tools", list)) is None:
        raise snapshot.error("is missing", "tools")
    for index, entry in enumerate(tools):
        tool = Table(entry, snapshot.path, f"tools[{index}]")
        if (name := tool.require("name", str)) in names:
            raise tool.error(f"is {name}, as an earlier tool's is", "name")
        names.add(name)
        tool.require("inputSchema", dict)
        for key, kind in (("description", str), ("annotations", dict), ("outputSchema", dict)):
            tool.get(key, kind)
    return entries(tools)


def drift(saved: Iterable[Json], listed: Iterable[Json]) -> list[str]:
    """A line for each way in which the tools that a server lists now differ from the saved ones."""
    before, now = ({tool["name"]: _untitled(tool) for tool in entries(tools)} for tools in (saved, listed))
    lines = []
    for name in sorted(before.keys() | now.keys()):
        if name not in now or name not in before:
            lines.append(f"{name} is {'new' if name in now else 'gone'}")
        else:
            changes = list(_argument_changes(before[name]["inputSchema"], now[name]["inputSchema"]))
            changes += [
                f"its {what} changed" for key, what in _ASPECTS.items() if before[name].get(key) != now[name].get(key)
            ]
            lines += [f"{name}: {change}" for change in changes]
    return lines


def _untitled(value: Any) -> Any:
    """Without the labels that come and go with the version of a server's SDK."""
    if isinstance(value, dict):
        return {key: _untitled(held) for key, held in value.items() if key not in _LABELS or not isinstance(held, str)}
    return list(map(_untitled, value)) if isinstance(value, list) else value


def _argument_changes(before: Json, now: Json) -> Iterator[str]:
    old, new = (_part(schema, "properties", dict) for schema in (before, now))
    for name in old | new:
        was_required, is_required = (name in _part(schema, "required", list) for schema in (before, now))
        if name not in new or name not in old:
            yield f"the {'required ' * is_required}argument {name} is {'new' if name in new else 'gone'}"
        elif was_required != is_required:
            yield f"the argument {name} is now {'required' if is_required else 'optional'}"
        elif old[name] != new[name]:
            yield f"the argument {name} changed"
    if any(before.get(key) != now.get(key) for key in (before.keys() | now.keys()) - {"properties", "required"}):
        yield "its input schema changed"


def _part(schema: Json, key: str, kind: type) -> Any:
    return schema[key] if isinstance(schema.get(key), kind) else kind()
