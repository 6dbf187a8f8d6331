"""Between peers that others wrote: the protocol's reference server, and the TypeScript SDK's client."""

import json
import subprocess
from pathlib import Path

import anyio
import pytest
from harness import TOKEN, Gateway, Process, clean_environment, eventually, said

HERE = Path(__file__).parent
MODULES = HERE.parents[1] / ".venv/peers/node_modules"
ONLY = ["echo", "get-structured-content", "get-sum", "get-tiny-image", "trigger-long-running-operation"]

pytestmark = pytest.mark.anyio


class Everything(Process):
    def __init__(self, node, script, transport):
        self.command, self.port = [node, "--require", HERE / "loopback.cjs", script, transport], "0"
        self.revive()

    def revive(self):
        self.port = self.start(self.command, env=clean_environment(PORT=self.port), stderr=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def peers(tmp_path_factory, program):
    everything = [str(program("node")), str(program(MODULES / "@modelcontextprotocol/server-everything/dist/index.js"))]
    with Everything(*everything, "streamableHttp") as http, Everything(*everything, "sse") as sse:
        places = {
            "stdio": f"command = {json.dumps([*everything, 'stdio'])}",
            "http": f'url = "http://127.0.0.1:{http.port}/mcp"',
            "sse": f'url = "http://127.0.0.1:{sse.port}/sse"\ntransport = "sse"',
        }
        shared = f'only = {json.dumps(ONLY)}\nrename = {{ get-sum = "add" }}'
        settings = "".join(f"[gateway.{name}]\n{place}\n{shared}\n" for name, place in places.items())
        with Gateway(tmp_path_factory.mktemp("peers"), settings) as gateway:
            yield gateway, http


async def test_the_typescript_client_reaches_the_reference_server(peers, program):
    gateway, _ = peers
    urls = [f"{gateway.url}/{path}" for path in ("stdio/mcp", "http/mcp", "sse/mcp", "http/sse")]
    with Process() as caller:
        line = caller.start(
            [program("node"), HERE / "caller.cjs", TOKEN, *urls], env=clean_environment(NODE_PATH=str(MODULES))
        )
        visits = json.loads(line)
        await eventually(lambda: len(gateway.events(input={"duration": 60, "steps": 600}, status="failed")) == 4)
    assert len(visits) == 4
    for seen in visits:
        assert sorted(seen["tools"]) == sorted("add" if name == "get-sum" else name for name in ONLY)
        assert seen["sum"]["content"][0]["text"] == "The sum of 2 and 3.5 is 5.5."
        assert (seen["refused"]["isError"], seen["refused"]["content"][0]["text"][:18]) == (True, 'a cannot be "two".')
        assert set(seen["weather"]["structuredContent"]) == {"temperature", "conditions", "humidity"}
        assert "image" in seen["image"]
        assert (seen["hidden"], seen["progress"][0], seen["long"]) == (-32602, 1, "stopped")
        assert seen["echo"]["content"][0]["text"] == "Echo: 42"
    assert len(gateway.events(event="tool.add.completed", input={"a": 2, "b": 3.5})) == 4


async def test_the_reference_server_is_killed_in_mid_call_and_between_calls(peers):
    gateway, http = peers
    began = anyio.Event()

    async def on_progress(*_):
        began.set()

    async def kill():
        await began.wait()
        http.stop()

    async with gateway.client("http") as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(kill)
            result = await client.call_tool(ONLY[-1], {"duration": 50, "steps": 500}, progress_callback=on_progress)
        assert "may have been carried out" in said(result)
        assert gateway.last_call()[1]["status"] == "failed"
        http.revive()
        assert said(await client.call_tool("echo", {"message": "again"})) == "Echo: again"
        # It answers 400 for a session that it has forgotten, where the protocol says 404.
        http.stop()
        http.revive()
        assert said(await client.call_tool("echo", {"message": "and again"})) == "Echo: and again"
