"""A local stand-in for the platform: it runs built tools with their connections, and collects their events."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wxokit.adk.client import Failure, Worker
from wxokit.build import AnyBuilt
from wxokit.build.proof import Built, Tool
from wxokit.build.toolkits import BuiltToolkit
from wxokit.project.config import Project
from wxokit.project.history import own_database
from wxokit.store.jsonl import Event

from .environment import ToolEnvironment
from .journal import Journal
from .mocks import Mocks

if TYPE_CHECKING:
    from .toolkits import Toolkits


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
        self._progress = progress
        self._hermetic = hermetic
        self._stack = ExitStack()
        self._folder = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True))
        )
        self._journal = Journal(project, self._folder / "events.jsonl")
        # A scenario starts with no runs. One call's run is there for the next call, and for the timeline.
        runs = "" if hermetic else own_database(project)
        mocks = Mocks(project.root, project.mocks if use_mocks else (), progress, self._journal.path, runs)
        self.mocks = self._stack.enter_context(mocks)
        self._environment = ToolEnvironment(project, self.mocks, hermetic=hermetic)
        self._files: dict[Path, Path] = {}

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def toolkits(self) -> "Toolkits":
        # Only a project that has MCP tools pays for importing the SDK.
        from .toolkits import Toolkits

        return Toolkits(
            self._project, self._environment, self.mocks, self._stack, hermetic=self._hermetic, progress=self._progress
        )

    def call(
        self, built: AnyBuilt, tool: Tool, arguments: Mapping[str, Any], context: Mapping[str, Any] | None = None
    ) -> Outcome:
        """Call a tool as the platform would. `context` is a Python tool's request context."""
        own: list[Event] = []
        if isinstance(built, BuiltToolkit):
            return self._relay(built, tool, dict(arguments))
        if isinstance(built, Built):
            answer = self._run(built, tool, dict(arguments), dict(context or {}))
        else:
            from .openapi import request

            variables = self._environment.variables(built)
            answer = request(built, tool, arguments, variables, self.mocks, hermetic=self._hermetic, write=own.append)
        if isinstance(answer, Failure):
            return Outcome({}, answer, self._journal.collect(answer, own))
        return Outcome(answer["response"], None, self._journal.collect(None, own))

    def _relay(self, built: BuiltToolkit, tool: Tool, arguments: dict[str, Any]) -> Outcome:
        own: list[Event] = []
        answer = self.toolkits.call(built, tool.name, arguments, own)
        # Those of a traced backend behind the gateway come between the call's own two.
        inner = self._journal.collect(None, [])
        self._journal.collect(None, own)
        events = [*own[:1], *inner, *own[1:]]
        return Outcome({}, answer, events) if isinstance(answer, Failure) else Outcome(answer["response"], None, events)

    def _run(
        self, built: Built, tool: Tool, arguments: dict[str, Any], context: dict[str, Any]
    ) -> dict[str, Any] | Failure:
        self._worker.start()
        bundle = built.bundle
        if bundle.source not in self._files:
            self._files[bundle.source] = bundle.write(self._folder / str(len(self._files)) / bundle.stem)
        if tool.run_parameter:
            arguments[tool.run_parameter] = {"request_context": context}
        return self._worker.ask(
            file=str(self._files[bundle.source]),
            allowed=sorted(bundle.requirements.modules),
            environment=self._environment.variables(built) | {"WXOKIT_TRACE": str(self._journal.path)},
            call={"function": tool.function, "arguments": arguments},
        )
