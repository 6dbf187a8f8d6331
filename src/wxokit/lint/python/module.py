"""A Python file as the rules see it: one pass over its tree gathers all that they ask for."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from wxokit.project.imports import never_runs
from wxokit.project.python_files import Source, dotted

from ..files import File, Spot

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Placed = ast.expr | ast.stmt | ast.arg | ast.keyword | ast.alias
_NOTED = {ast.keyword, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.withitem, ast.Dict, ast.arguments, ast.ClassDef}
_NOTED |= {ast.Call, ast.BinOp, ast.Import, ast.ImportFrom}


class Call(NamedTuple):
    """`callee` is its full name, through the file's imports. `function` is the outermost one that it is in."""

    node: ast.Call
    callee: str
    function: Function | None

    @property
    def last(self) -> str:
        return self.node.func.attr if isinstance(self.node.func, ast.Attribute) else self.callee.rpartition(".")[2]

    def argument(self, name: str, position: int | None = None) -> ast.expr | None:
        given = next((each.value for each in self.node.keywords if each.arg == name), None)
        return given or (self.node.args[position] if position is not None and position < len(self.node.args) else None)


class Module:
    """`calls` leaves out what only runs as a script. `texts` are the strings, with the name that holds each."""

    def __init__(self, file: File, source: Source) -> None:
        self.file, self.source = file, source
        self.origins: dict[str, str] = {}
        self.calls: list[Call] = []
        self.texts: dict[ast.Constant, str] = {}
        self.functions: dict[str, Function] = {}
        self.classes: dict[str, ast.ClassDef] = {}
        self.decorated: list[Function] = []
        self._assigned: dict[tuple[Function | None, str], list[ast.expr]] = defaultdict(list)
        self._calls_in: dict[Function | None, list[Call]] = defaultdict(list)
        self._extra_bytes: dict[int, list[int]] = {}
        for node, function in list(self._walk()):
            self.calls.append(call := Call(node, self.name_of(node.func), function))
            self._calls_in[function].append(call)

    def _walk(self) -> Iterator[tuple[ast.Call, Function | None]]:
        pending: list[tuple[ast.AST, Function | None, bool]] = [(self.source.tree, None, True)]
        while pending:
            node, function, runs = pending.pop()
            if type(node) is ast.Constant:
                if type(node.value) is str:
                    self.texts.setdefault(node, "")
                continue
            if type(node) is ast.Call:
                if runs:
                    yield node, function
            elif type(node) is ast.If and never_runs(node):
                pending += [(each, function, runs) for each in node.orelse]
                pending += [(each, function, False) for each in node.body]
                continue
            elif isinstance(node, Function):
                self.functions.setdefault(node.name, node)
                self.decorated += [node] if node.decorator_list else []
                function = function or node
            if type(node) in _NOTED:
                self._note(node, function)
            for name in reversed(node._fields):
                if type(held := getattr(node, name)) is list:
                    pending += [(each, function, runs) for each in reversed(held) if hasattr(each, "_fields")]
                elif type(held) is not ast.Name and getattr(held, "_fields", None):
                    pending.append((held, function, runs))

    def _note(self, node: ast.AST, function: Function | None) -> None:
        match node:
            case ast.keyword(arg=str(name), value=value):
                self._label(value, name)
            case (
                ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._assigned[function if type(target) is ast.Name else None, dotted(target)].append(value)
                self._label(value, self.text(target.slice) or "" if type(target) is ast.Subscript else dotted(target))
            case ast.AugAssign(target=ast.Name(id=name), value=value):
                self._assigned[function, name].append(value)
            case ast.Call(func=func, args=[*_, last]) if dotted(func).endswith(("BasicAuth", "Authenticator")):
                self._label(last, "password")
            case ast.BinOp(left=ast.Constant(value="Bearer "), right=value):
                self._label(value, "token")
            case ast.withitem(context_expr=value, optional_vars=ast.Name(id=name)):
                self._assigned[function, name].append(value)
            case ast.Dict(keys=keys, values=values):
                for key, held in zip(keys, values, strict=True):
                    self._label(held, str(key.value) if type(key) is ast.Constant else "")
            case ast.arguments(args=names, defaults=values):
                for each, held in zip(names[::-1], values[::-1], strict=False):
                    self._label(held, each.arg)
            case ast.Import(names=aliases):
                self.origins |= {each.asname: each.name for each in aliases if each.asname}
            case ast.ImportFrom(module=module, names=aliases):
                self.origins |= {each.asname or each.name: f"{module or ''}.{each.name}" for each in aliases}
            case ast.ClassDef(name=name):
                self.classes[name] = node

    def _label(self, value: ast.expr, name: str) -> None:
        """A default counts as the value, as in `os.getenv("KEY", "value")` and `given or "value"`."""
        if type(value) is ast.BoolOp:
            value = value.values[-1]
        elif (
            type(value) is ast.Call and len(value.args) == 2 and dotted(value.func).endswith(("getenv", "environ.get"))
        ):
            value = value.args[1]
        elif type(value) is ast.Tuple and name == "auth" and len(value.elts) == 2:
            value, name = value.elts[1], "password"
        if type(value) is ast.Constant and type(value.value) is str:
            self.texts[value] = name.rpartition(".")[2]

    @cached_property
    def validates_first(self) -> bool:
        """Whether it has pydantic validators that see a value before its type is checked."""
        return re.search(r"mode=.before.", self.file.text) is not None

    def name_of(self, node: ast.expr) -> str:
        first, dot, rest = dotted(node).partition(".")
        return self.origins.get(first, first) + dot + rest

    def calls_in(self, function: Function | None) -> list[Call]:
        return self._calls_in.get(function, [])

    def values(self, node: ast.expr, function: Function | None) -> list[ast.expr]:
        """All that is assigned to a name, in this function or else in the module."""
        name = dotted(node)
        return (self._assigned.get((function, name)) or self._assigned.get((None, name), [])) if name else []

    def attributes(self, name: str) -> list[ast.expr]:
        """All that is assigned to an attribute of this name, on any object."""
        return [
            each for (_, target), values in self._assigned.items() if target.endswith(f".{name}") for each in values
        ]

    def value(self, node: ast.expr, function: Function | None = None) -> ast.expr:
        """What a name stands for, if it is assigned once, and otherwise the node itself."""
        values = self.values(node, function)
        return values[0] if len(values) == 1 else node

    def text(self, node: ast.expr | None, function: Function | None = None) -> str | None:
        found = node and self.value(node, function)
        return found.value if type(found) is ast.Constant and type(found.value) is str else None

    def offset(self, line: int, column: int) -> int:
        """The tree counts columns in UTF-8 bytes."""
        if line not in self._extra_bytes:
            text = self.file.text[slice(*self.file.line_span(line))]
            data = b"" if text.isascii() else text.encode(errors="replace")
            self._extra_bytes[line] = [each.start() for each in re.finditer(rb"[\x80-\xbf]", data)]
        return self.file.line_starts[line - 1] + column - bisect_left(self._extra_bytes[line], column)

    def at(self, node: _Placed) -> Spot:
        start = self.offset(node.lineno, node.col_offset)
        if isinstance(node, Function):
            start = self.file.text.find(node.name, self.file.text.index("def", start) + 3)
            return Spot(self.file, (start, start + len(node.name)))
        return Spot(self.file, (start, self.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)))
