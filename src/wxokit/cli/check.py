from pathlib import Path
from textwrap import indent

import click

from wxokit.check import check
from wxokit.project.config import find_project

from .console import progress, result


@click.command("check")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Lint the project at DIR, build every tool, and run every scenario in its evals/. Needs no account."""
    passed = failed = scripted = 0
    for outcome in check(find_project(folder), progress):
        result(f"{'FAIL' if outcome.problems else 'ok  '}  {outcome.title}")
        for problem in outcome.problems:
            result(indent(problem, " " * 6))
        passed, failed = passed + (not outcome.problems), failed + bool(outcome.problems)
        scripted += outcome.is_scripted
    if scripted:
        result("A script chose the scenarios' calls. `wxokit eval --model` lets a model choose.")
    result(f"{passed} passed, {failed} failed")
    raise SystemExit(1 if failed else 0)
