"""`expose` and `build_public_spec`, on a real uvicorn."""

import asyncio
import copy
import enum
import os
import socket
import threading
from datetime import date
from typing import Annotated

import pytest
import requests
from fastapi import APIRouter, BackgroundTasks, Body, Depends, FastAPI, Header, HTTPException, Query, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import APIKeyHeader, HTTPBasic
from pydantic import BaseModel, Field, SecretStr, field_validator

from wxokit import ToolError, coerce_list, observable_tool, service, write_audit
from wxokit.backend import Approver, build_public_spec, expose, strangers
from wxokit.openapi import convert

TOKEN = "the-agents-token"
RELEASE = threading.Event()


class Run(BaseModel):
    case_id: str
    company: int = Field(gt=0)
    profiles: list[str] = []
    phrase: SecretStr | None = None


class Node(BaseModel):
    children: list["Node"] = []


class Report(enum.StrEnum):
    DAILY = "daily"
    EXPORT = "export"


def own_key(key: Annotated[str, Security(APIKeyHeader(name="X-Own-Key"))]):
    if key not in (TOKEN, "own"):
        raise HTTPException(403, "Not ours")


def make_app():
    app, api = FastAPI(), APIRouter()

    @api.post("/cases/run")
    def run_case(run: Run, x_orchestrate_token: Annotated[str, Header()]):
        write_audit(run.case_id, "tool.run_case.started", run.model_dump(exclude_unset=True))
        write_audit(run.case_id, "company.read", {"used": x_orchestrate_token})
        return {"company": run.company, "profiles": run.profiles, "link": "https://files.example.com/a?sig=abc123"}

    @api.post("/cases/{case_id:path}/approve")
    async def approve_case(case_id: str, tasks: BackgroundTasks):
        tasks.add_task(RELEASE.set)
        if case_id == "crash":
            raise RuntimeError("Internal detail")
        if case_id == "closed":
            raise ToolError("That case is closed.")
        return case_id

    @api.get("/reports/export")
    def export():
        return "private"

    @api.get("/reports/{report}")
    def get_report(report: Report):
        return report

    @api.get("/days/{day}/{n}")
    def search(
        day: date,
        n: int,
        ids: Annotated[list[int], Query()] = (),
        names: Annotated[list[str], Query()] = (),
        on: bool = True,
        after: int | None = None,
    ):
        return {"day": day, "n": n, "ids": ids, "names": names, "on": on, "after": after}

    @api.put("/tree", dependencies=[Depends(own_key)])
    def plant(tree: Node):
        return tree

    @api.get("/stream")
    def stream():
        async def chunks():
            yield b"first"
            await asyncio.to_thread(RELEASE.wait, 30)
            yield b" second"

        return StreamingResponse(chunks(), media_type="text/event-stream")

    @api.post("/admin/purge")
    def purge(x_orchestrate_token: Annotated[str, Header()]):
        return "purged"

    app.include_router(api, prefix="/api/v1")
    return app


PUBLIC = ["run_case", "POST /api/v1/cases/{case_id}/approve", "get_report", "search", "plant", "stream"]


@pytest.fixture(scope="module")
def url(serve):
    app = make_app()
    expose(app, PUBLIC, domain="cases")
    app.add_middleware(GZipMiddleware, minimum_size=1)
    app.get("/later")(lambda: "later")
    with serve(app) as url:
        yield url


@pytest.fixture
def send(url, events):
    os.environ["WXOKIT_AGENT_TOKEN"] = TOKEN + "\n"
    RELEASE.clear()

    def send(method, path, headers=None, **options):
        headers = {"X-Orchestrate-Token": TOKEN} if headers is None else headers
        return requests.request(method, f"{url}/api/v1{path}", headers=headers, timeout=30, **options)

    return send


@pytest.fixture
def spec(send):
    return send("GET", "/orchestrate-tools-spec.json", {}).json()


RUN = {"case_id": "C-7", "company": 21}


def test_tools_are_named_after_their_handlers_and_writes_are_writes(spec, imported):
    assert {name: tool["permission"] for name, tool in imported(spec).items()} == {
        **dict.fromkeys(["run_case", "approve_case", "plant"], "read_write"),
        **dict.fromkeys(["get_report", "search", "stream"], "read_only"),
    }


@pytest.mark.parametrize("suffix", [None, "", "/api/v1"])
def test_the_prefix_is_there_once(spec, url, imported, suffix):
    binding = imported(spec if suffix is None else convert(spec, None, url + suffix).spec)["run_case"]["binding"][
        "openapi"
    ]
    address = binding["servers"][0] + binding["http_path"]
    assert requests.post(address, json=RUN, headers={"X-Orchestrate-Token": TOKEN}, timeout=30).status_code == 200


def test_a_credential_header_is_a_scheme_and_no_argument(spec, imported):
    tools = imported(spec)
    assert list(tools["run_case"]["input_schema"]["properties"]) == ["__requestBody__"]
    schemes = {
        name: [each["name"].lower() for each in tool["binding"]["openapi"]["security"]] for name, tool in tools.items()
    }
    assert schemes == dict.fromkeys(tools, ["x-orchestrate-token"]) | {"plant": ["x-own-key"]}  # noqa: RUF024


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    "headers", [{}, {"X-Orchestrate-Token": "invented"}, {"X-Orchestrate-Token": ""}, {"X-Orchestrate-Token": "ñ"}]
)
def test_the_token_is_verified(send, events, method, headers):
    assert send(method, "/reports/daily", headers).status_code == 401
    assert [event["status"] for event in events()] == ["started", "refused"]


@pytest.mark.parametrize("token", ["", " "])
def test_with_no_token_configured_nothing_is_served(send, token):
    os.environ["WXOKIT_AGENT_TOKEN"] = token
    answer = send("GET", "/reports/daily", {"X-Orchestrate-Token": ""})
    assert (answer.status_code, "WXOKIT_AGENT_TOKEN" in answer.text) == (503, True)


def test_the_agents_token_opens_only_public_operations(send, events, url):
    assert send("POST", "/admin/purge").status_code == 403
    assert send("GET", "/reports/export").status_code == 403
    assert send("GET", "/reports/export", {"Authorization": f"Bearer {TOKEN}"}).status_code == 403
    assert send("POST", "/admin/purge", {"X-Orchestrate-Token": "an administrator's"}).json() == "purged"
    assert send("GET", "/reports/export", {}).json() == "private"
    assert "/later" in requests.get(f"{url}/openapi.json", timeout=30).json()["paths"]
    assert events() == []


def test_a_repair_cannot_lead_to_a_private_route(send):
    assert send("GET", "/reports/DAILY").json() == "daily"
    assert "another operation" in send("GET", "/reports/EXPORT").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Own-Key": TOKEN}, 200),
        ({"X-Own-Key": "own", "X-Orchestrate-Token": TOKEN}, 200),
        ({"X-Own-Key": "other", "X-Orchestrate-Token": TOKEN}, 403),
        ({"X-Own-Key": "own"}, 401),
    ],
)
def test_the_apps_own_auth_holds_too(send, headers, status):
    assert send("PUT", "/tree", headers, json={}).status_code == status


def test_a_body_is_repaired_and_traced_as_a_python_tools_arguments_are(send, events):
    @observable_tool
    def run_case(case_id: str, company: int, profiles: list[str], phrase: SecretStr):
        """Run."""

    sent = {"case_id": "C-7", "company": "21", "profiles": "['a', 7]", "phrase": "open sesame"}
    run_case(**sent)
    assert send("POST", "/cases/run", json=sent).json()["profiles"] == ["a", "7"]
    python, _, started, audit, completed = events()
    assert [started[key] for key in ("input", "repairs", "case_id")] == [
        python[key] for key in ("input", "repairs", "case_id")
    ]
    assert (started["kind"], started["domain"], audit["parent_id"]) == ("openapi", "cases", started["span_id"])
    assert completed["output"]["link"] == "https://files.example.com/a?sig=[redacted]"
    assert TOKEN not in events.text()


def test_queries_and_paths_are_repaired(send, events):
    answer = send(
        "GET",
        "/days/17 August 2026/2,450,000",
        params={"ids": "[1, 2]", "names": "Smith, John", "on": "no", "after": "null"},
    )
    assert answer.json() == {
        "day": "2026-08-17",
        "n": 2450000,
        "ids": [1, 2],
        "names": ["Smith, John"],
        "on": False,
        "after": None,
    }
    assert {each["path"] for each in events()[0]["repairs"]} == {"day", "n", "ids", "on", "after"}
    assert send("GET", "/days/2026-08-17/5?ids=1&ids=2&names=a&on=null").json()["on"] is True
    assert events()[2]["input"] == {"day": "2026-08-17", "n": 5, "ids": [1, 2], "names": ["a"]}
    assert [each["rule"] for each in events()[2]["repairs"]] == ["null-for-default"]


@pytest.mark.parametrize(
    ("path", "options", "status", "message"),
    [
        ("/cases/run", {"json": RUN | {"company": "15.000"}}, 422, "thousands or decimals"),
        ("/cases/run", {"json": RUN | {"company": 0}}, 422, "greater than 0"),
        ("/cases/run", {"json": RUN | {"profile": []}}, 422, "Did you mean profiles?"),
        ("/cases/run", {}, 422, "Field required"),
        ("/cases/run", {"data": '{"case_id": "C'}, 422, "is not JSON"),
        ("/cases/run", {"data": "[" * 100_000}, 422, "is not JSON"),
        ("/cases/run", {"data": "[" * 70 + "]" * 70}, 422, "64 levels"),
        ("/cases/run", {"data": iter([b" " * 10**6] * 11)}, 413, "larger than 10 MB"),
        ("/cases/a%2F..%2Fb/approve", {}, 422, "no `..`"),
        ("/cases/a%2F..;x%2Fb/approve", {}, 422, "no `..`"),
        ("/days/2026-08-17/15.000", {}, 422, "thousands or decimals"),
        ("/days/2026-08-17/1?ids=1&ids=2.000", {}, 422, "ids[1] cannot be"),
    ],
)
def test_a_refusal_is_an_event(send, events, path, options, status, message):
    answer = send("GET" if "days" in path else "POST", path, **options)
    assert (answer.status_code, message in answer.text) == (status, True)
    assert [event["status"] for event in events()] == ["started", "refused"]
    assert message in events()[1]["error"]["message"]


@pytest.mark.parametrize("case_id", ["2024/001", "2024%2F001"])
def test_a_case_id_may_hold_a_slash(send, events, case_id):
    assert send("POST", f"/cases/{case_id}/approve").json() == "2024/001"
    assert events()[-1]["case_id"] == "2024/001"
    assert RELEASE.wait(30)


@pytest.mark.parametrize(
    ("case_id", "status", "text", "error"),
    [
        ("crash", 500, "Internal Server Error", "RuntimeError"),
        ("closed", 400, '{"detail": "That case is closed."}', "ToolError"),
    ],
)
def test_a_failure_is_an_event(send, events, case_id, status, text, error):
    answer = send("POST", f"/cases/{case_id}/approve")
    assert (answer.status_code, answer.text) == (status, text)
    assert [event["error"] and event["error"]["type"] for event in events()] == [None, error]


def test_a_stream_is_not_held_back(send, events):
    with send("GET", "/stream", stream=True) as answer:
        chunks = answer.iter_content(None)
        assert (next(chunks), len(events())) == (b"first", 1)
        RELEASE.set()
        assert b"".join(chunks) == b" second"
    assert events()[-1]["output"] == "first second"


def test_a_request_that_is_cut_off_ends_its_trace(send, url, events):
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
        headers = f"Host: a\r\nX-Orchestrate-Token: {TOKEN}\r\nContent-Length: 9"
        connection.sendall(f"POST /api/v1/cases/run HTTP/1.1\r\n{headers}\r\n\r\n{{".encode())
    for _ in range(3_000):
        if len(events()) == 2 or RELEASE.wait(0.01):
            break
    assert [event["status"] for event in events()] == ["started", "failed"]


def test_a_python_tools_trace_goes_on_in_the_backend(send, url, connect, events):
    connect("cases", "api_key_auth", url=url, api_key=TOKEN, name="X-Orchestrate-Token")
    observable_tool(name="outer", description="Call.")(lambda: service("cases").get("/api/v1/reports/daily"))()
    outer, inner, *_ = events()
    assert (inner["trace_id"], inner["parent_id"]) == (outer["trace_id"], outer["span_id"])


def test_tokens_header_and_spec_path_can_be_given(serve, imported, events):
    app = FastAPI(servers=[{"url": "/edge"}])
    app.get("/{anything:path}", dependencies=[Depends(HTTPBasic(auto_error=False))], operation_id="read")(
        lambda anything: 1
    )
    expose(app, ["read"], token=["old", "new"], header="Authorization", spec_path="/spec.json")
    with serve(app) as url:
        statuses = [
            requests.get(f"{url}/a", headers={"Authorization": f"Bearer {each}"}, timeout=30).status_code
            for each in ("old", "new", "x")
        ]
        binding = imported(requests.get(f"{url}/spec.json", timeout=30).json())["read"]["binding"]["openapi"]
    assert statuses == [200, 200, 401]
    assert (binding["servers"], binding["security"]) == ([f"{url}/edge"], [{"type": "http", "scheme": "bearer"}])


def test_the_apps_own_spec_is_untouched_and_its_security_kept(imported):
    app = make_app()
    before = copy.deepcopy(app.openapi())
    public = build_public_spec(app, {"plant"})
    assert public["paths"]["/api/v1/tree"]["put"]["security"] == [{"APIKeyHeader": []}]
    assert (
        imported(public)["plant"]["input_schema"]["properties"]["__requestBody__"]["properties"]["children"]["items"][
            "title"
        ]
        == "Node"
    )
    expose(app, PUBLIC)
    assert app.openapi() == before


def test_what_a_hand_written_spec_holds_is_served_whole(serve, imported):
    app = FastAPI()
    app.get("/things/{id}")(lambda id: id)
    key, thing = {"type": "apiKey", "in": "header", "name": "X-Key"}, {"$ref": "#/components/schemas/Thing"}
    components = {
        "securitySchemes": {"key": key},
        "parameters": {
            "Id": {"name": "id", "in": "path", "schema": {"$ref": "#/components/schemas/Thing/properties/id"}}
        },
        "responses": {"Thing": {"description": "It", "content": {"application/json": {"schema": thing}}}},
        "schemas": {
            "Thing": {"properties": {"id": {"type": "integer"}}},
            "Node": {"items": {"$ref": "#/components/schemas/Node"}},
        },
    }
    item = {
        "parameters": [{"$ref": "#/components/parameters/Id"}],
        "get": {"responses": {"2XX": {"$ref": "#/components/responses/Thing"}}},
    }
    app.openapi = lambda: {
        "openapi": "3.1.0",
        "paths": {"/things/{id}": item},
        "components": components,
        "security": [{"key": []}],
    }
    expose(app, ["get /things/{id}/"])
    with serve(app) as url:
        (tool,) = imported(requests.get(f"{url}/api/v1/orchestrate-tools-spec.json", timeout=30).json()).values()
    assert tool["binding"]["openapi"]["security"] == [key]
    assert tool["input_schema"]["properties"]["path_id"]["type"] == "integer"
    assert list(tool["output_schema"]["properties"]) == ["id"]


@pytest.mark.parametrize(
    ("public", "message"),
    [
        (["POST /api/v1/case/run"], "closest is 'POST /api/v1/cases/run'"),
        (["POST /api/v1/cases/{id}/approve"], "closest is 'POST /api/v1/cases/{case_id}/approve'"),
        ([], "No operation was chosen"),
        (None, "No operation was chosen"),
    ],
)
def test_an_allowlist_that_cannot_be_met_stops_the_app(public, message):
    with pytest.raises(ValueError, match=message):
        expose(make_app(), public)


class Full(BaseModel):
    id: int


class Partial(Full):
    amount: int = Field(gt=0)


@pytest.fixture(scope="module")
def crowded(serve):
    """An app whose routes overlap, with its own error shape and a middleware that reads the route."""
    app, early = FastAPI(), APIRouter()
    app.include_router(early)
    app.get("/c/{id:int}")(lambda id: "private")
    app.get("/c/{id}", operation_id="read")(lambda id, dry_run=False: "public")
    app.post("/c/{id}", operation_id="touch")(lambda id: "touched")
    app.post("/c/{id}/approve", operation_id="approve")(lambda id: "approved")
    app.get("/admin")(lambda: "private")
    app.get("/api/v1/orchestrate-tools-spec.json", dependencies=[Depends(HTTPBasic())])(lambda: "own")

    @app.post("/refund")
    def refund(what: Partial | Full, n: Annotated[int, Query(gt=0)] = 1):
        if what.id == 0:
            raise HTTPException(422, {"code": "OUT_OF_STOCK"})
        return type(what).__name__

    expose(app, ["read", "touch", "approve", "refund"], token=[None, TOKEN])
    early.get("/c/purge")(lambda: "private")
    app.add_exception_handler(RequestValidationError, lambda request, error: JSONResponse("own shape", 400))

    @app.middleware("http")
    async def metrics(request, call_next):
        response = await call_next(request)
        response.headers["Route"] = request.scope["route"].path if "refund" in request.url.path else ""
        return response

    with serve(app) as url:
        yield url


@pytest.mark.parametrize(
    ("request_line", "body", "status", "ending"),
    [
        ("GET /c/a", None, 200, "completed"),
        ("GET /c/1", None, 403, None),
        ("GET /c/purge", None, 403, None),
        ("GET /c/a?dryrun=true", None, 400, "refused"),
        ("POST /c/5%2Fapprove", None, 400, "refused"),
        ("POST /refund?n=1.0", {"id": "7", "amount": 5}, 200, "completed"),
        ("POST /refund", {"id": 7, "amount": -5}, 400, "refused"),
        ("POST /refund?n=0", {"id": 7}, 400, "refused"),
        ("POST /refund", {"id": 0}, 422, "failed"),
    ],
)
def test_a_crowded_app(crowded, events, request_line, body, status, ending):
    method, path = request_line.split()
    answer = requests.request(method, crowded + path, json=body, headers={"X-Orchestrate-Token": TOKEN}, timeout=30)
    assert answer.status_code == status
    assert [event["status"] for event in events()] == (["started", ending] if ending else [])


def test_private_routes_refuse_the_token_wherever_it_is_and_keep_their_own_auth(crowded):
    assert requests.get(f"{crowded}/admin", headers={"X-Any": TOKEN}, timeout=30).status_code == 403
    assert requests.get(f"{crowded}/admin", params={"key": TOKEN}, timeout=30).status_code == 403
    assert requests.get(f"{crowded}/c/1", timeout=30).json() == "private"
    assert requests.get(f"{crowded}/api/v1/orchestrate-tools-spec.json", timeout=30).status_code == 401


def test_the_field_validators_refuse_with_a_422_in_an_app_that_is_not_exposed(serve):
    class Order(BaseModel):
        lines: list[Full]
        _lines = field_validator("lines", mode="before")(coerce_list)

    app = FastAPI()

    @app.post("/orders")
    def order(order: Order): ...

    with serve(app) as url:
        answer = requests.post(f"{url}/orders", json={"lines": "[{}]"}, timeout=30)
    assert (answer.status_code, "[0].id is missing" in answer.text) == (422, True)


def test_a_body_that_is_one_secret_is_redacted(serve, events):
    app = FastAPI()

    @app.put("/password")
    def set_password(password: Annotated[str, Body()]): ...

    expose(app, ["set_password"], token=TOKEN)
    with serve(app) as url:
        requests.put(f"{url}/password", json="hunter", headers={"X-Orchestrate-Token": TOKEN}, timeout=30)
    assert (events()[-1]["status"], events()[-1]["input"]) == ("completed", {"body": "[redacted]"})


@pytest.fixture(scope="module")
def doors(serve):
    """One handler that is public at /v1, and can be reached in many other ways."""
    app, api, inner, exposed = FastAPI(), APIRouter(), FastAPI(), FastAPI()

    @api.post("/pay/{id}")
    def pay(id: int):
        return "paid"

    app.post("/v2/pay/0")(lambda: "another handler")
    inner.post("/pay/0")(lambda: "another handler")
    for prefix in ("/v1", "/v2", "/internal/old"):
        app.include_router(api, prefix=prefix)
    app.include_router(api, prefix="/logged", dependencies=[Depends(lambda: None)])
    app.include_router(api, prefix="/staff", dependencies=[Depends(own_key)])
    app.put("/v1/pay/{id}", include_in_schema=False)(pay)
    for name, mounted in {"inner": inner, "exposed": exposed}.items():
        mounted.include_router(api)
        app.mount(f"/{name}", mounted)
    expose(exposed, ["pay"], token="the-other-token")
    expose(app, ["POST /v1/pay/{id}"], token=TOKEN, own_auth="/internal/*")
    app.get("/later/{id}")(pay)
    with serve(app) as url:
        yield url


@pytest.mark.parametrize(
    "request_line",
    ["POST /v2/pay/1", "POST /logged/pay/1", "PUT /v1/pay/1", "POST /inner/pay/1", "GET /later/1", "HEAD /later/1"],
)
@pytest.mark.parametrize("token", ["", TOKEN])
def test_other_routes_to_a_public_handler_are_closed(doors, request_line, token):
    method, path = request_line.split()
    answer = requests.request(method, doors + path, headers={"X-Orchestrate-Token": token}, timeout=30)
    assert answer.status_code == 403
    assert method == "HEAD" or "own_auth" in answer.text


@pytest.mark.parametrize(
    ("path", "headers", "answer"),
    [
        ("/v1/pay/1", {"X-Orchestrate-Token": TOKEN}, "paid"),
        ("/staff/pay/1", {"X-Own-Key": "own"}, "paid"),
        ("/staff/pay/1", {"X-Own-Key": "wrong"}, {"detail": "Not ours"}),
        ("/internal/old/pay/1", {}, "paid"),
        ("/exposed/pay/1", {"X-Orchestrate-Token": "the-other-token"}, "paid"),
        ("/v2/pay/0", {}, "another handler"),
        ("/inner/pay/0", {}, "another handler"),
    ],
)
def test_routes_with_their_own_auth_or_handler_stay_open(doors, events, path, headers, answer):
    assert requests.post(doors + path, headers=headers, timeout=30).json() == answer


def test_the_variable_holds_two_tokens_while_one_replaces_the_other(send):
    def status(token):
        return send("GET", "/reports/daily", {"X-Orchestrate-Token": token}).status_code

    os.environ["WXOKIT_AGENT_TOKEN"] = f"{TOKEN}, the-agents-next-token"
    assert [status(token) for token in (TOKEN, "the-agents-next-token", "")] == [200, 200, 401]
    os.environ["WXOKIT_AGENT_TOKEN"] = f"x,{TOKEN}"
    assert [status(token) for token in (f"x,{TOKEN}", TOKEN, "x")] == [200, 401, 401]


def test_strangers_cannot_fill_the_trace(serve, events, caplog, monkeypatch):
    os.environ["WXOKIT_APPROVERS"] = "approver=an-approvers-own-token"
    app = FastAPI()
    app.post("/read", operation_id="read")(lambda: "read")

    @app.post("/approve")
    def approve(approver: Approver):
        return approver.name

    def post(path, token):
        return requests.post(url + path, headers={"X-Orchestrate-Token": token}, timeout=30).status_code

    def endings():
        return [each["status"] for each in events() if each["status"] != "started"]

    expose(app, ["*"], token=TOKEN)
    monkeypatch.setattr(strangers, "monotonic", lambda: now)
    now = 0
    with serve(app) as url:
        assert [post(path, "a guess") for path in ["/read", "/approve"] * 15] == [401] * 30
        assert (endings(), caplog.text.count("had no valid token")) == (["refused"] * 20, 1)
        now = 59
        assert [post("/read", "a guess"), post("/read", TOKEN), post("/approve", TOKEN)] == [401, 200, 403]
        assert endings()[20:] == ["completed", "refused"]
        now = 60
        assert (post("/read", "a guess"), endings()[22:]) == (401, ["refused"])


@pytest.mark.parametrize(
    ("token", "variable", "warning"),
    [
        (None, "changeme", "can be guessed"),
        ([TOKEN, "changeme"], "", "can be guessed"),
        (None, f"changeme,{TOKEN}", "is read as one token"),
        (None, f"{TOKEN},{TOKEN}2", None),
        (None, "", None),
    ],
)
def test_a_short_token_is_warned_of_at_start_up(serve, caplog, token, variable, warning):
    os.environ["WXOKIT_AGENT_TOKEN"] = variable
    app = FastAPI()
    app.get("/read", operation_id="read")(lambda: "read")
    expose(app, ["*"], token=token)
    with serve(app) as url:
        assert requests.get(f"{url}/openapi.json", timeout=30).ok
    said = [each.message for each in caplog.records if each.name == "wxokit.backend"]
    assert [warning in each and "changeme" not in each for each in said] == [True] * bool(warning)


def test_behind_a_tls_proxy_the_spec_names_https(send):
    # Two proxies' word, which uvicorn itself passes over, as it does that of any proxy on another machine.
    headers = {"Host": "cases.example.com", "X-Forwarded-Proto": "https, http"}
    spec = send("GET", "/orchestrate-tools-spec.json", headers).json()
    assert spec["servers"] == [{"url": "https://cases.example.com"}]
