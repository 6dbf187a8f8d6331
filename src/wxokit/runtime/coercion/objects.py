"""The node for objects: a tool's arguments, models and dictionaries."""

from collections.abc import Iterable, Mapping
from typing import Any

from .literals import UNREADABLE
from .node import Node, Typed
from .outcomes import Failed, Fixed, Outcome, Run, after
from .refusal import ABSENT, MAX_PROBLEMS

ARGUMENTS = frozenset({"arguments"})
WRAPPERS = ARGUMENTS | {"args", "input", "kwargs", "parameters", "params", "properties", "value"}


def _is_wrapped(value: dict[Any, Any]) -> bool:
    return len(value) == 1 and type(value.get("arguments")) in (dict, str)


class Object(Typed):
    """`extra` mends the fields that are not declared. None refuses them."""

    def __init__(
        self,
        fields: Mapping[str, Node],
        required: Iterable[str],
        extra: Node | None,
        keys: Node | None,
        wrappers: frozenset[str],
        aliases: Mapping[str, str],
        *,
        ignores_extra: bool,
    ) -> None:
        self.fields = {**fields, **{alias: fields[name] for alias, name in aliases.items()}}
        self.aliases = aliases
        # Where unknown fields are ignored, a wrapped value would pass for an empty one.
        self.hides_wrapper = ignores_extra and bool(fields) and "arguments" not in fields
        self.required = dict.fromkeys(required).keys()
        self.extra = extra
        self.keys = keys
        self.wrappers = wrappers.difference(fields) if fields or extra is None else frozenset()
        self.wanted = f"a JSON object with the fields {', '.join(fields)}" if fields else "a JSON object"

    def tags(self) -> dict[str, str]:
        return {name: node.tag for name, node in self.fields.items() if node.tag is not None}

    def lacks(self, value: dict[Any, Any]) -> bool:
        keys = value.keys()
        return not (self.required <= keys or self.aliases or self.keys or keys.isdisjoint(self.fields.keys()))

    def read(self, value: Any, run: Run) -> Outcome:
        if type(value) is not dict or (self.hides_wrapper and _is_wrapped(value)):
            return self.refuse(value)
        if self.keys and (renamed := self._keys(self.keys, value, run)):
            return renamed
        fields, extra = self.fields, self.extra
        fixes: list[tuple[Any, Fixed]] = []
        failures: list[tuple[Any, Failed]] = []
        mended = value
        for key, item in value.items():
            node = fields.get(key, extra)
            if node is None:
                outcome: Outcome = Failed("is not a known field", known=fields)
            elif type(item) in node.exact or (outcome := node.mend(item, run)) is None:
                continue
            if mended is value:
                mended = value.copy()
            if isinstance(outcome, Fixed):
                fixes.append((key, outcome))
                mended[key] = outcome.value
            elif (item is None or item == "null") and key in fields and self.aliases.get(key, key) not in self.required:
                fixes.append((key, Fixed(ABSENT, "null-for-default", item)))
                del mended[key]
            elif outcome is not None:
                failures.append((key, outcome))
                if len(failures) == MAX_PROBLEMS:
                    break
        for key in self.required:
            if key not in value and not self._has_alias(key, value):
                failures.append((key, self._missing(key)))
        if failures:
            return Failed("", parts=failures)
        if not fixes:
            return None
        return self.refuse(value) if self.hides_wrapper and _is_wrapped(mended) else Fixed(mended, None, value, fixes)

    def unwrap(self, value: dict[Any, Any]) -> Any:
        return super().unwrap(value) if value.keys().isdisjoint(self.fields) else UNREADABLE

    def _has_alias(self, key: str, value: dict[Any, Any]) -> bool:
        return any(name == key and alias in value for alias, name in self.aliases.items())

    def _missing(self, key: str) -> Failed:
        return Failed(f"is missing. Send {self.fields.get(key, Node()).wanted}")

    def _keys(self, node: Node, value: dict[Any, Any], run: Run) -> Outcome:
        """Keys are always text in JSON, so a quoted number is right. Other spellings are mended like values."""
        renamed: dict[Any, Any] = {}
        seen = set()
        for key, item in value.items():
            outcome = node.mend(key, run)
            if isinstance(outcome, Failed):
                return Failed(f"That is one of its keys. {outcome.message}", key)
            meaning = outcome.value if outcome else key
            if isinstance(meaning, list | dict):
                return Failed("That is one of its keys, and JSON has no way to write such a key", key)
            if meaning in seen:
                return Failed("Another of its keys means the same. Send each key once", key)
            seen.add(meaning)
            renamed[key if outcome is None or outcome.rule == "quoted-scalar" else meaning] = item
        return None if renamed.keys() == value.keys() else after("key-format", value, renamed, self.read(renamed, run))
