"""Writes what lint knows of the installed ADK: its files' JSON Schemas, and the modules that it brings.

python -m wxokit.adk.snapshot FOLDER
"""

import json
import re
import sys
from enum import Enum
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ibm_watsonx_orchestrate.agent_builder.agents import types as agents
from ibm_watsonx_orchestrate.agent_builder.knowledge_bases.types import KnowledgeBaseSpec
from ibm_watsonx_orchestrate.agent_builder.toolkits import types as toolkits
from ibm_watsonx_orchestrate.agent_builder.tools import tool
from ibm_watsonx_orchestrate.agent_builder.tools import types as tools
from ibm_watsonx_orchestrate_core.types.connections import configuration as connections
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import PydanticOmit

Json = dict[str, Any]


class _Generator(GenerateJsonSchema):
    """Says what a file may hold, and leaves out the rest."""

    def is_instance_schema(self, schema: Any) -> Json:
        raise PydanticOmit

    def default_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def dict_schema(self, schema: Any) -> Json:
        made = super().dict_schema(schema)
        return made | {"propertyNames": {"type": "string"}} if schema["keys_schema"]["type"] == "str" else made

    def model_schema(self, schema: Any) -> Json:
        made = super().model_schema(schema)
        made.setdefault("additionalProperties", False)
        for field in schema["cls"].model_fields.values():
            first, *others = getattr(field.validation_alias, "choices", [None])
            for alias in others:
                made["properties"][alias] = made["properties"][first] | {"x-same-as": first}
        return made


def _without_prose(value: Any, *, named: bool = False) -> Any:
    """IBM's docstrings are IBM's. `named` if the keys are fields' names."""
    if isinstance(value, list):
        return [_without_prose(each) for each in value]
    if not isinstance(value, dict):
        return value
    dropped = () if named else ("description", "title", "min_length_str")
    return {
        key: _without_prose(each, named=not named and key in ("properties", "$defs"))
        for key, each in value.items()
        if key not in dropped
    }


def _ref(model: type[BaseModel]) -> Json:
    return {"$ref": f"#/$defs/{model.__name__}"}


def _choices(enum: type[Enum]) -> Json:
    return {"enum": [member.value for member in enum], "type": "string"}


def _definitions(*models: type[BaseModel]) -> Json:
    _, made = models_json_schema([(model, "validation") for model in models], schema_generator=_Generator)
    # Where two of the ADK's modules define one name, pydantic puts the module's before it.
    return {name.rpartition("__")[2]: each for name, each in _without_prose(_short_references(made))["$defs"].items()}


def _short_references(schema: Json) -> Any:
    return json.loads(re.sub(r"#/\$defs/\w+__", "#/$defs/", json.dumps(schema)))


def _by_kind(kinds: dict[str, type[BaseModel]], default: str | None = None) -> Json:
    definitions = _definitions(*kinds.values())
    branches = []
    for kind, model in kinds.items():
        own = definitions[model.__name__]
        own["properties"].setdefault("spec_version", {})
        condition = {"properties": {"kind": {"const": kind}}} | ({} if kind == default else {"required": ["kind"]})
        branches.append({"if": condition, "then": _ref(model)})
    required = ["spec_version"] if default else ["spec_version", "kind"]
    return {
        "properties": {"kind": {"enum": list(kinds)}},
        "required": required,
        "allOf": branches,
        "$defs": definitions,
    }


def _connection() -> Json:
    """IBM's CLI reads the top of this file by hand, and fills in two of each environment's fields."""
    configuration = connections.ConnectionConfiguration
    definitions = _definitions(configuration, connections.ConnectionResource)
    own = definitions[configuration.__name__]
    own["properties"]["kind"] = _choices(connections.ConnectionKind)
    del own["required"]
    environments = {
        "type": "object",
        "properties": {each.value: _ref(configuration) for each in connections.ConnectionEnvironment},
        "additionalProperties": False,
    }
    properties = {
        "spec_version": {},
        "kind": {"enum": ["connection"], "type": "string"},
        "app_id": {"type": "string"},
        "environments": environments,
        "resource": {"anyOf": [_ref(connections.ConnectionResource), {"type": "null"}]},
    }
    definitions["Connection"] = {
        "type": "object",
        "properties": properties,
        "required": ["spec_version", "kind", "app_id", "environments"],
        "additionalProperties": False,
    }
    return {"allOf": [{"$ref": "#/$defs/Connection"}], "$defs": definitions}


def _facts() -> Json:
    def values(mapping: dict[Any, Any]) -> dict[str, str]:
        return {key.value: each.value for key, each in mapping.items()}

    return {
        "version": version("ibm-watsonx-orchestrate"),
        "connection_schemes": values(connections.CONNECTION_KIND_SCHEME_MAPPING),
        "connection_auth_types": values(connections.CONNECTION_KIND_OAUTH_TYPE_MAPPING),
        "connection_types": {each.name: each.value for each in connections.ConnectionType},
        "sso_types": sorted(each.value for each in connections.SSO_CONNECTION_TYPES),
        "toolkit_contexts": [each.value for each in toolkits.AllowedContext],
        "tool_options": list(tool.__kwdefaults__),
        "permissions": [each.value for each in tools.ToolPermission],
        "http_methods": list(tools.HTTP_METHOD.__args__),
    }


def snapshot() -> dict[str, Json]:
    """Each file's name and content."""
    native, external, assistant = agents.AgentSpec, agents.ExternalAgentSpec, agents.AssistantAgentSpec
    schemas = {
        "agent": _by_kind({"native": native, "external": external, "assistant": assistant}, "native"),
        "connection": _connection(),
        "toolkit": _by_kind({"mcp": toolkits.ToolkitMCPInputSpec, "python": toolkits.ToolkitPythonInputSpec}),
        "knowledge_base": _by_kind({"knowledge_base": KnowledgeBaseSpec}, "knowledge_base"),
    }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"}
    files = {
        f"{kind}.schema.json": head | {"title": f"watsonx Orchestrate {kind.replace('_', ' ')}"} | schema
        for kind, schema in schemas.items()
    }
    parts = _definitions(tools.JsonSchemaObject, tools.ToolResponseBody, tools.OpenApiSecurityScheme)
    return files | {"facts.json": _facts() | {"$defs": parts}}


if __name__ == "__main__":
    for name, content in snapshot().items():
        Path(sys.argv[1], name).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")
