"""Loads a built file with IBM's ADK, and describes or calls its tools. This runs in the worker, once a process."""

import importlib.util
import inspect
import logging
import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from ibm_watsonx_orchestrate.agent_builder.tools import PythonTool
from pydantic_core import to_jsonable_python

from wxokit.runtime.connections import environment
from wxokit.runtime.exits import error_for
from wxokit.runtime.redaction import Redactor
from wxokit.runtime.secrets import secrets_in

from .annotations import evaluate_annotations_at_once
from .guard import allow_only, forbid_tenant, forbid_writes, hasten_timeouts, reach_only
from .specs import as_sent, bind, is_observable


class _Warnings(logging.Handler):
    """Keeps what the ADK logs, which it would print in colour on stdout."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        for name in ("ibm_watsonx_orchestrate", "ibm_watsonx_orchestrate_clients", "ibm_watsonx_orchestrate_core"):
            logging.getLogger(name).handlers = [self]

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _describe(module: ModuleType) -> list[dict[str, Any]]:
    """Each tool as `orchestrate tools import` would send it, less the tenant's ids."""
    tools = {id(tool): tool for _, tool in inspect.getmembers(module) if isinstance(tool, PythonTool)}
    described = []
    for tool in tools.values():
        bind(tool, module.__name__)
        function = tool.fn.__name__
        bound = getattr(module, function, None)
        expected = {each.app_id: each.type for each in tool.expected_credentials}
        described.append(
            {
                "spec": as_sent(tool.__tool_spec__),
                "function": function,
                "is_bound": bound is tool or bound is tool.fn,
                "observable": is_observable(tool),
                "credentials": {
                    app_id: [kind.value for kind in (kinds if isinstance(kinds, list) else [kinds])]
                    for app_id, kinds in expected.items()
                },
            }
        )
    return described


def _worded(warnings: list[str], tools: list[dict[str, Any]]) -> list[str]:
    """The ADK (2.19.1) blames type hints whenever the first of its two docstring parsers fails, and names no tool.

    The second usually reads it, so what counts is which parameters are left with no description.
    """
    kept = [each for each in warnings if not each.startswith("Unable to properly parse parameter descriptions")]
    bare = [
        f"`{name}` of {spec['name']}"
        for spec in (tool["spec"] for tool in tools if len(kept) < len(warnings))
        if "type" not in spec["binding"]["python"]
        for name, schema in spec["input_schema"].get("properties", {}).items()
        if not schema.get("description") and name != spec["binding"]["python"].get("agent_run_paramater")
    ]
    lost = f"it finds no description for {', '.join(bare[:10])}. Give each a line under `Args:` in the docstring."
    return [*dict.fromkeys(kept), *[lost] * bool(bare)]


def _call(module: ModuleType, call: dict[str, Any]) -> dict[str, Any]:
    response = getattr(module, call["function"])(**call["arguments"])
    answer = response.to_dict() if type(response).__name__ == "ToolResponse" else {"content": response}
    return dict(to_jsonable_python(answer, inf_nan_mode="strings", bytes_mode="base64"))


def _is_authors(filename: str) -> bool:
    """A built file names the author's modules by their paths in the project."""
    return not os.path.isabs(filename) and not filename.startswith(("<", "wxokit/"))


def describe_failure(error: BaseException) -> dict[str, Any]:
    """An error with the frames that are the author's."""
    frames = [
        {"file": frame.filename, "line": frame.lineno, "function": frame.name, "code": frame.line}
        for frame in traceback.extract_tb(error.__traceback__)
        if _is_authors(frame.filename)
    ]
    if isinstance(error, SystemExit):
        error = error_for(error)
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    message = Redactor(secrets=secrets_in(environment())).clean(re.sub(r"\b_wxokit_\w+\.", "", str(error)))
    return {"type": type(error).__name__, "message": message, "frames": frames[-20:], "missing_module": missing}


class _Watched(os._Environ[str]):
    """The environment, noting which variables are read. wxokit's own runtime reads a copy, which is not noted."""

    read: ClassVar[set[str]] = set()

    def __getitem__(self, name: str) -> str:
        self.read.add(name)
        return super().__getitem__(name)

    def copy(self) -> dict[str, str]:
        return {name: os._Environ.__getitem__(self, name) for name in self}


def _confine(request: dict[str, Any]) -> None:
    forbid_writes(request["environment"]["WXOKIT_TRACE"])
    if request["ports"] is not None:
        reach_only(request["ports"])
    if request["has_faults"]:
        hasten_timeouts()


def answer(request: dict[str, Any]) -> dict[str, Any]:
    path, warnings = Path(request["file"]), _Warnings()
    os.environ.clear()
    # A `.env` never travels, but python-dotenv would find the developer's from inside their virtual environment.
    os.environ.update(request["environment"], PYTHON_DOTENV_DISABLED="1")
    # Nor do their pydantic plugins, and looking for those is a quarter of a call.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    os.chdir(path.parent)
    allow_only(frozenset(request["allowed"]))
    evaluate_annotations_at_once(_is_authors)
    try:
        if "call" in request:
            _confine(request)
            return {"response": _call(_load(path), request["call"])}
        forbid_tenant()
        os.environ.__class__ = _Watched
        tools = _describe(_load(path))
        return {"tools": tools, "warnings": _worded(warnings.messages, tools), "variables": sorted(_Watched.read)}
    except BaseException as error:  # noqa: BLE001 - whatever the author's code raises is the answer
        return {"error": describe_failure(error)}
