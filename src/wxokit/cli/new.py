from pathlib import Path

import click

from wxokit.scaffold import create

from .console import progress, result


@click.command("new")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a working example project into DIR, which may exist. No file is replaced.

    It has an agent, a tool of each kind, their connections and mocks, scenarios, and a CI workflow with a copy of
    wxokit for it to install.
    """
    result(f"Wrote {len(create(folder))} files to {folder}.")
    place = f'"{folder}"' if " " in str(folder) else folder
    steps = [f"cd {place}"] * (not folder.samefile("."))
    steps += ["wxokit check", "wxokit call reset_password username=jperez notify=false"]
    progress("\n  ".join(["Next:", *steps]))
