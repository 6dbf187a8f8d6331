"""The MCP client: a link to one server with one credential, which connects on demand and again after a failure."""

import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from copy import copy
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import Client, ConnectionClosedError, MCPError, RequestTimeoutError, types
from mcp.shared.dispatcher import ProgressFnT

from wxokit import __version__
from wxokit.runtime.errors import ToolError

from .failures import MAY_HAVE_RUN, Denied, UpstreamError, failed_call, failed_start
from .stateless import REVISION, StaleHeaders, StatelessCalls
from .transports import Local, NoAnswer, Remote, UnknownSession, Wire

Json = dict[str, Any]

#: WxO waits 30 s for a list of tools.
START_LIMIT = 25.0
LISTING_LIFE = 60.0
MAX_PAGES = 1_000
_GOODBYE = 3.0
_CLIENT_INFO = types.Implementation(name="wxokit", version=__version__)

# The SDK logs a traceback, with the message's text, for failures that it also raises.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Listing:
    """A server's tools, as they are on the wire. The same object stands for them for as long as they do not change."""

    def __init__(self, tools: Sequence[Json]) -> None:
        self.tools = tools


class _Session:
    """One connection, held open by a task of its own. Once retired, it closes when its last call has ended."""

    client: Client

    def __init__(self, name: str, address: Remote | Local) -> None:
        self.failure: UpstreamError | None = None
        self.is_retired = False
        self.listed_at = -math.inf
        self.ready = anyio.Event()
        self.stateless: StatelessCalls | None = None
        self.users = 0
        self._name = name
        self._unused = anyio.Event()
        self._wire = Wire(address, self.retire)

    async def run(self) -> None:
        client = Client(
            self._wire.open(),
            mode="legacy" if self._wire.is_sse else "auto",
            client_info=_CLIENT_INFO,
            message_handler=self._notice,
            validate_tool_results=False,
            cache=None,
        )
        cause: Exception = TimeoutError(START_LIMIT)
        try:
            with anyio.move_on_after(START_LIMIT) as scope:
                async with client as self.client:
                    scope.deadline, self._wire.is_greeted = math.inf, True
                    if self._wire.post and client.protocol_version == REVISION:
                        self.stateless = StatelessCalls(self._name, self._wire.post, _CLIENT_INFO)
                    self.ready.set()
                    await self._unused.wait()
                    scope.deadline = anyio.current_time() + _GOODBYE
        except Exception as error:  # noqa: BLE001 - whatever one server does must not reach the others
            cause = error
        finally:
            self.is_retired = True
            if not self.ready.is_set():
                self.failure = failed_start(self._name, cause, self._wire.status)
                self.ready.set()

    async def call(
        self, tool: str, arguments: Json, meta: Any, timeout: float, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        """The SDK takes over wherever a call is more than one request and its answer."""
        state = None
        if self.stateless and not progress:
            outcome = await self.stateless.call(tool, arguments, meta, timeout)
            if isinstance(outcome, types.CallToolResult):
                return outcome
            if outcome.input_requests:
                raise UpstreamError(f"{self._name} asked for more input, which is not passed on. {MAY_HAVE_RUN}")
            state = outcome.request_state
        return await self.client.call_tool(tool, arguments, timeout, progress, request_state=state, meta=meta)

    def retire(self) -> None:
        self.is_retired = True
        if not self.users:
            self._unused.set()

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.listed_at = -math.inf


class Link:
    """Its methods raise `UpstreamError`, or an `MCPError` that the server itself sent. `tasks` holds its sessions."""

    def __init__(self, name: str, address: Remote | Local, timeout: float, tasks: TaskGroup) -> None:
        #: Whether the server has taken this link's credential, and not turned it down since.
        self.is_accepted = False
        self._name = name
        self._address = address
        self._timeout = timeout
        self._tasks = tasks
        self._session: _Session | None = None
        self._listing = Listing([])
        self._is_closed = False

    def close(self) -> None:
        """Calls in progress run to their end."""
        self._is_closed = True
        if self._session:
            self._session.retire()

    async def tools(self, *, fresh: bool = False) -> Listing:
        """Every page of the server's tools. Unless `fresh`, a recent answer of the same session serves."""
        session = self._session
        if fresh or not session or session.is_retired or time.monotonic() - session.listed_at > LISTING_LIFE:
            await self._request(self._list, has_effects=False)
        return self._listing

    async def call(
        self, tool: str, arguments: Json, traceparent: str, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        def send(session: _Session) -> Awaitable[types.CallToolResult]:
            return session.call(tool, arguments, {"traceparent": traceparent}, self._timeout, progress)

        with suppress(StaleHeaders):
            return await self._request(send, has_effects=True)
        await self.tools(fresh=True)
        return await self._request(send, has_effects=True)

    async def _list(self, session: _Session) -> None:
        tools: list[Json] = []
        cursor = None
        with anyio.fail_after(min(self._timeout, START_LIMIT)):
            for _ in range(MAX_PAGES):
                page = await session.client.list_tools(cursor=cursor)
                tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    break
            else:
                raise UpstreamError(f"{self._name} lists its tools on more than {MAX_PAGES:,} pages.")
        session.listed_at, self.is_accepted = time.monotonic(), True
        if session.stateless:
            session.stateless.learn(tools)
        if tools != self._listing.tools:
            self._listing = Listing(tools)

    async def _request[T](
        self, send: Callable[[_Session], Awaitable[T]], *, has_effects: bool, is_repeat: bool = False
    ) -> T:
        """A request is repeated, once, only if the server turned it away unread."""
        async with self._connected() as session:
            try:
                return await send(session)
            except ToolError:
                raise
            except Exception as error:
                if type(error) is MCPError:
                    raise
                is_unread = await _has_forgotten(session, error)
                failure = failed_call(self._name, error, self._timeout, may_have_run=has_effects and not is_unread)
                if (
                    is_unread
                    or isinstance(error, ConnectionClosedError | NoAnswer | TimeoutError)
                    or isinstance(failure, Denied)
                ):
                    session.retire()
                elif isinstance(error, RequestTimeoutError):
                    # The next call lists first, which tells a slow tool from a server that hangs.
                    session.listed_at = -math.inf
                self.is_accepted &= not isinstance(failure, Denied)
                if is_repeat or not is_unread:
                    raise failure from None
        if has_effects:
            # Some of a call's headers are made from the session's own list.
            await self.tools()
        return await self._request(send, has_effects=has_effects, is_repeat=True)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Session]:
        if self._session is None or self._session.is_retired:
            self._session = _Session(self._name, self._address)
            self._tasks.start_soon(self._session.run)
        session = self._session
        session.users += 1
        try:
            if not session.ready.is_set():
                await session.ready.wait()
            if session.failure:
                self.is_accepted &= not isinstance(session.failure, Denied)
                raise copy(session.failure)
            yield session
        finally:
            session.users -= 1
            if session.is_retired or self._is_closed:
                session.retire()


async def _has_forgotten(session: _Session, error: Exception) -> bool:
    """Whether the server turned a request away unread, since it no longer knows the session."""
    if not isinstance(error, UnknownSession):
        return False
    # A call that ran could end in the same status. The server would then still answer another request.
    try:
        with anyio.fail_after(_GOODBYE):
            await session.client.list_tools()
    except Exception as again:  # noqa: BLE001 - only the same answer proves it
        return isinstance(again, UnknownSession) and again.status == error.status
    return False
