"""Names across files, and which files belong together."""

import json
import re

import pytest

IBM = "from ibm_watsonx_orchestrate.agent_builder.tools import tool\n"


def agent(name="helpdesk", **fields):
    return json.dumps({"spec_version": "v1", "kind": "native", "name": name, "description": "Helps people."} | fields)


def tool(name, decorator="@tool"):
    return f'{IBM}{decorator}\ndef {name}():\n    """Tell how things stand."""\n'


def toolkit(**fields):
    remote = {"url": "https://crm.example.com/mcp", "transport": "sse"}
    return json.dumps(
        {"spec_version": "v1", "kind": "mcp", "name": "crm", "description": "Contacts."} | remote | fields
    )


DEFINED = {
    "built in": ({"tools": ["i__get_flow_status_intrinsic_tool__"]}, {}),
    "flow": (
        {"tools": ["hello_flow", "named"]},
        {
            "flows/hello.py": "from ibm_watsonx_orchestrate.flow_builder.flows import flow\n"
            "NAME = 'named'\n@flow\ndef hello_flow(a): ...\n@flow(name=NAME)\ndef other(a): ...\n"
        },
    ),
    "flow as JSON": ({"tools": ["onboard"]}, {"f.json": '{"spec": {"kind": "flow", "name": "onboard"}, "nodes": {}}'}),
    "langflow": ({"tools": ["City_News"]}, {"f.json": '{"name": "City News", "data": {"nodes": []}}'}),
    "python agent": (
        {"collaborators": ["billing"], "knowledge_base": ["policies"]},
        {
            "agents/billing.py": "from ibm_watsonx_orchestrate.agent_builder import agents\n"
            "from ibm_watsonx_orchestrate.agent_builder.knowledge_bases.knowledge_base import KnowledgeBase as KB\n"
            "billing = agents.ExternalAgent(name='billing')\npolicies = KB(name='policies')\n"
        },
    ),
    "custom agent": (
        {"collaborators": ["graph"]},
        {"g/agent.yaml": "spec_version: v1\nkind: agent\nname: graph\ndeployment: {}\n"},
    ),
    "named by a constant": ({"tools": ["status"]}, {"tools/t.py": "NAME = 'status'\n" + tool("f", "@tool(name=NAME)")}),
    "in a package": ({"tools": ["one", "two"]}, {"tools/p/__init__.py": tool("one"), "tools/test_it.py": tool("two")}),
    "made by a call": ({"tools": ["f"]}, {"tools/t.py": tool("f", "") + "made = tool()(f)\n"}),
    "a team's decorator": (
        {"tools": ["f"]},
        {
            "tools/ours.py": f"{IBM}def ours(fn):\n    return tool(fn)\n",
            "tools/t.py": "from ours import ours\n@ours\ndef f(): ...\n",
        },
    ),
    "script": (
        {"tools": ["crm:find"]},
        {"import.sh": 'KIT=crm\norchestrate toolkits add --kind mcp \\\n  --name "$KIT" --tools "*"\n'},
    ),
    "python toolkit": (
        {"tools": ["maths:add"]},
        {"k.yaml": "spec_version: v1\nkind: python\nname: maths\ndescription: Sums.\n", "src/sums.py": tool("add")},
    ),
    "tenant": (
        {"tools": ["catalog_search", "jira:find"], "collaborators": ["AskOrchestrate"]},
        {"wxokit.toml": '[lint.external]\ntools = "catalog_*"\ntoolkits = ["jira"]\nagents = ["AskOrchestrate"]\n'},
    ),
    "backend": (
        {"tools": ["run_case", "status"]},
        {
            "wxokit.toml": '[openapi.cases]\nsource = "app.main:app"\n',
            "app/routes.py": "@router.post('/run')\ndef run_case():\n    'Run it.'\n"
            "@router.get('/x', operation_id='status', description='Tell.')\ndef other(): ...\n",
        },
    ),
}


@pytest.mark.parametrize(("fields", "files"), DEFINED.values(), ids=DEFINED)
def test_a_name_is_found_wherever_it_is_defined(lint, fields, files):
    assert "i__" in str(fields) or any(
        rule.startswith("unknown-") for rule in lint.rules({"agents/a.json": agent(**fields)})
    )
    assert lint({"agents/a.json": agent(**fields)} | files, "--ignore", "local-import") == []


@pytest.mark.parametrize(
    "files",
    [
        {"tools/t.py": tool("f", "@tool(name=compute())")},
        {
            "tools/t.py": f"{IBM}def make(n):\n    @tool(name=n)\n    def f(): ...\n    return f\nmade = make('status')\n"
        },
        {"wxokit.toml": '[openapi.far]\nsource = "https://api.example.com/openapi.json"\n'},
    ],
)
def test_an_unknown_name_is_a_warning_where_lint_cannot_know(lint, files):
    [found] = lint({"agents/a.json": agent(tools=["status"])} | files)
    assert (found["rule"], found["severity"]) == ("unknown-tool", "warning")


def test_a_mock_or_a_helper_defines_no_tool(lint):
    files = {
        "wxokit.toml": '[openapi.cases]\nsource = "app.main:app"\n',
        "mocks/ad.py": "from fastapi import FastAPI\n@app.get('/a')\ndef one(): ...\n",
        "tools/_template.py": tool("two"),
        "tools/chain.py": "from langchain.tools import tool\n@tool\ndef three(): ...\n",
    }
    assert lint.rules(files | {"a.json": agent(tools=["one", "two", "three"])}) == ["unknown-tool"] * 3


def test_a_broken_file_is_blamed_and_its_users_are_not(lint):
    files = {
        "agents/a.json": agent(tools=["status"], collaborators=["billing"]),
        "agents/b.yaml": "spec_version: v1\nname: billing\ndescription: a: b\nllm: x\n",
        "tools/t.py": tool("status") + "  oops(",
    }
    assert [(each["path"], each["rule"]) for each in lint(files)] == [
        ("agents/b.yaml", "syntax-error"),
        ("tools/t.py", "syntax-error"),
    ]


@pytest.mark.parametrize("marker", [".git/HEAD", "one/wxokit.toml"])
def test_projects_in_one_repository_do_not_clash(lint, marker):
    files = {
        marker: "",
        "one/agents/a.json": agent("a", tools=["status"], collaborators=["b"]),
        "one/agents/b.json": agent("b"),
        "one/tools/sub/t.py": tool("status"),
        "two/agents/a.json": agent("a"),
        "two/agents/b.json": agent("b", tools=["status"], collaborators=["a"]),
        "two/tools/t.py": tool("status"),
    }
    assert lint(files) == []
    assert lint.rules({"two/tools/u.py": tool("status")}) == ["duplicate-name"]


def test_each_nested_project_has_its_own_settings_and_names(lint):
    files = {
        "one/wxokit.toml": '[lint]\nignore = ["deprecated-style"]\n',
        "two/wxokit.toml": "",
        "one/t.py": tool("status"),
    }
    files |= {f"{each}/a.json": agent(style="react", tools=["status"]) for each in ("one", "two")}
    assert [(each["path"], each["rule"]) for each in lint(files)] == [
        ("two/a.json", "deprecated-style"),
        ("two/a.json", "unknown-tool"),
    ]


@pytest.mark.parametrize("path", ["p/agents/a.json", "p/agents"])
def test_one_file_is_linted_among_the_rest_of_its_project(lint, path):
    files = {"p/agents/a.json": agent(tools=["status", "statos"]), "p/tools/t.py": tool("status") + "open('x', 'w')"}
    [found] = lint(files, path)
    assert found["message"].startswith("Nothing here defines the tool `statos`. Did you mean `status`?")


def test_a_long_circle_of_agents_is_one_finding(lint):
    files = {f"a{index}.json": agent(f"a{index}", collaborators=[f"a{(index + 1) % 1500}"]) for index in range(1500)}
    assert lint.rules(files) == ["collaborator-cycle"]


def test_two_ways_to_one_agent_are_no_circle(lint):
    files = {
        "a.json": agent("a", collaborators=["b", "c"]),
        "b.json": agent("b", collaborators=["c"]),
        "c.json": agent("c"),
    }
    assert lint(files) == []


def test_a_toolkits_tools_are_those_that_it_lists_or_that_its_server_had(lint):
    files = {"a.json": agent(tools=["crm:get_contact", "crm:get_contacts"]), "crm.json": toolkit(tools="*")}
    assert lint(files) == []
    [found] = lint({"crm.json": toolkit(tools=["get_contact"])})
    assert "no tool `get_contacts`, according to its `tools`. Did you mean `get_contact`?" in found["message"]
    served = {
        "toolkit": "crm",
        "tools": [{"name": "get_contacts", "description": "All.", "inputSchema": {"type": "object"}}],
    }
    [found] = lint({"crm.json": toolkit(tools="*"), "crm.tools.json": json.dumps(served)})
    assert "no tool `get_contact`, according to crm.tools.json" in found["message"]


@pytest.mark.parametrize(
    ("instructions", "is_chain"),
    [
        ("1. Call a.\n2. Call b.\n3. Call c.", True),
        ("Primero usá a, luego b y después c.", True),
        ("a → b → c", True),
        ("Use a for companies, b for credits and c for uploads.", False),
        ("1. Call a.\n2. If it fails, call b.\n3. Call c.", False),
        ("Call a, then b.", False),
    ],
)
def test_a_fixed_chain(lint, instructions, is_chain):
    names = {"a": "get_company", "b": "search_credits", "c": "upload_zip"}
    text = re.sub(r"\b[abc]\b", lambda letter: names[letter[0]], instructions)
    found = lint.rules({"a.json": agent(instructions=text, tools=list(names.values()))}, "--select", "fixed-chain")
    assert found == ["fixed-chain"] * is_chain


def test_only_a_scenario_that_succeeds_covers_a_tool(lint):
    files = {"t.py": tool("status"), "evals/a.yaml": "calls:\n  - {tool: status, expect: {status: refused}}\n"}
    assert lint.rules(files, "--select", "missing-scenario") == ["missing-scenario"]
    case = {"goal_details": [{"type": "tool_call", "tool_name": "status"}]}
    assert lint({"cases/a.json": json.dumps(case)}, "--select", "missing-scenario") == []


def test_a_backend_is_held_to_the_checklist(lint):
    files = {"wxokit.toml": '[openapi.cases]\nsource = "app.main:app"\n', "a.json": agent(tools=["run_case"])}
    routes = "@app.post('/run')\ndef run_case(count: int): ...\n@app.post('/private')\ndef purge(count: int): ...\n"
    found = lint.rules(files | {"app/main.py": f"app = FastAPI()\n{routes}"}, "--checklist")
    assert found == ["missing-description", "missing-scenario", "uncoerced-argument"]
    assert "uncoerced-argument" not in lint.rules({"app/start.py": "expose(app, PUBLIC)\n"}, "--checklist")


@pytest.mark.parametrize(("entry", "rules"), [("crm", []), ("sales=crm", []), ("crm=sales", ["unknown-connection"])])
def test_the_connections_in_the_settings(lint, entry, rules):
    environments = {each: {"kind": "bearer", "type": "team"} for each in ("draft", "live")}
    connection = {"spec_version": "v1", "kind": "connection", "app_id": "crm", "environments": environments}
    files = {"t.py": tool("status"), "c.json": json.dumps(connection)}
    assert lint.rules(files | {"wxokit.toml": f'[tools."t.py"]\nconnections = ["{entry}"]\n'}) == rules


def test_every_fault_of_a_scenario(lint):
    text = "calls:\n  - {tool: status}\n  - {tool: status, expect: {statos: failed}}\n  - tool: statos\n    expect: {result: 1}\n"
    found = lint({"t.py": tool("status"), "evals/a.yaml": text})
    assert [(each["line"], each["rule"]) for each in found] == [
        (2, "invalid-scenario"),
        (3, "invalid-scenario"),
        (4, "unknown-tool"),
    ]


SPEC = """
    openapi: 3.0.3
    servers: [{url: "https://api.example.com"}]
    paths:
      /a:
        get: {description: Tell how things stand., security: [], responses: {2XX: {description: Done}}}
      /b:
        get: {operationId: b, security: [], responses: {2XX: {description: Done}}}
"""


def test_what_the_build_mends_in_a_spec_is_a_hint(lint):
    files = {"wxokit.toml": "", "wxo/tools/openapi/api.yaml": SPEC, "a.json": agent(tools=["get_a", "b"])}
    assert [(each["rule"], each["severity"], each["adk_refuses"]) for each in lint(files)] == [
        ("missing-key", "hint", True),
        ("unsupported-operation", "hint", True),
        ("missing-description", "warning", True),
    ]
    assert [
        each["rule"] for each in lint({}, "--checklist", "--ignore", "missing-scenario") if each["severity"] == "error"
    ] == ["missing-description"]
    assert "unknown-tool" in lint.rules(
        {"wxokit.toml": '[openapi.api]\nsource = "wxo/tools/openapi/api.yaml"\nonly = ["GET /a"]\n'}
    )
    assert "missing-description" not in lint.rules()


def test_a_spec_that_only_documents_an_api_does_not_fail_the_project(lint):
    files = {"wxokit.toml": '[openapi.cases]\nsource = "app.main:app"\n', "docs/api.yaml": SPEC}
    assert lint(files) == []
    assert "missing-description" in lint.rules({}, "docs/api.yaml")
    assert "missing-description" in lint.rules({"a.json": agent(tools=["b"])})
