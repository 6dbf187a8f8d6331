import asyncio
import dataclasses
import inspect
import os
import socket
import traceback
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated

import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, PlainSerializer, SecretStr

from wxokit import ServiceError, ToolError, observable_tool, service

app = FastAPI()
SEEN = []
REPLIES = []


@app.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def anything(path: str, request: Request):
    """Records the path as uvicorn routes it, after decoding."""
    SEEN.append({"path": f"/{path}", "query": request.url.query, "body": await request.body(), **request.headers})
    reply = REPLIES.pop(0) if REPLIES else {"ok": True}
    return await reply() if inspect.iscoroutinefunction(reply) else reply


@pytest.fixture(scope="module")
def url(serve):
    with serve(app) as url:
        yield url


@pytest.fixture(autouse=True)
def _directory(url, connect, events):
    SEEN.clear()
    REPLIES.clear()
    connect("ad", "bearer_token", url=f"{url}/api/", token="s3cret-token")


def reset(username):
    return service("ad").post("/users/{username}/reset-password", path={"username": username})


@contextmanager
def failing(message):
    """An error with this message, and no address anywhere in what a traceback would print of it."""
    with pytest.raises(ServiceError) as caught:
        yield
    assert str(caught.value) == message
    assert "127.0.0.1" not in "".join(traceback.format_exception(caught.value, limit=0))


@pytest.mark.parametrize(
    "username",
    [
        *["jperez/../admin", "admin/disable?", "admin/disable#", "../admin/purge?", "..", ".", "", " ", None],
        *["%2e%2e", "a%2Fb", "%252e%252e", "..;", "a\\b", "a\nb", "/", True, ["a"], "\ud800"],
    ],
    ids=ascii,
)
def test_a_value_that_could_leave_its_segment_sends_nothing(username):
    with pytest.raises(ToolError, match=r"^username cannot"):
        reset(username)
    assert SEEN == []


@pytest.mark.parametrize("username", ["jperez", "a?b=1", "a#b", "a b", "ñandú", "a@b.c", "100%", "a..b", "{x}", 7])
def test_any_other_value_is_one_segment(username):
    assert reset(username) == {"ok": True}
    assert [each["path"] for each in SEEN] == [f"/api/users/{username}/reset-password"]


def test_a_path_placeholder_takes_several_segments_but_no_dots():
    service("ad").get("/cases/{id:path}", path={"id": "2024/001"})
    for value in ("2024/../x", "a//b", "/a"):
        with pytest.raises(ToolError, match=r"^id cannot"):
            service("ad").get("/cases/{id:path}", path={"id": value})
    assert [each["path"] for each in SEEN] == ["/api/cases/2024/001"]


@pytest.mark.parametrize("template", ["/users/a/../b", "/users/a?/reset", "/users//reset", "//other/x", "/users/{a}"])
def test_a_path_with_values_already_in_it_is_checked_too(template):
    with pytest.raises(ToolError, match="request path"):
        service("ad").post(template)
    assert SEEN == []


def test_queries_and_bodies():
    class Login(BaseModel):
        day: date
        phrase: SecretStr

    query = {"q": "a&b=c", "on": True, "none": None, "ids": [1, 2]}
    service("ad").put("/x", params=query, json=Login(day=date(2026, 1, 31), phrase="open"))
    service("ad").post("/x", data={"a": "1 2"})
    assert SEEN[0]["query"] == "q=a%26b%3Dc&on=true&ids=1&ids=2"
    assert [each["body"] for each in SEEN] == [b'{"day": "2026-01-31", "phrase": "open"}', b"a=1+2"]


def test_a_header_cannot_be_split():
    with pytest.raises(ToolError, match="X-Note header"):
        service("ad").get("/x", headers={"X-Note": "a\r\nX-Admin: 1"})
    assert SEEN == []


@pytest.mark.parametrize(
    ("scheme", "entries", "header", "value"),
    [
        ("basic_auth", {"username": "u", "password": "p"}, "authorization", "Basic dTpw"),
        ("bearer_token", {"token": "t"}, "authorization", "Bearer t"),
        ("oauth2", {"access_token": "t"}, "authorization", "Bearer t"),
        ("api_key_auth", {"api_key": "k"}, "x-api-key", "k"),
        ("api_key_auth", {"api_key": "k", "name": "Key"}, "key", "k"),
        ("key_value_creds", {"TOKEN": "t"}, "authorization", "Bearer t"),
    ],
)
def test_credentials(connect, url, scheme, entries, header, value):
    (Path(os.environ["HOME"]) / ".netrc").write_text("default login other password other\n")
    connect("crm", scheme, url=url, **entries)
    service("crm").get("/x")
    assert SEEN[0][header] == value


def test_missing_credentials_name_the_connection(connect):
    connect("half", "basic_auth", username="u")
    connect("nowhere", A="1")
    for app_id, lack in {"crm": "credentials", "half": "password", "nowhere": "usable URL"}.items():
        with pytest.raises(ToolError, match=f"Connection '{app_id}' has no {lack}"):
            service(app_id).get("/x")


def test_the_request_carries_the_calls_trace(events):
    observable_tool(name="t", description="T.")(lambda: reset("a"))()
    assert SEEN[0]["traceparent"] == "00-{trace_id}-{span_id}-01".format(**events()[0])


def test_cookies_are_not_carried_to_the_next_caller():
    REPLIES.append(Response(headers={"Set-Cookie": "session=1"}))
    assert reset("a") is None
    reset("b")
    assert "cookie" not in SEEN[1]


@pytest.mark.parametrize(
    ("body", "kind", "said"),
    [
        ('{"detail": "No user x. Try jperez."}', "application/json", "No user x. Try jperez"),
        ('{"code": 7, "hint": "Try jperez"}', "application/problem+json", '{"code": 7, "hint": "Try jperez"}'),
        ("Nothing at {url}/api/x or 127.0.0.1:99", "text/plain", "Nothing at [address hidden] or [address hidden]"),
        ("<html><style>a{}</style><h1>Not here</h1></html>", "text/html", "Not here"),
        ("Bad token s3cret-token", "application/json", "Bad token [redacted]"),
    ],
)
def test_an_error_keeps_the_message_and_hides_the_address(url, body, kind, said):
    REPLIES.append(Response(body.replace("{url}", url), 404, media_type=kind))
    with failing(f"ad answered 404: {said}."):
        reset("x")


@pytest.mark.parametrize(("method", "attempts"), [("GET", 3), ("PUT", 3), ("DELETE", 3), ("POST", 1), ("PATCH", 1)])
def test_only_idempotent_requests_are_retried(method, attempts):
    REPLIES.extend([Response(status_code=503, headers={"Retry-After": "0"})] * 3)
    with failing("ad answered 503."):
        service("ad").request(method, "/x")
    assert len(SEEN) == attempts


def test_a_retry_that_works_and_two_that_are_not_made():
    REPLIES.extend([Response(status_code=429), {"a": 1}])
    assert service("ad").get("/x") == {"a": 1}
    for reply in (Response(status_code=500), Response(status_code=429, headers={"Retry-After": "60"})):
        REPLIES.append(reply)
        with failing(f"ad answered {reply.status_code}."):
            service("ad").get("/x")
    assert len(SEEN) == 4


def test_a_redirect_is_not_followed():
    REPLIES.append(Response(status_code=307, headers={"Location": "/admin"}))
    with failing("ad answered 307, a redirect, which is not followed. Check the path and the connection."):
        reset("a")
    assert len(SEEN) == 1


async def silent():
    await asyncio.sleep(0.6)


async def dripping():
    async def drops():
        for _ in range(12):
            yield b"x"
            await asyncio.sleep(0.05)

    return StreamingResponse(drops())


@pytest.mark.parametrize("reply", [silent, dripping])
def test_a_slow_write_is_not_repeated_and_may_have_happened(reply):
    REPLIES.append(reply)
    with failing("ad did not answer within 0.2 s. The request may have been carried out: check before you repeat it."):
        service("ad", timeout=0.2).post("/x")
    assert len(SEEN) == 1


def test_a_service_that_is_down(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        connect("down", BASE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}")
        with failing("down could not be reached. Try again later."):
            service("down", retries=0).get("/x")


def test_answers_that_are_not_json():
    REPLIES.extend([Response("ñ", media_type="text/plain"), Response(b"\xff", media_type="image/png")])
    REPLIES.extend([Response('{"a": 1', media_type="application/json"), Response(b"x" * 10_000_001)])
    assert (reset("a"), reset("a")) == ("ñ", b"\xff")
    with failing("ad accepted the request, but its answer is not the application/json that it claims to be."):
        reset("a")
    with failing("ad answered with more than 10 MB. Ask for less."):
        reset("a")


def test_a_secret_name_in_an_error_does_not_cost_its_message():
    REPLIES.append(Response('{"errors": {"password": ["too short"]}}', 422, media_type="application/json"))
    with failing('ad answered 422: {"errors": {"password": ["too short"]}}.'):
        reset("a")


def test_bodies_are_written_as_their_types_say_with_secrets_whole():
    @dataclasses.dataclass
    class Login:
        phrase: SecretStr

    class Day(BaseModel):
        day: Annotated[date, PlainSerializer(lambda day: f"{day:%d/%m}", when_used="json")]

    service("ad").post("/x", json={date(2026, 1, 2): [Login(SecretStr("open")), Day(day=date(2026, 1, 2))]})
    assert SEEN[0]["body"] == b'{"2026-01-02": [{"phrase": "open"}, {"day": "02/01"}]}'


@pytest.mark.parametrize(
    ("kind", "content", "value"),
    [
        ("application/json; charset=iso-8859-1", b'"\xf1"', "ñ"),
        ("text/csv;", b"\xf1", b"\xf1"),
        ("application/pdf;charset=UTF-8", b"%PDF", b"%PDF"),
    ],
)
def test_a_success_in_any_encoding_is_returned(kind, content, value):
    REPLIES.append(Response(content, headers={"Content-Type": kind}))
    assert reset("a") == value
