"""`wxokit add`, but for MCP toolkits, which `test_mcp.py` has."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from wxokit.cli import main

SPEC = """
openapi: 3.0.3
servers: [{url: "https://shop.example.com"}]
security: [{key: []}]
paths:
  /orders:
    post:
      operationId: place_order
      requestBody:
        content:
          application/json:
            schema:
              required: [count, size, due]
              properties:
                count: {type: integer, minimum: 3}
                size: {enum: [small, large]}
                due: {type: string, format: date}
                note: {type: string}
    get: {operationId: list_orders}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Shop-Key}
"""


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and ".wxokit" not in path.parts}


def test_new_tools_pass_check_as_they_are(wxokit, root):
    assert wxokit("add", "python", "email").stdout.split() == [
        "wxo/tools/python/email_tools.py",
        "mocks/email.py",
        "evals/email.yaml",
        "wxo/connections/email.yaml",
        "wxokit.toml",
    ]
    wxokit("add", "openapi", "billing", "--server", "https://billing.example.com/v2")
    wxokit("add", "openapi", "null")
    wxokit("add", "scenario", "second", "--tool", "email")
    scenario = root / "evals/second.yaml"
    scenario.write_text(scenario.read_text().replace("item_id: 1", "item_id: 7"))
    assert wxokit("check").stdout.count("ok    scenario") == 4


def test_a_spec_that_exists_and_its_scenario(wxokit, write, root, monkeypatch):
    write({"specs/shop.yaml": SPEC, "wxokit.toml": b"# Mine.\r\n[lint]"})
    monkeypatch.chdir("specs")
    assert (
        "Its tools are place_order." in wxokit("add", "shop", "--source", "shop.yaml", "--only", "POST /orders").stderr
    )
    settings = (root / "wxokit.toml").read_bytes()
    assert (settings.startswith(b"# Mine.\r\n[lint]\r\n"), settings.count(b"\n")) == (True, settings.count(b"\r\n"))
    table = {"source": "specs/shop.yaml", "only": ["POST /orders"], "connection": "shop"}
    assert tomllib.loads(settings.decode())["openapi"] == {"shop": table}
    draft = yaml.safe_load((root / "wxo/connections/shop.yaml").read_text())["environments"]["draft"]
    assert draft == {"kind": "api_key", "type": "team", "name": "X-Shop-Key"}
    wxokit("add", "scenario", "place_order")
    (call,) = yaml.safe_load((root / "evals/place_order.yaml").read_text())["calls"]
    assert call["args"] == {"__requestBody__": {"count": 3, "size": "small", "due": "2030-01-31"}}


@pytest.mark.parametrize(
    ("answers", "written"),
    [
        ("1", "wxo/tools/python/find_tools.py"),
        ("2\nshop.yaml\nhttps://shop.example.com", "wxo/connections/find.yaml"),
        (
            f"3\n{json.dumps(['python', str(Path(__file__).parents[1] / 'gateway/far_server.py'), 'log'])}",
            "wxo/tools/mcp/find.yaml",
        ),
        ("9\n4", "wxo/tools/openapi/find.yaml"),
        ("5", "wxo/tools/python/find_tools.py"),
    ],
    ids=["prototype", "own backend", "mcp server", "spec", "wrapper"],
)
def test_with_no_kind_it_asks_what_is_behind_the_tool(write, answers, written):
    write({"shop.yaml": SPEC})
    result = CliRunner().invoke(main, ["add", "find"], input=answers + "\n", catch_exceptions=False)
    assert (result.exit_code, result.stdout.split()[0]) == (0, written)
    assert "What is behind the tool?" in result.stderr


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("python reset_password", 1, "has a tool reset_password already"),
        ("python ad", 1, "ad_tools.py exists already"),
        ("python ad_demo", 1, "has a mock already"),
        ("python taken", 1, "evals/taken.yaml exists already"),
        ("openapi cases --source app.main:app --server https://cases.example.com", 1, "has openapi.cases already"),
        ("scenario taken", 1, "evals/taken.yaml exists already"),
        ("mcp crm --url https://crm.example.com/mcp", 2, "is toolkit crm already"),
        ("scenario crm:get_contacts", 2, "Did you mean crm:get_contact?"),
        ("python ../escape", 2, "cannot be a name"),
        ("python class", 2, "means something else in Python"),
        ("python find --url https://crm.example.com", 2, "--url does not go with python"),
        ("pyhton find", 2, "Did you mean python?"),
        ("python", 2, "Write `wxokit add KIND NAME`"),
        ("find", 2, "There was no answer. Name the KIND"),
        ("openapi shop --source gone.yaml", 2, "gone.yaml is not a file"),
    ],
)
def test_nothing_is_replaced_or_half_written(scaffold, wxokit, write, words, code, message):
    write({"evals/taken.yaml": "mine"})
    before = contents(scaffold)
    assert message in wxokit("add", *words.split(), code=code).stderr
    assert contents(scaffold) == before


def test_what_was_written_is_taken_back_if_the_rest_cannot_be(wxokit, write, root):
    write({"evals": "a file where a folder should be"})
    assert "Nothing was added" in wxokit("add", "python", "find", code=1).stderr
    assert list(contents(root)) == [root / "evals"]


@pytest.mark.shared
def test_ibms_parser_takes_what_is_added(wxokit, write, root, shared):
    write({"shop.yaml": SPEC})
    for words in ("python find", "openapi billing", "openapi shop --source shop.yaml"):
        wxokit("add", *words.split())
    command = [sys.executable, shared / "tools/adk_oracle.py", *root.glob("wxo/**/*.yaml")]
    assert [line.split("\t")[2] for line in subprocess.check_output(command, text=True).splitlines()] == ["yes"] * 4
