"""Who may call, and with whose credential."""

import base64
import uuid
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from harness import TOKEN, answer, said
from mcp import MCPError
from starlette.datastructures import Headers

from wxokit.gateway import access, upstreams
from wxokit.gateway.relay import Caller, Relay
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.upstream.transports import Remote

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], TOKEN + "0"])
def test_callers_must_authenticate(gateway, token):
    response = gateway.initialize("http", token=token)
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert "token is missing or wrong" in response.json()["error"]["message"]
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    assert httpx2.get(f"{gateway.url}/http/sse", headers=headers).status_code == 401
    assert httpx2.post(f"{gateway.url}/http/messages?session_id=1", headers=headers).status_code == 401


def test_the_token_may_come_as_an_api_key_but_not_from_a_web_page(gateway):
    assert gateway.initialize("http", token=None, headers={"X-API-Key": TOKEN}).status_code == 200
    assert gateway.initialize("http", headers={"Origin": "https://pages.example.com"}).status_code == 403


@pytest.mark.parametrize(("name", "user"), [("team", "team"), ("keyed", "keyed"), ("http", "")])
async def test_the_gateways_own_credential_is_sent_and_the_callers_is_not(gateway, far, name, user):
    result = await gateway.call(name, "whoami", headers={"Cookie": "mine=1", "X-API-Key": "user-admin"})
    assert result.structured_content["user"] == user
    sent = str(far.notes()[-1]["headers"])
    assert [text for text in (TOKEN, "mine=1", "user-admin") if text in sent] == []


async def test_a_callers_own_credential_is_forwarded_and_its_permissions_hold(gateway):
    assert "purge" in await gateway.tools("own", token="user-admin")
    assert "purge" not in await gateway.tools("own", token="user-guest")
    result = await gateway.call(
        "own_key", "whoami", {"note": "user-guest"}, token=None, headers={"X-API-Key": "user-guest"}
    )
    assert result.structured_content["user"] == "guest"
    assert gateway.last_call()[0]["input"] == {"note": "[redacted]"}


@pytest.mark.parametrize(
    ("token", "message"),
    [
        (None, "Send your own credential"),
        (TOKEN, "Send your own credential"),
        ("wrong", "does not accept your credential"),
    ],
)
def test_a_forwarding_upstream_judges_the_caller(gateway, token, message):
    response = gateway.initialize("own", token=token)
    assert response.status_code == 401
    assert message in response.json()["error"]["message"]


def test_an_upstream_that_takes_any_credential_vouches_for_nobody(gateway):
    response = gateway.initialize("unchecked", token="anything")
    assert response.status_code == 401
    assert "cannot vouch" in response.json()["error"]["message"]
    assert gateway.initialize("unchecked", token="anything", headers={"X-Gateway-Token": TOKEN}).status_code == 200
    assert gateway.log.read_text().count("gateway.unchecked: tried a made-up credential. It was accepted.") == 1


def test_a_header_that_only_names_a_user_lets_nobody_in(gateway):
    claim = {"X-User": "user-admin"}
    assert gateway.initialize("own_name", token=None, headers=claim).status_code == 401
    assert gateway.initialize("own_name", headers=claim).status_code == 200


@pytest.mark.parametrize(
    "value", [f"Token {TOKEN}", f"Bearer Bearer {TOKEN}", f"Basic {base64.b64encode(f'me:{TOKEN}'.encode()).decode()}"]
)
def test_the_gateways_token_is_not_sent_on_under_any_scheme(gateway, far, value):
    response = gateway.initialize("own", token=None, headers={"Authorization": value})
    assert (response.status_code, value.split()[-1] in str(far.notes())) == (401, False)


@asynccontextmanager
async def gate_before(far, path):
    """Gives a function that says whether a token is let in, and one that lists the tokens refused at that path."""
    settings = GatewaySettings("own", forward="Authorization")

    async def admits(token):
        try:
            return bool(await gate.admit(Headers({"Authorization": f"Bearer {token}"})))
        except access.Unauthenticated:
            return False

    async with anyio.create_task_group() as tasks:
        upstream = upstreams.McpUpstream(settings, Remote(far.url + path, "streamable_http"), tasks)
        gate = access.Gate(Relay(settings, upstream, frozenset()), [])
        yield admits, lambda: [note["refused"] for note in far.notes(path=path)]
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize(("status", "vouches"), [(400, True), (403, True), (429, False), (500, False)])
async def test_callers_at_once_and_later_share_one_probe(far, status, vouches):
    verdicts = []

    async def visit(number):
        verdicts.append(await admits(f"user-{number}"))

    async with gate_before(far, f"/locked/{status}/mcp") as (admits, refused):
        async with anyio.create_task_group() as callers:
            for number in range(4):
                callers.start_soon(visit, number)
        await visit(4)
    assert (verdicts, len(set(refused()))) == ([vouches] * 5, 1)


async def test_a_stranger_causes_one_failed_login_and_no_probe(far):
    async with gate_before(far, "/locked/stranger/mcp") as (admits, refused):
        assert not await admits("wrong")
    assert refused() == ["wrong"]


async def test_trust_in_an_upstream_runs_out(far, monkeypatch):
    monkeypatch.setattr(access, "TRUST_LIFE", 0)
    async with gate_before(far, "/locked/again/mcp") as (admits, refused):
        assert [await admits("user-1"), await admits("user-1")] == [True, True]
    assert len(refused()) == 2


async def test_an_upstreams_errors_hide_the_gateways_credential_and_keep_to_the_size_limit(gateway):
    hidden = "[redacted] lacks a scope."
    async with gateway.client("keyed") as client:
        result = await client.call_tool("fail", {"note": "0"})
        assert (said(result), result.structured_content) == (hidden, {"why": hidden})
        with pytest.raises(MCPError) as raised:
            await client.call_tool("reject", {"note": "0"})
        assert (raised.value.code, raised.value.message, raised.value.data) == (-32050, hidden, {"key": ["[redacted]"]})
        for tool in ("fail", "reject"):
            assert "the limit is 10,000" in said(await client.call_tool(tool, {"note": "20000"}))


async def test_a_revoked_credential_stops_working(gateway, far):
    token = f"user-{uuid.uuid4().hex}"
    async with gateway.client("own", token=token) as client:
        assert not (await client.call_tool("whoami")).is_error
        far.release(f"{token}.revoked")
        assert "own answered 401" in said(await client.call_tool("whoami"))
    assert gateway.initialize("own", token=token).status_code == 401


def test_a_session_belongs_to_the_credential_that_opened_it(gateway):
    session = {"Mcp-Session-Id": gateway.initialize("own", token="user-one").headers["mcp-session-id"]}
    gateway.post("own", "notifications/initialized", token="user-one", headers=session)
    assert gateway.post("own", "tools/list", token="user-two", headers=session).status_code == 404
    assert answer(gateway.post("own", "tools/list", token="user-one", headers=session))["result"]["tools"]


@pytest.mark.parametrize("name", ["own", "own_old"])
async def test_callers_under_load_never_see_each_others_identity_or_results(gateway, name):
    results = []

    async def worker(client, user, number):
        for turn in range(10):
            note = f"{name} {user} {number} {turn}"
            results.append((user, note, (await client.call_tool("whoami", {"note": note})).structured_content))

    async def caller(user, mode):
        async with gateway.client(name, f"user-{user}", mode) as client, anyio.create_task_group() as workers:
            for number in range(5):
                workers.start_soon(worker, client, user, f"{mode}{number}")

    async with anyio.create_task_group() as callers:
        for mode in ("auto", "legacy", "sse"):
            for user in ("north", "south"):
                callers.start_soon(caller, user, mode)

    assert len(results) == 300
    assert [(user, note, seen) for user, note, seen in results if (seen["user"], seen["note"]) != (user, note)] == []
    order = [user for user, _, _ in results]
    assert order not in (sorted(order), sorted(order, reverse=True)), "the callers must overlap"
    if name == "own_old":
        sessions = {(user, seen["session"]) for user, _, seen in results}
        assert len(sessions) == len({session for _, session in sessions}) == 2
    ended = [
        event for event in gateway.events(domain=name, status="completed") if name in event["input"].get("note", "")
    ]
    assert len(ended) == 300
    assert all(event["output"]["note"] == event["input"]["note"] for event in ended)
    assert "user-north" not in gateway.trace.read_text()


async def test_the_sessions_that_are_kept_are_bounded(far, monkeypatch):
    monkeypatch.setattr(upstreams, "MAX_CREDENTIALS", 2)
    settings = GatewaySettings("own", forward="Authorization")
    async with anyio.create_task_group() as tasks:
        upstream = upstreams.McpUpstream(settings, Remote(f"{far.url}/locked/old/mcp", "streamable_http"), tasks)

        async def session_of(user):
            result = await Relay(settings, upstream, frozenset()).call(
                "whoami", {}, Caller(f"Bearer {user}", write=[].append)
            )
            return result.structured_content["session"]

        first, second = await session_of("user-1"), await session_of("user-2")
        assert [await upstream.accepts(f"Bearer wrong-{number}") for number in range(3)] == [False] * 3
        assert await session_of("user-1") == first
        await session_of("user-3")
        assert (await session_of("user-1") == first, await session_of("user-2") == second) == (True, False)
        tasks.cancel_scope.cancel()
