"""Watches a response go by, and ends the call's trace by what it says."""

import json
from typing import Any

from pydantic_core import from_json
from starlette.types import Message, Send

from wxokit.runtime.events import Call

# A longer answer would be cut in its event anyway.
_MOST_KEPT = 1_000_000


class HTTPError(Exception):
    """An answer of 400 or above, as the trace names it."""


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
        if self.status < 400:
            self._call.complete(answer)
            return
        detail = answer.get("detail", answer) if isinstance(answer, dict) else answer
        is_validation = self.status == 422 and not isinstance(detail, str)
        if isinstance(detail, list) and all(isinstance(each, dict) and "msg" in each for each in detail):
            # Without each `input`, where FastAPI repeats what was sent.
            detail = "\n".join(f"{'.'.join(map(str, each.get('loc', ())))}: {each['msg']}" for each in detail[:10])
        said = detail if isinstance(detail, str) else json.dumps(self._call.redactor.clean(detail), ensure_ascii=False)
        error = HTTPError(f"{self.status}: {said}")
        self._call.refusal = error if is_validation else None
        self._call.fail(error)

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
