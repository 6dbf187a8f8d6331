"""The imports that a Python file can make when the platform runs it."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass

# The standard library of the platform's Python 3.12, whichever Python is building.
_GONE_BY_3_12 = {"asynchat", "asyncore", "distutils", "imp", "smtpd"}
_NEW_AFTER_3_12 = {"annotationlib", "compression"}
_GONE_AFTER_3_12 = {"aifc", "audioop", "cgi", "cgitb", "chunk", "crypt", "imghdr", "mailcap", "nntplib", "pipes"}
_GONE_AFTER_3_12 |= {"sndhdr", "sunau", "telnetlib", "uu", "xdrlib"}
STANDARD_LIBRARY = (sys.stdlib_module_names | _GONE_AFTER_3_12) - _GONE_BY_3_12 - _NEW_AFTER_3_12

#: Stands for a submodule whose name is only known at run time.
COMPUTED = "?"
_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'", "'__main__' == __name__", "False")
# `except Exception` around a whole tool body is no plan for a missing package, so it does not count.
_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError"}


@dataclass(frozen=True)
class Import:
    """`optional` if the code copes without it. `dynamic` if it is a call of `import_module`."""

    module: str
    names: tuple[str, ...]
    level: int
    line: int
    optional: bool
    dynamic: bool = False


def never_runs(node: ast.If) -> bool:
    """Whether only a type checker, or running the file as a script, reaches its body."""
    is_short = isinstance(node.test, ast.Name | ast.Attribute | ast.Constant)
    names = (node.test.left, *node.test.comparators) if isinstance(node.test, ast.Compare) else ()
    may_be = is_short or any(getattr(each, "id", None) == "__name__" for each in names)
    return may_be and ast.unparse(node.test) in _NEVER_TRUE


def imports_in(tree: ast.AST, *, dynamic: bool = True) -> Iterator[Import]:
    """Every import that can run, those inside functions too. Without the `dynamic` ones, it is far quicker."""
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, optional = pending.pop()
        children = list(ast.iter_child_nodes(node)) if dynamic else _blocks(node)
        guarded: list[ast.stmt] = []
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, (), 0, node.lineno, optional) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield Import(
                node.module or "", tuple(alias.name for alias in node.names), node.level, node.lineno, optional
            )
        elif isinstance(node, ast.Call) and (called := _dynamic_import(node, optional)):
            yield called
        elif isinstance(node, ast.If) and never_runs(node):
            children = list(node.orelse)
        elif isinstance(node, ast.Try) and _expects_failure(node):
            # A fallback in the handler is only needed if the first choice is missing.
            guarded = [*node.body, *(line for handler in node.handlers for line in handler.body)]
            children = [*node.orelse, *node.finalbody]
        elif isinstance(node, ast.With) and any(_catches_imports(item.context_expr) for item in node.items):
            guarded, children = node.body, []
        pending += [(child, optional) for child in reversed(children)] + [(line, True) for line in reversed(guarded)]


def _blocks(node: ast.AST) -> list[ast.AST]:
    return [each for part in ("body", "handlers", "cases", "orelse", "finalbody") for each in getattr(node, part, ())]


def _expects_failure(node: ast.Try) -> bool:
    only_imports = all(isinstance(line, ast.Import | ast.ImportFrom | ast.Assign) for line in node.body)
    just_tries = only_imports and len(node.body) < 4 and bool(node.handlers)
    return just_tries or any(handler.type and _catches_imports(handler.type) for handler in node.handlers)


def _catches_imports(caught: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _CATCHES_IMPORTS for node in ast.walk(caught))


def _dynamic_import(call: ast.Call, optional: bool) -> Import | None:
    """`import_module` of a fixed name, or of one that starts with a fixed package, as in `f"handlers.{name}"`."""
    if getattr(call.func, "attr", getattr(call.func, "id", None)) != "import_module" or not call.args:
        return None
    given = call.args[0]
    start = given.values[0] if isinstance(given, ast.JoinedStr) and given.values else getattr(given, "left", given)
    if not isinstance(start, ast.Constant) or not isinstance(start.value, str) or start.value.startswith("."):
        return None
    name, names = (start.value, ()) if start is given else (start.value.rpartition(".")[0], (COMPUTED,))
    return Import(name, names, 0, call.lineno, optional, dynamic=True) if name else None
