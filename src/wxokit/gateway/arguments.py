"""From what a model sent to what the upstream's JSON Schema promises."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs

from wxokit.openapi.document import Json, mapping, sequence
from wxokit.runtime.coercion import Coercer, Problem, Refusal
from wxokit.runtime.coercion.refusal import MAX_PROBLEMS, join
from wxokit.runtime.events import REPAIRS_WANTED, Call
from wxokit.runtime.schemas import pattern_matcher

from .schemas import UNKNOWN_TYPE, faults

# Patterns and formats are left to the upstream, since each engine reads them in its own way.
_BOUNDS = {
    "minimum": "Send {} or more",
    "maximum": "Send {} or less",
    "exclusiveMinimum": "Send more than {}",
    "exclusiveMaximum": "Send less than {}",
    "minLength": "Send at least {} characters",
    "maxLength": "Send at most {} characters",
    "minItems": "Send at least {} items",
    "maxItems": "Send at most {} items",
}
_OPENERS = frozenset(
    {"additionalProperties", "patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "$ref"}
    | {"if", "dependentSchemas", "dependencies"}
)


class Arguments:
    """Repairs, records and checks one tool's arguments. `mended` is `schema` as the model is told it."""

    def __init__(self, schema: Json, mended: Json) -> None:
        try:
            self._coercer = Coercer(_closed(mended if UNKNOWN_TYPE in faults(schema) else schema), matcher=_matcher)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            # The upstream's own is malformed, or refers to something that it does not hold.
            self._coercer = Coercer(_closed(mended), matcher=_matcher)
        self._validator = None
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            self._validator = jsonschema_rs.validator_for(schema, validate_formats=False, offline=True)

    def admit(self, sent: Json, call: Call) -> Json:
        """Start the call, and give the arguments for the upstream or raise a `Refusal`."""
        try:
            repaired, repairs = self._coercer.repair(sent, REPAIRS_WANTED)
        except Refusal as refusal:
            raise call.refuse(sent, refusal.problems) from None
        call.start(repaired, repairs)
        errors = self._validator.iter_errors(repaired) if self._validator else ()
        if problems := list(islice(_out_of_bounds(errors), MAX_PROBLEMS)):
            raise call.refuse(sent, problems)
        return dict(repaired)


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[str], object]:
    try:
        return pattern_matcher(pattern)
    except re.error:
        return lambda text: True


def _closed(schema: Json) -> Json:
    """Unknown arguments are refused unless the schema speaks of them. Most servers would drop them in silence."""
    if not mapping(schema.get("properties")) or not _OPENERS.isdisjoint(schema):
        return schema
    undescribed = dict.fromkeys(sequence(schema.get("required")), True)
    return schema | {"properties": undescribed | schema["properties"], "additionalProperties": False}


def _out_of_bounds(errors: Iterable[Any]) -> Iterator[Problem]:
    for error in errors:
        if error.kind.name in _BOUNDS:
            path = ""
            for key in error.instance_path:
                path = join(path, key)
            yield Problem(path, _BOUNDS[error.kind.name].format(error.kind.limit), error.instance)
        elif error.kind.name == "anyOf":
            # An optional value has one branch of its own type, whose bounds are then the ones that count.
            branches = [
                branch
                for branch in error.kind.context
                if not any(each.kind.name == "type" and each.instance_path == error.instance_path for each in branch)
            ]
            yield from _out_of_bounds(branches[0]) if len(branches) == 1 else ()
