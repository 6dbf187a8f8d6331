"""Finds all that a project builds: its Python tool files, its OpenAPI specs and its toolkits."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .adk_files import SUFFIXES, identify, is_broken
from .agents import Agents
from .config import Project, SpecSettings
from .errors import ProjectError
from .files import SPECS_FOLDER, walk
from .python_files import find_tool_files
from .resources import Resource
from .tool_specs import ToolSpecs, is_spec, lists_specs
from .toolkits import ToolkitFile, is_toolkit

#: A `Resource` is a Python toolkit. Its tool files are targets too, since a local run builds each on its own.
Target = Path | SpecSettings | ToolkitFile | Resource


def find_targets(project: Project, paths: Sequence[Path] = ()) -> list[Target]:
    """What there is to build in these files and folders, or in the whole project."""
    named = [path.resolve() for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]
    others = [path for path in paths if path.resolve() not in named]
    files = find_tool_files(project, others) if others or not paths else []
    folders = [path.resolve() for path in others if path.is_dir()] if paths else [project.root]

    configured = {spec: _place(spec, project.root) for spec in project.specs}
    chosen = [
        spec
        for spec, place in configured.items()
        if not paths or place in named or any(map(place.is_relative_to, folders))
    ]
    documents = [path for folder in folders for path in walk(folder, *SUFFIXES)]
    found = _unlisted_specs(project, documents, folders)
    toolkits = set(filter(is_toolkit, [*named, *documents]))
    # A toolkit's file may lie outside the folder of its code.
    in_python = [
        kit
        for kit in _python_toolkits([*named, *(walk(project.root, *SUFFIXES) if paths and folders else ()), *documents])
        if kit.path in named
        or any(place.is_relative_to(folder) for folder in folders for place in (kit.path, kit.package) if place)
    ]
    loose = sorted({*named, *found} - {*configured.values(), *toolkits, *(kit.path for kit in in_python)})
    stems = Counter([*(path.stem for path in loose), *(spec.name for spec in project.specs)])
    for path in loose:
        source = path.relative_to(project.root) if path.is_relative_to(project.root) else path
        name = re.sub(r"[^\w-]+", "_", path.stem if stems[path.stem] == 1 else source.as_posix())
        chosen.append(SpecSettings(name, source.as_posix(), label=source.as_posix()))
    return [*files, *chosen, *map(ToolkitFile, sorted(toolkits)), *in_python]


def find_toolkits(project: Project) -> list[ToolkitFile]:
    return [ToolkitFile(path) for path in walk(project.root, *SUFFIXES) if is_toolkit(path)]


def _python_toolkits(paths: list[Path]) -> Iterator[Resource]:
    for file in filter(None, (identify(path, "python", "kind") for path in dict.fromkeys(paths))):
        if file.kind == "toolkit" and file.document.get("kind") == "python":
            yield Resource("toolkit", file.path, file.document)


def _place(spec: SpecSettings, root: Path) -> Path:
    """The file that a spec comes from. An app or a URL belongs to the project as a whole."""
    return root if ":" in spec.source or "${" in spec.source else Path(os.path.realpath(root / spec.source))


def _unlisted_specs(project: Project, documents: list[Path], folders: list[Path]) -> list[Path]:
    if lists_specs(project):
        # Git may ignore these, since a script exports them.
        own = walk(project.root / SPECS_FOLDER, *SUFFIXES, ignored=True)
        return [path for path in own if any(map(path.is_relative_to, folders)) and (is_spec(path) or is_broken(path))]
    meant = ToolSpecs(project.root, lambda: _agents(project.root))
    return [path for path in documents if is_spec(path) and path in meant]


def _agents(root: Path) -> list[tuple[Path, Iterable[str]]]:
    agents = Agents(root)
    try:
        return [(agent.path, agent.tools) for agent in map(agents.get, agents)]
    except ProjectError:
        # One that cannot be read may use any spec.
        return []
