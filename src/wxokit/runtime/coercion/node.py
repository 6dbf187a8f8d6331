"""The base of the tree that a schema compiles to, and the repairs that every type shares."""

from typing import Any

from .literals import OPENERS, UNREADABLE, Spelled
from .outcomes import Failed, Outcome, Run, after

JSON_TYPES = frozenset({type(None), bool, int, float, Spelled, str, list, dict})
_TYPE_NAMES = ("string", "integer", "number", "boolean", "array", "object", "str", "int", "float", "bool", "list")
_LABELS = frozenset({"type", "title", "description", "format"})


class Node:
    """Mends values for one schema. This base takes anything."""

    #: Types whose every value is valid. Containers test this first, to save a call.
    exact: frozenset[type] = JSON_TYPES
    #: Keys under which a model wraps a value of this type.
    wrappers: frozenset[str] = frozenset({"value"})
    #: What to send, as it reads after "Send".
    wanted = "any value"
    #: Whether any text is a valid value, so that a comma in it may be its own.
    takes_text = True
    is_scalar = False
    #: Texts that are known to be valid, and the one that it must be, if it has no other value.
    texts: frozenset[str] = frozenset()
    tag: str | None = None

    def tags(self) -> dict[str, str]:
        """An object's fields that can hold one text only."""
        return {}

    def lacks(self, value: dict[Any, Any]) -> bool:
        """Whether a glance shows that an object cannot be mended, for want of a field."""
        # Where no object is wanted, one can only be a wrapper.
        return self.is_scalar and "value" not in value

    def mend(self, value: Any, run: Run) -> Outcome:
        return None


class Typed(Node):
    """A node for one JSON type."""

    exact: frozenset[type] = frozenset()
    takes_text = False

    def read(self, value: Any, run: Run) -> Outcome:
        """Mend a value by this type's own rules."""
        raise NotImplementedError

    def mend(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind in self.exact:
            return None
        if kind not in JSON_TYPES:
            return self._mend_python(value, run)
        outcome = self.read(value, run)
        if type(outcome) is not Failed:
            return outcome
        rule, inner = self.unpack(value, run)
        if inner is UNREADABLE:
            return outcome
        second = self.mend(inner, run)
        return outcome if type(second) is Failed and not second.parts else after(rule, value, inner, second)

    def _mend_python(self, value: Any, run: Run) -> Outcome:
        """Python callers pass models, dates and enums, which validation judges, and other kinds of container."""
        if isinstance(value, dict):
            return self.mend(dict(value), run)
        return self.mend(list(value), run) if type(value) in (tuple, set, frozenset) else None

    def unpack(self, value: Any, run: Run) -> tuple[str, Any]:
        """The value that is packed inside this one, and the rule that takes it out."""
        kind = type(value)
        if kind is str and value.lstrip().startswith(OPENERS):
            return "json-text", run.decode(value)
        if kind is list and len(value) == 1:
            return "list-for-single", value[0]
        return "wrapper", self.unwrap(value) if kind is dict else UNREADABLE

    def unwrap(self, value: dict[Any, Any]) -> Any:
        """The value in `{"value": 19}`, or in an echo of the schema such as `{"type": "integer", "value": 19}`."""
        keys = value.keys() - _LABELS if value.get("type") in _TYPE_NAMES else value.keys()
        return value[key] if len(keys) == 1 and (key := next(iter(keys))) in self.wrappers else UNREADABLE

    def refuse(self, value: Any, reason: str = "") -> Failed:
        return Failed(f"{reason}. Send {self.wanted}" if reason else f"Send {self.wanted}", value)


def is_null_text(value: object) -> bool:
    return type(value) is str and len(value) < 20 and value.strip().lower() in ("", "null", "none", "nil", "undefined")
