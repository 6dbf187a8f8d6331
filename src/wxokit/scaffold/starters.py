"""A new Python tool, OpenAPI spec or scenario. Each passes `wxokit check` as it is written."""

import json
import keyword
import os
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

from wxokit.adk.client import Worker
from wxokit.gateway.schemas import mended_input
from wxokit.project.config import Project, expand
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError
from wxokit.project.python_files import find_tool_files
from wxokit.project.specs import convert_source, is_app, is_url
from wxokit.project.toolkits import checked_url
from wxokit.sandbox.lookup import declared_names, find_tool
from wxokit.sandbox.toolbox import sample

from .additions import Addition, as_yaml, checked_name

_TOOL = Template('''\
"""The $name tool."""

from typing import Any

from wxokit import observable_tool, service


@observable_tool(name="$name", domain="$name", connections=["$name"], permission="read_only")
def $name(item_id: int) -> dict[str, Any]:
    """Get an item by its id. The model reads this text to choose the tool.

    Args:
        item_id: The item's id, exactly as the user gave it.

    Returns:
        The item's id and name.
    """
    item: dict[str, Any] = service("$name").get("/items/{item_id}", path={"item_id": item_id})
    return item
''')

_SPEC = Template("""\
openapi: 3.0.3
info: {title: "$name", version: "1"}
servers:
  - url: $server
paths:
  /items/{item_id}:
    get:
      operationId: "$name"
      description: Get an item by its id. The model reads this text to choose the tool.
      security:
        - token: []
      parameters:
        - name: item_id
          in: path
          required: true
          description: The item's id, exactly as the user gave it.
          schema: {type: integer}
      responses:
        "200":
          description: The item.
          content:
            application/json:
              schema:
                type: object
                properties:
                  id: {type: integer}
                  name: {type: string}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
""")

_MOCK = Template('''\
"""A stand-in for the service behind $name."""

from fastapi import FastAPI, HTTPException

app = FastAPI(title="$name mock")

ITEMS = {7: "Example"}


@app.get($route)
def get_item(item_id: int) -> dict[str, int | str]:
    if item_id not in ITEMS:
        raise HTTPException(404, f"There is no item {item_id}. Ask for the exact id.")
    return {"id": item_id, "name": ITEMS[item_id]}
''')

_SCENARIO = Template("""\
description: An item is found by its id.
calls:
  - tool: "$name"
    args: {item_id: 7}
    expect:
      result: {id: 7, name: Example}
""")

# The starter's own code uses these.
_TAKEN = frozenset({"Any", "dict", "int", "observable_tool", "service", "str"})


def python_tool(project: Project, name: str) -> Addition:
    stem = f"{_tool_name(project, name).removeprefix('test_').removesuffix('_tools')}_tools"
    addition = _with_mock(project, name, base="")
    addition.files = {f"wxo/tools/python/{stem}.py": _TOOL.substitute(name=name), **addition.files}
    addition.connect(name, "key_value", "Its entries are BASE_URL and, if the service asks for one, TOKEN.")
    return addition


def openapi_starter(project: Project, name: str, server: str | None) -> Addition:
    """A spec to write by hand, for an API that has none."""
    path = f"wxo/tools/openapi/{_tool_name(project, name)}.yaml"
    is_known = server and "${" not in server
    base = urlsplit(checked_url(server, "--server")).path.rstrip("/") if server and is_known else ""
    addition = _with_mock(project, name, base)
    shown = json.dumps(server if is_known else "https://api.example.com")
    addition.files = {path: _SPEC.substitute(name=name, server=shown), **addition.files}
    addition.tables[f"openapi.{name}"] = {"source": path, "connection": name} | ({"server": server} if server else {})
    addition.connect(name, "bearer", "Its token is the API's.")
    return addition


def openapi_source(project: Project, name: str, source: str, server: str | None, only: Sequence[str]) -> Addition:
    """The tools of a spec that exists: a file, a URL or `module:app`."""
    checked_name(name, hyphens=True)
    if not is_url(source) and not is_app(source) and "${" not in source:
        if not (file := Path(os.path.realpath(source))).is_relative_to(project.root):
            raise UsageError(f"{source} is outside the project. Copy it into wxo/tools/openapi/ first.")
        source = file.relative_to(project.root).as_posix()
    known = "https://api.example.com" if server and "${" in server else server
    conversion = convert_source(expand(source, "the source"), project.root, only or None, known)
    table: dict[str, Any] = {"source": source, "server": server, "only": list(only)}
    addition = Addition(project, advice=conversion.warnings())
    if scheme := next(iter(conversion.spec.get("components", {}).get("securitySchemes", {}).values()), None):
        kind = "api_key" if scheme["type"] == "apiKey" else scheme.get("scheme", "bearer")
        header = {"name": scheme["name"]} if scheme.get("in") == "header" else {}
        oauth = " For OAuth, change its kind to the flow that the API takes." * (scheme["type"] == "oauth2")
        addition.connect(name, kind, f"The API's credential.{oauth}", **header)
    else:
        # A mock stands in for a connection, so a scenario needs one even here.
        addition.connect(name, "bearer", "The spec asks for no credential. This names the API for a mock.")
    table["connection"] = name
    addition.tables[f"openapi.{name}"] = {key: value for key, value in table.items() if value}
    addition.advice.append(next_steps([node["operationId"] for _, _, node in conversion.operations()]))
    return addition


def scenario(project: Project, name: str, tool_name: str | None) -> Addition:
    """One call of a tool, with a sample for each required argument."""
    tool_name = tool_name or name
    path = _scenario_path(name)
    addition = Addition(project, {path: ""}, advice=[f"Put real arguments and what must come of them in {path}."])
    addition.check()
    with Worker() as worker:
        try:
            _, tool = find_tool(project, tool_name, worker)
        except UsageError as error:
            raise UsageError(f"{error} Name the scenario's tool with --tool.") from None
    arguments = sample(mended_input(tool.spec["input_schema"]))
    arguments.pop(tool.run_parameter, None)
    call = {"tool": tool.name, "args": arguments, "expect": {"status": "completed"}}
    addition.files[path] = as_yaml({"description": f"The happy path of {tool.name}.", "calls": [call]})
    return addition


def recorded_scenario(project: Project, name: str, document: dict[str, Any], advice: list[str]) -> Addition:
    return Addition(project, {_scenario_path(name): as_yaml(document)}, advice=advice)


def _scenario_path(name: str) -> str:
    return f"evals/{checked_name(name.replace(':', '_'), hyphens=True)}.yaml"


def next_steps(tools: Sequence[str]) -> str:
    more = f" and {len(tools) - 8} more" if len(tools) > 8 else ""
    return (
        f"Its tools are {', '.join(tools[:8])}{more}. List those that an agent needs under its `tools`, "
        "and give each a scenario with `wxokit add scenario TOOL`."
    )


def _tool_name(project: Project, name: str) -> str:
    if keyword.iskeyword(checked_name(name)) or name in _TAKEN:
        raise UsageError(f"{name} means something else in Python. Choose another name.")
    for file in find_tool_files(project):
        if name in declared_names(file, project):
            raise ProjectError(f"{shown(file)} has a tool {name} already, so nothing was written. Choose another name.")
    return name


def _with_mock(project: Project, name: str, base: str) -> Addition:
    if any(mock.connection == name for mock in project.mocks):
        raise ProjectError(f"Connection {name} has a mock already, so nothing was written. Choose another name.")
    route = json.dumps(base + "/items/{item_id}")
    return Addition(
        project,
        {
            f"mocks/{name}.py": _MOCK.substitute(name=name, route=route),
            f"evals/{name}.yaml": _SCENARIO.substitute(name=name),
        },
        {f"mocks.{name}": {"app": f"mocks.{name}:app", "connection": name}},
        [f"Try it with `wxokit call {name} item_id=7`. Then make it yours, and list it under an agent's `tools`."],
    )
