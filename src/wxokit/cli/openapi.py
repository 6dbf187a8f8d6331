import os
from pathlib import Path

import click

from wxokit.project.specs import as_json, convert_source, write_document

from .console import progress

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("openapi")
@click.argument("source")
@click.option(
    "--only", metavar="ENTRY", multiple=True, help='"POST /x", an operation id, or a glob of either. Repeatable.'
)
@click.option("--tag", metavar="TAG", multiple=True, help="The operations with this tag. Repeatable.")
@click.option("--server", metavar="URL", help="Where the platform sends the requests.")
@click.option(
    "--allow-refs",
    metavar="PLACE",
    multiple=True,
    help="A folder or URL under which a $ref may be followed. Repeatable.",
)
@click.option("-o", "--output", metavar="FILE", type=_FILE, help="A .json or .yaml file. By default, JSON on stdout.")
@click.option("--report", metavar="FILE", type=_FILE, help="Write what was skipped and changed, as JSON.")
def command(
    source: str,
    only: tuple[str, ...],
    tag: tuple[str, ...],
    server: str | None,
    allow_refs: tuple[str, ...],
    output: Path | None,
    report: Path | None,
) -> None:
    """Convert SOURCE, a file, a URL or module:app, into an OpenAPI 3.0 spec that IBM's CLI imports whole."""
    places = [os.path.realpath(path) for path in (source, output, report) if path]
    if len(set(places)) < len(places):
        raise click.UsageError("SOURCE, --output and --report must be three different files.")
    chosen = [*only, *(f"tag:{name}" for name in tag)]
    conversion = convert_source(source, Path(), chosen or None, server, allow_refs=allow_refs)
    if output:
        write_document(output, conversion.spec)
    else:
        click.echo(as_json(conversion.spec), nl=False)
    if report:
        write_document(report, conversion.report)
    for line in conversion.warnings():
        progress(line)
    listed = "" if report or not conversion.changed else " --report FILE lists them."
    tools, skipped, changed = len(conversion.operations()), len(conversion.skipped), len(conversion.changed)
    progress(f"{tools} tools, {skipped} skipped, {changed} changes.{listed}")
