"""The command: its plan, its order, and what a second run does."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fastapi import FastAPI
from samples import CONNECTED, FLOW, KNOWLEDGE, SMALL, WHOLE, agent, secrets, tool

from wxokit.backend import expose
from wxokit.project.adk_files import read_adk_file
from wxokit.project.errors import ProjectError

BUILDER = "ibm_watsonx_orchestrate.agent_builder"


def test_a_plan_writes_nothing_and_exits_3_on_drift(project, tenant, server):
    project.write(SMALL | {"wxokit.toml": "[deploy]\nowner = 'sales'"})
    assert project.wxokit("deploy", "--plan", code=3).stdout.splitlines() == [
        f"Plan for WXO_URL ({server.url}/instances/one), as owner sales",
        "  create    tool count",
        "  create    agent helper",
        "              it gets the tenant's default model, ibm/usual",
        "2 to create.",
    ]
    assert tenant.writes() == []
    assert project.deploy().stderr == "[1/2] applied tool count\n[2/2] applied agent helper\n"
    assert project.plan(code=0) == {}

    project.edit("agents/helper.yaml", "Count.", "Count well.")
    (step,) = project.plan().values()
    assert step["changes"] == [{"field": "instructions", "before": "Count.", "after": "Count well."}]
    assert 'instructions: "Count." -> "Count well."' in project.wxokit("deploy", "--plan", code=3).stdout


def test_without_a_terminal_it_takes_yes(project, tenant):
    project.write(SMALL)
    assert "Pass --yes" in project.wxokit("deploy", input="y\n", code=2).stderr
    assert tenant.writes() == []


@pytest.mark.skipif(os.name == "nt", reason="needs a shell")
def test_with_stdin_closed_it_takes_yes(project):
    project.write(SMALL)
    done = subprocess.run(["sh", "-c", '"$0" -m wxokit deploy <&-', sys.executable], capture_output=True, text=True)
    assert (done.returncode, "Pass --yes" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_in_a_terminal_it_asks(project, tenant, monkeypatch, answer, code):
    project.write(SMALL)
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    assert "Apply this plan?" in project.wxokit("deploy", input=f"{answer}\n", code=code).stderr
    assert bool(tenant.writes()) == (code == 0)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"agents/helper.yaml": agent("helper", "style: sideways")}, "lint found 1 error"),
        ({"tools/counting.py": tool("count") + "1 / 0\n"}, "ZeroDivisionError"),
        (
            {"agents/b.yaml": agent("b", "tools: [far]"), "wxokit.toml": "[lint.external]\ntools = ['far']"},
            "agents/b.yaml: tool far is neither",
        ),
        (
            {
                "flows/twice.py": FLOW.replace('tool("count")', 'tool("far")'),
                "wxokit.toml": "[lint.external]\ntools = ['far']",
            },
            "'far' not found",
        ),
        ({"wxokit.toml": "[deploy]\nowner = 'a b'"}, "deploy.owner"),
    ],
)
def test_a_faulty_project_is_not_deployed(project, tenant, files, message):
    project.write(SMALL | files)
    error = project.deploy(code=1).stderr
    assert (message in error, error.endswith("Nothing was applied.\n"), tenant.writes()) == (True, True, []), error


def test_the_order_and_a_second_run(project, tenant):
    project.write(WHOLE | {"agents/a_boss.yaml": agent("a_boss", "instructions: Delegate.\ncollaborators: [helper]")})
    tenant.has_executor = True
    project.deploy("--live")
    writes = [each.replace("connections/applications", "app") for each in tenant.writes()]
    credentials = [f"app/api/configs/{each}/runtime_credentials" for each in ("draft", "live")]
    writes[3:5] = sorted(writes[3:5])
    assert writes == [
        "POST app",
        *["POST app/api/configurations"] * 2,
        *(f"POST {each}" for each in credentials),
        "POST toolkits",
        "POST tools",
        "POST tools/<count>/upload",
        "PUT tools/<count>",
        "POST knowledge-bases/documents",
        *["POST agents"] * 2,
        *(f"POST agents/<{name}>/{part}" for name in ("helper", "a_boss") for part in ("environment", "releases")),
    ]

    project.deploy("--live")
    assert sorted(tenant.writes()) == [
        f"PATCH {each.replace('app/', 'connections/applications/')}" for each in credentials
    ]
    tenant.shows_credentials = True
    project.wxokit("deploy", "--live")
    assert tenant.writes() == []


def test_uploads_go_in_parallel(project, tenant, monkeypatch):
    project.write(SMALL | {"tools/more.py": tool("more")})
    tenant.has_executor, both, answer = True, threading.Barrier(2, timeout=60), tenant.answer

    def meeting(request, authorization):
        if request.files:
            both.wait()
        return answer(request, authorization)

    monkeypatch.setattr(tenant, "answer", meeting)
    project.deploy()
    assert not both.broken


def test_what_is_left_out(project, tenant):
    project.write(SMALL | {"old/helper.yaml": "kind: native\nllm: [", "old/x.py": tool("x"), "old/SKILL.md": ""})
    project.write({"wxokit.toml": "[deploy]\nexclude = ['old/']"})
    project.write({"model.yaml": "spec_version: v1\nkind: model\nname: virtual-model/openai/a"})
    project.write({"kits.py": f"from {BUILDER}.toolkits.base_toolkit import BaseToolkit\nkit = BaseToolkit(None)"})
    error = project.deploy(code=1).stderr
    assert "file kits.py: a toolkit or model written in Python must be imported" in error
    assert "file model.yaml: a file of kind model must be imported with `orchestrate`. Pass --skip-unsupported" in error
    assert ("old/" in error, tenant.writes()) == (False, [])
    assert "2 to create, 2 to skip." in project.deploy("--skip-unsupported").stdout
    assert sorted(tenant.snapshot()) == ["agents helper", "tools count"]


def test_what_may_be_meant_for_the_tenant_is_named(project):
    strays = {
        "agents/bare.yaml": "name: bare\ndescription: Has no kind.",
        "calm.yaml": "name: calm\ntext_to_speech: {provider: watson_tts}",
        "connections/api.json": '{"app_id": "api"}',
        "kit.yaml": "kind: python\nname: kit",
        "make.py": f"from {BUILDER}.agents import Agent\ndef main():\n    Agent(name='a', description='b')",
        "skills/sums/SKILL.md": "---\nname: sums\n---\n",
        "what.yaml": "spec_version: v1\nname: what",
    }
    others = {"package.json": '{"name": "web"}', "k8s.yaml": "apiVersion: v1\nkind: Pod", "agents/README.md": ""}
    project.write(SMALL | strays | others)
    warnings = json.loads(project.deploy("--format", "json").stdout)["warnings"]
    assert sorted(each.split()[0] for each in warnings if "is not deployed" in each) == list(strays)


def test_a_project_in_another_folder(project, tmp_path):
    project.write(SMALL | {"old/a.yaml": agent("a", "style: sideways"), "wxokit.toml": "[deploy]\nexclude = 'old'"})
    os.chdir(tmp_path)
    project.deploy(str(project.root))
    os.chdir(project.root / "tools")
    assert project.plan(code=0) == {}


def test_a_fault_in_a_neighbouring_folder(project):
    project.write({f"one/{name}": text for name, text in SMALL.items()})
    project.write({".git/HEAD": "", "two/a.yaml": agent("a", "style: sideways")})
    os.chdir("one")
    assert "An empty wxokit.toml makes a folder one of its own." in project.deploy(code=1).stderr
    project.write({"one/wxokit.toml": ""})
    project.deploy()


@pytest.mark.skipif(os.name == "nt", reason="makes a link")
def test_a_loop_of_links_and_a_path_from_windows(project, tenant):
    project.write({"kb/manual.yaml": KNOWLEDGE.replace("a.txt", "docs\\a.txt"), "kb/docs/a.txt": "First."})
    (loop := project.root / "kb/loop.yaml").symlink_to("loop.yaml")
    assert "kb/loop.yaml" in project.deploy(code=1).stderr
    loop.unlink()
    project.deploy()
    assert tenant.snapshot()["knowledge-bases manual"]["documents"] == {"a.txt": "First."}


@pytest.mark.parametrize(("more", "message"), [("name: b", "5: `name` is given twice"), ("---\na: b", "A second doc")])
def test_no_part_of_an_agents_file_goes_unread(project, more, message):
    project.write({"a.yaml": agent("a", more)})
    with pytest.raises(ProjectError, match=message):
        read_adk_file(project.root / "a.yaml")


def test_names_stay_text(project, tenant):
    name = "a&names=b #ñ"
    project.write({"agents/a.yaml": agent(json.dumps(name)), "wxokit.toml": "[lint]\nselect = ['syntax-error']"})
    project.deploy()
    assert {tuple(each.query["names"]) for each in tenant.requests if "names" in each.query} == {(name,)}


def test_a_list_that_is_cut_short_makes_no_duplicate(project, tenant):
    project.write(SMALL)
    project.deploy()
    tenant.fault = lambda request, serve: (
        (200, []) if "include" in request.query and "names" not in request.query else serve()
    )
    assert project.plan(code=0) == {}


def test_a_failed_release_is_a_failure(project, tenant):
    project.write(SMALL)
    tenant.release_ends = "failed"
    assert "release helper. The release failed." in project.deploy("--live", code=1).stdout
    tenant.release_ends = "success"
    assert list(project.plan("--live")) == ["release helper"]
    project.deploy("--live")
    assert tenant.snapshot()["agents helper"]["status"] == "success"


def test_a_release_follows_what_an_earlier_deploy_changed(project, tenant):
    project.write(
        SMALL | {"agents/boss.yaml": agent("boss", "collaborators: [helper]"), "agents/apart.yaml": agent("apart")}
    )
    project.deploy("--live")
    project.edit("tools/counting.py", "return 1", "return 2")
    assert list(project.plan("--live")) == ["tool count", "release helper", "release boss"]
    project.deploy()
    assert list(project.plan("--live")) == ["release helper", "release boss"]
    project.deploy("--live")
    assert project.plan("--live", code=0) == {}
    tenant.shows_releases = False
    assert len(project.plan("--live")) == 3


def test_the_running_backends_spec_is_imported(project, tenant, serve):
    app = FastAPI()

    @app.get("/api/v1/cases/{case_id}")
    def get_case(case_id: str) -> str:
        """Look a case up, as only the running version can."""

    expose(app, {"GET /api/v1/cases/{case_id}"})
    settings = (
        "[openapi.cases]\nsource = 'gone:app'\nconnection = 'api'\nserved_at = '/api/v1/orchestrate-tools-spec.json'\n"
    )
    project.write(
        {"wxokit.toml": settings + "[lint]\nselect = ['syntax-error']", "wxokit.secrets.toml": secrets("api")}
    )
    project.write({"connections/api.yaml": CONNECTED["connections/api.yaml"]})
    with serve(app) as url:
        project.deploy("--backend", f"{url}/")
        binding = tenant.snapshot()["tools get_case"]["binding"]["openapi"]
        assert (binding["servers"], binding["http_path"], binding["connection_id"]) == (
            [url],
            "/api/v1/cases/{case_id}",
            "<api>",
        )
        assert {step["action"] for step in project.plan("--backend", url, code=0).values()} == {"resend"}


@pytest.mark.skipif(os.name == "nt", reason="a shell script")
def test_the_scaffolds_script_and_example_secrets(project, tenant, tmp_path):
    project.wxokit("new", ".")
    example = (project.root / "wxokit.secrets.example.toml").read_text()
    project.write(
        {
            "wxokit.secrets.toml": "\n".join(
                line.removeprefix("# ") if "=" in line or "# [" in line else line for line in example.splitlines()
            )
        }
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(**variables):
        return subprocess.run(
            [project.root / "scripts/deploy-wxo.sh", "--yes"],
            cwd=tmp_path,
            env=environment | variables,
            capture_output=True,
            text=True,
        )

    assert "--backend must be an http or https address" in run(BACKEND_URL="no url; exit 0").stderr
    tenant.has_executor = True
    assert (done := run()).returncode == 0, done.stderr
    assert "openapi.cases: its server is still https://cases.example.com" in done.stderr
    assert tenant.snapshot()["tools reset_password"]["binding"]["python"]["connections"] == {
        "ad_demo": "<ad_demo>",
        "wxokit": "<wxokit>",
    }
