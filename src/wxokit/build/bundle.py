"""Assembles the files that one tool file is built into. The same sources always give the same bytes."""

import json
import os
import re
import site
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from wxokit.adk.preparation import runtime_files
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.imports import STANDARD_LIBRARY
from wxokit.project.python_files import BUILT_MARK, Declaration
from wxokit.project.requirements import requirements_files
from wxokit.project.saving import write_files

from .data import data_files, pickled_modules
from .modules import Modules
from .requirements import Requirements
from .sources import Sources, embedded_name, embedding, literal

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
    warnings: list[str]

    @property
    def stem(self) -> str:
        return self.source.stem

    def write(self, folder: Path) -> Path:
        """Write the files into a folder, and give the path of the one to import."""
        write_files(folder, self.files)
        return folder / f"{self.stem}.py"


def assemble(sources: Sources, file: Path) -> Bundle:
    project, root = sources.project, sources.project.root
    data = data_files(project, file)
    pickled = [name for path in data for name in pickled_modules(path)]
    for listing in requirements_files(project, file):
        requirements = sources.requirements(listing)
        modules = Modules(file, sources, requirements, pickled)
        if not modules.unmet:
            break
    for importer, unmet in modules.unmet:
        if not unmet.optional:
            raise ProjectError(f"{shown(importer)}:{unmet.line}: {requirements.explain_missing(unmet.module)}")
    _check_stem(file, requirements)
    carried = modules.carried
    # With data, the output folder stands for the deepest folder that holds it and the code, so relative paths hold.
    base = Path(os.path.commonpath([path.parent for path in (*data, *carried)])) if data else file.parent
    declared = carried[file].declared

    embedded = {each.name: each.embedded for each in carried.values()}
    embedded |= {name: each for name, each in _runtime().items() if modules.uses_wxokit or name in _BARE_RUNTIME}
    homes = {top: embedded_name(path, root) for top, path in sorted(modules.homes.items())} | {"wxokit": "wxokit"}
    others = [each.name for each in carried.values() if declared and each.path != file and each.is_tool_file]
    text = _FILE.format(
        mark=BUILT_MARK,
        origin=json.dumps(_relative(file, root)),
        loader=_loader(),
        entry=carried[file].name,
        base=_relative(base, root),
        homes=homes,
        modules="\n".join(f"\n{name!r}: {embedded[name]}," for name in sorted(embedded)),
        others=sorted(others),
    )
    files = {
        f"{file.stem}.py": text.encode(),
        "requirements.txt": "".join(f"{line}\n" for line in requirements.lines).encode(),
    }
    if data:
        files |= _package_root([path for path in data if path != file], base, modules, files)
    warnings = [*requirements.warnings, *_left_behind(file, modules, data)]
    return Bundle(file, files, requirements, declared, bool(data), warnings)


def _left_behind(file: Path, modules: Modules, data: list[Path]) -> Iterator[str]:
    """IBM's `-p` uploads a whole folder, so code that comes from there counts on the files beside it."""
    taken = {*data, *modules.carried}
    for module in modules.carried.values():
        if left := [shown(path) for path in module.named_files if path not in taken]:
            yield (
                f"{shown(module.path)} names {', '.join(left[:5])}, which will not be on the platform. If the tool "
                f"reads it, list it in `data` of {shown(file)} in wxokit.toml. Credentials belong in a connection."
            )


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
    folders = {path.parent for path in modules.carried} - {base}
    return files | {_relative(folder / "wxokit-keep", base): b"" for folder in sorted(folders)}


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


@cache
def _loader() -> str:
    return literal(Path(__file__).with_name("loader.py").read_text(encoding="utf-8"))


@cache
def _runtime() -> dict[str, str]:
    return {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): embedding(path, source)
        for path, source in runtime_files().items()
    }
