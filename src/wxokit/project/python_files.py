"""Finds the Python files that define tools, by reading them."""

import ast
import os
import re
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
PYTHON_NOTE = "The platform runs Python 3.12."
BUILT_MARK = "# Built by wxokit"

_DECORATORS = ("tool", "observable_tool")
_OWNERS = ("ibm_watsonx_orchestrate", "wxokit")
looks_like_tool = re.compile(rb"(?m)^[ \t]*@(?:[\w.]+\.)?(?:observable_)?tool\b").search


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    tree: ast.Module


def read_source(path: Path, *, compiled: bool = False) -> Source:
    data = read_bytes(path)
    try:
        text = decode_source(data)
    except (SyntaxError, UnicodeDecodeError) as error:
        raise not_utf8(shown(path), data, getattr(error, "start", 0)) from None
    try:
        return parse_source(path, text, compiled=compiled)
    except SyntaxError as error:
        raise ProjectError(f"{shown(path)}:{error.lineno or 1}: {error.msg}. {PYTHON_NOTE}") from None


def parse_source(path: Path, text: str, *, compiled: bool = False) -> Source:
    """Code whose syntax the platform's Python must accept. Only `compiled` finds a misplaced `await`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, feature_version=PLATFORM_PYTHON)
            if compiled:
                compile(tree, path, "exec", dont_inherit=True)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None
    return Source(path, text, tree)


def dotted(node: ast.AST) -> str:
    """A name or a chain of attributes as it is written, and otherwise nothing."""
    if type(node) is ast.Attribute:
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if type(node) is ast.Name else ""


@dataclass(frozen=True)
class Declaration:
    """A tool as the source shows it. `name` is None where only running the code would tell.

    It is `conditional` unless it is a decorated function that is defined whenever the file loads. `use` is the
    decorator as `node` applies it, and `maker` is `tool`, `observable_tool`, or None for a team's own.
    """

    function: str
    name: str | None
    line: int
    conditional: bool
    node: ast.stmt
    use: ast.expr
    maker: str | None


def declarations(source: Source, root: Path) -> list[Declaration]:
    """The module-level functions and names that `@tool` or `@observable_tool` makes."""
    uses = [(node, use, dotted(use.func if isinstance(use, ast.Call) else use)) for node, use in _uses(source)]
    direct = _makers(source, root)
    wrappers = _wrappers(source, root, {maker for _, _, maker in uses} - direct.keys(), follow=True)
    found = []
    for node, use, maker in uses:
        if maker in direct or maker in wrappers:
            function = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
            options = {option.arg: option.value for option in use.keywords} if isinstance(use, ast.Call) else {}
            given = options.get("name", ast.Constant(function))
            name = str(given.value) if isinstance(given, ast.Constant) and maker in direct else None
            conditional = node.col_offset > 0 or isinstance(node, ast.Assign) or maker not in direct
            found.append(Declaration(function, name, use.lineno, conditional, node, use, direct.get(maker)))
    return found


def _uses(source: Source) -> Iterator[tuple[ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign, ast.expr]]:
    for node in module_level(source.tree.body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from ((node, use) for use in node.decorator_list)
        elif isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call) and call.args:
            yield node, call.func if isinstance(call.func, ast.Call) else call


def module_level(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With):
            yield from module_level([*node.body, *getattr(node, "orelse", ())])


def _makers(source: Source, root: Path) -> dict[str, str]:
    """How this file spells the two decorators. LangChain's `tool`, for one, is neither."""
    makers = {"observable_tool": "observable_tool"}
    for node in module_level(source.tree.body):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name
            spellings = {f"{name}.{each}": each for each in _DECORATORS if f"{name}.{each}" in source.text}
            module: str | None = alias.name
            if isinstance(node, ast.ImportFrom):
                module = None if node.level else node.module
                spellings |= {each if name == "*" else name: each for each in _DECORATORS if alias.name in (each, "*")}
            if spellings and (module is None or _is_ours(module, source.path, root)):
                makers |= spellings
    return makers


def _wrappers(source: Source, root: Path, names: set[str], *, follow: bool) -> set[str]:
    """Which of these are a team's own decorators, that call one of the two: defined here, or imported."""
    makers, found = _makers(source, root) if names else {}, set()
    for node in module_level(source.tree.body) if names else ():
        if isinstance(node, ast.FunctionDef | ast.Assign):
            name = node.name if isinstance(node, ast.FunctionDef) else dotted(node.targets[0])
            inner = (each for part in getattr(node, "body", [node]) for each in ast.walk(part))
            if name and name in names and any(dotted(each) in makers for each in inner):
                found.add(name)
        elif follow and isinstance(node, ast.ImportFrom):
            # Only a name that is used as a decorator is worth opening another file for.
            local = {alias.asname or alias.name: alias.name for alias in node.names if alias.name not in _DECORATORS}
            used = {name: theirs for name, theirs in local.items() if name in names and f"@{name}" in source.text}
            if used and (file := module_file(node.module or "", import_folders(source.path, node.level, root))):
                with suppress(ProjectError):
                    made = _wrappers(read_source(file), root, set(used.values()), follow=False)
                    found |= {name for name, theirs in used.items() if theirs in made}
    return found


def module_file(module: str, folders: Sequence[Path]) -> Path | None:
    places = (os.path.join(folder, *module.split(".")) for folder in folders)
    files = (file for place in places for file in (os.path.join(place, "__init__.py"), f"{place}.py"))
    return next((Path(file) for file in files if os.path.isfile(file)), None)


def import_folders(path: Path, level: int, root: Path) -> Sequence[Path]:
    """Where an import with this many leading dots is looked for."""
    return path.parents[level - 1 : level] if level else import_roots(path, root)


def import_roots(path: Path, root: Path) -> list[Path]:
    """Where a file's absolute imports are looked for: its own folder, each one up to the root, and `src`."""
    return [folder for folder in path.parents if folder.is_relative_to(root)] + [root / "src"]


def _is_ours(module: str, path: Path, root: Path) -> bool:
    return module.partition(".")[0] in _OWNERS or module_file(module, import_roots(path, root)) is not None


def is_built(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(BUILT_MARK)) == BUILT_MARK.encode()
    except OSError:
        return False


def is_passed_over(path: Path) -> bool:
    return path.name.startswith(("_", "test_"))


def is_tool_file(path: Path, root: Path) -> bool:
    """Whether discovery takes this file. One that is plainly meant as a tool counts even if it is broken."""
    if is_passed_over(path) or not path.is_file() or is_built(path):
        return False
    data = path.read_bytes().replace(b"\0", b"")
    if b"tool" not in data and b"\n@" not in data:
        return False
    try:
        return bool(declarations(read_source(path), root))
    except ProjectError:
        return looks_like_tool(data) is not None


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
            found += [file for file in project.tools if file.suffix == ".py" and file.is_relative_to(path)]
        elif path.suffix != ".py" or is_built(path):
            raise UsageError(f"{given} is not the source of a Python tool.")
        else:
            found.append(path)
    return sorted(set(found))
