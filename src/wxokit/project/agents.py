"""A project's agents, read as IBM's CLI reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .documents import Table, shown
from .errors import ProjectError, UsageError, suggest
from .files import glance, walk
from .kinds import classify, outline
from .resources import read_adk_file


@dataclass(frozen=True)
class Guideline:
    condition: str
    action: str
    tool: str | None


@dataclass(frozen=True)
class Agent:
    """`left_out` names what the file asks for that only the platform can do."""

    path: Path
    name: str
    kind: str
    description: str
    instructions: str
    guidelines: tuple[Guideline, ...]
    tools: tuple[str, ...]
    toolkits: tuple[str, ...]
    collaborators: tuple[str, ...]
    context_variables: tuple[str, ...]
    left_out: tuple[str, ...]


class Agents:
    """Files are read when the first agent is asked for. A broken one matters only to whoever uses it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._read: dict[str, Agent] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def get(self, name: str) -> Agent:
        if name not in self._read:
            if not (paths := self._files.get(name)):
                raise UsageError(f"There is no agent {name} in {self._root}. {suggest(name, self._files)}")
            if len(paths) > 1:
                raise ProjectError(f"The agent {name} is in both {shown(paths[0])} and {shown(paths[1])}. Rename one.")
            self._read[name] = _agent(Table(read_adk_file(paths[0]), paths[0]))
        return self._read[name]

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in walk(self._root, ".yaml", ".yml", ".json"):
            if b"name" not in (data := glance(path)):
                continue
            try:
                found = read_adk_file(path)
            except ProjectError:
                found = outline(data.decode(errors="ignore").lstrip("\ufeff"), is_json=path.suffix.lower() == ".json")
            if classify(found, path.parent.name) == "agent" and isinstance(found, dict):
                files.setdefault(str(found.get("name") or path.stem), []).append(path)
        return files


def _agent(table: Table) -> Agent:
    def names(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(table.texts(key))) if table.get(key, list) else ()

    return Agent(
        table.path,
        table.require("name", str),
        table.get("kind", str) or "native",
        table.get("description", str) or "",
        table.get("instructions", str) or "",
        tuple(_guidelines(table)),
        names("tools"),
        names("toolkits"),
        names("collaborators"),
        names("context_variables"),
        (
            *(f"the knowledge base {name}" for name in names("knowledge_base")),
            *(f"its {key}" for key in ("plugins", "structured_output", "custom_join_tool") if _is_set(table, key)),
        ),
    )


def _is_set(table: Table, key: str) -> bool:
    value = table.values.get(key)
    return any(value.values()) if isinstance(value, dict) else bool(value)


def _guidelines(agent: Table) -> Iterator[Guideline]:
    for index, given in enumerate(agent.get("guidelines", list) or ()):
        table = Table(given, agent.path, f"guidelines[{index}]")
        yield Guideline(table.require("condition", str), table.get("action", str) or "", table.get("tool", str))
