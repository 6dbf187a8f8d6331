"""Intersections, the author's own validators and JSON text."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from math import inf
from typing import Any

from .literals import UNREADABLE
from .node import JSON_TYPES, Node, Typed
from .outcomes import Failed, Fixed, Outcome, Run, same


class AllOf(Node):
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.exact = JSON_TYPES.intersection(*(node.exact for node in nodes))
        self.takes_text = all(node.takes_text for node in nodes)
        self.wanted = nodes[0].wanted

    def mend(self, value: Any, run: Run) -> Outcome:
        steps: list[tuple[None, Fixed]] = []
        for node in self.nodes:
            outcome = node.mend(steps[-1][1].value if steps else value, run)
            if isinstance(outcome, Failed):
                return outcome
            if outcome:
                steps.append((None, outcome))
        if not steps:
            return None
        mended = steps[-1][1].value
        if any(node.mend(mended, run) for node in self.nodes[:-1]):
            return Failed(f"Send {self.wanted}", value)
        return Fixed(mended, None, value, steps)


class Validated(Node):
    """A value that the author's own validator sees first. What that makes sense of is left for it to read."""

    def __init__(self, inner: Node, validator: Callable[[Any], Any]) -> None:
        self.inner = inner
        self.validator = validator
        self.exact = inner.exact
        self.takes_text = inner.takes_text
        self.wanted = inner.wanted

    def mend(self, value: Any, run: Run) -> Outcome:
        ours = self.inner.mend(value, run)
        if ours is None or (isinstance(ours, Fixed) and ours.rule == "json-text"):
            return ours
        copies: dict[int, Any] = {}
        try:
            theirs = self.validator(deepcopy(value, copies))
        except Exception:  # noqa: BLE001 - however it fails, it has no reading of this value
            return ours
        # `deepcopy` keeps the originals alive under the memo's own id.
        theirs = _restored(theirs, {id(copies[id(part)]): part for part in copies.get(id(copies), ())})
        if theirs is value:
            return ours
        rest = self.inner.mend(theirs, run)
        if isinstance(rest, Failed):
            return ours
        # Validation reads a plain quoted scalar as we do. Anything more it would guess at.
        return ours if rest and any(each["rule"] != "quoted-scalar" for each in rest.repairs("", [], inf)) else None


def _restored(value: Any, originals: dict[int, Any]) -> Any:
    """A validator's result, with the original in place of each copy that it left alone, whose outcome is known."""
    if id(value) in originals and same(originals[id(value)], value):
        return originals[id(value)]
    if type(value) is dict:
        return {key: _restored(item, originals) for key, item in value.items()}
    return [_restored(item, originals) for item in value] if type(value) is list else value


class JsonText(Typed):
    """Text that holds JSON of a stated shape."""

    def __init__(self, content: Node) -> None:
        self.content = content
        self.wanted = f"JSON text that holds {content.wanted}"

    def read(self, value: Any, run: Run) -> Outcome:
        held = run.decode(value) if type(value) is str else UNREADABLE
        if held is UNREADABLE:
            return self.refuse(value)
        outcome = self.content.mend(held, run)
        return (
            Fixed(json.dumps(outcome.value), None, value, [(None, outcome)]) if isinstance(outcome, Fixed) else outcome
        )
