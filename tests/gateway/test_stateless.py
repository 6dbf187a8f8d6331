"""A call on the stateless revision is sent past the SDK's client, unless it asks for progress. Both ways must agree."""

import gzip
import json
from contextlib import asynccontextmanager

import anyio
import pytest
from harness import eventually
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount

from wxokit.upstream.failures import MAY_HAVE_RUN, UpstreamError
from wxokit.upstream.mcp import Link
from wxokit.upstream.transports import MAX_MESSAGE_BYTES, Remote

pytestmark = pytest.mark.anyio

TRACEPARENT = f"00-{'ab' * 16}-{'cd' * 8}-01"
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream; charset=utf-8"}
DONE = {"resultType": "complete", "content": [{"type": "text", "text": "año"}], "structuredContent": [1, None]}
QUOTA = {"code": -32050, "message": "The quota is used up.", "data": {"retry_after": 30}}
NOTICE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "result"}}


class Upstream:
    """The SDK's server, which checks a call's headers. While `script` has an answer, a call gets that in its place."""

    def __init__(self):
        self.script, self.calls, self.ran = [], [], []
        self.region = {"type": "string", "x-mcp-header": "Region"}
        server = Server("far", on_list_tools=self.list_tools, on_call_tool=self.call_tool)
        self.sessions = StreamableHTTPSessionManager(server)
        self.app = Starlette(routes=[Mount("/", self.answer)], lifespan=lambda app: self.sessions.run())

    async def list_tools(self, context, params):
        schema = {"type": "object", "properties": {"region": self.region}}
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=schema) for name in ("go", "añadir")])

    async def call_tool(self, context, params):
        self.ran.append(params)
        return types.CallToolResult(content=[], structured_content=params.arguments)

    async def answer(self, scope, receive, send):
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]

        async def again():
            return unread.pop() if unread else await receive()

        message = await request.json()
        if message["method"] == "tools/call":
            self.calls.append((dict(request.headers), message))
            if self.script:
                return await self.script.pop(0)(message["id"])(scope, receive, send)
        return await self.sessions.handle_request(scope, again, send)


@pytest.fixture
def upstream(serve):
    upstream = Upstream()
    with serve(upstream.app) as upstream.url:
        yield upstream


async def ignore_progress(*step):
    pass


@asynccontextmanager
async def linked(upstream, timeout=60):
    async with anyio.create_task_group() as tasks:
        link = Link("far", Remote(upstream.url + "/mcp", "streamable_http", {"X-Key": "k"}), timeout, tasks)

        async def call(progress=None, tool="go", **arguments):
            try:
                await link.tools()
                return (await link.call(tool, arguments, TRACEPARENT, progress)).model_dump()
            except (MCPError, UpstreamError) as error:
                return error.error.model_dump() if isinstance(error, MCPError) else str(error)

        yield call
        link.close()


def reply(status=200, headers=JSON, wrap=str, **fields):
    return lambda number: Response(wrap(json.dumps({"jsonrpc": "2.0", "id": number, **fields})), status, headers)


def raw(body, status=200, headers=JSON):
    return lambda number: Response(body, status, headers)


def after_noise(message):
    return f": ping\n\nid: \ndata: \n\nevent: other\ndata: 1\n\ndata: {json.dumps(NOTICE)}\n\ndata: {message}\n\n"


@pytest.mark.parametrize("tool", ["go", "añadir"])
async def test_the_request_is_the_one_that_the_sdk_sends(upstream, tool):
    arguments = {"region": "São Paulo\r\nX-Other: 1", "gap": None, "big": 10**30, "ratio": float("nan")}
    async with linked(upstream) as call:
        assert await call(None, tool, **arguments) == await call(ignore_progress, tool, **arguments)
    (our_headers, ours), (their_headers, theirs) = upstream.calls
    del our_headers["content-length"], their_headers["content-length"], theirs["params"]["_meta"]["progressToken"]
    assert ours.pop("id") >= 2**30 > theirs.pop("id")
    assert (our_headers, ours) == (their_headers, theirs)
    assert "mcp-param-region" in our_headers
    assert len(upstream.ran) == 2


ANSWERS = {
    "a result": (reply(result=DONE), "año"),
    "a result among other events": (reply(headers=EVENTS, wrap=after_noise, result=DONE), "año"),
    "a compressed result": (
        reply(headers=JSON | {"content-encoding": "gzip"}, wrap=lambda text: gzip.compress(text.encode()), result=DONE),
        "año",
    ),
    "an error": (reply(error=QUOTA), "retry_after"),
    "an error as an event": (reply(headers=EVENTS, wrap=after_noise, error=QUOTA), "retry_after"),
    "an error with a status and no id": (reply(400, id=None, error=QUOTA), "retry_after"),
    "an error beside a null result": (reply(result=None, error=QUOTA), "retry_after"),
    "an error beside a result": (reply(result=DONE, error=QUOTA), "retry_after"),
    "a result beside nulls": (reply(headers=EVENTS, wrap=after_noise, result=DONE, error=None, method=None), "año"),
    "a result of the wrong form": (reply(result=DONE | {"content": "text"}), "cannot be used"),
    "events with no answer": (raw(f"data: {json.dumps(NOTICE)}\n\n", headers=EVENTS), "broke off its answer"),
    "a proxy's page": (raw("<h1>No</h1>", 502, {"content-type": "text/html"}), "answered 502. The call may"),
    "a redirect": (raw("", 307, {"location": "/mcp"}), "answered 307. The call may"),
    "a challenge": (raw("", 401), "the credential is missing"),
    "a denial": (raw("", 403), "does not permit"),
    "a small body that unpacks past the limit": (
        lambda number: Response(
            gzip.compress(b" " * (MAX_MESSAGE_BYTES + 1)), 200, JSON | {"content-encoding": "gzip"}
        ),
        "more than 20 MB",
    ),
}


@pytest.mark.parametrize(("answer", "expected"), ANSWERS.values(), ids=ANSWERS)
async def test_an_answer_is_read_as_the_sdk_reads_it(upstream, answer, expected):
    upstream.script = [answer, answer]
    async with linked(upstream) as call:
        ours = await call()
        assert ours == await call(ignore_progress)
        assert (await call(region="south"))["structured_content"] == {"region": "south"}
    assert expected in str(ours)
    assert len(upstream.calls) == 3


UNUSABLE = {
    "no body": raw("", 202),
    "a page": raw("<h1>Log in</h1>", headers={"content-type": "text/html"}),
    "another request's result": reply(id=1, result=DONE),
    "a number": raw("7"),
    "an empty object": raw("{}"),
    "a broken event": raw("data: {\n\n", headers=EVENTS),
    "an event past the limit": lambda number: Response("data: " + "x" * (MAX_MESSAGE_BYTES + 1), 200, EVENTS),
    "a question": reply(
        result={"resultType": "input_required", "inputRequests": {"where": {"method": "roots/list"}}},
    ),
}


@pytest.mark.parametrize("answer", UNUSABLE.values(), ids=UNUSABLE)
async def test_after_an_unusable_answer_the_call_is_not_repeated(upstream, answer):
    upstream.script = [answer]
    async with linked(upstream) as call:
        assert (await call()).endswith(MAY_HAVE_RUN)
    assert len(upstream.calls) == 1


async def test_a_server_that_needs_another_round_gets_its_state_back(upstream):
    upstream.script = [reply(result={"resultType": "input_required", "requestState": "half"}), reply(result=DONE)]
    async with linked(upstream) as call:
        assert (await call())["structured_content"] == [1, None]
    assert [message["params"].get("requestState") for _, message in upstream.calls] == [None, "half"]


async def test_headers_from_an_outdated_schema_are_made_again_once(upstream):
    async with linked(upstream) as call:
        await call(region="south")
        upstream.region = {"type": "string", "x-mcp-header": "Zone"}
        assert (await call(region="north"))["structured_content"] == {"region": "north"}
        assert [params.arguments["region"] for params in upstream.ran] == ["south", "north"]
        upstream.script = [reply(400, error={"code": types.HEADER_MISMATCH, "message": "No."})] * 3
        assert (await call(region="east")).endswith("Nothing was run.")
    assert len(upstream.script) == 1


async def test_a_slow_call_is_hung_up_on(upstream):
    heard = []

    async def wait(scope, receive, send):
        heard.append((await receive())["type"])

    upstream.script = [lambda number: wait]
    async with linked(upstream, timeout=2) as call:
        assert await call() == f"far did not answer within 2 s. {MAY_HAVE_RUN}"
        assert await eventually(lambda: heard) == ["http.disconnect"]
