from pathlib import Path

import click

from wxokit.adk.client import Worker
from wxokit.build import build, summary
from wxokit.build.output import import_command, write
from wxokit.project.config import find_project
from wxokit.project.errors import ProjectError
from wxokit.project.targets import find_targets

from .console import progress, result


@click.command("build")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Where to write. By default, dist/ in the project.",
)
def command(paths: tuple[Path, ...], out: Path | None) -> None:
    """Build each tool file, spec and toolkit into DIR, and print the `orchestrate` command that imports it.

    A PATH is a tool file, a spec, a toolkit, or a folder to search. By default the whole project is built.
    """
    project = find_project(paths[0] if paths else Path())
    targets = find_targets(project, paths)
    if not targets:
        places = ", ".join(map(str, paths or [project.root]))
        raise ProjectError(f"No file in {places} defines a tool. Files that start with `_` are skipped.")
    with Worker() as worker:
        report = build(project, targets, worker, for_import=True)
    for built in report.built:
        try:
            file = write(built, out or project.root / "dist", project.root)
        except ProjectError as error:
            report.errors.append(str(error))
            continue
        progress(f"built {summary(built)}{' (proved before)' * built.cached}")
        for warning in built.warnings:
            progress(f"warning: {warning}")
        result(import_command(built, file))
    for message in report.errors:
        progress(f"Error: {message}")
    raise SystemExit(1 if report.errors else 0)
