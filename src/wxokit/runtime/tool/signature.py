"""A tool function's parameters, checked for what IBM's `@tool` would hide, rename or drop (ADK 2.19.1)."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from ibm_watsonx_orchestrate.run.context import AgentRun
from pydantic.fields import FieldInfo

from ..errors import DefinitionError

_RESERVED = {
    "callbacks": "the ADK hides it from the model",
    "run_manager": "the ADK hides it from the model",
    "args": "the ADK shows it to the model as v__args",
    "kwargs": "the ADK shows it to the model as v__kwargs",
    "model_config": "pydantic takes it for its own configuration",
    "self": "a tool is a plain function, not a method",
    "cls": "a tool is a plain function, not a method",
}


class ToolFunction:
    """The author's function. `scope` holds the local names that its annotations may use."""

    def __init__(self, fn: Callable[..., Any], scope: Mapping[str, Any], *, dynamic: bool, described: bool) -> None:
        self.fn = fn
        self._scope = scope
        self._written = inspect.signature(fn)
        if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
            raise self.mistake("it is a generator, and the platform does not stream. Return a list")
        for parameter in self._written.parameters.values():
            self._check(parameter, dynamic=dynamic, described=described)
        # An annotation may name a class from further down the file. That is resolved on first use.
        with suppress(_Unresolved):
            self.signature  # noqa: B018

    def mistake(self, what: str, error: type[DefinitionError] = DefinitionError) -> DefinitionError:
        return error(f"Tool function {self.fn.__name__}(): {what}.")

    def _check(self, parameter: Parameter, *, dynamic: bool, described: bool) -> None:
        name = parameter.name
        if parameter.kind is Parameter.VAR_KEYWORD:
            if not described and not (dynamic and name == "kwargs"):
                raise self.mistake(
                    f"the ADK would show **{name} to the model as one argument. "
                    "Name each parameter, or write **kwargs with enable_dynamic_input_schema=True"
                )
        elif parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.POSITIONAL_ONLY):
            raise self.mistake(f"{name} is positional, and the platform passes keywords. Make it a named parameter")
        elif described:
            return
        elif name in _RESERVED or name.startswith("_"):
            reason = _RESERVED.get(name, "the ADK hides names that start with an underscore")
            raise self.mistake(f"rename the parameter {name}: {reason}")
        elif parameter.annotation is Parameter.empty:
            raise self.mistake(f"{name} has no type, so the model cannot know what to send. Annotate it: `{name}: str`")

    @cached_property
    def signature(self) -> Signature:
        """The signature with real annotations, and with every parameter passed by keyword."""
        try:
            hints = get_type_hints(self.fn, localns=dict(self._scope), include_extras=True)
        except NameError as error:
            advice = "Define or import it at run time, not under TYPE_CHECKING"
            raise self.mistake(f"an annotation cannot be resolved: {error}. {advice}", _Unresolved) from None
        parameters = []
        for name, parameter in self._written.parameters.items():
            annotation = hints.get(name, Parameter.empty)
            marks = (parameter.default, *(get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()))
            if any(isinstance(mark, FieldInfo) and (mark.alias or mark.validation_alias) for mark in marks):
                raise self.mistake(f"the ADK drops the alias of {name}. Name the parameter as the model should see it")
            kind = Parameter.VAR_KEYWORD if parameter.kind is Parameter.VAR_KEYWORD else Parameter.KEYWORD_ONLY
            # The ADK only finds the run when the annotation is exactly AgentRun.
            parameters.append(parameter.replace(annotation=AgentRun if _is_run(annotation) else annotation, kind=kind))
        if sum(parameter.annotation is AgentRun for parameter in parameters) > 1:
            raise self.mistake("it has two AgentRun parameters, and the platform fills one. Remove the other")
        return Signature(parameters, return_annotation=hints.get("return", Signature.empty))

    @cached_property
    def run_parameter(self) -> str | None:
        return next((name for name, held in self.signature.parameters.items() if held.annotation is AgentRun), None)

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A Python caller's positional arguments as the keywords that the platform would send."""
        named = self._written.bind_partial(*args).arguments
        if twice := named.keys() & kwargs.keys():
            raise TypeError(f"{self.fn.__name__}() got two values for {', '.join(sorted(twice))}")
        return named | kwargs


class _Unresolved(DefinitionError):
    pass


def _is_run(annotation: Any) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _is_run(parts[0])
    if origin in (Union, UnionType):
        return len(parts) == 2 and AgentRun in parts and NoneType in parts
    return annotation is AgentRun


def with_signature(fn: Any, signature: Signature) -> Any:
    """Make a function look, to pydantic and the ADK, as if it had this signature."""
    annotations = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    annotations["return"] = signature.return_annotation
    fn.__signature__ = signature
    fn.__annotations__ = {name: hint for name, hint in annotations.items() if hint is not Signature.empty}
    return fn
