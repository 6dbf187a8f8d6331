"""Sends an OpenAPI operation's request: the gateway's, or the one that the platform makes from an imported spec."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from wxokit.runtime.coercion import Problem, Refusal
from wxokit.runtime.connections import Connection, fold
from wxokit.runtime.errors import closest
from wxokit.runtime.paths import SEND_ONE_NAME, has_dot_segment
from wxokit.runtime.services import Options, Service

BODY = "__requestBody__"
FORM = "application/x-www-form-urlencoded"
Json = dict[str, Any]


def argument_schemas(tool: Json) -> Json:
    """Each name by which a person may give an argument: the platform's, a parameter's own, or a field of the body."""
    inputs = tool["input_schema"].get("properties", {})
    own = {schema["aliasName"]: schema for schema in inputs.values() if "aliasName" in schema}
    return {**dict(_fields(inputs.get(BODY, {}))), **own, **inputs}


def _fields(schema: Json) -> Iterator[tuple[str, Json]]:
    for key in ("allOf", "anyOf", "oneOf"):
        for part in schema.get(key, ()):
            yield from _fields(part)
    yield from schema.get("properties", {}).items()


def platform_arguments(tool: Json, given: Mapping[str, Any]) -> Json:
    """Arguments under the platform's names, `path_id` or `__requestBody__`, from any of those names."""
    inputs = tool["input_schema"].get("properties", {})
    arguments, fields = {name: value for name, value in given.items() if name in inputs}, {}
    problems = []
    for name in [name for name in given if name not in inputs]:
        places = [key for key, schema in inputs.items() if schema.get("aliasName") == name and key not in arguments]
        if len(places) > 1 or (places and name in dict(_fields(inputs.get(BODY, {})))):
            problems.append(Problem(name, f"stands in more than one place. Name one apart, as {places[0]}"))
        elif places:
            arguments[places[0]] = given[name]
        elif BODY in inputs and BODY not in arguments:
            fields[name] = given[name]
        else:
            meant = closest(name, argument_schemas(tool))
            problems.append(Problem(name, "is not a known field" + (f". The closest is {meant}" if meant else "")))
    if BODY in inputs:
        arguments.setdefault(BODY, fields)
    missing = [name for name in tool["input_schema"].get("required", ()) if arguments.get(name) is None]
    if problems := problems + [Problem(inputs[name].get("aliasName", name), "is missing") for name in missing]:
        raise Refusal(problems)
    return arguments


class _Bound(Service):
    def __init__(self, connection: Connection, header: str | None, timeout: float) -> None:
        super().__init__(connection.app_id, timeout, 0, header)
        self._connection = connection

    def connection(self) -> Connection:
        return self._connection


@dataclass
class Request:
    """One request of an operation. `path`, `query` and `headers` hold its parameters under their own names.

    `body` is JSON data, or a form's fields if `media_type` is `FORM`.
    """

    name: str
    method: str
    template: str
    security: Sequence[Json] = ()
    path: Json = field(default_factory=dict)
    query: Json = field(default_factory=dict)
    headers: Json = field(default_factory=dict)
    body: Any = None
    media_type: str = "application/json"


def platform_request(tool: Json, arguments: Json) -> Request:
    """`arguments` have the platform's names."""
    binding, inputs = tool["binding"]["openapi"], tool["input_schema"].get("properties", {})
    request = Request(tool["name"], binding["http_method"], binding["http_path"], binding.get("security", ()))
    request.body = arguments.get(BODY)
    parts = {"path": request.path, "query": request.query, "header": request.headers}
    for name, value in arguments.items():
        if name != BODY and value is not None:
            parts[inputs[name]["in"]][inputs[name]["aliasName"]] = value
    return request


def send(request: Request, server: str, connection: Connection | None, timeout: float) -> Any:
    """Send a request once, and give the answer or raise `ServiceError`."""

    def segment(match: re.Match[str]) -> str:
        text = simple_style(request.path[match[1]])
        if not text or has_dot_segment(text):
            raise Refusal([Problem(match[1], SEND_ONE_NAME, text)])
        return quote(text, safe="", errors="replace")

    target = Connection(connection.app_id if connection else request.name, connection.scheme if connection else "")
    if connection:
        target.entries = {key: value for key, value in connection.entries.items() if key.lower() != "base_url"}
    target.entries[fold("url")] = server
    headers, header = {name: simple_style(value) for name, value in request.headers.items()}, None
    query = dict(request.query)
    scheme = next((each for each in request.security if each["type"] == "apiKey"), None)
    if scheme and (key := target.get("api_key")):
        header = scheme["name"]
        if scheme["in"] != "header":
            del target.entries[fold("api_key")]
            query |= {header: key} if scheme["in"] == "query" else {}
            headers |= {"Cookie": f"{header}={quote(key, safe='=/+')}"} if scheme["in"] == "cookie" else {}
    options: Options = {"params": query, "headers": headers}
    if request.body is not None:
        options["data" if request.media_type == FORM else "json"] = request.body
        headers["Content-Type"] = request.media_type
    path = re.sub(r"\{([^{}]+)\}", segment, request.template)
    return _Bound(target, header, timeout).request(request.method, path, **options)


def simple_style(value: Any) -> str:
    """A path or header value in OpenAPI's simple style."""
    if isinstance(value, list):
        return ",".join(map(simple_style, value))
    return value if isinstance(value, str) else json.dumps(value)
