"""What the standard library gained after the platform's Python. It works where a tool is written, and fails there."""

import ast
import re
from collections.abc import Iterator

from wxokit.project.imports import never_runs
from wxokit.project.python_files import PYTHON_NOTE, dotted

from .module import Module

# From 3.13 and 3.14, leaving out constants, and what only debuggers and other systems use.
_GAINED = {
    "ast": "Interpolation TemplateStr compare",
    "asyncio": "EventLoop QueueShutDown capture_call_graph format_call_graph print_call_graph",
    "base64": "z85decode z85encode",
    "concurrent": "interpreters",
    "concurrent.futures": "InterpreterPoolExecutor",
    "configparser": "InvalidWriteError MultilineContinuationError UnnamedSectionDisabledError",
    "copy": "replace",
    "datetime.date": "strptime",
    "datetime.time": "strptime",
    "dbm": "sqlite3",
    "decimal": "IEEEContext",
    "decimal.Decimal": "from_number",
    "enum": "EnumDict",
    "fnmatch": "filterfalse",
    "fractions.Fraction": "from_number",
    "functools": "Placeholder",
    "glob": "translate",
    "heapq": "heapify_max heappop_max heappush_max heappushpop_max heapreplace_max",
    "http.server": "HTTPSServer ThreadingHTTPSServer",
    "inspect": "ispackage",
    "io": "Reader Writer",
    "math": "fma",
    "mimetypes": "guess_file_type",
    "operator": "is_none is_not_none",
    "os": "process_cpu_count readinto reload_environ",
    "pathlib": "UnsupportedOperation types",
    "pathlib.Path": "from_uri",
    "queue": "ShutDown",
    "re": "PatternError",
    "statistics": "kde kde_random",
    "string": "templatelib",
    "types": "CapsuleType",
    "typing": "NoDefault ReadOnly TypeIs evaluate_forward_ref get_protocol_members is_protocol",
    "uuid": "uuid6 uuid7 uuid8",
    "warnings": "deprecated",
}
NOVELTIES = frozenset(f"{owner}.{name}" for owner, names in _GAINED.items() for name in names.split())
_WORDS = [frozenset(name.split(".")) for name in NOVELTIES]
_BACKPORTED = ("typing.", "warnings.")
_is_guard = re.compile(r"version_info|hasattr|ImportError|ModuleNotFoundError|AttributeError").search


def check_novelties(module: Module) -> None:
    if not any(map(set(re.findall(r"\w+", module.file.text)).issuperset, _WORDS)):
        return
    nodes = list(_unguarded(module.source.tree))
    imported = {each.name.partition(".")[0] for node in nodes if type(node) is ast.Import for each in node.names}
    for node in nodes:
        uses: list[tuple[ast.expr | ast.stmt | ast.alias, str]] = []
        if type(node) is ast.Import:
            uses = [(each, each.name) for each in node.names]
        elif type(node) is ast.ImportFrom and not node.level:
            uses = [(node, node.module or ""), *((each, f"{node.module}.{each.name}") for each in node.names)]
        elif type(node) is ast.Attribute:
            # A variable may be called `copy` too.
            first = dotted(node).partition(".")[0]
            uses = [(node, module.name_of(node))] if first in imported or first in module.origins else []
        for use, name in uses:
            if name in NOVELTIES:
                way = "Import it from typing_extensions" if name.startswith(_BACKPORTED) else "Do without it"
                module.at(use).report("newer-python", f"`{name}` came with a later Python. {PYTHON_NOTE}", f"{way}.")


def _unguarded(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node but those under a test for the version, or for whether a name is there."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        tests: list[ast.expr | None] = []
        if isinstance(node, ast.If | ast.IfExp):
            tests = [node.test]
        elif isinstance(node, ast.Try):
            tests = [handler.type for handler in node.handlers]
        elif isinstance(node, ast.With):
            tests = [item.context_expr for item in node.items]
        if isinstance(node, ast.If) and never_runs(node):
            pending += node.orelse
        elif not any(_is_guard(dotted(each)) for test in filter(None, tests) for each in ast.walk(test)):
            pending += ast.iter_child_nodes(node)
