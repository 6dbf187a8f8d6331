"""IBM's real CLI, against the mock tenant on loopback."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from wxokit.project.config import find_project
from wxokit.sandbox.mocks import Mocks

pytestmark = pytest.mark.shared
TOOL = "wxo/tools/python/ad_tools.py"


def snippet(shared, start, end):
    guide = (shared / "guide.es.txt").read_text(encoding="utf-8")
    first = guide.index(start)
    return guide[first : guide.index(end, first)]


def test_the_guides_template_is_imported_and_its_upload_runs_alone(tenant, scaffold, wxokit, shared, alone):
    (scaffold / TOOL).write_text(snippet(shared, "# === inline compat shim", "\nImport\n"), encoding="utf-8")
    command = wxokit("build", TOOL).stdout
    printed = snippet(shared, "orchestrate tools import -k python", "\nGotchas").replace("\\\n", "")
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


def test_what_build_prints_imports_what_show_shows(tenant, scaffold, wxokit):
    commands = wxokit("build").stdout.splitlines()[:3]
    for app_id in ("ad_demo", "cases", "approver"):
        tenant.run(f"orchestrate connections import -f wxo/connections/{app_id}.yaml")
    for command in commands:
        tenant.run(command)
    spec, *operations = tenant.created("tools")
    assert [each["name"] for each in operations] == ["run_full_case", "get_case_status", "approve_case"]
    assert len({each["binding"]["openapi"]["connection_id"] for each in operations}) == 2
    for sent in operations:
        assert sent["binding"]["openapi"].pop("connection_id")
        assert sent == json.loads(wxokit("show", sent["name"], "--format", "json").stdout)
    assert list(spec["binding"]["python"].pop("connections")) == ["ad_demo"]
    assert spec["binding"]["python"].pop("requirements") == []
    assert spec == json.loads(wxokit("show", "reset_password", "--format", "json").stdout)
    assert "requires an app-id 'ad_demo'" in tenant.run(commands[0].removesuffix(" --app-id ad_demo"), code=1)


def test_deploy_works_on_a_mock_that_was_written_for_ibms_cli(tenant, write):
    source = '@tool\ndef one() -> int:\n    """Give one."""\n    return 1\n'
    agent = "spec_version: v1\nkind: native\nname: a\ndescription: Gives one.\ntools: [one]\n"
    write({"one_tools.py": f"from ibm_watsonx_orchestrate.agent_builder.tools import tool\n{source}", "a.yaml": agent})
    assert tenant.run("wxokit deploy --yes --live").endswith("Applied 3 of 3.\n")
    assert tenant.run("wxokit deploy --plan").endswith("2 unchanged.\n")
    assert tenant.unpack()[1] == ["bundle-format", "one_tools.py", "requirements.txt"]


def test_a_package_root_with_data_is_imported(tenant, write, wxokit, alone):
    source = '''\
        from pathlib import Path
        from wxokit import observable_tool

        RATE = (Path(__file__).parent / "data/rate.txt").read_text()

        @observable_tool
        def rate() -> str:
            """Give the rate."""
            return RATE
        '''
    write(
        {"rates.py": source, "data/rate.txt": "21", ".env": "A=1", "wxokit.toml": '[tools."rates.py"]\ndata = "data"'}
    )
    tenant.run(wxokit("build").stdout)
    assert tenant.created("tools")[0]["binding"]["python"]["function"] == "rates:rate"
    folder, names = tenant.unpack()
    assert names == ["__init__.py", "bundle-format", "data/rate.txt", "rates.py", "requirements.txt", "tool-spec.json"]
    assert alone(folder, "import rates; print(rates.rate().content)").stdout == "21\n"


def test_the_guides_input_model_runs_as_printed(scaffold, shared):
    code = snippet(shared, "from pydantic import BaseModel, field_validator\nfrom wxo", "\nObservabilidad")
    code += "\nfrom app.audit import write_audit"
    code += "\ncase = RunCaseInput(case_id='C-7', target_companyid='21', profile_ids='[\"a\", 7]')"
    code += "\nwrite_audit(case.case_id, 'case.read', case)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert json.loads(done.stderr)["data"] == {"case_id": "C-7", "target_companyid": 21, "profile_ids": ["a", "7"]}


def test_the_copied_cases_are_current(shared):
    copied = Path(__file__).parents[1] / "data/coercion.jsonl"
    assert copied.read_bytes() == (shared / "cases/coercion.jsonl").read_bytes()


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


def test_the_guides_handler_runs_as_printed(scaffold, wxokit, shared):
    model = snippet(shared, "from pydantic import BaseModel, field_validator\nfrom wxo", "\nObservabilidad")
    (scaffold / "app/main.py").write_text(GUIDE_APP % (model, snippet(shared, "from app.audit", "\n---")))
    config = scaffold / "wxokit.toml"
    config.write_text(re.sub(r"(?ms)^only = .*?\n|^\[openapi\.approvals\].*?\n\n", "", config.read_text()))
    result = wxokit("call", "run_case", "case_id=C-7", "target_companyid=21", 'profile_ids=["a"]')
    assert json.loads(result.stdout) == {"company": 21, "profiles": ["a"]}
    events = map(json.loads, wxokit("trace", "C-7", "--format", "json").stdout.splitlines())
    assert [event["event"] for event in events] == ["tool.run_case.started", "tool.run_case.completed"]
