"""From pydantic's view of a type to the coercer's."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaValidator, core_schema

from .coercion import Coercer, Problem, Refusal
from .coercion.refusal import MAX_PROBLEMS, join


class _Generator(GenerateJsonSchema):
    """Pydantic's JSON Schema, with what the coercer must know and the standard form leaves out."""

    ignored_warning_kinds = {"non-serializable-default", "skipped-choice", "skipped-discriminator"}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        self.validators: list[Callable[[Any], Any]] = []

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        keys = schema.get("keys_schema")
        if keys and keys["type"] not in ("any", "str"):
            described["x-keys"] = self.generate_inner(keys)
        return described

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return self._closed(super().model_schema(schema), schema["cls"], schema["cls"].model_config)

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._closed(super().dataclass_schema(schema), schema["cls"])

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._closed(super().typed_dict_schema(schema), schema.get("cls", dict))

    def _closed(self, described: JsonSchemaValue, cls: type, config: Any = None) -> JsonSchemaValue:
        """Pydantic drops unknown fields in silence. Refuse them, unless the author or the platform decides."""
        chosen = (config or getattr(cls, "__pydantic_config__", {})).get("extra")
        if "properties" in described and not chosen and not cls.__module__.startswith("ibm_watsonx_orchestrate"):
            described.setdefault("additionalProperties", False)
        return described

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        return self._validated(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: core_schema.WrapValidatorFunctionSchema) -> JsonSchemaValue:
        return self._validated(super().function_wrap_schema(schema), schema)

    def _validated(self, described: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
        """Let the coercer try the author's validator alone. A library's would only bring back lax parsing."""
        module = getattr(schema["function"]["function"], "__module__", None) or ""
        if module.startswith(("pydantic", "ibm_watsonx_orchestrate")) or "wxokit.runtime." in module:
            return described
        alone = {"type": schema["type"], "function": schema["function"], "schema": core_schema.any_schema()}
        self.validators.append(SchemaValidator(alone).validate_python)
        return {**described, "x-validator": [*described.get("x-validator", ()), len(self.validators) - 1]}


def describe(adapter: TypeAdapter[Any]) -> tuple[dict[str, Any], list[Callable[[Any], Any]]]:
    """What a `Coercer` for this type is made from."""
    generator = _Generator()
    return generator.generate(adapter.core_schema), generator.validators


def coercer_for(annotation: Any) -> Coercer:
    return Coercer(*describe(TypeAdapter(annotation)))


def secret_fields(schema: Any) -> Iterator[str]:
    """The names of the fields, at any depth, whose type is or holds a `SecretStr` or its kin."""
    if isinstance(schema, dict):
        properties = schema.get("properties")
        if isinstance(properties, dict):
            yield from (name for name, field in properties.items() if _is_secret(field))
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from secret_fields(part)


def _is_secret(field: Any) -> bool:
    if not isinstance(field, dict):
        return False
    held = [
        *field.get("anyOf", ()),
        *field.get("prefixItems", ()),
        field.get("items"),
        field.get("additionalProperties"),
    ]
    return field.get("format") == "password" or field.get("writeOnly") is True or any(map(_is_secret, held))


def problems_in(error: ValidationError) -> list[Problem]:
    problems = []
    for detail in error.errors(include_url=False)[:MAX_PROBLEMS]:
        path = ""
        for key in detail["loc"]:
            path = join(path, key)
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Refusal):
            problems += [Problem(path + inner.path, inner.message, inner.value) for inner in cause.problems]
        else:
            message = str(cause) if isinstance(cause, Exception) and str(cause) else detail["msg"]
            problems.append(Problem(path, message.rstrip("."), detail["input"]))
    return problems
