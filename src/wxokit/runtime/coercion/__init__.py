"""Repairs a model's arguments against a JSON Schema, where they have exactly one reading."""

import gc
import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import Any

from .compiler import Compiler, Matcher, search_with_re
from .limits import checked_size, is_slight
from .outcomes import Failed, Repair, Run
from .refusal import Problem, Refusal

__all__ = ["Coercer", "Problem", "Refusal", "Repair", "repair"]

_LARGE = 100_000


class Coercer:
    """A schema, compiled once.

    It settles types and shapes. Constraints such as `minimum` are left to the validation that follows it.
    `validators` are the author's own input validators, which the schema refers to by position in `x-validator`.
    `gates` holds the nodes that it numbers in `x-gate`. `matcher` compiles the patterns that choose a union's branch.
    """

    def __init__(
        self,
        schema: Mapping[str, Any] | bool,
        validators: Sequence[Callable[[Any], Any]] = (),
        matcher: Matcher = search_with_re,
    ) -> None:
        compiler = Compiler(schema, validators, matcher)
        self._root = compiler.compile()
        self.gates = compiler.gates

    def takes_any(self, kind: type) -> bool:
        """Whether every value of a type is valid."""
        return kind in self._root.exact

    def repair(self, value: Any, most: float = inf) -> tuple[Any, list[Repair]]:
        """Every repair is made, and the first `most` are listed."""
        # Outcomes are no garbage while they grow, and searching them again and again makes time grow faster than size.
        if pauses := not is_slight(value) and checked_size(value) > _LARGE and gc.isenabled():
            gc.disable()
        run = Run()
        try:
            outcome = self._root.mend(value, run)
        except RecursionError:
            raise Refusal([Problem("", "is nested too deeply. Send flatter data")]) from None
        finally:
            if pauses:
                gc.enable()
        if outcome is None:
            return value, []
        if isinstance(outcome, Failed):
            raise Refusal(outcome.problems())
        repaired = outcome.value
        if run.decoded:
            repaired = run.with_plain_floats(repaired)
            checked_size(repaired)
        return repaired, outcome.repairs("", [], most)


@lru_cache(maxsize=256)
def _compiled(schema: str) -> Coercer:
    return Coercer(json.loads(schema))


def repair(json_schema: Mapping[str, Any] | bool, value: Any) -> tuple[Any, list[Repair]]:
    """The value as the schema wants it, and the repairs that this took. The input is never changed.

    Raises:
        Refusal: The value has no reading, or more than one.
        ValueError: The schema is malformed.
    """
    return _compiled(json.dumps(json_schema, default=str)).repair(value)
