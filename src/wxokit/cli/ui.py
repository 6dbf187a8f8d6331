import os
import secrets
import signal
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click
import uvicorn
from starlette.applications import Starlette

from wxokit.backend.runs import open_runs
from wxokit.backend.settings import database_setting
from wxokit.project.errors import ProjectError
from wxokit.project.history import earlier_file, event_file, open_history
from wxokit.store import StoreError, open_store
from wxokit.store.database import Store
from wxokit.timeline.app import create_timeline
from wxokit.timeline.people import COLLECTOR_VARIABLE, READER_VARIABLE, AccessError, People, listed_approvers

from .console import progress, result
from .listening import listen
from .place import project_with_events
from .trace import events_in

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@click.command("ui")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), default=8766, show_default=True, help="0 takes any free port."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--allow-host", "hosts", metavar="NAME", multiple=True, help="Another host name by which it is reached. Repeatable."
)
@click.option("--approver", metavar="NAME", help="Let the printed URL approve and resume, in this name.")
@click.option("--log", type=click.File("rb"), help="Show the events in this file, such as a platform log. - is stdin.")
def command(port: int, host: str, hosts: tuple[str, ...], approver: str | None, log: BinaryIO | None) -> None:
    """Serve the timeline of the project's database, or of WXOKIT_TRACE, and print the URL that signs you in.

    If WXOKIT_UI_TOKEN is set, the URL leaves it out, and you sign in with it.
    With WXOKIT_TRACE_TOKEN set, it is also a collector, to which deployed tools can send their events.
    Each person in WXOKIT_APPROVERS (NAME=TOKEN,...) can sign in with their token, to approve and resume runs.
    """
    reached_at = _EVERY_ADDRESS.get(host, host)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        address = f"http://{f'[{reached_at}]' if ':' in reached_at else reached_at}:{listener.getsockname()[1]}"
        given = "" if approver else os.environ.get(READER_VARIABLE, "").strip()
        token = given or secrets.token_urlsafe(24)
        try:
            people = People(listed_approvers() | ({approver: token} if approver else {}))
            timeline = _timeline(stack, log, address)
            app = timeline(people=people, token=None if approver else token, hosts=[reached_at, *hosts])
        except (AccessError, StoreError) as error:
            raise ProjectError(str(error)) from None
        # An access log would hold the token.
        # Of uvicorn's two parsers, only h11 limits the size of headers.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, http="h11", ws="none", timeout_graceful_shutdown=5
        )
        server = uvicorn.Server(config)
        # uvicorn holds the signals only while it serves, and then raises them again, which would skip the clean-up.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        # Whoever set a token knows it, and this output may be a log.
        result(f"{address}/" if given else f"{address}/?token={token}")
        server.run([listener])


def _timeline(stack: ExitStack, log: BinaryIO | None, address: str) -> partial[Starlette]:
    """`create_timeline` with its sources. A log or a `.jsonl` file is read into a temporary database."""
    if log:
        store = _temporary_store(stack)
        store.append(events_in(log))
        return partial(create_timeline, store, collect=False)
    project = project_with_events()
    file = event_file(project)
    if is_kept := not file:
        store = stack.enter_context(open_history(project, progress, create=True))
        file = earlier_file(project)
        # With nothing to add, this finds out now whether the database can be used.
        store.append([])
        progress(f"Events are in {store.name}.")
        if os.environ.get(COLLECTOR_VARIABLE, "").strip():
            progress(f"Collecting those sent with WXOKIT_TRACE={address} and the same {COLLECTOR_VARIABLE}.")
    else:
        store = _temporary_store(stack)
    runs = stack.enter_context(closing(open_runs(database_setting(store.url if is_kept else ""))))
    refresh = partial(store.absorb, file) if file else None
    return partial(create_timeline, store, runs=runs, collect=is_kept, refresh=refresh)


def _temporary_store(stack: ExitStack) -> Store:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True))
    return stack.enter_context(open_store(str(Path(folder, "events.db"))))
