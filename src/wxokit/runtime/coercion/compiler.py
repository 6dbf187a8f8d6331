"""Turns a JSON Schema into the tree of nodes that mends values for it.

A built tool compiles each module that it imports, on every call. So some nodes are imported only if a schema has them.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from .arrays import Array
from .node import Node, Typed
from .objects import ARGUMENTS, WRAPPERS, Object
from .outcomes import Outcome, Run
from .references import Recursive
from .scalars import Boolean, DecimalNumber, Formatted, Integer, Null, Number, Text, read_uuid

Schema = Mapping[str, Any]
Matcher = Callable[[str], Callable[[str], object]]

_PLAIN: dict[str, Node] = {"null": Null(), "boolean": Boolean(), "integer": Integer(), "number": Number()}
_CALENDAR = {
    "date": "a real date as YYYY-MM-DD",
    "date-time": "a real date and time as YYYY-MM-DDTHH:MM:SS",
    "time": "a time as HH:MM:SS",
}


def search_with_re(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).search


class _Nothing(Typed):
    wanted = "nothing here"

    def read(self, value: Any, run: Run) -> Outcome:
        return self.refuse(value)


class Compiler:
    def __init__(self, document: Schema | bool, validators: Sequence[Callable[[Any], Any]], matcher: Matcher) -> None:
        self.gates: dict[int, Node] = {}
        self._matcher = matcher
        self._document = document
        self._validators = validators
        self._references: dict[str, Node] = {}
        #: How often a value has been sent two ways.
        self._forks = 0

    def compile(self) -> Node:
        try:
            return self._reference("#")
        except (TypeError, AttributeError, LookupError, RecursionError) as error:
            raise ValueError(f"The schema has a keyword of the wrong type, or is too deep: {error}.") from None

    def _reference(self, pointer: str) -> Node:
        if node := self._references.get(pointer):
            self._forks += type(node) is Recursive
            return node
        before = self._forks
        self._references[pointer] = loop = Recursive()
        loop.target = node = self._node(self._resolve(pointer))
        # Forks that lead to the same forks would double the work at each level.
        self._references[pointer] = Recursive.to(node) if self._forks > before else node
        return node

    def _resolve(self, pointer: str) -> Any:
        base, *steps = pointer.split("/")
        found: Any = self._document
        try:
            if base != "#":
                raise KeyError(base)
            for step in steps:
                name = unquote(step).replace("~1", "/").replace("~0", "~")
                found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"The schema's $ref {pointer!r} does not point to a place inside it.") from None
        return found

    def _node(self, schema: Any) -> Node:
        if not isinstance(schema, Mapping):
            return _Nothing() if schema is False else Node()
        nodes = [self._node(part) for part in schema.get("allOf", ())]
        if "$ref" in schema:
            nodes.append(self._reference(schema["$ref"]))
        nodes += [self._union(schema[keyword]) for keyword in ("anyOf", "oneOf") if schema.get(keyword)]
        if own := self._own(schema):
            nodes.insert(0, own)
        node = nodes[0] if nodes else Node()
        if len(nodes) > 1:
            from .rare import AllOf

            node, self._forks = AllOf(nodes), self._forks + 1
        self.gates |= dict.fromkeys(schema.get("x-gate", ()), node)
        if schema.get("nullable") is True:
            node = self._any_of([(node, self._rules(schema)), (_PLAIN["null"], {})])
        if self._validators:
            from .rare import Validated

            for position in schema.get("x-validator", ()):
                node = Validated(node, self._validators[position])
        return node

    def _union(self, branches: Sequence[Any]) -> Node:
        return self._any_of([(self._node(branch), self._rules(branch)) for branch in branches])

    def _any_of(self, branches: Sequence[tuple[Node, Schema]]) -> Node:
        from .unions import Union

        union = Union(branches)
        self._forks += len(union.real) > 1
        return union

    def _rules(self, branch: Any) -> Schema:
        """A branch's constraints, with its pattern ready to match."""
        rules = dict(branch) if isinstance(branch, Mapping) else {}
        if "$ref" in rules and isinstance(target := self._resolve(rules["$ref"]), Mapping):
            rules = {**target, **rules}
        if pattern := rules.pop("pattern", None):
            rules["pattern"] = lambda text: self._matcher(pattern)(text)
        return rules

    def _own(self, schema: Schema) -> Node | None:
        """The node for the schema's own type, apart from the schemas that it combines."""
        if "x-decimal" in schema:
            return DecimalNumber()
        if "const" in schema or "enum" in schema:
            from .choices import Choice

            choices = [schema["const"]] if "const" in schema else schema["enum"]
            real = Choice([choice for choice in choices if choice is not None])
            return self._any_of([(real, {}), (_PLAIN["null"], {})]) if None in choices else real
        names = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else None)
        if isinstance(names, list):
            return self._any_of([(self._typed(name, schema), self._rules(schema)) for name in names])
        return self._typed(names, schema) if names else None

    def _typed(self, name: str, schema: Schema) -> Node:
        if name == "object":
            return self._object(schema)
        if name == "array":
            items, prefix = schema.get("items"), schema.get("prefixItems", ())
            if isinstance(items, list):
                items, prefix = schema.get("additionalItems"), items
            return Array(self._node(items), [self._node(item) for item in prefix])
        if name == "string" and "contentSchema" in schema and schema.get("contentMediaType") == "application/json":
            from .rare import JsonText

            return JsonText(self._node(schema["contentSchema"]))
        return _text(schema.get("format") or "") if name == "string" else _PLAIN.get(name) or Node()

    def _object(self, schema: Schema) -> Node:
        fields = {name: self._node(field) for name, field in (schema.get("properties") or {}).items()}
        patterns = list((schema.get("patternProperties") or {}).values())
        extra = schema.get("additionalProperties")
        if patterns:
            # Names are not matched against the patterns: a field may take the type of any of them.
            extra = {"anyOf": [*patterns, extra] if extra else patterns}
        aliases = schema.get("x-aliases", {})
        required = schema.get("required")
        title = str(schema.get("title", "value"))
        return Object(
            fields,
            required if isinstance(required, list) else (),
            None if extra is False else self._node(extra),
            self._node(schema["x-keys"]) if "x-keys" in schema else None,
            ARGUMENTS if schema is self._document else WRAPPERS | {title, title.lower()},
            aliases,
            ignores_extra=extra is None,
        )


def _text(name: str) -> Node:
    if name.startswith("uuid"):
        return Formatted("uuid-format", "a UUID: 32 hex digits, grouped 8-4-4-4-12", read_uuid)
    if name in _CALENDAR:
        from . import dates

        readers = {"date": dates.read_date, "date-time": dates.read_datetime, "time": dates.read_time}
        return Formatted("date-format", _CALENDAR[name], readers[name])
    return Text()
