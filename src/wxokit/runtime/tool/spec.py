"""What the model is told: the spec that IBM's `@tool` gives, with what that mangles mended (ADK 2.19.1)."""

import copy
import functools
import inspect
from typing import Any

from ibm_watsonx_orchestrate.agent_builder.tools import JsonSchemaObject, PythonTool
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from .docstrings import mend_docstring
from .signature import ToolFunction, with_signature


class _Quiet(GenerateJsonSchema):
    """The ADK has given any warning already."""

    def emit_warning(self, kind: object, detail: str) -> None:
        pass


def build_spec(made: Any, function: ToolFunction) -> Any:
    def stand_in() -> None: ...

    functools.update_wrapper(stand_in, function.fn)
    # The ADK makes the binding from the file that the function's code is in.
    stand_in.__code__ = stand_in.__code__.replace(co_filename=inspect.getfile(inspect.unwrap(function.fn)))
    stand_in.__doc__ = mend_docstring(function.fn.__doc__, function.signature.parameters)
    plain = copy.copy(made)
    plain.__class__ = PythonTool
    plain.fn = with_signature(stand_in, function.signature)
    spec = plain.__tool_spec__
    if made.input_schema is None:
        true = made.arguments.adapter.json_schema(schema_generator=_Quiet)
        _restore(spec.input_schema, true, true.get("$defs", {}))
    returns = function.signature.return_annotation
    if made.output_schema is None and returns is not inspect.Signature.empty:
        true = TypeAdapter(returns).json_schema(mode="serialization", schema_generator=_Quiet)
        _restore(spec.output_schema, true, true.get("$defs", {}), nulls=False)
    return spec


def _restore(shown: Any, true: dict[str, Any], definitions: dict[str, Any], *, nulls: bool = True) -> None:
    """Walk the ADK's schema beside pydantic's, and put back two things that it loses.

    A reference to a model from inside itself becomes `{}`, which tells the model nothing. A required field that may be
    null becomes one that may not, so that the model has to invent a value.
    """
    if "$ref" in true:
        true = definitions[true["$ref"].rpartition("/")[2]]
        if "properties" in true and shown.type is None and not shown.anyOf:
            shown.type = "object"
            again = f"Another {true.get('title', 'object')}, with the same fields."
            shown.description = f"{shown.description} {again}" if shown.description else again
            return
    branches = true.get("anyOf", [])
    real = [branch for branch in branches if branch.get("type") != "null"]
    shown_real = [branch for branch in getattr(shown, "anyOf", None) or [shown] if branch.type != "null"]
    if branches and len(real) == len(shown_real):
        for shown_branch, branch in zip(shown_real, real, strict=True):
            _restore(shown_branch, branch, definitions, nulls=nulls)
    if getattr(shown, "items", None) and isinstance(true.get("items"), dict):
        _restore(shown.items, true["items"], definitions, nulls=nulls)
    for name, field in (shown.properties or {}).items():
        if true_field := true.get("properties", {}).get(name):
            _restore(field, true_field, definitions, nulls=nulls)
            if nulls and {"type": "null"} in true_field.get("anyOf", ()):
                shown.properties[name] = _nullable(field)


def _nullable(field: Any) -> Any:
    if field.anyOf:
        if all(branch.type != "null" for branch in field.anyOf):
            field.anyOf = [*field.anyOf, JsonSchemaObject(type="null")]
        return field
    value = field.model_dump(exclude_unset=True, exclude_none=True, by_alias=True)
    labels = {key: value.pop(key) for key in ("title", "description") if key in value}
    return JsonSchemaObject(**labels, anyOf=[value, {"type": "null"}])
