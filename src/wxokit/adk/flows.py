"""Compiles `@flow` files, in a process of its own, since that runs the project's code.

This leans on the ADK's internals (2.19.1): a flow looks its tools up on the active environment while it is defined.
Here it is answered from the tools that the tenant will have, so a plan can be made before any of them is there.
"""

import inspect
import random
import sys
import uuid
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from . import apart
from .apart import Json


def compile_flows(file: Path, folders: list[Path], tools: list[Json]) -> list[Json]:
    """The model of each flow that a file defines. `folders` are where its imports are found."""
    request = {"folder": str(file.parent), "name": file.stem, "folders": list(map(str, folders)), "tools": tools}
    return apart.ask(__name__, request)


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
    _repeat_ids(f"{request['name']}.py")
    apart.stay_offline()
    sys.path += [str(Path(request["folder"]).parent), *request["folders"]]
    module = apart.load(request["folder"], request["name"])
    flows = {id(each): each for _, each in inspect.getmembers(module) if isinstance(each, wrapper)}
    models = [each().to_json() for each in flows.values() if each.func.__module__ == module.__name__]
    # Some nodes leave the ADK's own objects in, which its CLI then sends in this way.
    models = TypeAdapter(list[Json]).dump_python(
        models, mode="json", exclude_unset=True, exclude_none=True, by_alias=True
    )
    return [model | {"metadata": {"source_kind": "adk/python"} | (model.get("metadata") or {})} for model in models]


if __name__ == "__main__":
    apart.answer(_compile)
