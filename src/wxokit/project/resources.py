"""Finds and reads the ADK's files that are not tool files or specs: connections, agents, flows and so on."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .adk_documents import Document, Unreadable
from .adk_json import parse_adk_json
from .adk_yaml import parse_adk_yaml
from .config import Project
from .documents import MAX_FILE_BYTES, read_text, shown
from .errors import ProjectError
from .files import walk
from .ignores import kept_by_git
from .kinds import Kind, classify, may_be_adk_file, outline
from .toolkits import BUILT_LINE

_FLOW = re.compile(rb"(?m)^@(?:[\w.]+\.)?flow\b")
_BUILDER = re.compile(rb"agent_builder(?:\.| import .*\b)(?:agents|knowledge_bases|toolkits|models|model_policies)\b")
_ASSIGNED = rb"(?m)^\w+ *(?::[^=\n]+)?= *(?:\w+\.)*"
_DEFINITION = rb"(?:Agent|ExternalAgent|AssistantAgent|KnowledgeBase)\("
# These show a voice, which has no `kind`, and what `classify` takes only with a `spec_version`, or not at all.
_OTHER_TEXT = re.compile(rb"speech_to_text|text_to_speech|virtual-(?:model|policy)/|kind\W+(?:python|channel)\b")
_FOLDERS = re.compile(r"agents|connections|toolkits|knowledge[_-]?bases?|channels")


@dataclass(frozen=True)
class Resource:
    """Python code has no document: a `flow`, or the `definitions` of agents and knowledge bases.

    Of kind `other` are the ADK's models, channels and so on. A `stray` file only looks as if it were meant for it.
    """

    kind: Kind | Literal["definitions", "other", "stray"]
    path: Path
    document: dict[str, Any]

    @property
    def label(self) -> str:
        return shown(self.path)

    @property
    def package(self) -> Path | None:
        """The folder of a custom agent's or a Python toolkit's code."""
        if self.kind == "custom_agent":
            return self.path.parent
        given = self.document.get("package_root") if self.document.get("kind") == "python" else None
        return (self.path.parent / str(given).replace("\\", "/").replace("\0", "")).resolve() if given else None


def find_resources(project: Project, is_excluded: Callable[[Path], bool]) -> Iterator[Resource]:
    for path in filter(kept_by_git(project.root), walk(project.root, ".yaml", ".yml", ".json", ".py", "skill.md")):
        if not path.is_file() or is_excluded(path):
            continue
        if path.stat().st_size > MAX_FILE_BYTES:
            yield from [Resource("stray", path, {})] * (path.suffix != ".py" and _is_in_an_adk_folder(path, "flows"))
            continue
        data = path.read_bytes()
        if path.suffix == ".py":
            if b"ibm_watsonx_orchestrate" in data and not path.name.startswith("test_"):
                yield from _in_python(path, data)
        elif path.suffix.lower() == ".md":
            yield from [Resource("stray", path, {})] * (path.name == "SKILL.md")
        elif not data.startswith(BUILT_LINE.encode()):
            yield from _read(path, data.replace(b"\0", b""))


def read_adk_file(path: Path) -> Any:
    """A YAML or JSON file's value, as IBM's CLI reads it. None of its text may go unread."""
    document = _parse(path)
    if document.surplus is not None:
        raise _error(path, document.text, document.surplus, "A second document starts here. Give it its own file.")
    if repeat := next((each for each in document.repeats if each.differs), None):
        raise _error(path, document.text, repeat.span[0], f"`{repeat.key}` is given twice. Keep one.")
    return document.data


def _parse(path: Path) -> Document:
    text = read_text(path)
    try:
        return (parse_adk_json if path.suffix.lower() == ".json" else parse_adk_yaml)(text)
    except Unreadable as error:
        raise _error(path, text, error.offset, f"{error.problem}. {error.remedy}") from None


def _error(path: Path, text: str, offset: int, problem: str) -> ProjectError:
    line = text.count("\n", 0, offset) + 1
    return ProjectError(f"{shown(path)}:{line}: {problem}")


def _is_in_an_adk_folder(path: Path, *more: str) -> bool:
    return path.parent.name in more or bool(_FOLDERS.fullmatch(path.parent.name))


def _in_python(path: Path, data: bytes) -> Iterator[Resource]:
    if _FLOW.search(data):
        yield Resource("flow", path, {})
    if _BUILDER.search(data):
        if re.search(_ASSIGNED + _DEFINITION, data):
            yield Resource("definitions", path, {})
        elif re.search(rb"\b" + _DEFINITION, data):
            # It may be a script that does its own importing, so it is not run.
            yield Resource("stray", path, {})
        if re.search(_ASSIGNED + rb"(?:BaseToolkit|VirtualModel|ModelPolicy)\(", data):
            yield Resource("other", path, {})


def _read(path: Path, data: bytes) -> Iterator[Resource]:
    is_other = bool(_OTHER_TEXT.search(data))
    if not (may_be_adk_file(data) or is_other or _is_in_an_adk_folder(path)):
        return
    try:
        # Lint has judged a repeated key, by the project's own settings.
        document, error = _parse(path).data, None
    except ProjectError as unreadable:
        document, error = outline(data.decode(errors="ignore"), is_json=path.suffix.lower() == ".json"), unreadable
    if not isinstance(document, dict):
        return
    keys = document.keys()
    if kind := classify(document, path.parent.name):
        if error and kind not in ("openapi", "test_case"):
            raise error
        yield Resource(kind, path, document)
    elif keys >= {"spec_version", "kind"}:
        yield Resource("other", path, document)
    elif "spec_version" in keys or (keys & {"name", "app_id"} and (is_other or _is_in_an_adk_folder(path))):
        yield Resource("stray", path, document)
