"""How a meta-tool is written and set up."""

import asyncio
import inspect
import os
import subprocess
import sys
import threading
from typing import Annotated

import pytest
import uvicorn
from fastapi import Depends, FastAPI, Header
from pydantic import BaseModel, Field, SecretStr
from uvicorn.lifespan.on import LifespanOn

from wxokit import DefinitionError
from wxokit.backend import build_public_spec, expose, lifecycle, meta_tool
from wxokit.scaffold import create
from wxokit.store import StoreError

pytestmark = pytest.mark.usefixtures("own_tools")


def no_key(reference: str): ...
def untyped(case_id): ...
def starred(case_id: str, **more: str): ...
def injected(case_id: str, user: Annotated[str, Depends(str)]): ...
def from_a_header(case_id: str, token: str = Header()): ...
def opaque(case_id: str, thread: threading.Thread): ...
def secret(case_id: SecretStr): ...
def unknown(case_id: "Nowhere"): ...  # noqa: F821
async def awaited(case_id: str): ...


@pytest.mark.parametrize(
    ("fn", "said"),
    [
        (no_key, "has no case_id by which to know a run. Add it, or name another with key="),
        (untyped, "needs named, annotated parameters, and case_id is not one"),
        (starred, "needs named, annotated parameters"),
        (injected, "user cannot come from FastAPI. Take it in a handler of your own"),
        (from_a_header, "token cannot come from FastAPI"),
        (opaque, "must be JSON data"),
        (secret, "is shown wherever its run is"),
        (unknown, "name 'Nowhere' is not defined"),
        (awaited, "must be a plain `def`"),
        ("a name", "takes its options by keyword"),
    ],
)
def test_mistakes(fn, said):
    with pytest.raises(DefinitionError, match=said):
        meta_tool(fn)


def test_two_modules_cannot_share_a_name():
    meta_tool(name="flow", key="reference")(no_key)
    exec("def flow(case_id: str): ...", other := {"__name__": "elsewhere"})
    with pytest.raises(DefinitionError, match="has a meta-tool flow too"):
        meta_tool(other["flow"])


def test_a_call_waits_25_seconds_by_default():
    assert inspect.signature(meta_tool).parameters["wait"].default == 25


def test_parameters_and_one_model_make_the_same_tool(imported):
    class Case(BaseModel):
        case_id: str = Field(description="Its reference.")
        size: int = 1

    app = FastAPI()

    @app.post("/one")
    @meta_tool
    def one(case: Case) -> int:
        return case.size

    @app.post("/other")
    @meta_tool
    def other(case_id: Annotated[str, Field(description="Its reference.")], size: int = 1) -> int:
        return size

    tools = imported(build_public_spec(app, ["*"], server="https://a.example.com"))
    bodies = [tool["input_schema"]["properties"]["__requestBody__"]["properties"] for tool in tools.values()]
    assert (list(tools), bodies[0], bodies[0]["case_id"]["description"]) == (
        ["one", "other"],
        bodies[1],
        "Its reference.",
    )


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({}, ".wxokit/wxokit.db"),
        ({"WXOKIT_TRACE": "{}/logs/events.jsonl"}, "logs/events.runs.db"),
        ({"WXOKIT_TRACE": "off", "WXOKIT_DATABASE": "sqlite:///state/runs%.db"}, "state/runs%.db"),
    ],
)
def test_where_runs_are_kept(tmp_path, settings, place):
    os.environ.update({name: value.format(tmp_path) for name, value in settings.items()})
    passes = []

    @meta_tool
    def flow(case_id: str) -> None:
        passes.append(case_id)

    assert list(tmp_path.iterdir()) == []
    flow("C-1")
    lifecycle.stop()
    assert (flow("C-1").status, passes, list(tmp_path.rglob("*.db"))) == ("completed", ["C-1"], [tmp_path / place])
    assert os.name != "posix" or (tmp_path / place).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("WXOKIT_DATABASE", "mysql://root:hunter22@db/runs", "WXOKIT_DATABASE.*A database is named as"),
        ("WXOKIT_DATABASE", "postgresql://root:hunter22@127.0.0.1:x/runs", "Percent-encode the password"),
        ("WXOKIT_LEASE_SECONDS", "soon", "Set it to a number of seconds"),
    ],
)
def test_mistakes_in_settings(name, value, said):
    os.environ[name] = value
    with pytest.raises(StoreError, match=said) as raised:
        meta_tool(key="reference")(no_key)("C-1")
    assert "hunter22" not in str(raised.value)


def test_a_mistake_in_settings_stops_the_start_up_with_no_traceback(caplog):
    os.environ["WXOKIT_DATABASE"] = "nowhere"
    caplog.set_level("ERROR", "uvicorn.error")
    app = FastAPI()
    app.post("/run", description="Run.")(meta_tool(key="reference")(no_key))
    expose(app, ["*"])
    lifespan = LifespanOn(uvicorn.Config(app, log_config=None, ws="none"))
    asyncio.run(lifespan.startup())
    assert lifespan.should_exit
    assert "Meta-tools cannot start. WXOKIT_DATABASE names no database" in caplog.text
    assert "Traceback" not in caplog.text


SERVES_ONLY_EXPOSE = """
from fastapi import FastAPI
from fastapi.testclient import TestClient
from wxokit.backend import expose
app = FastAPI()
app.get("/ping", description="Ping.")(lambda: 1)
expose(app, ["*"], token="t")
with TestClient(app) as client:
    assert client.get("/ping", headers={"X-Orchestrate-Token": "t"}).json() == 1
"""


@pytest.mark.parametrize(
    "code", [SERVES_ONLY_EXPOSE, "from app.main import app; app.openapi()"], ids=["expose", "spec"]
)
def test_dbos_is_not_loaded_and_no_database_is_made_until_a_meta_tool_is_served(tmp_path, code):
    create(tmp_path)
    before = set(tmp_path.rglob("*"))
    code += "\nimport sys; print(sorted({'dbos', 'sqlalchemy'} & sys.modules.keys()))"
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert (done.stdout, set(tmp_path.rglob("*"))) == ("[]\n", before), done.stderr
