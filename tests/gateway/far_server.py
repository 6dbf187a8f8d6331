"""The third party's MCP server of these tests: `far_server.py LOG [PORT]`. With no port it speaks stdio.

Over HTTP, `/mcp` and `/sse` are open, and `/locked/mcp` takes only a token that starts with `user-`.
It answers N to any other token at `/locked/N/mcp`. Each call is noted in LOG as it begins, and each refused token.
"""

import json
import os
import re
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, RedirectResponse

LOG = Path(sys.argv[1])
ORDER = {
    "type": "object",
    "properties": {
        "quantity": {"type": "integer", "minimum": 1},
        "gift": {"type": "boolean", "default": False},
        "tags": {"type": "array", "items": {"type": "string"}},
        "pin": {"type": "string", "format": "password"},
    },
    "required": ["quantity"],
}
NODE = {
    "type": "object",
    "properties": {
        "size": {"type": ["integer", "null"]},
        "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
    },
}
TREE = {"type": "object", "properties": {"root": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": NODE}}
NOTE = {"type": "object", "properties": {"note": {"type": "string"}}}
TOOLS = [
    types.Tool(name="order", description="Place an order.", input_schema=ORDER, output_schema={"type": "object"}),
    types.Tool(name="plant", input_schema=TREE, output_schema=TREE),
    *(
        types.Tool(name=name, description=f"The {name} tool.", input_schema=NOTE)
        for name in ("whoami", "fail", "reject", "large", "steps", "hang", "variable", "picture", "purge")
    ),
]


def note(**fields):
    with LOG.open("a") as file:
        file.write(json.dumps(fields) + "\n")


async def list_tools(context, params):
    # A file beside the log stands for a new release of the server.
    changed = LOG.with_suffix(".tools")
    tools = [types.Tool.model_validate(each) for each in json.loads(changed.read_text())] if changed.exists() else TOOLS
    if user_of(context) not in (None, "user-admin"):
        tools = [tool for tool in tools if tool.name != "purge"]
    start = int(params.cursor) if params and params.cursor else 0
    return types.ListToolsResult(
        tools=tools[start : start + 4], next_cursor=str(start + 4) if tools[start + 4 :] else None
    )


def user_of(context):
    return context.request and context.request.scope.get("token")


async def call_tool(context, params):
    name, arguments = params.name, params.arguments or {}
    note(tool=name, arguments=arguments, pid=os.getpid(), traceparent=(context.meta or {}).get("traceparent"))
    value = arguments
    if name == "whoami":
        await anyio.sleep(hash(arguments.get("note")) % 5 / 1000)
        headers = context.request.headers
        value = {"user": (user_of(context) or "")[5:], "session": headers.get("mcp-session-id"), **arguments}
        note(headers=dict(headers))
    elif name in ("fail", "reject") and "note" in arguments:
        text = f"{user_of(context)} lacks a scope.{' ' * int(arguments['note'])}"
        if name == "reject":
            raise MCPError(-32050, text, {"key": [user_of(context)]})
        return types.CallToolResult(
            content=[types.TextContent(text=text)], structured_content={"why": text}, is_error=True
        )
    elif name == "fail":
        return types.CallToolResult(content=[types.TextContent(text="The order is closed.")], is_error=True)
    elif name == "reject":
        raise MCPError(-32050, "The quota is used up.", {"retry_after": 30})
    elif name == "large":
        value = {"text": "x" * int(arguments["note"])}
    elif name == "variable":
        value = {"found": os.environ.get(arguments["note"])}
    elif name == "picture":
        return types.CallToolResult(content=[types.ImageContent(data="AAAA" * 50, mime_type="image/png")])
    elif name in ("steps", "hang"):
        for step in (1, 2) if name == "steps" else ():
            await context.session.report_progress(step, 2, f"step {step}")
        try:
            while not LOG.with_name(arguments["note"]).exists():
                await anyio.sleep(0.01)
        except anyio.get_cancelled_exc_class():
            note(cancelled=arguments["note"])
            raise
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(value))], structured_content=value)


server = Server("far", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda name: None)
sessions, sse = StreamableHTTPSessionManager(server), SseServerTransport("/messages")


def souring(send):
    """An answer that holds `sour-N` becomes the status N, as if a proxy had failed after the call had run."""
    messages = []

    async def hold(message):
        messages.append(message)
        if message["type"] == "http.response.body" and not message.get("more_body"):
            if sour := re.search(rb"sour-(\d+)", b"".join(each.get("body", b"") for each in messages)):
                trouble = JSONResponse({"error": "session trouble"}, int(sour[1]), {"Location": "/old/mcp"})
                return await trouble({"type": "http"}, None, send)
            for each in messages:
                await send(each)
        return None

    return hold


async def app(scope, receive, send):
    path, headers = scope["path"], Headers(scope=scope)
    if path.startswith("/locked/"):
        scope["token"] = (
            headers.get("x-api-key")
            or headers.get("x-user")
            or headers.get("authorization", "").removeprefix("Bearer ")
        )
        if not scope["token"].startswith("user-") or LOG.with_name(scope["token"] + ".revoked").exists():
            note(refused=scope["token"], path=path)
            status = int(found[0]) if (found := re.search(r"\d+", path)) else 401
            return await JSONResponse({"error": "invalid_token"}, status, {"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )
    if path.endswith("/mcp/"):
        return await RedirectResponse(path.rstrip("/"), 307)(scope, receive, send)
    if path.endswith("/old/mcp") and headers.get("mcp-method") == "server/discover":
        return await JSONResponse({"error": "unknown version"}, 400)(scope, receive, send)
    if path.startswith("/sour/") and scope["method"] == "POST":
        return await sessions.handle_request(scope, receive, souring(send))
    if path.endswith("/sse"):
        async with sse.connect_sse(scope, receive, send) as (incoming, outgoing):
            return await server.run(incoming, outgoing, server.create_initialization_options())
    if path == "/messages":
        return await sse.handle_post_message(scope, receive, send)
    if path.endswith("/mcp"):
        return await sessions.handle_request(scope, receive, send)
    return await JSONResponse({"error": "no such page"}, 404)(scope, receive, send)


async def main():
    if len(sys.argv) == 2:
        async with stdio_server() as (incoming, outgoing):
            return await server.run(incoming, outgoing, server.create_initialization_options())
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    async with sessions.run():
        return await uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_level="critical")).serve(
            [listener]
        )


anyio.run(main)
