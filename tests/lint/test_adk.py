"""Lint against IBM's own code."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict

import jsonschema_rs
import pytest
import yaml
from mutations import VALID, mutations

from wxokit.build.distributions import adk_closure
from wxokit.lint.python.requirements import BROUGHT_BY_ADK
from wxokit.lint.shapes import SCHEMAS


def by_path(findings):
    grouped = defaultdict(list)
    for each in findings:
        grouped[each["path"]].append(each)
    return grouped


def disagreements(findings, accepted, dropped):
    found = [] if any(each["adk_refuses"] for each in findings) is not accepted else [f"accepted: {accepted}"]
    said = " ".join(each["message"] for each in findings)
    return found + [key for key in map(str, dropped) if key.rpartition(".")[2] not in said]


@pytest.fixture
def oracle(shared):
    def ask(names):
        command = [sys.executable, shared / "tools/adk_oracle.py", "--json", "-"]
        done = subprocess.run(command, input="\n".join(names), capture_output=True, text=True, check=True)
        return dict(zip(names, map(json.loads, done.stdout.splitlines()), strict=True))

    return ask


def test_the_snapshot_is_current(tmp_path):
    subprocess.run([sys.executable, "-m", "wxokit.adk.snapshot", tmp_path], check=True)
    fresh, kept = (
        {path.name: json.loads(path.read_bytes()) for path in each.glob("*.json")} for each in (tmp_path, SCHEMAS)
    )
    assert kept == fresh, "run: python -m wxokit.adk.snapshot src/wxokit/lint/schemas"


def test_the_modules_that_the_adk_brings():
    brought = {module for each in adk_closure().values() for module in each.modules if not module.startswith("_")}
    # The others come only with some versions of Python, or on Windows.
    assert brought - {"proxytypes", "async_timeout", "colorama"} == BROUGHT_BY_ADK


@pytest.mark.parametrize(
    ("kind", "names", "wrong"),
    [
        ("agent", "native care external", {"knowledge_bases": []}),
        ("connection", "connection sso", {"environments": {"draft": {"kind": "mcp"}}}),
        ("toolkit", "remote python", {"transport": "stdio"}),
        ("knowledge_base", "documents index", {"documents": "one.pdf"}),
    ],
)
def test_the_schemas_for_editors(lint, kind, names, wrong):
    assert f"schemas/{kind}.schema.json" in lint.run("schemas").stdout.split()
    schema = jsonschema_rs.validator_for(json.loads(lint.read(f"schemas/{kind}.schema.json")), validate_formats=False)
    for path in (path for path in VALID if path.stem in names.split()):
        document = json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str))
        schema.validate(document)
        assert not schema.is_valid(document | wrong)
    assert lint() == []


def test_valid_files_are_not_refused(lint):
    assert not any(each["adk_refuses"] for each in lint({path.name: path.read_bytes() for path in VALID}))


@pytest.mark.shared
def test_the_corpus(lint, shared):
    os.chdir(shared / "corpus")
    found = by_path(lint())
    with open("verdicts.tsv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) > 100
    wrong = {
        row["file"]: disagreements(
            found[row["file"]], row["accepted"] == "yes", filter(None, row["dropped_keys"].split(","))
        )
        for row in rows
    }
    assert {name: each for name, each in wrong.items() if each} == {}


@pytest.mark.shared
def test_mutations_and_their_fixes(lint, oracle):
    files = {f"m{index}{suffix}": data for index, (suffix, data) in enumerate(mutations(seed=7, count=400))}
    found = by_path(lint(files))
    verdicts = {name: each for name, each in oracle(list(files)).items() if each["accepted"] in ("yes", "no")}
    accepted = [name for name, each in verdicts.items() if each["accepted"] == "yes"]
    assert 100 < len(accepted) < len(verdicts) - 100
    wrong = {
        name: disagreements(found[name], name in accepted, each.get("dropped", ())) for name, each in verdicts.items()
    }
    assert {name: each for name, each in wrong.items() if each} == {}

    lint({}, "--fix", "--unsafe-fixes")
    fixed = [name for name in accepted if lint.read(name).encode() != files[name]]
    assert len(fixed) > 5
    assert {name: each["error"] for name, each in oracle(fixed).items() if each["accepted"] != "yes"} == {}
    assert lint.run("lint", "--diff", "--unsafe-fixes").stdout == ""


AGENT = "spec_version: v1\nkind: native\nname: ayuda\ndescription: Restablece contraseñas y envía avisos.\n"
AS_JSON = json.dumps(yaml.safe_load(AGENT), ensure_ascii=False, indent=2)
SPEC = "openapi: 3.0.3\npaths:\n  /a:\n    get: {operationId: a, description: d, responses: {}}\n"
EDGES = {
    "bom.yaml": b"\xef\xbb\xbf" + AGENT.encode(),
    "bom.json": b"\xef\xbb\xbf" + AS_JSON.encode(),
    "latin.yaml": AGENT.encode("cp1252"),
    "wide.yaml": AGENT.encode("utf-16"),
    "cr.yaml": AGENT.replace("\n", "\r").encode(),
    "leading.yml": f"%YAML 1.1\n---\n{AGENT}...\n".encode(),
    "trailing.yaml": f"{AGENT}---\n".encode(),
    "tab_in_block.yaml": f"{AGENT}instructions: |\n  one\ttwo\n".encode(),
    "tab_in_comment.yaml": f"{AGENT}hidden: true # one\ttwo\n".encode(),
    "tab_in_plain.yaml": f"{AGENT}instructions: one\ttwo\n".encode(),
    "question.yaml": f"{AGENT}llm_config: {{stop: why?}}\n".encode(),
    "surrogates.yaml": f'{AGENT}instructions: "\\ud83d\\ude00"\n'.encode(),
    "control.yaml": f"{AGENT}instructions: one\x07\n".encode(),
    "equals.yaml": f"{AGENT}instructions: =\n".encode(),
    "date.yaml": f"{AGENT}delete_by: 2027-01-31\n".encode(),
    "norway.yaml": f"{AGENT}language_support: [no]\ncontext_variables: [no]\n".encode(),
    "merge.yaml": f"{AGENT}llm_config: &a {{hidden: true}}\n<<: *a\n".encode(),
    "comma.json": AS_JSON.replace("\n}", ",\n}").encode(),
    "id_beside_ref.yaml": f"{SPEC}x-a: {{id: one, b: {{$ref: '#/paths'}}}}\n".encode(),
    "ref_by_id.yaml": f"{SPEC}x-a: {{$id: 'urn:a', type: string}}\nx-b: {{$ref: 'urn:a'}}\n".encode(),
    "ref_through_ref.yaml": f"{SPEC}x-a: {{$ref: '#/paths'}}\nx-b: {{$ref: '#/x-a/~1a/get'}}\n".encode(),
    "refs_in_a_circle.yaml": f"{SPEC}x-a: {{$ref: '#/x-b'}}\nx-b: {{$ref: '#/x-a'}}\n".encode(),
    "servers_by_number.yaml": f"{SPEC}servers: {{1: a}}\n".encode(),
    "servers_by_name.yaml": f"{SPEC}servers: {{url: a}}\n".encode(),
    "no_operations.yaml": b"openapi: 3.0.3\npaths: {}\nx-a: {$ref: other.yaml}\n",
}


@pytest.mark.shared
def test_the_edges_of_ibms_reader(lint, oracle):
    found = by_path(lint(EDGES))
    verdicts = {name: each["accepted"] for name, each in oracle(list(EDGES)).items() if each["accepted"] != "n/a"}
    assert len(verdicts) >= len(EDGES) - 2
    assert {name: "no" if any(each["adk_refuses"] for each in found[name]) else "yes" for name in verdicts} == verdicts


TOOL = "from ibm_watsonx_orchestrate.agent_builder.tools import tool\n"
RUN = "from ibm_watsonx_orchestrate.run.context import AgentRun\n"
DOC = '\n    """Tell the status."""\n'
MODEL = "from pydantic import BaseModel\nclass Case(BaseModel):\n    id: str\n"
FUTURE = "from __future__ import annotations\n"
PYTHON = {
    "plain.py": f"{TOOL}@tool\ndef f(a: str):{DOC}",
    "no_docstring.py": f"{TOOL}@tool\ndef f(a: str): ...",
    "only_args.py": f'{TOOL}@tool\ndef f(a: str):\n    """\n    Args:\n        a: One.\n    """\n',
    "described.py": f"{TOOL}@tool(description='')\ndef f(a: str): ...",
    "dashed-name.py": f"{TOOL}@tool\ndef f():{DOC}",
    "spaced.py": f"{TOOL}@tool(name='a b')\ndef f():{DOC}",
    "accented.py": f"{TOOL}@tool(name='año')\ndef f():{DOC}",
    "config.py": f"{TOOL}@tool\ndef f(model_config: str):{DOC}",
    "hidden.py": f"{TOOL}@tool\ndef f(callbacks: str, untyped, *args, **kwargs):{DOC}",
    "two_runs.py": f"{TOOL}{RUN}@tool\ndef f(a: AgentRun, b: AgentRun):{DOC}",
    "future_result.py": f"{FUTURE}{TOOL}{MODEL}@tool\ndef f() -> Case:{DOC}",
    "future_argument.py": f"{FUTURE}{TOOL}{MODEL}@tool\ndef f(case: Case) -> dict:{DOC}",
    "future_import.py": f"{FUTURE}{TOOL}from datetime import date\n@tool\ndef f() -> date:{DOC}",
    "future_union.py": f"{FUTURE}{TOOL}from typing import Union\n@tool\ndef f() -> Union[int, str]:{DOC}",
    "future_typing.py": f"{FUTURE}{TOOL}from typing import *\n@tool\ndef f() -> Optional[Dict[str, list[Any]]]:{DOC}",
    "permission.py": f"{TOOL}@tool(permission='write')\ndef f():{DOC}",
    "member.py": f"{TOOL[:-1]}, ToolPermission\n@tool(permission=ToolPermission.WRITE)\ndef f():{DOC}",
    "admin.py": f"{TOOL[:-1]}, ToolPermission\n@tool(permission=ToolPermission.ADMIN)\ndef f():{DOC}",
    "option.py": f"{TOOL}@tool(app_id='a')\ndef f():{DOC}",
    "plain_class.py": f"{TOOL}class Case: ...\n@tool\ndef f(case: Case):{DOC}",
    "response.py": f"{TOOL}import requests\n@tool\ndef f() -> requests.Response:{DOC}",
    "present_result.py": f"{TOOL}{MODEL}@tool\ndef f() -> Case:{DOC}",
    "misplaced_await.py": f"{TOOL}@tool\ndef f():{DOC}    await f()\n",
    "observed_untyped.py": f"from wxokit import observable_tool\n@observable_tool\ndef f(a):{DOC}",
    "observed_future.py": f"{FUTURE}from wxokit import observable_tool\n{MODEL}@observable_tool\ndef f() -> Case:{DOC}",
}
IMPORT = """
import json, sys
from ibm_watsonx_orchestrate.agent_builder.tools import utils
utils.get_requirements = lambda **options: []
refused = []
for name in sys.argv[1:]:
    try:
        assert utils.extract_python_tools(name)
    except BaseException:
        refused.append(name)
open("refused.txt", "w").write(json.dumps(refused))
"""


def test_python_tools_against_ibms_import(lint):
    refused = {each["path"] for each in lint(PYTHON) if each["adk_refuses"]}
    subprocess.run([sys.executable, "-B", "-c", IMPORT, *PYTHON], check=True, capture_output=True)
    assert 5 < len(refused) < len(PYTHON) - 5
    assert refused == set(json.loads(lint.read("refused.txt")))
