"""Credentials reach the tenant, and nothing else."""

import os

import pytest
from samples import CONNECTED, SECRET, SMALL, TOOLKIT, connection, secrets, tool

RUNTIME = "runtime_credentials"


def stored(tenant):
    return {key[:2]: value for key, value in tenant.credentials.items()}


def test_each_environment_gets_its_own_and_local_ones_are_never_sent(project, tenant):
    tables = [secrets("api", f'token = "for-{each}"', [each]) for each in ("local", "draft", "live")]
    project.write(CONNECTED | {"wxokit.secrets.toml": "".join(tables) + secrets("typo", environments=["live"])})
    os.environ.update(
        WXOKIT_LIVE_API__TOKEN="from-a-variable", WXOKIT_DRAFT_API__TOKEN="", WXO_CONNECTION_api_token="for-local"
    )
    os.environ["WXOKIT_DRAFT_API_TOKEN"] = "misspelt"
    done = project.deploy()
    assert "warning: WXOKIT_DRAFT_API_TOKEN is not sent. Put two underscores" in done.stderr
    assert stored(tenant) == {("api", "draft"): {"token": "for-draft"}, ("api", "live"): {"token": "from-a-variable"}}
    assert "for-local" not in str(tenant.requests)
    assert "warning: [typo.live] is not sent" in done.stderr


def test_missing_ones_stop_it_before_any_write(project, tenant):
    project.write(CONNECTED | {"wxokit.secrets.toml": secrets("api", environments=["local"])})
    error = project.deploy(code=1).stderr
    assert (
        "Put token under [api.draft] in wxokit.secrets.toml, or in variables such as WXOKIT_DRAFT_API__TOKEN." in error
    )
    os.environ["WXOKIT_DRAFT_API__TOKEN"] = SECRET
    assert "api has no live credentials" in project.deploy("--live", code=1).stderr
    assert tenant.writes() == []

    project.deploy()
    del os.environ["WXOKIT_DRAFT_API__TOKEN"]
    tenant.credentials["api", "live", RUNTIME] = {"token": "entered in the UI"}
    project.deploy("--live")
    assert stored(tenant) == {("api", "draft"): {"token": SECRET}, ("api", "live"): {"token": "entered in the UI"}}


def test_a_release_needs_a_live_configuration(project, tenant):
    project.write(CONNECTED | {"connections/api.yaml": connection("api", environments=["draft"])})
    project.write({"wxokit.secrets.toml": secrets("api", environments=["draft"])})
    assert "api has no live configuration" in project.deploy("--live", code=1).stderr
    assert tenant.writes() == []


def test_live_ones_are_replaced_only_with_live(project, tenant):
    project.write(CONNECTED)
    tenant.shows_credentials = True
    project.deploy()
    project.edit("wxokit.secrets.toml", SECRET, "the-next-one")
    project.deploy()
    assert [each["token"] for _, each in sorted(stored(tenant).items())] == ["the-next-one", SECRET]
    project.deploy("--live")
    assert stored(tenant)["api", "live"] == {"token": "the-next-one"}


def test_a_new_kind_takes_its_flag_and_new_credentials(project, tenant):
    project.write(CONNECTED)
    project.deploy()
    tenant.configurations["api", "draft"]["server_url"], _ = "https://from-the-ui.example.com", tenant.writes()
    project.write({"connections/api.yaml": connection("api", "api_key")})
    project.write({"wxokit.secrets.toml": secrets("api", 'api_key = "new-key"', ["draft"])})
    assert "discards its draft and live credentials. Pass --reset-credentials" in project.deploy(code=1).stderr
    assert "api has no live credentials" in project.deploy("--reset-credentials", code=1).stderr
    assert tenant.writes() == []
    os.environ["WXOKIT_LIVE_API__API_KEY"] = "new-key"
    project.deploy("--reset-credentials")
    assert list(stored(tenant).values()) == [{"api_key": "new-key"}] * 2
    assert tenant.configurations["api", "draft"]["server_url"] == "https://from-the-ui.example.com"


def test_entries_that_only_the_tenant_has_are_not_wiped(project, tenant):
    project.write({"api.yaml": connection("api", "key_value"), "wxokit.secrets.toml": secrets("api", 'A = "1"')})
    tenant.shows_credentials = True
    project.deploy()
    tenant.credentials["api", "draft", RUNTIME]["B"] = "from the UI"
    assert project.plan(code=0) == {}
    project.edit("wxokit.secrets.toml", "1", "2")
    assert "the entries B are only on the tenant" in project.deploy(code=1).stderr


def test_a_rotated_entry_reaches_a_tenant_that_hides_entries(project, tenant):
    project.write({"api.yaml": connection("api", "key_value"), "wxokit.secrets.toml": secrets("api", 'A = "1"')})
    project.deploy()
    project.edit("wxokit.secrets.toml", "1", "2")
    assert "resend    credentials api (draft)\n              the tenant does not list" in project.deploy().stdout
    assert stored(tenant) == {("api", "draft"): {"A": "2"}, ("api", "live"): {"A": "1"}}


def test_a_certificate_that_only_the_tenant_has_is_not_wiped(project, tenant):
    entries = f'username = "me"\npassword = "{SECRET}"'
    project.write({"api.yaml": connection("api", "basic"), "wxokit.secrets.toml": secrets("api", entries)})
    tenant.shows_credentials = True
    project.deploy()
    tenant.credentials["api", "draft", RUNTIME]["server_cert"] = "from the UI"
    project.edit("wxokit.secrets.toml", SECRET, "the-next-one")
    assert "the entries server_cert are only on the tenant" in project.deploy(code=1).stderr


def test_what_a_toolkits_url_reads_from_the_environment_is_not_shown(project, tenant):
    project.write({"crm.yaml": TOOLKIT.replace("/mcp", "/${PART}/mcp").replace("connections: [api]", "")})
    os.environ["PART"] = "the-first-one"
    project.deploy()
    os.environ["PART"] = "the-next-one"
    tenant.fault = lambda request, serve: (400, request.body) if request[:2] == ("POST", "toolkits") else serve()
    output = project.deploy("--replace-toolkits", "--format", "json", code=1).output
    assert ["mcp.server_url" in output, "the-first-one" in output, "the-next-one" in output] == [True, False, False]


@pytest.mark.parametrize(
    ("kind", "entries", "message"),
    [
        ("bearer", f'"{SECRET}" = "token"', "takes only these entries: token"),
        ("basic", f'password = "{SECRET}"', "Its entries are username, password"),
        ("bearer", 'token = ""', "token is empty"),
        ("key_value", f'url = "{SECRET}"', "drops an entry named url"),
        ("bearer", f"token = {SECRET}", "is not valid TOML"),
    ],
)
def test_wrong_entries(project, tenant, kind, entries, message):
    project.write({"api.yaml": connection("api", kind), "wxokit.secrets.toml": secrets("api", entries)})
    output = project.deploy(code=1).output
    assert (message in output, SECRET in output, tenant.writes()) == (True, False, []), output


@pytest.mark.parametrize("echoing", [RUNTIME, "tools", "agents"])
def test_no_secret_is_shown_even_if_the_tenant_repeats_it(project, tenant, echoing):
    external = "spec_version: v1\nkind: external\nname: far\ndescription: Is far.\napi_url: https://far.example.com\n"
    project.write(CONNECTED | {"agents/far.yaml": external + "auth_config: {anything: inline-one}"})
    tenant.add("agents/external-chat", {"name": "far", "auth_config": {"anything": "stored-one"}})

    def echo(request, serve):
        if request.path.endswith(echoing) and (request.method == "POST" or echoing == "agents"):
            return 422, {"detail": f"{SECRET} {os.environ['WXO_API_KEY']} {tenant.tokens} inline-one"}
        return serve()

    tenant.fault = echo
    output = project.deploy(code=1).output + project.deploy("--format", "json", code=1).output
    assert "answered 422" in output
    hidden = [SECRET, "inline-one", "stored-one", os.environ["WXO_API_KEY"], *tenant.tokens]
    assert [each for each in hidden if each in output] == []
    assert not any(SECRET.encode() in path.read_bytes() for path in project.root.glob(".wxokit/**/*.json"))


def test_trace_settings_go_through_the_wxokit_connection(project, tenant):
    project.write(SMALL | {"tools/traced.py": tool("traced", imports="from wxokit import observable_tool as tool")})
    os.environ.update(WXOKIT_TRACE="postgresql://me:mine@db/traces", WXOKIT_DRAFT_WXOKIT__WXOKIT_TRACE="sqlite:///a.db")
    assert "must be `log`, `off` or a collector's URL" in project.deploy(code=1).stderr
    os.environ["WXOKIT_DRAFT_WXOKIT__WXOKIT_TRACE"] = "https://timeline.example.com"
    assert "Add WXOKIT_TRACE_TOKEN" in project.deploy(code=1).stderr
    os.environ["WXOKIT_DRAFT_WXOKIT__WXOKIT_TRACE_TOKEN"] = SECRET
    project.deploy()
    now = tenant.snapshot()
    assert stored(tenant) == {
        ("wxokit", "draft"): {"WXOKIT_TRACE": "https://timeline.example.com", "WXOKIT_TRACE_TOKEN": SECRET}
    }
    assert now["configuration wxokit draft"]["security_scheme"] == "key_value_creds"
    bound = [now[f"tools {name}"]["binding"]["python"].get("connections") for name in ("traced", "count")]
    assert bound == [{"wxokit": "<wxokit>"}, None]
