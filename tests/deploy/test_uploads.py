"""What travels in a folder that is uploaded whole."""

import pytest
from samples import API, CUSTOM_AGENT, PLAIN, PYTHON_TOOLKIT, SMALL, agent

SECRETS = {
    "credentials.json": "{}",
    "deploy_key": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
    "prod.env": "A=1",
    "secrets/prod.json": "{}",
}
HIDDEN = {".env": "A=1", "venv/pyvenv.cfg": "", "venv/lib/a.txt": ""}
HARMLESS = {"credentials.md": "", "secrets/reading.py": "START = '-----BEGIN PRIVATE KEY-----'"}
SERVER = {name: text for name, text in PLAIN.items() if name.startswith("toolkits/")}


@pytest.mark.parametrize(
    ("files", "folder", "key"),
    [
        (PYTHON_TOOLKIT | API, "kit/code", "toolkits kit"),
        (CUSTOM_AGENT, "graph", "agents graph"),
        (SERVER, "toolkits/server", "toolkits local"),
    ],
)
def test_no_secret_travels(project, tenant, files, folder, key):
    added = SECRETS | HIDDEN | HARMLESS | {"local.ini": ""}
    project.write(files | {f"{folder}/{name}": text for name, text in added.items()} | {".gitignore": "*.ini"})
    (project.root / folder / "linked").symlink_to(project.root / folder / "secrets")
    warnings = project.deploy().stderr
    # What git ignores may be a server's compiled code.
    assert added.keys() & tenant.snapshot()[key]["upload"] == {*HARMLESS, *["local.ini"] * (files is SERVER)}
    assert f"leaves out what looks like secrets: {', '.join(SECRETS)}." in warnings
    assert "or out of the project: linked." in warnings


def test_data_travels_though_git_ignores_it(project, tenant):
    project.write(CUSTOM_AGENT | {".gitignore": "*.bin", "graph/model.bin": "", "graph/cache.bin": ""})
    project.write({"wxokit.toml": '[tools."graph/agent.yaml"]\ndata = ["model.bin"]'})
    assert "leaves out what git ignores: cache.bin." in project.deploy().stderr
    assert sorted(tenant.snapshot()["agents graph"]["upload"]) == ["agent.yaml", "graph.py", "model.bin"]


def test_a_toolkits_folder_may_be_ignored(project, tenant):
    project.write(PYTHON_TOOLKIT | API | {".gitignore": "code/"})
    assert "toolkit kit" in project.plan()


def test_what_git_ignores_is_not_deployed(project, tenant):
    project.write(SMALL | {".gitignore": "exported/", "exported/helper.yaml": agent("helper")})
    assert list(project.plan()) == ["tool count", "agent helper"]


def test_a_custom_agents_code_is_never_run(project, tenant):
    code = "from ibm_watsonx_orchestrate.agent_builder.agents import Agent\na = Agent(name='a', description=1 / 0)"
    project.write(CUSTOM_AGENT | {"graph/inner.py": code, "graph/counting.py": SMALL["tools/counting.py"]})
    warnings = project.deploy().stderr
    assert list(tenant.snapshot()) == ["agents graph"]
    assert all(f"graph/{name}.py only travels with graph/agent.yaml" in warnings for name in ("counting", "inner"))
