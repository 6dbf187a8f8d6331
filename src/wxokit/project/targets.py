"""Finds all that a project builds: its Python tool files, its OpenAPI specs and its MCP toolkits."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from .agents import Agents
from .config import Project, SpecSettings
from .documents import MAX_FILE_BYTES
from .errors import ProjectError
from .files import SPECS_FOLDER, walk
from .ignores import kept_by_git
from .python_files import find_tool_files
from .resources import read_adk_file
from .tool_specs import BUILT_KEY as BUILT_KEY
from .tool_specs import ToolSpecs, is_spec, lists_specs
from .toolkits import ToolkitFile, is_toolkit

Target = Path | SpecSettings | ToolkitFile

_SUFFIXES = (".json", ".yaml", ".yml")


def find_targets(project: Project, paths: Sequence[Path] = ()) -> list[Target]:
    """What there is to build in these files and folders, or in the whole project."""
    named = [path.resolve() for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file()]
    others = [path for path in paths if path.resolve() not in named]
    files = find_tool_files(project, others) if others or not paths else []
    folders = [path.resolve() for path in others if path.is_dir()] if paths else [project.root]

    configured = {spec: _place(spec, project.root) for spec in project.specs}
    chosen = [
        spec
        for spec, place in configured.items()
        if not paths or place in named or any(map(place.is_relative_to, folders))
    ]
    documents = [path for folder in folders for path in filter(kept_by_git(folder), walk(folder, *_SUFFIXES))]
    found = _unlisted_specs(project, documents, folders)
    toolkits = set(filter(is_toolkit, [*named, *documents]))
    loose = sorted({*named, *found} - {*configured.values(), *toolkits})
    stems = Counter([*(path.stem for path in loose), *(spec.name for spec in project.specs)])
    for path in loose:
        source = path.relative_to(project.root) if path.is_relative_to(project.root) else path
        name = re.sub(r"[^\w-]+", "_", path.stem if stems[path.stem] == 1 else source.as_posix())
        chosen.append(SpecSettings(name, source.as_posix(), label=source.as_posix()))
    return [*files, *chosen, *map(ToolkitFile, sorted(toolkits))]


def find_toolkits(project: Project) -> list[ToolkitFile]:
    return [ToolkitFile(path) for path in walk(project.root, *_SUFFIXES) if is_toolkit(path)]


def _place(spec: SpecSettings, root: Path) -> Path:
    """The file that a spec comes from. An app or a URL belongs to the project as a whole."""
    return root if ":" in spec.source or "${" in spec.source else Path(os.path.realpath(root / spec.source))


def _unlisted_specs(project: Project, documents: list[Path], folders: list[Path]) -> list[Path]:
    if lists_specs(project):
        # Git may ignore these, since a script exports them.
        own = walk(project.root / SPECS_FOLDER, *_SUFFIXES)
        return [path for path in own if any(map(path.is_relative_to, folders)) and (is_spec(path) or _is_broken(path))]
    meant = ToolSpecs(project.root, lambda: _agents(project.root))
    return [path for path in documents if is_spec(path) and path in meant]


def _is_broken(path: Path) -> bool:
    """Whether it holds no document, and so is not a part that a spec refers to either."""
    with suppress(ProjectError):
        return path.is_file() and path.stat().st_size <= MAX_FILE_BYTES and read_adk_file(path) is None
    return True


def _agents(root: Path) -> list[tuple[Path, Iterable[str]]]:
    agents = Agents(root)
    try:
        return [(agent.path, agent.tools) for agent in map(agents.get, agents)]
    except ProjectError:
        # One that cannot be read may use any spec.
        return []
