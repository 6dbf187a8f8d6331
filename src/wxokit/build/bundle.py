"""Assembles the files that one tool file is built into. The same sources always give the same bytes."""

import json
import os
import re
import site
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

import wxokit
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.imports import STANDARD_LIBRARY
from wxokit.project.python_files import BUILT_MARK, Declaration, declarations, is_tool_file
from wxokit.project.requirements import requirements_files

from .data import data_files
from .modules import Modules
from .requirements import Requirements

_PACKAGE = Path(wxokit.__file__).parent
# All that a tool on plain `@tool` needs, to get its key_value entries.
_BARE_RUNTIME = ("wxokit.runtime.connections", "wxokit.runtime.errors")
# IBM's CLI writes or skips these names at the top of a package root.
_RESERVED = ("bundle-format", "tool-spec.json")

# The ADK is imported first, from as shallow a stack as a plain tool would. From inside the loader its import was up to
# 80 ms slower, since CPython maps and unmaps memory each time a call crosses the edge of a chunk of its frame stack.
_FILE = """\
{mark} from {origin}. Edit that file and build again.
_wxokit = {{"__name__": "wxokit.loader"}}
exec(compile({loader}, "wxokit/loader.py", "exec"), _wxokit)
with _wxokit["CollectorPaused"]():
    __import__("ibm_watsonx_orchestrate.agent_builder.tools")
    globals().pop("_wxokit")["Bundle"](globals(), {entry!r}, {base!r}, {homes!r}, {{
{modules}
}}).run({others!r})
"""


@dataclass(frozen=True)
class Bundle:
    """`files` maps a path inside the output folder to its content."""

    source: Path
    files: dict[str, bytes]
    requirements: Requirements
    declared: list[Declaration]
    has_data: bool

    @property
    def stem(self) -> str:
        return self.source.stem

    def write(self, folder: Path) -> Path:
        """Write the files into a folder, and give the path of the one to import."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / f"{self.stem}.py"


def assemble(project: Project, file: Path) -> Bundle:
    root = project.root
    for listing in requirements_files(project, file):
        requirements = Requirements(listing)
        modules = Modules(file, root, requirements)
        if not modules.unmet:
            break
    for where, unmet in modules.unmet:
        if not unmet.optional:
            raise ProjectError(f"{where}: {requirements.explain_missing(unmet.module)}")
    _check_stem(file, requirements)
    data = data_files(project, file)
    # With data, the output folder stands for the deepest folder that holds it and the code, so relative paths hold.
    base = Path(os.path.commonpath([path.parent for path in (*data, *modules.sources)])) if data else file.parent
    declared = declarations(modules.sources[file], root)

    embedded = {_name(path, root): (_relative(path, root), source.text) for path, source in modules.sources.items()}
    embedded |= {name: each for name, each in _runtime().items() if modules.uses_wxokit or name in _BARE_RUNTIME}
    homes = {top: _name(path, root) for top, path in sorted(modules.homes.items())} | {"wxokit": "wxokit"}
    others = [path for path in modules.sources if declared and path != file and is_tool_file(path, root)]
    text = _FILE.format(
        mark=BUILT_MARK,
        origin=json.dumps(_relative(file, root)),
        loader=_literal((_PACKAGE / "build" / "loader.py").read_text(encoding="utf-8")),
        entry=_name(file, root),
        base=_relative(base, root),
        homes=homes,
        modules="\n".join(
            f"\n{name!r}: ({path!r}, {_literal(code)})," for name, (path, code) in sorted(embedded.items())
        ),
        others=sorted(_name(path, root) for path in others),
    )
    files = {
        f"{file.stem}.py": text.encode(),
        "requirements.txt": "".join(f"{line}\n" for line in requirements.lines).encode(),
    }
    if data:
        files |= _package_root([path for path in data if path != file], base, modules, files)
    return Bundle(file, files, requirements, declared, has_data=bool(data))


def _check_stem(file: Path, requirements: Requirements) -> None:
    if not re.fullmatch(r"\w+", file.stem):
        raise ProjectError(f"{shown(file)}: the platform refuses this name. Use only letters, digits and underscores.")
    # IBM's import looks in the tool's folder last, after all that is installed here.
    installed = PathFinder.find_spec(file.stem, site.getsitepackages())
    if file.stem in {*STANDARD_LIBRARY, *requirements.modules, "wxokit"} or (installed and installed.origin):
        raise ProjectError(
            f"{shown(file)}: IBM's import would load the other `{file.stem}` module, and find no tools. "
            f"Rename it, for example to {file.stem}_tools.py."
        )


def _package_root(data: list[Path], base: Path, modules: Modules, taken: dict[str, bytes]) -> dict[str, bytes]:
    # With `-p`, IBM's CLI imports the folder as a package, which it must be to win over the file of the same name.
    files = {"__init__.py": b""}
    for path in data:
        name = _relative(path, base)
        if name in taken or name in _RESERVED or path.name.lower() == "requirements.txt":
            raise ProjectError(
                f"{shown(path)}: IBM's CLI keeps this name for itself. Rename it, or leave it out of data."
            )
        if name != "__init__.py":
            files[name] = path.read_bytes()
    # `Path(__file__).parent / ".."` needs the module's folder to exist, and a zip holds no empty folder.
    folders = {path.parent for path in modules.sources} - {base}
    return files | {_relative(folder / "wxokit-keep", base): b"" for folder in sorted(folders)}


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


def _name(path: Path, root: Path) -> str:
    """The dotted name under which a project's file or folder is embedded."""
    parts = list(path.relative_to(root).parts)
    parts[-1] = parts[-1].removesuffix(".py")
    return ".".join(["project", *(part.replace(".", "-") for part in parts if part != "__init__")])


@cache
def _runtime() -> dict[str, tuple[str, str]]:
    modules = {}
    for path in [_PACKAGE / "__init__.py", *(_PACKAGE / "runtime").rglob("*.py")]:
        relative = _relative(path, _PACKAGE.parent)
        name = relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        modules[name] = relative, path.read_text(encoding="utf-8")
    return modules


def _literal(source: str) -> str:
    """Source as a string literal that still reads as source."""
    escaped = re.sub(r"\\|'(?='|\Z)", r"\\\g<0>", source)
    return f"'''\\\n{escaped}'''"
