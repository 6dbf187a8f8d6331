"""What the gateway needs of an upstream, and the MCP kind of it."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from anyio.abc import TaskGroup
from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from wxokit.openapi.document import Json
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.runtime.events import Call
from wxokit.upstream.failures import Denied
from wxokit.upstream.mcp import Link, Listing
from wxokit.upstream.transports import Local, Remote

MAX_CREDENTIALS = 200
IDLE_LIMIT = 900.0


class Upstream(Protocol):
    """`credential` is the value of a caller's own header, or None where the gateway's serves for all."""

    kind: str

    async def accepts(self, credential: str) -> bool:
        """Whether the upstream takes a credential. One that cannot tell takes any."""

    async def tools(self, credential: str | None, *, fresh: bool = False) -> Listing: ...

    async def call(
        self, credential: str | None, tool: str, arguments: Json, call: Call, progress: ProgressFnT | None
    ) -> types.CallToolResult: ...


def with_credential(headers: Mapping[str, str], settings: GatewaySettings, credential: str | None) -> dict[str, str]:
    return dict(headers) | ({settings.forward: credential} if settings.forward and credential else {})


class McpUpstream:
    """Each credential has a link of its own, and with it its own session, cookies and list of tools."""

    kind = "mcp"

    def __init__(self, settings: GatewaySettings, address: Remote | Local, tasks: TaskGroup) -> None:
        self._settings = settings
        self._address = address
        self._tasks = tasks
        #: With the time of its last use, oldest first.
        self._links: OrderedDict[str | None, tuple[Link, float]] = OrderedDict()

    async def accepts(self, credential: str) -> bool:
        try:
            if not self._link(credential).is_accepted:
                await self.tools(credential, fresh=True)
        except Denied:
            return False
        return True

    async def tools(self, credential: str | None, *, fresh: bool = False) -> Listing:
        link = self._link(credential)
        try:
            return await link.tools(fresh=fresh)
        finally:
            self._prune(credential, link)

    async def call(
        self, credential: str | None, tool: str, arguments: Json, call: Call, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        return await self._link(credential).call(tool, arguments, call.traceparent, progress)

    def _link(self, credential: str | None) -> Link:
        if known := self._links.pop(credential, None):
            link = known[0]
        else:
            address = self._address
            if isinstance(address, Remote):
                address = replace(address, headers=with_credential(address.headers, self._settings, credential))
            link = Link(self._settings.name, address, self._settings.timeout, self._tasks)
        self._links[credential] = link, time.monotonic()
        return link

    def _prune(self, credential: str | None, link: Link) -> None:
        """A credential that was not accepted is forgotten at once, so that it cannot push out one that was."""
        if credential is None:
            return
        if not link.is_accepted and self._links.get(credential, (None,))[0] is link:
            self._links.pop(credential)[0].close()
            return
        expired = time.monotonic() - IDLE_LIMIT
        while self._links and (len(self._links) > MAX_CREDENTIALS or next(iter(self._links.values()))[1] < expired):
            self._links.popitem(last=False)[1][0].close()
