"""Runs the gateway: an endpoint for each upstream, behind one port."""

import logging
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack

import anyio
import uvicorn
from mcp import MCPError
from sse_starlette.sse import AppStatus
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.errors import ProjectError
from wxokit.runtime.errors import ToolError

from .access import gateway_tokens
from .assembly import assemble, own_connection
from .endpoint import Endpoint, problem
from .relay import Relay

#: How long calls in progress may take to end after a signal to stop.
GRACE = 10
_PAUSE = 0.2

logger = logging.getLogger(__name__)


class Gateway:
    """The ASGI app."""

    def __init__(self, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, _, door = scope["path"].strip("/").partition("/")
        if name in self._endpoints and door in ("mcp", "sse", "messages"):
            await self._endpoints[name].serve(door, scope, receive, send)
        elif (name, door) == ("health", ""):
            await JSONResponse({"status": "ok"})(scope, receive, send)
        else:
            await problem(404, f"Each [gateway.NAME] of {CONFIG_FILE} is served at /NAME/mcp.")(scope, receive, send)


class _Server(uvicorn.Server):
    """Left alone, the SDK's event streams end at the signal, and with them the answers to old revisions' calls."""

    def __init__(self, config: uvicorn.Config, relays: Sequence[Relay]) -> None:
        super().__init__(config)
        self._relays = relays
        AppStatus.enable_automatic_graceful_drain = False

    def take_signals(self) -> None:
        """uvicorn holds them only as it serves: too late for the first, and not while local servers are stopped."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(super().shutdown, sockets)
            with anyio.move_on_after(GRACE - 1):
                while any(relay.calls_in_progress for relay in self._relays) and not self.force_exit:
                    await anyio.sleep(_PAUSE)
            # For the last answers to be written.
            await anyio.sleep(_PAUSE)
            AppStatus.should_exit = True


async def serve(project: Project, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until a signal comes."""
    if not project.gateways:
        raise ProjectError(f"{CONFIG_FILE} has no [gateway.NAME] table. Add one, with a url, a command or an openapi.")
    tokens = gateway_tokens(project.gateways)
    async with AsyncExitStack() as stack:
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        try:
            relays = [assemble(project, each, own_connection(project, each), tasks) for each in project.gateways]
        except ProjectError:
            # Out of the task group, which would wrap it.
            await stack.aclose()
            raise
        endpoints = {relay.settings.name: Endpoint(relay, tokens) for relay in relays}
        for endpoint in endpoints.values():
            await stack.enter_async_context(endpoint.sessions.run())
            if not endpoint.relay.settings.forward or endpoint.relay.settings.openapi:
                tasks.start_soon(_report, endpoint.relay)
        config = uvicorn.Config(
            Gateway(endpoints),
            lifespan="off",
            # Left to choose, uvicorn takes httptools where that is installed, which reads a header of any size.
            http="h11",
            ws="none",
            proxy_headers=False,
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            # Longer than clients and load balancers keep theirs, so that no call meets a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE,
        )
        server = _Server(config, relays)
        server.take_signals()
        on_ready()
        await server.serve([listener])


async def _report(relay: Relay) -> None:
    """Connect ahead of the first caller, and say how it went."""
    try:
        tools, warnings = await relay.tools(), await relay.warnings()
    except (ToolError, MCPError) as error:
        logger.warning("%s: %s It is tried again on each request.", relay.settings.label, error)
        return
    except Exception:
        # Raised, it would stop the other upstreams too.
        logger.exception("%s: its tools could not be read.", relay.settings.label)
        return
    logger.info("%s: %d tools", relay.settings.label, len(tools))
    for warning in warnings:
        logger.warning("%s", warning)
