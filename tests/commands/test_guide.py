"""The authoring guide, in its own order: what works as printed, and what docs/boilerplate.md says fails."""

import json
import os
import re
import subprocess
import sys

import pytest
import requests
from fastapi import FastAPI, Security
from fastapi.security import APIKeyHeader

from wxokit.backend import build_public_spec
from wxokit.project.config import find_project
from wxokit.sandbox.mocks import Mocks

pytestmark = pytest.mark.shared
TOOL = "wxo/tools/python/ad_tools.py"
AGENT = "spec_version: v1\nkind: native\nname: hybrid\ndescription: Serves customers.\ninstructions: Be brief.\n"


@pytest.fixture
def guide(shared):
    """The guide's text from one mark up to another."""
    text = (shared / "guide.es.txt").read_text(encoding="utf-8")
    return lambda start, end: text[(first := text.index(start)) : text.index(end, first)]


def rules(wxokit, *words, code=1):
    return {each["rule"] for each in json.loads(wxokit("lint", "--format=json", *words, code=code).stdout)["findings"]}


def test_the_template_is_imported_and_its_upload_runs_alone(tenant, scaffold, wxokit, guide, alone):
    (scaffold / TOOL).write_text(guide("# === inline compat shim", "\nImport\n"), encoding="utf-8")
    command = wxokit("build", TOOL).stdout
    printed = guide("orchestrate tools import -k python", "\nGotchas").replace("\\\n", "")
    assert command.split() == printed.replace("wxo/tools/python", "dist/ad_tools").split()
    tenant.run("orchestrate connections import -f wxo/connections/ad_demo.yaml")
    tenant.run(command)

    (spec,) = tenant.created("tools")
    assert spec["binding"]["python"]["function"] == "ad_tools:reset_password"
    folder, names = tenant.unpack()
    assert names == ["ad_tools.py", "bundle-format", "requirements.txt"]
    project = find_project(scaffold)
    with Mocks(scaffold, project.mocks, print, tenant.state / "events.jsonl") as mocks:
        done = alone(
            folder,
            "import ad_tools; print(ad_tools.reset_password(username='jperez', notify='false').to_json())",
            WXO_SECURITY_SCHEMA_ad_demo="key_value_creds",
            WXO_CONNECTION_ad_demo_BASE_URL=mocks.url(project.mocks[0]),
        )
    # The mock refuses anything but a JSON boolean, and echoes it.
    result = json.loads(done.stdout)["content"]
    assert result["notified"] is False
    assert [json.loads(line)["status"] for line in done.stderr.splitlines()] == ["started", "completed"]
    assert result["temp_password"] not in done.stderr
    assert json.loads(wxokit("call", "reset_password", "username=jperez", "notify=false").stdout)["notified"] is False


def test_the_import_command_fails_on_the_unbuilt_file(tenant, scaffold, wxokit, guide):
    template = guide("# === inline compat shim", "\nImport\n")
    (scaffold / TOOL).write_text(template, encoding="utf-8")
    tenant.run("orchestrate connections import -f wxo/connections/ad_demo.yaml")
    printed = guide("orchestrate tools import -k python", "\nGotchas").replace("\\\n", "")
    assert "No module named 'wxo'" in tenant.run(printed, code=2)

    assert "argument-in-url" in rules(wxokit, code=0)
    assert json.loads(wxokit("call", "reset_password", "username=jperez/../admin").stdout)["username"] == "admin"


def test_a_template_is_no_tool_until_it_is_renamed(scaffold, wxokit, guide):
    template = guide("# === inline compat shim", "\nImport\n")
    (scaffold / guide("wxo/tools/python/_template", ":")).write_text(template, encoding="utf-8")
    assert "_template" not in wxokit("build").output


def test_neither_the_shim_nor_its_rules_are_needed(scaffold, wxokit, write):
    source = '''\
        from .._compat import double
        from ._observable_tool import observable_tool

        @observable_tool
        def total(units: list[int]) -> int:
            """Add up twice the units."""
            return sum(map(double, units))
        '''
    write({"wxo/tools/python/sums.py": source, "wxo/tools/_compat.py": "def double(each):\n    return 2 * each\n"})
    assert wxokit("call", "total", 'units=["1", "2"]').stdout == "6\n"


@pytest.fixture
def backend(guide):
    """An app with two of the guide's operations, and the names that its filter defines over that app."""
    app = FastAPI()

    @app.get("/api/v1/cases/{case_id}", dependencies=[Security(APIKeyHeader(name="X-Key"))])
    def get_case_status(case_id: str) -> str:
        return "open"

    @app.post("/api/v1/cases/run")
    def run_case() -> None: ...

    @app.post("/api/v1/cases/{case_id}/approve")
    def approve_case(case_id: str) -> None: ...

    names = {"app": app}
    exec(guide("from copy import deepcopy", "\nPatch del"), names)
    return names


def test_the_printed_filter_loses_security_and_ours_keeps_it(backend, imported):
    app, public, path = backend["app"], backend["PUBLIC_TOOLS"], "/api/v1/cases/{case_id}"
    tools = imported(build_public_spec(app, public, server="https://cases.example.com"))
    assert set(tools) == {"get_case_status", "run_case", "approve_case"}
    assert [each["name"] for each in tools["get_case_status"]["binding"]["openapi"]["security"]] == ["X-Key"]
    assert all(tool["description"] for tool in tools.values())

    printed = backend["public_spec"]()
    assert "securitySchemes" not in printed["components"]
    assert printed["paths"][path]["get"]["operationId"] == "get_case_status_api_v1_cases__case_id__get"
    assert app.openapi()["paths"][path]["get"]["security"] == []
    backend["PUBLIC_TOOLS"] = {"POST /api/v1/case/run"}
    assert backend["public_spec"]()["paths"] == {}


def test_the_printed_server_doubles_the_prefix_and_ours_has_it_once(backend, serve, guide, wxokit, root):
    def answer(spec):
        return requests.post(spec["servers"][0]["url"] + "/api/v1/cases/run", timeout=30).status_code

    with serve(backend["app"]) as url:
        source = re.search(r'curl -s "(.*?)"', guide("curl -s", "spec.json\n"))[1].replace("$BACKEND_URL", url)
        server = re.search(r'--arg url "(.*?)"', guide("curl -s", "spec.json\n"))[1].replace("$BACKEND_URL", url)
        assert answer({"servers": [{"url": server}]}) == 404
        assert answer(json.loads(wxokit("openapi", source, "--server", server).stdout)) == 200


def test_the_input_model_runs_as_printed(scaffold, guide):
    code = guide("from pydantic import BaseModel, field_validator\nfrom wxo", "\nObservabilidad")
    code += "\nfrom app.audit import write_audit"
    code += "\ncase = RunCaseInput(case_id='C-7', target_companyid='21', profile_ids='[\"a\", 7]')"
    code += "\nwrite_audit(case.case_id, 'case.read', case)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert json.loads(done.stderr)["data"] == {"case_id": "C-7", "target_companyid": 21, "profile_ids": ["a", "7"]}


GUIDE_APP = """
from fastapi import APIRouter, FastAPI, Header
from wxokit.backend import expose
app, router = FastAPI(), APIRouter(prefix="/api/v1")
def do_the_work(input):
    return {"company": input.target_companyid, "profiles": input.profile_ids}
%s
%s
app.include_router(router)
expose(app, {"POST /api/v1/cases/run"})
"""


def test_the_handler_runs_as_printed(scaffold, wxokit, guide):
    model = guide("from pydantic import BaseModel, field_validator\nfrom wxo", "\nObservabilidad")
    (scaffold / "app/main.py").write_text(GUIDE_APP % (model, guide("from app.audit", "\n---")))
    config = scaffold / "wxokit.toml"
    config.write_text(re.sub(r"(?ms)^only = .*?\n|^\[openapi\.approvals\].*?\n\n", "", config.read_text()))
    result = wxokit("call", "run_case", "case_id=C-7", "target_companyid=21", 'profile_ids=["a"]')
    assert json.loads(result.stdout) == {"company": 21, "profiles": ["a"]}
    assert "token" not in json.dumps(json.loads(wxokit("show", "run_case", "--format=json").stdout)["input_schema"])
    events = map(json.loads, wxokit("trace", "C-7", "--format", "json").stdout.splitlines())
    assert [event["event"] for event in events] == ["tool.run_case.started", "tool.run_case.completed"]


def test_the_mcp_connection_is_refused_until_lint_fixes_it(tenant, write, wxokit, guide):
    write({"hubspot.yaml": guide("spec_version: v1", "\nSetup\n")})
    assert "No 'app_id' found" in tenant.run("orchestrate connections import -f hubspot.yaml", code=1)
    wxokit("lint", "--fix")
    tenant.run("orchestrate connections import -f hubspot.yaml")


def test_there_is_no_connection_of_kind_mcp(tenant, guide):
    command = guide("orchestrate connections configure", "\n").replace("$ENV", "draft")
    assert "'mcp' is not one of" in tenant.run(command, code=2)


def test_the_hybrid_agent_runs_once_lint_has_put_colons(tenant, scaffold, write, wxokit, guide):
    server = (scaffold / "mocks/crm.py").read_text(encoding="utf-8")
    write({"hubspot/server.py": server, "wxo/agents/hybrid.yaml": AGENT + guide("tools:\n  # MCP", "\nLo único")})
    wxokit("add", "mcp", "hubspot_mcp", "--command", "python server.py", "--package-root", "hubspot")
    wxokit("add", "python", "lookup_internal_user")
    assert rules(wxokit, "--ignore=missing-scenario") == {"toolkit-separator"}
    wxokit("lint", "--fix", "--ignore=missing-scenario")

    scenario = """\
        agent: hybrid
        turns:
          - user: Use them all.
            calls:
              - {tool: "hubspot_mcp:get_contact", args: {email: buyer@example.com}}
              - {tool: "hubspot_mcp:update_deal", args: {deal_id: 301, stage: won}}
              - {tool: run_full_case, args: {case_id: H-1, target_companyid: 21, profile_ids: [p-1]}}
              - {tool: get_case_status, args: {case_id: H-1}}
              - {tool: lookup_internal_user, args: {item_id: 7}}
        """
    write({"evals/hybrid.yaml": scenario})
    wxokit("check")


ADK = "from ibm_watsonx_orchestrate.agent_builder.tools import tool"
# Each is a file, and an edit that breaks it.
PLAIN = (TOOL, r"(?s)(from wxokit import .*)@observable_tool\(.*?\)\n", rf"{ADK}\n\1@tool\n")
CHECKLIST = {
    "plain-tool": PLAIN,
    "vague-description": (TOOL, r"Reset a user's directory password and get a temporary one", "Reset password"),
    "uncoerced-argument": PLAIN,
    "hard-coded-url": (TOOL, r"\n\n\n@", r'\nBASE_URL = "https://directory.acme.com"\n\n\n@'),
    "missing-security": ("wxo/tools/openapi/stock.yaml", r"(?m)^ *security:.*\n( +- .*\n)*", ""),
    "too-many-tools": ("wxo/agents/helpdesk.yaml", r"\Z", "".join(f"  - more_{each}\n" for each in range(4))),
    "missing-scenario": (TOOL, r"reset_password", "reset_pin"),
}


def test_each_item_of_the_checklist_stops_a_merge(scaffold, wxokit, guide):
    # The last item is lint itself.
    assert guide("Checklist antes", "pasa?").count("•") == len(CHECKLIST) + 1
    wxokit("add", "openapi", "stock")
    script = [sys.executable, guide("./evals/lint_wxo_yaml.py", " ")]
    assert os.name == "nt" or os.access(script[1], os.X_OK)
    assert subprocess.run(script, capture_output=True).returncode == 0

    for rule, (name, old, new) in CHECKLIST.items():
        clean = (scaffold / name).read_text(encoding="utf-8")
        (scaffold / name).write_text(re.sub(old, new, clean), encoding="utf-8")
        done = subprocess.run(script, capture_output=True, text=True)
        assert (done.returncode, f"error[{rule}]" in done.stdout) == (1, True), done.stdout
        (scaffold / name).write_text(clean, encoding="utf-8")

    (scaffold / "evals/stock.yaml").unlink()
    assert "error[missing-scenario]" in wxokit("check", code=1).output
