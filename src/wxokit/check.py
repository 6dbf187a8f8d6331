"""What to run before a merge: lint, build every tool, then run every scenario, offline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wxokit.adk.client import Worker
from wxokit.build import build, summary
from wxokit.evals.runner import run_scenario
from wxokit.lint import lint
from wxokit.lint.output.text import counted, render
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import find_scenarios
from wxokit.project.targets import find_targets
from wxokit.sandbox import Sandbox
from wxokit.sandbox.lookup import by_name


@dataclass(frozen=True)
class Result:
    """One thing that was checked. It passed if it has no problems."""

    title: str
    problems: list[str] = field(default_factory=list)


def check(project: Project, progress: Callable[[str], None]) -> Iterator[Result]:
    targets, scenarios = find_targets(project), find_scenarios(project.root)
    if not targets:
        raise ProjectError(f"There are no tools in {project.root}. `wxokit new DIR` starts a project.")
    with Worker() as worker, Sandbox(project, worker, hermetic=True, progress=progress) as sandbox:
        if scenarios:
            # These load while the tools build.
            worker.start()
            sandbox.mocks.launch([mock.connection for mock in project.mocks])
        yield _lint(project, progress)
        report = build(project, targets, worker)
        for built in report.built:
            for warning in built.warnings:
                progress(f"warning: {warning}")
            yield Result(f"build {summary(built)}")
        yield from (Result("build", [error]) for error in report.errors)
        if report.errors:
            progress("No scenario was run, since a tool did not build.")
            return
        if not scenarios:
            progress("warning: there are no scenarios in evals/, so no tool was called.")
        tools = by_name(report.built)
        for path in scenarios:
            yield Result(f"scenario {shown(path)}", run_scenario(path, tools, sandbox))


def _lint(project: Project, progress: Callable[[str], None]) -> Result:
    report = lint([project.root])
    for finding in report.findings:
        if finding.severity != "error":
            progress(render(finding))
    errors = [render(finding) for finding in report.findings if finding.severity == "error"]
    return Result(f"lint {counted(report.files, 'file')}", errors)
