import os
from pathlib import Path

import click

from wxokit.project.config import find_project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.history import trace_setting
from wxokit.store.jsonl import EventFile
from wxokit.timeline.text import render

from .console import json_result, progress, result


@click.command("trace")
@click.argument("identifier", metavar="[ID]", required=False)
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", help="json is an event a line.")
def command(identifier: str | None, style: str) -> None:
    """Print the timeline of a case or a call. With no ID, that of the last call.

    ID is a case id, or the first six or more characters of a trace id or a span id.
    """
    path = Path(os.path.expanduser(trace_setting(find_project(Path()))))
    if path.suffix.lower() != ".jsonl":
        raise ProjectError(
            "WXOKIT_TRACE does not name a .jsonl file, so there is nothing to read. Unset it, or name one."
        )
    if not path.is_file():
        raise ProjectError(f"{shown(path)} does not exist yet. `wxokit call` and `wxokit check` write it.")
    file = EventFile(path)
    events = file.find(identifier) if identifier else file.latest()
    if file.skipped:
        progress(f"warning: {shown(path)}: passed over {file.skipped} lines that are not events.")
    if not events:
        raise ProjectError(f"{shown(path)} holds no {f'case or call {identifier!r}' if identifier else 'events'}.")
    if style == "text":
        result(render(events))
    else:
        for event in events:
            json_result(event, indent=None)
