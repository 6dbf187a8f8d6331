"""The imports that a Python file can make when the platform runs it."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

# The standard library of the platform's Python 3.12, whichever Python is building.
_NEW_AFTER_3_12 = {"annotationlib", "compression"}
_GONE_AFTER_3_12 = {"aifc", "audioop", "cgi", "cgitb", "chunk", "crypt", "imghdr", "mailcap", "nntplib", "pipes"}
_GONE_AFTER_3_12 |= {"lib2to3", "nis", "ossaudiodev", "sndhdr", "spwd", "sunau", "telnetlib", "uu", "xdrlib"}
STANDARD_LIBRARY = (sys.stdlib_module_names | _GONE_AFTER_3_12) - _NEW_AFTER_3_12

_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'", "'__main__' == __name__", "False")
# `except Exception` around a whole tool body is no plan for a missing package, so it does not count.
_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError"}


@dataclass(frozen=True)
class Import:
    """`optional` if the code copes without it.

    If the code computes the name, `module` is the package that it is in, and `start` is how the rest of it starts.
    """

    module: str
    names: tuple[str, ...]
    level: int
    line: int
    optional: bool
    start: str | None = None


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


def exported_names(tree: ast.Module) -> tuple[str, ...]:
    """The names in `__all__`. From a package, `import *` imports those that are submodules."""
    lists = [
        node
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
        and getattr(node.targets[0] if isinstance(node, ast.Assign) else node.target, "id", "") == "__all__"
    ]
    found = (each.value for node in lists for each in ast.walk(node) if isinstance(each, ast.Constant))
    return tuple(name for name in found if isinstance(name, str) and name.isidentifier())


def _blocks(node: ast.AST) -> list[ast.AST]:
    return [each for part in ("body", "handlers", "cases", "orelse", "finalbody") for each in getattr(node, part, ())]


def _expects_failure(node: ast.Try) -> bool:
    only_imports = all(isinstance(line, ast.Import | ast.ImportFrom | ast.Assign) for line in node.body)
    just_tries = only_imports and len(node.body) < 4 and bool(node.handlers)
    return just_tries or any(handler.type and _catches_imports(handler.type) for handler in node.handlers)


def _catches_imports(caught: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _CATCHES_IMPORTS for node in ast.walk(caught))


def _dynamic_import(call: ast.Call, optional: bool) -> Import | None:
    called = getattr(call.func, "attr", getattr(call.func, "id", None))
    if called not in ("import_module", "__import__"):
        return None
    given = dict(zip(("name", "package"), call.args, strict=False)) | {str(k.arg): k.value for k in call.keywords}
    name, is_whole = _fixed_start(given.get("name"))
    if name.startswith(".") and called == "import_module":
        name = _fixed_start(given.get("package"))[0] + name
    return named_import(name, call.lineno, optional=optional, is_whole=is_whole)


def named_import(name: str, line: int, *, optional: bool, is_whole: bool) -> Import:
    """The import of a module by its name, or by as much of its name as is known."""
    rest = name.lstrip(".")
    package, _, start = rest.rpartition(".")
    return Import(rest if is_whole else package, (), len(name) - len(rest), line, optional, None if is_whole else start)


def _fixed_start(node: ast.expr | None) -> tuple[str, bool]:
    """The text that an expression starts with, and whether that is all. The file's own package counts as no text."""
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=str(text)):
            return text, True
        case ast.Name(id="__package__" | "__name__"):
            return "", True
        case ast.BinOp(left=template, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=template, attr="format")):
            return re.split("[%{]", _fixed_start(template)[0])[0], False
        case ast.JoinedStr(values=values):
            parts = [each.value if type(each) is ast.FormattedValue else each for each in values]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            parts = [left, right]
    start = ""
    for text, is_whole in map(_fixed_start, parts):
        start += text
        if not is_whole:
            return start, False
    return start, bool(parts)
