"""A local stand-in for the platform: it runs built tools with their connections, and collects their events."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wxokit.adk.client import Failure, Worker
from wxokit.build import AnyBuilt
from wxokit.build.proof import Built, Tool
from wxokit.build.specs import BuiltSpec
from wxokit.build.toolkits import BuiltToolkit
from wxokit.project.config import Project
from wxokit.project.history import own_database
from wxokit.runtime.destinations import Event

from .conditions import Conditions
from .environment import ToolEnvironment
from .journal import Journal
from .launcher import Launcher
from .mocks import Mocks

if TYPE_CHECKING:
    from .toolkits import Toolkits


@dataclass(frozen=True)
class Outcome:
    """`response` is the ADK's: `content`, and perhaps `context_updates`. It is empty after a `failure`."""

    response: dict[str, Any]
    failure: Failure | None
    events: list[Event]
    is_refused: bool = False

    @classmethod
    def refusal(cls, kind: str, message: str) -> "Outcome":
        """That of a call which never reached a tool."""
        return cls({}, Failure(kind, message), [], is_refused=True)

    @property
    def result(self) -> Any:
        return self.response.get("content")

    @property
    def error(self) -> str | None:
        return self.failure.message if self.failure else None

    @property
    def status(self) -> str:
        if self.failure is None:
            return "completed"
        return "refused" if self.is_refused or (self.events and self.events[-1]["status"] == "refused") else "failed"


class Sandbox:
    """With `hermetic`, a tool reaches only the project's mocks, with none of the developer's credentials.

    A `launcher` that is given may outlast it, and must be as hermetic.
    """

    def __init__(
        self,
        project: Project,
        worker: Worker,
        *,
        use_mocks: bool = True,
        hermetic: bool = False,
        launcher: Launcher | None = None,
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
        self.journal = Journal(project, self._folder / "events.jsonl")
        # A scenario starts with no runs. One call's run is there for the next call, and for the timeline.
        runs = "" if hermetic else own_database(project)
        declared = project.mocks if use_mocks else ()
        launcher = launcher or self._stack.enter_context(Launcher(project.root, hermetic=hermetic))
        mocks = Mocks(project.root, declared, progress, self.journal.path, runs, launcher)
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

    def warm(self, built: Iterable[AnyBuilt]) -> None:
        """Begin to start what calls of these will need, without waiting for it."""
        for each in built:
            self.mocks.launch(each.connections)
            if isinstance(each, Built):
                self._worker.start()
            elif isinstance(each, BuiltToolkit):
                self.toolkits.warm(each)

    def call(
        self, built: AnyBuilt, tool: Tool, arguments: Mapping[str, Any], context: Mapping[str, Any] | None = None
    ) -> Outcome:
        """Call a tool as the platform would, and keep its events. `context` is a Python tool's request context."""
        outcome = self.attempt(built, tool, arguments, context or {}, Conditions())
        self.journal.pass_on(outcome.events)
        return outcome

    def attempt(
        self,
        built: AnyBuilt,
        tool: Tool,
        arguments: Mapping[str, Any],
        context: Mapping[str, Any],
        conditions: Conditions,
    ) -> Outcome:
        """The same under a scenario's conditions. Its events are the caller's to pass on."""
        own: list[Event] = []
        if isinstance(built, BuiltToolkit):
            answer = self.toolkits.call(built, tool.name, dict(arguments), own, lambda: conditions.take(tool.name))
            # Those of a traced backend behind the gateway come between the call's own two.
            events = [*own[:1], *self.journal.collect(None, []), *own[1:]]
        else:
            with conditions.applied(tool.name, built.connections, self.mocks):
                if isinstance(built, Built):
                    answer = self._run(built, tool, dict(arguments), dict(context), conditions)
                else:
                    answer = self._request(built, tool, arguments, conditions, own)
            events = self.journal.collect(answer if isinstance(answer, Failure) else None, own)
        return Outcome({}, answer, events) if isinstance(answer, Failure) else Outcome(answer["response"], None, events)

    def _request(
        self, built: BuiltSpec, tool: Tool, arguments: Mapping[str, Any], conditions: Conditions, own: list[Event]
    ) -> dict[str, Any] | Failure:
        from .openapi import request

        return request(
            built,
            tool,
            arguments,
            self._environment.variables(built),
            self.mocks,
            hermetic=self._hermetic,
            write=own.append,
            timed_out=lambda: conditions.timed_out,
        )

    def _run(
        self, built: Built, tool: Tool, arguments: dict[str, Any], context: dict[str, Any], conditions: Conditions
    ) -> dict[str, Any] | Failure:
        self._worker.start()
        bundle = built.bundle
        if bundle.source not in self._files:
            self._files[bundle.source] = bundle.write(self._folder / str(len(self._files)) / bundle.stem)
        if tool.run_parameter:
            arguments[tool.run_parameter] = {"request_context": context}
        variables = self._environment.variables(built)
        return self._worker.ask(
            file=str(self._files[bundle.source]),
            allowed=sorted(bundle.requirements.modules),
            environment=variables | {"WXOKIT_TRACE": str(self.journal.path)},
            call={"function": tool.function, "arguments": arguments},
            ports=self.mocks.ports() if self._hermetic and not conditions.network else None,
            has_faults=conditions.has_faults,
        )
