"""A backend to be killed. Each step notes that it ran, and stays in its work while a file holds it there."""

import os
import threading
import time
from pathlib import Path

from fastapi import FastAPI

from wxokit import write_audit
from wxokit.backend import Approver, Run, approval, expose, idempotency_key, lifecycle, meta_tool, step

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


def say_when_stopping():
    while not (engine := lifecycle._engine):
        time.sleep(0.05)
    engine.stopping.wait()
    Path("stopping").touch()


expose(app, ["*"])
threading.Thread(target=say_when_stopping, daemon=True).start()
