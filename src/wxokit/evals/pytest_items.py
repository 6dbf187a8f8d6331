"""The plugin's tests and its fixture. A session builds each project once, and shares its mocks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from wxokit.project.config import find_project
from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import is_scenario
from wxokit.timeline.text import printable

if TYPE_CHECKING:
    from wxokit.sandbox import Outcome

    from .bench import Bench

_BENCHES = pytest.StashKey["dict[Path, Bench]"]()


def _bench(config: pytest.Config, start: Path) -> "Bench":
    from .bench import Bench

    project, benches = find_project(start), config.stash.setdefault(_BENCHES, {})
    if project.root not in benches:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        benches[project.root] = stack.enter_context(Bench(project))
    return benches[project.root]


def collect(path: Path, root: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_left_out = path.name.startswith("_") or any(part.startswith(".") for part in path.relative_to(root).parts)
    return None if is_left_out or not is_scenario(path) else ScenarioFile.from_parent(parent, path=path)


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ScenarioItem.from_parent(self, name="script")


class ScenarioItem(pytest.Item):
    def runtest(self) -> None:
        from .runner import run_scenario

        try:
            run = run_scenario(self.path, _bench(self.config, self.path))
        except ProjectError as error:
            problems = [str(error)]
        else:
            problems = run.explanation()
            self.add_report_section("call", "notes", printable("\n".join(run.notes)))
        if problems:
            pytest.fail(printable("\n".join(problems)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.path.name}, with calls chosen by a script"


def caller(request: pytest.FixtureRequest) -> Callable[..., "Outcome"]:
    bench = _bench(request.config, request.path)

    def call(tool: str, /, **arguments: Any) -> "Outcome":
        if (entry := bench.toolbox.get(tool)) is None:
            advice = bench.toolbox.explain_missing(tool)
            pytest.fail(f"There is no tool {tool} in {bench.project.root}. {advice}", pytrace=False)
        return bench.sandbox.call(entry.built, entry.tool, arguments)

    return call
