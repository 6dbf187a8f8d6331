from pathlib import Path
from textwrap import indent

import click

from wxokit.check import check
from wxokit.project.config import CONFIG_FILE

from .console import progress, result
from .place import current_project


@click.command("check")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Lint the project at DIR, build every tool, and run every scenario in its evals/. Needs no account.

    DIR is any folder in the project, whose root is the nearest one with a wxokit.toml or a .git. Exits 1 if anything
    fails.
    """
    project = current_project(folder)
    if project.root != folder.resolve():
        own = f" An empty {CONFIG_FILE} would make {folder.resolve().name} one of its own."
        progress(f"The project is {project.root}.{own * (not (project.root / CONFIG_FILE).exists())}")
    passed = failed = scripted = 0
    for outcome in check(project, progress):
        result(f"{'FAIL' if outcome.problems else 'ok  '}  {outcome.title}")
        for problem in outcome.problems:
            result(indent(problem, " " * 6))
        passed, failed = passed + (not outcome.problems), failed + bool(outcome.problems)
        scripted += outcome.is_scripted
    if scripted:
        result("A script chose the scenarios' calls. `wxokit eval --model` lets a model choose.")
    result(f"{passed} passed, {failed} failed")
    raise SystemExit(1 if failed else 0)
