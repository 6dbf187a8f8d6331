"""What mending a value gives: None if it was valid, else a tree of repairs or of problems.

The trees hold no paths, so that one outcome can serve wherever its value stands. Paths are added once, at the end.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypedDict

from ..errors import closest
from .literals import Spelled, decode
from .refusal import ABSENT, MAX_PROBLEMS, Problem, join

Repair = TypedDict("Repair", {"path": str, "rule": str, "from": Any})

# Where a union offers several readings, the least inventive wins. Two of the same rank are ambiguous.
_RANKS = {
    None: 0,
    "float-for-int": 1,
    "json-text": 1,
    "quoted-scalar": 1,
    "wrapper": 3,
    "list-for-single": 3,
    "single-for-list": 3,
}
_OTHER_RANK = 2


class Fixed:
    """`source` became `value`, by `rule` and by the repairs of its parts. A part whose key is None is a next step."""

    __slots__ = ("parts", "rule", "source", "value")

    def __init__(self, value: Any, rule: str | None, source: Any, parts: Sequence[tuple[Any, "Fixed"]] = ()) -> None:
        self.value = value
        self.rule = rule
        self.source = source
        self.parts = parts

    def steps(self) -> list[str | None]:
        """The rules that were applied to the value as a whole."""
        if self.parts and self.parts[0][0] is None:
            return [self.rule, *self.parts[0][1].steps()]
        return [self.rule]

    def rank(self) -> int:
        return max(_RANKS.get(rule, _OTHER_RANK) for rule in self.steps())

    def repairs(self, path: str, found: list[Repair], most: float) -> list[Repair]:
        """Add this value's repairs to `found`, until that holds `most`."""
        if self.rule:
            found.append({"path": path, "rule": self.rule, "from": self.source})
        for key, part in self.parts:
            if len(found) >= most:
                break
            place = key if not path and type(key) is str else join(path, key)
            if part.parts:
                part.repairs(place, found, most)
            elif part.rule:
                found.append({"path": place, "rule": part.rule, "from": part.source})
        return found


class Failed:
    """A value with no reading: what to send instead, or else which of its parts failed."""

    __slots__ = ("known", "message", "parts", "value")

    def __init__(
        self,
        message: str,
        value: Any = ABSENT,
        parts: Sequence[tuple[Any, "Failed"]] = (),
        known: Collection[str] | None = None,
    ) -> None:
        self.message = message
        self.value = value
        self.parts = parts
        self.known = known

    def problems(self, path: str = "", name: Any = None) -> list[Problem]:
        if self.known is not None:
            meant = closest(str(name), self.known)
            hint = f"Did you mean {meant}? " if meant else ""
            fields = f"The fields are {', '.join(self.known)}" if self.known else "There are none"
            return [Problem(path, f"{self.message}. {hint}{fields}", meant=meant)]
        if not self.parts:
            return [Problem(path, self.message, self.value)]
        found: list[Problem] = []
        for key, part in self.parts:
            if len(found) < MAX_PROBLEMS:
                found += part.problems(join(path, key), key)
        return found


class WrongTag(Failed):
    """A field that can have one value only has another, so its object is probably of another kind."""

    __slots__ = ()


Outcome = Fixed | Failed | None


def after(rule: str, source: Any, step: Any, outcome: Outcome) -> Fixed | Failed:
    """The outcome of turning `source` into `step` by a rule, given the outcome of mending `step`."""
    if outcome is None:
        return Fixed(step, rule, source)
    return outcome if isinstance(outcome, Failed) else Fixed(outcome.value, rule, source, [(None, outcome)])


def same(one: Any, other: Any) -> bool:
    """Equality as JSON sees it: true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


class Run:
    """The work already done on one value, without which unions of recursive types take exponential time."""

    __slots__ = ("decoded", "mended")

    def __init__(self) -> None:
        self.decoded: dict[str, Any] = {}
        self.mended: dict[tuple[int, int], tuple[Any, Outcome]] = {}

    def decode(self, text: str) -> Any:
        if text not in self.decoded:
            self.decoded[text] = decode(text)
        return self.decoded[text]

    def with_plain_floats(self, value: Any) -> Any:
        """The value with no `Spelled` left in it."""
        kind = type(value)
        if kind is list:
            return [item if type(item) in (str, int) else self.with_plain_floats(item) for item in value]
        if kind is dict:
            return {key: self.with_plain_floats(item) for key, item in value.items()}
        return float(value) if kind is Spelled else value
