"""The imports that a Python file can make when the platform runs it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'", "'__main__' == __name__", "False")
# `except Exception` around a whole tool body is no plan for a missing package, so it does not count.
_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError"}


@dataclass(frozen=True)
class Import:
    """`optional` if the code copes without it. `dynamic` if it is a call of `import_module` with a fixed name."""

    module: str
    names: tuple[str, ...]
    level: int
    line: int
    optional: bool
    dynamic: bool = False


def imports_in(tree: ast.AST) -> Iterator[Import]:
    """Every import, those inside functions too, but for code that only a type checker or a script run reaches."""
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, optional = pending.pop()
        children = list(ast.iter_child_nodes(node))
        guarded: list[ast.stmt] = []
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, (), 0, node.lineno, optional) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield Import(
                node.module or "", tuple(alias.name for alias in node.names), node.level, node.lineno, optional
            )
        elif isinstance(node, ast.Call) and (name := _dynamic_import(node)):
            yield Import(name, (), 0, node.lineno, optional, dynamic=True)
        elif isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE:
            children = list(node.orelse)
        elif isinstance(node, ast.Try) and _expects_failure(node):
            # A fallback in the handler is only needed if the first choice is missing.
            guarded = [*node.body, *(line for handler in node.handlers for line in handler.body)]
            children = [*node.orelse, *node.finalbody]
        elif isinstance(node, ast.With) and any(_catches_imports(item.context_expr) for item in node.items):
            guarded, children = node.body, []
        pending += [(child, optional) for child in reversed(children)] + [(line, True) for line in reversed(guarded)]


def _expects_failure(node: ast.Try) -> bool:
    only_imports = all(isinstance(line, ast.Import | ast.ImportFrom | ast.Assign) for line in node.body)
    just_tries = only_imports and len(node.body) < 4 and bool(node.handlers)
    return just_tries or any(handler.type and _catches_imports(handler.type) for handler in node.handlers)


def _catches_imports(caught: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _CATCHES_IMPORTS for node in ast.walk(caught))


def _dynamic_import(call: ast.Call) -> str | None:
    is_import = getattr(call.func, "attr", getattr(call.func, "id", None)) == "import_module"
    name = call.args[0].value if is_import and call.args and isinstance(call.args[0], ast.Constant) else None
    return name if isinstance(name, str) and not name.startswith(".") else None
