from typing import BinaryIO

import click

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.history import event_file, read_history
from wxokit.runtime.destinations import Event
from wxokit.store.jsonl import traces_named
from wxokit.store.parsing import read_log
from wxokit.timeline.text import render

from .console import json_result, progress, result
from .place import project_with_events


@click.command("trace")
@click.argument("identifier", metavar="[ID]", required=False)
@click.option(
    "--format", "style", type=click.Choice(["text", "json"]), default="text", help="json prints one event a line."
)
@click.option("--log", type=click.File("rb"), help="Read the events in this file, such as a platform log. - is stdin.")
def command(identifier: str | None, style: str, log: BinaryIO | None) -> None:
    """Print the timeline of a case or a call. With no ID, that of the last call, or of all that --log holds.

    ID is a case id, or the first six or more characters of a trace id or a span id.
    """
    place, events = _from_log(log, identifier) if log else _from_project(identifier)
    if not events:
        raise ProjectError(f"{place} holds no {f'case or call {identifier!r}' if identifier else 'events'}.")
    if style == "text":
        result(render(events))
    else:
        for event in events:
            json_result(event, indent=None)


def events_in(log: BinaryIO) -> list[Event]:
    if log.isatty():
        progress("Paste the log, then press Ctrl-D on a line of its own (on Windows, Ctrl-Z and Enter).")
    try:
        found = read_log(log)
    except ValueError as error:
        raise ProjectError(f"The log {error}.") from None
    if found.skipped:
        progress(f"warning: passed over {found.skipped} events in the log that are cut short or broken.")
    return found.events


def _from_log(log: BinaryIO, identifier: str | None) -> tuple[str, list[Event]]:
    events = sorted(events_in(log), key=lambda event: event["ts"])
    traces = traces_named(identifier, events) if identifier else None
    return "The log", [event for event in events if traces is None or event["trace_id"] in traces]


def _from_project(identifier: str | None) -> tuple[str, list[Event]]:
    project = project_with_events()
    if file := event_file(project):
        events = file.find(identifier) if identifier else file.latest()
        if file.skipped:
            progress(f"warning: {shown(file.path)}: passed over {file.skipped} lines that are not events.")
        return shown(file.path), events
    return read_history(project, progress, identifier)
