"""A REST API behind the gateway."""

import json
import socket
import threading
from urllib.parse import parse_qsl

import anyio
import pytest
from harness import TOKEN, Gateway, eventually, said
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

pytestmark = pytest.mark.anyio

FORM = "application/x-www-form-urlencoded"
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
TEXTS = {"type": "array", "items": TEXT}


def operation(name, *parameters, body=None, kind="application/json", encoding=None):
    node = {"operationId": name, "description": f"The {name} tool.", "responses": {"200": {"description": "OK"}}}
    node["parameters"] = [
        {"in": place, "name": key, "schema": schema, **more} for place, key, schema, more in parameters
    ]
    content = {kind: {"schema": body, "encoding": encoding or {}}}
    return node | ({"requestBody": {"required": True, "content": content}} if body else {})


def fields(**properties):
    return {"type": "object", "properties": properties}


ID = ("path", "id", TEXT, {})
SPEC = {
    "openapi": "3.0.3",
    "info": {"title": "Shop", "version": "1"},
    "servers": [{"url": "/v1"}],
    "security": [{"key": []}],
    "paths": {
        "/orders/{id}": {
            "get": operation(
                "get_order",
                ID,
                ("query", "limit", INTEGER, {}),
                ("query", "each", TEXTS, {}),
                ("query", "joined", TEXTS, {"explode": False}),
                ("query", "filter", fields(state=TEXT), {"style": "deepObject"}),
                ("header", "X-Locale", TEXT, {}),
            ),
            "put": operation("put_order", ID, body={"$ref": "#/components/schemas/Order"}),
            "patch": operation("patch_order", ID, body=fields(id=INTEGER), kind="application/merge-patch+json"),
            "delete": operation("delete_order", ID),
        },
        "/orders/export": {"get": operation("export_orders", ("header", "X-Range", fields(to=INTEGER), {}))},
        "/orders/{id}/invoice": {"get": operation("get_invoice", ID)},
        "/charges": {
            "post": operation(
                "charge",
                body=fields(amount=INTEGER, capture={"type": "boolean"}, note=TEXT, to=TEXTS, card={"type": "object"}),
                kind=FORM,
                encoding={"card": {"style": "deepObject", "explode": True}},
            )
        },
        "/files": {"post": operation("upload", body=fields(file=TEXT), kind="multipart/form-data")},
    },
    "components": {
        "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}},
        "schemas": {
            "Order": fields(
                created=TEXT | {"readOnly": True},
                quantity=INTEGER | {"nullable": True},
                parent={"$ref": "#/components/schemas/Order"},
            )
            | {"required": ["created", "quantity"]}
        },
    },
}
SWAGGER = """
swagger: "2.0"
paths:
  /messages:
    post:
      operationId: send
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {in: formData, name: count, type: integer, required: true}
        - {in: formData, name: to, type: array, items: {type: string}}
"""


class Shop:
    """It answers with the request that it got. The id `status-N` makes it answer N."""

    def __init__(self):
        self.requests = []
        self.released = threading.Event()
        self.has_spec = False

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await (await self.answer(Request(scope, receive)))(scope, receive, send)

    async def answer(self, request):
        last = request.url.path.rpartition("/")[2]
        if last == "spec.json":
            return JSONResponse(SPEC, 200 if self.has_spec else 503)
        if last == "me":
            return JSONResponse({}, 200 if request.headers["authorization"].startswith("Bearer user-") else 401)
        seen = {
            "line": f"{request.method} {request.scope['raw_path'].decode()}",
            "query": parse_qsl(request.scope["query_string"].decode()),
            "type": request.headers.get("content-type"),
            "body": (await request.body()).decode(),
        }
        self.requests.append(seen | {"headers": dict(request.headers)})
        while last == "slow" and not self.released.is_set():
            await anyio.sleep(0.01)
        if last == "moved":
            return RedirectResponse("/v1/admin", 307)
        if last == "picture":
            return Response(b"\x89PNG\xff", media_type="image/png")
        status = int(last.removeprefix("status-")) if last.startswith("status-") else 200
        user = request.headers.get("authorization", "").partition("-")[2]
        content = seen | {"user": user} if status == 200 else {"detail": "The order is closed."}
        return Response(None, 204) if status == 204 else JSONResponse(content, status, {"Set-Cookie": "session=1"})


@pytest.fixture(scope="module")
def shop():
    return Shop()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, serve, shop):
    folder = tmp_path_factory.mktemp("rest")
    (folder / "shop.json").write_text(json.dumps(SPEC))
    (folder / "partial.json").write_text(json.dumps(SPEC).replace("#/components/schemas/Order", "gone.json"))
    (folder / "old.yaml").write_text(SWAGGER)
    (folder / "wxokit.secrets.toml").write_text('[shop.local]\napi_key = "shop-key-1234"')
    # Bound and not listening, so that it refuses connections and no other test can take its port.
    with serve(shop) as url, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        shared = f'openapi = "shop.json"\nserver = "{url}"'
        settings = f"""
[gateway.shop]
{shared}
connection = "shop"
[gateway.narrow]
{shared}
only = ["GET /orders/{{id}}", "put_order"]
rename = {{ get_order = "find_order" }}
allow_slash = ["id", "idd"]
headers = {{ x-locale = "pt" }}
[gateway.impatient]
{shared}
timeout = 1
[gateway.own]
{shared}
forward = true
verify = "/me"
[gateway.unchecked]
{shared}
forward = true
[gateway.old]
openapi = "old.yaml"
server = "{url}"
[gateway.partial]
openapi = "partial.json"
server = "{url}"
only = ["get_order"]
[gateway.late]
openapi = "{url}/spec.json"
[gateway.down]
openapi = "shop.json"
server = "http://127.0.0.1:{closed.getsockname()[1]}"
"""
        with Gateway(folder, settings) as gateway:
            yield gateway
        shop.released.set()


async def test_operations_become_tools_with_flat_arguments(gateway):
    tools = await gateway.tools("shop")
    assert list(tools) == [
        "get_order",
        "put_order",
        "patch_order",
        "delete_order",
        "export_orders",
        "get_invoice",
        "charge",
    ]
    schema = tools["put_order"].input_schema
    assert (list(schema["properties"]), schema["required"]) == (
        ["id", "created", "quantity", "parent"],
        ["id", "quantity"],
    )
    assert "$ref" not in json.dumps(schema)
    assert [name for name, tool in tools.items() if tool.annotations.read_only_hint] == [
        "get_order",
        "export_orders",
        "get_invoice",
    ]
    assert "skipped POST /files" in gateway.log.read_text()
    assert list(await gateway.tools("narrow")) == ["find_order", "put_order"]


async def test_parameters_go_where_and_how_the_spec_says(gateway, shop):
    sent = {"id": "a b?#", "limit": "5", "each": '["x", "y&z=1"]', "joined": ["p", "q"], "filter": {"state": "open"}}
    result = await gateway.call("shop", "get_order", sent | {"X-Locale": "es"})
    request = shop.requests[-1]
    assert request["line"] == result.structured_content["line"] == "GET /v1/orders/a%20b%3F%23"
    assert request["query"] == [
        ("limit", "5"), ("each", "x"), ("each", "y&z=1"), ("joined", "p,q"),
        ("filter[state]", "open"), ("key", "shop-key-1234")
    ]  # fmt: skip
    started, completed = gateway.last_call()
    assert (completed["kind"], completed["event"], completed["input"]["limit"]) == (
        "openapi",
        "tool.get_order.completed",
        5,
    )
    assert [repair["path"] for repair in started["repairs"]] == ["limit", "each"]
    assert request["headers"]["traceparent"] == f"00-{started['trace_id']}-{started['span_id']}-01"
    assert request["headers"]["x-locale"] == "es"
    assert TOKEN not in str(request)
    assert "shop-key-1234" not in gateway.trace.read_text()


async def test_a_json_body(gateway, shop):
    await gateway.call("shop", "put_order", {"id": "7", "quantity": "null", "parent": {"quantity": 1}})
    assert json.loads(shop.requests[-1]["body"]) == {"quantity": None, "parent": {"quantity": 1}}
    # Its field `id` cannot stand beside the path's.
    await gateway.call("shop", "patch_order", {"id": "7", "body": {"id": "8"}})
    assert (shop.requests[-1]["type"], shop.requests[-1]["body"]) == ("application/merge-patch+json", '{"id": 8}')
    assert "cookie" not in shop.requests[-1]["headers"]


async def test_json_goes_on_as_a_form(gateway, shop):
    card = {"number": "4242", "lines": [{"sku": "a"}]}
    await gateway.call(
        "shop", "charge", {"amount": "90", "capture": "false", "note": "a&b=ñ", "to": ["x", "y"], "card": card}
    )
    assert shop.requests[-1]["type"] == FORM
    assert parse_qsl(shop.requests[-1]["body"]) == [
        ("amount", "90"), ("capture", "false"), ("note", "a&b=ñ"), ("to", "x"), ("to", "y"),
        ("card[number]", "4242"), ("card[lines][0][sku]", "a"),
    ]  # fmt: skip
    await gateway.call("old", "send", {"count": "2", "to": ["x", "y"]})
    assert (shop.requests[-1]["type"], shop.requests[-1]["body"]) == (FORM, "count=2&to=x%2Cy")


@pytest.mark.parametrize(
    ("name", "tool", "arguments"),
    [
        *(("shop", "get_order", {"id": text}) for text in ("7/refund", "..", "", "%2e%2e", "7%2Frefund")),
        *(("narrow", "find_order", {"id": text}) for text in ("7/../../admin", "export", "%45xport", "7/invoice")),
        ("shop", "get_order", {"id": "7", "limt": 5}),
        ("shop", "charge", {"card": {"a][b": 1}}),
    ],
)
async def test_a_value_cannot_leave_its_place(gateway, shop, name, tool, arguments):
    before = len(shop.requests)
    assert (await gateway.call(name, tool, arguments)).is_error
    assert ([event["status"] for event in gateway.last_call()], len(shop.requests)) == (["started", "refused"], before)


async def test_a_header_value_stays_one_header(gateway, shop):
    before = len(shop.requests)
    result = await gateway.call("shop", "get_order", {"id": "7", "X-Locale": "es\r\nX-Admin: 1"})
    assert (result.is_error, len(shop.requests)) == (True, before)


async def test_what_is_left_out_is_not_converted_and_cannot_be_reached(gateway, shop):
    """Its schemas are in a file that is not there."""
    before = len(shop.requests)
    assert list(await gateway.tools("partial")) == ["get_order"]
    assert "gone.json" not in gateway.log.read_text()
    assert (await gateway.call("partial", "get_order", {"id": "export"})).is_error
    assert len(shop.requests) == before


async def test_a_header_that_the_gateway_fills_is_no_argument(gateway, shop):
    assert "X-Locale" not in (await gateway.tools("narrow"))["find_order"].input_schema["properties"]
    await gateway.call("narrow", "find_order", {"id": "exports"})
    assert shop.requests[-1]["headers"]["x-locale"] == "pt"


async def test_an_object_goes_in_the_simple_style(gateway, shop):
    await gateway.call("shop", "export_orders", {"X-Range": {"to": 9}})
    assert shop.requests[-1]["headers"]["x-range"] == "to,9"


async def test_a_slash_may_be_allowed(gateway):
    result = await gateway.call("narrow", "find_order", {"id": "2024/001"})
    assert result.structured_content["line"] == "GET /v1/orders/2024%2F001"
    await eventually(lambda: "narrow.allow_slash: there is no argument idd" in gateway.log.read_text())


@pytest.mark.parametrize(
    ("order", "status", "message"),
    [
        ("status-404", "failed", "shop answered 404: The order is closed."),
        ("status-422", "refused", "shop answered 422: The order is closed."),
        ("status-503", "failed", "shop answered 503"),
        ("moved", "failed", "a redirect, which is not followed"),
        ("status-204", "completed", "Done."),
    ],
)
async def test_each_answer_comes_from_one_request(gateway, shop, order, status, message):
    before = len(shop.requests)
    result = await gateway.call("shop", "delete_order", {"id": order})
    assert message in said(result)
    assert (result.is_error, gateway.last_call()[1]["status"]) == (status != "completed", status)
    assert len(shop.requests) == before + 1


async def test_a_file_comes_back_whole(gateway):
    assert (await gateway.call("shop", "get_order", {"id": "picture"})).content[0].resource.blob == "iVBOR/8="


async def test_a_slow_or_dead_api_holds_up_no_other(gateway, shop):
    assert "down could not be reached" in said(await gateway.call("down", "get_order", {"id": "7"}))
    result = await gateway.call("impatient", "put_order", {"id": "slow", "quantity": 1})
    assert "did not answer within 1 s" in said(result)
    assert "may have been carried out" in said(result)
    before = len(shop.requests)
    async with gateway.client("narrow") as client, anyio.create_task_group() as tasks:
        for _ in range(45):
            tasks.start_soon(client.call_tool, "find_order", {"id": "slow"})
        await eventually(lambda: len(shop.requests) >= before + 40)
        assert not (await gateway.call("shop", "get_order", {"id": "7"})).is_error
        shop.released.set()


async def test_a_spec_that_was_down_is_fetched_again(gateway, shop):
    result = await gateway.call("late", "get_order", {"id": "7"})
    assert said(result) == "The spec of late could not be loaded. Nothing was run."
    shop.has_spec = True
    assert (await gateway.call("late", "get_order", {"id": "7"})).structured_content["line"] == "GET /v1/orders/7"


async def test_each_caller_goes_as_itself(gateway):
    assert gateway.initialize("own", token="wrong").status_code == 401
    assert gateway.initialize("unchecked", token="user-north").status_code == 401
    seen = []

    async def caller(user):
        async with gateway.client("own", f"user-{user}") as client:
            for turn in range(20):
                answer = (await client.call_tool("get_order", {"id": f"{user}{turn}"})).structured_content
                seen.append((answer["user"], answer["line"]) == (user, f"GET /v1/orders/{user}{turn}"))

    async with anyio.create_task_group() as tasks:
        for user in ("north", "south") * 2:
            tasks.start_soon(caller, user)
    assert seen == [True] * 80
