"""Python files. Tool files are checked, with the project's modules that they import. Others only define names."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from wxokit.project.imports import STANDARD_LIBRARY, Import, imports_in
from wxokit.project.python_files import (
    BUILT_MARK,
    PYTHON_NOTE,
    declarations,
    import_folders,
    looks_like_tool,
    module_file,
    parse_source,
)
from wxokit.project.requirements import requirements_files

from ..files import Definition, File, Spot
from ..findings import Severity
from . import checklist, credentials, definitions, effects, http, novelties, signatures, tools
from .module import Function, Module
from .requirements import BROUGHT_BY_ADK, check_requirements, is_covered, package_for, provided_name

_may_define = re.compile(r"tool|\n@|ibm_watsonx_orchestrate|FastAPI|APIRouter|expose|_validator").search


class PythonFiles:
    """`opened` gives the file at a path, read, or None if it is outside the project or cannot be read."""

    def __init__(self, opened: Callable[[Path], File | None]) -> None:
        self._opened = cache(opened)
        self._edits_path: Callable[[File], bool] = cache(lambda file: "sys.path" in file.text)
        self._imports: dict[File, list[tuple[Import, list[Path]]]] = {}
        self._listings: dict[Path, list[Path | None]] = {}
        self._packages: dict[Path, set[str]] = {}

    def check(self, file: File) -> bool:
        """Whether it is a tool file."""
        if file.text.startswith(BUILT_MARK) or not _may_define(file.text):
            return False
        is_meant = looks_like_tool(file.text.encode(errors="replace")) and re.search(
            "wxo|watsonx|observable", file.text
        )
        module = _parsed(file, is_meant=bool(is_meant) or file.path in file.scope.project.tools)
        if module is None:
            return bool(file.raw)
        declared, found = declarations(module.source, file.scope.project.root), []
        definitions.define(module, declared)
        for each in declared:
            function = each.node if isinstance(each.node, Function) else _wrapped(module, each.node)
            if function and each.maker:
                found.append(tool := tools.Declared(module, each, function))
                tools.check_tool(tool)
            else:
                definitions.define_tool(module, each.use, each.function)
        if declared:
            self._check_tool_file(module, found)
        return bool(declared)

    def _check_tool_file(self, module: Module, found: list[tools.Declared]) -> None:
        file = module.file
        credentials.check_connections(module, found)
        imports = self._imports_of(file, module)
        self._check_imports(file)
        if not file.chosen:
            return
        self._check_code(module, found)
        checklist.check_plain_tools(module, found)
        for tool in found:
            signatures.check_signature(tool)
        if found:
            tools.check_file_name(module, found)
        if file.scope.configured or not all(tool.is_plain for tool in found):
            return
        # IBM's CLI gets this file as it is.
        effects.check_environment(module)
        for each, paths in imports:
            if (each.level or paths) and not each.optional:
                problem = "This module of the project is missing if IBM's CLI uploads the tool's file alone."
                remedy = "Pass the package root with `-p`, and import from it by full name. Or use `wxokit build`."
                at_most: Severity = "warning" if each.level else "hint"
                file.add(file.line_span(each.line), "local-import", problem, remedy, at_most=at_most)

    def _check_code(self, module: Module, found: list[tools.Declared]) -> None:
        requests = http.requests_in(module)
        http.check_requests(module, requests, found)
        effects.check_secrets(module)
        effects.check_disk(module)
        novelties.check_novelties(module)
        by_function = defaultdict(list)
        for request in requests:
            by_function[request.call.function].append(request)
        for tool in found:
            effects.check_permission(tool, by_function)

    def _imports_of(self, file: File, module: Module | None = None) -> list[tuple[Import, list[Path]]]:
        """Each import, with the project's files that it loads. A helper's code is checked when it is first met."""
        if file not in self._imports:
            if module is None and (module := _parsed(file, is_meant=True)) and file.chosen:
                self._check_code(module, [])
            found = imports_in(module.source.tree, dynamic=False) if module else ()
            self._imports[file] = [(each, _local_files(file, each)) for each in found]
        return self._imports[file]

    def _check_imports(self, tool_file: File) -> None:
        needed: dict[str, Spot] = {}
        reached, pending = {tool_file}, [tool_file]
        while pending:
            for each, paths in self._imports_of(file := pending.pop()):
                helpers = set(filter(None, map(self._opened, paths))) - reached
                reached |= helpers
                pending += sorted(helpers, key=lambda helper: helper.local)
                top = each.module.partition(".")[0]
                is_there = top in STANDARD_LIBRARY or top in BROUGHT_BY_ADK or top == "wxokit"
                is_there |= top in file.scope.modules and (self._edits_path(tool_file) or self._edits_path(file))
                if not (each.level or each.optional or paths or is_there):
                    needed.setdefault(provided_name(each), Spot(file, file.line_span(each.line)))
        project, path = tool_file.scope.project, tool_file.path
        if (key := path if path in project.tools else path.parent) not in self._listings:
            self._listings[key] = requirements_files(project, path)
        candidates = self._listings[key]
        listing = candidates[-1 if needed else 0]
        packages = self.packages_in(listing) if listing else set()
        where = self._opened(listing) if listing else None
        for name, spot in needed.items():
            if not is_covered(name, packages):
                place = where.shown if where else "a requirements.txt beside the tool"
                remedy = f"Add {package_for(name)} to {place}, with an exact version."
                # Another package may bring it along.
                severity: Severity = "warning" if packages or not (where or tool_file.scope.configured) else "error"
                spot.report(
                    "missing-requirement", f"No requirement is known to provide `{name}`.", remedy, at_most=severity
                )

    def packages_in(self, path: Path) -> set[str]:
        if path not in self._packages:
            self._packages[path] = set()
            if file := self._opened(path):
                self._packages[path] = check_requirements(file, self.packages_in)
        return self._packages[path]


def _parsed(file: File, *, is_meant: bool) -> Module | None:
    try:
        return Module(file, parse_source(file.path, file.text, compiled=is_meant and file.chosen))
    except SyntaxError as error:
        if is_meant:
            start, end = file.line_span(error.lineno or 1)
            start = min(start + max((error.offset or 1) - 1, 0), end)
            file.add((start, end), "syntax-error", f"This is not valid Python: {error.msg}.", PYTHON_NOTE, refuses=True)
            names = re.findall(r"""(?m)^(?:async )?def (\w+)|\bname\s*=\s*["'](\w+)""", file.text)
            file.definitions += [Definition("tool", "".join(each), Spot(file, (0, 0)), sure=False) for each in names]
        return None


def _wrapped(module: Module, node: ast.stmt) -> Function | None:
    """The function in `made = tool(...)(function)`."""
    match node:
        case ast.Assign(value=ast.Call(args=[ast.Name(id=name)])):
            return module.functions.get(name)
    return None


def _local_files(file: File, found: Import) -> list[Path]:
    top = found.module.partition(".")[0]
    if not found.level and (top not in file.scope.modules or top in STANDARD_LIBRARY or top in BROUGHT_BY_ADK):
        return []
    folders = import_folders(file.path, found.level, file.scope.project.root)
    names = [found.module, *(f"{found.module}.{name}".lstrip(".") for name in found.names)]
    return [path for name in names if (path := module_file(name, folders))]
