"""Requests a second through uvicorn on loopback: a FastAPI app with `expose` and events going to SQLite, and bare."""

import json
import os
import selectors
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

TARGET, ROUNDS, REQUESTS, CONNECTIONS = 0.7, 15, 2_000, 8
TOKEN = "the-agents-token"
VALID = {"case_id": "C-7", "company": 21, "profiles": ["p-1", "p-2"]}


def floor(app):
    """The least that any tracing middleware does: read both bodies and write two lines. It checks and hides nothing."""
    lines = os.open(os.environ["WXOKIT_TRACE"] + ".floor", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    async def traced(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        waiting = [await receive()]
        event = {"id": os.urandom(16).hex(), "ts": time.time(), "input": json.loads(waiting[0]["body"] or "{}")}
        os.write(lines, json.dumps(event).encode() + b"\n")

        async def replay():
            return waiting.pop() if waiting else await receive()

        async def watch(message):
            if message["type"] == "http.response.body":
                os.write(lines, json.dumps(event | {"output": json.loads(message["body"])}).encode() + b"\n")
            await send(message)

        return await app(scope, replay, watch)

    return traced


def serve(kind):
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    from wxokit.backend import expose

    class Run(BaseModel):
        case_id: str
        company: int
        profiles: list[str]

    app = FastAPI()

    @app.post("/sync")
    def run_sync(run: Run):
        return {"case_id": run.case_id, "status": "done"}

    @app.post("/async")
    async def run_async(run: Run):
        return {"case_id": run.case_id, "status": "done"}

    @app.get("/cases/{case_id}")
    async def get_case(case_id: str, limit: int = 10):
        return {"case_id": case_id, "status": "done"}

    if kind == "exposed":
        expose(app, ["*"], token=TOKEN)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(floor(app) if kind == "floor" else app, log_level="warning")).run([listener])


def message(line, body=None):
    content = json.dumps(body) if body else ""
    headers = (
        f"Host: a\r\nX-Orchestrate-Token: {TOKEN}\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return f"{line} HTTP/1.1\r\n{headers}\r\n\r\n{content}".encode()


CASES = {
    "POST, def": message("POST /sync", VALID),
    "POST, async def": message("POST /async", VALID),
    "GET, async def": message("GET /cases/C-7?limit=5"),
}


def rate(port, request):
    """A client light enough that the server is what is measured."""
    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        began, sent, answered = time.perf_counter(), CONNECTIONS, 0
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ, bytearray())
            connection.sendall(request)
        while answered < REQUESTS:
            ready = selector.select(30)
            assert ready, "the server stopped answering"
            for key, _ in ready:
                key.data.extend(chunk := key.fileobj.recv(4096))
                assert chunk, "the server closed the connection"
                if key.data.endswith(b"}"):
                    assert key.data.startswith(b"HTTP/1.1 200"), key.data
                    key.data.clear()
                    answered += 1
                    if sent < REQUESTS:
                        sent += 1
                        key.fileobj.sendall(request)
        return REQUESTS / (time.perf_counter() - began)


def wait_until_stored(events, count):
    """So that no event is dropped to keep up, and the writer's work does not fall into another server's round."""
    deadline = time.monotonic() + 30
    with closing(sqlite3.connect(events)) as connection:
        while (stored := connection.execute("SELECT max(seq) FROM wxokit_events").fetchone()[0]) != count:
            assert time.monotonic() < deadline, f"{stored} of {count} events were stored"
            time.sleep(0.005)


def main(events):
    from wxokit.store import open_store

    with open_store(str(events)) as store:
        store.append([])
    written = 0
    met, ports = True, []
    with ExitStack() as stack:
        for kind in ("bare", "exposed", "floor"):
            environment = os.environ | {"WXOKIT_TRACE": str(events)}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, __file__, kind], stdout=subprocess.PIPE, env=environment)
            )
            stack.callback(process.kill)
            ports.append(int(process.stdout.readline()))
        print(
            f"\nRequests a second, median of {ROUNDS} interleaved rounds of {REQUESTS} (target: {TARGET:.0%} of bare)"
        )
        for label, request in CASES.items():
            rounds = []
            for _ in range(ROUNDS):
                bare, exposed = (rate(port, request) for port in ports[:2])
                wait_until_stored(events, written := written + 2 * REQUESTS)
                rounds.append((bare, exposed, rate(ports[2], request)))
            bare, exposed, _ = (statistics.median(each) for each in zip(*rounds, strict=True))
            kept, least = (statistics.median(each[column] / each[0] for each in rounds) for column in (1, 2))
            met &= kept >= TARGET
            print(f"  {label:16} exposed {exposed:5.0f}   bare {bare:5.0f}   {kept:.0%}   floor {least:.0%}")
    return not met


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(main(Path(folder, "events.db")))
