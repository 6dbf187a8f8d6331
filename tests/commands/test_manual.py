"""The manual's commands, run as a reader would: page by page and in order, in the example project."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner
from fastapi import FastAPI
from mcp.server import MCPServer

from wxokit.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")
# Ids, days, times of day and durations.
VARYING = re.compile(r"\b[0-9a-f]{32}\b|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d\.\d+|[\d.]+ m?s\b")


class Reader:
    def __init__(self, request, root):
        self.fixture, self.root = request.getfixturevalue, root
        # What a page says, and what stands in for it here.
        self.instead = {}

    def follow(self, page, *, section=("", "\0"), before=None):
        """Write each block that starts with a path, and run each command. `before` acts ahead of a kind of block."""
        text = (ROOT / page).read_text(encoding="utf-8")
        text = text[text.index(section[0]) :].partition(section[1])[0]
        for old, new in self.instead.items():
            assert old in text
            text = text.replace(old, new)
        for language, block in BLOCK.findall(text):
            if language in ("sh", "console"):
                (before or {}).get(language, lambda: None)()
                getattr(self, language)(block)
            elif named := re.match(r"# ([\w/.]+\.\w+)\n", block):
                with (self.root / named[1]).open("a" if language == "toml" else "w", encoding="utf-8") as file:
                    file.write(block)

    def sh(self, block):
        for line in block.replace("\\\n", "").splitlines():
            if export := re.fullmatch(r"export (\w+)=\$\((.*)\)", line):
                os.environ[export[1]] = self.run(export[2]).strip()
            else:
                self.run(line)

    def console(self, block):
        """Each line that the page shows is printed, in that order. A line after `> ` is typed."""
        command, *lines = block.splitlines()
        typed = "".join(line[2:] + "\n" for line in lines if line.startswith("> "))
        whole = self.run(command.removeprefix("$ "), typed, check=False)
        printed = map(str.strip, VARYING.sub("", whole).splitlines())
        for line in lines:
            assert line.startswith("> ") or VARYING.sub("", line).strip() in printed, f"{line}\nis not in\n{whole}"

    def run(self, line, typed="", check=True):
        program, *words = shlex.split(line, comments=True)
        if program == "orchestrate":
            return self.fixture("tenant").run(shlex.join([program, *words]))
        if program == "cd":
            return self.fixture("monkeypatch").chdir(*words)
        if program == "python":
            return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True).stdout
        assert program == "wxokit", line
        if words[0] in ("ui", "gateway"):
            return self.serve(words)
        done = CliRunner().invoke(main, words, input=typed, catch_exceptions=False)
        assert done.exit_code == 0 or not check, f"{line}\n{done.output}"
        return done.output

    def serve(self, words):
        command = [sys.executable, "-m", "wxokit", *words, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            said = []
            try:
                assert any(said.append(line) or "http://127.0.0.1:" in line for line in server.stdout), said
            finally:
                server.terminate()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")


@pytest.fixture
def reader(request, scaffold):
    return Reader(request, scaffold)


@pytest.fixture
def far(serve):
    """A third party's MCP server, whose tools a test can change."""
    server = MCPServer("far", log_level="WARNING")
    with serve(server.streamable_http_app()) as server.url:
        yield server


@pytest.fixture
def model(serve, reader):
    """A model that makes one call for each message, and then repeats its result."""
    app, calls = FastAPI(), []

    @app.post("/v1/chat/completions")
    def complete(request: dict):
        last = request["messages"][-1]
        message = {"role": "assistant", "content": last["content"]}
        if last["role"] == "user":
            name, arguments = calls.pop(0)
            call = {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            message = {"role": "assistant", "tool_calls": [call]}
        return {"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": message}]}

    with serve(app) as url:
        reader.instead["http://127.0.0.1:8080"] = url
        yield calls


def test_every_page_with_commands_is_followed():
    here = Path(__file__).read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        languages = dict(BLOCK.findall(page.read_text(encoding="utf-8")))
        assert f'"{page.relative_to(ROOT).as_posix()}"' in here or not {"sh", "console"} & set(languages)


def test_the_readme(request, root):
    reader = Reader(request, root)
    reader.instead["pip install .\n"] = ""
    reader.follow("README.md")


@pytest.mark.parametrize("page", ["docs/authoring.md", "docs/authoring.es.md"])
def test_writing_tools(reader, page):
    reader.follow(page)
    assert reader.run("wxokit lint --strict").startswith("Nothing found")


def test_both_languages_take_the_same_steps():
    english, spanish = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("authoring.md", "authoring.es.md")
    )
    for pattern in (r"(?m)^#+ |^\| |^```\w+\n.*", r"\]\(((?!authoring)[\w-]+\.md.*?)\)"):
        assert re.findall(pattern, english) == re.findall(pattern, spanish)


@pytest.mark.shared
def test_coming_from_a_boilerplate(reader, serve, far, tenant):
    def get_contact(email: str) -> str:
        """Get a contact."""

    far.add_tool(get_contact)
    app = {}
    exec(dict(BLOCK.findall((ROOT / "docs/boilerplate.md").read_text(encoding="utf-8")))["python"], app)
    with serve(app["app"]) as backend:
        reader.instead = {"https://backend.example.com": backend, "https://hubspot-mcp.example.com": far.url}
        reader.follow("docs/boilerplate.md")
    ((name, binding),) = [(tool["name"], tool["binding"]["openapi"]) for tool in tenant.created("tools")]
    assert (name, binding["servers"][0] + binding["http_path"]) == (
        "get_case_status",
        backend + "/api/v1/cases/{case_id}",
    )

    with (reader.root / "wxokit.toml").open("a") as file:
        file.write('[deploy]\nexclude = ["wxo/agents/", "wxo/tools/mcp/crm.yaml"]\n')
    for entry in ("AD_DEMO__BASE_URL", "CASES__API_KEY", "CRM__TOKEN"):
        os.environ[f"WXOKIT_DRAFT_{entry}"] = "made-up-for-this-test"
    tenant.run("wxokit deploy --yes --adopt")
    assert [each["name"] for each in tenant.created("toolkits")] == ["hubspot_mcp"]


def test_building(reader):
    reader.follow("docs/building.md")


def test_lint(reader):
    for path in reader.root.glob("wxo/agents/*"):
        path.unlink()
    agent = "spec_version: v1\nkind: native\nname: helpdesk\ndescription: Helps.\ninstructions: Help.\ntools: []\n"
    reader.write("agents/helpdesk.yaml", agent + "knowledge_bases: [policies]\n")
    reader.follow("docs/lint.md")


def test_evals(reader, model):
    model += [
        ("crm__get_contact", {"email": "buyer@example.com"}),
        ("run_full_case", {"__requestBody__": {"case_id": "C-7", "target_companyid": 4711, "profile_ids": ["p-1"]}}),
        ("reset_password", {"username": "jperez"}),
    ]
    reader.run("wxokit call reset_password username=jperez")
    reader.instead["7d2098b3"] = reader.run("wxokit trace").split()[1][:8]
    reader.follow("docs/evals.md")
    reader.run("wxokit eval evals/locked_account.yaml")


def test_chat(reader, model):
    model.append(("crm__update_deal", {"deal_id": 301, "stage": "won"}))
    # The last section takes a real model.
    reader.follow("docs/local-agent.md", section=("", "## A real model"))


def test_mcp_tools(reader, far):
    def search(query: str) -> str:
        """Search the documents."""
        return "None."

    def search_in_a_language(query: str, locale: str) -> str:
        """Search the documents."""

    def release():
        for name in ("search", "summarize"):
            far.remove_tool(name)
        far.add_tool(search_in_a_language, "search")

    far.add_tool(search)
    far.add_tool(search, "summarize")
    reader.instead["https://docs.example.com"] = far.url
    reader.follow("docs/mcp-tools.md", before={"console": release})


@pytest.mark.shared
def test_openapi(reader, tenant):
    answer = {"responses": {"200": {"description": "Done."}}}
    paths = {"/cases/run": {"post": answer}, "/reports": {"get": {"tags": ["reports"]} | answer}, "/x": {"get": answer}}
    reader.write("vendor.yaml", json.dumps({"swagger": "2.0", "info": {"title": "V", "version": "1"}, "paths": paths}))
    tenant.run("orchestrate connections add -a vendor")
    tenant.run("orchestrate connections configure -a vendor --env draft --type team --kind bearer")
    reader.follow("docs/openapi.md")
    assert [tool["name"] for tool in tenant.created("tools")] == ["post_cases_run", "get_reports"]


def test_gateway(reader, far):
    def get(q: str) -> str:
        """Get a contact."""

    far.add_tool(get, "contacts-get")
    answer = {"responses": {"200": {"description": "Done."}}}
    paths = {"/charges": {"post": answer}, "/charges/{id}": {"get": answer}}
    reader.write("specs/billing.yaml", json.dumps({"openapi": "3.0.3", "info": {}, "paths": paths}))
    settings = dict(BLOCK.findall((ROOT / "docs/gateway.md").read_text(encoding="utf-8")))["toml"]
    reader.write("wxokit.toml", re.sub(r"https://\w+\.example\.com", far.url, settings))
    for path in reader.root.glob("wxo/*/**/crm.*"):
        path.unlink()
    os.environ["CRM_TOKEN"] = "made-up-for-this-test"
    reader.follow("docs/gateway.md")
    assert "Get a customer by email." in reader.run("wxokit show crm:get_contact")


def test_traces(reader):
    reader.run("wxokit call run_full_case case_id=2024/001 target_companyid=21 profile_ids=p-1")
    reader.write("platform.log", reader.run("wxokit trace --format json"))
    reader.instead["--log -"] = "--log platform.log"
    reader.follow("docs/traces.md")


@pytest.mark.shared
def test_timeline(reader, tenant):
    tenant.run("orchestrate connections add -a wxokit")
    tenant.run("orchestrate connections configure -a wxokit --env draft --type team --kind key_value")
    reader.follow("docs/timeline.md")


def test_production(reader):
    reader.run("wxokit call reset_password username=jperez")
    reader.follow("docs/production.md")


@pytest.mark.shared
def test_deploying(request, root, tenant):
    reader = Reader(request, root)
    tool = 'from wxokit import observable_tool\n@observable_tool\ndef {}() -> int:\n    "Count."\n    return {}\n'
    agent = "spec_version: v1\nkind: native\nname: helpdesk\ndescription: Helps.\ntools: [reset_password{}]\n"
    connection = "spec_version: v1\nkind: connection\napp_id: cases\nenvironments: {draft: {kind: bearer, type: team}}"
    reader.write("wxokit.toml", '[deploy]\nowner = "acme/helpdesk"\n[lint.external]\ntools = ["get_case_status"]')
    reader.write("cases.yaml", connection)
    reader.write("status.py", tool.format("get_case_status", 1))
    reader.write("reset.py", tool.format("reset_password", 1))
    reader.write("helpdesk.yaml", agent.format(""))
    os.environ.update(REQUESTS_CA_BUNDLE=str(tenant.state / "cert.pem"), WXOKIT_DRAFT_CASES__TOKEN="made-up")
    place = re.search(r"Plan for (.*), as", tenant.run("wxokit deploy --yes"))[1]

    (root / "status.py").unlink()
    reader.write("reset.py", tool.format("reset_password", 2))
    reader.write("helpdesk.yaml", agent.format(", get_case_status"))
    # There is no terminal to ask at.
    reader.instead = {"sales (https://api.example.com/instances/1)": place, "Apply this plan? [y/N]:\n": ""}
    reader.instead["$ wxokit deploy\n"] = "$ wxokit deploy --plan\n"
    reader.follow("docs/deploy.md")
