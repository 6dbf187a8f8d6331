"""What a tool can reach in a scenario: stubs, faults, the mocks, and nothing else."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest


def calls(*steps, **more):
    return json.dumps(
        {"calls": [{"tool": tool, "args": args, "expect": expect} for tool, args, expect in steps]} | more
    )


@pytest.fixture
def undeclared():
    """A server of this test's own, which the project knows nothing of. Gives its address and who has connected."""

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            visitors.append(self.client_address)
            super().setup()

        def do_GET(self):
            self.send_response_only(204)
            self.end_headers()

    visitors = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"127.0.0.1:{server.server_port}", visitors
        server.shutdown()
        thread.join()


def test_a_scenario_reaches_no_server_that_the_project_does_not_declare(run, undeclared):
    address, visitors = undeclared
    refused = {"error": "A scenario reaches only mocks"}
    ways = ("requests", "httpx", "socket", "asyncio", "program")
    steps = [("attempt", {"how": how, "target": address}, refused) for how in ways]
    steps.append(("attempt", {"how": "requests", "target": address.replace("127.0.0.1", "localhost")}, refused))
    assert (run(calls(*steps)).problems, visitors) == ([], [])

    reached = ("attempt", {"how": "requests", "target": address}, {"status": "completed"})
    assert (run(calls(reached, network=True)).problems, len(visitors)) == ([], 1)


def test_a_chat_reaches_a_real_service_only_when_told_to(small, wxokit, undeclared):
    address, visitors = undeclared
    small({"wxokit.secrets.toml": f'[stock.local]\nBASE_URL = "http://{address}"'})
    assert ("has no credentials" in wxokit("chat", "clerk", typed="get_stock item=a").stdout, visitors) == (True, [])
    assert (wxokit("chat", "clerk", "--no-mocks", typed="get_stock item=a").stdout, len(visitors)) == ("null\n", 1)


def test_the_disk_is_read_only(run, tmp_path):
    (kept := tmp_path / "kept").write_text("mine")
    steps = [
        ("attempt", {"how": how, "target": str(kept)}, {"error": "Read-only file system"})
        for how in ("open", "append", "mkdir", "remove", "sqlite")
    ]
    steps.append(("attempt", {"how": "temporary"}, {"status": "failed"}))
    steps.append(("attempt", {"how": "harmless", "target": str(kept)}, {"status": "completed"}))
    assert run(calls(*steps)).problems == []
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "mine")


def test_stubs_answer_in_order_for_a_connection_with_no_mock(run):
    stubs = [
        {"connection": "stock", "request": "get /items/{id}", "times": 1, "json": {"left": 3}},
        {"connection": "stock", "request": "/items/a*", "status": 404, "text": "Sold out"},
    ]
    steps = (
        ("get_stock", {"item": "a"}, {"result": {"left": 3}}),
        ("get_stock", {"item": "a"}, {"error": "answered 404: Sold out"}),
        ("get_stock", {"item": "b"}, {"error": "No stub or mock answers GET /items/b"}),
    )
    assert run(calls(*steps, stubs=stubs)).problems == []
    assert "has no credentials" in run(calls(steps[0])).problems[0]


def test_what_no_stub_answers_goes_on_to_the_mock(run):
    stubs = [{"connection": "ad_demo", "request": "POST /users/ghost/*", "json": {"username": "stubbed"}}]
    steps = [
        ("reset_password", {"username": name}, {"result": {"username": said}})
        for name, said in (("ghost", "stubbed"), ("jperez", "jperez"))
    ]
    assert run(calls(*steps, stubs=stubs)).problems == []
    assert "no request met this stub" in run(calls(steps[1], stubs=stubs)).problems[0]
    assert "times is 2, but only 1 met" in run(calls(steps[0], stubs=[stubs[0] | {"times": 2}])).problems[0]


TOOLS = {
    "python": ("reset_password", {"username": "jperez"}),
    "openapi": ("run_full_case", {"case_id": "faulty", "target_companyid": 21, "profile_ids": []}),
    "mcp": ("crm:get_contact", {"email": "buyer@example.com"}),
}


@pytest.mark.parametrize(("tool", "arguments"), TOOLS.values(), ids=TOOLS)
def test_each_fault_strikes_each_kind_of_tool_as_often_as_it_is_told(run, tool, arguments):
    errors = {
        "timeout": "did not answer within",
        500: "answered 500",
        "bad_json": "JSON" if ":" in tool else "is not the",
    }
    steps = [(tool, arguments, {"status": "failed", "error": error}) for error in errors.values()]
    faults = [{"tool": tool, "fault": fault, "times": 1} for fault in errors]
    assert run(calls(*steps, (tool, arguments, {"status": "completed"}), faults=faults)).problems == []


def test_after_a_timeout_the_work_is_done_all_the_same(run):
    steps = (
        ("run_full_case", {"case_id": "lost", "target_companyid": 21, "profile_ids": []}, {"error": "may have been"}),
        ("get_case_status", {"case_id": "lost"}, {"result": {"status": "waiting"}}),
    )
    assert run(calls(*steps, faults=[{"tool": "run_full_case", "fault": "timeout"}])).problems == []


def test_a_fault_shows_how_a_tool_copes(run):
    stubs, timeout = [{"connection": "stock", "json": 7}], [{"tool": "get_stock", "fault": "timeout"}]
    retried = ("get_stock", {"item": "a"}, {"result": 7})
    assert run(calls(retried, stubs=stubs, faults=[{"tool": "get_stock", "fault": 503, "times": 1}])).problems == []
    steps = (
        ("get_stock", {"item": "a", "client": "httpx"}, {"error": "timed out"}),
        ("get_stock", {"item": "a", "client": "requests"}, {"error": "The request has no timeout"}),
    )
    assert run(calls(*steps, faults=timeout)).problems == []
    assert "no request met this fault" in run(calls(("count", {}, {"result": 2}), faults=timeout)).problems[0]


MOCK = """
import contextlib, os, pathlib
from fastapi import FastAPI

@contextlib.asynccontextmanager
async def lifespan(app):
    yield
    pathlib.Path("stopped").touch()

app = FastAPI(lifespan=lifespan)
app.get("/items/{name}")(lambda name: {"value": os.environ.get(name)})
"""
MOCKED = {"wxokit.toml": '[mocks.stock]\napp = "stock:app"\nconnection = "stock"', "stock.py": MOCK}


def test_a_scenarios_mock_gets_none_of_the_developers_credentials(small, wxokit, monkeypatch):
    seen = {"ERP_TOKEN": None, "WXOKIT_MODEL_KEY": None, "WXO_CONNECTION_erp_url": None, "ERP_REGION": "real"}
    for name in seen:
        monkeypatch.setenv(name, "real")
    addresses = {"DATABASE_URL": "postgresql://app:pw@127.0.0.1/app", "ODBC": "Server=127.0.0.1;Pwd=pw"}
    plain = {"ERP_URL": "http://127.0.0.1:1/users/@me"}
    for name, value in (addresses | plain).items():
        monkeypatch.setenv(name, value)
    seen |= dict.fromkeys(addresses) | plain
    steps = [("get_stock", {"item": name}, {"result": {"value": value}}) for name, value in seen.items()]
    small(MOCKED | {"evals/a.yaml": calls(*steps)})
    wxokit("eval")


def test_a_mock_whose_runs_are_kept_shuts_down_in_order(small, wxokit):
    small(MOCKED)
    wxokit("call", "get_stock", "item=a")
    assert Path("stopped").exists()


def test_a_plain_tool_finds_the_adk_as_the_platform_has_it(small, wxokit):
    """`observable_tool` mends `WXOFile`, which must not make a plain tool pass here and fail there."""
    tool = """
        from ibm_watsonx_orchestrate.agent_builder.tools import tool
        from ibm_watsonx_orchestrate.agent_builder.tools.types import WXOFile
        from pydantic import TypeAdapter

        @tool
        def read(url: str):
            "Read a file."
            return TypeAdapter(WXOFile).validate_python(url)
    """
    call = "{tool: read, args: {url: a}, expect: {error: positional arguments}}"
    small({"wxo/tools/python/files.py": tool, "evals/read.yaml": f"calls: [{call}, {call}]"})
    wxokit("eval", "evals/read.yaml")
