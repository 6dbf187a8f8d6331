"""Which tenant is meant, and how its token is got and renewed."""

import io
import json
import os
from pathlib import Path

import pytest
import requests
import yaml
from fake_tenant import API_KEY, parse
from samples import CONNECTED, SMALL, agent, secrets


def activate(url, token=None, workspace=None, **settings):
    """Write the files that `orchestrate env activate` does."""
    for name in ("WXO_URL", "WXO_API_KEY", "WXO_IAM_URL", "WXO_AUTH_TYPE"):
        del os.environ[name]
    context = {"active_environment": "mine", "active_workspace": workspace}
    files = {
        ".config/orchestrate/config.yaml": {"context": context, "environments": {"mine": {"wxo_url": url, **settings}}},
        ".cache/orchestrate/credentials.yaml": {"auth": {"mine": {"wxo_mcsp_token": token}}},
    }
    for name, content in files.items():
        (Path.home() / name).parent.mkdir(parents=True)
        (Path.home() / name).write_text(yaml.dump(content))


def new_token(tenant):
    return tenant.log_in(parse("POST", "/", "", json.dumps({"apikey": API_KEY}).encode()))["token"]


@pytest.fixture
def sent(tenant, monkeypatch):
    """No request leaves the process. Each is noted, with its options, and answered by the fake tenant."""
    sent = []

    def send(_, request, **options):
        sent.append((request.url.partition("?")[0], options))
        body = request.body or b""
        parsed = parse(
            request.method,
            request.url,
            request.headers.get("Content-Type", ""),
            body.encode() if isinstance(body, str) else body,
        )
        if parsed.path == "auth/token":
            status, content = 200, {"access_token": new_token(tenant)}
        elif parsed.path == "tenants":
            status, content = 200, [{"name": "wxo-dev", "id": "1"}]
        else:
            status, content = tenant.answer(parsed, request.headers.get("Authorization", ""))
        response = requests.Response()
        response.status_code, response.request, response.raw = status, request, io.BytesIO(json.dumps(content).encode())
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    return sent


def test_with_no_tenant_nothing_is_contacted(project, sent):
    project.write(SMALL)
    del os.environ["WXO_URL"]
    assert "There is no tenant to deploy to" in project.deploy(code=1).stderr
    for url in ("http://tenant.example.com", "http://localhost.example.com", "https://me:mine@tenant.example.com"):
        os.environ["WXO_URL"] = url
        assert "must start with https://" in project.deploy(code=1).stderr
    assert sent == []


def test_an_expired_login_is_renewed_only_with_a_key(project, tenant, server):
    project.write(SMALL)
    tenant.token_life = 60
    activate(server.url, new_token(tenant), iam_url=server.url, auth_type="mcsp_v1")
    assert "run `orchestrate env activate mine`" in project.deploy(code=1).stderr
    os.environ["WXO_API_KEY"], tenant.token_life = "wrong-key", 7200
    error = project.deploy(code=1).stderr
    assert ("answered 400. Check WXO_API_KEY" in error, "wrong-key" in error) == (True, False)
    os.environ["WXO_API_KEY"] = f"{API_KEY}\n"
    project.deploy()


def test_a_token_that_is_refused_midway_is_renewed(project, tenant):
    project.write(SMALL)

    def revoke(request, serve):
        answer = serve()
        if request[:2] == ("POST", "tools"):
            tenant.tokens.clear()
        return answer

    tenant.fault = revoke
    project.deploy()
    assert sum(request.is_login for request in tenant.requests) == 2
    assert list(Path.home().iterdir()) == []


@pytest.mark.parametrize("auth_type", ["mcsp_v1", "cpd"])
def test_an_unknown_certificate_gets_no_key(project, tenant, auth_type):
    project.write(SMALL)
    os.environ.update(WXO_AUTH_TYPE=auth_type, WXO_USERNAME="me", REQUESTS_CA_BUNDLE=requests.certs.where())
    assert "certificate is not trusted" in project.deploy(code=1).stderr
    assert tenant.requests == []


GLOBAL = "00000000-0000-0000-0000-000000000001"


@pytest.mark.parametrize(
    ("url", "workspace", "login", "workspace_id"),
    [
        (
            "https://api.dl.watson-orchestrate.ibm.com/instances/1",
            None,
            "https://iam.platform.saas.ibm.com/siusermgr/api/1.0/apikeys/token",
            None,
        ),
        (
            "https://api.eu.watson-orchestrate.cloud.ibm.com/instances/1",
            "Sales",
            "https://iam.cloud.ibm.com/identity/token",
            "sales-id",
        ),
        (
            "https://cpd.example.com/orchestrate/a/instances/1",
            None,
            "https://cpd.example.com/icp4d-api/v1/authorize",
            GLOBAL,
        ),
    ],
)
def test_each_kind_of_tenant(project, tenant, sent, url, workspace, login, workspace_id):
    project.write(SMALL)
    activate("https://another.example.com", workspace="Another")
    os.environ.update(WXO_URL=url, WXO_API_KEY=API_KEY, WXO_USERNAME="me", WXO_WORKSPACE=workspace or "")
    project.deploy()
    assert sent[0][0] == login
    assert all(each.startswith(f"{url}/v1/orchestrate/") for each, _ in sent[1:])
    assert all(options["timeout"] and options["verify"] for _, options in sent)
    assert tenant.named("agents", "helper").get("workspace_id") == workspace_id


def test_developer_edition(project, tenant, sent):
    project.write(CONNECTED | {"wxokit.secrets.toml": secrets("api")})
    activate("http://localhost:4321")
    assert "only a draft environment" in project.deploy("--live", code=2).stderr
    project.deploy()
    assert {url for url, _ in sent} >= {
        "http://localhost:4321/api/v1/auth/token",
        "http://localhost:4321/v1/tools",
        "http://localhost:4321/v1/orchestrate/agents",
        "http://localhost:3001/api/v1/orchestrate/connections/applications",
    }
    assert [key[1] for key in (*tenant.configurations, *tenant.credentials)] == ["draft", "draft"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("WXO_WORKSPACE", "Only IBM Cloud and CPD have workspaces"), ("REQUESTS_CA_BUNDLE", "no certificate Sales")],
)
def test_a_setting_that_cannot_be_followed(project, sent, name, message):
    project.write(SMALL)
    os.environ[name] = "Sales"
    assert (message in project.deploy(code=1).stderr, sent) == (True, [])


def test_a_workspace_for_the_active_environment(project, tenant, server):
    project.write(SMALL)
    activate(server.url, new_token(tenant), "Another", iam_url=server.url, auth_type="cpd")
    os.environ["WXO_WORKSPACE"] = "Sales"
    assert ", workspace Sales, " in project.deploy().stdout
    project.edit("tools/counting.py", "return 1", "return 2")
    project.deploy()
    assert [tenant.snapshot()[key]["workspace_id"] for key in ("tools count", "agents helper")] == ["sales-id"] * 2


def test_a_files_workspace(project, tenant, server):
    project.write({"agents/a.yaml": agent("a", "workspace: Sales")})
    assert "its workspace 'Sales' is passed over" in project.wxokit("deploy", "--plan", code=3).stderr
    activate(server.url, new_token(tenant), iam_url=server.url, auth_type="cpd")
    assert "agents/a.yaml: is for the workspace 'Sales', and this deploy is to 'Global" in project.deploy(code=1).stderr
    assert tenant.writes() == []
    os.environ["WXO_WORKSPACE"] = "Sales"
    project.deploy()
    assert tenant.named("agents", "a")["workspace_id"] == "sales-id"

    tenant.named("agents", "a").update(workspace_id="global-id", description="Is shared.")
    assert project.plan()["agent a"]["notes"] == ["it is not in 'Sales', and is changed for all who share it"]
