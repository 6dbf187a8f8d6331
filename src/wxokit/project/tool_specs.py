"""Which of a project's OpenAPI files are meant as tools. The others only document an API."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from .config import CONFIG_FILE, Project
from .documents import MAX_FILE_BYTES, MAX_SPEC_BYTES
from .files import SPECS_FOLDER, walk
from .kinds import depth_of_home

#: The first key of a spec that `wxokit build` wrote.
BUILT_KEY = "x-built-by-wxokit"
SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".ps1", ".bat", ".cmd", ".md", "makefile", "justfile")

SPEC_VERSION = rb"""(?:openapi|swagger)["']?\s*:\s*["']?[23]"""
_says_tool = re.compile(r"(?i)(?<![a-z])(?:tool|skill)s?(?![a-z])|^(?:wxo/)?openapi/").search
_OPERATION_ID = re.compile(rb"""operationId["']?\s*:\s*["']?([^"'\r\n,}#]+)""")


def as_tool_name(operation_id: str) -> str:
    """As IBM's importer spells it."""
    return re.sub(r"[\W_]+", "_", operation_id)


def lists_specs(project: Project) -> bool:
    """Whether the project says which specs are its tools."""
    return bool(project.specs) or ((project.root / CONFIG_FILE).is_file() and (project.root / SPECS_FOLDER).is_dir())


class ToolSpecs:
    """For a project that lists no spec. `agents` gives each agent's file and tools, and is called only at need."""

    def __init__(self, root: Path, agents: Callable[[], Iterable[tuple[Path, Iterable[str]]]]) -> None:
        self._root, self._read_agents = root, agents

    def __contains__(self, path: Path) -> bool:
        local = path.relative_to(self._root)
        if _says_tool(local.as_posix()):
            return True
        folders, homes, used = self._agents
        # Where a project's agents have no files, they are made in the browser, and may use any spec.
        has_agents = not homes.isdisjoint(local.parents) or (folders and "docs" in local.parts)
        if not has_agents or path.parent in folders or b"x-ibm-" in (data := _content(path, MAX_SPEC_BYTES)):
            return True
        return not used.isdisjoint(_names(data)) or path.name.encode() in self._imported

    @cached_property
    def _agents(self) -> tuple[set[Path], set[Path], set[str]]:
        """Their folders, their projects' folders from the root, and the tools that they use."""
        agents = list(self._read_agents())
        folders = {path.parent for path, _ in agents}
        places = [folder.relative_to(self._root).parts for folder in folders]
        homes = {Path(*parts[: depth_of_home(parts)]) for parts in places}
        return folders, homes, {name for _, tools in agents for name in tools}

    @cached_property
    def _imported(self) -> set[bytes]:
        """The words of the scripts and instructions that import a spec."""
        texts = (_content(path, MAX_FILE_BYTES) for path in walk(self._root, *SCRIPT_SUFFIXES))
        return {word for text in texts if re.search(rb"(?:-k|--kind)\W+openapi", text) for word in _words(text)}


def _words(text: bytes) -> list[bytes]:
    return re.split(rb"""[\s/\\"'`=;()]+""", text)


def _names(spec: bytes) -> Iterator[str]:
    """Each operation's name, and each start of it, since the build drops the route that FastAPI appends."""
    for operation_id in _OPERATION_ID.findall(spec):
        name = as_tool_name(operation_id.decode(errors="replace").strip()[:300])
        yield name
        if name.endswith(("_get", "_post", "_put", "_patch", "_delete")):
            yield from (name[: each.start()] for each in re.finditer("_", name))


def _content(path: Path, limit: int) -> bytes:
    """In UTF-16, every other byte of a key is zero."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(limit).replace(b"\0", b"")


def is_built_spec(path: Path) -> bool:
    return BUILT_KEY.encode() in _content(path, 100)


def is_spec(path: Path) -> bool:
    if b"paths" not in (data := _content(path, MAX_SPEC_BYTES)) or BUILT_KEY.encode() in data[:100]:
        return False
    # In YAML the keys stand at the margin. JSON may be on one line.
    start = rb'"' if path.suffix.lower() == ".json" else rb"""(?m)^(?:\xef\xbb\xbf|\xff\xfe)?["']?"""
    return all(re.search(start + key, data) for key in (SPEC_VERSION, rb"""paths["']?\s*:"""))
