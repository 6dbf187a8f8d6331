"""Watches a response go by, and ends the call's trace by what it says."""

import json
from collections.abc import Callable
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic_core import from_json
from starlette._utils import is_async_callable
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import Message, Send

from wxokit.runtime.coercion.refusal import MAX_PROBLEMS, Problem
from wxokit.runtime.events import Call, current_call

# A longer answer would be cut in its event anyway.
_MOST_KEPT = 1_000_000


class HTTPError(Exception):
    """An answer that is no success, as the trace names it."""


def noting_refusals(handler: Callable[..., Any]) -> Callable[..., Any]:
    """The app's own handler of validation errors, after the call is ended as refused, whatever that answers."""

    async def handle(request: Request, error: RequestValidationError) -> Any:
        if (call := current_call.get()) and call.source.kind == "openapi":
            details = error.errors()[:MAX_PROBLEMS]
            places = [".".join(map(str, each.get("loc", ())[1:])) for each in details]
            call.fail(
                call.refuse(
                    {},
                    [
                        Problem(place, f"is not valid. {each.get('msg')}")
                        for place, each in zip(places, details, strict=True)
                    ],
                )
            )
        return await answer_with(handler, request, error)

    return handle


async def answer_with(handler: Callable[..., Any], request: Request, error: Exception) -> Any:
    return (
        await handler(request, error)
        if is_async_callable(handler)
        else await run_in_threadpool(handler, request, error)
    )


class Watcher:
    """Passes each message on at once, so that a stream stays a stream."""

    def __init__(self, call: Call, send: Send) -> None:
        self.status = 0
        self._call = call
        self._send = send
        self._chunks: list[bytes] = []
        self._size = 0

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
        elif message["type"] in ("http.response.body", "http.response.pathsend"):
            chunk = message.get("body", b"")
            self._size += len(chunk)
            if self._size <= _MOST_KEPT:
                self._chunks.append(chunk)
            # Before the last piece goes, so that whoever has the answer can find its event.
            if not message.get("more_body"):
                self._end()
        await self._send(message)

    def _end(self) -> None:
        answer = self._answer()
        if self.status < 300 or self.status == 304:
            self._call.complete(answer)
            return
        detail = answer.get("detail", answer) if isinstance(answer, dict) else answer
        said = detail if isinstance(detail, str) else json.dumps(self._call.redactor.clean(detail), ensure_ascii=False)
        self._call.fail(HTTPError(f"{self.status}: {said}"))

    def _answer(self) -> Any:
        if self._size > _MOST_KEPT:
            return f"[cut: {self._size} bytes in all]"
        content = b"".join(self._chunks)
        try:
            return from_json(content) if content else None
        except ValueError:
            try:
                return content.decode()
            except ValueError:
                return content
