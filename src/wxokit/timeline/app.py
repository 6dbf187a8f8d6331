"""The timeline as an ASGI app, to serve alone or to mount at any path."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

from sqlalchemy.exc import SQLAlchemyError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wxokit.runtime.destinations import logger
from wxokit.store import StoreError
from wxokit.store.database import Store

from .bodies import read_up_to
from .collector import Collector
from .guard import Guard, allowed_hosts, is_over_tls
from .pages import Pages, Query, Values
from .people import READER_VARIABLE, People, same_token
from .rendering import link, render
from .runs import Runs, RunStateError
from .sessions import LIFETIME, Sessions, Visitor

LONGEST_COMMENT = 1_000
_LONGEST_FORM = 50_000
_PATHS = {"cases": "", "calls": "calls", "case": "case", "trace": "trace", "tools": "tools", "runs": "runs"}


def create_timeline(
    database: str | Store,
    *,
    runs: Runs | None = None,
    people: People | None = None,
    token: str | None = None,
    hosts: Iterable[str] | None = None,
    collect: bool = True,
    refresh: Callable[[], None] | None = None,
) -> Starlette:
    """Raises `AccessError` if nobody could sign in, or a token is too short.

    Args:
        database: Where the events are.
        runs: The meta-tools' runs. Without them, nothing can be approved or resumed.
        people: Who may approve. By default, those in `WXOKIT_APPROVERS`.
        token: One that may only read. By default, `WXOKIT_UI_TOKEN`.
        hosts: The names by which it is reached, beside loopback's and those in `WXOKIT_UI_HOSTS`.
        collect: Whether to take events from those who have `WXOKIT_TRACE_TOKEN`, if that is set.
        refresh: Called before a page is read, to bring the database up to date.
    """
    store = Store(database) if isinstance(database, str) else database
    sessions = Sessions(people or People(), token or os.environ.get(READER_VARIABLE, "").strip())
    site = _Site(Pages(store, runs), runs, sessions, refresh)
    return Starlette(
        routes=[
            *(Route(f"/{path}", partial(site.show, name), name=name) for name, path in _PATHS.items()),
            Route("/sign-in", partial(_with_form, site.sign_in), methods=["POST"]),
            Route("/sign-out", partial(_with_form, site.sign_out), methods=["POST"]),
            Route("/act", partial(_with_form, site.act), methods=["POST"]),
            Route("/events", Collector(store, is_on=collect).collect, methods=["POST"]),
            Route("/health", lambda request: JSONResponse({"status": "ok"})),
            Mount("/static", StaticFiles(packages=[("wxokit.timeline", "static")])),
        ],
        middleware=[Middleware(Guard, allowed_hosts(hosts or ()))],
        exception_handlers=dict.fromkeys((HTTPException, StoreError, SQLAlchemyError), site.explain),
    )


async def _with_form(handle: Callable[[Request, Query], Response], request: Request) -> Response:
    if (body := await read_up_to(request, _LONGEST_FORM)) is None:
        raise HTTPException(413, "That form is too long.")
    return await run_in_threadpool(handle, request, dict(parse_qsl(body.decode(errors="replace"))))


class _Site:
    def __init__(self, pages: Pages, runs: Runs | None, sessions: Sessions, refresh: Callable[[], None] | None) -> None:
        self._pages = pages
        self._runs = runs
        self._sessions = sessions
        self._refresh = refresh
        self._refreshing = threading.Lock()

    def show(self, name: str, request: Request) -> Response:
        query = dict(request.query_params)
        token = query.pop("token", None)
        here = f"{name}?{urlencode(query)}"
        if token is not None:
            return self.sign_in(request, {"token": token, "back": here})
        if not (visitor := self._visitor(request)):
            return render(request, "sign_in", 401, here=here, is_wrong=False)
        if self._refresh:
            with self._refreshing, suppress(FileNotFoundError):
                self._refresh()
        values: Values = getattr(self._pages, name)(query)
        return render(request, name, visitor=visitor, here=here, waiting=self._pages.waiting(), **values)

    def sign_in(self, request: Request, form: Query) -> Response:
        if not (cookie := self._sessions.open(form.get("token", ""))):
            return render(request, "sign_in", 401, here=form.get("back", ""), is_wrong=True)
        return _set_cookie(request, _back(request, form), cookie, LIFETIME)

    def sign_out(self, request: Request, form: Query) -> Response:
        self._sender(request, form)
        return _set_cookie(request, _back(request, form), "", 0)

    def act(self, request: Request, form: Query) -> Response:
        approver = self._sender(request, form).approver
        action, run_id, comment = (form.get(name, "").strip() for name in ("action", "run", "comment"))
        if approver is None:
            raise HTTPException(403, "You are signed in to read. Sign in with your own approver token to do this.")
        if not self._runs or action not in ("approve", "reject", "resume") or "\0" in "".join(form.values()):
            raise HTTPException(400, "That form is not one of the timeline's. Load the page again.")
        if len(comment) > LONGEST_COMMENT:
            raise HTTPException(400, f"A comment has at most {LONGEST_COMMENT:,} characters. Go back and shorten it.")
        try:
            if action == "resume":
                self._runs.resume(run_id, by=approver)
            else:
                self._runs.decide(
                    run_id,
                    approved=action == "approve",
                    approver=approver,
                    comment=comment or None,
                    approval_id=form.get("approval"),
                )
        except RunStateError as error:
            raise HTTPException(409, str(error)) from None
        return _back(request, form, done=action)

    def explain(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            logger.error("%s", error if isinstance(error, StoreError) else f"Cannot read runs: {type(error).__name__}")
            error = HTTPException(503, "The database cannot be read just now. The server's log says why.")
        visitor = self._visitor(request)
        return render(request, "problem", error.status_code, visitor=visitor, error=error)

    def _visitor(self, request: Request) -> Visitor | None:
        return self._sessions.visitor(request.cookies.get(_cookie_name(request), ""))

    def _sender(self, request: Request, form: Query) -> Visitor:
        visitor = self._visitor(request)
        if not visitor or not same_token(visitor.csrf, form.get("csrf", "")):
            raise HTTPException(403, "Nothing was done: this form is from another session. Load the page again.")
        return visitor


def _back(request: Request, form: Query, done: str | None = None) -> Response:
    """To the page that the form was on. The URL is made anew, so a form cannot lead anywhere else."""
    name, _, query = form.get("back", "").partition("?")
    kept = {key: value for key, value in parse_qsl(query) if key != "token"}
    return RedirectResponse(link(request, _PATHS.get(name, ""), **(kept | {"done": done})), 303)


def _cookie_name(request: Request) -> str:
    """Cookies take no notice of ports, and two projects' timelines may run side by side."""
    return "wxokit_" + sha256(f"{request.headers['host']}{link(request)}".encode()).hexdigest()[:8]


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> Response:
    secure = is_over_tls(request.scope)
    response.set_cookie(_cookie_name(request), value, seconds, path=link(request), secure=secure, httponly=True)
    return response
