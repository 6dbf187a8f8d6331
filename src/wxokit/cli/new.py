from pathlib import Path

import click

from wxokit.scaffold import create

from .console import progress, result


@click.command("new")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a working example project into DIR: a tool, its mock service, a connection, an agent and scenarios."""
    result(f"Wrote {len(create(folder))} files to {folder}.")
    progress("Next, in that folder:\n  wxokit check\n  wxokit call reset_password username=jperez notify=false")
