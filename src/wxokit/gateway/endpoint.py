"""One upstream's MCP server: streamable HTTP of every revision at `/NAME/mcp`, and the older SSE at `/NAME/sse`."""

import hashlib
from collections.abc import Sequence
from typing import Any, cast

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from wxokit import __version__
from wxokit.runtime.coercion.limits import MAX_BYTES
from wxokit.runtime.errors import ToolError

from .access import Gate, Unauthenticated
from .relay import Caller, Relay

_CREDENTIAL = "wxokit.credential"
_Context = ServerRequestContext[Any, Request]


class Endpoint:
    def __init__(self, relay: Relay, tokens: Sequence[str]) -> None:
        self.relay = relay
        self._gate = Gate(relay, tokens)
        self._server: Server[Any] = Server(
            relay.settings.name,
            version=__version__,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            # No offered schema has `x-mcp-header`. Left unset, the SDK would list the tools on each call to see.
            get_tool_input_schema=lambda name: None,
        )
        # Calls are traced as events. The SDK's own spans would double them.
        self._server.middleware.clear()
        # Old revisions get sessions, since their cancellation is a second request that must find the first.
        self.sessions = StreamableHTTPSessionManager(self._server, max_request_body_size=MAX_BYTES)
        self._sse = SseServerTransport(f"/{relay.settings.name}/messages", max_request_body_size=MAX_BYTES)

    async def serve(self, door: str, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := await self._identify(scope):
            await refusal(scope, receive, send)
        elif door == "mcp":
            await self.sessions.handle_request(scope, receive, send)
        elif door == "messages":
            await self._sse.handle_post_message(scope, receive, send)
        elif scope["method"] != "GET":
            await problem(405, "This address is for SSE. For streamable HTTP, end it in /mcp.")(scope, receive, send)
        else:
            async with self._sse.connect_sse(scope, receive, send) as (incoming, outgoing):
                await self._server.run(incoming, outgoing, self._server.create_initialization_options())

    async def _identify(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if "origin" in headers:
            return problem(403, "The gateway does not serve web pages' requests.")
        try:
            credential = scope[_CREDENTIAL] = await self._gate.admit(headers)
        except Unauthenticated as error:
            return problem(401, str(error), {"WWW-Authenticate": "Bearer"})
        except (ToolError, MCPError) as error:
            return problem(502, str(error))
        if credential:
            # The SDK keeps each session to the user who opened it.
            identity = hashlib.sha256(credential.encode()).hexdigest()
            scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=identity, scopes=[]))
        return None

    async def _list_tools(self, context: _Context, params: object) -> types.ListToolsResult:
        try:
            tools = await self.relay.tools(cast(Request, context.request).scope[_CREDENTIAL])
        except ToolError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def _call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        request, meta = cast(Request, context.request), dict(context.meta or {})
        caller = Caller(
            request.scope[_CREDENTIAL],
            meta.get("traceparent") or request.headers.get("traceparent"),
            context.session.report_progress if "progress_token" in meta else None,
        )
        result = await self.relay.call(params.name, params.arguments or {}, caller)
        if result.meta:
            result.meta.pop(types.SERVER_INFO_META_KEY, None)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            _for_old_revisions(result)
        return result


def _for_old_revisions(result: types.CallToolResult) -> None:
    """They take only an object as structured content."""
    if not isinstance(value := result.structured_content, dict | None):
        result.structured_content = {"result": value}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    """As a JSON-RPC error, whose message clients show."""
    error = {"code": types.INVALID_REQUEST if status < 500 else types.INTERNAL_ERROR, "message": detail}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)
