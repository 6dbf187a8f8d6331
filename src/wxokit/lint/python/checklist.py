"""The checklist's two items on how a tool takes its arguments, and the fix that meets both."""

import ast
import re

from wxokit.project.python_files import dotted, module_level

from ..findings import Edit, Fix
from .module import Module
from .signatures import signature_faults
from .tools import Declared

_IMPORT = "from wxokit import observable_tool"


def check_plain_tools(module: Module, tools: list[Declared]) -> None:
    file = module.file
    plain = [tool for tool in tools if tool.is_plain and tool.is_for_model]
    if plain and file.wants("plain-tool"):
        ready = dict.fromkeys(filter(_can_convert, plain))
        fix = _conversion(module, list(ready)) if ready else None
        for tool in plain:
            problem = f"`{tool.name or tool.function.name}` uses `@tool`, so its calls are neither repaired nor traced."
            module.at(_decorator(tool)).report(
                "plain-tool", problem, "Use `@observable_tool`.", fix=fix if tool in ready else None
            )
    for tool in plain if plain and file.wants("uncoerced-argument") else ():
        for parameter, annotation in tool.inputs.items():
            if not re.fullmatch(
                r"(?:str|Any|None|Optional|\W)*+|(?:\w+\.)?Literal\['.*", annotation
            ) and not _is_coerced(tool, parameter.arg):
                problem = f"Nothing converts `{parameter.arg}` to {annotation}, and models often send text."
                module.at(parameter).report("uncoerced-argument", problem, "Use `@observable_tool`, which repairs it.")


def _is_coerced(tool: Declared, name: str) -> bool:
    """Whether the body hands it to a coercing helper, or to a model that has validators which run first."""
    for call in tool.module.calls_in(tool.function):
        if name in (dotted(each) for each in [*call.node.args, *(option.value for option in call.node.keywords)]):
            is_model = call.callee.partition(".")[0] in tool.module.classes and tool.module.validates_first
            if is_model or "coerce" in call.last:
                return True
    return False


def _decorator(tool: Declared) -> ast.expr:
    return tool.use.func if isinstance(tool.use, ast.Call) else tool.use


def _can_convert(tool: Declared) -> bool:
    """`observable_tool` is stricter, and would refuse some functions at import."""
    function, at = tool.function, tool.module.at(tool.use).span[0]
    if tool.module.file.is_suppressed("plain-tool", at) or tool.use not in function.decorator_list:
        return False
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    is_positional = function.args.posonlyargs or getattr(tool.use, "args", None)
    is_described = tool.docstring.strip() or "description" in tool.options
    return bool(is_described) and not (is_generator or is_positional or any(signature_faults(tool)))


def _conversion(module: Module, tools: list[Declared]) -> Fix | None:
    """One fix for the whole file, since the import depends on all of its tools."""
    file, body = module.file, module.source.tree.body
    edits = [Edit(*module.at(_decorator(tool)).span, "observable_tool") for tool in tools]
    old = dotted(_decorator(tools[0]))
    is_still_used = sum(type(node) is ast.Name and node.id == old for node in ast.walk(module.source.tree)) > len(tools)
    own = [
        node
        for node in body
        if isinstance(node, ast.ImportFrom) and any((each.asname or each.name) == old for each in node.names)
    ]
    needs_import = "observable_tool" not in module.origins
    if own and not is_still_used and len(own[0].names) == 1 and needs_import:
        edits.append(Edit(*module.at(own[0]).span, _IMPORT))
        return Fix("use @observable_tool", tuple(edits), False)
    if own and not is_still_used and len(own[0].names) > 1:
        edits += _without(module, own[0], old)
    if needs_import:
        first = min(tool.use.lineno for tool in tools)
        imports = [
            node
            for node in body
            if (node.end_lineno or 0) < first
            and any(isinstance(each, ast.Import | ast.ImportFrom) for each in module_level([node]))
        ]
        if not imports:
            return None
        end = file.line_span(imports[-1].end_lineno or 0)[1]
        edits.append(Edit(end, end, file.newline + _IMPORT))
    return Fix("use @observable_tool", tuple(edits), False)


def _without(module: Module, node: ast.ImportFrom, name: str) -> list[Edit]:
    spans = [module.at(each).span for each in node.names]
    index = [each.asname or each.name for each in node.names].index(name)
    start, end = (spans[0][0], spans[1][0]) if index == 0 else (spans[index - 1][1], spans[index][1])
    return [] if "#" in module.file.text[start:end] else [Edit(start, end, "")]
