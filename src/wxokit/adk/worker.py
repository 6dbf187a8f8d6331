"""The process that loads built files with IBM's ADK. It answers each line of JSON on stdin with one on stdout."""

import importlib.util
import inspect
import json
import linecache
import logging
import os
import sys
import threading
import traceback
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import IO, Any

from ibm_watsonx_orchestrate.agent_builder.tools import PythonTool
from pydantic_core import to_jsonable_python

from wxokit.runtime.connections import environment
from wxokit.runtime.exits import error_for
from wxokit.runtime.redaction import Redactor
from wxokit.runtime.secrets import secrets_in

from .guard import only_importable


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


def _is_observable(tool: Any) -> bool:
    # Each built file has its own copy of the class.
    return type(tool).__name__ == "ObservableTool"


def _describe(module: ModuleType) -> list[dict[str, Any]]:
    """Each tool as `orchestrate tools import` would send it, less the tenant's ids."""
    tools = {id(tool): tool for _, tool in inspect.getmembers(module) if isinstance(tool, PythonTool)}
    described = []
    for tool in tools.values():
        spec, function = tool.__tool_spec__, tool.fn.__name__
        spec.binding.python.function = f"{module.__name__}:{function}"
        bound = getattr(module, function, None)
        expected = {each.app_id: each.type for each in tool.expected_credentials}
        described.append(
            {
                "spec": spec.model_dump(mode="json", exclude_unset=True, exclude_none=True, by_alias=True),
                "function": function,
                "is_bound": bound is tool or bound is tool.fn,
                "observable": _is_observable(tool),
                "credentials": {
                    app_id: [kind.value for kind in (kinds if isinstance(kinds, list) else [kinds])]
                    for app_id, kinds in expected.items()
                },
            }
        )
    return described


def _call(module: ModuleType, call: dict[str, Any]) -> dict[str, Any]:
    response = getattr(module, call["function"])(**call["arguments"])
    answer = response.to_dict() if type(response).__name__ == "ToolResponse" else {"content": response}
    return dict(to_jsonable_python(answer, inf_nan_mode="strings"))


def _failure(error: BaseException) -> dict[str, Any]:
    """An error with the frames that are the author's, which a built file names by their paths in the project."""
    frames = [
        {"file": frame.filename, "line": frame.lineno, "function": frame.name, "code": frame.line}
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_absolute() and not frame.filename.startswith(("<", "wxokit/"))
    ]
    if isinstance(error, SystemExit):
        error = error_for(error)
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    message = Redactor(secrets=secrets_in(environment())).clean(str(error))
    return {"type": type(error).__name__, "message": message, "frames": frames[-20:], "missing_module": missing}


def _answer(request: dict[str, Any], warnings: _Warnings) -> dict[str, Any]:
    path, home = Path(request["file"]), Path.cwd()
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(path.parent)
    warnings.messages = []
    try:
        with only_importable(frozenset(request["allowed"])):
            module = _load(path)
            if "call" in request:
                return {"response": _call(module, request["call"])}
            return {"tools": _describe(module), "warnings": list(dict.fromkeys(warnings.messages))}
    except BaseException as error:  # noqa: BLE001 - whatever the author's code raises is the answer
        return {"error": _failure(error)}
    finally:
        sys.modules.pop(path.stem, None)
        linecache.clearcache()
        os.chdir(home)
        sys.stdout.flush()


def _listen(requests: IO[bytes], queue: SimpleQueue[bytes]) -> None:
    for line in requests:
        queue.put(line)
    # The command has ended or been killed. A tool that is still running must not outlive it.
    os._exit(0)


def main() -> None:
    # The protocol moves to descriptors of its own: a tool may print, or read stdin.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings, queue = _Warnings(), SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests, queue), daemon=True).start()
    while True:
        answers.write(json.dumps(_answer(json.loads(queue.get()), warnings)).encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
