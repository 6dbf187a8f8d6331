"""What a repository that was written for IBM's CLI alone meets on its first run."""

import json
import random
import subprocess

import pytest

from wxokit.project.config import find_project
from wxokit.project.specs import convert_source
from wxokit.project.targets import find_targets

HEAD = "from ibm_watsonx_orchestrate.agent_builder.tools import tool\n"


def agent(**fields):
    return json.dumps({"spec_version": "v1", "kind": "native", "name": "clerk", "description": "Helps."} | fields)


def spec(*names, **top):
    paths = {
        f"/{index}": {"get": {"operationId": name, "description": "Shows stock.", "responses": {"200": {}}}}
        for index, name in enumerate(names)
    }
    return json.dumps({"openapi": "3.0.3", "servers": [{"url": "https://shop.example.com"}], "paths": paths} | top)


AGENT = {"agents/clerk.json": agent()}
SCRIPT = "orchestrate tools import -k openapi -f ./backend/api.json\n"


@pytest.mark.parametrize("settings", [{}, {"wxokit.toml": "[lint]\n"}], ids=["bare", "with settings"])
@pytest.mark.parametrize(
    ("path", "others", "is_tool"),
    [
        ("backend/api.json", AGENT, False),
        ("docs/openapi/api.json", AGENT, False),
        ("backend/api.json", AGENT | {"README.md": "See backend/api.json."}, False),
        ("backend/api.json", {}, True),
        ("shop/api.json", {"desk/agents/clerk.json": agent()}, True),
        ("docs/api.json", {"desk/agents/clerk.json": agent()}, False),
        ("backend/api.json", {"agents/clerk.json": agent(tools=["list_items"])}, True),
        ("backend/api.json", AGENT | {"import.sh": SCRIPT}, True),
        ("open_api_tools/api.json", AGENT, True),
        ("agents/api.json", AGENT, True),
    ],
)
def test_lint_and_build_agree_on_which_specs_are_tools(lint, root, settings, path, others, is_tool):
    assert lint.rules(settings | others | {path: spec("list-items")}) == [
        "missing-security" if is_tool else "unused-spec"
    ]
    assert [each.source for each in find_targets(find_project(root))] == [path] * is_tool
    assert lint.rules({}, path) == ["missing-security"]
    assert [each.source for each in find_targets(find_project(root), [root / path])] == [path]


def test_a_spec_with_no_security_at_all_gets_one_finding(lint):
    (found,) = lint({"api.json": spec("a", "b", "c")})
    assert "GET /0 is called with no credentials, and so are 2 more." in found["message"]
    assert lint.rules({}, "--checklist", "--select", "missing-security") == ["missing-security"] * 3
    assert lint({"api.json": spec("a", "b", "c", security=[])}) == []


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("sku (str): The item (such as A-1)", []),
        ("sku: The item (such as A-1)", []),
        ("sku (Optional[tuple(int)]): The item", []),
        ("sku (str):", ["undescribed-parameter"]),
        ("sku (str)", ["undescribed-parameter"]),
    ],
)
def test_a_description_may_end_in_brackets(lint, line, rules):
    source = f'{HEAD}@tool\ndef stock(sku: str):\n    """Count what is left.\n\n    Args:\n        {line}\n    """\n'
    assert lint.rules({"t.py": source}) == rules


@pytest.mark.parametrize(
    ("value", "rules"),
    [
        (r"\b[A-Z0-9]{24,}\b", []),
        (r"(pass|pin)\s*=\s*\S+", []),
        (r"(?i)key-[0-9a-f]+", []),
        (r"Qz7\dLw91[x]Tb4", ["hard-coded-secret"]),
    ],
)
def test_the_pattern_of_a_secret_is_not_one(lint, value, rules):
    source = f'{HEAD}BLOCKED = {{"api_key": r"{value}"}}\n@tool\ndef scan():\n    """Look for leaks."""\n'
    assert lint.rules({"t.py": source}) == rules


@pytest.mark.parametrize(
    ("instructions", "rules"),
    [
        ('- "Is it in?" → find\n- "Keep it" → hold\n- "Send it" → ship', []),
        ("find → hold → ship", ["fixed-chain"]),
        ("find\n  -> hold\n  -> ship", ["fixed-chain"]),
    ],
)
def test_a_table_of_examples_is_no_chain(lint, instructions, rules):
    files = {"a.json": agent(tools=["find", "hold", "ship"], instructions=instructions)}
    assert lint.rules(files, "--select", "fixed-chain") == rules


def test_a_key_that_is_in_use_is_not_suggested(lint):
    (found,) = lint({"a.json": agent(nickname="Clerk")})
    assert found["message"].endswith("Remove it.")


def test_a_scenario_cannot_run_an_agent_that_is_only_in_the_tenant(lint):
    files = {
        "wxokit.toml": '[lint.external]\nagents = ["clerk"]\n',
        "evals/a.yaml": "agent: clerk\nturns: [{user: Hi, calls: []}]\n",
    }
    assert lint.rules(files) == ["unknown-agent"]


def test_columns_count_characters_on_a_line_with_many_findings(lint):
    line = "ROWS = [" + "".join(f'{{"año": "€😀", "base_url": "https://h{n}.example.com"}}, ' for n in range(3)) + "]"
    found = lint({"t.py": f'{HEAD}{line}\n@tool\ndef scan():\n    """Look for leaks."""\n'})
    marked = [line[each["column"] - 1 : each["end_column"] - 1] for each in found]
    assert marked == [f'"https://h{n}.example.com"' for n in range(3)]


def test_the_patch_for_many_fixes_applies_and_equals_them(lint, root):
    chance = random.Random(7)
    names = "".join(f"  - tool_{chance.randrange(150)}\n" for _ in range(300))
    text = f"kind: native\nname: clerk\ndescription: Helps.\ntools:\n{names}style: react"
    lint.write({"a.yaml": text})
    patch = lint.run("lint", "--diff", "--unsafe-fixes").stdout
    subprocess.run(["git", "apply"], input=patch.encode(), check=True, cwd=root)
    patched = lint.read("a.yaml")
    lint({"a.yaml": text}, "--fix", "--unsafe-fixes")
    assert patched == lint.read("a.yaml") != text
    assert patch.count("\n+") == 3


AGENT_YAML = "spec_version: v1\nkind: native\nname: clerk\ndescription: “Helps people.”\n"


@pytest.mark.parametrize("line", ["llm: “a/b”", "llm: a/b\xa0", "llm: \u200ba/b", "\u200bllm: a/b"])
def test_a_pasted_character_is_found_and_removed(lint, line):
    assert lint.rules({"a.yaml": f"{AGENT_YAML}{line}\n"}).count("pasted-character") == 1
    assert lint({}, "--fix", "--unsafe-fixes") == []
    assert lint.read("a.yaml") == f"{AGENT_YAML}llm: a/b\n"


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({"wxokit.toml": '[openapi.shop]\nsource = "gone.yaml"\n'}, "missing-file"),
        ({"evals/a.yaml": ""}, "invalid-scenario"),
        ({"evals/a.json": '{"goal_details": [],}'}, "invalid-scenario"),
        ({"a.yaml": json.dumps(json.loads(agent()), indent="\t")}, "syntax-error"),
        ({"api.json": json.dumps(json.loads(spec("a")), indent="\xa0\xa0")}, "syntax-error"),
        (
            {"k.yaml": "spec_version: v1\nkind: mcp\nname: k\ndescription: Kit.\ncommand: k\ntools: []\n"},
            "ignored-value",
        ),
    ],
)
def test_what_another_command_would_trip_on_is_found(lint, files, rule):
    assert lint.rules({"wxokit.toml": ""} | files) == [rule]


@pytest.mark.parametrize(("text", "is_built"), [("", True), ("{“openapi”: “3.0.3”}", True), ('{"Item": {}}', False)])
def test_a_broken_file_in_the_folder_of_specs_is_not_passed_over(lint, root, text, is_built):
    lint.write({"wxokit.toml": "", "wxo/tools/openapi/api.json": text})
    assert len(find_targets(find_project(root))) == is_built


def test_a_listed_spec_that_is_a_loop_of_links_gets_a_message(lint, root):
    lint.write({"wxokit.toml": '[openapi.shop]\nsource = "api.yaml"\n'})
    (root / "api.yaml").symlink_to("api.yaml")
    assert [each.name for each in find_targets(find_project(root))] == ["shop"]
    assert "missing-file" in lint.rules()


def test_an_operation_with_no_id_is_given_the_name_that_it_is_built_under(lint, root):
    operation = {"description": "Shows stock.", "responses": {"200": {"description": "Done."}}}
    paths = {"/items": {"get": operation}, "/all": {"get": operation | {"operationId": "get_items"}}}
    lint.write({"api.json": spec(security=[], paths=paths | {"/open-orders": {"get": operation}})})
    built = [held["operationId"] for _, _, held in convert_source("api.json", root).operations()]
    assert lint({}, "--fix") == []
    assert [item["get"]["operationId"] for item in json.loads(lint.read("api.json"))["paths"].values()] == built


@pytest.mark.parametrize("name", ["wxokit.toml.txt", "wxokit.toml/inside"])
def test_settings_that_cannot_be_read_are_not_passed_over(lint, name):
    lint.write({name: "", "a.json": agent()})
    done = lint.run("lint")
    assert done.exit_code == 1
    assert "wxokit.toml" in done.output
