from pathlib import Path

import click

from wxokit.adk.client import Worker
from wxokit.build import build
from wxokit.build.output import import_command, write
from wxokit.project.config import find_project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.python_files import find_tool_files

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
    """Build each tool file into DIR/<stem>/<stem>.py, and print the `orchestrate` command that imports it.

    A PATH is a tool file, or a folder to search. By default the whole project is built.
    """
    project = find_project(paths[0] if paths else Path())
    files = find_tool_files(project, paths)
    if not files:
        places = ", ".join(map(str, paths or [project.root]))
        raise ProjectError(f"No file in {places} defines a Python tool. Files that start with `_` are skipped.")
    with Worker() as worker:
        report = build(project, files, worker)
    for built in report.built:
        try:
            file = write(built, out or project.root / "dist", project.root)
        except ProjectError as error:
            report.errors.append(str(error))
            continue
        names = ", ".join(tool.name for tool in built.tools)
        progress(f"built {shown(built.bundle.source)}: {names}{' (proved before)' * built.cached}")
        for warning in built.warnings:
            progress(f"warning: {warning}")
        result(import_command(built, file))
    for message in report.errors:
        progress(f"Error: {message}")
    raise SystemExit(1 if report.errors else 0)
