"""Finds all that a project builds: its Python tool files, its OpenAPI specs and its MCP toolkits."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .config import CONFIG_FILE, Project, SpecSettings
from .files import SPECS_FOLDER, walk
from .python_files import find_tool_files
from .specs import MAX_SPEC_BYTES
from .toolkits import ToolkitFile, is_toolkit

Target = Path | SpecSettings | ToolkitFile

#: The first key of a spec that `wxokit build` wrote.
BUILT_KEY = "x-built-by-wxokit"
_SUFFIXES = (".json", ".yaml", ".yml")


def find_targets(project: Project, paths: Sequence[Path] = ()) -> list[Target]:
    """What there is to build in these files and folders, or in the whole project."""
    named = [path.resolve() for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file()]
    others = [path for path in paths if path.resolve() not in named]
    files = find_tool_files(project, others) if others or not paths else []
    folders = [path.resolve() for path in others if path.is_dir()] if paths else [project.root]

    configured = {spec: _place(spec, project.root) for spec in project.specs}
    chosen = [spec for spec, place in configured.items() if place in named or any(map(place.is_relative_to, folders))]
    # A project with settings says which specs are tools. Others that it holds may only document its API.
    home = project.root / SPECS_FOLDER if (project.root / CONFIG_FILE).exists() else project.root
    found = [path for path in walk(home, *_SUFFIXES) if any(map(path.is_relative_to, folders)) and _is_spec(path)]
    toolkits = {path for path in named if is_toolkit(path)} | {
        each.path for each in find_toolkits(project) if any(map(each.path.is_relative_to, folders))
    }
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
    return root if ":" in spec.source or "${" in spec.source else (root / spec.source).resolve()


def is_built_spec(path: Path) -> bool:
    with path.open("rb") as file:
        return BUILT_KEY.encode() in file.read(100)


def _is_spec(path: Path) -> bool:
    if not path.is_file() or is_built_spec(path):
        return False
    with path.open("rb") as file:
        data = file.read(MAX_SPEC_BYTES).replace(b"\0", b"")
    if b"paths" not in data:
        return False
    # In YAML the keys stand at the margin. JSON may be on one line.
    start = rb'"' if path.suffix.lower() == ".json" else rb"""(?m)^(?:\xef\xbb\xbf|\xff\xfe)?["']?"""
    return all(
        re.search(start + key, data)
        for key in (rb"""(?:openapi|swagger)["']?\s*:\s*["']?[23]""", rb"""paths["']?\s*:""")
    )
