"""Requests a second through uvicorn on loopback: a FastAPI app with `expose` and bare."""

import json
import os
import random
import re
import selectors
import socket
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from hmac import compare_digest

from harness import Table, main, medians, ratio, serving
from pydantic_core import from_json, to_json

from wxokit.runtime.coercion import Coercer
from wxokit.runtime.redaction import Redactor

TO_SQLITE, TO_A_FILE = 0.7, 0.8
ROUNDS, REQUESTS, CONNECTIONS = 11, 1_500, 8
TOKEN = "the-agents-token"
VALID = {"case_id": "C-7", "company": 21, "profiles": ["p-1", "p-2"]}


def floor(app, model, mends):
    """The least that the job takes, each part as one call into C or Rust.

    It matches the route, compares the token, validates the body, searches both ways for a secret, writes two events.
    Only with `mends` does it repair and hide: the coercer and the redactor then take the place of
    the validation and the search.
    """
    coercer = Coercer(model.model_json_schema())
    route = re.compile("/sync|/async|/cases/(?P<case_id>[^/]+)").fullmatch
    secret = re.compile(rb"(?i)pass|secret|token|key|bearer|eyJ|://").search
    validate, token = model.__pydantic_validator__.validate_python, TOKEN.encode()
    lines = os.open(os.environ["WXOKIT_TRACE"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    fields = "v id ts event trace_id span_id parent_id case_id tool domain kind status duration_ms repairs output error"
    blank = dict.fromkeys(fields.split())

    def write(event, status):
        stamp = {"id": random.randbytes(16).hex(), "ts": datetime.now(UTC), "status": status}
        os.write(lines, to_json(event | stamp) + b"\n")

    async def traced(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        waiting, ids = [await receive()], random.randbytes(24).hex()
        match, body = route(scope["path"]), waiting[0]["body"]
        assert compare_digest(dict(scope["headers"])[b"x-orchestrate-token"], token)
        clean = mends and Redactor(secrets=frozenset([TOKEN])).clean
        assert clean or not secret(body or scope["query_string"])
        if body:
            (coercer.repair if mends else validate)(arguments := from_json(body))
        else:
            arguments = match.groupdict() | dict([scope["query_string"].decode().split("=")])
        event = blank | {"trace_id": ids[:32], "span_id": ids[32:], "input": clean(arguments) if clean else arguments}
        write(event, "started")

        async def replay():
            return waiting.pop() if waiting else await receive()

        async def watch(message):
            if message["type"] == "http.response.body":
                assert clean or not secret(message["body"])
                output = from_json(message["body"])
                write(event | {"output": clean(output) if clean else output}, "completed")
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
    served = floor(app, Run, kind == "mending floor") if kind.endswith("floor") else app
    uvicorn.Server(uvicorn.Config(served, log_level="warning")).run([listener])


def message(line, body=None):
    content = json.dumps(body) if body else ""
    headers = (
        f"Host: a\r\nX-Orchestrate-Token: {TOKEN}\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return f"{line} HTTP/1.1\r\n{headers}\r\n\r\n{content}".encode()


CASES = {
    "POST, `def`": message("POST /sync", VALID),
    "POST, `async def`": message("POST /async", VALID),
    "GET, `async def`": message("GET /cases/C-7?limit=5"),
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


def benchmark(folder):
    from wxokit.store import open_store

    database, file = folder / "events.db", folder / "events.jsonl"
    with open_store(str(database)) as store:
        store.append([])
    servers = [
        ("bare", "off"),
        ("exposed", database),
        ("exposed", file),
        ("exposed", "off"),
        ("floor", folder / "floor"),
        ("mending floor", folder / "mending"),
    ]
    with ExitStack() as stack:
        ports, written = [], 0
        for kind, trace in servers:
            server = serving([sys.executable, __file__, kind], folder, {"WXOKIT_TRACE": str(trace)})
            ports.append(int(stack.enter_context(server)[1]))
        table = Table(
            "`expose`", "Handler", "Bare", "To SQLite", "To a file", "Events off", "Floor", "Floor, mending", "Targets"
        )
        for label, request in CASES.items():
            rounds = []
            for _ in range(ROUNDS):
                first = [rate(port, request) for port in ports[:2]]
                wait_until_stored(database, written := written + 2 * REQUESTS)
                rounds.append(first + [rate(port, request) for port in ports[2:]])
            kept = [ratio(rounds, column, 0) for column in range(1, len(ports))]
            shares = (f"{each:.0%}" for each in kept)
            met = kept[0] >= TO_SQLITE and kept[1] >= TO_A_FILE
            table.row(label, f"{medians(rounds)[0]:,.0f}", *shares, f"{TO_SQLITE:.0%}; {TO_A_FILE:.0%}", met=met)
    assert file.read_bytes().count(b"\n") == written
    return table.met


if __name__ == "__main__":
    serve(sys.argv[1]) if sys.argv[1:] else main(benchmark)
