"""A local stand-in for the platform: it runs built tools with their connections, and collects their events."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wxokit.adk.client import Failure, Worker
from wxokit.build.proof import Built, Tool
from wxokit.project.config import Project
from wxokit.project.history import trace_setting
from wxokit.runtime.destinations import Event, destination
from wxokit.runtime.events import ended
from wxokit.store.jsonl import EventFile

from .environment import ToolEnvironment
from .mocks import Mocks


@dataclass(frozen=True)
class Outcome:
    """`response` is the ADK's: `content`, and perhaps `context_updates`. It is empty after a `failure`."""

    response: dict[str, Any]
    failure: Failure | None
    events: list[Event]

    @property
    def status(self) -> str:
        if self.failure is None:
            return "completed"
        return "refused" if self.events and self.events[-1]["status"] == "refused" else "failed"


class Sandbox:
    """With `hermetic`, a tool gets the project's mocks and none of the developer's credentials or variables."""

    def __init__(
        self,
        project: Project,
        worker: Worker,
        *,
        use_mocks: bool = True,
        hermetic: bool = False,
        progress: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._project = project
        self._worker = worker
        self._stack = ExitStack()
        self._folder = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True))
        )
        self.mocks = self._stack.enter_context(Mocks(project.root, project.mocks if use_mocks else (), progress))
        self._environment = ToolEnvironment(project, self.mocks, hermetic=hermetic)
        self._files: dict[Path, Path] = {}

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def call(
        self, built: Built, tool: Tool, arguments: Mapping[str, Any], context: Mapping[str, Any] | None = None
    ) -> Outcome:
        """Call a tool from its built file, loaded afresh. `context` is the agent run's request context."""
        self._worker.start()
        bundle, arguments = built.bundle, dict(arguments)
        if bundle.source not in self._files:
            self._files[bundle.source] = bundle.write(self._folder / str(len(self._files)) / bundle.stem)
        if run := tool.spec["binding"]["python"].get("agent_run_paramater"):
            arguments[run] = {"request_context": dict(context or {})}
        # A file keeps `started` even if the tool then kills its process.
        journal = self._folder / "events.jsonl"
        journal.write_bytes(b"")
        answer = self._worker.ask(
            file=str(self._files[bundle.source]),
            allowed=sorted(bundle.requirements.modules),
            environment=self._environment.variables(built) | {"WXOKIT_TRACE": os.fspath(journal)},
            call={"function": tool.function, "arguments": arguments},
        )
        events = list(EventFile(journal).read())
        if isinstance(answer, Failure):
            events += _endings(events, answer)
        self._record(events)
        return Outcome({}, answer, events) if isinstance(answer, Failure) else Outcome(answer["response"], None, events)

    def _record(self, events: list[Event]) -> None:
        with suppress(OSError):  # the destination then falls back to the log
            self._project.make_state()
        if write := destination(trace_setting(self._project)):
            for event in events:
                write(event)


def _endings(events: list[Event], failure: Failure) -> list[Event]:
    """`failed` events for the calls that a crash or the time limit left open, innermost first."""
    last = {event["span_id"]: event for event in events}
    error = {"type": failure.type, "message": failure.message}
    return [ended(event, error) for event in reversed(last.values()) if event["status"] == "started"]
