"""The decorator, and the life of one call."""

import asyncio
import contextvars
import functools
import inspect
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping
from types import CoroutineType
from typing import Any, overload

from ibm_watsonx_orchestrate.agent_builder.connections import ExpectedCredentials
from ibm_watsonx_orchestrate.agent_builder.tools import PythonTool, ToolPermission, tool
from ibm_watsonx_orchestrate.agent_builder.tools.python_tool import ToolResponse

from ..errors import DefinitionError, closest
from ..events import Call, Source, current_call
from .arguments import Arguments, as_run
from .signature import ToolFunction

_OWN_OPTIONS = ("domain", "connections", "redact")


class ObservableTool(PythonTool):  # type: ignore[misc]
    """A `PythonTool` whose `fn` repairs its arguments and writes its trace."""

    fn: Callable[..., Any]
    function: ToolFunction
    source: Source
    _spec: Any

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # IBM's version builds the whole spec to find the run's name, which costs each cold start 11 ms.
        if args:
            kwargs = self.function.by_name(args, kwargs)
        run = None
        if name := self.function.run_parameter:
            run = kwargs[name] = as_run(kwargs.get(name))
        result = self.fn(**kwargs)
        if type(result) is CoroutineType:
            result = _wait_for(result)
        return ToolResponse(result, None if run is None else run.get_context_updates())

    @functools.cached_property
    def arguments(self) -> Arguments:
        declared = (self.input_schema, self.dynamic_input_schema if self.enable_dynamic_input_schema else None)
        return Arguments(self.function, filter(None, declared))

    @property
    def __tool_spec__(self) -> Any:
        if self._spec is None:
            from .spec import build_spec

            self.arguments  # noqa: B018 - a type that no model can send is better found now than at the first call
            self._spec = build_spec(self, self.function)
        return self._spec


def _observed(made: ObservableTool, fn: Callable[..., Any]) -> Callable[..., Any]:
    source = made.source

    def observed(*args: Any, **kwargs: Any) -> Any:
        token = current_call.set(call := Call(source))
        try:
            result = fn(**made.arguments.admit(args, kwargs, call))
            if type(result) is CoroutineType:  # another decorator has hidden that the function is async
                result = _wait_for(result)
        except BaseException as error:
            _fail(call, error)
            raise
        finally:
            current_call.reset(token)
        call.complete(result)
        return result

    async def observed_async(*args: Any, **kwargs: Any) -> Any:
        token = current_call.set(call := Call(source))
        try:
            result = await fn(**made.arguments.admit(args, kwargs, call))
        except BaseException as error:
            _fail(call, error)
            raise
        finally:
            current_call.reset(token)
        call.complete(result)
        return result

    return functools.wraps(fn)(observed_async if inspect.iscoroutinefunction(fn) else observed)


def _fail(call: Call, error: BaseException) -> None:
    """Record what ended a call. An exit is raised as an error, since the process serves other calls too."""
    if isinstance(error, SystemExit):
        from ..exits import error_for

        call.fail(failure := error_for(error))
        raise failure.with_traceback(error.__traceback__) from None
    call.fail(error)


def _wait_for(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine for a synchronous caller, which the platform is, keeping the current call."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(coroutine)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, lambda: asyncio.run(coroutine)).result()


@overload
def observable_tool(fn: Callable[..., Any], /, **options: Any) -> ObservableTool: ...
@overload
def observable_tool(
    *,
    name: str | None = None,
    description: str | None = None,
    permission: str = ...,
    domain: str | None = None,
    connections: Iterable[str] = (),
    redact: Iterable[str] = (),
    **options: Any,
) -> Callable[[Callable[..., Any]], ObservableTool]: ...
def observable_tool(fn: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """IBM's `@tool`, with arguments repaired to their annotations and each call traced.

    Args:
        fn: The function, when the decorator is used bare.
        **options: Every option of `@tool`, and three more. `domain` groups tools in the trace. `connections` are the
            app ids that the tool needs. `redact` names further fields to hide in its events.
    """
    scope = _local_names()
    if fn is None:
        return lambda fn: _make(fn, dict(options), scope)
    return _make(fn, options, scope)


def _local_names() -> Mapping[str, Any]:
    """The decorating function's own names, which annotations in quotes may use."""
    frame = sys._getframe(2)
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)


def _make(fn: Callable[..., Any], options: dict[str, Any], scope: Mapping[str, Any]) -> ObservableTool:
    if isinstance(fn, PythonTool):
        raise DefinitionError("@observable_tool takes the place of @tool. Remove @tool from this function.")
    if not callable(fn) or not hasattr(fn, "__name__"):
        raise DefinitionError('@observable_tool goes on a function, and takes its options by keyword: name="...".')
    described = options.get("input_schema") is not None
    function = ToolFunction(fn, scope, dynamic=bool(options.get("enable_dynamic_input_schema")), described=described)
    domain, connections, redact = (options.pop(option, None) for option in _OWN_OPTIONS)
    connections = _names(connections)
    _check_options(function, options)
    # IBM's default is read_only, which would pass a password reset off as harmless.
    options["permission"] = ToolPermission(options.get("permission", "read_write"))

    made: ObservableTool = tool(**options)(fn)
    # Changing the class keeps IBM's own handling of every option, and its register of tools.
    made.__class__ = ObservableTool
    expected = [credentials.app_id for credentials in made.expected_credentials]
    if undeclared := [app_id for app_id in connections if app_id not in expected]:
        # No types means any type. IBM's import then insists on the matching --app-id.
        made.expected_credentials += [ExpectedCredentials(app_id=app_id, type=[]) for app_id in undeclared]
    made.function = function
    made.source = Source(
        made.name or fn.__name__,
        kind="python",
        domain=None if domain is None else str(domain),
        connections=expected + undeclared,
        redact=_names(redact),
    )
    made.fn = _observed(made, fn)
    return made


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def _check_options(function: ToolFunction, options: Mapping[str, Any]) -> None:
    known = [*tool.__kwdefaults__, *_OWN_OPTIONS]
    for option in options:
        if option not in known:
            meant = closest(option, known)
            raise function.mistake(f"there is no option {option}" + (f". The closest is {meant}" if meant else ""))
    name = options.get("name") or function.fn.__name__
    if not re.fullmatch(r"\w+", name):
        raise function.mistake(f"the platform refuses the name {name!r}. Use only letters, digits and underscores")
    if not (options.get("description") or function.fn.__doc__ or "").strip():
        raise function.mistake("it has no docstring, and the model chooses tools by it. Say what it does and when")
    permissions = [permission.value for permission in ToolPermission]
    if options.get("permission", permissions[0]) not in permissions:
        raise function.mistake(f"permission must be one of {', '.join(permissions)}")
