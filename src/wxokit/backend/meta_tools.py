"""`meta_tool`: a function of steps as one tool, whose runs outlive the request and the process.

Nothing here imports DBOS, so an app can be imported for its spec, quickly and with no database.
"""

import functools
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, overload

from anyio import from_thread, to_thread
from pydantic import BaseModel

from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.events import Call, Source, current_call
from wxokit.runtime.steps import running

from . import lifecycle
from .approvers import Person
from .outcomes import Run, RunError
from .parameters import Parameters
from .run_events import origin_of
from .values import result_codec

if TYPE_CHECKING:
    from .ledger import Record

_BODY = "request_body_"


class MetaTool[**P, T]:
    """Call it to start or join a run. It is a FastAPI handler too, whose body holds the arguments."""

    def __init__(self, fn: Callable[P, T], name: str, key: str, wait: float, max_waiting: int) -> None:
        functools.update_wrapper(self, fn)
        self.fn = fn
        self.name = self.__name__ = name
        self.max_waiting = max_waiting
        self.parameters = Parameters(fn, name, key)
        self.result = result_codec(fn, name)
        self._wait = wait
        self._run: type[Run[T]] = Run[self.result.annotation]  # type: ignore[name-defined]
        body = inspect.Parameter(_BODY, inspect.Parameter.KEYWORD_ONLY, annotation=self.parameters.model)
        self.__signature__ = inspect.Signature([body], return_annotation=self._run)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Run[T]:
        """Start the key's run, join it, or resume it if it has failed. Raises `RunError` if it then fails."""
        arguments: Any = kwargs[_BODY] if _BODY in kwargs else self.parameters.read(args, kwargs)
        if call := current_call.get():
            return self._start(arguments, call)
        with running(Call(Source(self.name, kind="python")), dict(arguments), "") as call:
            run = self._start(arguments, call)
            call.complete(run)
            return run

    def status(self, key: object) -> Run[T]:
        """Where the key's run stands now."""
        record = self._find(key)
        # A process that has just started has not yet acted on what was decided while none was up.
        if record.status == "running" and (left := min(self._wait, lifecycle.time_to_catch_up())) > 0:
            record = self._wait_for(record.key, left)
        return self._shown(record)

    def approve(self, key: object, approver: Person, *, note: str = "", approval_id: str | None = None) -> Run[T]:
        """Let a waiting run go on, and wait for it as a call does. Its later approvals need their `approval_id`."""
        return self._decide(key, approver, True, note, approval_id)

    def reject(self, key: object, approver: Person, *, note: str = "", approval_id: str | None = None) -> Run[T]:
        """Raise `Rejected` in a waiting run."""
        return self._decide(key, approver, False, note, approval_id)

    def forget(self, key: object) -> None:
        """Delete a run that is not running, so that its key starts a new one. Its events stay."""
        lifecycle.ledger().forget(self._find(key))

    def _start(self, arguments: BaseModel, call: Call) -> Run[T]:
        name = self.parameters.key_name
        key = self.parameters.key(getattr(arguments, name))
        codec, ledger = self.parameters.codec, lifecycle.ledger()
        text, sent = codec.keep(arguments)[0], codec.digest(arguments)
        earlier = ledger.find(self.name, key)
        record = earlier or ledger.start(
            self.name, key, text, origin_of(call, key if name == "case_id" else None, sent)
        )
        changed = self.parameters.differences(record.arguments, text)
        if record.origin.get("sent") == sent:
            # A default may be made anew for each call, or differ after a redeploy. One changed in place still counts.
            unset = {name: value for name, value in arguments if name not in arguments.model_fields_set}
            changed = [each for each in changed if isinstance(unset.get(each), list | dict | set | BaseModel)]
        if changed:
            raise RunError(
                409,
                f"{self.name} already has a run for {name} {key}, with another {' and '.join(changed)}. "
                f"Nothing new was started. Send the same arguments to join that run, or a new {name}.",
            )
        # Only if it had failed before this call. A new run may fail sooner than it is first read.
        if earlier:
            ledger.resume(earlier, by=None)
        return self._outcome(key)

    def _decide(self, key: object, approver: Person, approved: bool, note: str, approval_id: str | None) -> Run[T]:
        if not isinstance(approver, Person):
            raise DefinitionError("Only a person decides. Give the handler `approver: Approver`, and pass that on.")
        record = self._find(key)
        lifecycle.ledger().decide(record, approval_id, approved=approved, by=approver.name, note=note)
        return self._outcome(record.key)

    def _find(self, key: object) -> "Record":
        text = self.parameters.key(key)
        if record := lifecycle.ledger().find(self.name, text):
            return record
        name = self.parameters.key_name
        raise RunError(404, f"There is no run for {name} {text}. Check the {name}, or call {self.name} first.")

    def _wait_for(self, key: str, seconds: float) -> "Record":
        deadline, pause = time.monotonic() + seconds, 0.005
        with _outside_the_pool():
            while (record := self._find(key)).status == "running" and (left := deadline - time.monotonic()) > 0:
                time.sleep(min(pause := min(pause * 1.5, 0.25), left))
        return record

    def _outcome(self, key: str) -> Run[T]:
        run = self._shown(self._wait_for(key, self._wait))
        if run.status == "failed":
            raise RunError(424, run.message)
        return run

    def _shown(self, record: "Record") -> Run[T]:
        stop, again, result = record.stop, f"call {self.name} again with the same arguments", None
        match record.status:
            case "running":
                message = f"It is still running. To wait for its result, {again}. That repeats no work."
            case "waiting":
                message = f"It waits for a person, who is asked: {stop['question']} Tell the user so."
            case "failed":
                # The message of an exception that was not written for the model may hold anything.
                why = stop["message"] if stop["for_model"] else f"{stop['type']}. The timeline has the details."
                where = f" in the step {stop['step']}" if stop["step"] else ""
                message = f"It failed{where}: {why.rstrip('.')}. To resume it from there, {again}."
            case "completed":
                try:
                    message, result = "It is done.", self.result.load(stop["result"])
                except DefinitionError:
                    message = "It is done, but its result is in an older form and cannot be given. Do not repeat it."
            case _:
                message = stop["message"]
        return self._run.model_construct(
            key=record.key,
            status=record.status,
            message=message,
            approval_id=stop["id"] if record.status == "waiting" else None,
            result=result,
        )


@contextmanager
def _outside_the_pool() -> Iterator[None]:
    """FastAPI has 40 threads for `def` handlers. Callers that only wait must not keep all others out."""

    def resize(change: int) -> None:
        to_thread.current_default_thread_limiter().total_tokens += change

    try:
        from_thread.run_sync(resize, 1)
    except RuntimeError:  # this thread is not one of them
        is_lent = False
    else:
        is_lent = True
    try:
        yield
    finally:
        if is_lent:
            from_thread.run_sync(resize, -1)


@overload
def meta_tool[**P, T](fn: Callable[P, T], /) -> MetaTool[P, T]: ...
@overload
def meta_tool[**P, T](
    *, name: str | None = None, key: str = "case_id", wait: float = 25, max_waiting: int = 1_000
) -> Callable[[Callable[P, T]], MetaTool[P, T]]: ...
def meta_tool(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    key: str = "case_id",
    wait: float = 25,
    max_waiting: int = 1_000,
) -> Any:
    """Make one durable tool of a function that calls steps. Put a FastAPI route's decorator above it.

    Args:
        fn: The function, when the decorator is used bare.
        name: The name under which its runs are stored. By default, the function's.
        key: The argument by which a run is known. Calls with the same value share one run.
        wait: How many seconds a call waits for the result, before it answers `running`.
        max_waiting: How many of its runs may wait for approval at once.
    """
    if fn is None:
        return functools.partial(meta_tool, name=name, key=key, wait=wait, max_waiting=max_waiting)
    if not inspect.isfunction(fn):
        raise DefinitionError('@meta_tool goes on a function, and takes its options by keyword: key="...".')
    name = name or fn.__name__
    if not name.isidentifier():
        raise DefinitionError(f"A meta-tool cannot be named {name!r}. Use only letters, digits and underscores.")
    if inspect.iscoroutinefunction(fn) or inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise DefinitionError(f"The meta-tool {name} must be a plain `def` that returns. It gets a thread of its own.")
    if not wait >= 0 or max_waiting < 1:
        raise DefinitionError(f"The meta-tool {name} needs a `wait` of 0 or more, and a `max_waiting` of 1 or more.")
    made = MetaTool(fn, name, key, wait, max_waiting)
    lifecycle.register(made)
    return made
