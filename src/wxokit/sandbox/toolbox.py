"""A project's built tools, as an agent's model meets them."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wxokit.build import AnyBuilt
from wxokit.build.proof import Built, Tool
from wxokit.gateway.schemas import mended_input
from wxokit.lint.wording import snake_case
from wxokit.project.errors import suggest
from wxokit.runtime.coercion import Refusal, repair
from wxokit.upstream.openapi import BODY, argument_schemas, platform_arguments

Json = dict[str, Any]

_SAMPLES = {"integer": 1, "number": 1, "boolean": True, "null": None}
_TEXTS = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:00:00Z",
    "email": "someone@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


@dataclass(frozen=True)
class Entry:
    built: AnyBuilt
    tool: Tool

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def kind(self) -> str:
        return next(kind for kind in ("python", "openapi", "mcp") if kind in self.tool.spec["binding"])

    @property
    def shown_as(self) -> str:
        """The model knows a Python tool by its `display_name`."""
        display = self.tool.spec.get("display_name") if self.kind == "python" else None
        return function_name(snake_case(display or "") or self.name)

    @cached_property
    def schema(self) -> Json:
        """Without the `AgentRun`, which the platform fills."""
        schema, run = self.tool.spec["input_schema"], self.tool.run_parameter
        properties = {name: each for name, each in schema.get("properties", {}).items() if name != run}
        required = [name for name in schema.get("required", ()) if name != run]
        return {**schema, "type": "object", "properties": properties, "required": required}

    @cached_property
    def fields(self) -> Json:
        """The schema of each argument in the form that `flat` gives."""
        if self.kind != "openapi":
            return dict(mended_input(self.schema)["properties"])
        return self._body_fields | {name: each for name, each in self.schema["properties"].items() if name != BODY}

    @cached_property
    def _body_fields(self) -> Json:
        body = {"input_schema": {"properties": {BODY: self.schema["properties"].get(BODY, {})}}}
        return {name: each for name, each in argument_schemas(body).items() if name != BODY}

    @property
    def is_read_only(self) -> bool:
        """Only if its author says so. Plain `@tool` makes that the default, whatever the tool does."""
        if self.tool.spec["permission"] != "read_only":
            return False
        if self.tool.observable or not isinstance(self.built, Built):
            return True
        uses = [each.use for each in self.built.bundle.declared if each.function == self.tool.function]
        return any(option.arg == "permission" for use in uses if isinstance(use, ast.Call) for option in use.keywords)

    @property
    def is_silent(self) -> bool:
        """A tool on plain `@tool` writes no events of its own."""
        return self.kind == "python" and not self.tool.observable

    def flat(self, arguments: Mapping[str, Any]) -> Json:
        """An OpenAPI tool's arguments in one spelling: parameters by the platform's names, and the body's fields."""
        if self.kind != "openapi":
            return dict(arguments)
        flat = {self.flat_name(name): value for name, value in arguments.items()}
        if isinstance(flat.get(BODY), dict) and flat.keys().isdisjoint(flat[BODY]):
            flat |= flat.pop(BODY)
        return flat

    def flat_name(self, name: str) -> str:
        if self.kind != "openapi" or name in self.fields:
            return name
        aliases = {each.get("aliasName"): key for key, each in self.fields.items()}
        return str(aliases.get(name, name.removeprefix(f"{BODY}.")))

    def repaired(self, arguments: Mapping[str, Any]) -> Json:
        """`flat`, with each value that has one reading read as its schema says."""
        flat = self.flat(arguments)
        if flat.keys() == {"arguments"} - self.fields.keys() and flat:
            with suppress(Refusal):
                flat = self.flat(repair({"type": "object"}, flat["arguments"])[0])
        repaired: Json = {}
        for name, value in flat.items():
            try:
                repaired |= repair({"properties": {name: self.fields.get(name, {})}}, {name: value})[0]
            except Refusal:
                repaired[name] = value
        return repaired

    def as_sent(self, arguments: Json) -> Json:
        """Arguments as a model that follows the schema would send them."""
        with suppress(Refusal):
            return platform_arguments(self.tool.spec, arguments) if self.kind == "openapi" else arguments
        return arguments


class Toolbox(dict[str, Entry]):
    """`errors` say why some files' tools are not in it."""

    def __init__(self, built: Iterable[AnyBuilt], errors: Sequence[str] = ()) -> None:
        super().__init__((tool.name, Entry(each, tool)) for each in built for tool in each.tools)
        self.errors = errors

    def explain_missing(self, name: str) -> str:
        """What to say after `there is no tool NAME`."""
        if self.errors:
            return "\n".join(["It may be in a file that did not build:", *self.errors[:3]])
        return suggest(name, self)

    def resolve(self, name: str) -> str:
        """A tool's name from the one that a model or a trace has for it, where only one tool fits."""
        found = [each.name for each in self.values() if name in (each.shown_as, each.name.rpartition(":")[2])]
        return found[0] if name not in self and len(found) == 1 else name


def function_name(name: str) -> str:
    """The chat completions protocol takes only letters, digits, `_` and `-`, and 64 of them."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.replace(":", "__"))[:64]


def sample(schema: Json) -> Any:
    """A value that the schema is likely to take, with only what it requires."""
    given = [schema[key] for key in ("const", "example") if key in schema]
    for key in ("examples", "enum"):
        given += schema[key] if isinstance(schema.get(key), list) else ()
    if given:
        return given[0]
    if not schema.get("properties") and (branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return sample(branches[0])
    kind, fields = schema.get("type", "string"), schema.get("properties", {})
    if kind == "object":
        return {name: sample(fields.get(name, {})) for name in schema.get("required", ())}
    if kind == "array":
        return [sample(schema.get("items", {}))]
    return (
        schema.get("minimum", _SAMPLES[kind]) if kind in _SAMPLES else _TEXTS.get(schema.get("format", ""), "example")
    )
