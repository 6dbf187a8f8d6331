"""What a string expression is put together from."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from wxokit.project.python_files import dotted

from .module import Function, Module

# However a string is built, no more than this many of its parts are looked at.
_MAX_PARTS = 200


class Text(NamedTuple):
    """Text that is written in the code, and the constant or f-string that holds it."""

    text: str
    node: ast.expr


class Quoted(NamedTuple):
    """A value passed through `quote` with its default `safe`, which leaves slashes as they are."""

    node: ast.expr


Piece = Text | Quoted | ast.expr


def pieces(module: Module, node: ast.expr, function: Function | None) -> Iterator[Piece]:
    """The text and the expressions, in order. A variable that is set more than once gives each value in turn."""
    pending: list[Piece] = [node]
    followed: set[str] = set()
    for _ in range(_MAX_PARTS):
        if not pending:
            return
        part = pending.pop()
        inner = None
        if isinstance(part, ast.Name | ast.Attribute):
            if (name := dotted(part)) not in followed and not _is_parameter(name, function):
                followed.add(name)
                inner = list[Piece](module.values(part, function)) or None
        elif isinstance(part, ast.expr):
            inner = _parts(module, part, function)
        if inner is None:
            yield part
        else:
            pending += inner[::-1]


def _is_parameter(name: str, function: Function | None) -> bool:
    return function is not None and any(each.arg == name for each in [*function.args.args, *function.args.kwonlyargs])


def _parts(module: Module, node: ast.expr, function: Function | None) -> list[Piece] | None:
    match node:
        case ast.Constant(value=str(text)):
            return [Text(text, node)]
        case ast.JoinedStr(values=values):
            return [Text(str(each.value), node) if type(each) is ast.Constant else each for each in values]
        case ast.FormattedValue(value=value) | ast.Call(func=ast.Name(id="str"), args=[value]):
            return [value]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return [left, right]
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            given = right.elts if isinstance(right, ast.Tuple) else [right]
            return _filled(module, left, function, r"%[sd]", given, {})
        case ast.Call(func=ast.Attribute(value=value, attr="format"), args=given, keywords=keywords):
            return _filled(module, value, function, r"\{\w*\}", given, {each.arg: each.value for each in keywords})
        case ast.Call(
            func=ast.Attribute(value=ast.Constant() as glue, attr="join"), args=[ast.List() | ast.Tuple() as held]
        ):
            return [part for each in held.elts for part in (glue, each)][1:]  # type: ignore[return-value]
        case ast.Call(func=ast.Attribute(value=value, attr="strip" | "rstrip" | "lstrip" | "lower" | "upper")):
            return [value]
        case ast.Call(func=func, args=[value], keywords=[]) if dotted(func).endswith("quote"):
            return [Quoted(value)]
        case ast.Call(func=func, args=[base, path]) if dotted(func).endswith("urljoin"):
            return [base, Text("/", node), path]
        case ast.Call(func=func, args=[_, default]) if dotted(func).endswith(("getenv", "environ.get")):
            return [default] if module.text(default) else None
    return None


def _filled(
    module: Module,
    template: ast.expr,
    function: Function | None,
    hole: str,
    given: list[ast.expr],
    named: dict[str | None, ast.expr],
) -> list[Piece] | None:
    if (text := module.text(template, function)) is None:
        return None
    unnamed, filled = iter(given), list[Piece]()
    for index, part in enumerate(re.split(f"({hole})", text)):
        value = (named.get(part[1:-1]) or next(unnamed, None)) if index % 2 else None
        filled += [value or Text(part, module.value(template, function))] if part else []
    return filled
