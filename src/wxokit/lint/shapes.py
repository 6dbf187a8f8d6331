"""Checks a value against the snapshot of one of IBM's models, and takes just what pydantic's lax mode takes."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from . import edits
from .nodes import Node
from .spelling import meant_key, nearest

SCHEMAS = Path(__file__).with_name("schemas")
Schema = dict[str, Any]
#: Makes the checks that a model has in code, and returns the keys that need no more.
Hook = Callable[[Node], Collection[Any]]

_NAMES = {
    "string": "text",
    "array": "a list",
    "object": "keys and values",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
}
_FOUND = {str: "text", list: "a list", dict: "keys and values", bool: "true or false", type(None): "empty"}
_ANY_TEXT = {"type": "string"}
_TRUTHS = frozenset({"0", "1", "f", "t", "n", "y", "no", "yes", "off", "on", "false", "true"})
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FORMATS = {
    "uuid": ("a UUID", rf"(?i)[0-9a-f]{{32}}|(?:urn:uuid:)?{_UUID}|\{{{_UUID}\}}"),
    "date-time": (
        "a date and time",
        r"[-+]?\d{1,14}(?:\.\d*)?|\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
        r"(?:[Tt_ ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?:[Zz]|[-+]\d\d:?\d\d)?)?",
    ),
}


@cache
def snapshot(name: str) -> Schema:
    content: Schema = json.loads((SCHEMAS / name).read_bytes())
    return content


def facts() -> Schema:
    return snapshot("facts.json")


def is_true(node: Node) -> bool:
    return str(node.value).lower() in ("1", "1.0", "t", "y", "yes", "on", "true")


def expect(node: Node, kind: str, *, optional: bool = False) -> bool:
    """Whether the value is an object, an array or a string. If not, that is reported, unless it is null and may be."""
    if type(node.value) is {"object": dict, "array": list, "string": str}[kind]:
        return True
    if node.value is not None or not optional:
        _wrong_type(node, [{"type": kind}])
    return False


def require(node: Node, key: str, remedy: str = "") -> bool:
    """Whether a mapping has the key. If not, that is reported."""
    if key not in node:
        owner = node.label if node.route else "The file"
        written = next((each for each in node.value if type(each) is str and nearest(each, [key])), None)
        remedy = f"Did you mean it by `{written}`?" if written else remedy or "Add it."
        node.refuse("missing-key", f"{owner} has no `{key}`.", remedy)
    return key in node


def non_text_key(node: Node) -> None:
    written = node.file.text[slice(*node.place.key)] if node.place.key else str(node.route[-1])
    problem = f"YAML reads the key `{written}` as {_found(node.route[-1])}, and it must be text."
    node.refuse("wrong-type", problem, "Put it in quotes.", fix=edits.rename(node, written, safe=True), on_key=True)


class Shapes:
    """The models of one snapshot."""

    def __init__(self, name: str, hooks: Mapping[str, Hook] | None = None) -> None:
        self.models: dict[str, Schema] = snapshot(name)["$defs"]
        self._hooks = hooks or {}
        self._seen: set[tuple[int, str]] = set()

    def model(self, node: Node, name: str, settled: Collection[Any] = ()) -> None:
        """`settled` are keys that the caller sees to."""
        if not expect(node, "object"):
            return
        if not settled:
            # References can reach one value a million times.
            if (id(node.value), name) in self._seen:
                return
            self._seen.add((id(node.value), name))
        schema = self.models[name]
        if name in self._hooks:
            settled = {*settled, *self._hooks[name](node)}
        fields, is_open = schema["properties"], schema["additionalProperties"]
        for key, value in node.value.items():
            if key in settled:
                continue
            if key in fields:
                field = fields[key]
                # Most values are text, where any text will do.
                is_settled = type(value) is str and _ANY_TEXT in self._branches(field)
                # Of two spellings of one key, only the first is read.
                if not is_settled and not ("x-same-as" in field and field["x-same-as"] in node):
                    self.value(node.child(key, value), fields[key])
            elif not is_open:
                _unknown_key(node.child(key, value), node, fields)
            elif type(key) is not str:
                non_text_key(node.child(key, value))
        for key in schema.get("required", ()):
            if key not in settled:
                require(node, key)

    def field(self, node: Node, model: str, key: str) -> None:
        self.value(node, self.models[model]["properties"][key])

    def value(self, node: Node, schema: Schema) -> None:
        value, branches = node.value, self._branches(schema)
        if type(value) is dict:
            if chosen := next((each for each in branches if each.get("type", "object") == "object"), None):
                return self._mapping(node, chosen)
        elif type(value) is list:
            if lists := [each.get("items", {}) for each in branches if each.get("type", "array") == "array"]:
                # A union of lists is one or the other, never a mixture.
                items = lists[-1] if value and type(value[0]) is dict else lists[0]
                for item in node if items else ():
                    self.value(item, items)
                return None
        elif any(_takes(each, value) for each in branches):
            return None
        if not any(each == {} for each in branches):
            _wrong_type(node, branches)
        return None

    def _branches(self, schema: Schema) -> list[Schema]:
        if "branches" not in schema:
            names = [(each.get("$ref", "").rpartition("/")[2], each) for each in schema.get("anyOf", [schema])]
            schema["branches"] = [self.models[name] | {"model": name} if name else dict(each) for name, each in names]
        branches: list[Schema] = schema["branches"]
        return branches

    def _mapping(self, node: Node, schema: Schema) -> None:
        if "model" in schema:
            return self.model(node, schema["model"])
        values = schema.get("additionalProperties")
        for key, held in node.items() if "propertyNames" in schema else ():
            if type(key) is not str:
                non_text_key(held)
            if type(values) is dict:
                self.value(held, values)
        return None


def _takes(schema: Schema, value: Any) -> bool:
    kind = schema.get("type")
    if kind == "string":
        if type(value) is not str:
            return schema.get("format") == "date-time" and type(value) in (int, float)
        if "format" in schema:
            return re.fullmatch(_FORMATS[schema["format"]][1], value) is not None
        return "enum" not in schema or value in schema["enum"]
    if kind == "boolean":
        return value.lower() in _TRUTHS if type(value) is str else value in (0, 1)
    if kind in ("integer", "number"):
        number = _number(value, whole=kind == "integer")
        return number is not None and ("exclusiveMinimum" not in schema or number > schema["exclusiveMinimum"])
    return kind is None or (kind == "null" and value is None)


def _number(value: Any, *, whole: bool) -> float | None:
    if type(value) is str:
        if not value.isascii() or (whole and not re.fullmatch(r"\s*[-+]?\d+(?:_\d+)*(?:\.0+)?\s*", value)):
            return None
        try:
            return float(value)
        except ValueError:
            return None
    if type(value) is float and whole:
        return value if value.is_integer() and abs(value) < 2**63 else None
    return value if isinstance(value, int | float) else None


def _found(value: Any) -> str:
    return str(value).lower() if type(value) is bool else _FOUND.get(type(value), "a number")


def _wrong_type(node: Node, branches: list[Schema]) -> None:
    if not node.file.chosen:
        return None
    value, kinds = node.value, [each.get("type") for each in branches]
    if choices := [choice for each in branches for choice in each.get("enum", ()) if choice]:
        return wrong_value(node, choices)
    names = [_FORMATS[each["format"]][0] if "format" in each else _NAMES.get(each["type"]) for each in branches]
    wanted = " or ".join(dict.fromkeys(filter(None, names)))
    wanted += next((f" above {each['exclusiveMinimum']}" for each in branches if "exclusiveMinimum" in each), "")
    problem, remedy, fix = f"{node.label} must be {wanted}, and it is {_found(value)}.", f"Write {wanted}.", None
    if value is None:
        remedy = "Give it a value, or remove it if it is optional."
    elif "text" in names and isinstance(value, int | float):
        remedy, fix = "Put it in quotes.", edits.quote(node)
    elif "text" in names and type(value) is dict and not node.file.is_json:
        remedy = "If it is text that holds a colon or starts with a brace, put it in quotes."
    elif "array" in kinds and type(value) is str:
        remedy, fix = "Put it in square brackets, or after a dash on a line of its own.", edits.enlist(node)
    elif "array" in kinds and type(value) is dict:
        remedy = "Start each item with a dash."
    return node.refuse("wrong-type", problem, remedy, fix=fix)


def wrong_value(node: Node, choices: list[str]) -> None:
    if node.value is None and "null" in choices and node.written:
        return node.refuse("wrong-type", f"{node.label} must be text.", "Put it in quotes.", fix=edits.quote(node))
    meant, listed = nearest(node.text, choices), f"The choices are {', '.join(choices)}."
    is_same = meant and re.sub(r"[-_ ]", "", meant.lower()) == re.sub(r"[-_ ]", "", node.text.lower())
    given = f"`{node.text[:60]}`" if node.text.strip() else _found(node.value or None)
    fix = edits.replace(node, meant, safe=bool(is_same)) if meant else None
    remedy = f"Did you mean `{meant}`? {listed}" if meant else listed
    return node.refuse("wrong-value", f"{node.label} cannot be {given}.", remedy, fix=fix)


def _unknown_key(node: Node, parent: Node, fields: Collection[str]) -> None:
    key, file = str(node.route[-1]), node.file
    if not file.chosen:
        return
    # A key that only holds an anchor loses nothing.
    if node.place.shared and node.written.startswith("&") and not parent.place.shared:
        return
    path = ".".join(str(step) for step in node.route if type(step) is not int or step is node.route[-1])
    problem = f"IBM's CLI does not know the key `{path}`, and drops it without a word."
    meant, advice = meant_key(key, tuple(fields), frozenset(each for each in fields if each in parent))
    if meant and meant not in parent and node.value not in (None, [], {}, ""):
        fix = edits.rename(node, meant, safe=False)
        node.report("misspelt-key", problem, f"Did you mean `{meant}`?", fix=fix, on_key=True)
    else:
        remedy = f"Did you mean `{meant}`? Move its content there, or remove it." if meant else advice
        node.report("unknown-key", problem, remedy, on_key=True)
