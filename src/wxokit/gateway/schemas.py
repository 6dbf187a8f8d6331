"""Mends the JSON Schemas of tools, so that IBM's parser reads them whole.

The OpenAPI converter does the work of following references and cutting cycles. Its output is turned back here.
"""

from collections.abc import Callable, Iterator
from typing import Any

from wxokit.openapi.bounds import Bounds
from wxokit.openapi.document import MISSING, Document, Json, SpecError, mapping, sequence
from wxokit.openapi.schemas import COMBINATORS, TYPES, Schemas
from wxokit.openapi.tools import INPUT_BUDGET

UNKNOWN_TYPE = "an unknown type"
_SHAPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("required", "enum", "prefixItems", *COMBINATORS), (list,)),
    **dict.fromkeys(("properties", "patternProperties", "items"), (dict,)),
    **dict.fromkeys(("title", "description", "format", "pattern"), (str,)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    **dict.fromkeys(("minimum", "maximum"), (int, float)),
}
_LABELS = ("title", "description", "default", "deprecated", "readOnly", "writeOnly")
_ONE_SCHEMA = ("items", "additionalProperties", "not")
# These are rewritten to something close, which may forbid a value that the original allows.
_APPROXIMATED = frozenset({"prefixItems", "patternProperties", "unevaluatedProperties", "discriminator", "if", "not"})


def faults(schema: Json) -> list[str]:
    """What in a schema IBM's parser refuses or misreads."""
    return list(dict.fromkeys(fault for part in _parts(schema) for fault in _own_faults(part)))


def _parts(schema: Json) -> Iterator[Any]:
    pending: list[Any] = [schema]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, dict):
            for key in ("properties", "patternProperties", "$defs", "definitions"):
                pending += mapping(part.get(key)).values()
            pending += [branch for key in (*COMBINATORS, "prefixItems") for branch in sequence(part.get(key))]
            pending += [part[key] for key in _ONE_SCHEMA if isinstance(part.get(key), dict)]


def _own_faults(part: Any) -> Iterator[str]:
    if not isinstance(part, dict):
        yield "a schema that is not an object"
        return
    if not part.keys().isdisjoint({"$ref", "$dynamicRef", "$recursiveRef"}):
        yield "a $ref"
    if isinstance(kinds := part.get("type", "null"), list):
        yield "a list of types"
    if not all(kind in TYPES.values() for kind in (kinds if isinstance(kinds, list) else [kinds])):
        yield UNKNOWN_TYPE
    if "nullable" in part or any(isinstance(part.get(key), bool) for key in ("exclusiveMinimum", "exclusiveMaximum")):
        yield "a keyword of OpenAPI 3.0"
    for key, held in part.items():
        if key in _SHAPES and type(held) not in _SHAPES[key]:
            yield f"a malformed {key}"
    if not all(isinstance(name, str) for name in sequence(part.get("required"))):
        yield "a malformed required"


def mended_input(schema: Json) -> Json:
    """An object's schema with no reference, cycle or list of types. A sound one stays as it is."""
    # `x-mcp-header` asks a caller to repeat an argument in a header. The gateway does that itself, after repair.
    if faults(schema) or any("x-mcp-header" in part for part in _parts(schema)):
        schema = _rewritten(schema, is_input=True)
    return {"properties": {}} | schema | {"type": "object"}


def mended_output(schema: Json) -> Json | None:
    """The same for a result, or None where the mended schema could make a caller reject a valid one."""
    if not faults(schema):
        return schema
    for part in map(mapping, _parts(schema)):
        if not _APPROXIMATED.isdisjoint(part) or isinstance(part.get("items"), list):
            return None
    return _rewritten(schema, is_input=False) | {"type": "object"}


def _rewritten(schema: Json, *, is_input: bool) -> Json:
    # No reference to another document is followed.
    document = Document(schema | {"openapi": "3.1", "paths": {}}, "", lambda base, file: (file, MISSING))
    bounds = Bounds(Schemas(document, lean=False))
    try:
        root = bounds.schemas.rewrite({"$ref": "#"}, "")
        (fitted,) = bounds.fit([("", root)], INPUT_BUDGET, 10 * INPUT_BUDGET, "schema", [])
    except SpecError:
        return {}
    return from_openapi(bounds.target(fitted) | {"nullable": False}, bounds.target, is_input=is_input)


def from_openapi(schema: Json, follow: Callable[[Json], Json], *, is_input: bool = True) -> Json:
    """A schema that the converter wrote, as JSON Schema with each reference inlined."""

    def inner(part: Json) -> Json:
        return from_openapi(part, follow, is_input=is_input)

    plain = dict(follow(schema))
    for key, held in plain.items():
        if key == "properties":
            plain[key] = {name: inner(field) for name, field in held.items()}
        elif key in COMBINATORS:
            plain[key] = list(map(inner, held))
        elif key in _ONE_SCHEMA and isinstance(held, dict):
            plain[key] = inner(held)
    if is_input and "required" in plain:
        # The server fills a read-only field.
        fields = plain.get("properties", {})
        plain["required"] = [name for name in plain["required"] if "readOnly" not in fields.get(name, ())]
    if "example" in plain:
        plain["examples"] = [plain.pop("example")]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in plain:
            plain[exclusive] = plain.pop(bound)
    takes_null = plain.pop("nullable", False)
    if len(plain.get("allOf", ())) == 1 and plain.keys() <= {"allOf", "type", *_LABELS}:
        # OpenAPI 3.0 needs this wrapper to put a description beside a reference.
        (only,) = plain.pop("allOf")
        plain = only | {key: held for key, held in plain.items() if key != "type"}
    return _or_null(plain) if takes_null else plain


def _or_null(schema: Json) -> Json:
    labels = {key: schema.pop(key) for key in _LABELS if key in schema}
    if schema.get("enum") == [None]:
        return {"type": "null"} | labels
    if "enum" in schema:
        schema["enum"] = [choice for choice in schema["enum"] if choice is not None]
    branches = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
    return ({"anyOf": [*branches, {"type": "null"}]} if schema else {}) | labels
