"""Takes events from deployed tools. Its token writes, and does nothing else."""

import os

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from wxokit.runtime.collector import MAX_BYTES, MAX_EVENTS
from wxokit.runtime.destinations import logger
from wxokit.store import StoreError
from wxokit.store.database import Store
from wxokit.store.parsing import parse_event
from wxokit.store.rows import row

from .bodies import read_up_to
from .people import COLLECTOR_VARIABLE, checked_token, listed_tokens, same_token


class Collector:
    def __init__(self, store: Store, *, is_on: bool) -> None:
        tokens = listed_tokens(os.environ.get(COLLECTOR_VARIABLE, "")) if is_on else []
        self._tokens = [checked_token(token, COLLECTOR_VARIABLE) for token in tokens]
        self._store = store

    async def collect(self, request: Request) -> Response:
        """Answers 204 only once the whole batch is committed."""
        if not self._tokens:
            return _refusal(404, f"No events are collected here. That needs a database, and {COLLECTOR_VARIABLE}.")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not sum(same_token(token.strip(), own) for own in self._tokens):
            detail = {"detail": f"Send {COLLECTOR_VARIABLE} as a bearer token."}
            return JSONResponse(detail, 401, headers={"WWW-Authenticate": "Bearer"})
        body = await read_up_to(request, MAX_BYTES)
        if body is None or len(lines := body.rstrip().split(b"\n", MAX_EVENTS)) > MAX_EVENTS:
            return _refusal(413, f"A batch has at most {MAX_EVENTS} events and {MAX_BYTES} bytes. Send smaller ones.")
        return await run_in_threadpool(self._commit, lines)

    def _commit(self, lines: list[bytes]) -> Response:
        rows = []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    rows.append(row(parse_event(line), line))
            except ValueError as error:
                return _refusal(422, f"Line {number} is not an event of format 1 ({error}). Send one event a line.")
        try:
            self._store.append_rows(rows)
        except StoreError as error:
            logger.error("%s", error)
            return _refusal(503, "The events could not be stored. Send them again later.")
        return Response(status_code=204)


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
