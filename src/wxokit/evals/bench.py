"""A project's tools and agents, built once and ready to run."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from wxokit.adk.client import CAN_FORK, Worker
from wxokit.build import Report, build
from wxokit.build.toolkits import build_toolkit
from wxokit.project.agents import Agents
from wxokit.project.config import Project
from wxokit.project.errors import ProjectError
from wxokit.project.scenario_parts import HAND_OFF
from wxokit.project.scenarios import read_scenario
from wxokit.project.targets import find_targets
from wxokit.project.toolkits import ToolkitFile
from wxokit.sandbox import Sandbox
from wxokit.sandbox.launcher import Launcher
from wxokit.sandbox.lookup import build_named
from wxokit.sandbox.team import Team, tools_of
from wxokit.sandbox.toolbox import Toolbox

#: How many scenarios are read ahead, to learn which servers to start early.
_LOOK_AHEAD = 20


class Bench:
    """Tools reach only the project's mocks. With `real`, they reach the real services with local credentials.

    A file that does not build is in `report.errors`, and the other files' tools run all the same.
    """

    def __init__(
        self, project: Project, progress: Callable[[str], None] = lambda message: None, *, real: bool = False
    ) -> None:
        self.project = project
        self.agents = Agents(project.root)
        self._progress = progress
        self._real = real
        self._targets = find_targets(project)
        self._wanted: set[str] | None = None
        self._worker = Worker()
        self._launcher = Launcher(project.root, hermetic=not real, forks=CAN_FORK)
        self._stack = ExitStack()
        self._teams: dict[str, Team] = {}

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        with self._launcher, self._worker:
            self._stack.close()

    @cached_property
    def sandbox(self) -> Sandbox:
        sandbox = Sandbox(
            self.project,
            self._worker,
            use_mocks=not self._real,
            hermetic=not self._real,
            launcher=self._launcher,
            progress=self._progress,
        )
        return self._stack.enter_context(sandbox)

    @cached_property
    def report(self) -> Report:
        if self._wanted is None:
            return build(self.project, self._targets, self._worker)
        return build_named(self.project, self._targets, self._wanted, self._worker)

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox(self.report.built, self.report.errors)

    @property
    def has_tools(self) -> bool:
        return bool(self._targets)

    def team(self, name: str) -> Team:
        if name not in self._teams:
            self._teams[name] = Team(name, self.agents, self.toolbox)
        return self._teams[name]

    def narrow(self, scenarios: Iterable[Path] = (), agents: Sequence[str] = ()) -> None:
        """Build only the tools that these use. It must come before anything is built."""
        self._wanted, named = set(), set(agents)
        for path in scenarios:
            with suppress(ProjectError):  # its run will tell
                scenario = read_scenario(path)
                self._wanted |= {tool for tool, _ in scenario.tools_named() if not tool.startswith(HAND_OFF)}
                named |= {scenario.agent} if scenario.agent else set()
        self._wanted |= tools_of(named, self.agents)

    def warm(self, scenarios: Iterable[Path]) -> None:
        """Begin to start the ADK, the mocks and the local servers that these use, without waiting for them."""
        self._worker.start()
        if self._wanted is None:
            self.sandbox.mocks.launch([mock.connection for mock in self.project.mocks])
        else:
            self.sandbox.mocks.launch([app_id for built in self.report.built for app_id in built.connections])
        named = set()
        for path in islice(scenarios, _LOOK_AHEAD):
            with suppress(ProjectError):
                named |= {tool.partition(":")[0] for tool, _ in read_scenario(path).tools_named() if ":" in tool}
        for target in self._targets:
            with suppress(ProjectError):
                if named and isinstance(target, ToolkitFile):
                    built = build_toolkit(self.project, target.path)
                    self.sandbox.warm([built] if built.toolkit.name in named else [])

    def reset(self) -> None:
        """Stop the mocks and servers, so that the next call finds new ones with nothing in them."""
        self._stack.close()
        vars(self).pop("sandbox", None)
