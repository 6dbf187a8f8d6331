"""`mount_timeline`: the timeline's pages inside a backend."""

import os
import threading
import weakref
from collections.abc import Iterable

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from wxokit.store import StoreError, is_database, open_store
from wxokit.timeline.people import AccessError, People

from .settings import database_setting


def mount_timeline(
    app: FastAPI, path: str = "/timeline", *, token: str | None = None, hosts: Iterable[str] = ()
) -> None:
    """Serve the timeline of the database in `WXOKIT_TRACE`. Those in `WXOKIT_APPROVERS` sign in with their own tokens.

    Args:
        app: The app.
        path: Where it is served.
        token: One that may only read. By default, `WXOKIT_UI_TOKEN`.
        hosts: The names by which it is reached, beside loopback's and those in `WXOKIT_UI_HOSTS`.
    """
    lock = threading.Lock()
    made: list[ASGIApp] = []

    def make() -> ASGIApp:
        from wxokit.timeline.app import create_timeline

        from .runs import open_runs

        with lock:
            if not made:
                if not is_database(events := os.environ.get("WXOKIT_TRACE", "")):
                    raise StoreError("It shows the events in a database. Set WXOKIT_TRACE to one.")
                access = getattr(app.state, "wxokit_access", None)
                people = People(barred=access.tokens() if access else ())
                store, runs = open_store(events), open_runs(database_setting())
                made.append(create_timeline(store, runs=runs, people=people, token=token, hosts=hosts))
                for opened in (store, runs):
                    weakref.finalize(app, opened.close)
        return made[0]

    # Made on first use: whoever imports the app for its spec has no tokens and no database.
    async def timeline(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            inner = made[0] if made else await run_in_threadpool(make)
        except (AccessError, StoreError) as error:
            inner = PlainTextResponse(f"The timeline is not set up. {error}", 503)
        await inner(scope, receive, send)

    app.mount(path, timeline)
