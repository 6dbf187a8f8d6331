"""Loads a Python toolkit's folder as the platform will, all in one process, and describes its tools.

This leans on the ADK's internals (2.19.1). Its own loader asks the tenant and the package index as it goes.
"""

import inspect
import os
import sys
from collections.abc import Collection, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from . import apart
from .annotations import evaluate_annotations_at_once
from .apart import PACKAGE, Json
from .guard import allow_only, forbid_tenant
from .specs import as_sent, bind, is_observable


def describe_toolkit(
    folder: Path, modules: list[str], installed: Collection[str], variables: Mapping[str, str], secrets: Collection[str]
) -> list[Json]:
    """The tools of these modules, each with its `spec`, the `connections` it expects, and if it is `observable`."""
    request = {"folder": str(folder), "modules": modules, "installed": sorted(installed), "secrets": sorted(secrets)}
    return apart.ask(__name__, request, variables)


def _find(request: Json) -> list[Json]:
    base = import_module("ibm_watsonx_orchestrate.agent_builder.tools").PythonTool
    shape = import_module("ibm_watsonx_orchestrate.agent_builder.toolkits.types").ToolkitPythonTool
    folder = request["folder"]
    os.chdir(folder)
    forbid_tenant()
    allow_only({*request["installed"], PACKAGE, *(Path(name).stem for name in os.listdir())})
    # The folder's own copy is the one that must load.
    for name in [name for name in sys.modules if name.partition(".")[0] == "wxokit"]:
        del sys.modules[name]
    sys.path.insert(0, folder)
    runtime = os.path.join(folder, "wxokit", "")
    evaluate_annotations_at_once(lambda file: file.startswith(folder) and not file.startswith(runtime))
    tools: dict[tuple[str, str, str], tuple[str, Any]] = {}
    for name in request["modules"]:
        module = apart.load(folder, name)
        for _, tool in inspect.getmembers(module, lambda member: isinstance(member, base)):
            # A tool that another module imports is there too, and may have been loaded under two names.
            home, function = tool.fn.__module__.removeprefix(f"{PACKAGE}."), tool.fn.__name__
            key = home.removesuffix(".__init__"), function, tool.__tool_spec__.name
            is_bound = getattr(module, function, None) in (tool, tool.fn)
            if is_bound and (home == name or not tools.get(key, [""])[0]):
                tools[key] = name, tool
            tools.setdefault(key, ("", tool))
    return [_described(shape, *each) for each in tools.values()]


def _described(shape: Any, module: str, tool: Any) -> Json:
    if not module:
        raise LookupError(
            f"the platform would call `{tool.fn.__name__}`, which is not the tool {tool.__tool_spec__.name}. "
            "Keep a tool under its function's own name, and give any decorator inside it functools.wraps"
        )
    bind(tool, module)
    return {
        "spec": as_sent(shape.create_from_base_tool_spec(tool)),
        "connections": [each.app_id for each in tool.expected_credentials or ()],
        "observable": is_observable(tool),
    }


if __name__ == "__main__":
    apart.answer(_find)
