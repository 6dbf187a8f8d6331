"""A backend to be killed. Each step notes that it ran, and stays in its work while a file holds it there."""

import os
import socket
import time
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from wxokit import write_audit
from wxokit.backend import Approver, Run, approval, expose, idempotency_key, meta_tool, step

app = FastAPI()
FLOW = os.environ["FLOW"].split()


def make_step(name):
    @step(name=name)
    def work(case_id: str) -> str:
        write_audit(None, "worked", {"step": name, "pid": os.getpid()})
        with open("ran.txt", "a") as file:
            file.write(f"{case_id} {name} {idempotency_key()} {os.getpid()}\n")
        while Path(f"hold {case_id.replace('/', '-')} {name}").exists():
            time.sleep(0.01)
        return name

    return work


STEPS = {name: make_step(name) for name in FLOW}


@app.post("/run")
@meta_tool(name=os.environ.get("TOOL"), wait=0)
def run_full_case(case_id: str) -> list[str]:
    return [approval("Upload?").by if name == "approval" else STEPS[name](case_id) for name in FLOW]


@app.get("/cases/{case_id:path}")
def get_case_status(case_id: str) -> Run[list[str]]:
    return run_full_case.status(case_id)


@app.post("/cases/{case_id:path}/approve")
def approve_case(case_id: str, approver: Approver) -> Run[list[str]]:
    return run_full_case.approve(case_id, approver)


expose(app, ["*"])

if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
