"""The file through which tools and mocks hand their events back. It keeps `started` even if a tool then crashes."""

import os
from contextlib import suppress
from pathlib import Path

from wxokit.adk.client import Failure
from wxokit.project.config import Project
from wxokit.project.history import trace_setting
from wxokit.runtime.destinations import Event, destination
from wxokit.runtime.events import ended
from wxokit.store import StoreError, flush, normalise_url
from wxokit.store.jsonl import EventFile
from wxokit.store.sqlite import append_if_current
from wxokit.store.urls import sqlite_path


class Journal:
    def __init__(self, project: Project, path: Path) -> None:
        self.path = path
        self._project = project
        self._position = 0
        path.touch()

    def collect(self, failure: Failure | None, own: list[Event]) -> list[Event]:
        """The events since the last time.

        `own` are those of an OpenAPI call as it was sent. They stand in where no backend has traced the call.
        """
        file = EventFile(self.path)
        events, self._position = list(file.read(start=self._position)), file.position
        if all(event["kind"] == "audit" for event in events):
            events = [*own[:1], *events, *own[1:]]
        if failure:
            # A crash or the time limit leaves calls open. The innermost ends first. A backend that a Python
            # tool called may still be at work.
            last = {event["span_id"]: event for event in events if own or event["kind"] != "openapi"}
            error = {"type": failure.type, "message": failure.message}
            events += [ended(event, error) for event in reversed(last.values()) if event["status"] == "started"]
        return events

    def pass_on(self, events: list[Event]) -> None:
        """Write events to the project's own destination."""
        if not events:
            return
        with suppress(OSError):  # the destination then falls back to the log
            self._project.make_state()
        setting = trace_setting(self._project)
        with suppress(StoreError):  # it names no database
            if (path := sqlite_path(normalise_url(setting))) and append_if_current(path, events):
                return
        if write := destination(setting, os.environ.get("WXOKIT_TRACE_TOKEN", "")):
            for event in events:
                write(event)
            flush()
