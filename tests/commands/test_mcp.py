"""MCP toolkits in a project: `add mcp`, `show`, `call`, `build` and `check`."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from wxokit.project.toolkits import is_toolkit

FAR_SERVER = Path(__file__).parents[1] / "gateway/far_server.py"
TOOLKIT = "wxo/tools/mcp/far.yaml"
SNAPSHOT = "wxo/tools/mcp/far.tools.json"
SCENARIO = "calls:\n  - {tool: 'far:order', args: {quantity: 2}, expect: {result: {quantity: 2}}}\n"
HEAD = "spec_version: v1\nkind: mcp\nname: far\ndescription: Far.\n"


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    command = [sys.executable, FAR_SERVER, tmp_path_factory.mktemp("far") / "far.jsonl", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


@pytest.fixture
def local(root, write, wxokit):
    """A local toolkit, whose server is in the project."""
    write({"server/far server.py": FAR_SERVER.read_bytes(), "evals/far.yaml": SCENARIO})
    wxokit("add", "mcp", "far", "--command", "python 'far server.py' far.jsonl", "--package-root", "server")
    return root


def document(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("path", "transport"), [("mcp", "streamable_http"), ("old/mcp", "streamable_http"), ("sse", "sse")]
)
def test_a_remote_toolkit(wxokit, far, path, transport):
    added = wxokit("add", "mcp", "far", "--url", f"{far}/{path}", "--only", "order", "--only", "fail")
    assert added.stdout.split() == [TOOLKIT, SNAPSHOT, "wxo/connections/far.yaml"]
    assert {"url": f"{far}/{path}", "transport": transport, "tools": ["order", "fail"]}.items() <= document(
        TOOLKIT
    ).items()
    snapshot = json.loads(Path(SNAPSHOT).read_text())
    names = [tool["name"] for tool in snapshot["tools"]]
    assert (list(snapshot), snapshot["toolkit"], len(names), names) == (["toolkit", "tools"], "far", 11, sorted(names))
    assert list(snapshot["tools"][names.index("order")]) == ["name", "description", "inputSchema", "outputSchema"]

    assert "quantity: integer, required, minimum 1" in wxokit("show", "far:order").stdout
    called = wxokit("call", "far:order", "quantity=2", "gift=true")
    assert (json.loads(called.stdout), "order (mcp, far)  completed" in called.stderr) == (
        {"quantity": 2, "gift": True},
        True,
    )
    # With no gateway between, nothing is repaired.
    assert json.loads(wxokit("call", "far:order", 'quantity:="2"').stdout) == {"quantity": "2"}
    assert "far:fail failed: The order is closed." in wxokit("call", "far:fail", code=1).stderr
    assert [json.loads(line)["status"] for line in wxokit("trace", "--format", "json").stdout.splitlines()] == [
        "started",
        "failed",
    ]
    assert "There is no tool far:purge" in wxokit("call", "far:purge", code=2).stderr
    assert "Did you mean far:order?" in wxokit("call", "far/order", code=2).stderr
    assert "Did you mean far:order?" in wxokit("show", "order", code=2).stderr


@pytest.mark.parametrize(("entry", "kind"), [("token", "bearer"), ("api_key", "api_key")])
def test_a_remote_server_gets_the_connections_credential(wxokit, write, far, entry, kind):
    refused = wxokit("add", "mcp", "far", "--url", f"{far}/locked/mcp", code=1).stderr
    assert ("answered 401" in refused, "[far.local]" in refused, os.listdir()) == (True, True, [])
    write({"wxokit.secrets.toml": f'[far.local]\n{entry} = "user-north"'})
    wxokit("add", "mcp", "far", "--url", f"{far}/locked/mcp")
    assert document("wxo/connections/far.yaml")["environments"]["live"]["kind"] == kind
    assert json.loads(wxokit("call", "far:whoami").stdout)["user"] == "north"
    assert not any("user-north" in path.read_text() for path in Path("wxo").rglob("*.*"))


def test_a_local_toolkit(local, wxokit, write):
    assert json.loads(document(TOOLKIT)["command"]) == ["python", "far server.py", "far.jsonl"]
    assert "children: list of object" in wxokit("show", "far:plant").stdout
    write({"wxokit.secrets.toml": '[far.local]\nREGION = "south"'})
    assert json.loads(wxokit("call", "far:variable", "note=REGION").stdout) == {"found": "south"}
    write(
        {"evals/none.yaml": "calls:\n  - {tool: 'far:variable', args: {note: REGION}, expect: {result: {found: null}}}"}
    )
    checked = wxokit("check")
    assert checked.stdout.count("ok    scenario") == 2
    assert "WxO may misread far:plant, whose schema has a $ref" in checked.stderr


CARELESS = """
import json, sys
tools = [{"name": "bare"}, {"name": "odd", "inputSchema": {"required": True}, "outputSchema": {"type": "array"}}]
hello = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
called = {"content": [{"type": "text", "text": "[1]"}]}
results = {"initialize": hello, "tools/list": {"tools": tools}, "tools/call": called}
print("Starting up...", flush=True)
for message in map(json.loads, sys.stdin):
    method, unknown = message["method"], {"error": {"code": -32601, "message": "No such method"}}
    if "id" in message:
        answer = {"result": results[method]} if method in results else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def test_an_old_server_that_bends_the_protocol(wxokit, write):
    write({"server/careless.py": CARELESS})
    added = wxokit("add", "mcp", "far", "--command", "python careless.py", "--package-root", "server")
    assert ("Its tools are far:bare, far:odd." in added.stderr, "Traceback" in added.stderr) == (True, False)
    assert json.loads(wxokit("call", "far:odd").stdout) == [1]


def test_drift_is_reported_and_accepted(local, wxokit, write):
    before = Path(SNAPSHOT).read_text()
    tools = [tool for tool in json.loads(before)["tools"] if tool["name"] != "purge"]
    (order,) = [tool for tool in tools if tool["name"] == "order"]
    order["inputSchema"]["required"] = ["quantity", "gift"]
    order["inputSchema"]["title"] = "A label, which is no drift"
    write({"server/far.tools": json.dumps([*tools, {"name": "refund", "inputSchema": {"type": "object"}}])})
    changes = ["order: the argument gift is now required", "purge is gone"]

    assert wxokit("add", "mcp", "far", code=1).stdout.splitlines() == [*changes, "refund is new"]
    assert Path(SNAPSHOT).read_text() == before
    # The toolkit does not take the new tool, so that is no concern of a call.
    warned, failed = wxokit("call", "far:order", "quantity=1").stderr, wxokit("check", code=1).stdout
    assert [(change in warned, change in failed) for change in (*changes, "refund")] == [(True, True)] * 2 + [
        (False, False)
    ]

    wxokit("add", "mcp", "far", "--update")
    assert "purge is not in far.tools.json" in wxokit("build").stderr
    assert "drifted" not in wxokit("call", "far:order", "quantity=1").stderr


@pytest.mark.parametrize(
    ("url", "transport"), [("https://crm.example.com/v1/mcp", "streamable_http"), ("${FAR}", "sse")]
)
def test_a_scenario_reaches_a_remote_toolkit_only_through_its_mock(wxokit, write, url, transport):
    write({TOOLKIT: f"{HEAD}url: {url}\ntransport: {transport}\nconnections: [far]\n", "evals/far.yaml": SCENARIO})
    write({SNAPSHOT: json.dumps({"toolkit": "far", "tools": [{"name": "order", "inputSchema": {"type": "object"}}]})})
    assert "a scenario reaches only local servers and mocks" in wxokit("check", code=1).stdout
    command = json.dumps(["python", str(FAR_SERVER), "far.jsonl", "{port}"])
    write({"wxokit.toml": f'[mocks.far]\ncommand = {command}\nconnection = "far"'})
    assert "mock far differs" in wxokit("check").stderr


def test_a_toolkit_with_no_snapshot_is_asked(wxokit, write, far):
    write({"kits/any.yml": f"{HEAD}url: {far}/mcp\ntransport: streamable_http\ntools: order, fail\n"})
    assert json.loads(wxokit("call", "far:order", "quantity=3").stdout) == {"quantity": 3}
    assert "has no snapshot" in wxokit("build").stderr
    assert wxokit("add", "mcp", "far").stdout == "kits/any.tools.json\n"
    assert wxokit("add", "mcp", "far").stdout == "far matches its snapshot.\n"


def test_a_rest_api_behind_the_gateway_is_checked_against_its_mock(scaffold, wxokit, write):
    with open("wxokit.toml", "a") as file:
        file.write(
            '[gateway.people]\nopenapi = "mocks.ad:app"\nserver = "https://ad.example.com"\nconnection = "ad_demo"\n'
        )
    wxokit("add", "mcp", "people", "--gateway", "https://gateway.example.com/")
    assert document("wxo/tools/mcp/people.yaml")["url"] == "https://gateway.example.com/people/mcp"
    scenario = """
        calls:
          - tool: people:reset_password
            args: {username: jperez, notify: "false"}
            expect:
              result: {notified: false}
              events: [{kind: openapi, status: completed, output: {temp_password: "[redacted]"}}]
    """
    write({"evals/people.yaml": scenario})
    assert "ok    scenario evals/people.yaml" in wxokit("check").stdout


def test_build_packs_a_local_server_without_its_secrets(local, wxokit, write):
    write({"server/.env": "KEY=1", "server/.git/config": "", "server/prod.env": "", "server/lib/more.py": ""})
    assert wxokit("build").stdout == "orchestrate toolkits import -f dist/far.toolkit.yaml\n"
    first = Path("dist/far.toolkit.zip").read_bytes()
    with zipfile.ZipFile("dist/far.toolkit.zip") as archive:
        assert archive.namelist() == ["far server.py", "lib/more.py"]
    assert document("dist/far.toolkit.yaml") == document(TOOLKIT) | {"package_root": "far.toolkit.zip"}
    os.utime("server/lib/more.py", (0, 0))
    wxokit("build", TOOLKIT)
    assert Path("dist/far.toolkit.zip").read_bytes() == first
    write({"dist/far.toolkit.yaml": "mine: true"})
    assert "is not a file that wxokit built" in wxokit("build", code=1).stderr


def test_build_fills_in_the_address(wxokit, write, monkeypatch):
    write({TOOLKIT: HEAD + "url: ${GATEWAY}/far/mcp\ntransport: streamable_http\n"})
    assert f"{TOOLKIT}: url reads ${{GATEWAY}}, which is not set" in wxokit("build", code=1).stderr
    monkeypatch.setenv("GATEWAY", "https://gateway.example.com")
    wxokit("build")
    assert document("dist/far.toolkit.yaml")["url"] == "https://gateway.example.com/far/mcp"


REFUSED_BY_IBM = {
    HEAD.replace("spec_version: v1\n", "") + "command: x": "spec_version is missing",
    HEAD + "url: https://crm.example.com": "needs both url and transport",
    HEAD + "url: https://crm.example.com\ntransport: http": "far.yaml:6: transport cannot be http",
    HEAD + "url: https://crm.example.com\ntransport: sse\ncommand: x": "command is for a local server",
    HEAD + "command: [node, server.js]": "Put the list in quotes",
    HEAD.replace("kind: mcp", "kind: MCP") + "command: x": "kind must be mcp, in lower case",
    HEAD + "package: crm": "package with language",
    HEAD + "command: x\nconnections: far": "connections must be a list",
}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        *(({TOOLKIT: text}, message) for text, message in REFUSED_BY_IBM.items()),
        ({TOOLKIT: HEAD + "command: x\npackage_root: gone"}, "which is no folder or zip file"),
        ({TOOLKIT: HEAD + "command: x", "b.yaml": HEAD + "command: y"}, "the toolkit name far is also used in"),
        ({TOOLKIT: HEAD + "command: x", SNAPSHOT: "{"}, "is not valid JSON"),
        ({TOOLKIT: HEAD + "command: x", SNAPSHOT: '{"tools": [{"name": "a"}]}'}, "tools[0].inputSchema is missing"),
    ],
)
def test_mistakes_in_a_toolkit(wxokit, write, files, message):
    write(files)
    assert message in wxokit("build", code=1).stderr


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--command", "python -c 1/0"], 1, "ZeroDivisionError"),
        (["--command", "no-such-program"], 1, "could not be started"),
        (["--command", "python 'open"], 2, "each quote closed"),
        (["--url", "{far}/nowhere"], 1, "answered 404. Check its URL"),
        (["--url", "{far}/mcp", "--only", "ordre"], 2, "Did you mean order?"),
        (["--url", "{far}/mcp?api_key=hunter2"], 2, "would be saved in the project"),
        (["--url", "crm.example.com"], 1, "must be an http or https address"),
        (["--url", "{far}/mcp", "--command", "x"], 2, "--command does not go with --url"),
        (["--gateway", "https://gateway.example.com"], 2, "has no [gateway.far]"),
        (["--update"], 2, "no toolkit far to update"),
        ([], 2, "Give --url, --command or --gateway"),
    ],
)
def test_a_failed_add_writes_nothing(wxokit, far, options, code, message):
    assert message in wxokit("add", "mcp", "far", *(each.format(far=far) for each in options), code=code).stderr
    assert os.listdir() == []


def test_the_example_agent_is_a_hybrid(scaffold, wxokit):
    tools = document("wxo/agents/helpdesk.yaml")["tools"]
    kinds = {kind for tool in tools for kind in json.loads(wxokit("show", tool, "--format", "json").stdout)["binding"]}
    assert (kinds, len(tools) < 10) == ({"python", "openapi", "mcp"}, True)
    called = wxokit("call", "crm:update_deal", "deal_id=301", "stage=won")
    assert ('deal_id was "301"' in called.stderr, "drifted" in called.stderr) == (True, False)


def test_a_project_with_no_mcp_tool_never_imports_the_sdk(wxokit):
    commands = [
        ["--help"],
        ["add", "python", "find"],
        ["check"],
        ["build"],
        ["show", "find"],
        ["call", "find", "item_id=7"],
    ]
    code = f"""
import sys
from wxokit.cli import main
for command in {commands}:
    try:
        main(command)
    except SystemExit as end:
        assert not end.code, command
assert not [name for name in sys.modules if name.startswith("mcp")]
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.shared
def test_ibms_parser_agrees(local, wxokit, write, shared, far):
    for name, options in (
        ("remote", ["--auth", "api_key"]),
        ("basic", ["--auth", "basic"]),
        ("open", ["--auth", "none"]),
    ):
        wxokit("add", "mcp", name, "--url", f"{far}/sse", *options)
    wxokit("build")
    written = [*local.glob("wxo/**/*.yaml"), *local.glob("dist/*.yaml")]
    write({f"refused/{number}.yaml": text for number, text in enumerate(REFUSED_BY_IBM)})
    command = [sys.executable, shared / "tools/adk_oracle.py", *written, *local.glob("refused/*")]
    verdicts = [line.split("\t")[2] for line in subprocess.check_output(command, text=True).splitlines()]
    assert (len(written), verdicts) == (11, ["yes"] * 11 + ["no"] * len(REFUSED_BY_IBM))


@pytest.mark.shared
def test_ibms_cli_imports_a_local_toolkit(local, wxokit, tenant):
    tenant.run("orchestrate connections import -f wxo/connections/far.yaml")
    tenant.run(wxokit("build").stdout)
    (sent,) = tenant.created("toolkits")
    assert (sent["mcp"]["command"], sent["mcp"]["args"]) == ("python", ["far server.py", "far.jsonl"])
    assert (list(sent["mcp"]["connections"]), tenant.unpack()[1]) == (["far"], ["far server.py"])


@pytest.mark.parametrize(
    ("name", "text", "is_one"),
    [
        ("flow.yaml", "{spec_version: v1, kind: mcp, name: far, command: x}", True),
        ("indented.yaml", "  spec_version: v1\n  kind: mcp\n", True),
        ("broken.yaml", HEAD + "tools: [", True),
        ("tabs.json", '{\n\t"spec_version": "v1",\n\t"kind": "mcp"\n}', True),
        ("python.yaml", "spec_version: v1\nkind: python\nname: mcp\n", False),
        ("cluster.yaml", "apiVersion: v1\nkind: MCP\n", False),
        ("agent.json", '{"spec_version": "v1", "kind": "native", "context": {"kind": "mcp"}}', False),
    ],
)
def test_a_toolkit_is_told_as_lint_tells_it(tmp_path, name, text, is_one):
    (tmp_path / name).write_text(text)
    assert is_toolkit(tmp_path / name) == is_one


@pytest.mark.parametrize("url", ["http://[${PLACE}/mcp", "http://[:::]/mcp", "http://127.0.0.1:99999/mcp"])
def test_an_address_that_cannot_be_one(wxokit, monkeypatch, url):
    monkeypatch.setenv("PLACE", "::1")
    assert "must be an http or https address" in wxokit("add", "mcp", "far", "--url", url, code=1).stderr
