"""Finds the Python files that define tools, by reading them."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from .config import Project
from .documents import not_utf8, read_bytes, shown
from .errors import ProjectError, UsageError
from .files import walk

PLATFORM_PYTHON = (3, 12)
BUILT_MARK = "# Built by wxokit"

_DECORATORS = ("tool", "observable_tool")
_OWNERS = ("ibm_watsonx_orchestrate", "wxokit")


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    tree: ast.Module


def read_source(path: Path, *, compiled: bool = False) -> Source:
    """A Python file, whose syntax the platform's Python must accept. Only `compiled` finds a misplaced `await`."""
    data = read_bytes(path)
    try:
        text = decode_source(data)
    except (SyntaxError, UnicodeDecodeError) as error:
        raise not_utf8(shown(path), data, getattr(error, "start", 0)) from None
    version = min(PLATFORM_PYTHON, sys.version_info[:2])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, feature_version=version)
            if compiled:
                compile(tree, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        older = f", and this is {version[0]}.{version[1]}" if version < PLATFORM_PYTHON else ""
        raise ProjectError(f"{shown(path)}:{line}: {problem}. The platform runs Python 3.12{older}.") from None
    return Source(path, text, tree)


@dataclass(frozen=True)
class Declaration:
    """A tool as the source shows it. `name` is None where only running the code would tell.

    It is `conditional` unless it is a decorated function that is defined whenever the file loads.
    """

    function: str
    name: str | None
    line: int
    conditional: bool


def declarations(source: Source, root: Path) -> list[Declaration]:
    """The module-level functions and names that `@tool` or `@observable_tool` makes."""
    direct = _makers(source, root)
    makers = direct | _wrappers(source, root, follow=True)
    found = []
    for node in _module_level(source.tree.body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            function, uses = node.name, node.decorator_list
        elif isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call) and call.args:
            function, uses = ast.unparse(node.targets[0]), [call.func if isinstance(call.func, ast.Call) else call]
        else:
            continue
        for use in uses:
            if (maker := ast.unparse(use.func if isinstance(use, ast.Call) else use)) in makers:
                options = {option.arg: option.value for option in use.keywords} if isinstance(use, ast.Call) else {}
                given = options.get("name", ast.Constant(function))
                name = str(given.value) if isinstance(given, ast.Constant) and maker in direct else None
                conditional = node.col_offset > 0 or isinstance(node, ast.Assign) or maker not in direct
                found.append(Declaration(function, name, use.lineno, conditional))
    return found


def _module_level(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With):
            yield from _module_level([*node.body, *getattr(node, "orelse", ())])


def _makers(source: Source, root: Path) -> set[str]:
    """How this file spells the two decorators. LangChain's `tool`, for one, is neither."""
    makers = set()
    for node in _module_level(source.tree.body):
        if isinstance(node, ast.ImportFrom) and (node.level or _is_ours(node.module or "", source.path, root)):
            for alias in node.names:
                name = alias.asname or alias.name
                makers |= {name} if alias.name in _DECORATORS else {f"{name}.{each}" for each in _DECORATORS}
                makers |= set(_DECORATORS) if alias.name == "*" else set()
        elif isinstance(node, ast.Import):
            names = [alias.asname or alias.name for alias in node.names if _is_ours(alias.name, source.path, root)]
            makers |= {f"{name}.{each}" for name in names for each in _DECORATORS}
    return makers | {"observable_tool"}


def _wrappers(source: Source, root: Path, *, follow: bool) -> set[str]:
    """A team's own decorators, which call one of the two: those defined here, and those imported from the project."""
    makers, found = _makers(source, root), set()
    for node in _module_level(source.tree.body):
        if isinstance(node, ast.FunctionDef | ast.Assign):
            inner = [each for part in getattr(node, "body", [node]) for each in ast.walk(part)]
            if any(isinstance(each, ast.Name | ast.Attribute) and ast.unparse(each) in makers for each in inner):
                found.add(node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0]))
        elif follow and isinstance(node, ast.ImportFrom):
            # Only a name that is used as a decorator is worth opening another file for.
            used = [
                alias
                for alias in node.names
                if f"@{alias.asname or alias.name}" in source.text and alias.name not in _DECORATORS
            ]
            folders = (
                source.path.parents[node.level - 1 : node.level] if node.level else import_roots(source.path, root)
            )
            if used and (file := _module_file(node.module or "", folders)):
                with suppress(ProjectError):
                    theirs = _wrappers(read_source(file), root, follow=False)
                    found |= {alias.asname or alias.name for alias in used if alias.name in theirs}
    return found


def _module_file(module: str, folders: Sequence[Path]) -> Path | None:
    places = [folder.joinpath(*module.split(".")) for folder in folders]
    files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
    return next((file for file in files if file.is_file()), None)


def import_roots(path: Path, root: Path) -> list[Path]:
    """Where a file's absolute imports are looked for: its own folder, each one up to the root, and `src`."""
    return [folder for folder in path.parents if folder.is_relative_to(root)] + [root / "src"]


def _is_ours(module: str, path: Path, root: Path) -> bool:
    return module.partition(".")[0] in _OWNERS or _module_file(module, import_roots(path, root)) is not None


def is_built(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(BUILT_MARK)) == BUILT_MARK.encode()
    except OSError:
        return False


def is_tool_file(path: Path, root: Path) -> bool:
    """Whether discovery takes this file. One that is plainly meant as a tool counts even if it is broken."""
    if path.name.startswith(("_", "test_")) or not path.is_file() or is_built(path):
        return False
    data = path.read_bytes().replace(b"\0", b"")
    if b"tool" not in data and b"\n@" not in data:
        return False
    try:
        return bool(declarations(read_source(path), root))
    except ProjectError:
        return re.search(rb"(?m)^\s*@(?:[\w.]+\.)?(?:observable_)?tool\b", data) is not None


def find_tool_files(project: Project, paths: Sequence[Path] = ()) -> list[Path]:
    """The tool files among these files and folders, or in the whole project. A file that is named always counts."""
    found: list[Path] = []
    for given in paths or [project.root]:
        path = given.resolve()
        if not path.exists():
            raise UsageError(f"{given} does not exist.")
        if not path.is_relative_to(project.root):
            raise UsageError(f"{given} is outside the project at {project.root}. Run the command once for each.")
        if path.is_dir():
            found += [file for file in walk(path, ".py") if is_tool_file(file, project.root)]
            found += [file for file in project.tools if file.is_relative_to(path)]
        elif path.suffix != ".py" or is_built(path):
            raise UsageError(f"{given} is not the source of a Python tool.")
        else:
            found.append(path)
    return sorted(set(found))
