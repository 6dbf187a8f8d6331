"""Finds and reads the ADK's files that are not built: connections, agents, knowledge bases and flows."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    kind: Kind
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


def _read(path: Path, data: bytes) -> Iterator[Resource]:
    is_json = path.suffix.lower() == ".json"
    try:
        document = (parse_adk_json if is_json else parse_adk_yaml)(read_text(path)).data
    except (Unreadable, ProjectError) as error:
        keys = outline(data.replace(b"\0", b"").decode(errors="ignore"), is_json=is_json)
        if classify(keys, path.parent.name) in (None, "openapi", "test_case"):
            return
        if isinstance(error, ProjectError):
            raise
        raise ProjectError(f"{shown(path)}: {error.problem}. {error.remedy}") from None
    if isinstance(document, dict) and (kind := classify(document, path.parent.name)):
        yield Resource(kind, path, document)
