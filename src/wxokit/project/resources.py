"""Finds and reads the ADK's files that are not built: connections, agents, knowledge bases and flows."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .adk_documents import Unreadable
from .adk_json import parse_adk_json
from .adk_yaml import parse_adk_yaml
from .config import Project
from .documents import MAX_FILE_BYTES, read_text, shown
from .errors import ProjectError
from .files import walk
from .kinds import Kind, classify, may_be_adk_file, outline
from .toolkits import BUILT_LINE

_FLOW = re.compile(rb"(?m)^@(?:[\w.]+\.)?flow\b")
_IN_PYTHON = re.compile(rb"(?m)^\w+ *= *(?:Agent|ExternalAgent|AssistantAgent|KnowledgeBase)\(")


@dataclass(frozen=True)
class Resource:
    """Of kind `other` are the ADK's models, voices, channels and so on."""

    kind: Kind | Literal["other"]
    path: Path
    document: dict[str, Any]

    @property
    def label(self) -> str:
        return shown(self.path)


def find_resources(project: Project, is_excluded: Callable[[Path], bool]) -> Iterator[Resource]:
    """A flow or an agent that is written in Python has no document."""
    for path in walk(project.root, ".yaml", ".yml", ".json", ".py"):
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES or is_excluded(path):
            continue
        data = path.read_bytes()
        if path.suffix == ".py":
            if b"ibm_watsonx_orchestrate" in data and not path.name.startswith("test_"):
                yield from [Resource("flow", path, {})] * bool(_FLOW.search(data))
                yield from [Resource("agent", path, {})] * bool(_IN_PYTHON.search(data))
        elif may_be_adk_file(data.replace(b"\0", b"")) and not data.startswith(BUILT_LINE.encode()):
            yield from _read(path, data)


def read_adk_file(path: Path) -> Any:
    """A YAML or JSON file's value, as IBM's CLI reads it."""
    text = read_text(path)
    try:
        return (parse_adk_json if path.suffix.lower() == ".json" else parse_adk_yaml)(text).data
    except Unreadable as error:
        line = text.count("\n", 0, error.offset) + 1
        raise ProjectError(f"{shown(path)}:{line}: {error.problem}. {error.remedy}") from None


def _read(path: Path, data: bytes) -> Iterator[Resource]:
    try:
        document = read_adk_file(path)
    except ProjectError:
        keys = outline(data.replace(b"\0", b"").decode(errors="ignore"), is_json=path.suffix.lower() == ".json")
        if classify(keys, path.parent.name) in (None, "openapi", "test_case"):
            return
        raise
    if isinstance(document, dict):
        if kind := classify(document, path.parent.name):
            yield Resource(kind, path, document)
        elif document.keys() >= {"spec_version", "kind"}:
            yield Resource("other", path, document)
