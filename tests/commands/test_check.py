import os
import subprocess
import sys

import pytest

TOOL = "wxo/tools/python/ad_tools.py"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def python_only(scaffold):
    """The example less its backend and its CRM, which take seconds to start."""
    for name in ("evals/cases", "evals/crm", "evals/helpdesk", "wxo/tools/mcp/crm", "wxo/agents/helpdesk"):
        (scaffold / f"{name}.yaml").unlink()
    config = scaffold / "wxokit.toml"
    config.write_text(config.read_text().partition("# The backend's public")[0])
    return scaffold


def test_a_new_project_passes_from_anywhere(wxokit, root):
    wxokit("new", "helpdesk")
    assert wxokit("check", "helpdesk").stdout == (
        "ok    lint 13 files\n"
        f"ok    build helpdesk/{TOOL}: reset_password\n"
        "ok    build openapi.cases: run_full_case, get_case_status\n"
        "ok    build openapi.approvals: approve_case\n"
        "ok    build helpdesk/wxo/tools/mcp/crm.yaml: crm:get_contact, crm:update_deal\n"
        "ok    scenario helpdesk/evals/cases.yaml\n"
        "ok    scenario helpdesk/evals/crm.yaml\n"
        "ok    scenario helpdesk/evals/helpdesk.yaml\n"
        "ok    scenario helpdesk/evals/reset_password.yaml\n"
        "ok    scenario helpdesk/evals/reset_password_errors.yaml\n"
        "A script chose the scenarios' calls. `wxokit eval --model` lets a model choose.\n"
        "10 passed, 0 failed\n"
    )
    assert "wxokit.secrets.toml" in (root / "helpdesk/.gitignore").read_text().split()


def test_check_keeps_no_runs_and_so_passes_again(scaffold, wxokit):
    before = set(scaffold.rglob("*"))
    assert wxokit("check").stdout == wxokit("check").stdout
    added = {path.relative_to(scaffold).parts for path in set(scaffold.rglob("*")) - before}
    assert {parts[0] for parts in added if "__pycache__" not in parts} == {".wxokit"}
    assert "no run for case_id 2024/001" in wxokit("call", "get_case_status", "case_id=2024/001", code=1).stderr


def test_a_run_lasts_from_call_to_call_and_mocks_never_use_the_developers_database(scaffold, wxokit):
    os.environ["WXOKIT_DATABASE"] = str(scaffold / "production.db")
    wxokit("call", "run_full_case", "case_id=2024/001", "target_companyid=21", "profile_ids=p-1")
    assert '"completed"' in wxokit("call", "approve_case", "case_id=2024/001", "approved=true").stdout
    wxokit("check")
    assert not (scaffold / "production.db").exists()


def test_new_replaces_nothing(wxokit, write):
    write({"README.md": "mine"})
    assert "README.md exists already" in wxokit("new", ".", code=1).stderr
    assert os.listdir() == ["README.md"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '{"notify": notify}',
            '{"notify": True}',
            "reset_password.yaml:3: reset_password: result.notified: expected false, got true",
        ),
        (
            "return reset",
            "return {**reset, 'temp_password': None}",
            'events[2].output.temp_password: expected "[redacted]", got null',
        ),
        ('"password.reset"', '"password.changed"', 'events[1].event: expected "password.reset"'),
        ("notify: bool", "notify: bool | str", "status: expected refused, got failed"),
        ("/reset-password", "/reset", 'error: expected it to hold "There is no user nobody"'),
        ("return reset", "return reset[0]", f"got failed: KeyError: 0\n        {TOOL}:23 in reset_password"),
        ('name="reset_password"', 'name="reset_pass"', "there is no tool reset_password. Did you mean reset_pass?"),
        ("from typing", "import nowhere\nfrom typing", f"FAIL  build\n      {TOOL}:3: nowhere is not"),
    ],
)
def test_each_kind_of_assertion_fails_on_a_broken_tool(python_only, wxokit, old, new, message):
    edit(python_only / TOOL, old, new)
    assert message in wxokit("check", code=1).stdout


def test_scenarios_get_none_of_the_developers_credentials(scaffold, wxokit, write, connect):
    write({"wxokit.toml": "", "wxokit.secrets.toml": '[ad_demo.local]\nBASE_URL = "not-the-mock"'})
    connect("ad_demo", BASE_URL="not-the-mock")
    assert "Connection 'ad_demo' has no credentials" in wxokit("check", code=1).stdout


CALL = "calls:\n  - tool: reset_password\n    args: {username: jperez}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
SCENARIOS = {
    "": "0.yaml: calls is missing",
    "call: []": "1.yaml:1: call is not a known key. Did you mean calls?",
    CALL: "2.yaml:2: calls[0] asserts nothing",
    CALL + "    expect: {reslt: 1}": "3.yaml:4: calls[0].expect.reslt is not a known key. Did you mean result?",
    CALL + "    expect: {status: complete}": "4.yaml:4: calls[0].expect.status cannot be complete",
    CALL + "    expect: {events: [{}]}": "5.yaml:4: calls[0].expect.events must list the fields",
    CALL + "    expect: {error: ''}": "6.yaml:4: calls[0].expect.error is empty",
    CALL + "    args: {}": "7.yaml:4: is not valid YAML: the key args is given twice",
    "calls:\n\t- tool: x": "Indent with spaces, not tabs",
    "a: 1\n---\nb: 2": "9.yaml: holds 2 YAML documents",
    "calls: [a]": "10.yaml: calls[0] must be a table",
    BOMB: "aliases expand to more than",
    "[" * 200 + "]" * 200: "nested more than 100 levels",
    "description: ñ".encode("cp1252"): "13.yaml:1: is not UTF-8 text",
    # YAML 1.1 would make false of `no`, and 7 of 007.
    CALL.replace("jperez", "no")
    + "    expect: {error: no user 007}": 'got "ad_demo answered 404: There is no user no.',
}


def test_mistakes_in_scenarios_say_where_they_are(python_only, wxokit, write):
    write(
        {
            f"evals/tests/{n}.yaml": text if isinstance(text, bytes) else text.encode()
            for n, text in enumerate(SCENARIOS)
        }
    )
    output = wxokit("check", code=1).stdout
    assert [message for message in SCENARIOS.values() if message not in output] == []
    assert output.endswith(f"3 passed, {len(SCENARIOS) + 1} failed\n")


def test_files_as_windows_saves_them(scaffold, wxokit):
    for path in [path for path in scaffold.rglob("*") if path.is_file()]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    edit(scaffold / "wxokit.toml", f'"{TOOL}"', "'" + TOOL.replace("/", "\\") + "'")
    assert wxokit("check").stdout.endswith("10 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wxokit.toml", "[mock.ad]", "wxokit.toml: mock is not a known key. Did you mean mocks?"),
        ("wxokit.toml", '[tools."gone.py"]', 'tools."gone.py" names gone.py, which is not a file'),
        ("wxokit.toml", f'[tools."{TOOL}"]\nconnections = [1]', "connections must be a list of texts"),
        ("wxokit.toml", '[mocks.ad]\napp = "mocks/ad.py"', 'mocks.ad.app must be "module:attribute"'),
        ("wxokit.toml", '[mocks.ad]\napp = "a:b"', "mocks.ad.connection is missing"),
        ("wxokit.toml", "[mocks.ad]\napp = “a:b”", "is not valid TOML: Invalid value (at line 2, column 7)"),
        ("wxokit.toml", '[mocks.ad]\napp =\u00a0"a:b"', "Line 2 holds a no-break space"),
        ("wxo/connections/ad_demo.yaml", "```yaml\napp_id: ad_demo\nenvironments:\n```", "Line 1 is a Markdown fence"),
        ("wxokit.secrets.toml", '[ad_demo]\nTOKEN = "hunter2"', "must be inside a table such as [ad_demo.local]"),
        ("wxokit.secrets.toml", '[ad_demo.dev]\nTOKEN = "hunter2"', "ad_demo.dev is not a known key"),
        ("wxokit.secrets.toml", "[ad_demo.local]\nTOKEN = hunter2", "is not valid TOML"),
        ("wxokit.secrets.toml", "[ad_demo.local]\nVERSION = 1.10", "VERSION must be text"),
        ("mocks/ad.py", "\n1 / 0", "mocks.ad did not start.\n  mocks/ad.py:2: ZeroDivisionError"),
    ],
)
def test_mistakes_in_settings(scaffold, wxokit, write, name, content, message):
    write({name: content})
    said = wxokit("call", "reset_password", "username=jperez", code=1).stderr
    assert message in said.replace(os.sep, "/")
    assert "hunter2" not in said


def test_a_folder_with_no_tools_does_not_pass(wxokit):
    assert "no tools" in wxokit("check", code=1).stderr


@pytest.mark.parametrize(
    "code", ["import wxokit", "from wxokit.cli import main; main(['--help'], standalone_mode=False)"]
)
def test_start_up_imports_nothing_heavy(code):
    code += (
        "; import sys; print(sorted({'pydantic', 'ibm_watsonx_orchestrate', 'fastapi', 'yaml'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("[]\n")
