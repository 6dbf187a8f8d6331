"""From pydantic's view of a type to the coercer's."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from pydantic import AliasChoices, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaError, SchemaValidator, core_schema


class Description(GenerateJsonSchema):
    """Pydantic's JSON Schema for a type, with what the coercer must know and the standard form leaves out.

    `validators` try the author's own alone. `gated` holds the parts of the core schema that need the coercer's word
    during validation. The schema refers to both by position.
    """

    ignored_warning_kinds = {"non-serializable-default", "skipped-choice", "skipped-discriminator"}  # noqa: RUF012

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        super().__init__()
        self.validators: list[Callable[[Any], Any]] = []
        self.gated: list[Any] = []
        self.schema = self.generate(adapter.core_schema)

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        return {"x-decimal": True}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        keys = schema.get("keys_schema")
        if keys and keys["type"] not in ("any", "str"):
            described["x-keys"] = self.generate_inner(keys)
        return described

    def json_or_python_schema(self, schema: core_schema.JsonOrPythonSchema) -> JsonSchemaValue:
        # `Secret[T]` shows only as its T.
        serializer = getattr(schema.get("serialization", {}).get("function"), "__name__", "")
        return super().json_or_python_schema(schema) | ({"writeOnly": True} if "secret" in serializer else {})

    def union_schema(self, schema: core_schema.UnionSchema) -> JsonSchemaValue:
        choices = [choice[0] if isinstance(choice, tuple) else choice for choice in schema["choices"]]
        return self._gated({"anyOf": [self.generate_inner(choice) for choice in choices]}, schema)

    def _gated(self, described: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
        self.gated.append(schema)
        return {**described, "x-gate": [*described.get("x-gate", ()), len(self.gated) - 1]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return self._record(super().model_schema(schema), schema["cls"], schema["cls"].model_config)

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._record(super().dataclass_schema(schema), schema["cls"])

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._record(super().typed_dict_schema(schema), schema.get("cls", dict))

    def _record(self, described: JsonSchemaValue, cls: type, config: Any = None) -> JsonSchemaValue:
        if "properties" not in described:
            return described
        config = config or getattr(cls, "__pydantic_config__", {})
        # Pydantic drops unknown fields in silence. Refuse them, unless the author or the platform decides.
        if not config.get("extra") and not cls.__module__.startswith("ibm_watsonx_orchestrate"):
            described.setdefault("additionalProperties", False)
        by_name = config.get("populate_by_name") or config.get("validate_by_name")
        for name, field in getattr(cls, "__pydantic_fields__", {}).items():
            alias = field.validation_alias
            choices = [*(alias.choices if isinstance(alias, AliasChoices) else [alias]), name if by_name else None]
            names = [choice for choice in choices if isinstance(choice, str)]
            if len(set(names)) > 1 and names[0] in described["properties"]:
                described.setdefault("x-aliases", {}).update(dict.fromkeys(names[1:], names[0]))
        return described

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        return self._tried(described, _alone(schema, core_schema.any_schema())) if _is_authors(schema) else described

    def function_wrap_schema(self, schema: core_schema.WrapValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_wrap_schema(schema)
        if not _is_authors(schema):
            return described
        accepting, refusing = _alone(schema, core_schema.any_schema()), _alone(schema, core_schema.callable_schema())

        def try_both(value: Any) -> Any:
            """It may change a value before its handler sees it, or step in when the handler refuses."""
            result = accepting(value)
            return refusing(value) if result is value else result

        return self._tried(self._gated(described, schema), try_both)

    def _tried(self, described: JsonSchemaValue, validator: Callable[[Any], Any]) -> JsonSchemaValue:
        self.validators.append(validator)
        return {**described, "x-validator": [*described.get("x-validator", ()), len(self.validators) - 1]}


def _is_authors(schema: Any) -> bool:
    """Trying a library's validator would only bring back lax parsing."""
    module = getattr(schema["function"]["function"], "__module__", None) or ""
    return not module.startswith(("pydantic", "ibm_watsonx_orchestrate")) and "wxokit.runtime." not in module


def _alone(schema: Any, inner: core_schema.CoreSchema) -> Callable[[Any], Any]:
    return SchemaValidator({"type": schema["type"], "function": schema["function"], "schema": inner}).validate_python


@lru_cache(maxsize=256)
def pattern_matcher(pattern: str) -> Callable[[str], object]:
    """Pydantic's own engine, which unlike `re` takes linear time."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return re.compile(pattern).search


def secret_fields(schema: Any, definitions: dict[str, Any]) -> Iterator[str]:
    """The names of the fields, at any depth, whose type is or holds a `SecretStr` or its kin."""
    if isinstance(schema, dict) and isinstance(fields := schema.get("properties"), dict):
        secret = [name for name, field in fields.items() if _is_secret(field, definitions)]
        yield from secret
        yield from (alias for alias, name in schema.get("x-aliases", {}).items() if name in secret)
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from secret_fields(part, definitions)


def _is_secret(field: Any, definitions: dict[str, Any]) -> bool:
    if not isinstance(field, dict):
        return False
    if field.get("format") == "password" or field.get("writeOnly") is True:
        return True
    held = [
        *field.get("anyOf", ()),
        *field.get("prefixItems", ()),
        field.get("items"),
        field.get("additionalProperties"),
    ]
    if (name := str(field.get("$ref")).rpartition("/")[2]) in definitions:
        held.append(definitions[name])
        definitions = {other: schema for other, schema in definitions.items() if other != name}
    return any(_is_secret(each, definitions) for each in held)
