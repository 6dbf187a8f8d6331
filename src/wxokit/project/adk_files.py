"""Finds the ADK's YAML and JSON files, and reads them as IBM's CLI does."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .adk_documents import Document, Unreadable
from .adk_json import parse_adk_json
from .adk_yaml import parse_adk_yaml
from .documents import MAX_FILE_BYTES, Table, read_text, shown
from .errors import ProjectError
from .files import glance, walk
from .kinds import Kind, classify, outline
from .syntax import line_at, pasted

SUFFIXES = (".yaml", ".yml", ".json")
#: The first line of a toolkit file that `wxokit build` wrote.
BUILT_LINE = "# Built by wxokit."


class AdkFile(NamedTuple):
    """With an `error`, the document is only an outline of the file's top keys."""

    path: Path
    kind: Kind | None
    document: dict[str, Any]
    error: ProjectError | None


def scan(root: Path, kind: Kind, *words: str, ignored: bool = False) -> Iterator[AdkFile]:
    """The files that are meant as this kind. Only those that hold the words are parsed."""
    found = (identify(path, *words) for path in walk(root, *SUFFIXES, ignored=ignored))
    return (file for file in found if file and file.kind == kind)


def identify(path: Path, *words: str) -> AdkFile | None:
    """What a file is meant as. None if it lacks one of the words, holds no mapping, or is one that wxokit built."""
    data = glance(path)
    if data.startswith(BUILT_LINE.encode()) or not all(word.encode().lower() in data.lower() for word in words):
        return None
    try:
        document, error = _parse(path).data, None
    except ProjectError as unreadable:
        document, error = outline(data.decode("utf-8-sig", "ignore"), is_json=_is_json(path)), unreadable
    return AdkFile(path, classify(document, path.parent.name), document, error) if isinstance(document, dict) else None


def read_adk_file(path: Path) -> Table:
    """None of its text may go unread, or be read as other than it looks."""
    document = _parse(path)
    if document.surplus is not None:
        raise _error(path, document.text, document.surplus, "A second document starts here. Give it its own file.")
    if repeat := next((each for each in document.repeats if each.differs), None):
        raise _error(path, document.text, repeat.span[0], f"`{repeat.key}` is given twice. Keep one.")

    def line(*route: Any) -> int:
        place = document.locate(route)
        return line_at(document.text, (place.key or place.value)[0])

    table = Table(document.data, path, line=line)
    for route, text, _ in document.texts():
        if found := pasted(text, route[-1]):
            raise ProjectError(f"{shown(path)}:{line(*route)}: {found[1]} Type it again.")
    return table


def is_broken(path: Path) -> bool:
    """Whether it holds no document."""
    with suppress(ProjectError):
        return path.is_file() and path.stat().st_size <= MAX_FILE_BYTES and _parse(path).data is None
    return True


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _parse(path: Path) -> Document:
    text = read_text(path)
    try:
        return (parse_adk_json if _is_json(path) else parse_adk_yaml)(text)
    except Unreadable as error:
        raise _error(path, text, error.offset, f"{error.problem}. {error.remedy}") from None


def _error(path: Path, text: str, offset: int, problem: str) -> ProjectError:
    return ProjectError(f"{shown(path)}:{line_at(text, offset)}: {problem}")
