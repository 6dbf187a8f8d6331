"""One pass through a meta-tool's body: the steps on record are replayed, and the rest are run and recorded."""

import logging
import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from inspect import BoundArguments
from typing import TYPE_CHECKING, Any

from dbos import DBOS

from wxokit.runtime.errors import DefinitionError, ToolError
from wxokit.runtime.events import Source, current_call
from wxokit.runtime.steps import Step, current_recorder, unordered

from .ledger import END, Json, Ledger, Record, failure
from .outcomes import Decision, Rejected, StepError
from .run_events import RunCall, StepCall
from .values import result_codec

if TYPE_CHECKING:
    from .meta_tools import MetaTool

logger = logging.getLogger("wxokit.runs")
# Counting the waiting runs and adding one must not interleave.
_asking = threading.Lock()


class Halt(BaseException):
    """Ends a pass early, with a `stop`, or with none if the process is shutting down. `except Exception` lets it by."""

    def __init__(self, stop: Json | None = None) -> None:
        self.stop = stop


class Execution:
    def __init__(self, tool: "MetaTool[Any, Any]", record: Record, ledger: Ledger, stopping: threading.Event) -> None:
        self._tool = tool
        self._record = record
        self._ledger = ledger
        self._stopping = stopping
        self._recorded = ledger.recorded(record.id)
        self._position = 0
        self._counts: Counter[str] = Counter()
        self._failed_key = ""
        self._approvals = 0
        self._thread = threading.get_ident()
        self._halt: BaseException | None = None
        #: The failures that the body has not moved on from, with their stops.
        self._failures: dict[BaseException, Json] = {}
        self._call = RunCall(tool.name, record.origin, pinned=True)
        self._call.is_replaying = bool(self._recorded)

    def run(self) -> Json:
        """Run the body as far as it goes, and give the stop."""
        tokens = current_call.set(self._call), current_recorder.set(self)
        try:
            stop = self._run_body()
        except BaseException as error:  # noqa: BLE001 - or `sys.exit` in the body would leave the run pending for good
            stop = {} if self._halt else self._failure_of_run(error)
        finally:
            for token in tokens:
                token.var.reset(token)  # type: ignore[arg-type]
        if self._halt is None:
            return stop
        if isinstance(self._halt, Halt) and self._halt.stop:
            return self._halt.stop
        raise self._halt

    def _run_body(self) -> Json:
        parameters = self._tool.parameters
        arguments = parameters.codec.load(self._record.arguments)
        self._call.redactor.clean(arguments)  # for the secrets that it learns
        try:
            result = self._tool.fn(**parameters.keywords(arguments))
            stop = {"status": "completed", "result": self._tool.result.keep(result, whole=False)[0]}
        except Rejected as error:
            stop = {"status": "rejected" if error.by else "expired", "message": self._call.redactor.clean(str(error))}
        self._expect(None)
        return stop

    def perform(self, step: Step, arguments: BoundArguments) -> Any:
        codec = result_codec(step.fn, step.name)
        key = self._next_key(step.name)
        attempts: list[StepCall] = []
        entry: Json = {}
        live: list[Any] = []

        def new_call(source: Source) -> StepCall:
            attempts.append(StepCall(source))
            return attempts[-1]

        def keep(value: Any) -> Any:
            entry["result"], loaded = codec.keep(value)
            return loaded

        def work() -> Json:
            if self._record.takes > 1 and self._position == len(self._recorded) + 1:
                StepCall(step.source()).end_interrupted()
            try:
                live.append(step.run(arguments, key, new_call, keep, self._pause))
            except Halt:
                raise
            except BaseException as error:  # noqa: BLE001 - it is recorded, and raised as a `StepError`
                entry["error"] = self._describe(error)
            return entry | {"stamp": attempts[-1].stamp()}

        recorded = self._checkpoint(step.name, work)
        if live:
            return live[0]
        if "error" in recorded:
            self._failed_key = key
        try:
            result = None if "error" in recorded else codec.load(recorded["result"])
        except DefinitionError as error:
            raise self._changed(step.name, str(error)) from None
        if not attempts:
            self._write_again(StepCall(step.source(), recorded["stamp"]), arguments, recorded, result)
        self._raise_if_failed(step.name, recorded)
        return result

    def _pause(self, seconds: float) -> None:
        """Between two tries nothing is half done, so a shutdown need not wait: the next process tries again."""
        if self._stopping.wait(seconds):
            raise Halt

    def _next_key(self, name: str) -> str:
        """Steps that handle a failure count apart: a resumed run skips them, and must not reuse their keys."""
        scope = f"{self._record.origin['nonce']} {self._failed_key if sys.exception() else ''} {name}"
        self._counts[scope] += 1
        return sha256(f"{scope} {self._counts[scope]}".encode()).hexdigest()[:32]

    def _write_again(self, call: StepCall, arguments: BoundArguments, recorded: Json, result: Any) -> None:
        """A crash loses the events that were still queued. The replay also learns the secrets that the step saw."""
        call.ended_at = recorded["stamp"]["ended"]
        call.start_again(arguments.arguments)
        if not call.is_stored:
            call.redactor.clean(result)
        elif error := recorded.get("error"):
            call.fail(type(error["type"], (Exception,), {})(error["message"]))
        else:
            call.complete(result)
        self._call.redactor.secrets |= call.redactor.secrets

    def approval(self, question: str, details: object, seconds: float) -> Decision:
        tool, record = self._tool, self._record
        source = Source("approval", kind="step", domain=self._call.source.domain)
        self._approvals += 1

        def ask() -> Json:
            call, stop_id = StepCall(source), self._new_stop_id()
            shown = call.redactor.clean({"question": question, "details": details})
            with _asking:
                if self._ledger.has_waiting(tool.name, tool.max_waiting):
                    raise ToolError(f"{tool.max_waiting} runs wait for approval, which is the limit. Decide some first")
                expires = time.time() + seconds
                self._ledger.set_timer(record, stop_id, seconds)
            return {"id": stop_id, "shown": shown, "expires": expires, "stamp": call.stamp()}

        def hear() -> Json:
            reason = self._ledger.reason_for(asked["id"])
            if reason is None:
                stop = {"status": "waiting", "id": asked["id"], "expires": asked["expires"], **asked["shown"]}
                raise Halt(stop | {"is_first": self._approvals == 1})
            said, call.ended_at = {"by": reason["by"], "note": reason["note"]}, reason["at"]
            call.complete({"decision": reason["decision"], **said})
            # Committed before the run goes on: nothing is done on the strength of a decision that left no record.
            call.audit(None, f"approval.{reason['decision']}", {"question": asked["shown"]["question"], **said})
            return reason

        asked = self._raise_if_failed("approval", self._checkpoint("approval?", self._guarded(ask)))
        call = StepCall(source, asked["stamp"])
        # Only once it is on record, or a crash could leave a start that nothing ends.
        (call.start if self._position > len(self._recorded) else call.start_again)(asked["shown"])
        heard = self._raise_if_failed("approval", self._checkpoint("approval!", self._guarded(hear)))
        if heard["decision"] != "approved":
            raise Rejected(heard["by"], heard["note"])
        return Decision(heard["by"], heard["note"])

    def _guarded(self, work: Callable[[], Json]) -> Callable[[], Json]:
        def guarded() -> Json:
            try:
                return work()
            except Exception as error:  # noqa: BLE001 - it is recorded, and raised as a `StepError`
                return {"error": self._describe(error)}

        return guarded

    def _checkpoint(self, name: str, work: Callable[[], Json]) -> Json:
        """What is on record at the next position, after doing `work` if nothing is."""
        if threading.get_ident() != self._thread:
            raise unordered(name.rstrip("?"))
        self._expect(name)
        if sys.exception() is None:
            self._failures.clear()
        self._position += 1
        self._call.is_replaying = self._position < len(self._recorded)
        try:
            if self._stopping.is_set():
                raise Halt
            return DBOS.run_step({"name": name}, work)
        except BaseException as halt:  # no work raises, so this is a halt or DBOS's own: the body must not go on
            self._halt, self._call.is_muted = halt, True
            raise

    def _expect(self, name: str | None) -> None:
        # A `finally` block runs at a halt too, but its steps belong to the run's real end.
        if self._halt:
            raise self._halt
        if self._position < len(self._recorded) and (recorded := self._recorded[self._position]) != name:
            recorded, now = recorded.rstrip("?!"), f"goes on to {name.rstrip('?')}" if name else "ends"
            raise self._changed(recorded, f"The run has done {recorded} here, but the code now {now}.")

    def _changed(self, step: str, why: str) -> Halt:
        message = f"{why} Nothing was repeated. Deploy code that has the run's steps again"
        self._halt = Halt(failure(self._new_stop_id(), type="StepsChanged", message=message, for_model=True, step=step))
        self._call.is_muted = True
        return self._halt

    def _raise_if_failed(self, name: str, recorded: Json) -> Json:
        if described := recorded.get("error"):
            error = StepError(name, described["type"], described["message"])
            self._failures[error] = failure(self._new_stop_id(), **described, step=name, position=self._position)
            raise error
        return recorded

    def _failure_of_run(self, error: BaseException) -> Json:
        """The run resumes at the step whose failure ended it. If none did, all that it has recorded stays."""
        own = {} if error in self._failures else self._describe(error)
        last = [stop for stop in self._failures.values() if stop["position"] == self._position]
        cause = error.__cause__ or (error.__context__ if isinstance(error, ToolError) else None)
        stop = self._failures.get(error) or self._failures.get(cause or error) or next(iter(last), None)
        if stop is None:
            return failure(self._new_stop_id(), **own)
        return stop | own | ({"position": END} if self._position < len(self._recorded) else {})

    def _describe(self, error: BaseException) -> Json:
        redactor = self._call.redactor
        if not isinstance(error, ToolError):
            trace = redactor.scrub("".join(traceback.format_exception(error)).rstrip())
            logger.error("A run of %s raised an exception.\n%s", self._tool.name, trace)
        for_model = isinstance(error, ToolError | DefinitionError) and not isinstance(error, StepError)
        return {"type": type(error).__name__, "message": redactor.clean(str(error)), "for_model": for_model}

    def _new_stop_id(self) -> str:
        return f"{self._record.origin['nonce']}-{os.urandom(4).hex()}"
