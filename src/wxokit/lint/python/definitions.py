"""The agents, flows, knowledge bases and backend operations that Python code defines."""

import ast
import re

from wxokit.project.python_files import Declaration, dotted
from wxokit.project.tool_specs import as_tool_name

from ..files import Definition, File
from ..names import ANY, Tool
from .module import Function, Module

_CLASSES = {
    "Agent": "agent",
    "ExternalAgent": "agent",
    "AssistantAgent": "agent",
    "KnowledgeBase": "knowledge_base",
    "ToolkitSpec": "toolkit",
    "ToolkitMCPInputSpec": "toolkit",
    "create_flow": "tool",
}
_ROUTES = frozenset({"get", "post", "put", "patch", "delete", "api_route"})


def define(module: Module, declared: list[Declaration]) -> None:
    """Define all but the tools that are `declared`."""
    known = {each.use for each in declared}
    found = module.file.definitions
    for call in module.calls:
        if call.last in _CLASSES and call.callee.startswith("ibm_watsonx_orchestrate"):
            given = call.argument("name") or call.node
            found.append(
                Definition(_CLASSES[call.last], module.text(given, call.function) or ANY, module.at(given), False)
            )
    has_backend = _is_backend(module.file)
    if has_backend and (module.validates_first or re.search(r"\bexpose\(", module.file.text)):
        module.file.scope.backend_coerces = True
    for function in module.decorated:
        for use in function.decorator_list:
            decorator = module.name_of(use.func if isinstance(use, ast.Call) else use)
            options = {each.arg: each.value for each in getattr(use, "keywords", ())}
            if decorator.startswith("ibm_watsonx_orchestrate") and decorator.endswith(".flow"):
                name = module.text(options["name"]) if "name" in options else function.name
                # IBM's flow builder mends the name in this way.
                for each in {name or ANY, re.sub(r"\W|^(?=\d)", "_", name) if name else ANY}:
                    found.append(Definition("tool", each, module.at(function), False))
            elif use not in known and re.fullmatch(r"(?:ibm_watsonx_orchestrate.*|wxokit)\.\w*tool", decorator):
                # It is inside a function, which makes tools when it is called.
                define_tool(module, use, function.name)
            elif has_backend and (decorator.endswith("meta_tool") or (isinstance(use, ast.Call) and _is_route(use))):
                _define_operation(module, function, options)


def define_tool(module: Module, use: ast.expr, function: str) -> None:
    """A tool whose making lint cannot follow."""
    given = [option.value for option in getattr(use, "keywords", ()) if option.arg == "name"]
    name = module.text(given[0]) if given else function
    module.file.definitions.append(Definition("tool", name or ANY, module.at(use), sure=False))


def _is_backend(file: File) -> bool:
    """Whether it is in the package of an app that gives tools. An app in no package may have its routes anywhere."""
    project = file.scope.project
    path = file.local.removesuffix(".py").removeprefix("src/").replace("/", ".")
    apps = [spec.source.partition(":")[0] for spec in project.specs if re.fullmatch(r"[\w.]+:[\w.]+", spec.source)]
    is_mock = any(str(mock.app).partition(":")[0] == path for mock in project.mocks)
    return any(
        path == app or (path.startswith(f"{app.partition('.')[0]}.") if "." in app else not is_mock) for app in apps
    )


def _is_route(use: ast.Call) -> bool:
    return dotted(use.func).rpartition(".")[2] in _ROUTES and isinstance(use.func, ast.Attribute)


def _define_operation(module: Module, function: Function, options: dict[str | None, ast.expr]) -> None:
    """Only the app's allowlist knows whether it is public, so it counts as a tool once an agent lists it."""
    name = module.text(options.get("operation_id") or options.get("name")) or function.name
    is_described = bool(ast.get_docstring(function)) or "description" in options
    kinds = [dotted(each.annotation) for each in function.args.args if each.annotation]
    tool = Tool(is_described=is_described, needs_coercion=any(kind != "str" for kind in kinds))
    module.file.definitions.append(Definition("tool", as_tool_name(name).strip("_"), module.at(function), False, tool))
