"""Real processes on loopback: the gateway, and the servers behind it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path

import anyio
import httpx2
import jsonschema_rs
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

TOKEN = "the-gateways-own-token-0123"
FAR_SERVER = Path(__file__).with_name("far_server.py")
_EVENT = jsonschema_rs.validator_for(json.loads((files("wxokit") / "event.schema.json").read_text()))


def lines(path):
    """The whole lines of a file that another process is appending to."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n")[:-1]] if path.exists() else []


async def eventually(condition):
    with anyio.fail_after(60):
        while not (found := condition()):
            await anyio.sleep(0.01)
    return found


def clean_environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("WXO")}
    return {name: value for name, value in kept.items() if not name.upper().endswith("_PROXY")} | variables


class Process:
    """One that prints a line when it is ready."""

    def start(self, command, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        return self.process.stdout.readline().strip()

    def stop(self):
        with self.process:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Far(Process):
    def __init__(self, folder):
        self.log = folder / "far.jsonl"
        self.port = 0
        self.revive()

    def revive(self):
        self.port = int(self.start([sys.executable, FAR_SERVER, self.log, str(self.port)]))
        self.url = f"http://127.0.0.1:{self.port}"

    def notes(self, **wanted):
        return [note for note in lines(self.log) if wanted.items() <= note.items()]

    def release(self, name):
        self.log.with_name(name).touch()


def stdio_command(log):
    return json.dumps(["python", str(FAR_SERVER), str(log)])


class Gateway(Process):
    def __init__(self, folder, settings, **variables):
        if settings:
            (folder / "wxokit.toml").write_text(textwrap.dedent(settings), encoding="utf-8")
        self.trace, self.log = folder / "gateway.jsonl", folder / "gateway.log"
        variables = {"WXOKIT_GATEWAY_TOKEN": TOKEN, "WXOKIT_TRACE": str(self.trace)} | variables
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "wxokit", "gateway", "--port", "0"]
            first = self.start(command, cwd=folder, env=clean_environment(**variables), stderr=log)
        if not first:
            self.stop()
            raise AssertionError(self.log.read_text())
        self.url = first.rsplit("/", 2)[0]

    def stop(self):
        with self.process:
            self.process.terminate()
            deadline = time.monotonic() + 30
            while self.process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.01)
            self.process.kill()

    def events(self, **wanted):
        found = lines(self.trace)
        for event in found:
            _EVENT.validate(event)
        return [event for event in found if wanted.items() <= event.items()]

    def last_call(self):
        return self.events(span_id=lines(self.trace)[-1]["span_id"])

    @asynccontextmanager
    async def client(self, name, token=TOKEN, mode="auto", headers=None):
        """`mode` is the SDK's, or `sse`."""
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
            if mode == "sse":
                transport = sse_client(f"{self.url}/{name}/sse", headers, timeout=60)
            else:
                transport = streamable_http_client(f"{self.url}/{name}/mcp", http_client=http)
            async with Client(transport, mode="legacy" if mode == "sse" else mode) as client:
                yield client

    async def call(self, name, tool, arguments=None, **options):
        async with self.client(name, **options) as client:
            return await client.call_tool(tool, arguments)

    async def tools(self, name, **options):
        async with self.client(name, **options) as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    def post(self, name, method, params=None, token=TOKEN, headers=None):
        """One bare message, as a client of an old revision sends it."""
        headers = {"Accept": "application/json, text/event-stream", **(headers or {})}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        message = {"jsonrpc": "2.0", "method": method, "params": params or {}}
        message |= {} if method.startswith("notifications/") else {"id": 1}
        return httpx2.post(f"{self.url}/{name}/mcp", json=message, headers=headers, timeout=60)

    def initialize(self, name, revision="2025-06-18", **options):
        hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        return self.post(name, "initialize", hello, **options)


def answer(response):
    """The JSON-RPC message in a response, which may be an event stream."""
    return json.loads(response.text.rpartition("data: ")[2])


def said(result):
    return result.content[0].text
