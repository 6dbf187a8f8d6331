"""Injects a scenario's faults into MCP calls, whose transport may be a pipe that no stub can stand in front of."""

from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from wxokit.gateway.upstreams import Upstream
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.project.scenario_parts import Stub
from wxokit.runtime.events import Call
from wxokit.upstream.failures import MAY_HAVE_RUN, UpstreamError, failed_call
from wxokit.upstream.mcp import Listing
from wxokit.upstream.transports import HTTPStatus


class FaultyUpstream:
    """`fault` gives the one for the call that is about to be sent, if there is one."""

    def __init__(self, upstream: Upstream, settings: GatewaySettings) -> None:
        self.kind = upstream.kind
        self.fault: Callable[[], Stub | None] = lambda: None
        self._upstream = upstream
        self._settings = settings

    async def accepts(self, credential: str) -> bool:
        return await self._upstream.accepts(credential)

    async def tools(self, credential: str | None, *, fresh: bool = False) -> Listing:
        return await self._upstream.tools(credential, fresh=fresh)

    async def call(
        self, credential: str | None, tool: str, arguments: dict[str, Any], call: Call, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        name, timeout, stub = self._settings.name, self._settings.timeout, self.fault()
        if stub and stub.fault == "status":
            raise failed_call(name, HTTPStatus(stub.status), timeout, may_have_run=True)
        result = await self._upstream.call(credential, tool, arguments, call, progress)
        if stub is None:
            return result
        what = f"did not answer within {timeout:g} s" if stub.fault == "timeout" else "answered with broken JSON"
        raise UpstreamError(f"{name} {what}. {MAY_HAVE_RUN}")
