"""The wire to an MCP server: stdio, streamable HTTP or SSE.

Leans on two things that the SDK (2.4) does not export: `PerRequestError`, which fails one request and leaves its
transport open, and its dispatcher's leaving the read stream's `async with` when the server hangs up.
"""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, TextIO, cast

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._per_request_error import PerRequestError
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCResponse

from wxokit.runtime.services import MAX_RESPONSE_BYTES

# Room for a result of the largest size, as text and as structured content.
MAX_MESSAGE_BYTES = 2 * MAX_RESPONSE_BYTES

Post = Callable[..., AbstractAsyncContextManager[httpx2.Response]]


@dataclass(frozen=True)
class Remote:
    url: str
    transport: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Local:
    """The process gets `env` and the system's own few variables. Its stderr goes to `log`, or else to ours."""

    command: tuple[str, ...]
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    log: IO[str] | None = None


class HTTPStatus(PerRequestError):
    """The server answered a message with this status, and with no JSON-RPC error."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class UnknownSession(HTTPStatus):
    """The protocol says this with a 404. Many servers say it with a 400."""


class Oversized(PerRequestError):
    """An answer went on past `MAX_MESSAGE_BYTES`."""


class NoAnswer(PerRequestError):
    """The network failed before a message had its answer."""


class Unreached(NoAnswer):
    """No connection was made, so the message was not sent."""


class _HTTPClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """The SDK gives the same error for a call that was never sent, and for one whose answer it could not resume."""
        try:
            return await super().send(request, **options)
        except httpx2.RequestError as error:
            if request.method != "POST":
                raise
            is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise Unreached if is_unsent else NoAnswer from error


class Wire:
    """One connection. `status` is the last HTTP status if that was a failure, which the SDK's errors leave out."""

    def __init__(self, address: Remote | Local, on_end: Callable[[], None]) -> None:
        self.status: int | None = None
        #: Until this is set, statuses are the SDK's to judge: an old server may answer its version probe with any.
        self.is_greeted = False
        self.is_sse = isinstance(address, Remote) and address.transport == "sse"
        #: Sends a request past the SDK. Only streamable HTTP has it, and only where nothing is redirected.
        self.post: Post | None = None
        self._address = address
        self._on_end = on_end
        self._usual_redirects: set[str | None] = set()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Any, Any]]:
        address = self._address
        async with AsyncExitStack() as stack:
            if isinstance(address, Local):
                transport = _spawn(address)
            elif self.is_sse:
                transport = sse_client(
                    address.url,
                    httpx_client_factory=lambda headers=None, timeout=None, auth=None: self._http(address),
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                )
            else:
                http = await stack.enter_async_context(self._http(address))
                self.post = partial(http.stream, "POST", httpx2.URL(address.url))
                transport = streamable_http_client(
                    address.url,
                    http_client=http,
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                    keep_open_on_network_error=True,
                )
            incoming, outgoing = await stack.enter_async_context(transport)
            yield _Incoming(incoming, self._on_end), outgoing

    def _http(self, address: Remote) -> httpx2.AsyncClient:
        return _HTTPClient(
            headers=address.headers,
            # Each request has its own deadline, and a quiet event stream is no failure.
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2),
            event_hooks={"response": [self._inspect]},
            # A proxy's loopback is not this machine's.
            trust_env=httpx2.URL(address.url).host != "127.0.0.1",
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        status, request = response.status_code, response.request
        if status >= 300 or not is_event_stream(response):
            response.aiter_bytes = partial(_bounded, response)  # type: ignore[method-assign]
        if not (self.is_sse or request.method == "POST"):
            return
        # A success wipes out an earlier status, such as a redirect that was followed.
        self.status = status if status >= 300 else None
        if status < 300:
            return
        if status < 400:
            self._admit_redirect(status, response.headers.get("location"))
            return
        # After this challenge the SDK would greet again in the old way, and a wrong password would count twice.
        is_challenge = status == 401 and "www-authenticate" in response.headers
        if not (self.is_greeted or self.is_sse or is_challenge):
            return
        # Over SSE, the SDK stops writing for good after one failing status.
        if status in (401, 403) or self.is_sse:
            raise HTTPStatus(status)
        body = await response.aread()
        if "mcp-session-id" in request.headers and (status == 404 or (status == 400 and b"session" in body.lower())):
            raise UnknownSession(status)
        try:
            JSONRPCError.model_validate_json(body)
        except ValueError:
            raise HTTPStatus(status) from None

    def _admit_redirect(self, status: int, location: str | None) -> None:
        """The SDK sends a message again to where it is redirected. That is safe only if every message goes there."""
        if not self.is_greeted:
            self._usual_redirects.add(location)
            self.post = None
        elif location not in self._usual_redirects:
            raise HTTPStatus(status)


def is_event_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower() == "text/event-stream"


def _spawn(address: Local) -> Any:
    program, *arguments = address.command
    # `python` may be missing from PATH, or be one that lacks the project's packages.
    program = sys.executable if program in ("python", "python3") else program
    server = StdioServerParameters(command=program, args=arguments, env=dict(address.env), cwd=address.folder)
    return stdio_client(server, cast(TextIO, address.log or sys.__stderr__))


async def _bounded(response: httpx2.Response, chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
    """Stands in once for `aiter_bytes`. It counts after decompression, which may multiply a body by a thousand."""
    del response.aiter_bytes
    room = MAX_MESSAGE_BYTES
    async with aclosing(response.aiter_bytes(chunk_size)) as chunks:
        async for chunk in chunks:
            if (room := room - len(chunk)) < 0:
                raise Oversized
            yield chunk


class _Incoming:
    """The server's messages. It tells when they end, so that no call is sent into a connection known to be dead."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        item = await anext(self._stream)
        if isinstance(item, SessionMessage) and isinstance(item.message, JSONRPCResponse):
            _settle_roots(item.message.result.get("tools"))
        return item

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._on_end()
        await self._stream.aclose()


def _settle_roots(tools: object) -> None:
    """The SDK refuses a whole list for one tool whose schema does not start as the protocol says."""
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            given = tool.get("inputSchema")
            schema = tool["inputSchema"] = (given if isinstance(given, dict) else {}) | {"type": "object"}
            for key, kind in (("properties", dict), ("required", list)):
                if key in schema and not isinstance(schema[key], kind):
                    del schema[key]
            if not isinstance(output := tool.get("outputSchema"), dict) or output.get("type") != "object":
                tool.pop("outputSchema", None)
