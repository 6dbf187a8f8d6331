"""A REST API as an upstream, from its OpenAPI spec."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from wxokit.openapi import Json
from wxokit.project.errors import ProjectError
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.runtime.answers import ServiceError
from wxokit.runtime.coercion import Refusal
from wxokit.runtime.connections import Connection
from wxokit.runtime.events import Call, current_call
from wxokit.upstream.failures import MAY_HAVE_RUN, UpstreamError
from wxokit.upstream.mcp import START_LIMIT, Listing
from wxokit.upstream.openapi import Request, send
from wxokit.upstream.results import result_of

from .operations import Operation
from .upstreams import with_credential

MAX_REQUESTS = 40
VERDICT_LIFE = 60.0

logger = logging.getLogger(__name__)


class RestUpstream:
    """`load` gives the operations and the server's address. It is tried again for as long as it fails.

    No request shares anything with another but the socket: the sender keeps no cookie and follows no redirect.
    """

    kind = "openapi"

    def __init__(
        self,
        settings: GatewaySettings,
        load: Callable[[], tuple[Sequence[Operation], str]],
        connection: Connection | None,
        headers: Mapping[str, str],
    ) -> None:
        self._settings = settings
        self._load = load
        self._connection = connection
        self._headers = headers
        self._server = ""
        self._operations: dict[str, Operation] = {}
        self._listing: Listing | None = None
        self._loading = anyio.Lock()
        # Threads of its own, so that a slow API holds up no other.
        self._threads = anyio.CapacityLimiter(MAX_REQUESTS)
        self._accepted_until: dict[str, float] = {}

    async def accepts(self, credential: str) -> bool:
        now = time.monotonic()
        if not self._settings.verify or self._accepted_until.get(credential, now) > now:
            return True
        await self.tools(credential)
        try:
            await self._send(Request(self._settings.name, "GET", self._settings.verify), credential)
        except ServiceError as error:
            # A redirect is how many servers ask for a login.
            if error.status and (error.status in (401, 403) or 300 <= error.status < 400):
                self._accepted_until.pop(credential, None)
                return False
            said = f"answered {error.status}" if error.status else "did not answer"
            message = f"{self._settings.name} {said} when asked to verify the credential."
            raise UpstreamError(message, error.status) from None
        self._accepted_until = {each: until for each, until in self._accepted_until.items() if until > now}
        self._accepted_until[credential] = now + VERDICT_LIFE
        return True

    async def tools(self, credential: str | None, *, fresh: bool = False) -> Listing:
        if self._listing:
            return self._listing
        try:
            with anyio.fail_after(START_LIMIT):
                async with self._loading:
                    self._listing = self._listing or await self._in_thread(self._read)
                    return self._listing
        except (ProjectError, TimeoutError) as error:
            # That message holds the spec's address, which is not the caller's to see.
            logger.warning("%s: %s", self._settings.label, str(error) or "its spec did not load in time.")
            raise UpstreamError(f"The spec of {self._settings.name} could not be loaded. Nothing was run.") from None

    async def call(
        self, credential: str | None, tool: str, arguments: Json, call: Call, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        running = current_call.set(call)
        try:
            return result_of(await self._send(self._operations[tool].request(arguments), credential))
        except Refusal as refusal:
            raise call.refuse(arguments, refusal.problems) from None
        except ServiceError as error:
            call.refusal = error if error.status == 422 else None
            raise
        finally:
            current_call.reset(running)

    def _read(self) -> Listing:
        found, self._server = self._load()
        self._operations = {operation.name: operation for operation in found}
        return Listing([operation.tool for operation in found])

    async def _send(self, request: Request, credential: str | None) -> Any:
        name, timeout = self._settings.name, self._settings.timeout
        request.name = name
        request.headers |= with_credential(self._headers, self._settings, credential)
        with anyio.move_on_after(timeout):
            return await self._in_thread(partial(send, request, self._server, self._connection, timeout))
        advice = "Try again later." if request.method == "GET" else MAY_HAVE_RUN
        raise UpstreamError(f"{name} did not answer within {timeout:g} s. {advice}")

    async def _in_thread(self, work: Callable[[], Any]) -> Any:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)
