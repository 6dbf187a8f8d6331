"""Starts DBOS for this process's meta-tools, and holds the three workflows that `ledger` describes."""

import logging
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dbos import DBOS, DBOSPortableJSONSerializer, PortableWorkflowError, StepOptions
from dbos import error as dbos_error

from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.steps import is_recording
from wxokit.store import flush
from wxokit.store.engines import Database

from .execution import Execution, Halt, logger
from .ledger import APPLICATION, END, RUN, TIMER, VERSION, WAKE, Json, Ledger, queue_of
from .liveness import Liveness
from .run_events import Origin, announce
from .settings import database_setting, lease_seconds

if TYPE_CHECKING:
    from .meta_tools import MetaTool

#: How many runs of one tool a process works on at once. More wait their turn.
MAX_RUNNING = 64
#: After this many crashes in a row a run fails, since it may be what causes them.
MAX_CRASHES = 20
_POLL = 0.25
_TIME_TO_FINISH = 25
# A wake that gave up would leave its run asleep for good.
_UNTIL_IT_WORKS: StepOptions = {"retries_allowed": True, "max_attempts": END, "backoff_rate": 1.0}

_current: "Engine"
# A failed run is logged where it fails. DBOS would add a traceback that holds only its own frames.
logging.getLogger("dbos").addFilter(lambda line: not (line.exc_info and line.exc_info[0] is PortableWorkflowError))


class Engine:
    def __init__(self, tools: Mapping[str, "MetaTool[Any, Any]"]) -> None:
        global _current
        self.tools = tools
        self.names = frozenset(tools)
        self.stopping = threading.Event()
        lease, own_id = lease_seconds(), os.urandom(16).hex()
        self._database = database = Database(database_setting())
        # Before DBOS connects: this makes a SQLite file private and in WAL mode, or says what is wrong with a URL.
        with database.transaction():
            pass
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": database.url,
                "application_version": VERSION,
                "executor_id": own_id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
                # Nothing here sends DBOS's notifications, yet each shutdown waits for their listener's next look.
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": 0.1,
            }
        )
        if DBOS.executor_id != own_id:
            raise DefinitionError("This process uses DBOS already, and it allows one use. Serve meta-tools in another.")
        try:
            DBOS.migrate(database.url)
            self.ledger = Ledger(database.url, _nudge)
            queues = list(map(queue_of, self.names))
            # Before the launch, or DBOS would find the queues only a second later.
            for queue in queues:
                self.ledger.client.register_queue(queue, worker_concurrency=MAX_RUNNING, polling_interval_sec=_POLL)
            DBOS.listen_queues(queues)
            self._liveness = Liveness(database, own_id, lease)
            _current = self
            is_recording.set()
            DBOS.launch()
        except BaseException:
            is_recording.clear()
            DBOS.destroy()
            raise
        self._liveness.watch(lambda: self.ledger.busy(self.names), DBOS.recover_workflows)
        self.started = time.monotonic()
        for name in self.names:
            _nudge(name)

    def stop(self) -> None:
        """Let each running step finish and be recorded. Its run goes on in another process, or after a restart."""
        self.stopping.set()
        self._liveness.stop_taking_over()
        DBOS.destroy(workflow_completion_timeout_sec=_TIME_TO_FINISH)
        is_recording.clear()
        flush()
        self._liveness.leave()
        self.ledger.client.destroy()
        self._database.close()


def _nudge(tool: str) -> None:
    # If DBOS is shutting down, the next process to look finds the work.
    with suppress(dbos_error.DBOSException):
        DBOS.wake_queue(queue_of(tool))


@DBOS.workflow(name=RUN, max_recovery_attempts=MAX_CRASHES)
def _run(tool: str, key: str, arguments: str, origin: Origin) -> Json:
    engine = _current
    (record,) = engine.ledger.read([str(DBOS.workflow_id)])
    stop = Execution(engine.tools[tool], record, engine.ledger, engine.stopping).run()
    shown: Json = {name: stop[name] for name in ("question", "step", "type", "message") if name in stop}
    announce(tool, origin, f"run.{stop['status']}", shown or None)
    if stop["status"] == "failed":
        logger.warning("A run of %s failed, in trace %s: %s", tool, origin["trace_id"], ascii(stop["message"]))
        raise PortableWorkflowError(stop["message"], stop["type"], data=stop)
    return stop


@DBOS.workflow(name=WAKE)
def _wake(run_id: str, stop_id: str, reason: Json) -> None:
    engine = _current

    def prepare() -> Json | None:
        """Where to rewind to, if the run is still at that stop."""
        # A timer can go off before its run has stopped.
        while (found := engine.ledger.read([run_id], as_stored=True)) and found[0].status == "running":
            if engine.stopping.wait(_POLL):
                raise Halt
        if not found or found[0].stop.get("id") != stop_id:
            return None
        record = found[0]
        if record.status == "failed":
            announce(record.tool, record.origin, "run.resumed", {"step": record.stop["step"], "by": reason["by"]})
        return {"tool": record.tool, "position": record.stop.get("position", END)}

    if reason.get("decision") in ("approved", "rejected"):
        DBOS.delete_workflow(f"timer:{stop_id}")
    if plan := DBOS.run_step({"name": "prepare", **_UNTIL_IT_WORKS}, prepare):
        # Inside a workflow, DBOS rewinds in the transaction that records this step. So it happens once.
        DBOS.rewind_workflow(run_id, start_step=plan["position"])
        _nudge(plan["tool"])


@DBOS.workflow(name=TIMER)
def _timer(tool: str, run_id: str, stop_id: str) -> None:
    reason = {"decision": "expired", "by": None, "note": "", "at": time.time()}
    DBOS.run_step({"name": "expire", **_UNTIL_IT_WORKS}, _current.ledger.wake, tool, run_id, stop_id, reason)
