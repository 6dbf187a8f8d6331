"""From what a model sent to what the function's annotations promise."""

from collections.abc import Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any

from ibm_watsonx_orchestrate.agent_builder.tools.types import WXOFile, WXOUser
from ibm_watsonx_orchestrate.run.context import AgentRun
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from ..coercion import Refusal
from ..errors import ToolError
from ..events import REPAIRS_WANTED, Call
from ..redaction import field_names
from ..schemas import Description, secret_fields
from ..validation import coercer_for, problems_in, validator_for
from .signature import ToolFunction, with_signature


def _mend_reference_types() -> None:
    """Let pydantic validate `WXOFile` and `WXOUser`, which in ADK 2.19.1 it never can.

    They register `validate(value)` as a validator that is called with a handler too. The function is changed in place,
    since the author's models may hold it already.
    """

    def validate(cls: Any, value: Any, handler: Any = None) -> Any:
        if not isinstance(value, str):
            raise ValueError("Send the reference as text")
        return cls(value)

    for broken in (WXOFile.validate.__func__, WXOUser.validate.__func__):
        if broken.__code__.co_argcount == 2:
            broken.__code__, broken.__defaults__ = validate.__code__, validate.__defaults__


_mend_reference_types()


class Arguments:
    """Repairs, records and validates one tool's arguments.

    `declared` holds the schemas that the author wrote by hand. They speak for parameters that have no annotation.
    """

    def __init__(self, function: ToolFunction, declared: Iterable[Any]) -> None:
        parameters = function.signature.parameters
        self._run = function.run_parameter
        self._by_name = function.by_name
        signature = Signature([parameter for name, parameter in parameters.items() if name != self._run])
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(with_signature(lambda: None, signature))
            description = Description(adapter)
        except PydanticUserError as error:
            reason = error.message.splitlines()[0].split(". Set ")[0].rstrip(".")
            raise function.mistake(f"a model cannot send one of its parameters as JSON. {reason}") from None
        self.adapter, schema = adapter, description.schema
        for body in declared:
            for name, field in (body.properties or {}).items():
                if name not in parameters or parameters[name].annotation is Parameter.empty:
                    schema["properties"][name] = field.model_dump(mode="json", exclude_none=True)
            required = [*schema.get("required", ()), *(body.required or ())]
            schema["required"] = [name for name in required if name != self._run]
        self._coercer = coercer_for(description)
        self._validate = validator_for(_without_call(adapter.core_schema), description, self._coercer)
        self._secret_names = field_names(secret_fields(schema, schema.get("$defs", {})))

    def admit(self, args: tuple[Any, ...], sent: dict[str, Any], call: Call) -> dict[str, Any]:
        """Start the call, and give the keywords for the function or raise a `Refusal`."""
        if args:
            sent = self._by_name(args, sent)
        if self._secret_names:
            call.redactor.names |= self._secret_names
        run = as_run(sent.pop(self._run, None)) if self._run else None
        try:
            repaired, repairs = self._coercer.repair(sent, REPAIRS_WANTED)
        except Refusal as refusal:
            problems = refusal.problems
        else:
            call.start(repaired, repairs)
            try:
                # Types are settled by now. Strictness would only refuse JSON's spelling of dates, enums and tuples.
                keywords: dict[str, Any] = self._validate(repaired, strict=False)[1]
            except ValidationError as error:
                problems = problems_in(error)
            except ToolError as error:  # from the author's validator
                call.refusal = error
                raise
            else:
                if self._run:
                    keywords[self._run] = run
                return keywords
        raise call.refuse(sent, problems)


def _without_call(schema: Any) -> Any:
    """A function's core schema calls it. This one gives its positional arguments and its keywords."""
    if schema["type"] == "definitions":
        return schema | {"schema": _without_call(schema["schema"])}
    return schema["arguments_schema"]


def as_run(value: object) -> Any:
    """The platform's context as an `AgentRun`. The ADK leaves an empty one as a dict, and loses the writes to it."""
    if isinstance(value, AgentRun):
        return value
    fields = dict(value) if isinstance(value, Mapping) else {}
    if not isinstance(fields.get("request_context", {}), Mapping):
        del fields["request_context"]
    return AgentRun(**fields) if fields.keys() & AgentRun.model_fields.keys() else AgentRun(request_context=fields)
