"""The ASGI middleware that `expose` adds."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from fastapi.exceptions import HTTPException, RequestValidationError
from starlette._utils import get_route_path
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wxokit.openapi import Json
from wxokit.runtime.coercion import Problem
from wxokit.runtime.coercion.limits import MAX_BYTES, TOO_LARGE
from wxokit.runtime.errors import ToolError
from wxokit.runtime.events import Call, current_call
from wxokit.runtime.incoming import trace_parent
from wxokit.timeline.bodies import read_body
from wxokit.timeline.guard import is_over_tls
from wxokit.timeline.people import AGENT_VARIABLE

from .access import Access, presented, presented_anywhere, spellings_of
from .approvers import HEADER, PERSON, identify
from .arguments import Reading
from .lifecycle import run_lifespan
from .responses import HTTPError, Watcher, answer_with
from .routes import PublicOperation, Routes
from .strangers import Strangers


class ToolMiddleware:
    def __init__(
        self, app: ASGIApp, routes: Routes, access: Access, spec: Json, spec_path: str, on_invalid: Callable[..., Any]
    ) -> None:
        self._app = app
        self._routes = routes
        self._access = access
        self._spec = spec
        self._spec_path = spec_path
        self._on_invalid = on_invalid
        self._strangers = Strangers()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind = scope["type"]
        target, match = self._routes.find(scope) if kind == "http" else (None, None)
        if kind == "http" and scope["path"].endswith(self._spec_path) and self._asks_for_spec(scope):
            await _answer(send, 200, self._served_spec(scope))
        elif isinstance(target, PublicOperation):
            await self._serve(target, match, scope, receive, send)
        elif target:
            await _answer(send, 403, {"detail": str(target)})
        elif kind == "lifespan":
            await run_lifespan(self._app, scope, receive, send)
        elif not presented_anywhere(self._access.tokens(), scope):
            await self._app(scope, receive, send)
        elif kind == "http":
            await _answer(send, 403, {"detail": "The agent's token opens only the public operations."})
        else:
            await send({"type": "websocket.close", "code": 1008})

    def _asks_for_spec(self, scope: Scope) -> bool:
        """Not if the app has a route of its own there, which may be protected."""
        is_there = self._spec_path in (get_route_path(scope), scope["path"])
        return is_there and scope["method"] == "GET" and self._spec_path not in self._routes.paths

    def _served_spec(self, scope: Scope) -> Json:
        url = self._spec["servers"][0]["url"]
        if url.startswith("/"):
            # With `http` here, WxO would send the token in the clear.
            scheme = "https" if is_over_tls(scope) else "http"
            url = f"{scheme}://{Request(scope).base_url.netloc}{url.rstrip('/') or scope.get('root_path', '')}"
        return self._spec | {"servers": [{"url": url}]}

    async def _serve(self, operation: PublicOperation, match: Any, scope: Scope, receive: Receive, send: Send) -> None:
        call, tokens = Call(operation.source), self._access.tokens()
        # The app's own middleware may look for this, and the router never sees a request that is refused here.
        scope["route"] = operation.route.original_route
        headers = dict(scope["headers"])
        if operation.needs_person:
            # Whatever else comes with it, a request that holds the agent's token is the agent's.
            token = tokens[0] if presented_anywhere(tokens, scope) else headers.get(HEADER.lower().encode(), b"")
            try:
                scope[PERSON] = identify(token, tokens)
            except HTTPException as refusal:
                await self._turn_away(call, send, refusal.status_code, refusal.detail)
                return
        elif not presented(tokens, scope["headers"], operation.carriers):
            unset = f"This backend has no agent token, so it serves no tool. Set {AGENT_VARIABLE}."
            wrong = "The agent's token is missing or wrong. Check the tool's connection."
            await self._turn_away(call, send, 401 if tokens else 503, wrong if tokens else unset)
            return
        call.redactor.secrets |= spellings_of(tokens)
        if len(operation.carriers) > 1:  # the app's own credentials
            call.redactor.learn(
                [headers.get(name, b"").decode("latin-1").rpartition(" ")[2] for name in operation.carriers]
            )
        if b"traceparent" in headers and (parent := trace_parent(headers[b"traceparent"])):
            call.trace_id, call.parent_id = parent
        watcher, running = Watcher(call, send), current_call.set(call)
        try:
            stated = headers.get(b"content-length", b"")
            body = await read_body(receive, stated, MAX_BYTES) if operation.arguments.has_body else b""
            if body is None:
                await _refuse(call, send, 413, f"The input {TOO_LARGE}.")
                return
            reading = operation.arguments.read(scope, match, headers, body)
            if ("path" in reading.changes or b"%2" in scope.get("raw_path", b"")) and self._strays(
                {**scope, **reading.changes}, operation
            ):
                reading.problems.append(("path", Problem("", "would lead to another operation. Send one name or id")))
            if reading.problems:
                await self._refuse_arguments(call, reading, Request(scope, receive), send)
                return
            scope.update(reading.changes)
            call.start(reading.named, reading.repairs)
            await self._app(
                scope, _replay(reading.body, receive) if operation.arguments.has_body else receive, watcher.send
            )
            if not call.is_over:
                call.fail(ClientDisconnect("The answer was not finished."))
        except ToolError as error:
            call.fail(error)
            if watcher.status:
                raise
            await _answer(send, 502 if hasattr(error, "status") else 400, {"detail": str(error)})
        except ClientDisconnect as error:
            call.fail(error)
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            current_call.reset(running)

    async def _turn_away(self, call: Call, send: Send, status: int, detail: str) -> None:
        """A 403 answers a program's valid token, as when the agent tries to approve. That is always recorded."""
        if status == 403 or self._strangers.may_record():
            await _refuse(call, send, status, detail)
        else:
            await _answer(send, status, {"detail": detail})

    def _strays(self, scope: Scope, operation: PublicOperation) -> bool:
        """Whether a repair, or a slash that was sent encoded inside a value, is what chose this route."""
        meant = unquote(re.sub(rb"(?i)%2f", b"_", scope["raw_path"]).decode("latin-1"))
        paths = [scope["path"], *([meant] if len(meant) == len(scope["path"]) else [])]
        return any(self._routes.find({**scope, "path": path})[0] is not operation for path in paths)

    async def _refuse_arguments(self, call: Call, reading: Reading, request: Request, send: Send) -> None:
        """Answered by the app's own handler of validation errors: by default a 422."""
        call.fail(call.refuse(reading.named, [problem for _, problem in reading.problems]))
        details = [
            {
                "type": "refused",
                "loc": (place, *filter(None, [each.path])),
                "msg": each.describe(call.redactor),
                "input": None,
            }
            for place, each in reading.problems
        ]
        response = await answer_with(self._on_invalid, request, RequestValidationError(details))
        await response(request.scope, request.receive, send)


def _replay(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


async def _refuse(call: Call, send: Send, status: int, detail: str) -> None:
    call.refusal = HTTPError(f"{status}: {detail}")
    call.fail(call.refusal)
    await _answer(send, status, {"detail": detail})


async def _answer(send: Send, status: int, content: Any) -> None:
    body = json.dumps(content).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
