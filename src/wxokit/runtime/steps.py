"""`step`: a part of a tool's work, with events and retries of its own. Inside a meta-tool it is also recorded."""

import functools
import inspect
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, overload

from .errors import DefinitionError, ToolError
from .events import Call, Source, current_call

_LONGEST_PAUSE = 60.0


class Recorder(Protocol):
    def perform(self, step: "Step", arguments: inspect.BoundArguments) -> Any:
        """Give the step's recorded result, or run the step and record it."""


#: Set in a meta-tool's own body, and not inside its steps.
current_recorder: ContextVar[Recorder | None] = ContextVar("wxokit_recorder", default=None)
#: Set while this process runs meta-tools.
is_recording = threading.Event()
_current_key: ContextVar[str] = ContextVar("wxokit_idempotency_key")


class Step:
    def __init__(self, fn: Callable[..., Any], name: str, retries: int, pause: float, redact: Iterable[str]) -> None:
        self.fn = fn
        self.name = name
        self.signature = inspect.signature(fn)
        self._retries = retries
        self._pause = pause
        self._redact = [redact] if isinstance(redact, str) else list(redact)

    def source(self) -> Source:
        """A step has the domain and connections of the call that runs it."""
        outer = current_call.get()
        domain, connections = (outer.source.domain, outer.source.connections) if outer else (None, ())
        return Source(self.name, kind="step", domain=domain, connections=connections, redact=self._redact)

    def run(
        self,
        arguments: inspect.BoundArguments,
        key: str,
        new_call: Callable[[Source], Call] = Call,
        keep: Callable[[Any], Any] = lambda value: value,
        sleep: Callable[[float], None] | None = None,
    ) -> Any:
        """Run it until it works or has no retry left. `keep` sees the result while the step can still fail."""
        attempt = 0
        while True:
            try:
                with running(new_call(self.source()), arguments.arguments, key) as call:
                    result = keep(self.fn(*arguments.args, **arguments.kwargs))
                    call.complete(result)
                    return result
            except Exception as error:
                if not self._may_retry(error, attempt := attempt + 1):
                    raise
            (sleep or time.sleep)(self._pause_after(attempt))

    async def run_async(self, arguments: inspect.BoundArguments, key: str) -> Any:
        from asyncio import sleep

        attempt = 0
        while True:
            try:
                with running(Call(self.source()), arguments.arguments, key) as call:
                    result = await self.fn(*arguments.args, **arguments.kwargs)
                    call.complete(result)
                    return result
            except Exception as error:
                if not self._may_retry(error, attempt := attempt + 1):
                    raise
            await sleep(self._pause_after(attempt))

    def _may_retry(self, error: Exception, attempt: int) -> bool:
        if attempt > self._retries or isinstance(error, DefinitionError):
            return False
        # A `ToolError` is an answer, and would come again. A service that is down or busy may not be for long.
        status = getattr(error, "status", 400) if isinstance(error, ToolError) else None
        return status is None or status in (408, 429) or status >= 500

    def _pause_after(self, attempt: int) -> float:
        return min(self._pause * 2.0 ** min(attempt - 1, 30), max(self._pause, _LONGEST_PAUSE))


@contextmanager
def running(call: Call, arguments: Mapping[str, Any], key: str) -> Iterator[Call]:
    """Start a step's call and make it current. Whatever is raised ends it."""
    outer = current_call.get()
    call.start(arguments)
    tokens = current_call.set(call), current_recorder.set(None), _current_key.set(key)
    try:
        yield call
    except BaseException as error:
        call.fail(error)
        raise
    finally:
        for token in tokens:
            token.var.reset(token)  # type: ignore[arg-type]
        if outer:
            # One step's secret is often the next one's argument, under a harmless name.
            outer.redactor.secrets |= call.redactor.secrets


@overload
def step[**P, T](fn: Callable[P, T], /) -> Callable[P, T]: ...
@overload
def step[**P, T](
    *, name: str | None = None, retries: int = 0, pause: float = 1.0, redact: Iterable[str] = ()
) -> Callable[[Callable[P, T]], Callable[P, T]]: ...
def step(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    retries: int = 0,
    pause: float = 1.0,
    redact: Iterable[str] = (),
) -> Any:
    """Give a function its own events under the call that runs it. In a meta-tool, its result is recorded too.

    Args:
        fn: The function, when the decorator is used bare.
        name: Its name in events and in recorded runs. By default, the function's.
        retries: How many more times to try after a failure.
        pause: Seconds before the first retry. Each later pause is twice as long, up to a minute.
        redact: More field names to hide in its events.
    """
    if fn is None:
        return functools.partial(step, name=name, retries=retries, pause=pause, redact=redact)
    if not callable(fn):
        raise DefinitionError('@step goes on a function, and takes its options by keyword: name="...".')
    name = name or getattr(fn, "__name__", "")
    if not name or not re.fullmatch(r"\w+", name):
        raise DefinitionError(f"A step cannot be named {name!r}. Give `name=` only letters, digits and underscores.")
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise DefinitionError(f"The step {name} is a generator, whose work would come after its end. Return a list.")
    if type(retries) is not int or retries < 0 or not pause >= 0:
        raise DefinitionError(f"The step {name} needs a whole number of retries and a pause, neither below 0.")
    made = Step(fn, name, retries, pause, redact)

    def stepped(*args: Any, **kwargs: Any) -> Any:
        arguments = made.signature.bind(*args, **kwargs)
        if recorder := current_recorder.get():
            return recorder.perform(made, arguments)
        # A pool's thread has no context, so nothing says whether a meta-tool is behind it and would repeat this.
        if is_recording.is_set() and not current_call.get() and type(threading.current_thread()) is threading.Thread:
            raise unordered(name)
        return made.run(arguments, os.urandom(16).hex())

    async def stepped_async(*args: Any, **kwargs: Any) -> Any:
        if current_recorder.get():
            raise DefinitionError(f"A meta-tool cannot record the async step {name}. Use `def`, and asyncio.run in it.")
        return await made.run_async(made.signature.bind(*args, **kwargs), os.urandom(16).hex())

    return functools.wraps(fn)(stepped_async if inspect.iscoroutinefunction(fn) else stepped)


def unordered(name: str) -> DefinitionError:
    return DefinitionError(
        f"The step {name} was called in a thread of its own, where a meta-tool cannot record it. "
        "Start threads inside a step, and give them plain functions."
    )


def idempotency_key() -> str:
    """The running step's key, for the service that it calls: the same on each retry, restart and resumption."""
    try:
        return _current_key.get()
    except LookupError:
        raise DefinitionError("idempotency_key() belongs to a step. Call it inside a function with @step.") from None
