"""The agents, flows, knowledge bases and backend operations that Python code defines."""

import ast
import re

from wxokit.project.python_files import dotted

from ..files import Definition, File
from ..names import Tool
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


def define(module: Module) -> None:
    found = module.file.definitions
    for call in module.calls:
        if call.last in _CLASSES and call.callee.startswith("ibm_watsonx_orchestrate"):
            given = call.argument("name") or call.node
            found.append(
                Definition(_CLASSES[call.last], module.text(given, call.function) or "*", module.at(given), False)
            )
    has_backend = _is_backend(module.file)
    for function in module.decorated:
        for use in function.decorator_list:
            decorator = module.name_of(use.func if isinstance(use, ast.Call) else use)
            options = {each.arg: each.value for each in getattr(use, "keywords", ())}
            if decorator.startswith("ibm_watsonx_orchestrate") and decorator.endswith(".flow"):
                name = module.text(options["name"]) if "name" in options else function.name
                # IBM's flow builder mends the name in this way.
                for each in {name or "*", re.sub(r"\W|^(?=\d)", "_", name) if name else "*"}:
                    found.append(Definition("tool", each, module.at(function), False))
            elif has_backend and (decorator.endswith("meta_tool") or (isinstance(use, ast.Call) and _is_route(use))):
                _define_operation(module, function, options)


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
    tool = Tool(needs_scenario=True, is_described=is_described)
    module.file.definitions.append(
        Definition("tool", re.sub(r"[\W_]+", "_", name).strip("_"), module.at(function), False, tool)
    )
