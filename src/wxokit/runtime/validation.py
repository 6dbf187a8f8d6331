"""Pydantic's validation of a repaired value, held to the reading that the coercer chose.

Left alone, pydantic picks a union's branch by its lax rules: `{"id": 7, "amount": -5}` fails as a partial refund and
passes as a full one, without its amount. So each branch gets a gate that admits only what the coercer finds valid
for it. This rebuilds the core schema, and leans on pydantic-core's `_use_prebuilt` to reach inside models.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import CoreSchema, PydanticCustomError, SchemaValidator, core_schema

from .coercion import Coercer, Problem, Refusal
from .coercion.node import Node
from .coercion.outcomes import Failed, Run
from .coercion.refusal import MAX_PROBLEMS, join
from .schemas import Description, pattern_matcher

if TYPE_CHECKING:
    from .coercion.unions import Union

_BRANCH = "wxokit-branch"
_NOT_SCHEMAS = ("metadata", "serialization", "default", "expected", "members", "config")


def coercer_for(description: Description) -> Coercer:
    return Coercer(description.schema, description.validators, pattern_matcher)


def validator_for(schema: CoreSchema, description: Description, coercer: Coercer) -> Callable[..., Any]:
    gates = {id(part): coercer.gates[n] for n, part in enumerate(description.gated) if n in coercer.gates}
    if not gates:
        return SchemaValidator(schema, {}).validate_python
    schema = _with_gates(schema, gates)
    try:
        return SchemaValidator(schema, {}, _use_prebuilt=False).validate_python
    except TypeError:  # pydantic before 2.13, which the ADK allows on the platform
        return SchemaValidator(schema, {}).validate_python


def _with_gates(schema: Any, gates: dict[int, Any]) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(_with_gates(part, gates) for part in schema)
    if type(schema) is not dict:
        return schema
    is_schema = isinstance(schema.get("type"), str)
    copy = {
        key: part if is_schema and key in _NOT_SCHEMAS else _with_gates(part, gates) for key, part in schema.items()
    }
    if node := gates.get(id(schema)):
        if schema["type"] == "union":
            choices = [choice[0] if isinstance(choice, tuple) else choice for choice in copy["choices"]]
            gated = [
                _before(_branch_gate(branch, node), choice)
                for branch, choice in zip(node.branches, choices, strict=True)
            ]
            copy["choices"] = [(choice, _BRANCH) for choice in gated]
        else:
            copy["schema"] = _before(_handler_gate(node), copy["schema"])
    return copy


_before = core_schema.no_info_before_validator_function


def _branch_gate(branch: Node, union: "Union") -> Callable[[Any], Any]:
    def is_anothers(value: Any, likely: list[Node]) -> bool:
        # No branch finds it valid when the author's validator made it, and then that is pydantic's to judge.
        return bool(branch.mend(value, run := Run())) and not all(
            other.mend(value, run) for other in likely if other is not branch
        )

    def admit(value: Any) -> Any:
        if type(value) in branch.exact:
            return value
        likely = union.likely(value)
        if branch not in likely or (len(likely) > 1 and is_anothers(value, likely)):
            raise PydanticCustomError(_BRANCH, "not this branch")
        return value

    return admit


def _handler_gate(node: Any) -> Callable[[Any], Any]:
    """The handler that a wrap validator calls repairs and refuses as the coercer does."""

    def admit(value: Any) -> Any:
        outcome = node.mend(value, Run())
        if isinstance(outcome, Failed):
            raise Refusal(outcome.problems())
        return outcome.value if outcome else value

    return admit


def problems_in(error: ValidationError) -> list[Problem]:
    problems = []
    for detail in [each for each in error.errors(include_url=False) if each["type"] != _BRANCH][:MAX_PROBLEMS]:
        path = ""
        for key in detail["loc"]:
            path = join(path, None if key == _BRANCH else key)
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Refusal):
            problems += [Problem(join(path, each.path or None), each.message, each.value) for each in cause.problems]
        else:
            message = str(cause) if isinstance(cause, Exception) and str(cause) else detail["msg"]
            problems.append(Problem(path, message.rstrip("."), detail["input"]))
    return problems
