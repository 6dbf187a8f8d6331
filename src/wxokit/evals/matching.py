"""Compares the calls that an agent made in a turn with those that its scenario expects."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wxokit.project.scenario_parts import ANYTHING, Json, Scenario, Step
from wxokit.runtime.coercion.outcomes import same
from wxokit.sandbox.conversation import Made

from .expectations import brief, unmet

_ABSENT: Any = object()


def mismatches(step: Step, made: Made, *, by_meaning: bool = False) -> list[str]:
    """How a call's arguments differ from a step's. What the tool would repair, or fill with a default, is the same.

    With `by_meaning`, `"true"` is `true` even to a tool that repairs nothing.
    """
    entry = made.entry
    if entry is None:
        return list(_compare(step.arguments, made.arguments, {}, step, step.rules, ""))
    read = entry.repaired if entry.tool.observable or by_meaning else entry.flat
    rules = {entry.flat_name(name): rule for name, rule in step.rules.items()}
    return list(_compare(read(step.arguments), read(made.arguments), {"properties": entry.fields}, step, rules, ""))


def _compare(expected: Json, actual: Json, schema: Json, step: Step, rules: dict[str, str], at: str) -> Iterator[str]:
    for name in expected | ({} if step.is_partial else actual):
        path, field = at + name, schema.get("properties", {}).get(name, {})
        default = field.get("default", _ABSENT)
        wanted, sent, rule = expected.get(name, default), actual.get(name, default), rules.get(path)
        if rule == "ignore" or wanted == ANYTHING or (rule == "optional" and name not in actual):
            continue
        if wanted is _ABSENT:
            yield from [f"{path}: was not expected, got {brief(sent)}"] if sent is not None else []
        elif sent is _ABSENT:
            yield from [f"{path}: expected {brief(wanted)}, but it was left out"] if wanted is not None else []
        elif isinstance(wanted, dict) and isinstance(sent, dict):
            yield from _compare(wanted, sent, field, step, rules, f"{path}.")
        elif not (_loosely(wanted) == _loosely(sent) if rule == "fuzzy" else _is_like(wanted, sent)):
            yield f"{path}: expected {brief(wanted)}, got {brief(sent)}{' by default' * (name not in actual)}"


def _is_like(wanted: Any, sent: Any) -> bool:
    if isinstance(wanted, list) and isinstance(sent, list):
        return len(wanted) == len(sent) and all(map(_is_like, wanted, sent))
    if isinstance(wanted, dict) and isinstance(sent, dict):
        return wanted.keys() == sent.keys() and all(_is_like(wanted[name], sent[name]) for name in wanted)
    return wanted == ANYTHING or same(wanted, sent)


def _loosely(value: Any) -> str:
    return " ".join((value if isinstance(value, str) else json.dumps(value, sort_keys=True)).casefold().split())


def fits(step: Step, made: Made, *, by_meaning: bool = False) -> bool:
    return step.tool == made.tool and not mismatches(step, made, by_meaning=by_meaning)


def _unmet(step: Step, made: Made) -> Iterator[str]:
    """A refusal that the tool had no part in proves nothing about the tool."""
    if made.entry is None and not made.is_hand_off:
        return iter([made.outcome.error or ""])
    return unmet(step.expect, made.outcome)


class Comparison:
    """Pairs each call that was made with the expected one that it is. `missing` are the places of those left over."""

    def __init__(self, scenario: Scenario, expected: Sequence[Step], calls: Sequence[Made]) -> None:
        self._scenario = scenario
        self._expected = expected
        self._calls = calls
        self._fitting = [[n for n, step in enumerate(expected) if fits(step, made)] for made in calls]
        self._made = {index for fitting in self._fitting for index in fitting}
        self._pairs: dict[int, int] = {}
        for place in range(len(calls)):
            self._pair(place, set())
        self._prefer_those_that_pass()
        self.missing = [n for n in range(len(expected)) if n not in self._pairs.values()]

    def _pair(self, place: int, tried: set[int]) -> bool:
        """Where a loose expectation has taken the only call that a strict one fits, they trade."""
        holders = {index: other for other, index in self._pairs.items()}
        for index in sorted(self._fitting[place], key=lambda index: index in holders):
            # A call that was never made is missing, which does not put those after it out of order.
            earlier = self._expected[index].after & self._made
            is_due = all(holders.get(before, place) < place for before in earlier)
            is_free = index not in holders or not any(index in step.after for step in self._expected)
            if index not in tried and is_due and is_free:
                tried.add(index)
                if index not in holders or self._pair(holders[index], tried):
                    self._pairs[place] = index
                    return True
        return False

    def _prefer_those_that_pass(self) -> None:
        """An agent may poll. Of the calls that it is free to repeat, the one that meets the expectation counts."""
        for place, index in list(self._pairs.items()):
            step = self._expected[index]
            if self._is_tolerated(self._calls[place]) and any(unmet(step.expect, self._calls[place].outcome)):
                followers = [other for other, n in self._pairs.items() if index in self._expected[n].after]
                for later in range(place + 1, min(followers, default=len(self._calls))):
                    is_spare = later not in self._pairs and index in self._fitting[later]
                    if is_spare and not any(unmet(step.expect, self._calls[later].outcome)):
                        self._pairs[later] = self._pairs.pop(place)
                        break

    def _is_tolerated(self, made: Made) -> bool:
        is_harmless = made.is_hand_off or (made.entry is not None and made.entry.is_read_only)
        return is_harmless or any(fits(step, made) for step in self._scenario.allow)

    def problems(self, where: str) -> Iterator[str]:
        """`where` is the turn's place in its file."""
        spare = {place: made for place, made in enumerate(self._calls) if place not in self._pairs}
        for made in self._calls:
            if rule := next((step for step in self._scenario.forbid if fits(step, made, by_meaning=True)), None):
                yield f"{rule.where}: {made.tool}: the call is forbidden"
        for place, index in self._pairs.items():
            step = self._expected[index]
            yield from (f"{step.where}: {step.tool}: {each}" for each in _unmet(step, self._calls[place]))
        for index in self.missing:
            yield from self._explain(self._expected[index], spare)
        for made in spare.values():
            if not self._is_tolerated(made):
                failure = made.outcome.failure
                why = f". {failure.message}" if failure and made.entry is None else ", and it is not read-only"
                yield f"{where}: {made.tool}: the call was not expected{why}"

    def notes(self) -> Iterator[str]:
        """A call that does no harm may fail, and the answer need not show it."""
        for place, made in enumerate(self._calls):
            if place not in self._pairs and made.outcome.failure and self._is_tolerated(made):
                yield f"{made.tool} {made.outcome.status}, which is not held against it: {brief(made.outcome.error)}"

    def _explain(self, step: Step, spare: dict[int, Made]) -> Iterator[str]:
        """Why no call is this one. The nearest is taken out of `spare`, so that it is not blamed twice."""
        near = {place: mismatches(step, made) for place, made in spare.items() if made.tool == step.tool}
        if not near:
            yield f"{step.where}: {step.tool}: was not called"
            return
        nearest = min(near, key=lambda place: len(near[place]))
        del spare[nearest]
        first = ", ".join(dict.fromkeys(self._expected[n].tool for n in sorted(step.after)))
        for each in [f"args.{line}" for line in near[nearest]] or [f"order: expected it after {first}"]:
            yield f"{step.where}: {step.tool}: {each}"

    def diff(self, clean: Callable[[Json], Json]) -> list[str]:
        """`-` was expected and not made, `+` was made and not expected, and `~` was too, but does no harm."""
        lines, missing = [], list(self.missing)

        def add_missing(before: int) -> None:
            while missing and missing[0] < before:
                step = self._expected[missing.pop(0)]
                lines.append(f"- {step.tool} {brief(clean(step.arguments))}")

        for place, made in enumerate(self._calls):
            namesake = next((n + 1 for n in missing if self._expected[n].tool == made.tool), 0)
            add_missing(self._pairs.get(place, namesake))
            mark = " " if place in self._pairs else "~" if self._is_tolerated(made) and not namesake else "+"
            lines.append(f"{mark} {made.tool} {brief(clean(made.arguments))}")
        add_missing(len(self._expected))
        return lines
