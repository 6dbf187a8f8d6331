"""A default that does not fit its own schema makes a spec invalid, and real specs have many."""

from .document import Json
from .schemas import tell

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}
_PLAIN = frozenset(
    {"type", "default", "title", "description", "example", "nullable", "readOnly", "writeOnly", "deprecated", "enum"}
    | {"minimum", "maximum", "minLength", "maxLength", "exclusiveMinimum", "exclusiveMaximum", "format"}
)
_HARMLESS_FORMATS = (None, "int32", "int64", "float", "double", "password")


def settle_default(schema: Json) -> None:
    """Keep a default that plainly fits. Tell any other in the description, where the model still sees it."""
    value = schema["default"]
    if value is None:
        if not (schema.get("nullable") and "type" in schema and _PLAIN.issuperset(schema)):
            del schema["default"]
    elif not _plainly_fits(value, schema):
        tell(schema, "Default", schema.pop("default"))


def _plainly_fits(value: object, schema: Json) -> bool:
    if isinstance(value, list) and schema.get("type") == "array":
        plain = _PLAIN.issuperset(schema.keys() - {"items"}) and "enum" not in schema
        return plain and all(_plainly_fits(item, schema["items"]) for item in value)
    if not _PLAIN.issuperset(schema) or schema.get("format") not in _HARMLESS_FORMATS:
        return False
    if type(value) not in _PYTHON_TYPES.get(schema.get("type", ""), ()) or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, str):
        return bool(schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", len(value)))
    low, high = schema.get("minimum", -(2**31)), schema.get("maximum", 2**31 - 1)
    excluded = [bound for key, bound in (("exclusiveMinimum", low), ("exclusiveMaximum", high)) if key in schema]
    return isinstance(value, (int, float)) and low <= value <= high and abs(value) < 2**31 and value not in excluded
