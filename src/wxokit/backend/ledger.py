"""Runs as DBOS holds them, read and changed from any process.

A run is one workflow, named after its tool and key. It holds no thread while it waits for a person: it ends, with
a *stop* that says why, as it does when it fails. A *wake* is a small workflow that rewinds it, so that it replays and
goes on. A wake is named after the stop, so of all who decide or resume together, one does. Each waiting run has a
*timer*: a delayed workflow that wakes it when its time is up. The timers are also the list of what waits.
"""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from typing import Any

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from dbos import error as dbos_error
from sqlalchemy.exc import SQLAlchemyError

from .outcomes import RunError, Status
from .run_events import Origin

Json = dict[str, Any]

APPLICATION = "wxokit"
# DBOS's default is a hash of the code, and would strand every run in flight at each deploy.
VERSION = "wxokit-1"
RUN, WAKE, TIMER = "wxokit.run", "wxokit.wake", "wxokit.timer"
#: A position past every step: to rewind there keeps all that is recorded.
END = 2**31 - 1
MAX_NOTE = 2_000
_ACTIVE = ("ENQUEUED", "PENDING")
_ENDINGS = {
    "CANCELLED": "It was cancelled",
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "Its process died too often while it ran",
}


def queue_of(tool: str) -> str:
    """A queue for each tool, so that a process takes only runs whose code it has."""
    return f"wxokit.{tool}"


@dataclass(frozen=True)
class Record:
    id: str
    tool: str
    key: str
    arguments: str
    origin: Origin
    status: Status
    #: How it last stopped: its result, its failure, or what it asks.
    stop: Json
    since: float
    #: How often a process has taken it up since it began or was woken.
    takes: int


def _apart[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    """In a context of its own, since inside a workflow DBOS would record each call of its client as a step."""

    @functools.wraps(method)
    def apart(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return Context().run(method, *args, **kwargs)
        except SQLAlchemyError as error:
            raise RunError(503, "The database of runs cannot be reached. Try again later.") from error

    return apart


class Ledger:
    """`nudge` tells this process's engine, if it has one, that a tool's queue has work."""

    def __init__(self, url: str, nudge: Callable[[str], None] = lambda tool: None) -> None:
        self._nudge = nudge
        self.client = DBOSClient(
            system_database_url=url,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    @_apart
    def start(self, tool: str, key: str, arguments: str, origin: Origin) -> Record:
        """The key's run. It is started with these arguments only if there is none."""
        while True:
            self._enqueue(RUN, tool, f"run:{tool}:{key}", [tool, key, arguments, origin], origin["case_id"])
            if record := self.find(tool, key):  # or it was forgotten in between
                return record

    def find(self, tool: str, key: str) -> Record | None:
        return next(iter(self.read([f"run:{tool}:{key}"])), None)

    @_apart
    def read(self, ids: list[str], *, as_stored: bool = False) -> list[Record]:
        """Those of these runs that exist. One whose wake is on its way is running, unless `as_stored`."""
        found = {each.workflow_id: _record(each) for each in self._list(ids, name=RUN)}
        wakes = {f"wake:{each.stop['id']}": each for each in found.values() if "id" in each.stop and not as_stored}
        for wake in self._list(wakes, load_input=False, load_output=False):
            woken = wakes[wake.workflow_id]
            found[woken.id] = replace(woken, status="running")
        return [found[each] for each in ids if each in found]

    @_apart
    def stopped(self, status: Status, case_id: str | None, *, limit: int, offset: int) -> list[str]:
        """The ids of runs that wait or have failed, oldest first. `read` has the last word on each."""
        page: Json = {"limit": limit, "offset": offset, "load_output": False, "user": _label(case_id)}
        if status == "waiting":
            return [_inputs(each)[1] for each in self.client.list_workflows(name=TIMER, status="DELAYED", **page)]
        failed = ["ERROR", *_ENDINGS]
        return [
            each.workflow_id for each in self.client.list_workflows(name=RUN, status=failed, load_input=False, **page)
        ]

    @_apart
    def recorded(self, run_id: str) -> list[str]:
        return [each["function_name"] for each in self.client.list_workflow_steps(run_id, load_output=False)]

    @_apart
    def busy(self, tools: Iterable[str]) -> set[str]:
        """The processes that hold runs of these tools."""
        held = self.client.list_workflows(
            status="PENDING", queue_name=list(map(queue_of, tools)), load_input=False, load_output=False
        )
        return {each.executor_id for each in held if each.executor_id}

    @_apart
    def has_waiting(self, tool: str, count: int) -> bool:
        page: Json = {"limit": 1, "offset": count - 1, "load_input": False, "load_output": False}
        return bool(self.client.list_workflows(name=TIMER, status="DELAYED", queue_name=queue_of(tool), **page))

    @_apart
    def set_timer(self, record: Record, stop_id: str, seconds: float) -> None:
        inputs = [record.tool, record.id, stop_id]
        self._enqueue(TIMER, record.tool, f"timer:{stop_id}", inputs, record.origin["case_id"], seconds)

    @_apart
    def wake(self, tool: str, run_id: str, stop_id: str, reason: Json) -> bool:
        """Whether this was the first wake for that stop."""
        return self._enqueue(WAKE, tool, f"wake:{stop_id}", [run_id, stop_id, reason])

    @_apart
    def reason_for(self, stop_id: str) -> Json | None:
        """What the wake of a stop says, if it has one."""
        return next((_inputs(each)[2] for each in self._list([f"wake:{stop_id}"], load_output=False)), None)

    def decide(self, record: Record, approval_id: str | None, *, approved: bool, by: str, note: str) -> None:
        stop = record.stop
        if len(note) > MAX_NOTE:
            raise RunError(422, f"The note is longer than {MAX_NOTE} characters. Shorten it.")
        if record.status != "waiting":
            raise RunError(409, f"The run {record.key} waits for no approval. Its status is {record.status}.")
        # Or a request that is sent twice could decide the next question too, unseen.
        if approval_id != stop["id"] and (approval_id or not stop["is_first"]):
            raise RunError(
                409, f"The run {record.key} now asks: {stop['question']} To decide that, send approval_id {stop['id']}."
            )
        if time.time() >= stop["expires"]:
            raise RunError(409, f"The approval of the run {record.key} has expired.")
        said = note.encode(errors="replace").decode()
        reason = {"decision": "approved" if approved else "rejected", "by": by, "note": said, "at": time.time()}
        if not self.wake(record.tool, record.id, stop["id"], reason):
            raise RunError(409, f"The approval of the run {record.key} was decided a moment ago.")

    def resume(self, record: Record, *, by: str | None) -> bool:
        return record.status == "failed" and self.wake(record.tool, record.id, record.stop["id"], {"by": by})

    @_apart
    def forget(self, record: Record) -> None:
        if record.status == "running":
            raise RunError(409, f"The run {record.key} is running. Wait until it has stopped.")
        prefixes = [f"{kind}:{record.origin['nonce']}" for kind in ("wake", "timer")]
        own = self.client.list_workflows(workflow_id_prefix=prefixes, load_input=False, load_output=False)
        self.client.delete_workflows([record.id, *(each.workflow_id for each in own)])

    @_apart
    def everything(self) -> tuple[list[str], dict[str, list[str]]]:
        """The ids of all runs, and those of their wakes and timers by the run's nonce."""
        runs, own = [], defaultdict(list)
        for each in self.client.list_workflows(name=[RUN, WAKE, TIMER], load_input=False, load_output=False):
            if each.name == RUN:
                runs.append(each.workflow_id)
            else:
                own[each.workflow_id.partition(":")[2].partition("-")[0]].append(each.workflow_id)
        return runs, own

    @_apart
    def delete(self, ids: list[str]) -> None:
        self.client.delete_workflows(ids)

    def _list(self, ids: Iterable[str], **options: Any) -> list[WorkflowStatus]:
        # To DBOS, no ids means every workflow.
        return self.client.list_workflows(workflow_ids=wanted, **options) if (wanted := list(ids)) else []

    def _enqueue(
        self, name: str, tool: str, own_id: str, inputs: list[Any], case_id: str | None = None, delay_seconds: float = 0
    ) -> bool:
        options: EnqueueOptions = {
            "workflow_name": name,
            "queue_name": queue_of(tool),
            "workflow_id": own_id,
            "workflow_id_reuse_policy": "reject",
            "app_version": VERSION,
        }
        if label := _label(case_id):
            options["authenticated_user"] = label
        if delay_seconds:
            options["delay_seconds"] = delay_seconds
        with suppress(dbos_error.DBOSWorkflowIDInUseError):
            self.client.enqueue(options, *inputs)
            self._nudge(tool)
            return True
        return False


def _label(case_id: str | None) -> str | None:
    """A case's workflows carry this as their user, since on SQLite DBOS cannot search by attributes."""
    return None if case_id is None else f"case {case_id!a}"


def _inputs(workflow: WorkflowStatus) -> tuple[Any, ...]:
    return tuple(workflow.input["args"]) if workflow.input else ()


def _record(workflow: WorkflowStatus) -> Record:
    tool, key, arguments, origin = _inputs(workflow)
    stop: Json | None = (
        {"status": "running"}
        if workflow.status in _ACTIVE
        else workflow.output or getattr(workflow.error, "data", None)
    )
    if not stop:
        # DBOS itself has ended it. Its error is not repeated, since it may quote a statement and its values.
        message = _ENDINGS.get(workflow.status, "It could not be recorded, and the backend's log says why")
        stop = failure(f"{origin['nonce']}-{workflow.updated_at}", type="Stopped", message=message, for_model=True)
    since = (workflow.updated_at or 0) / 1e3
    return Record(
        workflow.workflow_id, tool, key, arguments, origin, stop["status"], stop, since, workflow.recovery_attempts or 0
    )


def failure(
    stop_id: str, *, type: str, message: str, for_model: bool, step: str | None = None, position: int = END
) -> Json:
    """The stop of a failed run, which resumes at `position`."""
    fields = {"type": type, "message": message, "for_model": for_model, "step": step, "position": position}
    return {"status": "failed", "id": stop_id, **fields}
