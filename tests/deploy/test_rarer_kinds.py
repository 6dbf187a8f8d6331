"""Python toolkits, agents in Python, custom agents, Langflow flows and content sources."""

import io
import json
import os
import subprocess
import sys
import zipfile

import pytest
from samples import (
    API,
    CONTENT_SOURCE,
    CUSTOM_AGENT,
    FLOW,
    KNOWLEDGE,
    LANGFLOW,
    OBSERVABLE,
    PYTHON_TOOLKIT,
    SECRET,
    TOOLKIT,
    agent,
    secrets,
    tool,
)

IMPORTS = "from ibm_watsonx_orchestrate.agent_builder.agents import Agent, ExternalAgent\n"
# Calls a toolkit's tools as the platform does: in one process, on many threads, with no wxokit installed.
PLATFORM = """
import json, os, sys, threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
tools = [getattr(import_module(each.split(":")[0]), each.split(":")[1]) for each in sys.argv[1:]]
assert sys.modules["wxokit"].__file__.startswith(os.getcwd())
with ThreadPoolExecutor(8) as pool:
    print(json.dumps(list(pool.map(lambda number: tools[number % 2](text=number).content, range(32)))))
"""


def fields(step):
    return [change["field"] for change in step["changes"]]


@pytest.fixture(autouse=True)
def _settled(tenant):
    tenant.has_executor = tenant.shows_credentials = True


def test_a_python_toolkit_is_updated_in_place(project, tenant):
    project.write(PYTHON_TOOLKIT | API | {"agents/a.yaml": agent("a", "tools: ['kit:first']"), "kit/code/.env": "A=1"})
    project.deploy("--live")
    ids = {name: list(rows) for name, rows in tenant.rows.items()}
    assert sorted(tenant.snapshot()["toolkits kit"]["upload"]) == [
        "base.py",
        "bundle-format",
        "first.py",
        "more/second.py",
        "requirements.txt",
    ]
    project.edit("kit/code/base.py", "1", "11")
    assert fields(json.loads(project.deploy("--format", "json").stdout)["steps"][3]) == ["code"]
    assert {name: list(rows) for name, rows in tenant.rows.items()} == ids
    assert list(project.plan("--live")) == ["release a"]

    tenant.add("agents", {"name": "theirs", "tools": ids["tools"]})
    (project.root / "kit/code/more/second.py").unlink()
    project.edit("kit/code/first.py", "Count what", "Add up what")
    project.edit("kit/kit.yaml", "UNIT: words", "PLACE: hidden")
    (step,) = project.refused("--delete-tools")
    assert fields(step) == ["environment.UNIT", "environment.PLACE", "tools", "first.description", "code"]
    assert (step["needs"], "hidden" in str(step)) == (["--clear-fields", "--delete-tools"], False)
    assert step["notes"][0].startswith("agent theirs is linked again, and loses kit:second.")
    project.deploy("--delete-tools", "--clear-fields")
    assert tenant.snapshot()["agents theirs"]["tools"] == ["<kit:first>"]


def test_a_toolkit_that_changes_its_kind_is_replaced(project, tenant):
    tenant.server_tools = ["first"]
    project.write(API | {"kit/kit.yaml": TOOLKIT.replace("crm", "kit").replace("get_contact, update_deal", "first")})
    project.deploy()
    tenant.add("agents", {"name": "theirs", "tools": list(tenant.rows["tools"])})
    project.write(PYTHON_TOOLKIT)
    assert fields(project.refused("--replace-toolkits")[0]) == ["kind", "code"]
    project.deploy("--replace-toolkits")
    now = tenant.snapshot()
    assert (now["agents theirs"]["tools"], "mcp" in now["toolkits kit"]) == (["<kit:first>"], False)


def test_observable_tools_share_a_toolkits_process(project, tenant, tmp_path):
    result = 'seen(int(text) if os.environ["UNIT"] == "words" else -1)'
    imports = f"{OBSERVABLE}\nimport os\nfrom base import seen"
    shared = "import threading\nALL = threading.Barrier(8)\ndef seen(number):\n    ALL.wait(60)\n    return number\n"
    project.write(PYTHON_TOOLKIT | API | {"kit/code/base.py": shared})
    project.write(
        {
            "kit/code/first.py": tool("first", result, imports),
            "kit/code/more/second.py": tool("second", result, f"{imports}\nfrom first import first"),
            "wxokit.secrets.toml": secrets("api") + secrets("wxokit", 'WXOKIT_TRACE = "log"'),
        }
    )
    project.deploy()
    python = tenant.snapshot()["toolkits kit"]["python"]
    assert python["connections"] == {"api": "<api>", "wxokit": "<wxokit>"}
    functions = [each["binding"]["function"] for each in python["tools"]]
    assert functions == ["first:first", "more.second:second"]

    zipfile.ZipFile(io.BytesIO(tenant.archives[tenant.named("toolkits", "kit")["id"]])).extractall(tmp_path / "up")
    variables = {"WXO_SECURITY_SCHEMA_kv": "key_value_creds", "WXO_CONNECTION_kv_UNIT": "words"}
    variables["WXOKIT_TRACE"] = str(trace := tmp_path / "trace.jsonl")
    done = subprocess.run(
        [sys.executable, "-c", PLATFORM, *functions],
        cwd=tmp_path / "up",
        env=os.environ | variables,
        capture_output=True,
    )
    assert json.loads(done.stdout or "null") == list(range(32)), done.stderr
    events = [event for event in map(json.loads, trace.read_text().splitlines()) if event["status"] != "started"]
    assert sorted((each["output"], each["input"], each["tool"]) for each in events) == [
        (number, {"text": str(number)}, ("first", "second")[number % 2]) for number in range(32)
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            PYTHON_TOOLKIT | {"kit/code/base.py": "from outside import ONE", "outside.py": "ONE = 1"},
            "kit/kit.yaml: the toolkit does not load: ModuleNotFoundError at base.py:1",
        ),
        (
            PYTHON_TOOLKIT | {"kit/kit.yaml": PYTHON_TOOLKIT["kit/kit.yaml"].replace("package_root", "#")},
            "package_root",
        ),
        (
            {"a.py": f"{IMPORTS}a = Agent(name='a', description='b', hidden='{SECRET}')"},
            "a.py: does not load: ValidationError at a.py:2: hidden Input should be a valid boolean",
        ),
        (
            {
                "a.py": f"{IMPORTS}from ibm_watsonx_orchestrate.client.agents.agent_client import AgentClient\n"
                "import os\na = Agent(name='a', description='b')\nAgentClient(os.environ['WXO_URL']).create({})"
            },
            "RuntimeError at a.py:5: it calls the tenant as it loads",
        ),
        ({"a.py": f"{IMPORTS}a = Agent(name='a', description='b')\nb = a.model_copy()"}, "a.py: defines a 2 times"),
        ({"a.b.py": f"{IMPORTS}a = Agent(name='a', description='b')"}, "a.b.py: Python cannot import"),
        (
            PYTHON_TOOLKIT | {"kit/kit.yaml": PYTHON_TOOLKIT["kit/kit.yaml"].replace("UNIT", "A=B")},
            "illegal environment variable name",
        ),
    ],
)
def test_code_that_does_not_load(project, tenant, files, message):
    project.write(API | files)
    error = project.deploy(code=1).stderr
    assert (message in error, SECRET in error, tenant.requests) == (True, False, []), error


def test_agents_in_python_keep_what_was_set_in_the_ui(project, tenant):
    far = "far = ExternalAgent(name='far', title='Far', description='Old.', api_url='https://far.example.com')"
    code = f"{IMPORTS}import os\nos.environ['WAS_RUN'] = '1'\n{far}\nnear = Agent(name='near', description='Old.')"
    project.write({"agents/team.py": code, "agents/boss.yaml": agent("boss", "collaborators: [near, far]")})
    project.deploy()
    tenant.named("agents", "near").update(llm="ibm/other", instructions="From the UI.")
    tenant.named("agents/external-chat", "far")["config"]["hidden"] = True
    expected = json.loads(json.dumps(tenant.snapshot()).replace("Old.", "New."))
    project.edit("agents/team.py", "Old.", "New.")
    project.deploy()
    assert (tenant.snapshot(), "WAS_RUN" in os.environ) == (expected, False)


def test_a_custom_agent(project, tenant):
    project.write(CUSTOM_AGENT | {"graph/own.py": tool("own"), "graph/.env": "A=1"})
    project.deploy("--live")
    assert sorted(tenant.snapshot()) == ["agents graph"]
    assert sorted(tenant.snapshot()["agents graph"]["upload"]) == ["agent.yaml", "graph.py", "own.py"]
    tenant.named("agents", "graph").update(description="Runs a graph.", connection_ids=["chosen-in-the-ui"])
    project.deploy("--live")
    project.edit("graph/graph.py", "...", "pass")
    assert fields(project.plan()["agent graph"]) == ["code"]
    tenant.writes()
    project.deploy()
    assert tenant.writes() == ["POST agents/<graph>/upload"]
    assert list(project.plan("--live")) == ["release graph"]


def test_a_langflow_flow(project, tenant):
    project.write(LANGFLOW | API | {"wxokit.toml": '[tools."flows/news.json"]\nconnections = ["api"]'})
    project.deploy()
    (id,) = tenant.rows["tools"]
    project.write({"wxokit.toml": "", "flows/requirements.txt": "lfx==1.0  # Ours.\n"})
    assert fields(project.plan()["tool news"]) == ["code"]
    project.deploy()
    assert zipfile.ZipFile(io.BytesIO(tenant.archives[id])).read("requirements.txt") == b"lfx==1.0\nfeedparser\n"
    assert tenant.snapshot()["tools news"]["binding"]["langflow"]["connections"] == {"api": "<api>"}
    assert project.plan(code=0) == {}


def test_a_content_source(project, tenant):
    project.write(CONTENT_SOURCE | API)
    tenant.sync_ends = "failed"
    assert "knowledge base drive. Its documents were not fetched" in project.deploy(code=1).stdout
    tenant.sync_ends = "stable"
    project.deploy()
    assert project.plan(code=0) == {}
    project.edit("knowledge/drive.yaml", "/b.pdf", "/c.pdf")
    assert project.refused("--delete-documents")[0]["notes"] == ["this deletes /b.pdf from it"]
    project.deploy("--delete-documents")
    assert list(tenant.snapshot()["knowledge-bases drive"]["documents"]) == ["/a.pdf", "/c.pdf"]
    project.write({"knowledge/drive.yaml": KNOWLEDGE.replace("manual", "drive"), "knowledge/a.txt": "First."})
    assert "the tenant's has a content_source" in project.deploy("--delete-documents", code=1).stderr


def test_a_changed_style_in_the_ui_stays_for_an_agent_in_python(project, tenant):
    project.write({"a.py": f"{IMPORTS}a = Agent(name='a', description='b')\nsame = a\na.dump_spec('a.yaml')"})
    project.deploy()
    tenant.named("agents", "a").update(style="planner")
    assert (project.plan(code=0), (project.root / "a.yaml").exists()) == ({}, False)


@pytest.mark.parametrize("start", [f"{IMPORTS}a = Agent(name='a', description='b')", FLOW], ids=["agent", "flow"])
@pytest.mark.parametrize(
    "act",
    [
        "subprocess.run([sys.executable, '-c', 'open(\"acted\", \"w\")'])",
        "requests.get(os.environ['WXO_URL'] + '/acted')",
    ],
    ids=["program", "network"],
)
def test_a_plan_lets_no_script_act(project, tenant, start, act):
    project.write({"a.py": f"{start}\nimport os, requests, subprocess, sys\n{act}"})
    assert "starts a program as it loads" in project.wxokit("deploy", "--plan", code=1).stderr
    assert ((project.root / "acted").exists(), "acted" in str(tenant.requests)) == (False, False)


def test_a_first_flow_may_bring_the_tool_for_its_status(project, tenant):
    status = "i__get_flow_status_intrinsic_tool__"
    project.write({"agents/a.yaml": agent("a", f"tools: [{status}]")})
    assert "is neither in the project nor on the tenant" in project.deploy(code=1).stderr

    def bringing(request, serve):
        if request[:2] == ("POST", "tools") and "flow" in request.body["binding"]:
            tenant.add("tools", {"name": status, "binding": {}})
        return serve()

    tenant.fault = bringing
    project.write({"tools/counting.py": tool("count"), "flows/twice.py": FLOW})
    project.deploy()
    assert tenant.snapshot()["agents a"]["tools"] == [f"<{status}>"]


def test_a_toolkits_environment_is_in_no_error(project, tenant):
    project.write(PYTHON_TOOLKIT | API)
    project.edit("kit/kit.yaml", "UNIT: words", "UNIT: words, DB: abcdefgh12")
    tenant.fault = lambda request, serve: (
        (422, {"detail": request.body["python"]["env"]}) if request[:2] == ("POST", "toolkits") else serve()
    )
    assert "{'UNIT': 'words', 'DB': '[redacted]'}" in project.deploy(code=1).stdout
    project.write({"kit/code/base.py": "from os import getenv\nraise OSError(getenv('DB'), getenv('WXO_API_KEY'))"})
    assert "at base.py:2: [Errno [redacted]] [redacted]." in project.deploy(code=1).stderr


def test_a_langflow_flow_takes_no_key_and_no_wxokit(project, tenant):
    key = {"password": True, "value": "tvly-0a1b2c3d4e5f"}
    project.write(LANGFLOW | {"flows/requirements.txt": "wxokit\n-r more.txt", "flows/more.txt": "lfx"})
    project.edit("flows/news.json", '"template": {', f'"template": {{"api_key": {json.dumps(key)}, ')
    error = project.deploy(code=1).stderr
    assert ("holds a secret in api_key" in error, "tvly" in error, tenant.requests) == (True, False, [])
    project.edit("flows/news.json", '"tvly-0a1b2c3d4e5f"', '"news_S3_API_KEY", "load_from_db": true')
    project.deploy()
    (archive,) = tenant.archives.values()
    assert zipfile.ZipFile(io.BytesIO(archive)).read("requirements.txt") == b"lfx\nfeedparser\n"
