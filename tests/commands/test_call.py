import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wxokit.adk.client import Worker
from wxokit.project.config import find_project
from wxokit.sandbox import Sandbox
from wxokit.sandbox.lookup import find_tool

TOOLS = '''
import os, time
from ibm_watsonx_orchestrate.agent_builder.tools import tool
from ibm_watsonx_orchestrate.run import connections
from ibm_watsonx_orchestrate.run.context import AgentRun
from wxokit import observable_tool

@tool
def double(n: int, label: str = "", run: AgentRun = None):
    """Double."""
    print("noise on stdout")
    run.request_context["n"] = n
    return [n * 2, label, run.request_context.get("who")]

@tool(expected_credentials=[{"app_id": "my-db", "type": "basic_auth"}])
def whoami():
    """Show what the platform supplies."""
    supplied = sorted(name for name in os.environ if name.startswith("WXO_SECURITY"))
    return [connections.basic_auth("my-db").model_dump(exclude_none=True), supplied]

@observable_tool
def misbehave(how: str, case_id: str = ""):
    """Misbehave."""
    if how == "crash":
        os._exit(7)
    time.sleep(60) if how == "hang" else None
    return how
'''


@pytest.fixture
def tools(write):
    os.environ.pop("PYTEST_CURRENT_TEST")
    write({"things.py": TOOLS})


def test_call_prints_the_result_and_trace_reads_it_back(scaffold, wxokit):
    called = wxokit("call", "reset_password", "username=jperez", "notify=false")
    result = json.loads(called.stdout)
    assert (result["username"], result["notified"]) == ("jperez", False)
    timeline = wxokit("trace").stdout
    assert timeline in called.stderr
    assert 'repair  notify was "false" (quoted-scalar)' in timeline
    assert result["temp_password"].encode() not in b"".join(map(Path.read_bytes, scaffold.glob(".wxokit/wxokit.db*")))
    lines = wxokit("trace", timeline.split()[1][:8], "--format", "json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["started", None, "completed"]


def test_a_call_stores_its_events_without_loading_sqlalchemy(tools, wxokit):
    wxokit("call", "misbehave", "how=first", "case_id=C-1")
    code = "import sys; sys.modules['sqlalchemy'] = None; from wxokit.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "call", "misbehave", "how=second", "case_id=C-1"], check=True)
    assert wxokit("trace", "C-1").stdout.count("completed") == 2


def test_a_call_writes_to_the_database_that_is_named(tools, wxokit, postgres_url, root):
    os.environ["WXOKIT_TRACE"] = postgres_url
    wxokit("call", "misbehave", "how=well", "case_id=2024/001")
    assert 'output  "well"' in wxokit("trace", "2024/001").stdout
    assert not (root / ".wxokit/wxokit.db").exists()


def test_a_failure_shows_the_authors_line(scaffold, wxokit):
    result = wxokit("call", "reset_password", "username=nobody", code=1)
    assert result.stdout == ""
    assert "Error: reset_password failed: ad_demo answered 404: There is no user nobody." in result.stderr
    assert "wxo/tools/python/ad_tools.py:19 in reset_password" in result.stderr


def test_without_mocks_missing_credentials_name_the_connection(scaffold, wxokit):
    result = wxokit("call", "reset_password", "username=jperez", "--no-mocks", code=1)
    assert "Connection 'ad_demo' has no credentials" in result.stderr


def test_a_plain_tool_gets_typed_values_and_its_context(tools, wxokit):
    result = wxokit("call", "double", "n=21", "label=007", "--context", "who=me")
    assert json.loads(result.stdout) == [42, "007", "me"]
    assert 'context updates: {"n": 21}' in result.stderr
    assert json.loads(wxokit("call", "double", 'n:="21"').stdout)[0] == "2121"


def test_connections_come_from_local_secrets_and_the_environment(tools, wxokit, write, connect):
    assert "No credentials found for connections 'my-db'" in wxokit("call", "whoami", code=1).stderr
    write(
        {
            "wxokit.secrets.toml": """\
                [my-db.local]
                username = "reader"
                password = "from-file"
                [my-db.live]
                username = "production"
                [unbound.local]
                A = 1
                """,
            "db.yml": "app_id: my-db\nenvironments: {draft: {kind: basic, server_url: 'https://db.example.com'}}",
        }
    )
    connect("also_unbound", A="1")
    os.environ["WXO_CONNECTION_my_db_password"] = "from-environment"
    assert json.loads(wxokit("call", "whoami").stdout) == [
        {"url": "https://db.example.com", "username": "reader", "password": "from-environment"},
        ["WXO_SECURITY_SCHEMA_my_db"],
    ]


@pytest.mark.parametrize("forks", {False, sys.platform == "linux"})
def test_a_crash_or_the_time_limit_still_ends_the_trace(tools, root, event_schema, forks):
    project = find_project(root)
    with Worker() as worker, Sandbox(project, worker) as sandbox:
        worker.forks = forks
        found = find_tool(project, "misbehave", worker)
        crashed = sandbox.call(*found, {"how": "crash"})
        assert sandbox.call(*found, {"how": "fine"}).response == {"content": "fine"}
        worker.time_limit = 1 if forks else 5
        hung = sandbox.call(*found, {"how": "hang"})
    for outcome, kind in ((crashed, "Crash"), (hung, "TimeoutError")):
        assert [event["status"] for event in outcome.events] == ["started", "failed"]
        assert outcome.events[1]["error"]["type"] == kind
        event_schema.validate(outcome.events[1])


@pytest.mark.parametrize("setting", ["", ".wxokit/trace.jsonl"], ids=["database", "file"])
def test_trace_finds_a_case_and_keeps_its_text_from_the_terminal(tools, wxokit, root, setting):
    os.environ["WXOKIT_TRACE"] = setting
    for case in ("2024/001", "other", "2024/001"):
        assert "\x1b" not in wxokit("call", "misbehave", "how=\x1b[2J\x9b", f"case_id={case}").output
    with (root / ".wxokit/trace.jsonl").open("a") as file:
        file.write('{"case_id": "2024/001", "cut sh')
    result = wxokit("trace", "2024/001")
    assert result.stdout.count("case 2024/001") == result.stdout.count("completed") == 2
    assert r'output  "\u001b[2J\x9b"' in result.stdout
    assert "passed over 1" in result.stderr
    assert "no case or call 'C-9'" in wxokit("trace", "C-9", code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["call", "doubel"], "Did you mean double?"),
        (["show", "doubel"], "Did you mean double?"),
        (["call", "double", "21"], "is not NAME=VALUE"),
        (["call", "double", "n=1", "n=2"], "given twice"),
        (["call", "double", "n:=[1"], "is not JSON"),
        (["call", "double", "n=15.000"], "thousands or decimals"),
        (["build", "gone.py"], "does not exist"),
    ],
)
def test_wrong_calls_exit_2(tools, wxokit, arguments, message):
    assert message in wxokit(*arguments, code=2).stderr


def test_a_path_chooses_between_two_tools_of_one_name(write, wxokit):
    write({"a/things.py": TOOLS, "b/things.py": TOOLS.replace('"""Double."""', '"""Twice."""')})
    assert "Write a/things.py:double or b/things.py:double" in wxokit("show", "double", code=2).stderr
    assert "Twice." in wxokit("show", "b/things.py:double").stdout


def test_show(scaffold, wxokit):
    assert wxokit("show", "reset_password").stdout == (
        "reset_password (wxo/tools/python/ad_tools.py, write_only, connection ad_demo)\n"
        "  Reset a user's directory password and get a temporary one.\n\n"
        "Arguments\n"
        "  username: string, required\n      The user's login name, exactly as they gave it.\n"
        "  notify: boolean, default true\n      Whether the directory emails the user about the reset.\n\n"
        "Returns object\n  The username, the temporary password, and whether the user was emailed.\n"
    )
    spec = json.loads(wxokit("show", "reset_password", "--format", "json").stdout)
    assert spec["binding"]["python"]["function"] == "ad_tools:reset_password"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_mock_command_does_not_outlive_the_call(tools, write, ending, request):
    # A shell's background job ignores SIGINT, and the command would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    write(
        {
            "wxokit.toml": """\
                [mocks.db]
                command = "python -m http.server {port} --bind 127.0.0.1"
                connection = "my-db"
                """
        }
    )
    command = [sys.executable, "-m", "wxokit", "call", "misbehave", "how=hang"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        port = int(process.stderr.readline().rpartition(":")[2])
        assert is_listening(port)
        process.send_signal(getattr(signal, ending))
        # The worker holds the same stderr, so this ends only when it has gone too.
        assert "Traceback" not in process.communicate(timeout=30)[1]
    deadline = time.monotonic() + 30
    while is_listening(port) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_listening(port)


LEAKY = """
import decimal, os, subprocess, sys
from dotenv import load_dotenv
from wxokit import observable_tool, service

@observable_tool(connections=["a", "b"])
def leak():
    "Leave something behind."
    before, decimal.getcontext().prec = decimal.getcontext().prec, 3
    load_dotenv(os.environ["HOME"] + "/.env")
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(30)"])
    return [before, os.environ.get("KEPT"), b"\\xff", service("a").get("/openapi.json")["info"]["title"], child.pid]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_call_leaves_nothing_to_the_next(scaffold, write, root):
    mocks = "".join(f'[mocks.{name}]\napp = "mocks.ad:app"\nconnection = "{name}"\n' for name in "ab")
    write({"leaky.py": LEAKY, "wxokit.toml": mocks})
    Path(os.environ["HOME"], ".env").write_text("KEPT=1")
    project = find_project(root)
    with Worker() as worker, Sandbox(project, worker) as sandbox:
        found = find_tool(project, "leak", worker)
        first, second = (sandbox.call(*found, {}).response["content"] for _ in range(2))
    assert first[:4] == second[:4] == [28, None, "_w==", "Directory mock"]
    state = Path(f"/proc/{first[4]}/stat")
    assert not state.exists() or state.read_text().split()[2] == "Z"
