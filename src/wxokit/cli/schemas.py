import shutil
from pathlib import Path

import click

from wxokit.lint.shapes import SCHEMAS
from wxokit.project.documents import shown

from .console import result


@click.command("schemas")
@click.argument("folder", metavar="[DIR]", default="schemas", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write the JSON Schemas of the ADK's YAML files into DIR, for an editor to complete and check them.

    DIR is schemas/ by default.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for schema in sorted(SCHEMAS.glob("*.schema.json")):
        result(shown(Path(shutil.copyfile(schema, folder / schema.name))))
