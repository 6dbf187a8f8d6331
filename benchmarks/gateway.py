"""The time that the gateway adds to a call over HTTP, beside FastMCP's proxy, and its memory over many calls.

The memory run makes 10,000 calls. `gateway.py 100000` shows a leak a tenth the size, and takes ten times as long.
"""

import http.client
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from functools import partial

import anyio
import httpx2
from harness import WXOKIT, Table, duration, main, peer_python
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

DEFAULT_FACTOR, MOST_GROWTH_MB = 5, 5
ROUNDS, CALLS_A_ROUND, WARM_UP = 20, 15, 30
TOKEN = "a-token-for-the-benchmark"
HEADERS = {
    "Authorization": f"Bearer {TOKEN}",
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
}
CURRENT, OLD = "2026-07-28", "2025-11-25"
VALID = {"deal_id": 301, "notify": False, "tags": ["a-1", "b-2"]}
# Only the gateway is sent these, and it has to repair all three.
MANGLED = {"deal_id": "301", "notify": "false", "tags": '["a-1", "b-2"]'}

UPSTREAM = """
import sys
from mcp.server import MCPServer
server = MCPServer("crm", log_level="ERROR")
@server.tool()
async def update_deal(deal_id: int, notify: bool, tags: list[str]) -> dict[str, int | bool | list[str]]:
    "Update a deal."
    return {"deal_id": deal_id, "notify": notify, "tags": tags}
server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
"""
# A proxy on the SDK alone: no token, no repair, no event.
BARE = """
import asyncio, sys, uvicorn
from mcp import Client
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
async def serve():
    async with Client(sys.argv[2], validate_tool_results=False, cache=None) as client:
        server = Server(
            "bare",
            on_list_tools=lambda context, params: client.list_tools(),
            on_call_tool=lambda context, params: client.call_tool(params.name, params.arguments),
            get_tool_input_schema=lambda name: None,
        )
        server.middleware.clear()
        sessions = StreamableHTTPSessionManager(server)
        options = {"port": int(sys.argv[1]), "interface": "asgi3", "lifespan": "off", "log_level": "error"}
        async with sessions.run():
            await uvicorn.Server(uvicorn.Config(sessions.handle_request, **options)).serve()
asyncio.run(serve())
"""
PEER = """
import asyncio, sys
from fastmcp import Client
from fastmcp.server import create_proxy
async def serve(target):
    proxy = create_proxy(target)
    await proxy.run_http_async(host="127.0.0.1", port=int(sys.argv[1]), show_banner=False, log_level="error")
async def kept():
    async with Client(sys.argv[2]) as client:
        await serve(client)
asyncio.run(kept() if sys.argv[3] == "kept" else serve(sys.argv[2]))
"""


def start(stack, command, **options):
    """Run a server on a free port, which takes the place of PORT."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(port) if word == "PORT" else word for word in command]
    process = stack.enter_context(
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    )
    stack.callback(process.kill)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, port
        time.sleep(0.05)
    sys.exit(f"{words[0]} did not start.")


async def call_times(urls, mode):
    """Seconds a call, from the SDK's client. The targets take turns, so that they meet the same machine."""
    times = {name: [] for name in urls}
    async with AsyncExitStack() as stack:
        clients = {}
        for name, url in urls.items():
            headers = {"Authorization": f"Bearer {TOKEN}"} if name == "wxokit" else {}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False))
            transport = streamable_http_client(url, http_client=http)
            clients[name] = await stack.enter_async_context(Client(transport, mode=mode))
        for count in (WARM_UP, *[CALLS_A_ROUND] * ROUNDS):
            for name, client in clients.items():
                for _ in range(count):
                    began = time.perf_counter()
                    result = await client.call_tool("update_deal", MANGLED if name == "wxokit" else VALID)
                    times[name].append(time.perf_counter() - began)
                    if result.structured_content != VALID:
                        sys.exit(f"{name} answered {result}")
    return {name: statistics.median(taken[WARM_UP:]) for name, taken in times.items()}


def latency(urls):
    table = Table(
        "The gateway", "Caller's revision", "Direct", "wxokit", "Bare SDK", "FastMCP, kept client", "FastMCP, default"
    )
    for mode, revision in (("auto", CURRENT), ("legacy", OLD)):
        taken = anyio.run(call_times, urls, mode)
        added = ours, _, kept, default = [
            taken[name] - taken["direct"] for name in ("wxokit", "bare", "kept", "default")
        ]
        met = ours < kept and ours * DEFAULT_FACTOR <= default
        table.row(revision, duration(taken["direct"]), *(f"+{duration(each)}" for each in added), met=met)
    return table.met


def load(port, count, session_length):
    """Bare requests, since the SDK's client would take a core. With a `session_length`, they are of an old revision."""
    connection, headers, meta = http.client.HTTPConnection("127.0.0.1", port), dict(HEADERS), {}
    if not session_length:
        meta = {"io.modelcontextprotocol/protocolVersion": CURRENT, "io.modelcontextprotocol/clientCapabilities": {}}
        headers |= {"MCP-Protocol-Version": CURRENT, "Mcp-Method": "tools/call", "Mcp-Name": "update_deal"}

    def send(verb, **message):
        connection.request(verb, "/crm/mcp", json.dumps({"jsonrpc": "2.0", **message}).encode(), headers)
        response = connection.getresponse()
        return response.getheader("Mcp-Session-Id"), response.read().rpartition(b"data: ")[2]

    for number in range(count):
        if session_length and number % session_length == 0:
            hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "load", "version": "1"}}
            headers["Mcp-Session-Id"], _ = send("POST", id=0, method="initialize", params=hello)
            send("POST", method="notifications/initialized")
        # No two calls are alike, so that a cache without a bound would show.
        deal_id = int.from_bytes(os.urandom(6))
        params = {"name": "update_deal", "arguments": MANGLED | {"deal_id": str(deal_id)}, "_meta": meta}
        _, answer = send("POST", id=deal_id, method="tools/call", params=params)
        if json.loads(answer)["result"]["structuredContent"]["deal_id"] != deal_id:
            sys.exit(f"The gateway answered {answer}")
        if session_length and ((number + 1) % session_length == 0 or number + 1 == count):
            send("DELETE")
            del headers["Mcp-Session-Id"]
    connection.close()


def memory(process, port, calls, trace):
    if not shutil.which("ps"):
        print("\nThe gateway's memory is measured only where there is `ps`.")
        return True
    sizes, before = [], count_lines(trace)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            # Two callers of the current revision, one of short sessions, and one of a long one.
            list(pool.map(load, [port] * 4, [calls // 40] * 4, [0, 0, 10, calls]))
            sizes.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024)
    assert count_lines(trace) - before == calls // 40 * 80
    table = Table("The gateway's memory", "Calls", "After a tenth of them", "At most", "Target")
    met = max(sizes) - sizes[0] <= MOST_GROWTH_MB
    table.row(f"{calls:,}", f"{sizes[0]:.1f} MB", f"{max(sizes):.1f} MB", f"within {MOST_GROWTH_MB} MB", met=met)
    return met


def count_lines(path):
    with path.open("rb") as file:
        return sum(1 for _ in file)


def benchmark(folder, python, calls):
    trace = folder / "events.jsonl"
    with ExitStack() as stack:
        _, port = start(stack, [sys.executable, "-c", UPSTREAM, "PORT"], cwd=folder)
        urls = {"direct": f"http://127.0.0.1:{port}/mcp"}
        _, port = start(stack, [sys.executable, "-c", BARE, "PORT", urls["direct"]], cwd=folder)
        urls["bare"] = f"http://127.0.0.1:{port}/mcp"
        for name in ("kept", "default"):
            command = [python, "-c", PEER, "PORT", urls["direct"], name]
            _, port = start(stack, command, cwd=folder)
            urls[name] = f"http://127.0.0.1:{port}/mcp"
        (folder / "wxokit.toml").write_text(f'[gateway.crm]\nurl = "{urls["direct"]}"\n')
        variables = os.environ | {"WXOKIT_GATEWAY_TOKEN": TOKEN, "WXOKIT_TRACE": str(trace)}
        gateway, port = start(stack, [*WXOKIT, "gateway", "--port", "PORT"], cwd=folder, env=variables)
        urls["wxokit"] = f"http://127.0.0.1:{port}/crm/mcp"
        return all([latency(urls), memory(gateway, port, calls, trace)])


if __name__ == "__main__":
    main(partial(benchmark, python=peer_python(), calls=int(sys.argv[1]) if sys.argv[1:] else 10_000))
