"""What to run before a merge: lint, build every tool, then run every scenario, offline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wxokit.build import summary
from wxokit.evals.bench import Bench
from wxokit.evals.runner import run_scenario
from wxokit.lint import lint
from wxokit.lint.output.text import counted, render
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.scenarios import find_scenarios, is_test_case

#: How many of lint's warnings are shown, so that they do not bury the verdict.
_WARNINGS = 5


@dataclass(frozen=True)
class Result:
    """One thing that was checked. It passed if it has no problems."""

    title: str
    problems: list[str] = field(default_factory=list)
    is_scripted: bool = False


def check(project: Project, progress: Callable[[str], None]) -> Iterator[Result]:
    found = find_scenarios(project.root)
    scenarios = [path for path in found if not is_test_case(path)]
    with Bench(project, progress) as bench:
        if not bench.has_tools and not any(bench.agents):
            raise ProjectError(f"There are no tools or agents in {project.root}. `wxokit new DIR` starts a project.")
        if scenarios:
            bench.warm(scenarios)
        yield _lint(project, progress)
        for built in bench.report.built:
            for warning in built.warnings:
                progress(f"warning: {warning}")
            yield Result(f"build {summary(built)}")
        yield from (Result("build", [error]) for error in bench.report.errors)
        if bench.has_tools and not scenarios:
            progress("warning: there are no scenarios in evals/, so no tool was called.")
        if len(found) > len(scenarios):
            progress("IBM's test cases in evals/ are left to `wxokit eval`.")
        for path in scenarios:
            run = run_scenario(path, bench)
            for note in run.notes:
                progress(f"{shown(path)}: {note}")
            yield Result(f"scenario {shown(path)}", run.explanation(), is_scripted=True)


def _lint(project: Project, progress: Callable[[str], None]) -> Result:
    report = lint([project.root])
    warnings = [finding for finding in report.findings if finding.severity != "error"]
    for finding in warnings[:_WARNINGS]:
        progress(render(finding))
    if rest := warnings[_WARNINGS:]:
        progress(f"`wxokit lint` shows {counted(len(rest), 'more warning')}.")
    errors = [render(finding) for finding in report.findings if finding.severity == "error"]
    return Result(f"lint {counted(report.files, 'file')}", errors)
