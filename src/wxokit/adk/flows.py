"""Compiles `@flow` files, in a process of its own, since that runs the project's code.

This leans on the ADK's internals (2.19.1): a flow looks its tools up on the active environment while it is defined.
Here it is answered from the tools that the tenant will have, so a plan can be made before any of them is there.
"""

import inspect
import json
import os
import random
import subprocess
import sys
import uuid
from importlib import import_module
from pathlib import Path
from typing import Any

from .client import TIME_LIMIT
from .refusals import AdkError

Json = dict[str, Any]


def compile_flows(file: Path, folders: list[Path], tools: list[Json]) -> list[Json]:
    """The model of each flow that a file defines. `folders` are where its imports are found."""
    request = {"file": str(file), "folders": list(map(str, folders)), "tools": tools}
    command, environment = [sys.executable, "-B", "-P", "-m", __name__], os.environ | {"PYTHONHASHSEED": "0"}
    try:
        done = subprocess.run(
            command, input=json.dumps(request).encode(), capture_output=True, env=environment, timeout=TIME_LIMIT
        )
        answer = json.loads(done.stdout or b"{}")
    except subprocess.TimeoutExpired:
        raise AdkError(f"it was still loading after {TIME_LIMIT:g} s") from None
    if "flows" not in answer:
        raise AdkError(answer.get("error", f"its process ended with exit code {done.returncode}"))
    return list(answer["flows"])


class _Tools:
    def __init__(self, tools: list[Json]) -> None:
        self._tools = tools

    def get_draft_by_name(self, name: str) -> list[Json]:
        return [tool for tool in self._tools if tool["name"] == name]

    def get_draft_by_id(self, id: str) -> Json | str:
        return next((tool for tool in self._tools if tool.get("id") == id), "")


def _repeat_ids(seed: str) -> None:
    """The ADK gives forms, edges and document classes random ids, so the same file would never give the same model."""
    numbers = random.Random(seed)
    for name in ("uuid4", "uuid5"):
        setattr(uuid, name, lambda *_: uuid.UUID(int=numbers.getrandbits(128), version=4))


def _compile(request: Json) -> list[Json]:
    builder: Any = import_module("ibm_watsonx_orchestrate.flow_builder.flows.flow")
    wrapper = import_module("ibm_watsonx_orchestrate.flow_builder.flows.decorators").FlowWrapper
    builder.instantiate_client = lambda *_, **__: _Tools(request["tools"])
    file = Path(request["file"])
    _repeat_ids(file.name)
    # As a member of its folder's package, as IBM loads it, so that relative imports work.
    sys.path += [str(file.parents[1]), *request["folders"]]
    package = sys.modules["_wxokit_flows"] = type(sys)("_wxokit_flows")
    package.__path__ = [str(file.parent)]
    module = import_module(f"{package.__name__}.{file.stem}")
    flows = {id(each): each for _, each in inspect.getmembers(module) if isinstance(each, wrapper)}
    models = [each().to_json() for each in flows.values() if each.func.__module__ == module.__name__]
    return [model | {"metadata": {"source_kind": "adk/python"} | (model.get("metadata") or {})} for model in models]


def _main() -> None:
    request, answers = json.loads(sys.stdin.buffer.read()), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        text = json.dumps({"flows": _compile(request)})
    except BaseException as error:  # noqa: BLE001 - whatever the author's code raises is the answer
        text = json.dumps({"error": f"{type(error).__name__}: {error}"})
    with answers:
        answers.write(text)


if __name__ == "__main__":
    _main()
