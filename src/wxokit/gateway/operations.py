"""An OpenAPI operation as an MCP tool, whose arguments are its parameters and its body's fields side by side."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

from wxokit.openapi.document import Json, mapping
from wxokit.openapi.schemas import COMBINATORS
from wxokit.runtime.coercion import Problem, Refusal
from wxokit.runtime.errors import ToolError
from wxokit.runtime.paths import fill_path
from wxokit.upstream.openapi import FORM, Request, simple_style

from .schemas import from_openapi

_SEPARATORS = {"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Api:
    """What the operations of one API share. `spec` is the converter's.

    `withheld` has the method and path of each operation that the allowlist leaves out. The path parameters in
    `allow_slash` may hold a `/`. `own_headers` are the gateway's to fill, and in lower case.
    """

    spec: Json
    withheld: Collection[tuple[str, str]]
    allow_slash: Collection[str]
    own_headers: Collection[str]


class Operation:
    def __init__(self, method: str, template: str, node: Json, api: Api) -> None:
        components = api.spec.get("components", {})

        def follow(schema: Json) -> Json:
            while "$ref" in schema:
                schema = components["schemas"][schema["$ref"].rpartition("/")[2]]
            return schema

        self.name: str = node["operationId"]
        self._method, self._template, self._allow_slash = method, template, api.allow_slash
        rivals = (_route(path) for verb, path in api.withheld if verb == method)
        # One that takes all of this operation's paths, as `/users/{id}` does `/users/me`, loses to it in a router.
        self._rivals = [rival for rival in rivals if not rival.fullmatch(template)] if "{" in template else []
        self._security = [components["securitySchemes"][name] for needed in node["security"] for name in needed]
        declared = [
            each
            for each in node.get("parameters", ())
            if each["in"] != "header" or each["name"].lower() not in api.own_headers
        ]
        counts = Counter(each["name"] for each in declared)
        self._parameters: dict[str, Json] = {
            each["name"] if counts[each["name"]] == 1 else f"{each['in']}_{each['name']}": each for each in declared
        }
        fields = {
            name: from_openapi(each["schema"], follow) | {key: each[key] for key in ("description",) if key in each}
            for name, each in self._parameters.items()
        }
        required = [name for name, each in self._parameters.items() if each.get("required")]
        schema: Json = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
        self._body: Json | None = node.get("requestBody")
        #: The argument that holds the whole body, where its fields cannot stand beside the parameters.
        self._body_name: str | None = None
        if self._body:
            self._add_body(schema, from_openapi(self._body["content"]["application/json"]["schema"], follow))
        hints = {"readOnlyHint": method == "GET"}
        self.tool = {"name": self.name, "description": node["description"], "inputSchema": schema, "annotations": hints}

    def _add_body(self, schema: Json, body: Json) -> None:
        fields = body.get("properties", {})
        is_plain = body.keys().isdisjoint(COMBINATORS) and not body.get("additionalProperties")
        if fields and is_plain and self._parameters.keys().isdisjoint([*fields, *body.get("required", ())]):
            undescribed: Json = {name: {} for name in body.get("required", ()) if name not in fields}
            schema["properties"] |= fields | undescribed
            schema["required"] += body.get("required", ())
            return
        self._body_name = "body"
        while self._body_name in self._parameters:
            self._body_name = f"request_{self._body_name}"
        schema["properties"][self._body_name] = body
        if mapping(self._body).get("required"):
            schema["required"].append(self._body_name)

    def request(self, arguments: Json) -> Request:
        request = Request(self.name, self._method, self._template, self._security)
        for name, parameter in self._parameters.items():
            value = arguments.get(name)
            if parameter["in"] == "path":
                request.path[parameter["name"]] = self._segment(name, value, parameter)
            elif value is not None and parameter["in"] == "header":
                request.headers[parameter["name"]] = _simple(value, parameter)
            elif value is not None:
                request.query |= styled(parameter["name"], value, parameter)
        self._keep_to_own_route(request.path)
        if self._body:
            fields = {name: value for name, value in arguments.items() if name not in self._parameters}
            request.body = fields.get(self._body_name) if self._body_name else fields
            sent_as = self._body.get("x-sent-as", {})
            request.media_type = sent_as.get("type", request.media_type)
            if request.media_type == FORM and request.body is not None:
                request.body = dict(self._form(request.body, sent_as["encoding"]))
        return request

    def _segment(self, name: str, value: Any, rules: Json) -> str:
        """Escaping is not enough for a slash: many servers route `%2F` as one, to an operation that is not allowed."""
        text = "" if value is None else _simple(value, rules)
        try:
            fill_path("{it:path}" if name in self._allow_slash else "{it}", {"it": text})
        except ToolError:
            raise Refusal([Problem(name, "Send one name or id, not a path", value)]) from None
        return text

    def _keep_to_own_route(self, values: Json) -> None:
        """With the id `export`, `/users/{id}` would be `/users/export`, which the allowlist may have left out."""
        path = _PLACEHOLDER.sub(lambda match: unquote(values[match[1]]), self._template) if self._rivals else ""
        if any(rival.fullmatch(path) for rival in self._rivals):
            advice = "Send a real name or id: this leads to an operation that is not offered"
            raise Refusal([Problem(name, advice, value) for name, value in values.items()])

    def _form(self, body: Any, encoding: Json) -> Iterator[tuple[str, Any]]:
        if not isinstance(body, dict):
            raise Refusal([Problem(self._body_name or "", "Send a JSON object, whose fields become the form's", body)])
        for name, value in body.items():
            rules = mapping(encoding.get(name))
            # With no style of its own, a list repeats its name and an object goes as JSON.
            yield from styled(name, value, rules).items() if rules.keys() & {"style", "explode"} else [(name, value)]


@cache
def _route(template: str) -> re.Pattern[str]:
    """Express, among others, routes without regard to case or to a last slash."""
    literals = _PLACEHOLDER.split(template.rstrip("/"))[::2]
    return re.compile("[^/]+".join(map(re.escape, literals)) + "/?", re.IGNORECASE)


def _simple(value: Any, rules: Json) -> str:
    """A path or header value in OpenAPI's simple style."""
    if isinstance(value, dict):
        value = [f"{key}{'=' if rules.get('explode') else ','}{simple_style(held)}" for key, held in value.items()]
    return simple_style(value)


def styled(name: str, value: Any, rules: Json) -> Json:
    """A query parameter or a form's field in its OpenAPI `style`. A list in the result repeats its name."""
    style = rules.get("style", "form")
    if style == "deepObject":
        return dict(_bracketed(name, value))
    if not isinstance(value, list | dict):
        return {name: value}
    if rules.get("explode", style == "form"):
        return value if isinstance(value, dict) else {name: value}
    items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    return {name: _SEPARATORS.get(style, ",").join(map(simple_style, items))}


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`a[b][0]`. OpenAPI defines only the first level. Express, Rails and PHP all read the rest like this."""
    if not isinstance(value, list | dict):
        yield name, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if "[" in str(key) or "]" in str(key):
            raise Refusal([Problem(name, "A form cannot carry a field's name that holds a bracket", key)])
        yield from _bracketed(f"{name}[{key}]", item)
