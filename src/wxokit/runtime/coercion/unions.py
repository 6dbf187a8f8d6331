"""The node for unions."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from .node import Node, is_null_text
from .outcomes import Failed, Fixed, Outcome, Run, WrongTag, same
from .scalars import Null


class Union(Node):
    """A value that is valid for any branch stays as it is. Otherwise one branch must offer the plainest reading."""

    def __init__(self, branches: Sequence[tuple[Node, Mapping[str, Any]]]) -> None:
        self.branches = [node for node, _ in branches]
        self.real = [node for node in self.branches if not isinstance(node, Null)]
        # One node may stand for several branches, each with constraints of its own.
        self.rules: dict[Node, list[Mapping[str, Any]]] = {}
        for node, rules in branches:
            self.rules.setdefault(node, []).append(rules)
        free = [node for node, rules in branches if _BOUNDS.keys().isdisjoint(rules)]
        for node in free:
            self.rules.pop(node, None)
        self.exact = frozenset[type]().union(*(node.exact for node in free))
        self.texts = frozenset[str]().union(*(node.texts for node in free))
        self.takes_text = any(node.takes_text for node in self.real)
        self.wanted = ", or ".join(dict.fromkeys(node.wanted for node, _ in branches))

    @cached_property
    def _tagged(self) -> tuple[str, dict[str, list[Node]]]:
        """The field that tells most branches apart, and those that each of its values leaves."""
        tags = {each: each.tags() for each in self.branches}
        names = [name for own in tags.values() for name in own]
        field = max(dict.fromkeys(names), key=names.count, default="")
        untagged = [node for node, own in tags.items() if field not in own]
        left: dict[str, list[Node]] = {}
        for node, own in tags.items():
            if field in own:
                left.setdefault(own[field], untagged.copy()).append(node)
        return field, left

    def likely(self, value: Any) -> list[Node]:
        """The branches, less those that an object's tag or a missing field rules out. Some are always left."""
        if type(value) is not dict:
            return self.branches
        field, left = self._tagged
        tagged = left.get(tag, self.branches) if type(tag := value.get(field)) is str else self.branches
        return [node for node in tagged if not node.lacks(value)] or tagged

    def mend(self, value: Any, run: Run) -> Outcome:
        kind = type(value)
        if kind in self.exact or (kind is str and value in self.texts):
            return None
        # Constraints only choose between branches. With nothing to choose, validation reports them in better words.
        choosing = len(self.real) > 1 or is_null_text(value)
        readings: list[Fixed] = []
        failures: dict[Node, Failed] = {}
        for node in (likely := self.likely(value)):
            outcome = node.mend(value, run)
            if isinstance(outcome, Failed):
                failures[node] = outcome
            elif not (choosing and node in self.rules) or any(
                _obeys(outcome.value if outcome else value, rules) for rules in self.rules[node]
            ):
                if outcome is None:
                    return None
                readings.append(outcome)
        if len(readings) == 1:
            return readings[0]
        if not readings:
            if len(self.real) == 1 and self.real[0] in failures:
                return failures[self.real[0]]
            # The nearest branch may be one that was ruled out.
            tried = set(likely)
            outcomes = (failures.get(node) if node in tried else node.mend(value, run) for node in self.real)
            near = [each for each in outcomes if isinstance(each, Failed) and each.parts]
            return min(near, key=_distance) if near else Failed(f"Send {self.wanted}", value)
        best = min(readings, key=Fixed.rank)
        if any(
            other is not best and other.rank() == best.rank() and not same(other.value, best.value)
            for other in readings
        ):
            return Failed(f"It has more than one reading. Send {self.wanted}", value)
        return best


def _distance(failure: Failed) -> tuple[bool, int]:
    """How far a value is from a branch. One whose tag it does not bear is the farthest."""
    return any(type(part) is WrongTag for _, part in failure.parts), len(failure.parts)


_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool]]] = {
    "minimum": ((int, float), lambda value, bound: value >= bound),
    "maximum": ((int, float), lambda value, bound: value <= bound),
    "exclusiveMinimum": ((int, float), lambda value, bound: isinstance(bound, bool) or value > bound),
    "exclusiveMaximum": ((int, float), lambda value, bound: isinstance(bound, bool) or value < bound),
    "minLength": ((str,), lambda value, bound: len(value) >= bound),
    "maxLength": ((str,), lambda value, bound: len(value) <= bound),
    "minItems": ((list,), lambda value, bound: len(value) >= bound),
    "maxItems": ((list,), lambda value, bound: len(value) <= bound),
    "pattern": ((str,), lambda value, pattern: bool(pattern(value))),
    # A URL, a file or an address is not plain text: "null" is none of them.
    "format": ((str,), lambda value, name: name == "password" or not is_null_text(value)),
}


def _obeys(value: Any, schema: Mapping[str, Any]) -> bool:
    try:
        return all(
            holds(value, schema[keyword])
            for keyword, (types, holds) in _BOUNDS.items()
            if keyword in schema and isinstance(value, types)
        )
    except (re.error, TypeError):  # a pattern in another dialect, or a malformed bound
        return True
