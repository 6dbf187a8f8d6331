"""Who may read, decide and write."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from fastapi import FastAPI

from wxokit.backend.runs import open_runs
from wxokit.runtime.collector import MAX_BYTES, MAX_EVENTS
from wxokit.store import open_store
from wxokit.timeline import sessions
from wxokit.timeline.app import create_timeline
from wxokit.timeline.people import AccessError, People

READER, APPROVER, AGENT, WRITER = (f"the-token-of-the-{who}" for who in ("reader", "approver", "agent", "writer"))
BEARER = {"Authorization": f"Bearer {WRITER}"}
PAGES = ("", "calls", "tools", "runs", "case?id=C-1", f"trace?id={'a' * 32}")


@pytest.fixture(autouse=True)
def _tokens(_own_environment):
    os.environ.update(WXOKIT_UI_TOKEN=READER, WXOKIT_AGENT_TOKEN=AGENT, WXOKIT_TRACE_TOKEN=WRITER)
    os.environ["WXOKIT_APPROVERS"] = f"reviewer={APPROVER}, agent={AGENT},\nwriter={WRITER}"


@pytest.fixture
def store(tmp_path, make_event):
    with open_store(str(tmp_path / "events.db")) as store:
        store.append([make_event(case_id="C-1", trace_id="a" * 32, tool="private_tool")])
        yield store


@pytest.fixture
def client(serve, store):
    """Of a timeline that is mounted in another app."""
    app, runs = FastAPI(), open_runs(store.url)
    app.mount("/ops/timeline", create_timeline(store, runs=runs, hosts=["timeline.example.com"]))
    with serve(app) as url, httpx.Client(base_url=f"{url}/ops/timeline/", timeout=30) as client:
        yield client
    runs.close()


def sign_in(client, token):
    """Gives the session's CSRF token."""
    return re.search(r'name="csrf" value="(\w+)"', client.get(f"?token={token}", follow_redirects=True).text)[1]


def lines(events):
    return "\n".join(map(json.dumps, events))


@pytest.mark.parametrize("token", ["", "wrong", "ñ" * 20, AGENT, WRITER])
def test_only_a_persons_token_opens_a_page(client, token):
    answers = [client.post("sign-in", data={"token": token}), client.get("", params={"token": token})]
    answers += [client.get(page, headers={"Authorization": f"Bearer {token}".strip().encode()}) for page in PAGES]
    assert {answer.status_code for answer in answers} == {401}
    assert not client.cookies
    assert not any("private_tool" in answer.text for answer in answers)


def test_the_start_url_trades_its_token_for_a_cookie(client):
    answer = client.get("case", params={"id": "2024/001", "token": READER})
    assert answer.headers["location"] == "/ops/timeline/case?id=2024%2F001"
    assert re.fullmatch(
        r"\w+=[\w.-]+; HttpOnly; Max-Age=43200; Path=/ops/timeline/; SameSite=lax", answer.headers["set-cookie"]
    )
    assert READER not in answer.headers["set-cookie"]
    for page in map(client.get, PAGES):
        assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert all(
            url.startswith(("/ops/timeline/", "#")) for url in re.findall(r'(?:href|src|action)="(.*?)"', page.text)
        )


def test_a_session_ends(client, monkeypatch):
    assert client.post("sign-out", data={"csrf": sign_in(client, READER)}).status_code == 303
    assert client.get("").status_code == 401
    people = People({"reviewer": APPROVER})
    cookie = sessions.Sessions(people, None).open(APPROVER)
    assert sessions.Sessions(people, None).visitor(cookie).approver == "reviewer"
    assert sessions.Sessions(people, None).visitor("9" + cookie) is None
    assert sessions.Sessions(People({"reviewer": APPROVER + "2"}), None).visitor(cookie) is None
    monkeypatch.setattr(sessions.time, "time", lambda: 1e10)
    assert sessions.Sessions(people, None).visitor(cookie) is None


def test_signing_in_leads_nowhere_else(client):
    for back in ("//example.com", "https://example.com/?", "../x"):
        assert client.post("sign-in", data={"token": READER, "back": back}).headers["location"] == "/ops/timeline/"


def test_the_host_is_checked(client):
    hosts = {"timeline.example.com": 401, "LOCALHOST:1": 401, "[::1]:80": 401, "other.example": 400, "localhost@a": 400}
    assert {host: client.get("", headers={"Host": host}).status_code for host in hosts} == hosts


def test_deciding_takes_an_approver_and_their_own_form(client):
    def act(csrf, headers=None, **fields):
        return client.post("act", data={"csrf": csrf, "action": "approve", "run": "none"} | fields, headers=headers)

    assert act("").status_code == 403
    readers = sign_in(client, READER)
    assert "signed in to read" in act(readers).text
    own = sign_in(client, APPROVER)
    refused = [act(""), act(readers), act(own, {"Sec-Fetch-Site": "same-site"})]
    assert [answer.status_code for answer in refused] == [403] * 3
    assert [act(own, comment="x" * size).status_code for size in (1_001, 60_000)] == [400, 413]
    assert "There is no such run" in act(own).text


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"WXOKIT_APPROVERS": "hunter2-hunter2-hunter2"}, "entry 1 is not NAME=TOKEN"),
        ({"WXOKIT_APPROVERS": "a=hunter2"}, "16 to 500"),
        ({"WXOKIT_APPROVERS": f"a={APPROVER},b={APPROVER}"}, "shares a token"),
        ({"WXOKIT_APPROVERS": f"a={APPROVER},a={APPROVER}2"}, "repeats a name"),
        ({"WXOKIT_APPROVERS": "", "WXOKIT_UI_TOKEN": AGENT}, "Nobody could sign in"),
        ({"WXOKIT_UI_TOKEN": APPROVER}, "every reader could approve"),
        ({"WXOKIT_TRACE_TOKEN": "hunter2"}, "WXOKIT_TRACE_TOKEN must be"),
    ],
)
def test_tokens_that_are_set_up_wrongly_stop_the_start(store, variables, message):
    os.environ.update(variables)
    with pytest.raises(AccessError, match=message) as caught:
        create_timeline(store)
    assert "hunter2" not in str(caught.value)


def test_a_programs_token_names_nobody():
    assert [People().name_of(token) for token in (APPROVER, APPROVER.encode(), AGENT, WRITER, "")] == [
        *["reviewer"] * 2,
        *[None] * 3,
    ]
    assert People(barred=[APPROVER.encode()]).name_of(APPROVER) is None


def test_the_collector_takes_only_its_own_token(client, store, make_event):
    body = lines([event := make_event(case_id="2024/001", later_field=1)])
    sign_in(client, APPROVER)
    for token in ("", "x", READER, APPROVER, AGENT):
        assert (
            client.post("events", content=body, headers={"Authorization": f"Bearer {token}".strip()}).status_code == 401
        )
    assert store.find("2024/001") == []
    assert [client.post("events", content=body, headers=BEARER).status_code for _ in range(2)] == [204, 204]
    assert store.find("2024/001") == [event]


def test_text_is_found_however_its_sender_escaped_it(client, make_event):
    client.post("events", content=lines([make_event(case_id="año-1")]), headers=BEARER)
    sign_in(client, READER)
    assert "año-1" in client.get("calls", params={"q": "año"}).text


def test_a_bad_batch_is_refused_whole(client, store, make_event):
    good = make_event(case_id="C-2")
    changes = [{"v": 2}, {"id": "x"}, {"ts": "2027-02-31T09:00:00.000000Z"}, {"repairs": [1]}, {"status": None}]
    changes += [{"duration_ms": 1e300}, {"output": float("nan")}, {"output": "\ud800"}, {"error": {"type": 1}}]
    for bad in [*(json.dumps(good | change) for change in changes), "[]", "{", "[" * 100_000]:
        answer = client.post("events", content=f"{lines([good])}\n{bad}", headers=BEARER)
        assert (answer.status_code, answer.json()["detail"][:7]) == (422, "Line 2 "), bad
    for large in (lines([good] * (MAX_EVENTS + 1)), b" " * (MAX_BYTES + 1), iter([b" " * (MAX_BYTES + 1)])):
        assert client.post("events", content=large, headers=BEARER).status_code == 413
    assert store.find("C-2") == []


def test_a_broken_database_is_never_acknowledged(client, store, make_event):
    sign_in(client, READER)
    with store.transaction() as connection:
        connection.exec_driver_sql("DROP TABLE wxokit_events")
    assert client.post("events", content=lines([make_event()]), headers=BEARER).status_code == 503
    assert client.get("").status_code == 503


def test_no_acknowledged_batch_is_lost_to_kill_9(start_ui, database_url, make_event):
    process, url = start_ui(WXOKIT_TRACE=database_url)
    acknowledged = []

    def send(_):
        with httpx.Client(base_url=url.partition("?")[0], timeout=30) as client, suppress(httpx.TransportError):
            while True:
                batch = [make_event(case_id="2024/001") for _ in range(20)]
                client.post("events", content=lines(batch), headers=BEARER).raise_for_status()
                acknowledged.extend(event["id"] for event in batch)
                if len(acknowledged) >= 600:
                    process.kill()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    with open_store(database_url) as store:
        kept = {event["id"] for event in store.case("2024/001")}
    assert len(acknowledged) >= 600
    assert kept >= set(acknowledged)
    assert len(kept) % 20 == 0


def test_the_collector_takes_two_tokens_while_one_replaces_the_other(serve, store, make_event):
    tokens = [WRITER, "the-writers-next-token", "the-token-of-the-gateway"]
    os.environ.update(WXOKIT_TRACE_TOKEN=",".join(tokens[:2]), WXOKIT_GATEWAY_TOKEN=tokens[2])
    with serve(create_timeline(store)) as url, httpx.Client(base_url=url, timeout=30) as client:
        answers = [
            client.post("events", content=lines([make_event()]), headers={"Authorization": f"Bearer {token}"})
            for token in tokens
        ]
    assert [answer.status_code for answer in answers] == [204, 204, 401]
    assert People(dict(zip("abc", tokens, strict=True))).tokens() == {}


def test_health_needs_no_token_and_no_known_host(client):
    assert client.get("health", headers={"Host": "pod-7"}).json() == {"status": "ok"}
