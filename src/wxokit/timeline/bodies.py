"""Reads a request's body up to a limit."""

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive


async def read_body(receive: Receive, stated: bytes, limit: int) -> bytes | None:
    """The whole body, or None as soon as it is known to be past the limit. `stated` is its Content-Length."""
    if stated.isdigit() and int(stated[:20]) > limit:
        return None
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect("The request was not finished.")
        chunks.append(message.get("body", b""))
        if (size := size + len(chunks[-1])) > limit:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)


async def read_up_to(request: Request, limit: int) -> bytes | None:
    """The same, and None too if it is broken off."""
    try:
        return await read_body(request.receive, dict(request.headers.raw).get(b"content-length", b""), limit)
    except ClientDisconnect:
        return None
