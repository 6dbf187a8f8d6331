import os
import subprocess
import sys

import httpx
import pytest

from wxokit.store import open_store

BACKEND = '''
import socket, threading, types, uvicorn
from fastapi import FastAPI
from wxokit.backend import expose
from wxokit.store import batching

# The writer's own turn never comes.
batching.time = types.SimpleNamespace(sleep=lambda seconds: threading.Event().wait())
app = FastAPI()

@app.get("/cases/{case_id}")
def get_case(case_id: str):
    """Get a case."""

expose(app, ["*"], token="agent")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
'''


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_a_backend_that_is_stopped_delivers_its_queue(tmp_path):
    url = os.environ["WXOKIT_TRACE"] = str(tmp_path / "events.db")
    with subprocess.Popen([sys.executable, "-c", BACKEND], stdout=subprocess.PIPE) as process:
        try:
            address = f"http://127.0.0.1:{int(process.stdout.readline())}/cases/C-1"
            httpx.get(address, headers={"X-Orchestrate-Token": "agent"}, timeout=60)
        finally:
            process.terminate()
    with open_store(url) as store:
        assert [event["status"] for event in store.case("C-1")] == ["started", "completed"]
