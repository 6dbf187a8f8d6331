"""Lint and the other commands pass over the same files, and say so where one is needed."""

import json

import pytest

from wxokit.project.agents import Agents
from wxokit.project.config import Project, find_project
from wxokit.project.connections import declared_connection
from wxokit.project.errors import ProjectError
from wxokit.project.targets import find_targets, find_toolkits

AGENT = "spec_version: v1\nkind: native\nname: {}\ndescription: Helps with things.\n"
TOOLKIT = "spec_version: v1\nkind: mcp\nname: crm\ndescription: Deals.\ncommand: serve\n"
CONNECTION = "spec_version: v1\nkind: connection\napp_id: api\nenvironments:\n  draft: {kind: bearer, type: team}\n"
TOOL = 'from wxokit import observable_tool\n@observable_tool\ndef count():\n    "Count the things."\n'
OPERATION = {"operationId": "count", "description": "Count the things.", "responses": {"200": {"description": "Many."}}}
SPEC = json.dumps({"openapi": "3.0.3", "servers": [{"url": "http://127.0.0.1"}], "paths": {"/": {"get": OPERATION}}})


def errors(findings):
    return [each["message"] for each in findings if each["severity"] == "error"]


@pytest.mark.parametrize("pattern", ["local/", "needed.*"])
@pytest.mark.parametrize(
    ("user", "name", "needed"),
    [
        (AGENT.format("a") + "collaborators: [b]", "needed.yaml", AGENT.format("b")),
        (AGENT.format("a") + "tools: [count]", "needed.py", TOOL),
        (AGENT.format("a") + "tools: ['crm:find']", "needed.yaml", TOOLKIT),
        (TOOLKIT + "connections: [api]", "needed.yaml", CONNECTION),
    ],
    ids=["agent", "tool", "toolkit", "connection"],
)
def test_a_name_that_only_an_ignored_file_defines_is_an_error(lint, pattern, user, name, needed):
    assert errors(lint({"wxokit.toml": "", "user.yaml": user, f"local/{name}": needed})) == []
    (error,) = errors(lint({".gitignore": pattern}))
    assert f"is only in local/{name}, which git ignores" in error


def test_a_name_that_lives_in_the_tenant_may_have_an_ignored_file(lint):
    files = {"a.yaml": AGENT.format("a") + "collaborators: [b]", "b.yaml": AGENT.format("b"), ".gitignore": "b.yaml"}
    assert errors(lint(files | {"wxokit.toml": '[lint.external]\nagents = ["b"]'})) == []


@pytest.mark.parametrize(
    ("settings", "name", "text"),
    [
        ('[tools."made/counting.py"]', "made/counting.py", TOOL),
        ('[openapi.things]\nsource = "made/things.json"', "made/things.json", SPEC),
        ("", "wxo/tools/openapi/things.json", SPEC),
    ],
    ids=["tool", "source", "folder"],
)
def test_an_ignored_file_that_is_built_is_linted_too(lint, root, settings, name, text):
    files = {"wxokit.toml": settings, ".gitignore": name, name: text, "a.yaml": AGENT.format("a") + "tools: [count]"}
    assert errors(lint(files)) == []
    assert len(find_targets(find_project(root))) == 1


def test_ignored_agents_and_toolkits_are_not_found(lint, root):
    files = {"a.yaml": AGENT.format("a"), "old/a.yaml": AGENT.format("a"), "old/b.yaml": AGENT.format("b")}
    lint.write(files | {".gitignore": "old/", "old/crm.yaml": TOOLKIT})
    agents = Agents(root)
    assert (list(agents), agents.get("a").path, find_toolkits(Project(root))) == (["a"], root / "a.yaml", [])
    with pytest.raises(ProjectError, match=r"The agent b is in old/b\.yaml, which git ignores"):
        agents.get("b")


def test_a_local_run_takes_an_ignored_connection_only_if_there_is_no_other(lint, root):
    lint.write({".gitignore": "backup/", "backup/api.yaml": CONNECTION})
    assert declared_connection(Project(root), "api").scheme == "bearer_token"
    lint.write({"connections/api.yaml": CONNECTION.replace("bearer", "basic")})
    assert declared_connection(Project(root), "api").scheme == "basic_auth"


def test_a_built_toolkit_is_no_second_definition(lint):
    lint.write({"wxokit.toml": "", "crm.yaml": TOOLKIT})
    assert lint.run("build").exit_code == 0
    assert errors(lint()) == []
