"""Slips that would pass in silence, or get advice for another mistake."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from fastapi import FastAPI

PLAIN_APP = '''
from fastapi import FastAPI
from wxokit import write_audit

app = FastAPI()

@app.post("/orders")
def place_order(item_id: int) -> int:
    """Place an order."""
    write_audit(None, "order.placed")
    return item_id
'''
PLAIN_SETTINGS = """
[openapi.orders]
source = "orders:app"
server = "http://127.0.0.1:9"
connection = "orders"
[mocks.orders]
app = "orders:app"
connection = "orders"
"""


def edit(name, old, new):
    text = Path(name).read_text(encoding="utf-8")
    assert old in text
    Path(name).write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.parametrize("slip", ["addemo", "ad_dem", "AD-DEMO", "ad_dmeo"])
def test_a_slip_in_a_mocks_connection_does_not_reach_the_real_service(scaffold, wxokit, write, serve, slip):
    real, reached = FastAPI(), []
    real.post("/{path:path}")(lambda path: reached.append(path))
    edit("wxokit.toml", 'connection = "ad_demo"', f'connection = "{slip}"')
    call = ["call", "reset_password", "username=jperez"]
    with serve(real) as url:
        write({"wxokit.secrets.toml": f'[ad_demo.local]\nBASE_URL = "{url}"'})
        assert f"mocks.ad stands in for {slip}, which no file declares" in wxokit(*call, code=1).stderr
        assert reached == []
        subprocess.run([sys.executable, "-m", "wxokit", *call, "--no-mocks"], capture_output=True)
        assert len(reached) == 1
    assert "Did you mean `ad_demo`?" in wxokit("lint", code=1).stdout


@pytest.mark.parametrize(("mocked", "used"), [("crm_api", "erp_api"), ("billing", "shipping")])
def test_a_mock_of_another_service_is_no_slip(wxokit, write, mocked, used):
    tool = f'@observable_tool(connections=["{used}"])\ndef ping() -> int:\n    "Ping."\n    return 41 + 1\n'
    environments = "{draft: {kind: key_value, type: team}}"
    write(
        {
            "pinging.py": "from wxokit import observable_tool\n" + tool,
            "used.yaml": f"spec_version: v1\nkind: connection\napp_id: {used}\nenvironments: {environments}",
            "orders.py": PLAIN_APP,
            "wxokit.toml": f'[mocks.other]\napp = "orders:app"\nconnection = "{mocked}"',
        }
    )
    assert wxokit("call", "ping").stdout.strip() == "42"


def test_an_app_without_expose_is_named_and_its_call_is_traced(wxokit, write):
    write({"orders.py": PLAIN_APP, "wxokit.toml": PLAIN_SETTINGS})
    assert "does not call `expose`" in wxokit("build").stderr
    said = wxokit("call", "place_order", "item_id=7").stderr
    assert ("order.placed" in said, "item_id" in said) == (True, True), said


def test_what_is_no_spec_is_called_by_its_name(wxokit, write, serve):
    write({"app/orders.py": PLAIN_APP})
    assert "such as app.orders:app" in wxokit("openapi", "app/orders.py", code=2).stderr
    with serve(FastAPI()) as url:
        assert "is a web page" in wxokit("openapi", f"{url}/docs", code=1).stderr
        assert "answered 404. Check the address." in wxokit("openapi", f"{url}/spec", code=1).stderr


def test_a_toolkits_tool_is_offered_under_its_full_name(scaffold, wxokit):
    edit("wxo/agents/helpdesk.yaml", "crm:get_contact", "get_contact")
    assert "Did you mean `crm:get_contact`?" in wxokit("lint", code=1).stdout


@pytest.mark.parametrize("name", ["wxokit.toml", "wxo/tools/python/ad_tools.py"])
def test_an_unreadable_file_is_the_only_error(scaffold, wxokit, name):
    Path(name).write_text(Path(name).read_text(encoding="utf-8"), encoding="utf-16")
    findings = yaml.safe_load(wxokit("lint", "--format", "json", code=1).stdout)["findings"]
    assert {each["path"] for each in findings if each["severity"] == "error"} == {name}


def test_a_new_spec_has_the_server_that_was_given(scaffold, wxokit):
    wxokit("add", "openapi", "pets", "--server", "https://pets.example.com/v1")
    spec = yaml.safe_load(Path("wxo/tools/openapi/pets.yaml").read_text(encoding="utf-8"))
    assert spec["servers"] == [{"url": "https://pets.example.com/v1"}]


def test_a_wrong_import_is_named_as_it_was_written(wxokit, write):
    write({"t.py": 'from wxokit import observable_tool, servise\n@observable_tool\ndef f():\n    "Do it."'})
    assert "'servise' from 'wxokit'" in wxokit("build", code=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere paths are always Unicode")
def test_libraries_in_a_path_that_the_locale_cannot_spell(root):
    (root / "yaml").symlink_to(Path(yaml.__file__).parent)
    variables = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONPATH": str(root)}
    done = subprocess.run([sys.executable, "-m", "wxokit", "lint"], env=variables, capture_output=True, text=True)
    assert done.stderr == "Error: A path has a character that this locale lacks. Set PYTHONUTF8=1.\n"
