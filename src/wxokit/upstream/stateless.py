"""A tool call over HTTP on revision 2026-07-28, where it is one POST that stands alone.

The SDK's client hands each message from task to task, which is a fifth of all the time that a proxy adds. This sends
the usual call from its caller's own task, on the same connections. Cancelling it closes the response, which is how
this revision cancels a call. It has no way to resume a broken stream.
"""

from itertools import count
from typing import Any, cast

import anyio
import httpx2
from mcp import MCPError, RequestTimeoutError, types
from mcp.shared import inbound
from mcp.types.methods import parse_server_result
from pydantic_core import from_json, to_json

from .failures import UpstreamError
from .transports import MAX_MESSAGE_BYTES, NoAnswer, Oversized, Post, is_event_stream

Json = dict[str, Any]
Outcome = types.CallToolResult | types.InputRequiredResult

REVISION = "2026-07-28"
_METHOD = "tools/call"
_HEADERS = {
    "accept": "application/json, text/event-stream",
    "content-type": "application/json",
    inbound.MCP_PROTOCOL_VERSION_HEADER: REVISION,
    inbound.MCP_METHOD_HEADER: _METHOD,
}


class StaleHeaders(UpstreamError):
    """A server turned a call away unread, since its headers were made from a schema that has changed."""


class StatelessCalls:
    """The calls to one server. They fail with the errors that the SDK's client gives on a `Wire`."""

    def __init__(self, name: str, post: Post, client_info: types.Implementation) -> None:
        self._name = name
        self._post = post
        self._meta = {
            types.PROTOCOL_VERSION_META_KEY: REVISION,
            types.CLIENT_INFO_META_KEY: client_info.model_dump(by_alias=True, exclude_none=True),
            types.CLIENT_CAPABILITIES_META_KEY: {},
        }
        # The SDK counts up from zero.
        self._ids = count(2**30)
        self._mirrored: dict[str, dict[tuple[str, ...], str]] = {}

    def learn(self, tools: list[Json]) -> None:
        """A tool's schema says which arguments must be repeated in headers."""
        self._mirrored = {tool["name"]: inbound.x_mcp_header_map(tool["inputSchema"]) for tool in tools}

    async def call(self, tool: str, arguments: Json, meta: Json, timeout: float) -> Outcome:
        params = {"name": tool, "arguments": arguments, "_meta": meta | self._meta}
        body = {"jsonrpc": "2.0", "id": next(self._ids), "method": _METHOD, "params": params}
        headers = _HEADERS | inbound.mcp_param_headers(self._mirrored.get(tool, {}), arguments)
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(tool)
        with anyio.move_on_after(timeout):
            return self._outcome(await self._exchange(to_json(body, inf_nan_mode="null"), headers), body["id"])
        raise RequestTimeoutError(types.REQUEST_TIMEOUT, "The call timed out.")

    def _outcome(self, answer: Any, request_id: object) -> Outcome:
        # Some servers write a null for each field that they do not use.
        if answer.get("error") is None:
            if str(answer.get("id")) != str(request_id):
                raise ValueError("It is the answer to another request.")
            return cast(Outcome, parse_server_result(_METHOD, REVISION, answer["result"]))
        error = types.ErrorData.model_validate(answer["error"])
        if error.code == types.HEADER_MISMATCH:
            raise StaleHeaders(
                f"{self._name} finds that the call's headers differ from its arguments. Nothing was run."
            )
        raise MCPError.from_error_data(error)

    async def _exchange(self, body: bytes, headers: dict[str, str]) -> Any:
        try:
            async with self._post(content=body, headers=headers) as response:
                if not is_event_stream(response):
                    return from_json(await response.aread())
                async for event in httpx2.EventSource(response, MAX_MESSAGE_BYTES):
                    if event.event == "message" and event.data and not (message := from_json(event.data)).get("method"):
                        return message
        except httpx2.SSEError as error:
            raise Oversized from error
        except httpx2.RequestError as error:
            raise NoAnswer from error
        raise NoAnswer
